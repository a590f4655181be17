"""Downsampling, for groups that were measured at different depths or with different detection rates.

Poisson noise and censoring attenuate correlations, so a group with fewer reads would seem to have lost edges. Each
variable is reduced to the depth or the detection rate that it has in the group where that is lowest.
"""

from dataclasses import replace

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset

_MIN_Z_SCORE = 5.0  # For a difference between groups in one variable.
_MIN_DEPTH_RATIO, _MIN_DEPTH_Z_SCORE = 1.1, 2.5  # For a difference in overall depth.
_MIN_DISPERSION = 0.75  # Variance over mean. Counts have at least about 1, and ratings less.
_MIN_COUNT_FRACTION = 0.8  # Of the variables, for the table to be one of counts.
_MAX_NOISE_DIFFERENCE = 0.02  # Poisson noise may differ between groups by this fraction of a variable's variance.


def downsample_groups(data: Dataset, seed: int) -> Dataset:
    """Return ``data`` itself if the groups do not differ."""
    minima, _, is_integer = data.ranges
    group_moments = [matrices.compute_moments(data.values[rows]) for rows in data.group_rows]
    means, variances = np.array([(moments.mean, moments.std**2) for moments in group_moments]).transpose(1, 0, 2)
    is_detected = means.sum(axis=0) > 0
    is_count = is_detected & is_integer & (minima >= 0) & (variances.sum(axis=0) > _MIN_DISPERSION * means.sum(axis=0))
    if is_count.sum() > _MIN_COUNT_FRACTION * is_detected.sum():
        return _thin_counts(data, is_count, means[:, is_count], variances[:, is_count], seed)
    return _equalize_censoring(data, np.where(is_integer, np.nan, minima))


def _thin_counts(data: Dataset, is_count: Array, means: Array, variances: Array, seed: int) -> Dataset:
    """Binomial thinning, which gives exactly the counts of a shallower run."""
    values, group_rows = data.dense_copy(), data.group_rows
    sizes = np.array([len(rows) for rows in group_rows])[:, None]
    means = np.maximum(means, 0.5 / sizes)
    log_means, log_variances = np.log(means), np.maximum(variances, means) / sizes / means**2
    log_means -= log_means.mean(axis=0)
    log_depths = np.median(log_means, axis=1, keepdims=True)
    is_differential = np.ptp(log_means - log_depths, axis=0) > _MIN_Z_SCORE * np.sqrt(2 * log_variances.mean(axis=0))
    log_totals = np.log1p(np.nansum(values[:, is_count], axis=1))
    depth_error = np.sqrt(2 * np.mean([log_totals[rows].var() / len(rows) for rows in group_rows]))
    has_depth_difference = np.ptp(log_depths) > max(np.log(_MIN_DEPTH_RATIO), _MIN_DEPTH_Z_SCORE * depth_error)
    levels = np.where(is_differential, log_means, log_depths * has_depth_difference)
    probabilities = np.exp(levels.min(axis=0) - levels)
    is_thinned = ((1 / probabilities - 1) * means > _MAX_NOISE_DIFFERENCE * variances).any(axis=0)
    if not is_thinned.any():
        return data

    columns = np.flatnonzero(is_count)[is_thinned]
    by_name, rng = np.argsort(data.names[columns]), np.random.default_rng(seed)
    for rows, probability in zip(group_rows, probabilities[:, is_thinned], strict=True):
        cells = np.ix_(rows, columns[by_name])
        thinned = rng.binomial(np.nan_to_num(values[cells]).astype(np.int64), probability[by_name])
        values[cells] = np.where(np.isnan(values[cells]), np.nan, thinned)
    return replace(data, values=values, size_factors=None).append_step(
        "equal-detail", method="thinning", n_variables=len(columns), depth_ratio=float(np.exp(np.ptp(log_depths)))
    )


def _equalize_censoring(data: Dataset, floors: Array) -> Dataset:
    """Where one group has far more values at the floor, move as many of the other groups' lowest values there."""
    group_rows, values = data.group_rows, matrices.to_dense(data.values)
    fractions = np.array([(values[rows] == floors).mean(axis=0) for rows in group_rows])
    mean, min_size = fractions.mean(axis=0), min(map(len, group_rows))
    columns = np.flatnonzero(np.ptp(fractions, axis=0) > _MIN_Z_SCORE * np.sqrt(2 * mean * (1 - mean) / min_size))
    if not len(columns):
        return data
    values = data.dense_copy()
    for rows in group_rows:
        block = values[np.ix_(rows, columns)]
        indices = np.rint(fractions.max(axis=0)[columns] * len(rows)).astype(int) - 1
        limits = np.take_along_axis(np.sort(block, axis=0), indices[None], axis=0)
        values[np.ix_(rows, columns)] = np.where(block <= limits, floors[columns], block)
    return data.with_values(values).append_step("equal-detail", method="equal-censoring", n_variables=len(columns))
