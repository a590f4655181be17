"""Annotations of samples and variables: dtype inference, and checks for typing errors."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from parcornet.core.dataset import Dataset
from parcornet.core.record import Step
from parcornet.errors import InputError
from parcornet.io.layout import numbers
from parcornet.io.layout.patterns import match_names

_MISSING_LEVELS = "|na|n/a|#n/a|nan"  # "none" and "-" may be valid levels.
_IDENTIFIER = r"0\d.*|\d{16,}"  # Parsed as a number, it would lose digits.


def infer_dtype(column: pd.Series) -> pd.Series:
    """Return a numeric column if every cell is a number, and otherwise text. Missing cells become NaN."""
    if column.dtype.kind == "f" and np.isin(column.to_numpy(float, na_value=np.nan) % 1, 0).all():
        return column.astype("int64") if column.abs().max() < 2**53 else column
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    codes, levels = pd.factorize(column.astype("string[pyarrow]").fillna(""))
    cells = levels.tolist()
    with suppress(InputError):  # Ambiguous numbers such as 1,234 stay text, and raise only if used.
        if not any(
            cell[:1].isalpha() and not numbers.is_missing(cell) and cell.lower() != "inf" for cell in cells[:20]
        ):
            values, is_text = numbers.parse_cells(cells, numbers.find_decimal(cells, ","))
            if not (is_text.any() or match_names(cells, _IDENTIFIER).any()):
                return infer_dtype(pd.Series(values[codes], column.index, name=column.name))
    is_missing_level = match_names(cells, _MISSING_LEVELS)
    return column.mask(is_missing_level[codes]) if is_missing_level.any() else column


def infer_dtypes(annotations: pd.DataFrame) -> pd.DataFrame:
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(
            {str(name): infer_dtype(column).array for name, column in annotations.items()}, annotations.index
        )


def check_numeric_typos(column: pd.Series) -> None:
    """Raise for a continuous column with a non-numeric cell. Few integer levels, as in 1, 2 and 2b, are categorical."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return
    cells = column.astype("string").fillna("").tolist()
    values, is_text = numbers.parse_cells(cells, numbers.find_decimal(cells, ","))
    finite_values = values[np.isfinite(values)]
    if 0 < is_text.sum() < len(finite_values) and (len(np.unique(finite_values)) > 10 or (finite_values % 1).any()):
        row = int(np.argmax(is_text))
        raise InputError(f"Column {column.name!r}, row {str(column.index[row])!r}: {cells[row]!r} is not a number.")


def find_similar_levels(annotations: pd.DataFrame) -> Iterator[Step]:
    """Yield a step for each column with levels that differ only by case, spaces or a full stop. None is merged."""
    for name, column in annotations.items():
        levels_by_key = defaultdict(list)
        for level in map(str, column.dropna().unique() if column.dtype.kind == "O" else ()):
            levels_by_key[re.sub(r"\s|\.(?!\d)", "", unicodedata.normalize("NFKC", level).casefold())].append(level)
        if groups := [group for group in levels_by_key.values() if len(group) > 1]:
            examples = "; ".join(" and ".join(map(repr, group)) for group in groups[:3])
            text = f"In {name!r}, {examples} are taken as different. If they are the same, correct them."
            yield Step(name="lookalikes", text=text, caution=True, details={"column": str(name), "levels": groups[:3]})


def record_similar_levels(data: Dataset, annotations: pd.DataFrame) -> Dataset:
    """Append a step for each column with similar levels, unless that column already has one."""
    reported = {step["details"]["column"] for step in data.steps if step["name"] == "lookalikes"}
    steps = [step for step in find_similar_levels(annotations) if step["details"]["column"] not in reported]
    return replace(data, steps=(*data.steps, *steps)) if steps else data
