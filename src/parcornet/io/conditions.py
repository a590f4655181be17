"""The conditions of ``where``, which select samples by their annotations."""

import re

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.errors import InputError, format_names

_CONDITION = re.compile(r"(.+?)\s*(!=|==?)\s*(.*)", re.DOTALL)


class Condition:
    """``COLUMN=VALUE`` or ``COLUMN!=VALUE``. Commas separate several values, and an empty value means missing."""

    def __init__(self, text: str) -> None:
        if not (parts := _CONDITION.fullmatch(text.strip())):
            raise InputError(f"where takes COLUMN=VALUE or COLUMN!=VALUE, not {text!r}.")
        self.text, self.column, self.is_negated, self.values = text, parts[1], parts[2] == "!=", parts[3]

    def match_samples(self, samples: pd.DataFrame) -> Array:
        """Return the mask of matching samples. Raise for a value that no sample has, since a typo would exclude
        nothing.
        """
        column, mask = samples[self.column], np.zeros(len(samples), bool)
        cells = column.astype("string").fillna("")
        for value in [self.values] if (cells == self.values).any() else map(str.strip, self.values.split(",")):
            is_equal = (cells == value).to_numpy(bool)
            if column.dtype.kind in "iuf":
                is_equal = is_equal | (column.to_numpy(float, na_value=np.nan) == pd.to_numeric(value, errors="coerce"))
            if value and not is_equal.any():
                raise InputError(
                    f"No sample has {value!r} for {self.column!r}. Its values are {format_names(cells.unique(), 10)}."
                )
            mask |= is_equal
        return mask != self.is_negated


def append_where_step(data: Dataset, conditions: list[str], previous_count: int) -> Dataset:
    """Log that ``conditions`` selected the samples of ``data`` from ``previous_count`` samples."""
    text = f"Kept {len(data.samples):,} of {previous_count:,} samples, where {' and '.join(conditions)}."
    return data.append_step("where", text, n_kept=len(data.samples), n_before=previous_count, conditions=conditions)
