"""Operations on vectors, for kernels."""

from parcornet.compute.arrays import Array
from parcornet.compute.jit import inlined


@inlined
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@inlined
def add_scaled(target: Array, factor: float, source: Array) -> None:
    for k in range(len(source)):
        target[k] += factor * source[k]


@inlined
def combine_rows(matrix: Array, starts: Array, indices: Array, values: Array, i: int, out: Array) -> None:
    """Set ``out`` to row ``i`` of the CSR matrix ``(starts, indices, values)`` times ``matrix``."""
    for k in range(len(out)):
        out[k] = 0
    for entry in range(starts[i], starts[i + 1]):
        add_scaled(out, values[entry], matrix[indices[entry]])
