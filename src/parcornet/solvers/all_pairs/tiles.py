"""The gradient of all pairs in low precision, one tile at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array

from parcornet.compute import threads
from parcornet.compute.arrays import Array, get_csr_arrays
from parcornet.compute.jit import inlined, kernel
from parcornet.compute.simd import LANES, PANEL, add_transposed, prefetch_panel
from parcornet.compute.vectors import combine_rows
from parcornet.solvers.all_pairs import integer_products
from parcornet.solvers.all_pairs.integer_products import WIDTH, QuantizedVectors
from parcornet.solvers.gradient import Gradient
from parcornet.solvers.inner_products import InnerProducts

SCRATCH_SIZE = LANES * PANEL  # Buffer elements needed beyond the tile.
# For tiles computed from the columns. Cluster workers must agree on it, whatever their processors.
_TILE_SIZE = 1024
_MIN_PAIRS_PER_NODE_FOR_INT8 = 5000  # With fewer, int8 saves less than it costs to recompute the undecided pairs.


class Tiles(NamedTuple):
    compute: Callable[[slice, slice, Array], Array]
    """Computes the tile of the given rows and columns, possibly padded, in the given flat buffer."""
    side: int
    error: Array
    """Rounding moves the gradient of (i, j) by at most ``error[i] + error[j]``."""


def create_tiles(
    variables: InnerProducts, gradient: Gradient, nodes: Array, unordered: bool, tolerance: float, n_pairs: int
) -> Tiles:
    """Return the tiles of ``gradient``, in the order ``nodes``, which must be the identity if S is in memory.

    For ``unordered`` pairs, entries below the diagonal may be omitted. About ``n_pairs`` entries will be computed.
    """
    if variables.dense:
        return _create_correlation_tiles(variables, gradient)
    for bits in integer_products.BITS:
        can_overflow = variables.matrix.shape[1] > integer_products.MAX_SAMPLES[bits]
        if not can_overflow and (bits > 8 or n_pairs > _MIN_PAIRS_PER_NODE_FOR_INT8 * variables.p):
            tiles = _create_integer_tiles(variables, gradient, nodes, unordered, bits)
            if tiles.error.mean() <= tolerance:
                return tiles
            del tiles
    return _create_blas_tiles(variables, gradient, nodes)


def _create_correlation_tiles(variables: InnerProducts, gradient: Gradient) -> Tiles:
    """Sparse rows times S: cheaper than a product of the columns by about n / degree."""
    panels, csr_arrays = variables.panels, get_csr_arrays(gradient.residuals)
    scales = np.zeros(len(panels) * PANEL, np.float32)
    scales[: variables.p] = gradient.scales

    def compute(rows: slice, columns: slice, buffer: Array) -> Array:
        tile = _get_tile_view(buffer, rows, columns, PANEL)
        _compute_sparse_tile(
            *csr_arrays, panels, scales, gradient.shared, rows.start, columns.start, buffer[-SCRATCH_SIZE:], tile
        )
        return tile

    return Tiles(compute, 2 * PANEL, bound_float32_error(gradient))


def bound_float32_error(gradient: Gradient) -> Array:
    """A float32 sum of k products is off by at most k roundings of the sum of their magnitudes."""
    starts, _, values = get_csr_arrays(gradient.residuals)
    return (np.diff(starts) + 6) * 2.0**-24 * np.add.reduceat(abs(values), starts[:-1]) * gradient.scales.max()


def _create_integer_tiles(
    variables: InnerProducts, gradient: Gradient, nodes: Array, unordered: bool, bits: int
) -> Tiles:
    """Return tiles that are products of u and v, each quantised to ``bits``."""
    u = QuantizedVectors.quantize(variables.matrix, diags_array(gradient.scales, format="csr"), nodes, bits)
    v = u if gradient.has_no_edges else QuantizedVectors.quantize(variables.matrix, gradient.residuals, nodes, bits)

    def compute(rows: slice, columns: slice, buffer: Array) -> Array:
        tile, upper = _get_tile_view(buffer, rows, columns, WIDTH), unordered and rows.start == columns.start
        integer_products.multiply(v, u, rows.start, columns.start, gradient.shared, upper, tile)
        return tile

    error = np.empty(variables.p)
    if unordered and v is u:
        error[nodes] = u.errors * (u.lengths + u.errors).max()
    else:
        error[nodes] = gradient.to_node_bounds(v.errors, u.lengths) + gradient.to_node_bounds(
            v.lengths + v.errors, u.errors
        )
    return Tiles(compute, _TILE_SIZE, error)


def _create_blas_tiles(variables: InnerProducts, gradient: Gradient, nodes: Array) -> Tiles:
    """Products of ``[u, v]`` with ``[v, u]``, in float32."""
    p, n = variables.matrix.shape
    csr_arrays = get_csr_arrays(gradient.residuals)
    factors, lengths = np.empty((p, n if gradient.has_no_edges else 2 * n), np.float32), np.empty(p)
    threads.split_range(
        lambda a, b: _fill_factors(
            variables.matrix, *csr_arrays, gradient.scales, nodes[a:b], np.empty(n), factors[a:b], lengths
        ),
        p,
        n * gradient.residuals.nnz / 2,
    )

    def compute(rows: slice, columns: slice, buffer: Array) -> Array:
        left, right = factors[rows], factors[columns]
        left, right = (
            (np.hstack([left[:, n:], left[:, :n]]), right) if gradient.shared else (left[:, -n:], right[:, :n])
        )
        return np.matmul(left, right.T, out=_get_tile_view(buffer, rows, columns, 1))

    return Tiles(compute, _TILE_SIZE, (2 * n + 4) * 2.0**-24 * lengths * gradient.scales.max())


def _get_tile_view(buffer: Array, rows: slice, columns: slice, multiple: int) -> Array:
    height, width = (-(-(span.stop - span.start) // multiple) * multiple for span in (rows, columns))
    return buffer[: height * width].reshape(height, width)


@inlined
def _compute_row_term(
    starts: Array, indices: Array, values: Array, panel: Array, scales: Array, i: int, out: Array
) -> None:
    """``u_j . v_i`` for the variables j of one panel of S."""
    for k in range(PANEL):
        out[k] = 0
    if i < len(starts) - 1:
        for entry in range(starts[i], starts[i + 1]):
            prefetch_panel(panel, indices[min(entry + 12, len(indices) - 1)] * PANEL)
            row, value = panel[indices[entry]], np.float32(values[entry])
            for k in range(PANEL):
                out[k] += value * row[k]
        for k in range(PANEL):
            out[k] *= scales[k]


@kernel
def _compute_sparse_tile(
    starts: Array,
    indices: Array,
    values: Array,
    panels: Array,
    scales: Array,
    shared: bool,
    top: int,
    left: int,
    mirror: Array,
    tile: Array,
) -> None:
    """Each square of the tile is ``u_j . v_i`` row by row, plus the transpose of the same for its mirror image."""
    height, width = tile.shape
    for a in range(0, height, PANEL):
        for b in range(a if shared and top == left else 0, width, PANEL):
            for k in range(PANEL):
                _compute_row_term(
                    starts,
                    indices,
                    values,
                    panels[(left + b) // PANEL],
                    scales[left + b :],
                    top + a + k,
                    tile[a + k, b:],
                )
            for start in range(0, PANEL if shared else 0, LANES):
                for k in range(LANES):
                    _compute_row_term(
                        starts,
                        indices,
                        values,
                        panels[(top + a) // PANEL],
                        scales[top + a :],
                        left + b + start + k,
                        mirror[k * PANEL :],
                    )
                for k in range(0, PANEL, LANES):
                    add_transposed(tile, (a + k) * width + b + start, width, mirror, k, PANEL)


@kernel
def _fill_factors(
    columns: Array,
    starts: Array,
    indices: Array,
    values: Array,
    scales: Array,
    nodes: Array,
    v: Array,
    factors: Array,
    lengths: Array,
) -> None:
    n = columns.shape[1]
    for position in range(len(nodes)):
        i, row = nodes[position], factors[position]
        combine_rows(columns, starts, indices, values, i, v)
        x, tail, squares = columns[i], row[len(row) - n :], 0.0
        for k in range(n):
            row[k] = scales[i] * x[k]
        for k in range(n):
            tail[k] = v[k]
            squares += v[k] * v[k]
        lengths[i] = np.sqrt(squares)
