"""Partial correlations and their empirical influence functions, which give sandwich errors and permutation tests.

A pair's correlation ``r`` is conditioned only on the neighbours that may confound it. It is then rescaled to the full
partial correlation by the endpoints' residual standard deviations: ``s`` given that conditioning set, and ``sigma``
given all their neighbours::

    rho = r / (1 - r^2) * (sigma_i sigma_j) / (s_i s_j)

At a hub this has a much lower variance than a least-squares refit on all the neighbours.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from parcornet.compute import threads
from parcornet.compute.arrays import Array, get_csr_arrays
from parcornet.compute.jit import inlined, kernel
from parcornet.compute.vectors import add_scaled, combine_rows, dot
from parcornet.differential.conditioning_sets import ConditioningSets
from parcornet.solvers.conditioning import MIN_PIVOT, WIDTH, allocate_workspace, gather_correlations, sweep_pivots

_MIN_DEGREES_OF_FREEDOM = 4
_MAX_ABS_ESTIMATE = 0.995  # The rescaled estimate is not bounded by 1, so it is clipped.


class Samples(NamedTuple):
    """The samples of one group, or the pooled samples, as arrays that a kernel accepts."""

    columns: Array
    """One variable per row, centred and of unit norm."""
    matrix: Array
    dense: bool
    """``matrix`` and ``dense`` are as in ``InnerProducts``."""
    observed_mask: Array
    """True where a value was not imputed. It has no rows if the data are complete."""
    effective_sample_size: float


class Estimates(NamedTuple):
    values: Array
    """NaN where an endpoint is constant, or has too few observed values."""
    standard_errors: Array
    """Sandwich estimates, bounded below by the normal-theory error and by the largest single-sample contribution."""
    influences: Array
    """Of shape (n_pairs, n_samples). To first order, a row's sum is the error of that pair's estimate."""


class _Workspace(NamedTuple):
    members: Array
    """The two endpoints, followed by the conditioning set."""
    covariance: Array
    coefficients: Array
    vectors: Array
    """Five rows: the endpoints' local residuals (given the conditioning set), their full residuals (given all their
    neighbours), and the sample weights."""


def estimate_partial_correlations(
    samples: Samples, residuals: csr_array, sets: ConditioningSets, pair_indices: Array
) -> Estimates:
    """``pair_indices`` index ``sets``. ``residuals`` are from each variable's regression on all its neighbours."""
    n, pair_count = samples.columns.shape[1], len(pair_indices)
    out = Estimates(np.empty(pair_count), np.empty(pair_count), np.empty((pair_count, n)))
    regressions = get_csr_arrays(residuals)

    def estimate_range(start: int, stop: int) -> None:
        workspace = _Workspace(np.empty(WIDTH, np.int64), allocate_workspace(), np.empty(WIDTH), np.empty((5, n)))
        out_slice = Estimates(*(array[start:stop] for array in out))
        _estimate_pairs(samples, *regressions, sets, pair_indices[start:stop], workspace, out_slice)

    threads.split_range(estimate_range, pair_count, 10.0 * pair_count * n)
    return out


@inlined
def _compute_local_residual(columns: Array, workspace: _Workspace, member_count: int, side: int) -> None:
    """Back-substitute, after the conditioning set has been eliminated from ``workspace.covariance``."""
    covariance, coefficients, residual = workspace.covariance, workspace.coefficients, workspace.vectors[side]
    for k in range(len(residual)):
        residual[k] = columns[workspace.members[side], k]
    for a in range(2, member_count):
        numerator = covariance[a, side]
        for b in range(2, a):
            numerator -= covariance[a, b] * coefficients[b]
        coefficients[a] = numerator / covariance[a, a] if covariance[a, a] > MIN_PIVOT else 0.0
        add_scaled(residual, -coefficients[a], columns[workspace.members[a]])


@inlined
def _centre_weighted(x: Array, weights: Array, weight_sum: float) -> None:
    mean = dot(x, weights) / weight_sum
    for k in range(len(x)):
        x[k] = (x[k] - mean) * weights[k]


