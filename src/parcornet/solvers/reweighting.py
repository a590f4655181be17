"""Non-convex penalties by local linear approximation: a few reweighted lassos (Zou and Li, 2008)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs
from parcornet.core.penalty import Penalty
from parcornet.solvers.base import Fit, Solver, compute_min_search_alpha
from parcornet.solvers.variables import Variables

# Each penalty's derivative relative to the lasso's, against |rho| in units of the correlation that alpha thresholds.
SLOPES: dict[str, Callable[[Array], Array]] = {
    "adaptive": lambda magnitude: 1 / (1 + magnitude),
    "mcp": lambda magnitude: np.maximum(1 - magnitude / 3, 0),
    "scad": lambda magnitude: np.clip((3.7 - magnitude) / 2.7, 0, 1),
}
_REWEIGHTING_STEPS = 2


@dataclass(frozen=True)
class ReweightedSolver:
    solver: Solver
    shape: str

    tol = property(lambda self: self.solver.tol)
    measure = property(lambda self: self.solver.measure)
    alpha_per_correlation = property(lambda self: self.solver.alpha_per_correlation)

    def fit(self, variables: Variables, penalty: Penalty, warm: Fit | None = None) -> Fit:
        fits = [self.solver.fit(variables, penalty, warm.warm if warm else None)]
        for _ in range(_REWEIGHTING_STEPS):
            edges = fits[-1].edges
            slopes = SLOPES[self.shape](abs(edges.values) * self.alpha_per_correlation / penalty.alpha)
            multipliers = penalty.multipliers | Pairs(
                edges.keys, slopes * penalty.multipliers.get_values(edges.keys, 1.0)
            )
            fits.append(self.solver.fit(variables, replace(penalty, multipliers=multipliers), fits[-1]))
        violation, sweeps = max(fit.violation for fit in fits), sum(fit.sweeps for fit in fits)
        return replace(fits[-1], violation=violation, sweeps=sweeps, warm=fits[0])

    def compute_min_search_alpha(self, variables: Variables, penalty: Penalty) -> float:
        return compute_min_search_alpha(self.solver, variables, penalty)

    def null_spread(self, fit: Fit, cosines: Array, i: Array, j: Array) -> Array:
        return self.solver.null_spread(fit, cosines, i, j)
