"""Sparse sets of pairs. Pair (i, j) has the key ``i * p + j``, and a set of pairs is a sorted array of keys."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from parcornet.compute import parallel_arrays
from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.core.symmetric import build_symmetric_matrix

_SENTINEL_KEY = np.iinfo(np.int64).max


class Pairs(NamedTuple):
    """A sparse map from sorted pair keys to floats."""

    keys: Array
    values: Array

    @classmethod
    def create_empty(cls) -> "Pairs":
        return cls(np.empty(0, np.int64), np.empty(0))

    @classmethod
    def from_keys(cls, keys: Array, value: float = 0.0) -> "Pairs":
        return cls(keys, np.full(len(keys), value))

    @classmethod
    def from_unsorted(cls, keys: Array, values: Array) -> "Pairs":
        order = parallel_arrays.argsort(keys)
        return cls(keys[order], values[order])

    def transpose(self, p: int) -> "Pairs":
        i, j = split_keys(self.keys, p)
        return Pairs.from_unsorted(j * p + i, self.values)

    def select_nodes(self, nodes: Array, p: int) -> "Pairs":
        """Return the pairs within the sorted ``nodes``, re-keyed by index in ``nodes``."""
        if not len(self.keys):
            return self
        new_index = np.full(p, -1)
        new_index[nodes] = np.arange(len(nodes))
        i, j = (new_index[end] for end in split_keys(self.keys, p))
        return Pairs(i * len(nodes) + j, self.values).where((i >= 0) & (j >= 0))

    def support(self) -> "Pairs":
        return self.where(self.values != 0)

    def difference(self, other: "Pairs") -> "Pairs":
        return self.where(np.isnan(other.get_values(self.keys, np.nan)))

    def where(self, mask: Array) -> "Pairs":
        indices = np.flatnonzero(mask)
        return Pairs(self.keys[indices], self.values[indices])

    def get_values(self, keys: Array, default: float = 0.0) -> Array:
        """Return the values at the sorted ``keys``, and ``default`` where a key is absent."""
        found = np.full(len(keys), default)
        _get_sorted_values(self.keys, self.values, keys, found)
        return found

    def __or__(self, other: "Pairs") -> "Pairs":
        """Return the union. For a key in both, the value of ``other`` wins."""
        if not len(self.keys) or not len(other.keys):
            return self if len(self.keys) else other
        size = len(self.keys) + len(other.keys)
        keys, values = np.empty(size, np.int64), np.empty(size)
        size = _merge(self.keys, self.values, other.keys, other.values, keys, values)
        return Pairs(keys[:size], values[:size])


def split_keys(keys: Array, p: int) -> tuple[Array, Array]:
    """Return the row and column indices of ``keys``."""
    rows = keys // p
    return rows, keys - rows * p


def to_symmetric_matrix(pairs: Pairs, p: int) -> csr_array:
    """Return the p by p symmetric matrix whose upper triangle is ``pairs``."""
    return build_symmetric_matrix(*split_keys(pairs.keys, p), pairs.values, p)


def encode_unordered(i: Array, j: Array, p: int) -> Array:
    """Return the upper-triangle keys of the pairs (i, j), given in either order."""
    return np.minimum(i, j) * p + np.maximum(i, j)


def compute_row_starts(keys: Array, p: int) -> Array:
    """Return the CSR row pointers of the sorted ``keys``."""
    return np.searchsorted(keys, np.arange(p + 1) * p)


def expand_keys(keys: Array, nodes: Array, p: int) -> Array:
    """Convert keys over the sorted ``nodes`` to keys over all ``p`` nodes. This inverts ``Pairs.select_nodes``."""
    i, j = split_keys(keys, len(nodes))
    return nodes[i] * p + nodes[j]


def _find_strongest_endpoints(
    edges: Pairs, p: int, max_count: int, eligible: Array | None = None
) -> tuple[Array, Array]:
    """Return the nodes and indices of up to ``max_count`` endpoints per node, by node and by decreasing strength.

    Edge k has the endpoints 2k and 2k + 1.
    """
    all_nodes = parallel_arrays.map_chunks(lambda keys: np.column_stack(split_keys(keys, p)).ravel(), edges.keys)

    def select_strongest(ends: Array) -> tuple[Array, Array]:
        ends = ends if eligible is None else ends[eligible[all_nodes[ends ^ 1]]]
        ends = ends[np.argsort(-abs(edges.values[ends >> 1]), kind="stable")]
        by_node = np.sort(all_nodes[ends] << 32 | np.arange(len(ends)))
        nodes, ends = by_node >> 32, ends[by_node & (2**32 - 1)]
        kept = np.ones(len(ends), bool)
        kept[max_count:] = nodes[max_count:] != nodes[: max(len(ends) - max_count, 0)]
        return nodes[kept], ends[kept]

    return parallel_arrays.map_buckets(select_strongest, all_nodes)


def find_strongest_neighbours(edges: Pairs, p: int, max_count: int, eligible: Array | None = None) -> csr_array:
    """Return a matrix whose row i lists up to ``max_count`` ``eligible`` neighbours of i, strongest first."""
    nodes, ends = _find_strongest_endpoints(edges, p, max_count, eligible)
    neighbours, starts = (
        sum(split_keys(edges.keys[ends >> 1], p)) - nodes,
        np.bincount(nodes + 1, minlength=p + 1).cumsum(),
    )
    return csr_array((np.ones(len(nodes)), neighbours, starts), shape=(p, p))


def select_strongest_per_node(edges: Pairs, p: int, max_count: int, eligible: Array | None = None) -> Pairs:
    """Return the pairs that are among the ``max_count`` strongest of either endpoint."""
    kept = np.zeros(len(edges.keys), bool)
    kept[_find_strongest_endpoints(edges, p, max_count, eligible)[1] >> 1] = True
    return edges.where(kept)


def count_degrees(keys: Array, p: int) -> Array:
    """Return the degree of each of ``p`` nodes."""
    return np.bincount(np.concatenate(split_keys(keys, p)), minlength=p)


def compute_max_per_node(pairs: Pairs, p: int) -> Array:
    """Return the largest value among each node's pairs, or 0 if it has none."""
    largest = np.zeros(p)
    for end in split_keys(pairs.keys, p):
        np.maximum.at(largest, end, pairs.values)
    return largest


@kernel
def _get_sorted_values(stored_keys: Array, values: Array, keys: Array, found: Array) -> None:
    a = b = 0
    while a < len(stored_keys) and b < len(keys):
        left_key, requested_key = stored_keys[a], keys[b]
        if left_key == requested_key:
            found[b] = values[a]
        a += left_key <= requested_key
        b += left_key >= requested_key


@kernel
def _merge(left: Array, left_values: Array, right: Array, right_values: Array, keys: Array, values: Array) -> int:
    a = b = size = 0
    while a < len(left) or b < len(right):
        left_key = left[a] if a < len(left) else _SENTINEL_KEY
        right_key = right[b] if b < len(right) else _SENTINEL_KEY
        keys[size], values[size] = (left_key, left_values[a]) if left_key < right_key else (right_key, right_values[b])
        a += left_key <= right_key
        b += left_key >= right_key
        size += 1
    return size
