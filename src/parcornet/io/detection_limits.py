"""Cells whose text says that the value was not detected. They are censored, so they are filled and not imputed."""

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core import censoring
from parcornet.core.dataset import Dataset
from parcornet.errors import format_count, format_names
from parcornet.io.layout import numbers

_DESCRIPTIONS = {
    censoring.LEFT: (
        "left_censored",
        "below the detection limit to half the variable's smallest measured value, or just under it if that is not "
        "positive",
    ),
    censoring.RIGHT: (
        "right_censored",
        "not detected to just above the variable's largest measured value, since the data indicate that the "
        "limit is an upper one, as for Ct values",
    ),
}


def fill_undetected_cells(data: Dataset, rows: Array, columns: Array, texts: Array) -> Dataset:
    """``<LOD`` is left-censored. ``ND`` may be on either side: an undetected gene has the highest Ct value."""
    if not len(rows):
        return data
    values, mask = data.dense_copy(), np.zeros(data.values.shape, bool)
    is_ambiguous = numbers.match_not_detected([str(text).strip() for text in texts])
    mask[rows[is_ambiguous], columns[is_ambiguous]] = True
    sides = np.full(values.shape[1], censoring.LEFT)
    if mask.any():
        sides = censoring.classify_censoring(values, mask, (censoring.LEFT, censoring.RIGHT))
    sides[columns[~is_ambiguous]] = censoring.LEFT
    values[rows, columns] = censoring.compute_fill_values(values, sides)[columns]
    is_filled = ~np.isnan(values[rows, columns])  # A variable with no measured value stays missing.
    for side, (key, description) in _DESCRIPTIONS.items():
        if len(filled := columns[is_filled & (sides[columns] == side)]):
            names = data.names[np.unique(filled)].tolist()
            text = f"Set {format_count(len(filled), 'value')} {description}, in {format_names(names)}."
            details = {"left_censored": [], "right_censored": [], key: names}
            data = data.append_step("detection-limit", text, caution=True, n_values=len(filled), **details)
    return data.with_values(values)
