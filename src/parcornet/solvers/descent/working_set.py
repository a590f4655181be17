"""The working set laid out for coordinate descent.

Each node keeps ``x_j . r_i`` for its few neighbours ``j`` in the working set. With their small Gram block at hand,
reading a gradient costs nothing and moving a coefficient costs the two degrees instead of 2n. A node with too many
neighbours for that is *wide*: it keeps ``r_i`` itself, or ``X' r_i`` where only S is known.

A coefficient has two *ends*, one in each regression that holds it. An end that does not exist has weight 0.
"""

from typing import NamedTuple

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array, allocate_aligned
from parcornet.compute.jit import kernel
from parcornet.compute.simd import LANES
from parcornet.compute.vectors import dot
from parcornet.core.pairs import Pairs, split_keys
from parcornet.solvers.descent.components import label_components
from parcornet.solvers.problem import Problem

# Columns of WorkingSet.ends.
STATE, PRODUCT_INDEX, ROW, GROUPS = range(4)
WIDE = np.iinfo(np.uint32).max

_MAX_BLOCK_ENTRIES = 2**25
_LENGTH_CLASSES = 8  # Ends are classified by their length in SIMD groups, up to this many.


class Schedule(NamedTuple):
    order: Array
    """The coefficients in the order of a sweep, one connected component after another."""
    starts: Array
    """The offset of each component in that order, followed by the total length."""


class WorkingSet(NamedTuple):
    theta: Array
    penalties: Array
    curvatures: Array
    diagonal: Array
    """Whether each coefficient is a ``theta_ii``."""
    ridge: float
    ratios: Array
    """``s_j / s_i`` for each end."""
    weights: Array
    """``w_i s_j / s_i`` for each end."""
    ends: Array
    """For each end: where its node's state starts and where ``x_j . r_i`` is in it, then the start and length of its
    row of the Gram block, counted in groups of lanes. A wide node's end has ``j`` for the row."""
    state: Array
    blocks: Array
    wide_rows: Array
    wide_dense: bool


