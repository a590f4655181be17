"""Multi-threaded NumPy operations on long vectors. Run serially, they would dominate a large job on many cores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array

_CHUNK_SIZE = 2**16  # Small enough that temporaries stay in one core's cache.
_MAX_BUCKETS, _SAMPLES_PER_BUCKET = 256, 32  # A bucket index fits in uint8.


def map_chunks(function: Callable[..., Any], *vectors: Array) -> Any:
    """Apply an elementwise ``function`` to chunks of ``vectors``. It returns a vector or a tuple of vectors."""
    if len(vectors[0]) <= _CHUNK_SIZE:
        return function(*vectors)
    starts = range(0, len(vectors[0]), _CHUNK_SIZE)
    return _map_and_concatenate(
        lambda start: function(*(vector[start : start + _CHUNK_SIZE] for vector in vectors)), starts
    )


def map_buckets(function: Callable[[Array], Any], values: Array) -> Any:
    """Partition ``values`` into ascending buckets, and concatenate ``function(indices)`` of each.

    Equal values are in the same bucket.
    """
    n_buckets = min(len(values) // _CHUNK_SIZE, _MAX_BUCKETS)
    if n_buckets < 2:
        return function(np.arange(len(values)))
    splitters = np.sort(values[np.random.default_rng(0).integers(len(values), size=n_buckets * _SAMPLES_PER_BUCKET)])
    splitters = splitters[_SAMPLES_PER_BUCKET::_SAMPLES_PER_BUCKET]

    def partition_chunk(start: int) -> list[Array]:
        buckets = splitters.searchsorted(values[start : start + size], "right").astype(np.uint8)
        return np.split(start + buckets.argsort(kind="stable"), np.bincount(buckets, minlength=n_buckets).cumsum()[:-1])

    size = 8 * _CHUNK_SIZE
    groups = list(zip(*threads.parallel_map(partition_chunk, range(0, len(values), size)), strict=True))
    return _map_and_concatenate(
        lambda group: function(np.concatenate(group)), [group for group in groups if any(map(len, group))]
    )


def argsort(values: Array) -> Array:
    """Return an unstable argsort, whose order of ties does not depend on the number of threads."""
    if len(values) < 8 * _CHUNK_SIZE:  # The vector fits in cache, where a serial sort is faster.
        return values.argsort()
    return map_buckets(lambda indices: indices[values[indices].argsort()], values)


def lexsort(keys: Any) -> Array:
    """Return ``np.lexsort(keys)``: stable, with the last key as the primary one."""
    return map_buckets(lambda indices: indices[np.lexsort([key[indices] for key in keys])], keys[-1])


def _map_and_concatenate(function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    results = threads.parallel_map(function, items)
    if isinstance(results[0], tuple):
        return tuple(threads.parallel_map(np.concatenate, list(zip(*results, strict=True))))
    return np.concatenate(results)
