"""The graph that pairs are conditioned on: a penalised fit's, refined by stepwise least squares.

A penalty shrinks the edge from a regulator to its target, and compensates with edges between the targets.
Least squares does not: once the regulator is in a target's regression, the other targets explain nothing more.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, triu
from scipy.special import ndtri

from parcornet.compute import threads
from parcornet.compute.arrays import Array, get_csr_arrays
from parcornet.compute.jit import inlined, kernel
from parcornet.core.pairs import Pairs, encode_unordered, select_strongest_per_node
from parcornet.solvers.conditioning import MIN_PIVOT, WIDTH, allocate_workspace, gather_correlations, get_max_neighbours
from parcornet.solvers.gradient import Gradient
from parcornet.solvers.inner_products import MIN_RSS
from parcornet.solvers.variables import Variables

_CORRELATE_COUNT = 4  # Added to each variable's pool, since a penalty can omit even the best single predictor.
_STEPWISE_LEVEL = 0.1  # The significance level of each stepwise regression, Bonferroni-corrected over the variables.
_CANDIDATES_PER_VARIABLE, _MIN_CANDIDATE_COUNT = 6, 3000  # These bound the work. An omitted pair only costs power.


def select_conditioning_graph(variables: Variables, edges: Pairs) -> tuple[Pairs, csr_array]:
    """Regress each variable stepwise on its neighbours in ``edges`` and its strongest correlates.

    Returns the pairs that the regression of either end kept, with the larger of their partial correlations there, and
    the residuals. Row i is variable i's residual, of unit length, as a linear combination of the variables.
    """
    correlations = variables.strongest_correlations
    min_correlation = np.tanh(_compute_z_threshold(variables.p) / np.sqrt(variables.n_samples))
    correlates = variables.find_neighbours(
        correlations.where(abs(correlations.values) >= min_correlation), _CORRELATE_COUNT
    )
    return _select_stepwise(variables, variables.find_neighbours(edges, get_max_neighbours(variables)) + correlates)


def fit_least_squares(variables: Variables, edges: Pairs) -> csr_array:
    """Row i is the residual of variable i's regression on its strongest neighbours. The diagonal is 1."""
    return _regress_stepwise(variables, variables.find_neighbours(edges, get_max_neighbours(variables)), 0.0)[0]


