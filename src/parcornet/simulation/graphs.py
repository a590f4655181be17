"""Random graphs, as arrays of edges (i, j) with i < j."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import norm

from parcornet.compute.arrays import Array
from parcornet.core.pairs import encode_unordered, split_keys
from parcornet.errors import InputError

_HUB_DEGREE, _HUBS_PER_NODE = 16, 0.03
_POWER_LAW_EXPONENT = 2.3


def draw_configuration_model(degrees: Array, rng: np.random.Generator) -> Array:
    """Match edge stubs at random. Self-loops and duplicates are dropped, so a few nodes fall short of their degree."""
    p = len(degrees)
    if degrees.min() < 0 or degrees.max() >= p:
        raise InputError(f"With {p} nodes, every degree must be between 0 and {p - 1}.")
    stubs = rng.permutation(np.repeat(np.arange(p), degrees))
    return simplify_edges(stubs[: len(stubs) // 2 * 2].reshape(-1, 2), p)


def simplify_edges(endpoints: Array, p: int) -> Array:
    """Return the edges sorted, without self-loops or duplicates."""
    i, j = endpoints.T
    return np.column_stack(split_keys(np.unique(encode_unordered(i, j, p)[i != j]), p))


def count_hubs(size: int) -> int:
    """Return the number of hubs in a module of ``size`` nodes. They are its first nodes."""
    return round(_HUBS_PER_NODE * size)


def draw_hub_module(size: int, rng: np.random.Generator) -> Array:
    degrees = rng.integers(1, 4, size)
    degrees[: count_hubs(size)] = _HUB_DEGREE
    return draw_configuration_model(np.minimum(degrees, size - 1), rng)


def draw_power_law_module(size: int, rng: np.random.Generator) -> Array:
    probabilities = np.arange(1, max(size, 2)) ** -_POWER_LAW_EXPONENT
    return draw_configuration_model(
        np.minimum(1 + rng.choice(len(probabilities), size, p=probabilities / probabilities.sum()), size - 1), rng
    )


def draw_geometric_graph(p: int, rng: np.random.Generator, max_degree: int = 4) -> Array:
    """Draw points uniformly on a square of area p, and link each pair with the normal density of its distance."""
    points = rng.uniform(0, np.sqrt(p), (p, 2))
    endpoints = simplify_edges(KDTree(points).query_pairs(4.0, output_type="ndarray"), p)
    endpoints = endpoints[
        rng.uniform(size=len(endpoints))
        < norm.pdf(np.linalg.norm(points[endpoints[:, 0]] - points[endpoints[:, 1]], axis=1))
    ]
    # Keep an edge if, in a random order, it is among the first max_degree edges of both endpoints.
    endpoints = rng.permutation(endpoints)
    nodes = endpoints.ravel()
    order = np.argsort(nodes, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(nodes)) - np.searchsorted(nodes[order], nodes[order])
    return simplify_edges(endpoints[rank.reshape(-1, 2).max(axis=1) < max_degree], p)
