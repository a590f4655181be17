"""The fraction of each variable's variance that its neighbours explain (Haslbeck and Waldorp, 2018)."""

import numpy as np

from parcornet.analysis.centrality import sum_incident_values
from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, count_degrees, split_keys
from parcornet.solvers.conditioning import compute_refitted_rss, get_max_neighbours
from parcornet.solvers.variables import Variables


def compute_predictability(variables: Variables, edges: Pairs, correlations: Array, local_fdr: Array) -> Array:
    """Return the least-squares R^2, corrected for selection. ``correlations`` are the edges' test statistics.

    A true neighbour costs one degree of freedom, as in the adjusted R^2. A false one was selected from all variables
    for its chance correlation, so it costs its whole likelihood-ratio statistic, up to the expected maximum of that
    statistic over all null pairs. ``local_fdr`` interpolates between the two.
    """
    n, p = variables.n_samples, variables.p
    correlations, local_fdr = np.nan_to_num(correlations), np.nan_to_num(local_fdr)
    statistics = -n * np.log1p(-np.minimum(correlations**2, 1 - 1e-12))
    null_statistics = np.minimum(statistics, 2 * np.log(max(p * p / 2, 2)))
    costs = sum_incident_values(split_keys(edges.keys, p), 1 + local_fdr * np.maximum(null_statistics - 1, 0), p)
    degrees = count_degrees(edges.keys, p)
    predictor_counts = np.minimum(degrees, get_max_neighbours(variables))
    inflation = np.exp(costs * predictor_counts / np.maximum(degrees, 1) / (n - 1 - predictor_counts / 2))
    return (1 - compute_refitted_rss(variables, edges) * inflation).clip(0, 1)
