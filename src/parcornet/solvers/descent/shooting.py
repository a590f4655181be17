"""Shooting (cyclic coordinate descent) with Anderson extrapolation, on one connected component at a time."""

from typing import NamedTuple

import numpy as np

from parcornet import progress
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.compute.jit import inlined, kernel
from parcornet.compute.vectors import add_scaled, dot
from parcornet.core.pairs import Pairs
from parcornet.solvers.descent.coordinates import compute_gradient, set_coefficient, solve_coordinate
from parcornet.solvers.descent.working_set import WorkingSet, build_working_set
from parcornet.solvers.problem import Problem

ANDERSON_DEPTH = 8  # Sweeps between extrapolations.
_BACKTRACK_FACTORS = (0.3, 0.1, 0.0)  # The fraction of the remaining extrapolation that each backtrack keeps.
_SUPPORT_MARGIN = 20.0  # A coefficient within this many violations of entering or leaving is uncertain.
_NANOSECONDS_PER_CALL = 2e8  # Ctrl-C is noticed between calls.


class ShootingResult(NamedTuple):
    """The state of each coefficient after coordinate descent."""

    theta: Array
    excess: Array
    """The KKT violation, or if negative, the distance from entering the support."""
    unconverged: Array
    """Whether its component reached the sweep limit."""
    sweeps: int


class History(NamedTuple):
    """Per-coefficient state of Anderson extrapolation."""

    steps: Array
    """Its step in each sweep since the last extrapolation."""
    anchor: Array
    """Its value before the last extrapolation."""
    target: Array
    """The value that it is set to before the next sweep."""
    gradients: Array
    excess: Array


class StoppingState(NamedTuple):
    """The stopping criteria, and each component's progress."""

    tol: float
    min_tol: float
    """The tolerance that replaces ``tol`` while the support is uncertain."""
    max_sweeps: int
    sweeps: Array
    done: Array


def run_shooting(problem: Problem, start: Pairs, tol: float, min_tol: float, max_sweeps: int) -> ShootingResult:
    """Minimise over the coefficients in ``start``. Threads take whole components, so the result is deterministic."""
    size = len(start.keys)
    if size == 0:
        return ShootingResult(start.values, start.values, np.zeros(0, bool), 0)
    working, (order, starts) = build_working_set(problem, start)
    anchor, gradients, excess = np.empty((3, size))
    history, sizes = (
        History(np.empty((ANDERSON_DEPTH, size)), anchor, start.values[order], gradients, excess),
        np.diff(starts),
    )
    stopping = StoppingState(float(tol), float(min_tol), 0, np.zeros(len(sizes), np.int64), np.zeros(len(sizes), bool))
    # Nanoseconds per update.
    cost = 10 + (len(working.blocks) / size + len(working.state) / problem.variables.p) / 4
    batch = ANDERSON_DEPTH * max(2, int(_NANOSECONDS_PER_CALL / (cost * size) / ANDERSON_DEPTH))

    def solve_range(first: int, stop: int) -> None:
        assigned = components[slice(*np.searchsorted(ends, (first, stop), "right"))]
        _solve_components(working, history, stopping, starts, assigned, np.empty((ANDERSON_DEPTH, ANDERSON_DEPTH + 1)))

    while True:
        stopping, components = (
            stopping._replace(max_sweeps=int(min(stopping.max_sweeps + batch, max_sweeps))),
            np.flatnonzero(~stopping.done),
        )
        ends = np.cumsum(sizes[components])
        threads.split_range(solve_range, ends[-1], 5 * cost * (ends[-1] - sizes[components].max()))
        if stopping.done.all() or stopping.max_sweeps >= max_sweeps:
            break
        progress.report_fraction(None)
        threads.raise_if_cancelled()
    inverse_order = np.empty_like(order)
    inverse_order[order] = np.arange(size)
    return ShootingResult(
        working.theta[inverse_order],
        excess[inverse_order],
        np.repeat(~stopping.done, sizes)[inverse_order],
        int(stopping.sweeps.max()),
    )


