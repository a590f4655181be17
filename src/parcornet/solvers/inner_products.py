"""Access to the data. Solvers need only inner products of the standardised variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from parcornet.compute import threads
from parcornet.compute.arrays import Array, allocate_aligned, get_csr_arrays
from parcornet.compute.jit import inlined, kernel
from parcornet.compute.simd import PANEL
from parcornet.compute.vectors import combine_rows, dot

# A residual sum of squares below this is rounding error.
MIN_RSS = 1e-12
_TILE_SIZE = 256


@dataclass
class InnerProducts:
    """Centred variables of unit length, as columns, as their correlation matrix S, or as both."""

    n_samples: int
    columns: Array | None
    """One variable in each row, so that each is contiguous."""
    correlation: Array | None

    @property
    def p(self) -> int:
        return len(self.matrix)

    @property
    def dense(self) -> bool:
        """Whether S is in memory."""
        return self.correlation is not None

    @property
    def matrix(self) -> Array:
        """S if it is in memory, or else the columns."""
        return self.correlation if self.correlation is not None else self.columns  # type: ignore[return-value]

    @cached_property
    def panels(self) -> Array:
        """S in float32, cut into contiguous panels of columns, the last padded with zeros."""
        p, n_panels = self.p, -(-self.p // PANEL)
        panels = allocate_aligned(n_panels * p * PANEL, np.float32).reshape(n_panels, p, PANEL)

        def fill(first: int, stop: int) -> None:
            for panel in range(first, stop):
                part = self.matrix[:, panel * PANEL : (panel + 1) * PANEL]
                panels[panel, :, : part.shape[1]], panels[panel, :, part.shape[1] :] = part, 0

        threads.split_range(fill, n_panels, 0.3 * p * p)
        return panels

    @property
    def product_cost(self) -> float:
        """The approximate cost of one inner product, in nanoseconds."""
        return 1.5 if self.dense else 5 + self.matrix.shape[1] / 8

    def compute_squared_norms(self, combinations: csr_array) -> Array:
        """Return ``|X b|^2`` for each row ``b`` of ``combinations``."""
        squared_norms = np.empty(combinations.shape[0])
        rows = get_csr_arrays(combinations)
        threads.split_range(
            lambda a, b: _compute_squared_norms(
                self.matrix, self.dense, *rows, a, b, self._allocate_scratch(), squared_norms
            ),
            len(squared_norms),
            3 * combinations.nnz * self.product_cost,
        )
        return squared_norms

    def rss(self, residuals: csr_array) -> Array:
        return np.maximum(self.compute_squared_norms(residuals), MIN_RSS)

    def get_correlation_submatrix(self, nodes: Array) -> Array:
        """Return the submatrix of S for the sorted ``nodes``."""
        if not self.dense:
            return compute_cross_product(self.matrix[nodes])
        return self.matrix if len(nodes) == self.p else self.matrix.take(nodes, axis=0).take(nodes, axis=1)

    def project(self, combinations: csr_array, rows: Array, targets: Array) -> Array:
        """Return ``x_j . X b_i`` for each ``i`` in ``rows`` and ``j`` in ``targets``. Sorted ``rows`` are fastest."""
        out = np.zeros(len(rows))
        self.add_projections(combinations, rows, targets, np.ones(self.p), np.arange(len(rows)), out)
        return out

    def add_projections(
        self, combinations: csr_array, rows: Array, targets: Array, scales: Array, order: Array, out: Array
    ) -> None:
        """Add ``scales[j] * (x_j . X b_i)`` to ``out``, in an ``order`` that should sort ``rows``."""
        arguments = self.matrix, self.dense, *get_csr_arrays(combinations), rows, targets, scales
        threads.split_range(
            lambda a, b: _project(*arguments, order[a:b], self._allocate_scratch(), out),
            len(rows),
            len(rows) * self.product_cost * (1 + combinations.nnz / self.p if self.dense else 2),
        )

    def _allocate_scratch(self) -> Array:
        return np.empty(self.matrix.shape[1])


def compute_cross_product(columns: Array, add_to: Array | None = None) -> Array:
    """Return ``columns @ columns.T``, in parallel. If the symmetric ``add_to`` is given, add to it in place."""
    p = len(columns)
    product = np.empty((p, p)) if add_to is None else add_to
    blocks = [slice(start, start + _TILE_SIZE) for start in range(0, p, _TILE_SIZE)]
    tiles = [(rows, others) for index, rows in enumerate(blocks) for others in blocks[index:]]

    def multiply(index: int, _: int) -> None:
        rows, others = tiles[index]
        with np.errstate(all="ignore"):  # Values that are not finite are reported later, by name.
            if add_to is None:
                np.matmul(columns[rows], columns[others].T, out=product[rows, others])
            else:
                product[rows, others] += columns[rows] @ columns[others].T
        if rows != others:
            product[others, rows] = product[rows, others].T

    threads.run_tasks(multiply, len(tiles))
    return product


@inlined
def _sum_sparse_products(row: Array, starts: Array, indices: Array, values: Array, i: int) -> float:
    total = 0.0
    for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
        total += values[entry] * row[np.uint64(indices[entry])]
    return total


@kernel
def _compute_squared_norms(
    matrix: Array,
    dense: bool,
    starts: Array,
    indices: Array,
    values: Array,
    first: int,
    stop: int,
    scratch: Array,
    out: Array,
) -> None:
    for i in range(first, stop):
        if dense:
            total = 0.0
            for entry in range(starts[i], starts[i + 1]):
                total += values[entry] * _sum_sparse_products(matrix[indices[entry]], starts, indices, values, i)
            out[i] = total if total > 0 else 0.0
        else:
            combine_rows(matrix, starts, indices, values, i, scratch)
            out[i] = dot(scratch, scratch)


@kernel
def _project(
    matrix: Array,
    dense: bool,
    starts: Array,
    indices: Array,
    values: Array,
    rows: Array,
    targets: Array,
    scales: Array,
    order: Array,
    scratch: Array,
    out: Array,
) -> None:
    combined = -1
    for k in order:
        i, j = rows[k], targets[k]
        if dense:
            out[k] += scales[j] * _sum_sparse_products(matrix[j], starts, indices, values, i)
        else:
            if i != combined:
                combine_rows(matrix, starts, indices, values, i, scratch)
                combined = i
            out[k] += scales[j] * dot(scratch, matrix[j])
