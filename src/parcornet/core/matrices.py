"""Operations on dense or sparse data matrices. Sparse input is never densified as a whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack, issparse

from parcornet.compute import threads
from parcornet.compute.arrays import Array

ROUNDING_TOLERANCE = 1e-9  # Relative. Values that differ by less count as equal.
_BLOCK_CELLS = 2**17  # A block of this size and its few temporaries stay in cache.
_TRANSPOSE_BLOCK_ROWS = 512
_BLOCK_PRODUCTS, _MIN_BLOCK_WIDTH = 2**25, 256  # BLAS reaches full speed on a block of this size.


@dataclass(frozen=True)
class SparsePlusLowRank:
    """``sparse + left @ right``: a sparse matrix after covariates are regressed out."""

    sparse: csr_array
    left: Array
    right: Array

    __array_ufunc__ = None  # Makes ``array @ self`` call __rmatmul__.

    @property
    def shape(self) -> tuple[int, int]:
        return self.sparse.shape

    def toarray(self) -> Array:
        return self.sparse.toarray() + self.left @ self.right

    def __getitem__(self, index: Any) -> "SparsePlusLowRank":
        """Select rows, or columns with ``[:, columns]``."""
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        return SparsePlusLowRank(self.sparse[index], self.left[rows], self.right[:, columns])

    def __matmul__(self, other: Array) -> Array:
        return self.sparse @ other + self.left @ (self.right @ other)

    def __rmatmul__(self, other: Array) -> Array:
        return other @ self.sparse + (other @ self.left) @ self.right

    def __add__(self, other: "SparsePlusLowRank") -> "SparsePlusLowRank":
        left, right = np.hstack([self.left, other.left]), np.vstack([self.right, other.right])
        return SparsePlusLowRank(self.sparse + other.sparse, left, right)

    def __sub__(self, other: Array) -> Array:
        return self.toarray() - other


def _to_sparse_plus_low_rank(values: Any) -> SparsePlusLowRank:
    n, p = values.shape
    return SparsePlusLowRank(csr_array(values), np.empty((n, 0)), np.empty((0, p))) if issparse(values) else values


def to_dense(values: Any) -> Array:
    """Return ``values`` as an ndarray, without a copy if it already is one."""
    return values if isinstance(values, np.ndarray) else values.toarray()


def subtract_product(values: Any, left: Any, right: Array, overwrite: bool = False) -> Any:
    """``values - left @ right``"""
    if isinstance(values, np.ndarray):
        return map_columns(lambda block, k: np.subtract(block, right[:, k].T @ left.T, out=block), values, overwrite)
    return _to_sparse_plus_low_rank(values) + SparsePlusLowRank(csr_array(values.shape), to_dense(left), -right)


def scale_values(values: Any, factors: Array, overwrite: bool = False) -> Any:
    """Multiply by a vector of ``factors``, one per variable, or by a column of them, one per sample."""
    if isinstance(values, np.ndarray):
        return np.multiply(values, factors, out=values if overwrite else None)
    parts = _to_sparse_plus_low_rank(values)
    left, right = (parts.left, parts.right * factors) if factors.ndim == 1 else (parts.left * factors, parts.right)
    return SparsePlusLowRank(csr_array(parts.sparse * factors), left, right)


def multiply_parallel(left: Any, right: Any) -> Array:
    """Return ``left @ right``. If both are dense, threads take blocks along the longer side of the result."""
    if not (isinstance(left, np.ndarray) and isinstance(right, np.ndarray)):
        return left @ right
    if len(left) > right.shape[1]:
        return multiply_parallel(right.T, left.T).T
    result, width = np.empty((len(left), right.shape[1])), max(_BLOCK_PRODUCTS // max(left.size, 1), _MIN_BLOCK_WIDTH)

    def multiply(block_index: int, _: int) -> None:
        columns = slice(block_index * width, (block_index + 1) * width)
        np.matmul(left, right[:, columns], out=result[:, columns])

    threads.run_tasks(multiply, -(-right.shape[1] // width))
    return result


def compute_gram_matrix(values: Any) -> Array:
    """``values.T @ values``"""
    blocks = (to_dense(values[start : start + 4096]) for start in range(0, values.shape[0], 4096))
    return sum(block.T @ block for block in blocks)  # type: ignore[return-value]


def combine_samples(weights: csr_array, values: Any) -> Any:
    """Return ``weights @ values``: new samples, each a sparse combination of the old ones."""
    if isinstance(values, np.ndarray):
        return compute_column_statistics(lambda block: weights @ block.T, values)  # SciPy would copy the whole table.
    parts = _to_sparse_plus_low_rank(values)
    return SparsePlusLowRank(weights @ parts.sparse, weights @ parts.left, parts.right)


def iter_column_blocks(task: Callable[[Array, slice], Any], values: Any) -> Iterator[Any]:
    """Yield ``task(block, columns)`` for consecutive columns. A block is a float64 copy with one variable per row."""
    (n, p), source = values.shape, values
    if not isinstance(values, np.ndarray):
        parts = _to_sparse_plus_low_rank(values)
        source = SparsePlusLowRank(csc_array(parts.sparse), parts.left, parts.right)
    width = max(_BLOCK_CELLS // n, 8)  # Eight values fill a cache line of a row-major matrix.

    def process_block(columns: slice) -> Any:
        with np.errstate(all="ignore"):
            return task(_transpose_blocked(to_dense(source[:, columns])), columns)

    spans = [slice(start, min(start + width, p)) for start in range(0, p, width)]
    return threads.parallel_imap(process_block, spans) if len(spans) > 1 else map(process_block, spans)


def _transpose_blocked(part: Array) -> Array:
    """Return a transposed copy. A row-major ``part`` is read in blocks, so that each cache line is fetched once."""
    block, step = np.empty(part.shape[::-1]), len(part) if part.flags.f_contiguous else _TRANSPOSE_BLOCK_ROWS
    for start in range(0, len(part), step):
        block[:, start : start + step] = part[start : start + step].T
    return block


def compute_column_statistics(statistics: Callable[[Array], Any], values: Any) -> Array:
    """Concatenate ``statistics(block)``, which returns one or more arrays with a value per variable in the block."""
    return np.concatenate(list(iter_column_blocks(lambda block, _: np.array(statistics(block)), values)), axis=-1)


def map_columns(function: Callable[[Array, slice], Array], values: Any, overwrite: bool = False) -> Any:
    """Return ``function(block, columns)`` of each block. Sparse input gives sparse output.

    With ``overwrite``, here and elsewhere, the memory of ``values`` may be reused for the result.
    """
    if not isinstance(values, np.ndarray):
        blocks = iter_column_blocks(lambda block, columns: csr_array(function(block, columns)).T, values)
        return csr_array(hstack(list(blocks), format="csc"))
    result = values.T if overwrite else np.empty(values.shape[::-1])

    def fill(block: Array, columns: slice) -> None:
        result[columns] = function(block, columns)

    list(iter_column_blocks(fill, values))
    return result.T


class Ranges(NamedTuple):
    """The range of each column, ignoring missing values."""

    minimum: Array
    maximum: Array
    is_integer: Array
    """Whether the column holds only integers."""


def compute_ranges(values: Any) -> Ranges:
    def compute_block_ranges(block: Array) -> tuple[Array, Array, Any]:
        minimum, maximum = compute_extremes(block)
        tolerances = np.minimum(ROUNDING_TOLERANCE * (maximum - minimum), 1e-3)[:, None]
        return minimum, maximum, ~(abs(block - np.rint(block)) > tolerances).any(axis=1)

    minimum, maximum, is_integer = compute_column_statistics(compute_block_ranges, values)
    return Ranges(minimum, maximum, is_integer > 0)


def compute_extremes(block: Array) -> tuple[Array, Array]:
    return np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)


def compute_level_counts(values: Any) -> Array:
    """Return each column's number of distinct values, ignoring missing values."""
    return compute_column_statistics(lambda block: 1 + (np.diff(np.sort(block)) > 0).sum(axis=1), values)


