"""A test for each pair, and q-values that account for all pairs. docs/edge-tests.md states the method."""

from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from parcornet import progress
from parcornet.compute.arrays import Array
from parcornet.core import limits
from parcornet.core.pairs import Pairs, count_degrees, split_keys
from parcornet.core.penalty import Penalty
from parcornet.core.record import DEFAULT_FDR
from parcornet.inference.conditioning_sets import screen_candidate_pairs, select_conditioning_graph
from parcornet.inference.exact_statistics import (
    compute_exact_statistics,
    compute_exact_weight,
    find_collinear_variables,
    screen_exact_pairs,
)
from parcornet.inference.fdr import compute_local_fdr, compute_q_values
from parcornet.inference.graph_fdr import compute_graph_fdr
from parcornet.inference.local_statistics import compute_local_statistics
from parcornet.inference.statistics import PairStatistics, interpolate_statistics
from parcornet.inference.weights import compute_prior_weights, divide_by_weights
from parcornet.solvers.variables import Variables


class EdgeTests(NamedTuple):
    """One entry for each listed pair. The numbers are NaN for a pair that could not be tested."""

    keys: Array
    statistics: PairStatistics
    p_values: Array
    local_fdr: Array
    q_values: Array

    def get_significant_keys(self, fdr: float) -> Array:
        return self.keys[self.q_values <= fdr]

    def take_pairs(self, keys: Array) -> "EdgeTests":
        indices = np.searchsorted(self.keys, keys)
        return EdgeTests(keys, self.statistics.take(indices), *(column[indices] for column in self[2:]))


def compute_edge_tests(
    variables: Variables,
    penalty: Penalty,
    get_fitted_edges: Callable[[], Pairs],
    requested_keys: Array,
    *,
    allow_exact: bool = True,
) -> EdgeTests:
    """Test the pairs at ``requested_keys`` and every other pair that could be significant.

    ``get_fitted_edges`` gives the penalised fit that supplies the conditioning sets. Exact tests do not call it.
    """
    exact_weight, requested = compute_exact_weight(variables) * allow_exact, Pairs.from_keys(requested_keys)
    with progress.track_stage("testing edges"):
        if exact_weight:
            max_count = limits.compute_max_edges(variables.n_samples, variables.p) + 1  # One more shows an excess.
            keys = (Pairs.from_keys(screen_exact_pairs(variables, max_count)) | requested).keys
            exact_tests = _apply_benjamini_hochberg(variables, penalty, keys, compute_exact_statistics(variables, keys))
            if exact_weight == 1 and not find_collinear_variables(variables).any():
                return _finalize_tests(exact_tests, penalty)
            requested |= Pairs.from_keys(exact_tests.get_significant_keys(2 * DEFAULT_FDR))
        return _finalize_tests(_test_locally(variables, penalty, get_fitted_edges(), requested, exact_weight), penalty)


@singledispatch
def prepare_local_tests(variables: Variables, fitted: Pairs) -> tuple[Variables, Pairs, csr_array]:
    """Return the variables whose statistics are computed, and the result of ``select_conditioning_graph``."""
    return variables, *select_conditioning_graph(variables, fitted)


def _test_locally(
    variables: Variables, penalty: Penalty, fitted: Pairs, requested: Pairs, exact_weight: float
) -> EdgeTests:
    """Condition on neighbours. The statistics and q-values move to the exact ones as ``exact_weight`` rises to 1."""
    local_variables, graph, residuals = prepare_local_tests(variables, fitted)
    keys = (Pairs.from_keys(screen_candidate_pairs(variables, graph, residuals)) | graph | fitted | requested).keys
    statistics, proxy_probabilities = _compute_statistics_twice(local_variables, penalty, graph, keys)
    if not exact_weight:
        rates = compute_graph_fdr(variables, penalty, fitted, keys, statistics, proxy_probabilities)
        return EdgeTests(keys, statistics, statistics.compute_p_values(), *rates)

    is_collinear, (i, j) = find_collinear_variables(variables), split_keys(keys, variables.p)
    weights = exact_weight * ~(is_collinear[i] | is_collinear[j])
    statistics = interpolate_statistics(statistics, compute_exact_statistics(variables, keys), weights)
    statistics.correlations[is_collinear[i] & is_collinear[j]] = np.nan  # Given the others, they would correlate fully.
    tests = _apply_benjamini_hochberg(variables, penalty, keys, statistics)
    local_fdr, q_values = compute_graph_fdr(variables, penalty, fitted, keys, statistics, proxy_probabilities)
    return tests._replace(
        local_fdr=tests.local_fdr**weights * local_fdr ** (1 - weights),
        q_values=tests.q_values**weights * q_values ** (1 - weights),
    )


def _compute_statistics_twice(
    variables: Variables, penalty: Penalty, graph: Pairs, keys: Array
) -> tuple[PairStatistics, Array]:
    """An edge that ``graph`` lacks biases the estimates beside it. So add the significant ones, and recompute those."""
    statistics, proxy_probabilities = compute_local_statistics(variables, graph, keys)
    q_values = compute_q_values(statistics.compute_p_values(), penalty.n_pairs)
    is_edge = np.maximum(q_values, proxy_probabilities) <= DEFAULT_FDR
    added = Pairs(keys, statistics.correlations).where(is_edge).difference(graph)
    has_changed, (i, j) = count_degrees(added.keys, variables.p) > 0, split_keys(keys, variables.p)
    indices = np.flatnonzero(has_changed[i] | has_changed[j])
    updated, proxy_probabilities[indices] = compute_local_statistics(variables, added | graph, keys[indices])
    for column, updated_column in zip(statistics, updated, strict=True):
        column[indices] = updated_column
    return statistics, proxy_probabilities


def _apply_benjamini_hochberg(
    variables: Variables, penalty: Penalty, keys: Array, statistics: PairStatistics
) -> EdgeTests:
    p_values = statistics.compute_p_values()
    weighted = divide_by_weights(p_values, compute_prior_weights(penalty, variables, keys))
    rates = compute_local_fdr(weighted, penalty.n_pairs), compute_q_values(weighted, penalty.n_pairs)
    return EdgeTests(keys, statistics, p_values, *rates)


def _finalize_tests(tests: EdgeTests, penalty: Penalty) -> EdgeTests:
    """Mark forbidden pairs as not tested. Keep q at least p, so that a significant edge's interval excludes 0."""
    p_values = np.where(np.isinf(penalty.get_values(tests.keys)), np.nan, tests.p_values)
    local_fdr = np.where(np.isnan(p_values), np.nan, tests.local_fdr)
    return tests._replace(p_values=p_values, local_fdr=local_fdr, q_values=np.maximum(tests.q_values, p_values))
