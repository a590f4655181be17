"""False discovery rates of local tests, which use each pair's position in the graph."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs
from parcornet.core.penalty import Penalty
from parcornet.core.record import DEFAULT_FDR
from parcornet.inference.conditioning_sets import list_distance_two_pairs
from parcornet.inference.fdr import average_local_fdr, compute_local_fdr, compute_q_values, estimate_null_count
from parcornet.inference.statistics import PairStatistics
from parcornet.inference.weights import compute_prior_weights, divide_by_weights, estimate_degree_weights
from parcornet.solvers.variables import Variables

# The standard deviation of the correlation that a noisy or coarse neighbour leaves between its other neighbours.
_RESIDUAL_CONFOUNDING = 0.025


class _Family(NamedTuple):
    members: Array
    """A mask of the listed pairs."""
    null_count: float
    """Including the pairs that are not listed."""


def compute_graph_fdr(
    variables: Variables,
    penalty: Penalty,
    fitted: Pairs,
    keys: Array,
    statistics: PairStatistics,
    proxy_probabilities: Array,
) -> tuple[Array, Array]:
    """Return the local FDRs and q-values of the pairs at ``keys``."""
    # 1. Pairs that share a neighbour in the fit are few, and often edges. They form a family with a wider null.
    distance_two_keys = list_distance_two_pairs(variables, fitted)
    distance_two_keys = distance_two_keys[penalty.is_candidate(distance_two_keys)]
    is_distance_two = Pairs.from_keys(distance_two_keys, 1.0).get_values(keys) > 0
    confounding = _RESIDUAL_CONFOUNDING if variables.noise_fractions is None else 0.0  # Else it has been subtracted.
    added_variances = is_distance_two * statistics.degrees_of_freedom * confounding**2
    p_values = statistics._replace(
        error_ratios=np.sqrt(statistics.error_ratios**2 + added_variances)
    ).compute_p_values()
    null_count = estimate_null_count(p_values[is_distance_two], len(distance_two_keys))

    # 2. Correlations under sqrt(2 log p / n) go undetected, so neighbours are missed and all evidence is overstated.
    inflation = 1 + np.sqrt(2 * np.log(variables.p) / variables.n_samples)
    proxy_probabilities = expit(logit(proxy_probabilities) / inflation)
    # If one end is a proxy, the pair shares a neighbour, and is null only as often as such pairs are.
    proxy_probabilities *= null_count / max(len(distance_two_keys), 1)
    is_counted = proxy_probabilities <= 0.5  # A probable proxy repeats another pair's evidence.
    families = [
        _Family(is_counted & ~is_distance_two, penalty.n_pairs),
        _Family(is_counted & is_distance_two, null_count),
    ]

    # 3. Weight the other pairs by the degrees of their ends. The second round corrects for the first round's weights.
    weights = prior_weights = compute_prior_weights(penalty, variables, keys)
    for _ in range(2):
        local_fdr, q_values = _combine_families(divide_by_weights(p_values, weights), families, proxy_probabilities)
        degree_weights = estimate_degree_weights(penalty, keys, local_fdr * ~is_distance_two, q_values <= DEFAULT_FDR)
        weights = np.where(is_distance_two, prior_weights > 0, prior_weights * degree_weights)
    return _combine_families(divide_by_weights(inflation * p_values, weights), families, proxy_probabilities)


def _combine_families(p_values: Array, families: list[_Family], proxy_probabilities: Array) -> tuple[Array, Array]:
    """An edge is false if it is due to chance, or else if one end is a proxy. A q-value averages that probability."""
    null_probabilities, bh_q_values = np.ones((2, len(p_values)))
    for members, null_count in families:
        null_probabilities[members] = compute_local_fdr(p_values[members], null_count)
        bh_q_values[members] = compute_q_values(p_values[members], null_count)
    local_fdr = null_probabilities + (1 - null_probabilities) * proxy_probabilities
    return local_fdr, np.maximum(average_local_fdr(local_fdr, bh_q_values), bh_q_values)
