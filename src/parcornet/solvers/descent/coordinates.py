"""Operations on one coefficient of the working set: its gradient, its minimiser and its update."""

import numpy as np

from parcornet.compute.jit import inlined
from parcornet.compute.simd import LANES, add_lanes
from parcornet.compute.vectors import add_scaled, dot
from parcornet.solvers.descent.working_set import GROUPS, PRODUCT_INDEX, ROW, STATE, WIDE, WorkingSet


@inlined
def soft_threshold(value: float, threshold: float) -> float:
    excess = abs(value) - threshold
    return np.copysign(excess if excess > 0 else 0.0, value)


@inlined
def compute_gradient(working: WorkingSet, k: int) -> float:
    """Return the derivative of the squared residuals with respect to coefficient ``k``."""
    total = 0.0
    for side in range(2):
        end = working.ends[k, side]
        if end[GROUPS] == WIDE and not working.wide_dense:
            total += working.weights[k, side] * dot(working.wide_rows[end[ROW]], working.state[end[STATE] :])
        else:
            total += working.weights[k, side] * working.state[end[PRODUCT_INDEX]]
    return total


@inlined
def set_coefficient(working: WorkingSet, k: int, value: float) -> None:
    """Set coefficient ``k`` to ``value``, and update the state of its two nodes."""
    step = value - working.theta[k]
    if step == 0:
        return
    working.theta[k] = value
    for side in range(2):
        end = working.ends[k, side]
        change, state, row = step * working.ratios[k, side], np.int64(end[STATE]), np.int64(end[ROW])
        if end[GROUPS] == WIDE:
            add_scaled(working.state[state:], change, working.wide_rows[row])
        else:
            for group in range(np.int64(end[GROUPS])):
                add_lanes(working.state, state + group * LANES, working.blocks, (row + group) * LANES, change)


@inlined
def solve_coordinate(working: WorkingSet, k: int) -> float:
    """Return the value of coefficient ``k`` that minimises the objective with the others fixed."""
    curvature = working.curvatures[k]
    linear_term = curvature * working.theta[k] - compute_gradient(working, k)
    if working.diagonal[k]:
        return (linear_term + np.sqrt(linear_term * linear_term + 4 * curvature)) / (2 * curvature)
    return soft_threshold(linear_term, working.penalties[k]) * (1 / (curvature * (1 + working.ridge)))
