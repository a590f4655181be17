"""The scan of all pairs: each node's largest gradients, and an upper bound on the rest, with no p x p array.

Each node has a list of its top partners, in ascending order. An entry packs the float32 bits of the gradient's
magnitude, which sort like the magnitude, above the partner's index plus 1. That makes the order total, so the result
does not depend on which thread or worker takes each tile.
"""

import threading
from contextlib import nullcontext
from typing import NamedTuple, Protocol

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array, allocate_aligned
from parcornet.compute.jit import inlined, kernel
from parcornet.compute.parallel_arrays import map_buckets, map_chunks
from parcornet.core.pairs import Pairs, compute_row_starts, encode_unordered
from parcornet.solvers.all_pairs import tiles
from parcornet.solvers.gradient import Gradient
from parcornet.solvers.inner_products import InnerProducts

BLOCK_SIZE = 64  # Tile entries per vectorised comparison.
_INDEX_MASK = 2**32 - 1


class Request(NamedTuple):
    """A scan of every pair that has an endpoint in the mask ``selected``."""

    gradient: Gradient
    unordered: bool
    """Whether (i, j) and (j, i) are one pair."""
    selected: Array
    min_magnitudes: Array
    depth: int
    """Each node lists up to this many pairs that reach its value in ``min_magnitudes``."""
    known: Array
    """The keys of pairs to skip."""
    tolerance: float = np.inf
    """The scan uses the fastest number format whose mean error per node is within this."""
    regulators: Array | None = None
    """An optional mask. Only pairs that contain a regulator are then scanned, or if ordered, that end in one."""

    @property
    def nodes(self) -> Array:
        """The order of the tiles' rows and columns: the selected nodes first."""
        return np.argsort(~self.selected, kind="stable")

    def list_tiles(self, side: int) -> list[tuple[slice, slice]]:
        """Return the tiles' row and column ranges, ordered so that consecutive tiles seldom contend for a node."""
        p, n_selected = len(self.selected), int(self.selected.sum())
        rows = [slice(start, min(start + side, n_selected)) for start in range(0, n_selected, side)]
        columns = [slice(start, min(start + side, p)) for start in range(0, p, side)]
        if self.regulators is not None and not self.unordered:  # The regulators are the selected nodes.
            rows, columns = columns, rows
        indices = [(a ^ b, a, b) for a in range(len(rows)) for b in range(a * self.unordered, len(columns))]
        return [(rows[a], columns[b]) for _, a, b in sorted(indices)]


class Scan(NamedTuple):
    top_pairs: Pairs
    upper_bounds: Array
    """Each node's bound on the gradient magnitude of its scanned pairs that are not listed."""
    error: Array
    """Rounding moved the gradient of (i, j) by at most ``error[i] + error[j]``."""


class TopPartners:
    """Each node's partners with the largest gradients, in the order of ``request.nodes``."""

    def __init__(self, request: Request, nodes: Array) -> None:
        p = len(nodes)
        self.entries = np.zeros((p, request.depth), np.int64)
        self.thresholds = np.full(p + BLOCK_SIZE, np.iinfo(np.int32).max, np.int32)
        """The magnitude needed to enter each list, as float32 bits. The padding is unreachable."""
        self.thresholds[:p] = request.min_magnitudes[nodes].astype(np.float32).view(np.int32)

    def insert(self, indices: Array, entries: Array) -> None:
        _insert_all(indices, entries, self.thresholds, self.entries)

    def get_entries(self) -> tuple[Array, Array]:
        """Return all stored entries, in the form that ``insert`` takes."""
        used = np.flatnonzero(self.entries)
        return used // self.entries.shape[1], self.entries.reshape(-1)[used]


def pack_entries(magnitudes: Array, partners: Array) -> Array:
    return magnitudes.astype(np.float32).view(np.int32).astype(np.int64) << 32 | (partners + 1)


class Device(Protocol):
    """A GPU or a cluster that runs the scan."""

    def find_top_partners(self, variables: InnerProducts, request: Request) -> tuple[TopPartners, Array]: ...


def scan(variables: InnerProducts, request: Request, device: Device | None = None) -> Scan:
    top_partners, error = (device.find_top_partners if device else find_top_partners)(variables, request)
    nodes, p = request.nodes, variables.p
    smallest, min_magnitudes = top_partners.entries[:, 0], request.min_magnitudes[nodes]
    upper_bounds = np.empty(p)
    upper_bounds[nodes] = np.where(
        smallest > 0, _unpack_magnitudes(smallest), np.where(min_magnitudes > 0, min_magnitudes, -np.inf)
    )

    def as_pairs(i: Array, lists: Array) -> Pairs:
        i, entries = np.repeat(i, np.count_nonzero(lists, axis=1)), lists[lists > 0]
        j = (entries & _INDEX_MASK) - 1
        return Pairs(encode_unordered(i, j, p) if request.unordered else i * p + j, _unpack_magnitudes(entries))

    def deduplicate(indices: Array) -> Pairs:
        pairs = Pairs.from_unsorted(keys[indices], magnitudes[indices])
        return pairs.where(np.diff(pairs.keys, prepend=-1) > 0)

    keys, magnitudes = map_chunks(as_pairs, nodes, top_partners.entries)
    return Scan(Pairs(*map_buckets(deduplicate, keys)), upper_bounds, error)


