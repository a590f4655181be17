"""Joining annotations to variables by name, and detecting a column of display labels."""

import re

import pandas as pd

from parcornet.core.names import set_best_index
from parcornet.errors import InputError, format_names

_LABEL_HEADINGS = re.compile(
    r"(gene|hgnc|mgi)symbols?|symbols?|(external)?genenames?|featurename|gene|label|description"
)
_MAX_LABEL_LENGTH = 20  # A column with a longer median entry holds descriptions.
_MISSING_LABELS = ("", "-", "---")  # The last is how Affymetrix marks a probe with no gene.


def merge_annotations(existing: pd.DataFrame, additional: pd.DataFrame) -> pd.DataFrame:
    """Return ``existing``, indexed by variable, with the columns of ``additional``, which may lack variables."""
    if additional.index.name is not None and additional.index.name not in additional:  # The index may be an annotation.
        additional = additional.assign(**{str(additional.index.name): additional.index}).rename_axis(None)
    original_index, additional = additional.index, set_best_index(additional, existing.index)
    if not additional.index.isin(existing.index).any():
        raise InputError(
            f"No column of the annotations names the variables, such as {format_names(existing.index, 3)}. "
            f"Their rows are {format_names(original_index, 3)}."
        )
    additional = additional[~additional.index.duplicated()].rename(columns=str)
    additional = additional.loc[
        :, [not column.astype(str).equals(additional.index.to_series()) for _, column in additional.items()]
    ]
    return existing.assign(**dict(additional.reindex(existing.index).items()))


def as_names(column: pd.Series) -> pd.Series:
    """Return ``column`` as stripped strings, with placeholders as missing values."""
    text = column.convert_dtypes().astype("string").str.strip()
    return text.mask(text.isin(_MISSING_LABELS))


def detect_label_column(annotations: pd.DataFrame) -> str | None:
    """Return the first column whose heading suggests gene symbols, and whose values are short and differ from the
    index.
    """
    for heading, column in annotations.items():
        if _LABEL_HEADINGS.fullmatch(re.sub(r"[\W_]", "", str(heading).lower())) and column.dtype.kind not in "biuf":
            names = as_names(column).dropna()
            distinct = 2 * names.nunique() > len(names) and (names != names.index).any()
            if distinct and names.str.len().median() <= _MAX_LABEL_LENGTH:
                return str(heading)
    return None


def require_column(table: pd.DataFrame, name: str, purpose: str) -> None:
    if name not in table:
        existing = (
            f"They are {format_names(table.columns, 12)}." if table.shape[1] else "There are none: give annotations."
        )
        raise InputError(f"{purpose} names {name!r}, which is not among the variables' annotations. {existing}")
