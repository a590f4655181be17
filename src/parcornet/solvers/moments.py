"""Standardises a data matrix into ``Variables``, by the cheapest method for its shape."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from parcornet import progress
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.core import limits
from parcornet.core.matrices import to_dense
from parcornet.solvers.inner_products import compute_cross_product
from parcornet.solvers.variables import MAX_DENSE, Variables

# Values that differ only by rounding, such as 0.1 + 0.2 and 0.3, are one constant.
_RELATIVE_EPSILON = 4e-16
CHUNK_ROWS = 4096


class Standardized(NamedTuple):
    variables: Variables
    kept: Array
    """The indices of the non-constant columns, which are the solver's variables."""
    means: Array
    lengths: Array
    """The norms of the kept columns, after centring."""
    finite: bool


def build_variables(values: Any, used_degrees_of_freedom: int = 0, overwrite: bool = False) -> Standardized:
    """Standardise ``values``, dense or sparse with samples in rows. ``n_samples`` excludes ``used_degrees_of_freedom``.

    With ``overwrite``, ``values`` must be float64 and column-major.
    """
    n, p = values.shape
    dense_bytes = 16.0 * p * p if p <= max(n, MAX_DENSE) else 0.0
    required_bytes = dense_bytes + (16.0 * min(n, CHUNK_ROWS) * p if n >= p else (20.0 * n + 4000) * p)
    limits.require_memory(required_bytes, f"A table of {n:,} samples by {p:,} variables", "Keep fewer variables.")
    matrix, means, lengths = _compute_correlation_tall(values) if n >= p else _standardize_wide(values, overwrite)
    kept = np.flatnonzero(lengths > 0)
    if len(kept) < p:
        matrix = matrix[np.ix_(kept, kept)] if n >= p else matrix[kept]
    variables = (
        Variables(n - used_degrees_of_freedom, None, matrix)
        if n >= p
        else Variables.from_columns(matrix, n - used_degrees_of_freedom)
    )
    return Standardized(variables, kept, means[kept], lengths[kept], bool(np.isfinite(lengths).all()))


def _standardize_wide(values: Any, overwrite: bool) -> tuple[Array, Array, Array]:
    n, p = values.shape
    values = values.tocsc() if issparse(values) else values
    columns, means, lengths = values.T if overwrite else np.empty((p, n)), np.empty(p), np.empty(p)

    def fill(first: int, stop: int) -> None:
        for start in range(first, stop, 1024):
            span = slice(start, min(start + 1024, stop))
            columns[span] = to_dense(values[:, span]).T
            standardize_rows(columns[span], means[span], lengths[span])

    threads.split_range(fill, p, 1.5 * n * p)
    return columns, means, lengths


@kernel
def standardize_rows(columns: Array, means: Array, lengths: Array) -> None:
    """Centre each row and scale it to unit length. The length is 0 for a constant, and NaN if a value is not finite."""
    n = columns.shape[1]
    for i in range(len(columns)):
        x = columns[i]
        first, shift, total_deviation = x[0], 0.0, 0.0
        for k in range(n):
            x[k] -= first
            shift += x[k]
            total_deviation += abs(x[k])
        means[i] = first + shift / n
        if (
            not np.isfinite(total_deviation)
            or total_deviation <= _RELATIVE_EPSILON * n * abs(first)
            or total_deviation < 1e-300
        ):
            lengths[i] = 0.0 if np.isfinite(total_deviation) else np.nan
            continue
        mean, prescale, squares = shift / n, 1 / total_deviation, 0.0
        for k in range(n):
            x[k] = (x[k] - mean) * prescale  # So that squaring cannot overflow.
            squares += x[k] * x[k]
        inverse_norm = 1 / np.sqrt(squares)
        for k in range(n):
            x[k] *= inverse_norm
        lengths[i] = total_deviation / inverse_norm


def _compute_correlation_tall(values: Any) -> tuple[Array, Array, Array]:
    """Return S, the means and the norms. Rows are read in chunks, so that ``values`` is never copied or densified."""
    n, p = values.shape
    values = values.tocsr() if issparse(values) else values
    # Shifting by the first sample avoids cancellation when the mean is far larger than the standard deviation.
    origin = to_dense(values[:1])[0].astype(np.float64)
    with np.errstate(all="ignore"), progress.track_stage("correlating all pairs"):
        very_sparse = issparse(values) and np.square(np.diff(values.indptr) / p).mean() < 1e-3
        if very_sparse and values.count_nonzero(axis=0).max() < n / 2:
            values, origin = values.astype(np.float64), np.zeros(p)
            products, sums = (values.T @ values).toarray(order="C"), np.ravel(values.sum(axis=0))
        else:
            products, sums = _compute_shifted_products(values, origin)
        lengths = np.sqrt(np.maximum(products.diagonal() - sums * sums / n, 0))
        lengths[lengths <= _RELATIVE_EPSILON * np.sqrt(n) * abs(origin)] = 0
        for start in range(0, p, 64):  # In strips, so that there is no second p x p matrix.
            strip = slice(start, start + 64)
            products[strip] = (products[strip] - np.outer(sums[strip], sums) / n) / np.outer(lengths[strip], lengths)
    np.fill_diagonal(products, 1.0)
    return products, origin + sums / n, lengths


def _compute_shifted_products(values: Any, origin: Array) -> tuple[Array, Array]:
    n, p = values.shape
    rows = max(CHUNK_ROWS, 2**18 // p)
    order: Any = "F" if isinstance(values, np.ndarray) and values.flags.f_contiguous else "C"
    products, sums, buffer = np.zeros((p, p)), np.zeros(p), np.empty((min(rows, n), p), order=order)
    for start in range(0, n, rows):
        chunk = buffer[: min(rows, n - start)]

        def shift(a: int, b: int, start: int = start, chunk: Array = chunk) -> None:
            source = values[start + a : start + b]
            with np.errstate(all="ignore"):
                np.subtract(to_dense(source), origin, out=chunk[a:b])

        threads.split_range(shift, len(chunk), 0.5 * chunk.size)
        compute_cross_product(chunk.T, add_to=products)
        sums += np.ones(len(chunk)) @ chunk
        progress.report_fraction((start + len(chunk)) / n)
    return products, sums
