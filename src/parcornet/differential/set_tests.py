"""Tests of whether any link differs in a set of pairs: those of a node, of a module, or of the whole network.

Each combines, by Simes' method, statistics that detect different alternatives: the largest z-score detects one large
change, the sum of squared z-scores many small ones, and the difference in strength many small ones in one direction.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, vstack
from scipy.special import ndtr

from parcornet import progress
from parcornet.compute.arrays import Array
from parcornet.core.pairs import split_keys
from parcornet.differential.difference_tests import DifferenceTests
from parcornet.differential.influence import Estimates
from parcornet.differential.permutation import compute_permuted_sums
from parcornet.differential.pooled_fit import PooledFit
from parcornet.differential.regressions import GroupRegressions, map_pair_batches
from parcornet.differential.statistics import compute_contrast_z_scores
from parcornet.inference.fdr import compute_q_values

_EDGE_FDR = 0.5  # The sums run over the pooled edges up to this q-value.
_MIN_PERMUTATIONS, _MAX_PERMUTATIONS = 200, 1000
_MAX_NULL_SIZE = 2_000_000  # Permutations times nodes. The nodes share one null, so more nodes need fewer permutations.
_MAX_LABEL_COUNT = 10**8  # Over all permutations and contrasts. It binds from 100,000 samples, or with many groups.


class StrengthTests(NamedTuple):
    """Row 0 is the whole network, and row k is module k."""

    edge_counts: Array
    strengths: Array
    """One column per group: the sum of its partial correlations, each multiplied by the sign of the pooled one."""
    z_scores: Array
    """One column per contrast."""
    p_values: Array


class SetTests(NamedTuple):
    p_value: float
    """For the whole network. No q-value here is smaller."""
    node_scores: Array
    """The sum of squared z-scores over each node's edges, standardised by its permutation distribution."""
    node_q_values: Array
    module_q_values: Array
    strength: StrengthTests
    n_permutations: int


def compute_set_tests(pooled: PooledFit, tests: DifferenceTests) -> SetTests:
    p, statistics, q_values = pooled.variables.p, tests.statistics, np.nan_to_num(tests.q_values, nan=1.0)
    is_edge = np.isin(tests.keys, pooled.tests.get_significant_keys(_EDGE_FDR)) & np.isfinite(tests.q_values)
    by_node, by_module = _build_incidence_matrices(tests.keys, pooled.modules)
    with progress.track_stage("testing the modules"):
        # The strengths of the groups must sum over the same pairs.
        signs = (np.sign(statistics.pooled_z) * np.isfinite(statistics.values).all(axis=1))[is_edge]
        strength = _test_strengths(tests, is_edge, by_module[:, is_edge].multiply(signs).tocsc())
        permuted = _compute_permuted_squares(tests.regressions, tests.keys[is_edge], pooled.seed)
    observed = np.square(statistics.z_scores[is_edge]).sum(axis=1)
    (node_scores, node_sum_p), (_, network_sum_p), (_, module_sum_p) = (
        _test_sums(incidence[:, is_edge] @ observed, incidence[:, is_edge] @ permuted)
        for incidence in (by_node, by_module[:1], by_module[1:])
    )

    sizes = np.bincount(pooled.modules)[1:]
    module_max_p = _get_row_minima(by_module[1:], _compute_p_values(statistics.z_scores)) * sizes * (sizes - 1) / 2
    module_q_values = compute_q_values(_combine_p_values(module_max_p, module_sum_p, strength.p_values[1:]))
    p_value = float(
        _combine_p_values(q_values.min(initial=1), module_q_values.min(initial=1), *network_sum_p, strength.p_values[0])
    )
    node_q_values = _combine_p_values(_get_row_minima(by_node, q_values), compute_q_values(node_sum_p, p))
    return SetTests(
        p_value, node_scores, node_q_values.clip(p_value), module_q_values.clip(p_value), strength, permuted.shape[1]
    )


def _build_incidence_matrices(keys: Array, modules: Array) -> tuple[csc_array, csc_array]:
    """Return 0-1 matrices with one column per pair. The first has a row per node. The second has a row of ones, and
    then a row per module, for the pairs within it.
    """
    (i, j), ones = split_keys(keys, len(modules)), np.ones(len(keys), np.float32)

    def build_matrix(rows: Array, values: Array, row_count: int) -> csc_array:
        return csc_array((values, (rows, np.arange(len(keys)))), (row_count, len(keys)))

    by_module = build_matrix(modules[i], ones * (modules[i] == modules[j]), modules.max() + 1)[1:]
    by_module.eliminate_zeros()
    by_node = build_matrix(i, ones, len(modules)) + build_matrix(j, ones, len(modules))
    return by_node, vstack([csc_array(ones[None]), by_module], format="csc")


