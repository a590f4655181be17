"""Checks for tables that cannot be fitted."""

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from parcornet.core import limits
from parcornet.core.dataset import Dataset
from parcornet.errors import InputError, format_names
from parcornet.preprocessing.config import PreprocessingConfig


def check_values(data: Dataset, _: PreprocessingConfig) -> Dataset:
    values, (n, p) = data.values, data.values.shape
    if n == p and not issparse(values):
        parts = values[:8, :8], values  # The corner rejects most tables without a pass over all values.
        if all(np.allclose(part, part.T, rtol=1e-5, atol=0, equal_nan=True) for part in parts):
            raise InputError(
                "The table is square and symmetric, like a covariance or correlation matrix and unlike samples. "
                "If it is one, use fit_covariance(matrix, n_samples), or --covariance N_SAMPLES on the command line."
            )
    _check_cells(data, np.isinf, "infinite")
    if issparse(values) and not data.complete:  # Later steps would reach this limit only after several passes.
        description = f"Imputing the missing values of {n:,} samples by {p:,} variables"
        limits.require_memory(24.0 * n * p, description, "Keep fewer variables, or replace the missing values.")
    return data


def check_missing_policy(data: Dataset, config: PreprocessingConfig) -> Dataset:
    if config.missing == "error":
        _check_cells(data, np.isnan, "missing (NaN)")
    return data


def _check_cells(data: Dataset, is_invalid: np.ufunc, description: str) -> None:
    if data.complete:
        return
    if issparse(values := data.values):
        entries = np.flatnonzero(is_invalid(values.data))
        rows, columns = np.searchsorted(values.indptr, entries, side="right") - 1, values.indices[entries]
    else:
        rows, columns = np.nonzero(is_invalid(values))
    if len(rows):
        sample = str(data.samples.index[rows[0]])
        raise InputError(
            f"There are {description} values in {format_names(data.names[pd.unique(columns)])}, "
            f"first in sample {sample!r}."
        )
