"""Filters for samples and variables that hold too little information."""

import math

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core.dataset import MIN_SAMPLES, Dataset
from parcornet.core.matrices import compute_column_statistics
from parcornet.errors import InputError, format_count
from parcornet.preprocessing.config import PreprocessingConfig


def drop_mostly_missing(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Drop the samples with no values, and then exclude the variables that are mostly missing."""
    if data.complete:
        return data
    if not (isinstance(data.values, np.ndarray) and data.values.dtype == np.float64):
        data = data.with_values(data.dense_copy())
    missing_mask = np.isnan(data.values)
    if (is_empty := missing_mask.all(axis=1)).any():
        names = data.samples.index[is_empty].map(str).tolist()
        data = data.select_samples(np.flatnonzero(~is_empty)).append_step(
            "empty", method="empty", caution=True, samples=names
        )
    if len(data.samples) < MIN_SAMPLES:
        raise InputError(f"Only {format_count(len(data.samples), 'sample')} of the table hold any values.")
    if (is_excluded := missing_mask[~is_empty].mean(axis=0) > config.thresholds.max_missing_fraction).any():
        names = data.names[is_excluded].tolist()
        data = data.exclude_columns(is_excluded).append_step(
            "mostly-missing", method="mostly-missing", caution=True, variables=names
        )
    return data


def drop_shallow_samples(data: Dataset, config: PreprocessingConfig) -> Dataset:
    if not (size_factors := data.size_factors) or size_factors.weight <= 0.5:
        return data
    fraction = config.thresholds.min_relative_depth
    is_shallow = (size_factors.totals <= fraction * np.median(size_factors.totals)) | (size_factors.factors == 0)
    if not is_shallow.any() or np.count_nonzero(~is_shallow) < MIN_SAMPLES:
        return data
    names = data.samples.index[is_shallow].map(str).tolist()
    data = data.select_samples(np.flatnonzero(~is_shallow))
    return data.append_step("shallow-samples", method="shallow-samples", fraction=fraction, caution=True, samples=names)


def exclude_rare_variables(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Exclude near-constant variables, for which even a perfect match with another could not be significant."""
    n, level = len(data.samples), config.thresholds.significance_level
    nonmodal_counts = compute_column_statistics(_count_nonmodal_values, data.values)
    min_count = _compute_min_nonmodal_count(n, int(np.count_nonzero(nonmodal_counts)), level)
    is_rare = (nonmodal_counts > 0) & (nonmodal_counts < min_count) & ~data.names.isin(config.required_variables)
    if not is_rare.any() or np.count_nonzero(nonmodal_counts * ~is_rare) < 2:
        return data
    is_excluded = is_rare | (nonmodal_counts == 0)
    names = data.names[is_excluded].tolist()
    data = data.exclude_columns(is_excluded)
    return data.append_step("rare", method="rare", caution=True, least_samples=min_count, variables=names)


def _count_nonmodal_values(block: Array) -> Array:
    """Exact for counts up to 16 and under half the row, where the median of any 33 values is the mode."""
    prefix = np.sort(block[:, :33] if np.isfinite(block).all() else block, axis=1)
    modes = np.take_along_axis(prefix, np.isfinite(prefix).sum(axis=1, keepdims=True) // 2, axis=1)
    return (abs(block - modes) > 1e-11 * abs(modes)).sum(axis=1)


def _compute_min_nonmodal_count(n_samples: int, n_variables: int, level: float) -> int:
    """Return the smallest k whose minimum permutation p-value, 1 / C(n_samples, k), is significant at ``level``
    after Bonferroni correction over all pairs. The result is at most min(n_samples // 2, 16).
    """
    max_count, n_pairs = min(n_samples // 2, 16), math.comb(n_variables, 2)
    return next((k for k in range(2, max_count) if math.comb(n_samples, k) * level >= n_pairs), max_count)
