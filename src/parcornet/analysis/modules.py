"""Community detection at two levels: modules, and submodules within them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from graspologic_native import leiden_csr
from scipy.sparse import csr_array, diags_array

from parcornet.compute import parallel_arrays, threads
from parcornet.compute.arrays import Array

DEFAULT_MIN_MODULE_SIZE = 3
_BASE_RESOLUTION = 1.2  # Lower values merge related scales of a questionnaire, and higher ones split large modules.
# Modularity cannot resolve a module under some fraction of the graph. Above this many nodes, the resolution grows.
_BASE_NODE_COUNT = 400
ENSEMBLE_SIZE = 20
_AGREEMENT_EXPONENT = 6  # A pair that a third of the runs separate keeps under a tenth of its weight.
# The minimum mean affinity of a submodule's pairs, where a node's affinities sum to about 1. It limits a submodule to
# about 15 nodes at any network size, which no resolution of modularity does.
_SUBMODULE_DENSITY = 0.07
_WEIGHT_DECIMALS = 7  # Rounding errors depend on the order of the columns, and must not affect the partition.


class ModuleLabels(NamedTuple):
    """Each node's module and submodule, numbered from 1 by descending size. An unassigned node has 0."""

    module: Array
    submodule: Array
    module_stability: Array
    """The mean Jaccard index of the node's module and its community in each run. NaN for an unassigned node."""


def find_nested_modules(
    affinities: csr_array,
    has_edge: Array,
    names: pd.Index,
    seed: int,
    resolution: float = 1.0,
    min_size: int = DEFAULT_MIN_MODULE_SIZE,
) -> ModuleLabels:
    """Return a consensus of Leiden communities by modularity, each split by the constant Potts model.

    ``affinities`` is symmetric and non-negative. ``resolution`` multiplies the default one. A module under ``min_size``
    joins its neighbours, or is discarded if it has none. If the mask ``has_edge`` is all False, there are no modules.
    """
    strengths = affinities.sum(axis=1)
    connected = np.flatnonzero(strengths > 0)
    sort_keys = names.to_numpy(str)[connected], -strengths[connected].round(_WEIGHT_DECIMALS)
    order = connected[parallel_arrays.lexsort(sort_keys)]
    result = ModuleLabels(np.zeros(len(names), np.int64), np.zeros(len(names), np.int64), np.full(len(names), np.nan))
    if not has_edge[order].any():
        return result

    # Symmetric normalisation, so that weakly correlated modules are found as well as strongly correlated ones.
    graph, scales = affinities[order][:, order].sorted_indices(), strengths[order] ** -0.5
    i, j = graph.tocoo().coords
    graph.data = (graph.data * (scales[i] * scales[j])).round(_WEIGHT_DECIMALS)
    resolution *= _BASE_RESOLUTION * np.sqrt(max(len(order) / _BASE_NODE_COUNT, 1))
    modules, ensemble = _find_consensus(graph.sqrt(), seed, resolution)  # The root upweights the many weak affinities.
    modules = _merge_small_groups(_refine_by_random_walk(modules, graph), graph, min_size)
    graph.data *= modules[i] == modules[j]
    graph.eliminate_zeros()

    def split_modules(nodes: Array) -> tuple[Array, Array]:
        """``nodes`` is a union of modules. No edge leaves it, so its optimal partition is that of the whole graph."""
        subgraph = graph[nodes][:, nodes]
        labels = _run_leiden(subgraph, seed, _SUBMODULE_DENSITY, use_modularity=False)
        return nodes, nodes[_merge_small_groups(labels, subgraph, 2)]  # Most neighbours of a large hub are singletons.

    nodes, labels = parallel_arrays.map_buckets(split_modules, modules)
    submodules = labels[np.argsort(nodes)]
    is_assigned = _count_group_members(modules) >= min_size
    result.module[order[is_assigned]] = 1 + _renumber_by_size(modules[is_assigned])
    result.submodule[order[is_assigned]] = 1 + _renumber_by_size(submodules[is_assigned])
    result.module_stability[order[is_assigned]] = _compute_stability(modules, ensemble)[is_assigned]
    return result