def build_working_set(problem: Problem, start: Pairs) -> tuple[WorkingSet, Schedule]:
    """Return the working set at ``theta = 0``, in the order of its schedule, and the schedule."""
    variables, p, size = problem.variables, problem.variables.p, len(start.keys)
    rows, columns = split_keys(start.keys, p)
    counts = np.bincount(np.append(rows, columns[rows != columns]) if problem.shared else rows, minlength=p)
    wide_rows = variables.matrix if variables.columns is None else variables.columns
    wide = _find_wide_nodes(counts, wide_rows.shape[1])
    groups = -(-np.where(wide, wide_rows.shape[1], counts) // LANES) * (counts > 0)
    states = LANES * (np.cumsum(groups) - groups)
    schedule = _schedule(rows, columns if problem.shared else rows, start.values, groups)
    order = schedule.order
    working = WorkingSet(
        theta=np.zeros(size),
        penalties=problem.penalty.get_values(start.keys)[order],
        curvatures=np.empty(size),
        diagonal=np.empty(size, np.bool_),
        ridge=float(problem.ridge),
        ratios=np.zeros((size, 2)),
        weights=np.zeros((size, 2)),
        ends=np.zeros((size, 2, 4), np.uint32),
        state=allocate_aligned(LANES * int(groups.sum()), np.float64),
        blocks=allocate_aligned(LANES * int(groups @ (counts * ~wide)), np.float64),
        wide_rows=wide_rows,
        wide_dense=variables.columns is None,
    )
    slots = np.append(0, np.cumsum(counts))
    neighbours, block_rows = np.empty(slots[-1], np.int64), np.empty(slots[-1], np.int64)
    _index_endpoints(working, rows[order], columns[order], problem.shared, problem.scales, problem.weights,
          wide, states, groups, slots, slots.copy(), neighbours, block_rows)  # fmt: skip
    diagonal_value = 0.0 if problem.free_diagonal else 1.0
    threads.split_range(
        lambda a, b: _fill_gram_blocks(working, variables.matrix, variables.dense, diagonal_value,
                           wide, states, groups, slots, neighbours, block_rows, a, b),
        p,
        len(working.blocks) * variables.product_cost / 2,
    )  # fmt: skip
    return working, schedule


def _schedule(rows: Array, columns: Array, theta: Array, lengths: Array) -> Schedule:
    """Group similar coefficients within each component. Predictable branches halve the time of a sweep."""
    size, components, lengths = (
        len(rows),
        label_components(rows, columns, len(lengths))[rows],
        np.minimum(lengths, _LENGTH_CLASSES - 1),
    )
    classes = (theta != 0) * (lengths[rows] * _LENGTH_CLASSES + lengths[columns])
    order = (
        np.sort((components * _LENGTH_CLASSES**2 + classes) * size + np.arange(size)) % size
    )  # A stable argsort, but faster.
    sizes = np.bincount(components)
    return Schedule(order, np.append(0, np.cumsum(sizes[sizes > 0])))


def _find_wide_nodes(counts: Array, width: int) -> Array:
    """Return a mask of the nodes whose block is slower than a whole row, or does not fit the memory budget."""
    limit = width
    budget = max(_MAX_BLOCK_ENTRIES, 128 * len(counts))
    if counts @ counts > budget:
        ascending = np.sort(counts)
        limit = min(limit, ascending[np.argmax(np.cumsum(ascending**2) > budget)] - 1)
    return counts > limit


@kernel
def _index_endpoints(
    working: WorkingSet,
    rows: Array,
    columns: Array,
    shared: bool,
    scales: Array,
    weights: Array,
    wide: Array,
    states: Array,
    groups: Array,
    slots: Array,
    next_slots: Array,
    neighbours: Array,
    block_rows: Array,
) -> None:
    """Fill ``working.ends``. Gram rows are laid out in sweep order, so that a sweep reads memory sequentially."""
    row = 0
    for k in range(len(rows)):
        i, j = rows[k], columns[k]
        working.diagonal[k] = i == j
        curvature = 0.0
        for side in range(2 if shared and i != j else 1):
            ratio = scales[j] / scales[i]
            working.ratios[k, side], working.weights[k, side] = ratio, weights[i] * ratio
            curvature += weights[i] * ratio * ratio
            slot = next_slots[i]
            next_slots[i] += 1
            neighbours[slot], block_rows[slot] = j, row * LANES
            end = working.ends[k, side]
            end[STATE] = states[i]
            if wide[i]:
                end[PRODUCT_INDEX], end[ROW], end[GROUPS] = states[i] + j, j, WIDE
            else:
                end[PRODUCT_INDEX], end[ROW], end[GROUPS] = states[i] + slot - slots[i], row, groups[i]
                row += groups[i]
            i, j = j, i
        working.curvatures[k] = curvature


@kernel
def _fill_gram_blocks(
    working: WorkingSet,
    matrix: Array,
    dense: bool,
    diagonal_value: float,
    wide: Array,
    states: Array,
    groups: Array,
    slots: Array,
    neighbours: Array,
    block_rows: Array,
    first: int,
    stop: int,
) -> None:
    """Compute the Gram blocks, and each node's state for ``r_i = own * x_i``."""
    for i in range(first, stop):
        state = working.state[states[i] : states[i] + LANES * groups[i]]
        node_neighbours, starts = neighbours[slots[i] : slots[i + 1]], block_rows[slots[i] : slots[i + 1]]
        for a in range(len(state)):
            state[a] = 0.0
        if wide[i]:
            for a in range(working.wide_rows.shape[1]):
                state[a] = diagonal_value * working.wide_rows[i, a]
            continue
        for a in range(len(node_neighbours)):
            x = matrix[node_neighbours[a]]
            state[a] = diagonal_value * (x[i] if dense else dot(x, matrix[i]))
            for b in range(a + 1):
                product = x[np.uint64(node_neighbours[b])] if dense else dot(x, matrix[node_neighbours[b]])
                working.blocks[np.uint64(starts[a] + b)] = working.blocks[np.uint64(starts[b] + a)] = product
            for b in range(len(node_neighbours), len(state)):
                working.blocks[np.uint64(starts[a] + b)] = 0.0
