"""Prediction intervals for ranks, by empirical Bayes. Without shrinkage the top ranks would look far too certain."""

import numpy as np
from scipy.special import ndtr

from parcornet.compute.arrays import Array

COVERAGE = 0.9
_MIN_POOLED_DF = 30  # The degrees of freedom behind each point of the mean-variance trend.
_GRID_STEP, _GRID_MARGIN = 0.2, 4.0  # In standard errors.
_MAX_RANGE = 100.0  # In standard errors. Smaller errors are raised, which bounds the size of the grid.
_EM_ITERATION_COUNT = 100


def compute_rank_intervals(scores: Array, replicates: Array) -> tuple[Array, Array]:
    """Return bounds on each score's descending rank in an independent sample of the same size.

    ``replicates`` has a row of scores for each bootstrap sample.
    """
    z = _stabilize_variance(scores, replicates.var(axis=0, ddof=1), len(replicates) - 1)
    grid = np.arange(-_GRID_MARGIN, z.max() + _GRID_MARGIN, _GRID_STEP)
    bins, inverse, counts = np.unique(
        np.rint((z - grid[0]) / _GRID_STEP).astype(int), return_inverse=True, return_counts=True
    )
    posterior = _fit_posterior(grid[bins], counts, grid)

    # The probability that a new score exceeds each grid point, and so the expected number of others that do.
    survival = posterior @ ndtr(grid[:, None] - grid)
    ranks = 1 + counts @ survival - survival
    tail, rows = (1 - COVERAGE) / 2, np.arange(len(bins))
    low, high = (ranks[rows, abs(survival - probability).argmin(axis=1)].round(1) for probability in (tail, 1 - tail))
    return np.floor(low).astype(np.int64)[inverse], np.ceil(high).astype(np.int64)[inverse]


def _stabilize_variance(scores: Array, variances: Array, df: int) -> Array:
    """Return a monotone transform of ``scores`` with unit standard error, and a minimum of 0."""
    order = np.argsort(-scores, kind="stable")
    scores, min_size = scores[order], -(-_MIN_POOLED_DF // df)
    # Bins double in size from the top, where the intervals matter most.
    starts = np.append(0, min_size * 2 ** np.arange(int(np.log2(max(len(scores) / min_size, 1)))))
    sizes = np.diff(starts, append=len(scores))
    centres, trend = (np.add.reduceat(values, starts)[::-1] / sizes[::-1] for values in (scores, variances[order]))
    errors = np.sqrt(np.interp((scores[1:] + scores[:-1]) / 2, centres, trend))
    gaps = -np.diff(scores) / np.maximum(errors, 1e-12)
    z = np.empty(len(scores))
    z[order] = np.append(np.cumsum(gaps[::-1])[::-1], 0)
    return z / max(z.max() / _MAX_RANGE, 1)


def _fit_posterior(z: Array, counts: Array, grid: Array) -> Array:
    """Return each ``z``'s posterior on ``grid``, under the nonparametric maximum-likelihood prior, fitted by EM."""
    likelihood, prior = np.exp(-np.square(z[:, None] - grid) / 2), np.ones(len(grid))
    for _ in range(_EM_ITERATION_COUNT):
        prior *= (counts / (likelihood @ prior)) @ likelihood / counts.sum()
    posterior = likelihood * prior
    return posterior / posterior.sum(axis=1, keepdims=True)
