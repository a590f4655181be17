"""Sample partial correlations of many pairs, each given those of its neighbours that may link it indirectly."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, stdtrit

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.compute.jit import inlined, kernel
from parcornet.compute.vectors import dot
from parcornet.core.pairs import Pairs, count_degrees, split_keys
from parcornet.inference.statistics import PairStatistics, to_fisher_z
from parcornet.solvers.conditioning import (
    MIN_PIVOT,
    WIDTH,
    allocate_workspace,
    build_neighbour_lists,
    gather_correlations,
    get_correlation,
    sweep_pivots,
)
from parcornet.solvers.variables import ImputedValues, Variables

_MIN_CONFOUNDER_Z = 5.0  # Chance does not reach this, so no neighbour is chosen because it happens to favour the pair.
_MAX_IGNORED_BIAS = 0.5  # In standard errors. Blocking a weaker path would cost more power than its bias does.


class Graph(NamedTuple):
    starts: Array
    neighbours: Array
    degrees: Array
    """Before the lists were truncated, and at least 1."""


class _Scratch(NamedTuple):
    marks: Array
    members: Array
    """The pair, then its private neighbours, then its confounders."""
    opposite_ends: Array
    """Which end of the pair each private neighbour is not adjacent to."""
    covariance: Array
    """Of the members, in the lower triangle, given those conditioned on so far."""
    observed_values: Array
    prior_odds: Array
    """That an edge goes to this private neighbour and not to its end: the ratio of their degrees."""


def compute_local_statistics(variables: Variables, graph: Pairs, keys: Array) -> tuple[PairStatistics, Array]:
    """Return the statistics of the pairs at ``keys``, which need not be in ``graph``, and their proxy probabilities.

    A proxy probability is the chance that the true edge goes to a neighbour of one end instead of to that end.
    """
    p, n = variables.p, variables.n_samples
    lists = Graph(*build_neighbour_lists(variables, graph), np.maximum(count_degrees(graph.keys, p), 1))
    imputed = variables.imputed_values or ImputedValues(np.empty((0, 0)), np.empty((0, 0), np.bool_), np.empty(0))
    (i, j), out = split_keys(keys, p), np.empty((len(keys), 5))

    def compute_range(start: int, stop: int) -> None:
        members, opposite_ends = np.empty((2, WIDTH), np.int64)
        observed_values = np.empty((WIDTH, imputed.columns.shape[1]))
        scratch = _Scratch(
            np.full(p, -1), members, opposite_ends, allocate_workspace(), observed_values, np.empty(WIDTH)
        )
        span = slice(start, stop)
        _compute_pairs(variables.matrix, variables.dense, n, imputed, lists, i[span], j[span], scratch, out[span])

    product_cost = variables.product_cost + imputed.columns.shape[1] / 8
    threads.split_range(compute_range, len(keys), len(keys) * (6 + 3 * len(lists.neighbours) / p) ** 2 * product_cost)
    correlations, df, scales, log_scale_variances, proxy_probabilities = out.T
    if variables.noise_fractions is not None:
        correlations = _correct_residual_confounding(variables, graph, keys, correlations)
    error_ratios = _compute_error_ratios(variables, correlations, df, i, j)
    return PairStatistics(correlations, df, error_ratios, scales, log_scale_variances), proxy_probabilities


def _correct_residual_confounding(variables: Variables, graph: Pairs, keys: Array, correlations: Array) -> Array:
    """A shared neighbour of reliability R removes only the fraction R of the correlation that it induces.

    The rest is subtracted, as in Spearman's correction for attenuation, but never past 0.
    """
    assert variables.noise_fractions is not None
    adjacency, (i, j) = variables.find_neighbours(graph, WIDTH), split_keys(keys, variables.p)
    shared = adjacency[i].multiply(adjacency[j])
    noise = shared @ variables.noise_fractions.clip(0, 1) / np.maximum(shared.sum(axis=1), 1)
    remaining = (variables.compute_correlations(keys).values - correlations) * noise / np.maximum(1 - noise, MIN_PIVOT)
    return correlations - correlations.clip(np.minimum(remaining, 0), np.maximum(remaining, 0))


def _compute_error_ratios(variables: Variables, correlations: Array, df: Array, i: Array, j: Array) -> Array:
    """Return each Fisher z over the Gaussian one that is as improbable. See ``solvers.tails`` for tied variables."""
    actual, equivalent = (abs(to_fisher_z(r)) for r in (correlations, variables.as_gaussian(correlations, i, j)))
    # Ranks agree perfectly in 1 of n! permutations, so no one-sided p-value is smaller.
    if variables.is_ranked and (min_p_value := np.exp(-gammaln(variables.n_samples + 1))) > np.finfo(float).eps:
        equivalent = np.minimum(equivalent, np.arcsinh(-stdtrit(df, min_p_value) / np.sqrt(df)))
    ratios = np.divide(actual, equivalent, out=np.where(actual > 0, np.inf, 1.0), where=equivalent > 0)
    return np.maximum(ratios, np.sqrt(variables.pooled_variance_ratio))


@inlined
def is_confounder(
    matrix: Array,
    dense: bool,
    n: int,
    graph: Graph,
    marks: Array,
    mark: int,
    end: int,
    k: int,
    other: int,
    r_pair: float,
) -> bool:
    """Whether ``end``'s neighbour k may link it to ``other``, whose own neighbours have ``mark`` in ``marks``.

    It may if it is correlated with ``other`` given ``end``, or if its paths through marked nodes bias the test. Such a
    path is blocked once, at its weaker outer edge, where that costs the least power.
    """
    r_end, r_other, bias = get_correlation(matrix, dense, end, k), get_correlation(matrix, dense, other, k), 0.0
    if n * (r_other - r_end * r_pair) ** 2 > _MIN_CONFOUNDER_Z**2 * (1 - r_end**2) * (1 - r_pair**2):
        return True
    for middle in graph.neighbours[graph.starts[k] : graph.starts[k + 1]]:
        if marks[middle] == mark:
            r_last = get_correlation(matrix, dense, middle, other)
            bias += abs(r_end * get_correlation(matrix, dense, k, middle) * r_last) * (abs(r_last) >= abs(r_end))
    return bias * np.sqrt(n) > _MAX_IGNORED_BIAS


@inlined
def _is_duplicate(matrix: Array, dense: bool, a: int, b: int) -> bool:
    return 1 - get_correlation(matrix, dense, a, b) ** 2 < MIN_PIVOT


@inlined
def _list_members(matrix: Array, dense: bool, n: int, graph: Graph, scratch: _Scratch, stamp: int) -> tuple[int, int]:
    """Return the index of the first confounder and the member count. A shared neighbour is always a confounder."""
    members, marks, first_confounder, member_count = scratch.members, scratch.marks, 2, 2
    r_pair = get_correlation(matrix, dense, members[0], members[1])
    for side in range(2):
        end, other, mark = members[side], members[1 - side], stamp + side
        for k in graph.neighbours[graph.starts[other] : graph.starts[other + 1]]:
            marks[k] = mark if k != end else -1
        for k in graph.neighbours[graph.starts[end] : graph.starts[end + 1]]:
            is_shared = marks[k] == mark
            if k == other or (is_shared and side == 1):  # A shared neighbour is listed once.
                continue
            confounds = is_shared or is_confounder(matrix, dense, n, graph, marks, mark, end, k, other, r_pair)
            # A duplicate of either end would leave that end no variance to test.
            if confounds and _is_duplicate(matrix, dense, k, end) | _is_duplicate(matrix, dense, k, other):
                continue
            index = member_count if confounds else first_confounder
            members[member_count] = members[index]
            members[index], scratch.opposite_ends[index] = k, 1 - side
            first_confounder += not confounds
            member_count += 1
    return first_confounder, member_count


@inlined
def _copy_observed_samples(imputed: ImputedValues, scratch: _Scratch, member_count: int) -> int:
    """Standardise the members over the samples where both ends were observed. Return the number of other samples.

    Imputed values were predicted from the ends, so they are no evidence on the pair itself. In the other members they
    stay, and are scaled as if they had their conditional variance.
    """
    first, second, dropped_count = imputed.missing_mask[scratch.members[0]], imputed.missing_mask[scratch.members[1]], 0
    for k in range(len(first)):
        dropped_count += first[k] | second[k]
    for a in range(member_count):
        member, row = scratch.members[a], scratch.observed_values[a]
        x, missing_mask, total, imputed_count = imputed.columns[member], imputed.missing_mask[member], 0.0, 0
        for k in range(len(row)):
            total += x[k] * (not (first[k] | second[k]))
            imputed_count += missing_mask[k] & (not (first[k] | second[k]))
        mean = total / max(len(row) - dropped_count, 1)
        for k in range(len(row)):
            row[k] = (x[k] - mean) * (not (first[k] | second[k]))
        scale = 1 / np.sqrt(dot(row, row) + imputed_count * imputed.variances[member] + MIN_PIVOT)
        for k in range(len(row)):
            row[k] *= scale
        scratch.members[a] = a
    return dropped_count


@inlined
def _to_correlation(covariance: Array, a: int, b: int) -> float:
    """For ``a > b``. It is 0 if either member has no residual variance."""
    if covariance[a, a] < MIN_PIVOT or covariance[b, b] < MIN_PIVOT:
        return 0.0
    return max(-1.0, min(1.0, covariance[a, b] / np.sqrt(covariance[a, a] * covariance[b, b])))


@inlined
def _compute_residual_variances(covariance: Array) -> tuple[float, float]:
    """Of each end, given the other end too."""
    unexplained = 1 - _to_correlation(covariance, 1, 0) ** 2
    return covariance[0, 0] * unexplained, covariance[1, 1] * unexplained


@kernel
def _compute_pairs(
    matrix: Array,
    dense: bool,
    n: int,
    imputed: ImputedValues,
    graph: Graph,
    rows: Array,
    columns: Array,
    scratch: _Scratch,
    out: Array,
) -> None:
    has_imputed, covariance = len(imputed.variances) > 0, scratch.covariance
    for pair in range(len(rows)):
        # 1. The covariance of the pair and the neighbours of both ends.
        scratch.members[0], scratch.members[1] = rows[pair], columns[pair]
        first_confounder, member_count = _list_members(matrix, dense, n, graph, scratch, 2 * pair)
        for k in range(2, first_confounder):
            end = scratch.members[1 - scratch.opposite_ends[k]]
            scratch.prior_odds[k] = graph.degrees[scratch.members[k]] / graph.degrees[end]
        dropped_count = _copy_observed_samples(imputed, scratch, member_count) if has_imputed else 0
        source = scratch.observed_values if has_imputed else matrix
        gather_correlations(source, dense and not has_imputed, scratch.members[:member_count], covariance)

        # 2. The correlation given the confounders.
        sweep_pivots(covariance, first_confounder, member_count)
        r, df = _to_correlation(covariance, 1, 0), n - dropped_count - 2.0 - (member_count - first_confounder)
        is_testable = df >= 1 and min(covariance[0, 0], covariance[1, 1]) >= MIN_PIVOT

        # 3. The posterior odds that a private neighbour of one end is the true end.
        odds = 0.0
        for k in range(2, first_confounder):
            r_proxy = _to_correlation(covariance, k, scratch.opposite_ends[k])
            odds += scratch.prior_odds[k] * ((1 + MIN_PIVOT - r**2) / (1 + MIN_PIVOT - r_proxy**2)) ** (df / 2)

        # 4. The private neighbours leave the precision matrix's entry unchanged, and only raise its diagonal.
        before = _compute_residual_variances(covariance)
        sweep_pivots(covariance, 2, first_confounder)
        after, final_df = _compute_residual_variances(covariance), df - (first_confounder - 2)
        scale, log_scale_variance = 1.0, 0.0
        if min(after[0], after[1]) >= MIN_PIVOT and final_df >= 1:
            first_ratio, second_ratio = after[0] / before[0], after[1] / before[1]
            scale = min(np.sqrt(first_ratio * second_ratio) * df / final_df, 1.0)
            # By the delta method. The terms in r^2 come from the scale's covariance with r.
            explained_sum, explained_product = 2 - first_ratio - second_ratio, (1 - first_ratio) * (1 - second_ratio)
            log_scale_variance = max((2 - r**2) * explained_sum + r**2 * explained_product, 0.0) / final_df

        out[pair, 0], out[pair, 1] = r if is_testable else np.nan, max(df, 1.0)
        out[pair, 2], out[pair, 3], out[pair, 4] = scale, log_scale_variance, 1 - 1 / (1 + odds)
