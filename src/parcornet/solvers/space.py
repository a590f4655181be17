"""SPACE (Peng, Wang, Zhou and Zhu, 2009). Each round minimises, over symmetric rho,

    1/2 sum_i w_i |r_i|^2 + alpha sum_{i<j} |rho_ij| + ridge/2 sum_{i<j} h_ij rho_ij^2
    r_i = x_i - sum_j rho_ij sqrt(sigma_j / sigma_i) x_j,    h_ij = w_i sigma_j / sigma_i + w_j sigma_i / sigma_j

and then updates sigma and the weights. The rounds do not converge on real data: the estimator is defined by a few
of them from sigma = 1. So a warm start carries rho only.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from parcornet import progress
from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, count_degrees
from parcornet.core.penalty import Penalty
from parcornet.solvers.active_shooting import Solution, solve
from parcornet.solvers.base import KKT_MEASURE, Fit
from parcornet.solvers.problem import Problem
from parcornet.solvers.variables import Variables


@dataclass(frozen=True)
class SpaceSolver:
    weights: str | Array = "degree"
    sigma: Array | None = None
    rounds: int = 3
    ridge: float = 0.0
    tol: float = 1e-6
    max_iter: int = 20_000

    measure: ClassVar[str] = KKT_MEASURE
    alpha_per_correlation: ClassVar[float] = 2.0

    def fit(self, variables: Variables, penalty: Penalty, warm: Fit | None = None) -> Fit:
        n, p = variables.n_samples, variables.p
        sigma = np.ones(p) if self.sigma is None else self.sigma
        weights = np.ones(p) if isinstance(self.weights, str) else self.weights / self.weights.mean()
        solutions: list[Solution] = []
        for round_index in range(self.rounds):
            problem = Problem(variables, penalty, np.sqrt(sigma), weights, ridge=self.ridge)
            start = warm.warm[round_index] if warm else None
            # The same round at another penalty is the better start only while the penalties are close.
            if solutions and not (warm and 0.85 < warm.alpha / penalty.alpha < 1.18):
                start = solutions[-1]
            if start and solutions and not start.bounds:  # As after a screened fit.
                start = start._replace(bounds=solutions[-1].bounds)
            with progress.track_stage(
                f"round {round_index + 1} of {self.rounds}", remaining_ratio=self.rounds - round_index - 1
            ):
                solutions.append(solve(problem, start, self.tol, self.max_iter))
            theta = solutions[-1].coefficients.support()
            residuals = problem.residuals(theta)
            rss = variables.rss(residuals)
            if self.sigma is None:
                sigma = n / ((n - 1) * rss)
            weights = self._update_weights(weights, sigma, count_degrees(theta.keys, p))
        return Fit(
            penalty.alpha,
            Pairs(theta.keys, -theta.values),
            residuals,
            rss,
            problem.scales,
            problem.weights,
            violation=max(solution.violation for solution in solutions),
            sweeps=sum(solution.sweeps for solution in solutions),
            warm=solutions,
            details={"sigma": sigma, "weights": problem.weights},
        )

    def _update_weights(self, weights: Array, sigma: Array, degree: Array) -> Array:
        if not isinstance(self.weights, str) or self.weights == "equal":
            return weights
        if self.weights == "variance":
            return sigma
        shifted_degrees = (degree + 1.0) + (degree.max() + 1.0)
        return shifted_degrees / shifted_degrees.mean()

    def null_spread(self, fit: Fit, cosines: Array, i: Array, j: Array) -> Array:
        return shared_spread(fit, cosines, i, j)


def shared_spread(fit: Fit, cosines: Array, i: Array, j: Array) -> Array:
    """Return the null standard deviation of ``w_i s_j/s_i x_j.r_i + w_j s_i/s_j x_i.r_j``.

    The correlation of its two terms is ``cosines[i] * cosines[j]``.
    """
    length, ratio = np.sqrt(fit.rss), fit.scales[j] / fit.scales[i]
    own, other = fit.weights[i] * ratio * length[i], fit.weights[j] / ratio * length[j]
    return np.sqrt(own**2 + other**2 + 2 * own * other * cosines[i] * cosines[j])