def find_modules(weights: csr_array, seed: int = 0) -> Array:
    """Return Leiden communities, numbered from 0 by descending size. ``weights`` is symmetric and non-negative."""
    return _renumber_by_size(_run_leiden(weights, seed))


def _find_consensus(graph: csr_array, seed: int, resolution: float) -> tuple[Array, list[Array]]:
    """Return the communities of ``graph`` reweighted by the agreement of an ensemble of runs, and that ensemble."""
    *ensemble_seeds, final_seed = np.random.default_rng(seed).integers(2**31, size=ENSEMBLE_SIZE + 1).tolist()
    ensemble = threads.parallel_map(partial(_run_leiden, graph, resolution=resolution, iterations=1), ensemble_seeds)
    (i, j), reweighted = graph.tocoo().coords, graph.copy()
    reweighted.data *= (sum(labels[i] == labels[j] for labels in ensemble) / len(ensemble)) ** _AGREEMENT_EXPONENT
    reweighted.eliminate_zeros()
    return _run_leiden(reweighted, final_seed, resolution), ensemble


def _run_leiden(
    graph: csr_array, seed: int, resolution: float = 1.0, use_modularity: bool = True, iterations: int = 2
) -> Array:
    labels = np.arange(p := graph.shape[0])
    if graph.nnz:
        arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data.astype(np.float64)
        _, by_node = leiden_csr(
            *arrays, p, resolution=resolution, use_modularity=use_modularity, iterations=iterations, seed=seed
        )
        labels[np.fromiter(by_node, np.int64, p)] = np.fromiter(by_node.values(), np.int64, p)
    return labels


def _refine_by_random_walk(labels: Array, graph: csr_array) -> Array:
    """Give each node the label that a random walk of two steps from it most probably reaches.

    The neighbours' neighbours are more evidence on a weakly correlated node than its own few affinities.
    """
    transitions = diags_array(1 / np.maximum(graph.sum(axis=1), 10.0**-_WEIGHT_DECIMALS)) @ graph
    return _select_strongest_labels(transitions @ (transitions @ _build_indicators(labels)), labels)


def _merge_small_groups(labels: Array, graph: csr_array, min_size: int) -> Array:
    """Move each node of a group under ``min_size`` to the larger group with which it has the most affinity, if any."""
    while (is_small := _count_group_members(labels) < min_size).any():
        affinities = graph[is_small] @ _build_indicators(labels, ~is_small)
        if not affinities.nnz:
            break
        labels = labels.copy()
        labels[is_small] = _select_strongest_labels(affinities, labels[is_small])
    return labels


def _build_indicators(labels: Array, mask: Array | None = None) -> csr_array:
    """Return a matrix of nodes by labels. The rows outside ``mask`` are empty."""
    nodes = np.arange(len(labels)) if mask is None else np.flatnonzero(mask)
    return csr_array((np.ones(len(nodes)), (nodes, labels[nodes])), shape=(len(labels), labels.max() + 1))


def _select_strongest_labels(weights: csr_array, default_labels: Array) -> Array:
    """Return the column of each row's largest weight. SciPy's ``argmax`` loops over the rows in Python."""
    entries, labels = weights.tocoo(), default_labels.copy()
    order = np.lexsort((-entries.col, entries.data.round(_WEIGHT_DECIMALS)))
    labels[entries.row[order]] = entries.col[order]  # The last assignment to a row is its largest.
    return labels


def _count_group_members(labels: Array) -> Array:
    """Return the size of each node's group."""
    codes = pd.factorize(labels)[0]
    return np.bincount(codes)[codes]


def _compute_stability(modules: Array, ensemble: list[Array]) -> Array:
    sizes, totals = _count_group_members(modules), np.zeros(len(modules))
    for labels in ensemble:
        overlaps = _count_group_members(modules * len(modules) + labels)
        totals += overlaps / (sizes + _count_group_members(labels) - overlaps)
    return totals / len(ensemble)


def _renumber_by_size(labels: Array) -> Array:
    """Return ``labels`` renumbered from 0 by descending group size. Ties are ordered by their first node."""
    _, first_indices, codes, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first_indices, -sizes)))[codes]
