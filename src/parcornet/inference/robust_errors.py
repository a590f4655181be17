"""Standard errors for samples that are not Gaussian, from their fourth moments.

The variance of a null correlation is ``mean(x_i^2 x_j^2) / n`` for standardised variables. For Gaussian ones that mean
is ``1 + 2 r^2``, so the ratio of the two is the factor by which the t-test understates the variance.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import issparse

from parcornet import progress
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core.matrices import to_dense
from parcornet.inference.exact_statistics import compute_exact_weight, compute_partial_correlation_matrix
from parcornet.inference.statistics import Z_CRITICAL
from parcornet.solvers.conditioning import MIN_PIVOT
from parcornet.solvers.moments import CHUNK_ROWS
from parcornet.solvers.variables import Variables


def attach_variance_ratios(variables: Variables, values: Any, means: Array, deviations: Array) -> None:
    """Set the ratios that the tests of ``variables`` need, so that ``values`` need not be kept.

    ``values`` has samples in rows, dense or sparse. ``means`` and ``deviations`` standardise its columns.
    """
    if not variables.dense:  # With this many variables, preprocessing has equalised the variances of the samples.
        return
    values = values.tocsr() if issparse(values) else values
    (n, p), exact_weight = values.shape, compute_exact_weight(variables)

    def map_chunks(function: Callable[[Array], Any]) -> Iterator[Any]:
        def standardize_and_apply(start: int) -> Any:
            centred = to_dense(values[start : start + CHUNK_ROWS]) - means
            return function(np.divide(centred, deviations, out=np.empty_like(centred, np.float32)))

        # Each thread may hold a few p x p matrices. Together they must stay smaller than the table.
        starts = range(0, n, CHUNK_ROWS)
        for index, result in enumerate(threads.parallel_imap(standardize_and_apply, starts, max(n // p // 4, 1)), 1):
            progress.report_fraction(index / len(starts))
            yield result

    with progress.track_stage("estimating standard errors"):
        moments = reduce(np.add, map_chunks(_sum_fourth_powers)) / n
        variables.pooled_variance_ratio = _pool_variance_ratio(moments[-1], variables.matrix, n)
        if exact_weight and not _is_gaussian(variables, moments[:-1], n):
            variables.pair_variance_ratios = _compute_pair_ratios(variables, map_chunks, n)


def _sum_fourth_powers(standardized: Array) -> Array:
    """Return the sum over the rows of ``x_i^4`` for each i, and then of ``x_i^2 x_j^2`` over all ``i != j``."""
    squares = np.square(standardized, out=standardized)
    own_sums = np.einsum("ij,ij->j", squares, squares, dtype=float)
    return np.append(own_sums, np.square(squares.sum(axis=1, dtype=float)).sum() - own_sums.sum())


def _is_gaussian(variables: Variables, kurtosis: Array, n: int) -> bool:
    """If so, the t-test is exact. A Gaussian variable's kurtosis is 3, with a variance of 24 / n and a long tail."""
    max_z = 2 * np.sqrt(2 * np.log(len(kurtosis)))  # Twice the expected maximum.
    has_gaussian_marginals = not variables.is_ranked and abs(kurtosis - 3).max() <= max_z * np.sqrt(24 / n)
    return bool(has_gaussian_marginals and variables.pooled_variance_ratio == 1)


def _pool_variance_ratio(total: float, correlations: Array, n: int) -> float:
    """Return the ratio for all pairs together, given the sum of their fourth moments: a multivariate kurtosis.

    The non-negative garrote shrinks its excess over 1, to 0 unless that is significant.
    """
    p, squared_norm = len(correlations), np.vdot(correlations, correlations)
    expected = p * (p - 1) + 2 * (squared_norm - p)
    excess, standard_error = total / expected - 1, np.sqrt(8 / n) * squared_norm / expected
    threshold = Z_CRITICAL * standard_error
    return 1 + float(excess - threshold**2 / excess) if excess > threshold else 1.0


def _compute_pair_ratios(variables: Variables, map_chunks: Callable[..., Iterator[Any]], n: int) -> Array:
    """Return each pair's ratio, for the residuals given all other variables.

    Each is at least the pooled ratio, since a sandwich estimate is too small whenever its few largest terms are absent.
    """
    p, precision = variables.p, variables.precision
    coefficients = (precision / np.sqrt(precision.diagonal())).astype(np.float32)

    def sum_chunk(standardized: Array) -> tuple[Array, Array]:
        squares = standardized @ coefficients
        squares *= squares
        return squares.T @ squares, squares.sum(axis=0, dtype=float)

    moments, sums = np.zeros((p, p)), np.zeros(p)
    for chunk_products, chunk_sums in map_chunks(sum_chunk):
        moments += chunk_products
        sums += chunk_sums
    inverse_sums = 1 / np.maximum(sums, MIN_PIVOT)
    moments *= n * inverse_sums
    moments *= inverse_sums[:, None]

    correlations = compute_partial_correlation_matrix(variables)
    pooled_ratio = _pool_variance_ratio(moments.sum() - moments.trace(), correlations, n)
    moments /= 1 + 2 * np.square(correlations, out=correlations)
    return np.maximum(moments, pooled_ratio, out=moments)