class Moments(NamedTuple):
    """The moments of each column, ignoring missing values. All but the mean are 0 for a constant column."""

    mean: Array
    std: Array
    skewness: Array
    kurtosis: Array
    """Excess kurtosis."""


def compute_moments(values: Any) -> Moments:
    return Moments(*compute_column_statistics(_compute_block_moments, values))


def _compute_block_moments(block: Array) -> tuple[Array, ...]:
    missing_mask = np.isnan(block)
    n = block.shape[1] - (missing_mask.sum(axis=1) if (has_missing := missing_mask.any()) else 0)
    mean = (np.nansum(block, axis=1) if has_missing else block.sum(axis=1)) / n
    block -= mean[:, None]
    if has_missing:
        block[missing_mask] = 0
    max_deviation = np.maximum(block.max(axis=1), -block.min(axis=1))
    is_varying = max_deviation > 1e-14 * abs(mean)
    block *= np.where(is_varying, 1 / max_deviation, 0)[:, None]  # So that no power can overflow.
    squares = block * block
    variance = np.where(is_varying, squares.sum(axis=1) / n, 1)
    skewness, kurtosis = np.vecdot(squares, block) / n / variance**1.5, np.vecdot(squares, squares) / n / variance**2
    return mean, is_varying * max_deviation * np.sqrt(variance), skewness, is_varying * (kurtosis - 3)


def standardize_columns(values: Any, overwrite: bool = False) -> Any:
    """Scale each column to mean 0 and variance 1, and a constant one to 0. ``values`` must have no missing values."""

    def centre_and_scale(block: Array) -> tuple[Array, Array]:
        block -= (mean := block.mean(axis=1))[:, None]
        std = np.sqrt(np.vecdot(block, block) / block.shape[1])
        return mean, np.where(std > 1e-14 * abs(mean), 1 / std, 0)

    if isinstance(values, np.ndarray):
        return map_columns(
            lambda block, _: np.multiply(block, centre_and_scale(block)[1][:, None], out=block), values, overwrite
        )
    mean, scale = compute_column_statistics(centre_and_scale, values)
    return scale_values(subtract_product(values, np.ones((values.shape[0], 1)), mean[None]), scale)
