"""Active-shooting: solve on a working set, add the pairs that violate the KKT conditions, and repeat."""

from typing import NamedTuple

import numpy as np

from parcornet.core import limits
from parcornet.core.pairs import Pairs, count_degrees
from parcornet.solvers.all_pairs.bounds import CANDIDATE_MARGIN, Bounds, check_optimality
from parcornet.solvers.descent.admission import select_steepest
from parcornet.solvers.descent.descend import COARSE_TOLERANCE, INEXACT_TOLERANCE_RATIO, solve_working_set
from parcornet.solvers.problem import Problem

_STABLE_FRACTION = 0.1  # The working set is stable once the violators are at most this fraction of it.
_BASE_QUOTA = 6  # Pairs that each node may add per iteration, beyond its degree.


class Solution(NamedTuple):
    coefficients: Pairs
    """The working set, zeros included."""
    bounds: Bounds | None
    violation: float
    """The worst violation of the optimality conditions, over all pairs."""
    sweeps: int


def solve(problem: Problem, warm: Solution | None, tol: float, max_sweeps: int) -> Solution:
    """Return the optimum of ``problem``. The warm start ``warm`` affects only the running time."""
    alpha, p = problem.penalty.alpha, problem.variables.p
    working, bounds = (warm.coefficients, warm.bounds) if warm else (problem.get_empty_solution(), None)
    sweeps, inexact_tol, is_stable = 0, 0.005 * alpha, False
    while True:
        # A small working set is cheaper to solve exactly than to check again.
        is_exact = is_stable or tol >= COARSE_TOLERANCE or len(working.keys) < 1.5 * p
        step = solve_working_set(
            problem, working, tol if is_exact else max(tol, inexact_tol), max_sweeps - sweeps, is_exact
        )
        sweeps += step.sweeps
        # Pruning stops once the set is stable, so that no pair can cycle in and out.
        working = Pairs(working.keys, step.theta).where(is_stable | (step.slack <= 3 * CANDIDATE_MARGIN * alpha))
        candidates, is_complete, bounds = check_optimality(problem, working, bounds, tol)
        outside_violation = float(candidates.values.max(initial=0.0))
        if (is_exact and is_complete and outside_violation <= tol) or sweeps >= max_sweeps:
            return Solution(
                working,
                bounds,
                max(step.violation, outside_violation, 0.0 if is_complete else CANDIDATE_MARGIN * alpha),
                sweeps,
            )
        is_stable = bool(np.count_nonzero(candidates.values > tol) <= _STABLE_FRACTION * len(working.keys))
        # Otherwise rounding leaves the near-violators undecided, and all are needed.
        if is_complete or outside_violation > tol:
            candidates = _select_admitted(problem, _select_violators_and_nearest(candidates, p), working)
        working, inexact_tol = working | Pairs.from_keys(candidates.keys), INEXACT_TOLERANCE_RATIO * outside_violation
        limits.check_growth(len(working.keys), problem.variables.n_samples, p, alpha)


def _select_violators_and_nearest(candidates: Pairs, max_count: int) -> Pairs:
    """Return the violators and ``max_count`` near-violators.

    Adding near-violators can save a scan, but under one strong factor nearly all pairs are near-violators.
    """
    others = candidates.values[candidates.values <= 0]
    return (
        candidates.where(candidates.values >= np.partition(others, -max_count)[-max_count])
        if len(others) > max_count
        else candidates
    )


def _select_admitted(problem: Problem, candidates: Pairs, working: Pairs) -> Pairs:
    """Return the candidates with the largest violations, up to a quota per node."""
    p = problem.variables.p
    if len(candidates.keys) <= p:
        return candidates
    quotas = _BASE_QUOTA + count_degrees(working.support().keys, p)
    return candidates.where(select_steepest(problem, candidates, quotas, np.zeros(p, bool)))