def _get_row_minima(incidence: csc_array, values: Array) -> Array:
    """Return the smallest of ``values`` over each row's columns, and at most 1."""
    minima, (rows, columns) = np.ones(incidence.shape[0]), incidence.tocoo().coords
    np.minimum.at(minima, rows, values[columns])
    return minima


def _compute_p_values(z_scores: Array) -> Array:
    """Return two-sided p-values, with a Bonferroni correction over the contrasts in the columns."""
    return np.minimum(2 * z_scores.shape[1] * ndtr(-abs(z_scores).max(axis=1)), 1)


def _combine_p_values(*p_values: Array | float) -> Array:
    """Return Simes' p-value for the intersection of the null hypotheses, elementwise."""
    ordered = np.sort(np.stack(p_values, axis=-1), axis=-1)
    return (ordered * len(p_values) / np.arange(1, len(p_values) + 1)).min(axis=-1).clip(max=1)


def _test_strengths(tests: DifferenceTests, is_edge: Array, weights: csc_array) -> StrengthTests:
    """Test each row's weighted sum of the partial correlations at ``is_edge``, as a single pair is tested.

    The influence on a sum is the sum of the influences, which allows for the correlation between its terms.
    """
    design = tests.regressions.design

    def sum_influences(indices: Array, pooled: Estimates, by_group: list[Estimates]) -> list[Array]:
        return [weights[:, indices] @ estimates.influences for estimates in (pooled, *by_group)]

    totals = [
        np.zeros((weights.shape[0], each.columns.shape[1])) for each in (design.pooled_samples, *design.group_samples)
    ]
    for batch_sums in map_pair_batches(sum_influences, tests.regressions, tests.keys[is_edge]):
        for total, batch_sum in zip(totals, batch_sums, strict=True):
            total += batch_sum
    strengths, edge_counts = weights @ np.nan_to_num(tests.statistics.values[is_edge]), abs(weights).sum(axis=1)
    errors = np.column_stack([np.linalg.norm(total, axis=1) for total in totals[1:]])
    z_scores = compute_contrast_z_scores(design, totals[0], strengths, errors) / tests.null_std
    return StrengthTests(edge_counts.astype(np.int64), strengths, z_scores, _compute_p_values(z_scores))


def _compute_permuted_squares(regressions: GroupRegressions, keys: Array, seed: int) -> Array:
    """Return the squared z-scores, summed over contrasts, in shape (n_pairs, n_permutations)."""
    contrasts, p = regressions.design.contrasts.values(), regressions.design.pooled_variables.p
    limit = min(_MAX_NULL_SIZE // p, _MAX_LABEL_COUNT // sum(len(contrast.in_group) for contrast in contrasts))
    count = int(np.clip(limit, _MIN_PERMUTATIONS, _MAX_PERMUTATIONS))
    permutations = [contrast.draw_permutations(count, seed) for contrast in contrasts]

    def compute_batch(indices: Array, pooled: Estimates, _: list[Estimates]) -> Array:
        squares = np.zeros((len(indices), count), np.float32)
        for contrast, labels in zip(contrasts, permutations, strict=True):
            terms, stds = contrast.compute_terms(pooled.influences)
            squares += np.square(compute_permuted_sums(labels, terms)[:, :count] / stds[:, None])
        return squares

    return np.vstack(list(map_pair_batches(compute_batch, regressions, keys)))


def _test_sums(observed: Array, permuted: Array) -> tuple[Array, Array]:
    """Return scores and p-values. The sums' cube roots are nearly normal, so all rows share one standardised null."""
    scores, p_values, has_edges = np.zeros(len(observed)), np.ones(len(observed)), np.ptp(permuted, axis=1) > 0
    roots = np.cbrt(permuted[has_edges])
    means, stds = roots.mean(axis=1), roots.std(axis=1)
    null = np.sort((roots - means[:, None]) / stds[:, None], axis=None)
    scores[has_edges] = (np.cbrt(observed[has_edges]) - means) / stds
    exceedances = len(null) - np.searchsorted(null, scores[has_edges].astype(np.float32))
    p_values[has_edges] = (1 + exceedances) / (1 + len(null))
    return scores, p_values
