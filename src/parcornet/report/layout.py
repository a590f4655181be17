"""Graph layout: stress minimisation within each module's disc, then circle packing of the discs.

Positions are complex numbers, so that a rotation is a product.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from parcornet.compute import threads
from parcornet.compute.arrays import Array, get_csr_arrays
from parcornet.compute.jit import kernel

_MAX_PACKED_DISCS, _DISC_GAP = 40, 1.5
_MAX_PIVOTS = 120
_MIN_NODE_DISTANCE = 0.85  # About the diameter of a large node.
_SEPARATION_ITERATIONS = 15  # Enough to reach that distance.
_MIN_DISCONNECTED_DISTANCE = 3.0  # Nodes with no path between them repel within this distance, and never attract.


def compute_layout(adjacency: csr_array, modules: Array, seed: int = 0) -> Array:
    """Return each node's position, with adjacent nodes about 1 apart. ``adjacency`` is symmetric.

    Module 0 means unassigned. Each connected component of the unassigned nodes gets its own disc.
    """
    if not len(modules):
        return np.empty(0, complex)
    unassigned, modules = np.flatnonzero(modules == 0), modules.copy()
    modules[unassigned] = -1 - connected_components(adjacency[unassigned][:, unassigned])[1]
    _, modules, sizes = np.unique(modules, return_inverse=True, return_counts=True)
    modules = np.argsort(np.argsort(-sizes, kind="stable"))[modules]  # Renumbered from 0, by decreasing size.
    radii = 0.8 * np.sqrt(np.bincount(modules))
    i, j = adjacency.tocoo().coords
    is_internal = modules[i] == modules[j]
    offsets = _map_to_discs(_compute_module_layouts(i[is_internal], j[is_internal], modules, seed), modules, radii)

    i, j = i[~is_internal], j[~is_internal]
    centres = _pack_discs(radii, modules[i], modules[j])
    # Rotate each disc so that its nodes face the discs that they are adjacent to.
    rotations = _sum_by_group(modules[i], (centres[modules[j]] - centres[modules[i]]) * offsets[i].conj(), len(radii))
    positions = centres[modules] + offsets * np.exp(1j * np.angle(rotations))[modules]
    positions = _remove_overlaps(positions - positions.mean())
    return positions * np.exp(-0.5j * np.angle(np.square(positions).sum()))  # The principal axis is horizontal.


def _map_to_discs(positions: Array, modules: Array, radii: Array) -> Array:
    """Return offsets from the discs' centres, moved 70% of the way to a uniform density to thin out the centres."""
    sizes = np.bincount(modules)
    offsets = positions - (_sum_by_group(modules, positions) / sizes)[modules]
    distances, max_distances = abs(offsets), np.full(len(sizes), 1e-9)
    np.maximum.at(max_distances, modules, distances)
    ranks = np.argsort(np.lexsort((distances, modules))) - (np.cumsum(sizes) - sizes)[modules]
    uniform = np.where(sizes[modules] > 8, np.sqrt((ranks + 0.5) / sizes[modules]), distances / max_distances[modules])
    relative_distances = 0.3 * distances / max_distances[modules] + 0.7 * uniform
    return np.exp(1j * np.angle(offsets)) * relative_distances * (radii - 0.5)[modules]


def _remove_overlaps(positions: Array) -> Array:
    tree, node_count = KDTree(np.column_stack([positions.real, positions.imag])), len(positions)
    i, j = tree.query_pairs(2 * _MIN_NODE_DISTANCE, output_type="ndarray").T
    for _ in range(_SEPARATION_ITERATIONS):
        differences = positions[i] - positions[j]
        shifts = 0.4 * differences * (_MIN_NODE_DISTANCE / abs(differences).clip(1e-9, _MIN_NODE_DISTANCE) - 1)
        positions = positions + _sum_by_group(i, shifts, node_count) - _sum_by_group(j, shifts, node_count)
    return positions


def _sum_by_group(groups: Array, values: Array, group_count: int = 0) -> Array:
    return np.bincount(groups, values.real, group_count) + 1j * np.bincount(groups, values.imag, group_count)


def _compute_module_layouts(i: Array, j: Array, modules: Array, seed: int) -> Array:
    """Lay out each module independently. ``modules`` is numbered by decreasing size, and contains the edges (i, j)."""
    rng, p = np.random.default_rng(seed), len(modules)
    indices = np.argsort(np.lexsort((rng.permutation(p), modules)))  # Contiguous by module, and shuffled within it.
    indptr, neighbours, _ = get_csr_arrays(csr_array((np.ones(len(i)), (indices[i], indices[j])), shape=(p, p)))
    bounds, (x, y) = np.append(0, np.cumsum(np.bincount(modules))), rng.normal(size=(2, p))

    def process_modules(start: int, stop: int) -> None:
        max_size = bounds[start + 1] - bounds[start]
        path_lengths, queue = np.empty((min(max_size, _MAX_PIVOTS), max_size)), np.empty(max_size, np.int64)
        _reduce_stress(indptr, neighbours, bounds[start : stop + 1], path_lengths, queue, x, y)

    threads.split_range(process_modules, len(bounds) - 1, 5e3 * p)
    return (x + 1j * y)[indices]