@kernel
def _solve_components(
    working: WorkingSet, history: History, stopping: StoppingState, starts: Array, components: Array, system: Array
) -> None:
    """Solve each component separately, so that a slow one does not prolong the sweeps of the others."""
    for component in components:
        first, stop = starts[component], starts[component + 1]
        span, n_backtracks = range(np.uint64(first), np.uint64(stop)), len(_BACKTRACK_FACTORS)
        while True:
            # 1. Move to the target, and backtrack while an extrapolation has raised the objective.
            for k in span:
                set_coefficient(working, k, history.target[k])
            if n_backtracks < len(_BACKTRACK_FACTORS) and not _compute_objective_change(working, history, span) <= 0:
                for k in span:
                    history.target[k] = history.anchor[k] + _BACKTRACK_FACTORS[n_backtracks] * (
                        working.theta[k] - history.anchor[k]
                    )
                n_backtracks += 1
                continue

            # 2. Sweep DEPTH times, or until the steps are negligible.
            n_sweeps, is_moving = 0, True
            while is_moving and n_sweeps < ANDERSON_DEPTH:
                largest = _sweep(working, span, history.steps[n_sweeps])
                n_sweeps += 1
                stopping.sweeps[component] += 1
                is_moving = largest > stopping.min_tol and stopping.sweeps[component] < stopping.max_sweeps

            # 3. Stop if the optimality conditions hold.
            violation, nearest = _check_optimality(working, history, span)
            stopping.done[component] = violation <= stopping.min_tol or (
                violation <= stopping.tol and violation * _SUPPORT_MARGIN < nearest
            )
            if stopping.done[component] or stopping.sweeps[component] >= stopping.max_sweeps:
                break

            # 4. Extrapolate from those sweeps. A coefficient that would change sign is clipped to zero.
            n_backtracks = len(_BACKTRACK_FACTORS)
            if n_sweeps == ANDERSON_DEPTH and _extrapolate(
                history.steps, first, stop, system, history.target[first:stop]
            ):
                n_backtracks = 0
                for k in span:
                    if history.target[k] * history.anchor[k] <= 0 and not working.diagonal[k]:
                        history.target[k] = 0.0


@inlined
def _sweep(working: WorkingSet, span: range, steps: Array) -> float:
    """Minimise over each coefficient in turn. Returns the largest step, on the scale of the gradient."""
    largest = 0.0
    for k in span:
        value = solve_coordinate(working, k)
        steps[k] = value - working.theta[k]
        size = abs(steps[k]) * working.curvatures[k]
        largest = size if size > largest else largest
        set_coefficient(working, k, value)
    return largest


@inlined
def _check_optimality(working: WorkingSet, history: History, span: range) -> tuple[float, float]:
    """Return the worst KKT violation, and the smallest distance of a coefficient from entering or leaving."""
    worst, nearest = 0.0, np.inf
    for k in span:
        theta, curvature, penalty = working.theta[k], working.curvatures[k], working.penalties[k]
        history.anchor[k] = history.target[k] = theta
        squares = history.gradients[k] = compute_gradient(working, k)
        smooth = squares - 1 / theta if working.diagonal[k] else squares + working.ridge * curvature * theta
        excess = history.excess[k] = abs(smooth) - penalty if theta == 0 else abs(smooth + np.copysign(penalty, theta))
        distance = abs(excess) if theta == 0 else curvature * abs(theta)
        worst = np.inf if np.isnan(excess) else max(worst, excess)
        nearest = distance if distance < nearest else nearest
    return worst, nearest


@inlined
def _compute_objective_change(working: WorkingSet, history: History, span: range) -> float:
    """Return the change in the objective since the anchor. The trapezoid rule is exact for its quadratic part."""
    change = 0.0
    for k in span:
        old, new = history.anchor[k], working.theta[k]
        change += 0.5 * (new - old) * (history.gradients[k] + compute_gradient(working, k))
        if working.diagonal[k]:
            change -= np.log1p((new - old) / old) if new > 0 else -np.inf
        else:
            change += working.penalties[k] * (abs(new) - abs(old))
            change += 0.5 * working.ridge * working.curvatures[k] * (new - old) * (new + old)
    return change


@inlined
def _extrapolate(steps: Array, first: int, stop: int, system: Array, point: Array) -> bool:
    """Move ``point`` to the affine combination of iterates with the shortest step. Returns False if singular."""
    for a in range(ANDERSON_DEPTH):
        for b in range(a + 1):
            system[a, b] = system[b, a] = dot(steps[a, first:stop], steps[b, first:stop])
        system[a, a] *= 1 + 1e-10
        system[a, ANDERSON_DEPTH] = 1.0
    for a in range(len(system)):  # Gauss-Jordan. The matrix is positive definite, so it needs no pivoting.
        for b in range(len(system)):
            if b != a:
                add_scaled(system[b], -system[b, a] / system[a, a], system[a])
    total = 0.0
    for a in range(len(system)):
        weight = system[a, ANDERSON_DEPTH] / system[a, a]
        system[a, ANDERSON_DEPTH] = total  # The weight of the iterates that came before step a.
        total += weight
    if not (np.isfinite(total) and total != 0):
        return False
    for a in range(1, len(system)):
        add_scaled(point, -system[a, ANDERSON_DEPTH] / total, steps[a, first:stop])
    return True
