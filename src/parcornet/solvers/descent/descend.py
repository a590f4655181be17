"""Descent on the working set, one *active set* at a time: the support, and the zeros with the largest gradients.

Usually the whole working set is active, and one run of shooting converges. But with highly correlated variables, most
coefficients stay at zero, just below the penalty. Sweeping those wastes time, and among near-duplicates it would spread
the support over all of them, making it too large for Newton's method.
"""

from typing import NamedTuple

import numpy as np

from parcornet import progress
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, count_degrees
from parcornet.solvers.descent import newton
from parcornet.solvers.descent.admission import select_steepest
from parcornet.solvers.descent.shooting import run_shooting
from parcornet.solvers.problem import Problem

COARSE_TOLERANCE = 2e-5  # At or above this tolerance, the exact support need not be determined.
# While pairs still enter, the tolerance is this fraction of their worst violation.
INEXACT_TOLERANCE_RATIO = 0.03
_MIN_SWEEP_LIMIT = 128  # The minimum number of sweeps before the active set is reduced.
_MAX_ZERO_RATIO = 3  # With more zeros than this per non-zero coefficient, the active set starts reduced.

# Degree weights are discontinuous in the support. So an exact solve continues while the support is uncertain, down to
# this fraction of the tolerance, and for at most this many more runs.
_REFINEMENT_RATIO, _MAX_REFINEMENT_RUNS = 1e-4, 2


class Descent(NamedTuple):
    theta: Array
    slack: Array
    """The penalty minus the gradient's magnitude. It is 0 on the support."""
    violation: float
    sweeps: int


def solve_working_set(problem: Problem, start: Pairs, tol: float, max_sweeps: int, is_exact: bool) -> Descent:
    """Minimise over the coefficients in ``start``, until no optimality condition is violated by more than ``tol``."""
    keys, theta, p = start.keys, start.values.copy(), problem.variables.p
    if len(keys) == 0:
        return Descent(theta, theta, 0.0, 0)
    min_tol = max(tol * _REFINEMENT_RATIO, min(tol, 1e-13)) if is_exact and tol < COARSE_TOLERANCE else tol
    ill_conditioned = newton.find_near_duplicates(problem, keys)
    is_mostly_zero = np.count_nonzero(theta == 0) > _MAX_ZERO_RATIO * max(int(np.count_nonzero(theta)), 2 * p)
    active = (theta != 0) | ~(is_mostly_zero | newton.mask_incident_pairs(problem, keys, ill_conditioned))
    excess, current_tol = np.zeros(len(keys)), tol
    if not active.all():
        excess[~active] = _compute_inactive_excess(problem, start, active)
        current_tol = max(tol, INEXACT_TOLERANCE_RATIO * excess.max())
        active |= _select_entering(problem, start, np.where(active, -np.inf, excess), ill_conditioned, tol)
    sweeps, refinement_runs = 0, _MAX_REFINEMENT_RUNS
    while True:
        threads.raise_if_cancelled()
        if ill_conditioned.any():
            theta[active], solved = newton.solve_ill_conditioned(
                problem, Pairs(keys, theta).where(active), ill_conditioned
            )
            active[active] = (theta[active] != 0) | ~solved
        sweep_limit = min(max(_MIN_SWEEP_LIMIT, sweeps // 2), max_sweeps - sweeps)
        run = run_shooting(
            problem,
            Pairs(keys, theta).where(active),
            current_tol,
            min_tol if current_tol == tol else current_tol,
            sweep_limit,
        )
        theta[active], excess[active], sweeps = run.theta, run.excess, sweeps + run.sweeps
        active_violation = run.excess.max(initial=0.0)
        if active_violation > current_tol and sweeps < max_sweeps:
            ill_conditioned |= newton.find_stalled_nodes(
                problem, keys[active], run.unconverged, sweeps, bool(ill_conditioned.any())
            )
            excess[~active] = -np.inf  # Defer the inactive coefficients.
            progress.report_fraction(None)
        else:
            excess[~active] = _compute_inactive_excess(problem, Pairs(keys, theta), active)
            violation, inactive_violation = float(excess.max(initial=0.0)), excess[~active].max(initial=0.0)
            is_support_certain = (
                current_tol == tol
                and not run.unconverged.any()
                and inactive_violation <= max(min_tol, active_violation)
            )
            refinement_runs -= violation <= tol
            if (
                is_support_certain
                or refinement_runs < 0
                or (violation <= tol and ill_conditioned.any())
                or sweeps >= max_sweeps
            ):
                return Descent(theta, np.maximum(-excess, 0), violation, sweeps)
            current_tol = max(tol, INEXACT_TOLERANCE_RATIO * inactive_violation)
        active = (theta != 0) | _select_entering(problem, Pairs(keys, theta), excess, ill_conditioned, tol)


def _compute_inactive_excess(problem: Problem, coefficients: Pairs, active: Array) -> Array:
    """Return the gradient's excess over the penalty, for the coefficients outside ``active``."""
    if active.all():
        return np.empty(0)
    rest, gradient = coefficients.keys[~active], problem.compute_gradient(coefficients.where(active))
    return abs(gradient.evaluate(problem.variables, rest)) * problem.penalty.get_pair_factors(
        rest
    ) - problem.penalty.get_values(rest)


def _select_entering(problem: Problem, coefficients: Pairs, excess: Array, ill_conditioned: Array, tol: float) -> Array:
    """Return a mask of the zeros that become active. Fewer enter at ill-conditioned nodes, where each is costly."""
    at_zero = coefficients.values == 0
    threshold = np.where(
        newton.mask_incident_pairs(problem, coefficients.keys, ill_conditioned),
        tol,
        -0.1 * excess[at_zero].max(initial=0.0),
    )
    entering = at_zero & (excess > threshold)
    quotas = 1 + count_degrees(coefficients.keys[~at_zero], len(ill_conditioned)) // 2
    entering[entering] = select_steepest(
        problem, Pairs(coefficients.keys, excess).where(entering), quotas, ill_conditioned
    )
    return entering
