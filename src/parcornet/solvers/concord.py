"""CONCORD (Khare, Oh and Rajaratnam, 2015), the jointly convex relative of SPACE. Minimise, over symmetric K,

-sum_i log K_ii + 1/2 tr(K S K) + alpha sum_{i<j} |K_ij|
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core.penalty import Penalty
from parcornet.solvers.active_shooting import solve
from parcornet.solvers.base import KKT_MEASURE, Fit, build_fit_from_precision
from parcornet.solvers.problem import Problem
from parcornet.solvers.space import shared_spread
from parcornet.solvers.variables import Variables


@dataclass(frozen=True)
class ConcordSolver:
    tol: float = 1e-6
    max_iter: int = 20_000

    measure: ClassVar[str] = KKT_MEASURE
    alpha_per_correlation: ClassVar[float] = 2.0

    def fit(self, variables: Variables, penalty: Penalty, warm: Fit | None = None) -> Fit:
        ones = np.ones(variables.p)
        problem = Problem(variables, penalty, ones, ones, free_diagonal=True)
        solution = solve(problem, warm.warm if warm else None, self.tol, self.max_iter)
        upper = solution.coefficients.support()
        return build_fit_from_precision(variables, penalty.alpha, upper, solution.violation, solution.sweeps, solution)

    def null_spread(self, fit: Fit, cosines: Array, i: Array, j: Array) -> Array:
        return shared_spread(fit, cosines, i, j)
