"""The selection of pairs to test for a difference between groups, and their q-values."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from parcornet import progress
from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, split_keys
from parcornet.differential.group_factors import remove_group_factors
from parcornet.differential.group_networks import GroupNetwork, merge_group_edges
from parcornet.differential.mixture import count_expected_false
from parcornet.differential.pooled_fit import PooledFit
from parcornet.differential.regressions import GroupRegressions
from parcornet.differential.statistics import PairStatistics, compute_pair_statistics
from parcornet.inference.fdr import compute_q_values
from parcornet.preprocessing.config import PreprocessingConfig

_NEIGHBOUR_FDR = 0.2  # Lenient: a false neighbour costs little power, but a missing one causes false differences.
_MIN_CANDIDATE_COUNT = 3000  # Beyond its edges, each fit supplies this many pairs, or p if that is more.
_MIN_NULL_PAIR_COUNT = 100  # For an estimate of the empirical null.
_MEDIAN_RELATIVE_ERROR = 1.2  # Divided by sqrt(m), the relative standard error of the median |z| of m pairs.


class DifferenceTests(NamedTuple):
    """The arrays have one row per candidate pair."""

    keys: Array
    statistics: PairStatistics
    null_std: float
    """The factor by which the empirical null divided the z-scores."""
    factor_count: int
    """The number of group-specific factors that were removed."""
    q_values: Array
    """NaN where fewer than two groups have an estimate."""
    regressions: GroupRegressions


def compute_difference_tests(
    pooled: PooledFit, groups: Mapping[str, GroupNetwork], is_comparable: Array, config: PreprocessingConfig
) -> DifferenceTests:
    """Test the strongest pairs of the pooled fit, and those of each of the ``groups``, which pooling may hide.

    ``is_comparable`` masks the nodes that are detected in at least two groups.
    """
    p, n_pairs = pooled.variables.p, pooled.penalty.n_pairs
    kept, node_count = pooled.nodes.kept, len(pooled.nodes.names)
    with progress.track_stage("comparing the groups"):
        # 1. All groups condition on one graph. An edge that it lacked would confound nearby pairs in some group.
        group_edges = merge_group_edges(groups).select_nodes(kept, node_count)
        correlations = Pairs(pooled.tests.keys, np.nan_to_num(pooled.tests.statistics.correlations))
        pooled_graph = correlations.where(pooled.tests.q_values <= _NEIGHBOUR_FDR)
        regressions, factor_count = remove_group_factors(pooled, pooled_graph | group_edges, config)
        design = regressions.design

        # 2. The z-score of each candidate's difference.
        preselected = _select_strongest(correlations.difference(pooled_graph), p) | pooled_graph | pooled.edges
        candidates = preselected | group_edges
        for group in groups.values():
            candidates |= _select_strongest(group.correlations.select_nodes(kept, node_count).difference(candidates), p)
        keys = candidates.keys[np.isfinite(pooled.penalty.get_values(candidates.keys))]
        statistics = compute_pair_statistics(regressions, keys)
        i, j = (kept[end] for end in split_keys(keys, p))
        is_tested = is_comparable[i] & is_comparable[j] & (np.isfinite(statistics.values).sum(axis=1) > 1)
        is_preselected = np.isin(keys, preselected.keys)
        is_non_edge = is_tested & is_preselected & ~np.isin(keys, regressions.graph.keys)
        null_std = _estimate_null_std(statistics.z_scores[is_non_edge])
        statistics = statistics._replace(
            errors=statistics.errors * null_std, z_scores=statistics.z_scores * is_tested[:, None] / null_std
        )

        # 3. The q-values, with a Bonferroni correction over the contrasts.
        false_counts = [
            count_expected_false(statistics.pooled_z, z_scores, is_preselected, n_pairs, design.group_fractions[index])
            for index, z_scores in zip(design.contrasts, statistics.z_scores.T, strict=True)
        ]
        # As in the edge tests, the graph lacks the neighbours with a correlation under sqrt(2 log p / n).
        inflation = 1 + np.sqrt(2 * np.log(p) / pooled.variables.n_samples)
        q_values = compute_q_values(inflation * len(false_counts) * np.min(false_counts, axis=0), 1)
    return DifferenceTests(keys, statistics, null_std, factor_count, np.where(is_tested, q_values, np.nan), regressions)


def _select_strongest(pairs: Pairs, p: int) -> Pairs:
    count, magnitudes = max(p, _MIN_CANDIDATE_COUNT), abs(pairs.values)
    return pairs if len(magnitudes) <= count else pairs.where(magnitudes >= np.partition(magnitudes, -count)[-count])


def _estimate_null_std(z_scores: Array) -> float:
    """Return the empirical null's standard deviation (Efron, 2004), less one standard error, and at least 1.

    ``z_scores`` are those of non-edges. A value over 1 shows dependence between samples or diffuse structure that
    preprocessing missed, and which must not be attributed to single pairs.
    """
    if len(z_scores) < _MIN_NULL_PAIR_COUNT:
        return 1.0
    std = np.median(abs(z_scores)) / ndtri(0.75)
    return max(float(std * (1 - _MEDIAN_RELATIVE_ERROR / np.sqrt(len(z_scores)))), 1.0)
