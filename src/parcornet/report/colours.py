"""The colours of edges and nodes. Within a legend, each colour has one meaning."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.io.writers.tables import as_text
from parcornet.report.labels import abbreviate_labels

# Okabe and Ito's vermilion and blue, which colour-blind readers can tell apart.
POSITIVE, NEGATIVE = "#D55E00", "#0072B2"
# Tol's muted set and three more. More than 12 colours cannot be matched to a legend, so other groups are grey.
PALETTE = (
    "#332288", "#117733", "#882255", "#44AA99", "#999933", "#AA4499", "#88CCEE", "#DDCC77", "#CC6677",
    "#E69F00", "#5D4037", "#B39DDB",
)  # fmt: skip
OTHER, MISSING = "#8E969F", "#D3D8DD"
_MAX_ENTRY_LENGTH = 44  # Two entries of this length fit the width of a figure.
_SEQUENTIAL_PALETTE = (
    "#440154",
    "#3B528B",
    "#21918C",
    "#5EC962",
    "#E5CF1F",
)  # Viridis, with a yellow that is visible on white.


class ColourMapping(NamedTuple):
    title: str
    legend: pd.DataFrame
    """``text`` and ``colour``. For modules, also their ``number``."""
    codes: Array
    """Each node's row index in ``legend``."""


def map_modules(numbers: pd.Series, modules: pd.DataFrame) -> ColourMapping:
    """``numbers`` is the nodes' column ``module`` or ``submodule``. The palette restarts in each parent module."""
    level = str(numbers.name)
    rows = modules[modules["level"] == level].sort_values("number")
    indices = rows.groupby("parent").cumcount().to_numpy()
    rows, indices = rows[indices < len(PALETTE)], indices[indices < len(PALETTE)]
    titles = abbreviate_labels(rows["title"], _MAX_ENTRY_LENGTH)
    texts = [f"{number} {title}".strip() for number, title in zip(rows["number"], titles, strict=True)]
    legend = pd.DataFrame(
        {"text": texts, "colour": np.take(PALETTE, indices), "number": rows["number"].to_numpy(float)}
    )
    return _build_mapping(level.title(), legend, pd.Index(rows["number"]).get_indexer(numbers), numbers == 0, "none")


def map_annotation(values: pd.Series) -> ColourMapping:
    """Give the most frequent values a colour each. Numbers with many distinct values are binned into quintiles."""
    if values.dtype.kind in "iuf" and values.nunique() > len(PALETTE):
        numbers = pd.Series(values.to_numpy(float, na_value=np.nan)).replace([np.inf, -np.inf], np.nan)
        quintiles = (
            pd.qcut(numbers, len(_SEQUENTIAL_PALETTE), labels=False, duplicates="drop").fillna(0).where(numbers.notna())
        )
        ranges = numbers.groupby(quintiles).agg(["min", "max"])
        texts = [f"{low:.3g} to {high:.3g}" for low, high in ranges.to_numpy()]
        colours, codes = np.take(_SEQUENTIAL_PALETTE, ranges.index.astype(int)), ranges.index.get_indexer(quintiles)
    else:
        categories = as_text(values)
        most_frequent = categories.value_counts().sort_index().nlargest(len(PALETTE)).index
        levels = sorted(most_frequent, key=float if values.dtype.kind in "iuf" else str)
        texts, codes = (
            abbreviate_labels(levels, _MAX_ENTRY_LENGTH),
            pd.Index(levels, dtype=categories.dtype).get_indexer(categories),
        )
        colours = np.array(PALETTE[: len(levels)])
    legend = pd.DataFrame({"text": texts, "colour": colours})
    return _build_mapping(str(values.name), legend, codes, values.isna(), "not given")


def _build_mapping(
    title: str, legend: pd.DataFrame, codes: Array, is_missing: pd.Series, missing_text: str
) -> ColourMapping:
    """Add legend rows for the nodes whose value has no colour (code -1), and for those with a missing value."""
    extra_rows = pd.DataFrame({"text": ["others", missing_text], "colour": [OTHER, MISSING]})
    codes = np.where(is_missing, len(legend) + 1, np.where(codes < 0, len(legend), codes))
    return ColourMapping(
        title, pd.concat([legend.astype({"text": str, "colour": str}), extra_rows], ignore_index=True), codes
    )
