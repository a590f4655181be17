"""Connected components by union-find. Each component is an independent problem."""

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.compute.jit import inlined, kernel


def label_components(rows: Array, columns: Array, p: int) -> Array:
    """Return the component label of each of ``p`` nodes. A label is the index of a node in the component."""
    labels = np.arange(p)
    merge_components(rows, columns, labels)
    return labels


def group_into_batches(labels: Array, size: int) -> list[Array]:
    """Return the indices of each label, most frequent first. Rare labels are batched to about ``size`` indices."""
    order = np.lexsort((labels, -np.bincount(labels)[labels]))
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    cuts = starts[np.diff(starts // size, prepend=-1) > 0]
    return [np.sort(batch) for batch in np.split(order, cuts)[1:]]


@inlined
def _find_root(parents: Array, i: int) -> int:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@kernel
def merge_components(rows: Array, columns: Array, parents: Array) -> None:
    """Update the labels ``parents`` from ``label_components`` with more links."""
    for k in range(len(rows)):
        parents[_find_root(parents, columns[k])] = _find_root(parents, rows[k])
    for i in range(len(parents)):
        parents[i] = _find_root(parents, i)
