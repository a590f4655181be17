"""The order of hubs, which of them stand out, and the ranks by degree that ``mean_rank`` averages."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from parcornet.compute.arrays import Array
from parcornet.core.nodes import NodeMapping
from parcornet.core.pairs import Pairs, count_degrees
from parcornet.core.penalty import round_alpha

_SPARSITY_FRACTIONS = (0.0, 0.075, 0.15, 0.225, 0.3)  # 0 is the selected network, and 1 would be the empty one.
_SIGNIFICANCE_LEVEL = 0.05
TOP_FRACTION = 0.05


def compute_degree_ranks(keys: Array, nodes: NodeMapping) -> Array:
    """Return each node's rank by descending degree in the edges ``keys``, from 1. Ties get their average rank."""
    degrees = nodes.expand_values(count_degrees(keys, len(nodes.kept)), 0)
    counts = np.bincount(degrees)
    higher_counts = len(degrees) - np.cumsum(counts)
    return (higher_counts + (counts + 1) / 2)[degrees]


def compute_ranking_alphas(alpha: float, alpha_max: float) -> list[float]:
    """Return ``alpha`` and four larger penalties, up to 30% of the distance to ``alpha_max``."""
    distance = max(alpha_max - alpha, 0.0)
    increments = (fraction * distance for fraction in _SPARSITY_FRACTIONS)
    return [round_alpha(alpha + increment, 4) if increment else alpha for increment in increments]


def prune_weakest_edges(edges: Pairs) -> dict[float, Array]:
    """Return the keys that remain after removing the weakest 0% to 30% of ``edges``, by the fraction that remains."""
    magnitudes = abs(edges.values)
    thresholds = np.append(np.sort(magnitudes), 0.0)  # The extra element serves an empty network.
    return {
        round(1 - fraction, 3): edges.keys[magnitudes >= thresholds[int(fraction * len(magnitudes))]]
        for fraction in _SPARSITY_FRACTIONS
    }


def sort_by_hub_rank(nodes: pd.DataFrame) -> pd.DataFrame:
    """Put the top hub first. A network from a path or an earlier release has no ``hub_rank``, and goes by degree."""
    is_ascending = {"hub_rank": True, "mean_rank": True, "degree": False, "strength": False}
    columns = [column for column in is_ascending if column in nodes]
    return nodes.sort_values(columns, ascending=[is_ascending[column] for column in columns], kind="stable")


def select_top_hubs(nodes: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return the first ``count`` nodes that have an edge or a hub score. A network with no edges has no hubs."""
    is_connected = nodes["degree"] > 0
    is_scored = (nodes.get("hub_score", 0) > 0) & is_connected.any()
    return sort_by_hub_rank(nodes[is_connected | is_scored]).head(count)


def select_prominent_hubs(nodes: pd.DataFrame) -> pd.DataFrame:
    """Return the hubs that would rank among the top nodes again, top hub first."""
    connected = sort_by_hub_rank(nodes[nodes["degree"] > 0])
    degrees = connected["degree"].to_numpy()
    is_prominent = _has_significant_degree(degrees)
    # With many samples the ranks are reproducible even in a network without hubs, so some degree must be significant.
    if "hub_rank" in nodes and is_prominent.any():
        max_rank = max(np.ceil(TOP_FRACTION * len(nodes)), is_prominent.sum())  # There may be more hubs than that.
        is_prominent = (connected["rank_high"].to_numpy() <= max_rank) & (degrees >= degrees.mean() + 1)
    return connected[is_prominent].reset_index(drop=True)


def _has_significant_degree(degrees: Array) -> Array:
    """Test against an Erdos-Renyi graph of the same density, with Bonferroni correction."""
    max_degree = max(len(degrees) - 1, 1)
    density = min(degrees.sum() / max_degree / (max_degree + 1), 1.0)
    return len(degrees) * bdtrc(np.minimum(degrees, max_degree) - 1, max_degree, density) < _SIGNIFICANCE_LEVEL
