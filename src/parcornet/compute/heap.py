"""Returning freed memory to the operating system."""

import ctypes
import sys

import pyarrow as pa

_MIN_CELLS = 2**22  # For a smaller table, the memory released is not worth the few milliseconds.


def release_free_memory(n_cells: int) -> None:
    """Release the free blocks that Arrow and glibc retain after work on ``n_cells``. Large arrays cannot reuse them."""
    if n_cells > _MIN_CELLS:
        pa.default_memory_pool().release_unused()
        if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
            library.malloc_trim(0)
