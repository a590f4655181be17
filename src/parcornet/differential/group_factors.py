"""Latent factors that only some groups have, such as a hidden batch. They are removed before the tests.

Where a sparse graph explains a group, the residuals of unlinked variables are uncorrelated. A factor correlates them,
so it is the leading eigenvector of the difference between the groups' residual correlations. A change of edges does
not, since each group has its own regression coefficients. The factor's score is regressed out of every group with the
same weights, so that the regression itself creates no difference.
"""

from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from parcornet.compute.arrays import Array
from parcornet.core.matrices import ROUNDING_TOLERANCE
from parcornet.core.pairs import Pairs, split_keys, to_symmetric_matrix
from parcornet.differential.pooled_fit import PooledFit
from parcornet.differential.preprocessing import GroupedData
from parcornet.differential.regressions import GroupRegressions, build_design, fit_regressions
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.normalize import standardize_within_groups

_MAX_FACTOR_COUNT, _SAMPLES_PER_FACTOR = 5, 10  # The samples are those of the smallest group.
_PERMUTATIONS_PER_CONTRAST, _REFINEMENT_COUNT = 20, 4
_EIGENVALUE_TOLERANCE = 0.01
_MAX_BATCH_CELLS = 2**22


class _Eigenpair(NamedTuple):
    magnitude: float
    vector: Array


def remove_group_factors(pooled: PooledFit, graph: Pairs, config: PreprocessingConfig) -> tuple[GroupRegressions, int]:
    """Return the regressions on ``graph`` after the factors were removed, and the number of factors."""
    grouped, thresholds = pooled.grouped, config.thresholds
    regressions = fit_regressions(build_design(pooled.variables, grouped), graph)
    # With few variables, what they have in common cannot be told from the network.
    is_enabled = config.is_enabled("factors") and pooled.variables.p >= 2 * thresholds.min_variable_count
    max_count = is_enabled * int(min(_MAX_FACTOR_COUNT, grouped.effective_sample_sizes.min() // _SAMPLES_PER_FACTOR))
    for count in range(max_count):
        residuals = _compute_residuals(regressions, grouped.data.values, grouped.data.values)[1]
        if (scores := _find_factor_scores(residuals, regressions, pooled.seed)) is None:
            return regressions, count
        # Edges between a factor's variables absorb part of it. So alternate between the coefficients and the scores.
        for _ in range(_REFINEMENT_COUNT):
            adjusted = _regress_within_groups(grouped, scores)
            regressions = fit_regressions(build_design(pooled.variables, adjusted, reuse_columns=False), graph)
            variables, residuals = _compute_residuals(regressions, grouped.data.values, adjusted.data.values)
            scores = (variables @ scores) @ residuals / np.linalg.norm(scores)  # Generalised least squares.
        grouped = adjusted._replace(data=standardize_within_groups(adjusted.data))
        regressions = fit_regressions(build_design(pooled.variables, grouped, reuse_columns=False), graph)
    return regressions, max_count


def _regress_within_groups(grouped: GroupedData, scores: Array) -> GroupedData:
    """``scores`` has mean 0 in each group. Each group loses a degree of freedom."""
    data, values = grouped.data, grouped.data.dense_copy()
    for rows in data.group_rows:
        direction = scores[rows] / max(np.linalg.norm(scores[rows]), 1e-300)
        values[rows] -= np.outer(direction, direction @ values[rows])
    return grouped._replace(data=data.with_values(values), effective_sample_sizes=grouped.effective_sample_sizes - 1)


def _compute_residuals(regressions: GroupRegressions, values: Array, fitted_values: Array) -> Array:
    """Apply each group's ``regressions``, which were fitted to ``fitted_values``, to ``values``.

    Return the variables and their residuals, in shape (2, n_variables, n_samples). The unit of each is its residual
    standard deviation in ``fitted_values``.
    """

    def compute_row_stds(rows: Array) -> Array:
        stds = rows.std(axis=1, keepdims=True)
        return np.where(stds > ROUNDING_TOLERANCE, stds, np.inf)

    result = np.empty((2, *values.T.shape))
    for group, coefficients in enumerate(regressions.group_residuals):
        is_member = regressions.design.group_codes == group
        stds = compute_row_stds(fitted := fitted_values[is_member].T)
        residual_stds = compute_row_stds(coefficients @ (fitted / stds))
        variables = values[is_member].T / stds
        result[..., is_member] = np.array([variables, coefficients @ variables]) / residual_stds
    return result


def _find_factor_scores(residuals: Array, regressions: GroupRegressions, seed: int) -> Array | None:
    """Return each sample's score on a factor that differs between groups, or None if there is none.

    Its eigenvalue must exceed all those under permutation of the labels (parallel analysis), at a family-wise 5%.
    """
    contrasts = regressions.design.contrasts.values()
    count = _PERMUTATIONS_PER_CONTRAST * len(contrasts) - 1
    for contrast in contrasts:
        weights = contrast.expand_labels(contrast.in_group - contrast.probability)
        observed = _compute_leading_eigenpair(residuals, regressions.graph, weights)
        design_effect = regressions.design.get_design_effect(contrast)
        permutations = islice(chain.from_iterable(contrast.draw_permutations(count, seed)), count)
        if all(
            _compute_leading_eigenpair(residuals, regressions.graph, contrast.expand_labels(labels)).magnitude
            < observed.magnitude / np.sqrt(design_effect)
            for labels in permutations
        ):
            return observed.vector @ residuals
    return None


def _compute_leading_eigenpair(residuals: Array, graph: Pairs, weights: Array) -> _Eigenpair:
    """Decompose ``residuals diag(weights) residuals'``, with zeros on the diagonal and at the edges of ``graph``."""
    p, batch_count = len(residuals), 1 + len(graph.keys) * len(weights) // _MAX_BATCH_CELLS
    batches = (split_keys(keys, p) for keys in np.array_split(graph.keys, batch_count))
    edge_values = np.concatenate([(residuals[i] * residuals[j]) @ weights for i, j in batches])
    edges, diagonal = to_symmetric_matrix(Pairs(graph.keys, edge_values), p), np.square(residuals) @ weights

    def multiply_vector(vector: Array) -> Array:
        return residuals @ (weights * (vector @ residuals)) - edges @ vector - diagonal * vector

    start = residuals @ np.sin(np.arange(len(weights)))  # It follows the variables if they are reordered.
    if not multiply_vector(start).any():
        return _Eigenpair(0.0, start)
    operator = LinearOperator((p, p), multiply_vector, dtype=float)
    (eigenvalue,), vectors = eigsh(operator, 1, v0=start, tol=_EIGENVALUE_TOLERANCE)
    return _Eigenpair(abs(eigenvalue), vectors[:, 0])
