"""Array helpers for kernels. This module does not import Numba."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array = NDArray[Any]


def allocate_aligned(size: int, dtype: type) -> Array:
    """Return an uninitialised vector aligned to 64 bytes, so that no SIMD load straddles two cache lines."""
    itemsize = np.dtype(dtype).itemsize
    buffer: Array = np.empty(size + 64 // itemsize, dtype)
    start = -buffer.__array_interface__["data"][0] % 64 // itemsize
    return buffer[start : start + size]


def get_csr_arrays(matrix: csr_array) -> tuple[Array, Array, Array]:
    """Return ``indptr``, ``indices`` and ``data``, with int64 indices so that each kernel is compiled once."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int64, copy=False), matrix.data