@kernel
def _reduce_stress(
    indptr: Array, neighbours: Array, bounds: Array, path_lengths: Array, queue: Array, x: Array, y: Array
) -> None:
    """Fit Euclidean distances to the path lengths from pivot nodes, by pairwise updates with a decaying step size."""
    for module in range(len(bounds) - 1):
        start, size = bounds[module], bounds[module + 1] - bounds[module]
        pivot_count, xs, ys = min(size, len(path_lengths)), x[start : start + size], y[start : start + size]
        for pivot in range(pivot_count):  # Breadth-first search. Unreachable nodes keep the length -1.
            row, head, tail = path_lengths[pivot], 0, 1
            for k in range(size):
                row[k] = -1.0
            row[pivot], queue[0] = 0.0, pivot
            while head < tail:
                node = queue[head]
                head += 1
                for neighbour in neighbours[indptr[start + node] : indptr[start + node + 1]]:
                    if row[neighbour - start] < 0:
                        row[neighbour - start], queue[tail] = row[node] + 1, neighbour - start
                        tail += 1
        for iteration in range(40):
            rate = 20 * 0.83**iteration
            for pivot in range(pivot_count):
                row, pivot_x, pivot_y = path_lengths[pivot], xs[pivot], ys[pivot]
                for k in range(size):
                    dx, dy = xs[k] - pivot_x, ys[k] - pivot_y
                    target = row[k] if row[k] > 0 else _MIN_DISCONNECTED_DISTANCE
                    step = 0.5 * min(rate / (target * target), 1.0) * (target / np.sqrt(dx * dx + dy * dy + 1e-12) - 1)
                    step = step if row[k] > 0 else max(step, 0.0)
                    xs[k], ys[k] = xs[k] + step * dx, ys[k] + step * dy
            if size > pivot_count:  # The pivot terms omit edges between two other nodes.
                for k in range(pivot_count, size):
                    for neighbour in neighbours[indptr[start + k] : indptr[start + k + 1]]:
                        dx, dy = xs[k] - x[neighbour], ys[k] - y[neighbour]
                        step = 0.5 * min(rate, 1.0) * (1 / np.sqrt(dx * dx + dy * dy + 1e-12) - 1)
                        xs[k], ys[k] = xs[k] + step * dx, ys[k] + step * dy


def _pack_discs(radii: Array, sources: Array, targets: Array) -> Array:
    """Return the centres of discs with decreasing ``radii``, joined by the edges (``sources``, ``targets``).

    The largest are packed greedily, each near those that it has edges to. The others form concentric rings.
    """
    n_packed = min(len(radii), _MAX_PACKED_DISCS)
    edge_counts, is_packed = np.zeros((n_packed, n_packed)), np.maximum(sources, targets) < n_packed
    np.add.at(edge_counts, (sources[is_packed], targets[is_packed]), 1)
    centres, directions = np.zeros(len(radii), complex), np.exp(2j * np.pi * np.arange(24) / 24)
    for k in range(1, n_packed):
        clearance = radii[:k] + radii[k] + _DISC_GAP
        candidates = (centres[:k, None] + clearance[:, None] * directions).ravel()
        distances = abs(candidates[:, None] - centres[:k])
        centroid = np.average(centres[:k], weights=radii[:k] ** 2)
        cost = distances @ edge_counts[k, :k] / max(edge_counts[k, :k].sum(), 1) + abs(candidates - centroid)
        centres[k] = candidates[np.argmin(np.where((distances > clearance - 1e-6).all(axis=1), cost, np.inf))]
    centres[:n_packed] -= np.average(centres[:n_packed], weights=radii[:n_packed] ** 2)
    outer_radius, k = (abs(centres[:n_packed]) + radii[:n_packed]).max(), n_packed
    while k < len(radii):
        ring_radius = outer_radius + radii[k] + _DISC_GAP / 2
        arcs = 2 * np.arcsin((radii[k:] + _DISC_GAP / 4) / ring_radius)
        arcs = arcs[np.cumsum(arcs) <= 2 * np.pi]
        centres[k : k + len(arcs)] = ring_radius * np.exp(2j * np.pi * (np.cumsum(arcs) - arcs / 2) / arcs.sum())
        outer_radius, k = ring_radius + radii[k], k + len(arcs)
    return centres
