"""The input graph of community detection: the network's edges, and each variable's strongest correlations.

The edges alone are too sparse. Among ten strongly correlated variables few partial correlations are significant, so
most of the ten have no edge.
"""

import numpy as np
from scipy.special import stdtr

from parcornet.compute import parallel_arrays
from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, select_strongest_per_node, split_keys
from parcornet.inference.fdr import compute_q_values, estimate_null_count
from parcornet.solvers.variables import POOL_DEPTH, Variables

_FDR = 0.1  # Among the pairs, and among the variables, which keeps uncorrelated ones out of the modules.


def compute_affinities(variables: Variables, edges: Pairs, n_pairs: int) -> Pairs:
    """Return each pair's squared correlation in excess of chance or, if larger, its edge's squared value."""
    p, df = variables.p, variables.n_samples - 2
    keys, r = correlations = variables.strongest_correlations | variables.compute_correlations(edges.keys)
    neighbour_count = min(POOL_DEPTH, round(np.sqrt(p)))
    candidates = np.searchsorted(keys, select_strongest_per_node(correlations, p, neighbour_count).keys)

    def compute_p_values(r: Array, i: Array, j: Array) -> Array:
        magnitudes = abs(variables.as_gaussian(r, i, j))
        return 2 * stdtr(df, -magnitudes * np.sqrt(df / np.maximum(1 - magnitudes**2, 1e-300)))

    i, j = split_keys(keys[candidates], p)
    p_values = parallel_arrays.map_chunks(compute_p_values, r[candidates], i, j)
    # Many true pairs loosen the threshold for false ones, so each variable is also tested as a whole.
    variable_p_values = _combine_by_simes(np.concatenate([i, j]), np.tile(p_values, 2), p, 2 * n_pairs / p)
    is_correlated = compute_q_values(variable_p_values, estimate_null_count(variable_p_values, p)) <= _FDR
    is_significant = (compute_q_values(p_values, n_pairs) <= _FDR) & is_correlated[i] & is_correlated[j]

    partial_magnitudes = abs(edges.get_values(keys))
    is_kept = partial_magnitudes > 0
    is_kept[candidates[is_significant]] = True
    return Pairs(keys, np.maximum(r**2 - variables.chance_correlation**2, partial_magnitudes**2)).where(is_kept)


def _combine_by_simes(nodes: Array, p_values: Array, p: int, test_count: float) -> Array:
    """Return Simes's p-value for each of ``p`` nodes, which has ``test_count`` tests. Those not listed count as 1."""
    order, combined = parallel_arrays.lexsort((p_values, nodes)), np.ones(p)
    nodes = nodes[order]
    ranks = 1 + np.arange(len(nodes)) - np.searchsorted(nodes, np.arange(p))[nodes]
    np.minimum.at(combined, nodes, p_values[order] * test_count / ranks)
    return combined