@inlined
def _normalize_vector(x: Array) -> float:
    """Scale ``x`` to unit norm in place. Return its previous norm, or 0 if that was only rounding error."""
    squared_norm = dot(x, x)
    scale = 1 / np.sqrt(squared_norm) if squared_norm > MIN_PIVOT else 0.0
    for k in range(len(x)):
        x[k] *= scale
    return squared_norm * scale


@kernel
def _estimate_pairs(
    samples: Samples,
    starts: Array,
    indices: Array,
    coefficients: Array,
    sets: ConditioningSets,
    pair_indices: Array,
    workspace: _Workspace,
    out: Estimates,
) -> None:
    columns, members, vectors, n = samples.columns, workspace.members, workspace.vectors, samples.columns.shape[1]
    u, v, full_u, full_v, weights = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    for row, pair in enumerate(pair_indices):
        i, j, offset = sets.i[pair], sets.j[pair], sets.starts[pair]
        set_size, n_observed = sets.starts[pair + 1] - offset, float(n)
        if len(samples.observed_mask):  # An imputed endpoint carries no information on the pair, so it gets weight 0.
            for k in range(n):
                weights[k] = samples.observed_mask[i, k] & samples.observed_mask[j, k]
            n_observed = dot(weights, weights)
        df = n_observed * samples.effective_sample_size / n - 1

        members[0], members[1] = i, j
        for a in range(set_size):
            members[2 + a] = sets.members[offset + a]
        gather_correlations(samples.matrix, samples.dense, members[: set_size + 2], workspace.covariance)
        sweep_pivots(workspace.covariance, 2, set_size + 2)
        scale, direction_count = 1.0, 0  # The number of endpoints whose regression includes the other.
        for side in range(2):
            node, local, full = members[side], vectors[side], vectors[2 + side]
            _compute_local_residual(columns, workspace, set_size + 2, side)
            combine_rows(columns, starts, indices, coefficients, node, full)
            if n_observed < n:
                _centre_weighted(local, weights, max(n_observed, 1.0))
                _centre_weighted(full, weights, max(n_observed, 1.0))
            s = _normalize_vector(local) / np.sqrt(max(df - set_size, 1.0))
            sigma = _normalize_vector(full) / np.sqrt(max(df - (starts[node + 1] - starts[node] - 1), 1.0))
            scale *= sigma / s if s > 0 else 0.0
            for entry in range(starts[node], starts[node + 1]):
                direction_count += indices[entry] == members[1 - side]

        # If a regression omits the other endpoint, its sigma still includes the variance that this pair explains.
        r, influence = dot(u, v), out.influences[row]
        unexplained = max(1 - r * r, MIN_PIVOT)
        scale *= unexplained ** (-direction_count / 2) * (df - set_size > _MIN_DEGREES_OF_FREEDOM)
        derivative, residual_df = 1 + direction_count * r * r / unexplained, max(df - set_size - 1, 1.0)
        inflation, max_product = np.sqrt(n_observed / residual_df), 0.0
        for k in range(n):
            max_product = max(max_product, abs(u[k] * v[k]))
            local_square, full_square = (u[k] ** 2 + v[k] ** 2) / 2, (full_u[k] ** 2 + full_v[k] ** 2) / 2
            influence[k] = (
                scale * inflation * (derivative * (u[k] * v[k] - r * local_square) + r * (full_square - local_square))
            )
        value = max(-_MAX_ABS_ESTIMATE, min(_MAX_ABS_ESTIMATE, scale * r))
        # The sandwich error is too small if one sample creates the correlation, as one cell can for two rare genes.
        outlier_error = max_product - 2 * np.log(n_observed + 1) / (n_observed + 1)
        min_error = scale * max(unexplained / np.sqrt(residual_df), outlier_error)
        out.values[row] = value if scale > 0 else np.nan
        out.standard_errors[row] = max(np.sqrt(dot(influence, influence)), min_error) if scale > 0 else np.nan
