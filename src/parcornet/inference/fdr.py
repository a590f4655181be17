"""False discovery rates."""

import numpy as np
from scipy.optimize import isotonic_regression

from parcornet.compute import parallel_arrays
from parcornet.compute.arrays import Array


def compute_q_values(p_values: Array, n_tests: float | None = None) -> Array:
    """The Benjamini-Hochberg procedure. Tests that are NaN or not listed count as having a p-value of 1."""
    q_values, n_tests = np.ones(len(p_values)), n_tests or len(p_values)
    order = _sort_promising_tests(p_values, n_tests)
    q_values[order] = np.minimum.accumulate((n_tests * p_values[order] / np.arange(1, len(order) + 1))[::-1])[::-1]
    return np.minimum(q_values, 1.0)


def compute_local_fdr(p_values: Array, n_tests: float) -> Array:
    """Each test's posterior probability of being null, by Grenander's estimate of the p-values' density.

    Along the sorted p-values, it is the isotonic fit to the rise in the expected number of null ones.
    """
    local_fdr, order = np.ones(len(p_values)), _sort_promising_tests(p_values, n_tests)
    local_fdr[order] = isotonic_regression(np.diff(n_tests * p_values[order], prepend=0)).x
    return np.minimum(local_fdr, 1.0)


def estimate_null_count(p_values: Array, n_tests: int) -> int:
    """Storey's estimate: half of the null p-values exceed 0.5. Tests that are not listed count as doing so."""
    return min(2 * (max(n_tests - int(np.count_nonzero(p_values <= 0.5)), 0) + 1), max(n_tests, 1))


def _sort_promising_tests(p_values: Array, n_tests: float) -> Array:
    """Return the indices of the tests whose q-value can be under 1, smallest p-value first."""
    indices = np.flatnonzero(n_tests * p_values < len(p_values))
    return indices[parallel_arrays.argsort(p_values[indices])]


def average_local_fdr(local_fdr: Array, *tie_breakers: Array) -> Array:
    """For each test, the mean local FDR of the tests with one at most as large: the FDR of that set.

    Tests that tie within rounding get the same value, or it would depend on the order of the columns.
    """
    ranks = np.array([*tie_breakers, local_fdr], np.float32)
    order, means = parallel_arrays.lexsort(ranks), np.empty(len(local_fdr))
    ends = np.flatnonzero(np.diff(ranks[:, order], append=np.inf).any(axis=0))
    means[order] = np.repeat(np.cumsum(local_fdr[order])[ends] / (ends + 1), np.diff(ends, prepend=-1))
    return means