def screen_candidate_pairs(variables: Variables, graph: Pairs, residuals: csr_array) -> Array:
    """Return the keys of the pairs outside ``graph`` with the largest residual correlations."""
    p = variables.p
    if p * p <= _MIN_CANDIDATE_COUNT:
        return Pairs.from_keys(encode_unordered(*np.triu_indices(p, 1), p)).difference(graph).keys
    # The sum of each end's correlation with the other's residual.
    gradient = Gradient(residuals, np.ones(p), shared=True)
    min_score, count = 2 * variables.chance_correlation, max(_CANDIDATES_PER_VARIABLE, _MIN_CANDIDATE_COUNT // p)
    # An edge shows as a correlation, unless a shared neighbour masks it, as a collider does.
    distance_two = Pairs.from_keys(list_distance_two_pairs(variables, graph))
    keys = (variables.strongest_correlations | distance_two).difference(graph).keys
    scores = abs(gradient.evaluate(variables, keys))
    return select_strongest_per_node(
        Pairs(keys, scores).where(scores >= min_score), p, count, variables.regulators
    ).keys


def list_distance_two_pairs(variables: Variables, graph: Pairs) -> Array:
    """Return the keys of the pairs that share a neighbour in ``graph``."""
    adjacency = variables.find_neighbours(graph, get_max_neighbours(variables))
    shared = triu(adjacency.T @ adjacency, 1)
    return np.sort(encode_unordered(shared.row.astype(np.int64), shared.col, variables.p))


def _compute_z_threshold(p: int) -> float:
    return float(-ndtri(_STEPWISE_LEVEL / p / 2))


def _select_stepwise(variables: Variables, pool: csr_array) -> tuple[Pairs, csr_array]:
    residuals, rss, strengths = _regress_stepwise(variables, pool, _compute_z_threshold(variables.p))
    union = triu(strengths.maximum(strengths.T))
    graph = Pairs.from_unsorted(
        encode_unordered(union.row.astype(np.int64), union.col, variables.p), union.data
    ).support()
    return graph, residuals.multiply(rss[:, None] ** -0.5).tocsr()


def _regress_stepwise(variables: Variables, pool: csr_array, z_threshold: float) -> tuple[csr_array, Array, csr_array]:
    """Return the residuals, their sums of squares, and each selected predictor's absolute partial correlation."""
    p, max_predictors = variables.p, get_max_neighbours(variables)
    pool.sum_duplicates()
    starts, members, _ = get_csr_arrays(pool)
    slopes, strengths, rss = np.zeros(len(members)), np.zeros(len(members)), np.empty(p)

    def regress_range(start: int, stop: int) -> None:
        scratch = _Scratch(np.empty(WIDTH, np.int64), np.empty(WIDTH, np.bool_), allocate_workspace())
        _regress_rows(variables.matrix, variables.dense, variables.n_samples, max_predictors, z_threshold,
                      variables.null_scale_factors, starts, members, start, stop, scratch, slopes,
                      strengths, rss)  # fmt: skip

    threads.split_range(regress_range, p, 2 * np.square(np.diff(starts)).sum() * variables.product_cost)
    fitted, selected = (csr_array((values, members, starts), shape=(p, p)) for values in (slopes, strengths))
    return eye_array(p, format="csr") - fitted, np.maximum(rss, MIN_RSS), selected


class _Scratch(NamedTuple):
    members: Array
    """The response, then its pool of predictors."""
    is_selected: Array
    swept: Array
    """The members' covariance after the sweep operator on the selected ones, in the lower triangle."""


@inlined
def _sweep_member(scratch: _Scratch, size: int, k: int) -> None:
    """Add member k to the regression, or remove it."""
    swept, pivot = scratch.swept, scratch.swept[k, k]
    column = swept[WIDTH - 1]  # No pool reaches the last row.
    for a in range(size):
        column[a] = swept[max(a, k), min(a, k)]
    for a in range(size):
        for b in range(a + 1):
            swept[a, b] -= column[a] * column[b] / pivot
    for a in range(size):
        swept[max(a, k), min(a, k)] = column[a] / abs(pivot)
    swept[k, k], scratch.is_selected[k] = -1 / pivot, not scratch.is_selected[k]


@inlined
def _compute_partial_r_squared(scratch: _Scratch, k: int) -> float:
    """Of the response and member k, given the other selected members."""
    swept = scratch.swept
    if not scratch.is_selected[k] and min(swept[k, k], swept[0, 0]) < MIN_PIVOT:
        return 0.0
    gain = swept[k, 0] ** 2 / abs(swept[k, k])
    return min(gain / (max(swept[0, 0], 0.0) + gain * scratch.is_selected[k] + MIN_RSS), 1 - MIN_RSS)


@inlined
def _find_next_member(scratch: _Scratch, size: int, n: int, null_scales: Array, selected: bool) -> tuple[int, float]:
    """Return the weakest selected member or the strongest unselected one, with its z-score."""
    best_index, best_z = 0, np.inf if selected else -np.inf
    for k in range(1, size):
        if scratch.is_selected[k] == selected:
            z = np.sqrt(-(n - 2.5) * np.log1p(-_compute_partial_r_squared(scratch, k)))
            z /= null_scales[scratch.members[0]] * null_scales[scratch.members[k]]
            if (z < best_z) == selected:
                best_index, best_z = k, z
    return best_index, best_z


@kernel
def _regress_rows(
    matrix: Array,
    dense: bool,
    n: int,
    max_predictors: int,
    z_threshold: float,
    null_scales: Array,
    starts: Array,
    pool: Array,
    start: int,
    stop: int,
    scratch: _Scratch,
    slopes: Array,
    strengths: Array,
    rss: Array,
) -> None:
    members, is_selected = scratch.members, scratch.is_selected
    for i in range(start, stop):
        size, members[0], selected_count = 1 + starts[i + 1] - starts[i], i, 0
        for k in range(1, size):
            members[k], is_selected[k] = pool[starts[i] + k - 1], False
        gather_correlations(matrix, dense, members[:size], scratch.swept)
        for _ in range(2 * max_predictors):  # Each predictor can be replaced once.
            strongest, z = _find_next_member(scratch, size, n - selected_count, null_scales, False)
            if z <= z_threshold or selected_count == max_predictors:
                break
            _sweep_member(scratch, size, strongest)
            selected_count += 1
            while selected_count:
                weakest, z = _find_next_member(scratch, size, n - selected_count + 1, null_scales, True)
                if z >= z_threshold:
                    break
                _sweep_member(scratch, size, weakest)
                selected_count -= 1
        rss[i] = scratch.swept[0, 0]
        for k in range(1, size):
            if is_selected[k]:
                entry = starts[i] + k - 1
                slopes[entry], strengths[entry] = scratch.swept[k, 0], np.sqrt(_compute_partial_r_squared(scratch, k))