def find_top_partners(
    variables: InnerProducts, request: Request, tile_slice: slice = slice(None)
) -> tuple[TopPartners, Array]:
    """Scan the tiles in ``tile_slice`` on this machine's cores. Returns the lists and each node's rounding error."""
    p, nodes, known = variables.p, request.nodes, request.known
    source = tiles.create_tiles(
        variables, request.gradient, nodes, request.unordered, request.tolerance, request.selected.sum() * p
    )
    tile_ranges = request.list_tiles(source.side)[tile_slice]
    known_starts, top_partners = compute_row_starts(known, p), TopPartners(request, nodes)
    regulators = np.ones(p, bool) if request.regulators is None else request.regulators[nodes]
    n_buffers = max(1, min(threads.get_thread_count(), len(tile_ranges)))
    buffers = allocate_aligned(n_buffers * (source.side**2 + tiles.SCRATCH_SIZE), np.float32).reshape(n_buffers, -1)
    locks = {start: threading.Lock() for start in range(0, p, source.side)}  # One lock per band of rows.

    def scan_tile(index: int, worker: int) -> None:
        rows, columns = tile_ranges[index]
        tile = source.compute(rows, columns, buffers[worker])
        updates_columns = request.unordered and rows.start != columns.start
        with locks[rows.start], locks[columns.start] if updates_columns else nullcontext():
            _collect(buffers[worker].view(np.int32), tile.shape[1], rows.start, rows.stop, columns.start, columns.stop,
                     request.unordered, nodes, regulators, known, known_starts, top_partners.thresholds,
                     top_partners.entries)  # fmt: skip

    threads.run_tasks(scan_tile, len(tile_ranges), report=len(tile_ranges) > 200)
    return top_partners, source.error


def _unpack_magnitudes(entries: Array) -> Array:
    return (entries >> 32).astype(np.int32).view(np.float32).astype(np.float64)


@inlined
def _is_known(known: Array, low: int, high: int, key: int) -> bool:
    while low < high:
        middle = (low + high) >> 1
        if known[middle] == key:
            return True
        low, high = (middle + 1, high) if known[middle] < key else (low, middle)
    return False


@inlined
def _insert(partner_list: Array, entry: int) -> int:
    """Replace the smallest entry if ``entry`` is greater. Returns the magnitude of the new smallest."""
    for k in range(len(partner_list) - 1):
        partner_list[k] = min(partner_list[k + 1], max(partner_list[k], entry))
    partner_list[-1] = max(partner_list[-1], entry)
    return partner_list[0] >> 32


@kernel
def _insert_all(indices: Array, entries: Array, thresholds: Array, top_partners: Array) -> None:
    for k in range(len(indices)):
        if entries[k] >> 32 >= thresholds[indices[k]]:
            thresholds[indices[k]] = max(thresholds[indices[k]], _insert(top_partners[indices[k]], entries[k]))


@inlined
def _compare_with_thresholds(bits: Array, offset: int, threshold: int, thresholds: Array, start: int) -> np.uint64:
    """Bit k is set where ``|bits[at + k]| >= min(threshold, thresholds[start + k])``. Unsigned indices vectorise."""
    hits = np.uint64(0)
    for k in range(np.uint64(BLOCK_SIZE)):
        magnitude = np.int32(bits[np.uint64(offset) + k] & 0x7FFFFFFF)
        hits |= np.uint64(magnitude >= min(np.int32(threshold), thresholds[np.uint64(start) + k])) << k
    return hits


@kernel
def _collect(
    tile: Array,
    width: int,
    top: int,
    bottom: int,
    left: int,
    right: int,
    shared: bool,
    nodes: Array,
    regulators: Array,
    known: Array,
    known_starts: Array,
    thresholds: Array,
    top_partners: Array,
) -> None:
    p = len(nodes)
    for a in range(top, bottom):
        for start in range(a + 1 if shared and top == left else left, right, BLOCK_SIZE):
            offset = (a - top) * width + start - left
            hits, k = _compare_with_thresholds(tile, offset, thresholds[a], thresholds, start if shared else p), 0
            while hits:
                while not hits >> np.uint64(k) & np.uint64(1):
                    k += 1
                hits &= hits - np.uint64(1)
                b = start + k
                if b >= right:
                    break
                bits = np.int64(tile[offset + k] & 0x7FFFFFFF)
                for_row, for_column = bits >= thresholds[a], shared and bits >= thresholds[b]
                if not (for_row or for_column) or a == b or not (regulators[b] or (shared and regulators[a])):
                    continue
                i, j = nodes[a], nodes[b]
                low, high = (j, i) if shared and j < i else (i, j)
                if _is_known(known, known_starts[low], known_starts[low + 1], low * p + high):
                    continue
                if for_row:
                    thresholds[a] = max(thresholds[a], _insert(top_partners[a], bits << 32 | (j + 1)))
                if for_column:
                    thresholds[b] = max(thresholds[b], _insert(top_partners[b], bits << 32 | (i + 1)))
