"""Node centralities that are sums over incident edges, and their uncertainty from subsamples."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from parcornet.compute.arrays import Array
from parcornet.core.matrices import ROUNDING_TOLERANCE
from parcornet.core.pairs import Pairs, split_keys
from parcornet.inference.fdr import compute_q_values

MEASURES = ("strength", "expected_influence")
MAX_COMPARED_NODES = 300  # Above this, pairs of nodes are not tested and no cases are dropped.
MIN_STABLE_CORRELATION = 0.7  # That of the CS coefficient (Epskamp, Borsboom and Fried, 2016).


def sum_incident_values(endpoints: tuple[Array, Array], values: Array, p: int) -> Array:
    """Return, for each of the ``p`` nodes, the sum of ``values`` over its edges."""
    return np.bincount(np.concatenate(endpoints), np.tile(values, 2), p).astype(float)


def compute_bridge_strength(endpoints: tuple[Array, Array], values: Array, modules: Array) -> Array:
    """Return each node's sum of absolute ``values`` over its edges to other modules (Jones, Ma and McNally, 2021)."""
    i, j = endpoints
    return sum_incident_values(endpoints, abs(values) * (modules[i] != modules[j]), len(modules))


def compute_internal_strength(endpoints: tuple[Array, Array], values: Array, modules: Array) -> Array:
    """Return each node's sum of absolute ``values`` over its edges within its own module."""
    i, j = endpoints
    return sum_incident_values(endpoints, abs(values) * (modules[i] == modules[j]), len(modules))


def compute_centralities(edges: Pairs, p: int) -> Array:
    """Return a row for each of ``MEASURES``: the sums of each node's absolute and of its signed edge weights."""
    endpoints = split_keys(edges.keys, p)
    return np.array([sum_incident_values(endpoints, values, p) for values in (abs(edges.values), edges.values)])


def compute_centrality_intervals(estimates: Array, replicates: Array) -> dict[str, Array]:
    """Return the 95% limits of each measure. ``replicates`` has the ``estimates`` of random halves of the samples.

    An estimate varies between halves as the full sample's does between studies (the delete-half jackknife). The
    halves have fewer edges, so their percentiles would lie below the estimate.
    """
    margins = stdtrit(len(replicates) - 1, 0.975) * replicates.std(axis=0, ddof=1, dtype=float)
    limits = {"low": np.maximum(estimates - margins, np.array([[0], [-np.inf]])), "high": estimates + margins}
    return {f"{measure}_{side}": limits[side][k] for k, measure in enumerate(MEASURES) for side in limits}


def compute_difference_tests(estimates: Array, replicates: Array, names: pd.Index) -> pd.DataFrame:
    """Test each pair of nodes for equal centrality, with the standard error of the difference between halves."""
    tables, df = [], len(replicates) - 1
    for k, measure in enumerate(MEASURES):
        order = np.argsort(-estimates[k], kind="stable")
        i, j = (order[indices] for indices in np.triu_indices(len(names), 1))
        covariance, differences = np.cov(replicates[:, k].T), estimates[k, i] - estimates[k, j]
        errors = np.sqrt((covariance[i, i] + covariance[j, j] - 2 * covariance[i, j]).clip(0))
        p_values = 2 * stdtr(df, -differences / np.where(errors > ROUNDING_TOLERANCE, errors, np.inf))
        margins = stdtrit(df, 0.975) * errors
        columns = {"measure": measure, "first": names[i], "second": names[j], "difference": differences}
        columns |= {"lower": differences - margins, "upper": differences + margins}
        tables.append(pd.DataFrame({**columns, "p_value": p_values, "q_value": compute_q_values(p_values)}))
    return pd.concat(tables, ignore_index=True)


def summarize_case_dropping(estimates: Array, replicates: dict[float, Array]) -> pd.DataFrame:
    """Return quantiles of the correlation of ``estimates`` with the ``replicates`` of each fraction of cases dropped.

    The correlation is 0 if either has the same centrality for all nodes.
    """

    def normalize_rows(values: Array) -> Array:
        centred = values - values.mean(axis=-1, keepdims=True, dtype=float)
        return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), ROUNDING_TOLERANCE)

    rows = []
    for k, measure in enumerate(MEASURES):
        for fraction, values in replicates.items():
            correlations = normalize_rows(values[:, k]) @ normalize_rows(estimates[k])
            rows.append((measure, fraction, len(values), *np.quantile(correlations, [0.05, 0.5, 0.95])))
    return pd.DataFrame(rows, columns=["measure", "dropped_fraction", "n_subsamples", "low", "median", "high"])


def compute_stability_coefficients(case_dropping: pd.DataFrame) -> dict[str, float]:
    """Return the largest fraction of cases up to which 95% of the correlations are at least 0.7, for each measure."""
    return {
        str(measure): float((table["dropped_fraction"] * (table["low"] >= MIN_STABLE_CORRELATION).cummin()).max())
        for measure, table in case_dropping.groupby("measure", sort=False)
    }
