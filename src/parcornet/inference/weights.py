"""Weights for p-values (Genovese, Roeder and Wasserman, 2006): larger where an edge is more probable.

Their mean over all pairs is 1, so they admit no more false edges than unit weights do.
"""

import numpy as np
from scipy.special import ndtr

from parcornet.compute.arrays import Array
from parcornet.core.pairs import count_degrees, split_keys
from parcornet.core.penalty import Penalty
from parcornet.inference.statistics import Z_CRITICAL
from parcornet.solvers.variables import Variables


def divide_by_weights(p_values: Array, weights: Array) -> Array:
    return np.divide(p_values, weights, out=np.full(len(weights), np.inf), where=weights > 0)


def compute_prior_weights(penalty: Penalty, variables: Variables, keys: Array) -> Array:
    """A multiplier m of the penalty gets the weight that would multiply the critical z of a 5% test by m."""

    def to_weights(multipliers: Array) -> Array:
        # A required edge is present whatever its q-value, so it is tested like any other pair.
        return ndtr(-Z_CRITICAL * np.where(multipliers > 0, multipliers, 1.0)) / ndtr(-Z_CRITICAL)

    node_weights = to_weights(penalty.node_factors / variables.null_scale_factors)
    i, j = split_keys(penalty.multipliers.keys, variables.p)
    total = penalty.sum_pair_products(node_weights)
    total += node_weights[i] * node_weights[j] @ (to_weights(penalty.multipliers.values) - 1)
    i, j = split_keys(keys, variables.p)
    weights = node_weights[i] * node_weights[j] * to_weights(penalty.multipliers.get_values(keys, 1.0))
    return weights * (penalty.n_pairs / total if total > 0 else 1.0)


def estimate_degree_weights(penalty: Penalty, keys: Array, local_fdr: Array, is_edge: Array) -> Array:
    """Group the variables by degree, and weight each group by its density of borderline edges.

    Those lie at hubs in some networks, and at variables with few edges in others. A pair's weight is the product for
    its two ends. No pair counts towards the degrees or the densities that give its own weight.
    """
    p = len(penalty.node_factors)
    ends, degree = split_keys(keys, p), count_degrees(keys[is_edge], p)
    node_groups, end_groups = _bin_degrees(degree), [_bin_degrees(degree[end] - is_edge) for end in ends]

    # A weight changes the decision only on pairs near the threshold, whose posterior variance is largest.
    borderline, group_count = local_fdr * (1 - local_fdr), node_groups.max() + 1
    observed = 1 + np.bincount(np.concatenate(end_groups), np.tile(borderline, 2), group_count)
    partner_counts = np.where(penalty.targets, np.count_nonzero(~penalty.targets), p - 1)
    expected = 1 + np.bincount(node_groups, partner_counts, group_count) * borderline.sum() / max(penalty.n_pairs, 1)

    first, second = ((observed[groups] - borderline) / expected[groups] for groups in end_groups)
    total = penalty.sum_pair_products((observed / expected)[node_groups])
    return first * second * (penalty.n_pairs / total if total > 0 else 1.0)


def _bin_degrees(degree: Array) -> Array:
    """Two bins for each doubling: 0, 1, 2, 3, 4 to 5, 6 to 7, 8 to 11, and so on."""
    return np.frexp(np.square(degree))[1]
