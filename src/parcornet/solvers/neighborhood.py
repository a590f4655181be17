"""Neighbourhood selection (Meinshausen and Buhlmann, 2006). For each variable i, minimise

1/2 |x_i - X b|^2 + alpha |b|_1 + ridge/2 |b|^2
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, cast

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.core.pairs import Pairs, compute_row_starts, split_keys
from parcornet.core.penalty import Penalty, PenaltyRows, fill_penalties
from parcornet.solvers.active_shooting import Solution, solve
from parcornet.solvers.base import KKT_MEASURE, Fit
from parcornet.solvers.dense_lasso import Scratch, solve_lasso
from parcornet.solvers.problem import Problem
from parcornet.solvers.variables import Variables


@dataclass(frozen=True)
class NeighborhoodSolver:
    rule: str = "and"
    ridge: float = 0.0
    tol: float = 1e-6
    max_iter: int = 20_000

    measure: ClassVar[str] = KKT_MEASURE
    alpha_per_correlation: ClassVar[float] = 1.0

    def fit(self, variables: Variables, penalty: Penalty, warm: Fit | None = None) -> Fit:
        return next(self._iter_fits(variables, penalty, [penalty.alpha], warm))

    def fit_path(self, variables: Variables, penalty: Penalty, alphas: list[float]) -> Iterator[Fit] | None:
        """With S in memory, each regression is solved at all ``alphas`` at once."""
        return self._iter_fits(variables, penalty, alphas, None) if variables.dense else None

    def _iter_fits(
        self, variables: Variables, penalty: Penalty, alphas: list[float], warm: Fit | None
    ) -> Iterator[Fit]:
        """Yield the fits at ``alphas``, each warm-started from the previous one."""
        ones, penalty, solution = np.ones(variables.p), penalty.to_directed(), warm.warm if warm else None
        start = solution.coefficients if solution else Pairs.create_empty()
        nodewise = _solve_nodewise(variables, penalty, alphas, self.ridge, start) if variables.dense else None
        for alpha in alphas:
            problem = Problem(variables, replace(penalty, alpha=alpha), ones, ones, shared=False, ridge=self.ridge)
            if not nodewise or (solution := next(nodewise)).violation > self.tol:
                solution = solve(problem, solution, self.tol, self.max_iter)
            yield self._as_fit(problem, cast(Solution, solution))

    def _as_fit(self, problem: Problem, solution: Solution) -> Fit:
        variables, penalty, ones, p = problem.variables, problem.penalty, problem.scales, problem.variables.p
        theta = solution.coefficients.support()
        residuals = problem.residuals(theta)
        rss = variables.rss(residuals)

        rows, columns = split_keys(theta.keys, p)
        upper, lower = theta.where(rows < columns), theta.where(rows > columns).transpose(p)
        keys = (upper | lower).keys
        forward, backward = -upper.get_values(keys), -lower.get_values(keys)
        product = forward * backward
        rho = np.sign(forward) * np.sqrt(np.maximum(product, 0))
        i, j = split_keys(keys, p)
        if self.rule == "or":
            # Each regression alone estimates rho by b_ij |r_j| / |r_i|. Where they disagree, take the mean of the two.
            ratio = np.sqrt(rss[j] / rss[i])
            rho = np.where(product > 0, rho, (forward * ratio + backward / ratio) / 2)
        # A target is not a predictor in any regulator's regression, so only its own regression counts.
        has_target, slopes = (targets := penalty.targets)[i] | targets[j], forward + backward
        if has_target.any():
            rho = np.where(has_target, slopes / np.sqrt(rss[np.where(targets[i], i, j)] + slopes**2), rho)
        details = {
            "n_one_sided": int(((product == 0) & ~has_target).sum()),
            "n_opposite_signs": int((product < 0).sum()),
        }
        edges = Pairs(keys, rho).support()
        return Fit(
            penalty.alpha, edges, residuals, rss, ones, ones, solution.violation, solution.sweeps, solution, details
        )

    def null_spread(self, fit: Fit, cosines: Array, i: Array, j: Array) -> Array:
        return np.sqrt((np.minimum if self.rule == "and" else np.maximum)(fit.rss[i], fit.rss[j]))


def _solve_nodewise(
    variables: Variables, penalty: Penalty, alphas: list[float], ridge: float, start: Pairs
) -> Iterator[Solution]:
    """Solve each regression at all ``alphas`` before the next, while its few rows of S are in cache."""
    p, rows, levels = variables.p, penalty.to_rows(np.arange(variables.p)), np.array(alphas, float)
    starts, violations = compute_row_starts(start.keys, p), np.zeros((len(alphas), p))
    chunks: list[Pairs] = []
    # At or above this alpha, a node's regression is empty and is skipped.
    max_alphas = variables.max_abs_correlations / rows.factors / rows.factors.min()
    max_alphas[np.diff(rows.starts) > 0] = np.inf

    def solve_range(first: int, stop: int) -> None:
        scratch, beta = Scratch.allocate(p, max(min(p, 500), np.diff(starts).max())), np.zeros(p)
        while first < stop:
            keys, values = np.empty(capacity := (16 + len(alphas)) * p, np.int64), np.empty(capacity)
            first, size = _regress(variables.matrix, rows, levels, float(ridge), starts, start.keys, start.values,
                                   max_alphas, first, stop, beta, scratch, keys, values, violations)  # fmt: skip
            chunks.append(Pairs(keys[:size].copy(), values[:size].copy()))

    threads.split_range(solve_range, p, (9.0 + len(alphas)) * p * p)
    keys, values = Pairs.from_unsorted(*map(np.concatenate, zip(*chunks, strict=True)))
    for level, (a, b) in enumerate(pairwise(keys.searchsorted(np.arange(len(alphas) + 1) * p * p))):
        yield Solution(Pairs(keys[a:b] - level * p * p, values[a:b]), None, float(violations[level].max()), 1)


@kernel
def _regress(
    correlation: Array,
    penalty: PenaltyRows,
    alphas: Array,
    ridge: float,
    starts: Array,
    start_keys: Array,
    start_values: Array,
    max_alphas: Array,
    first: int,
    stop: int,
    beta: Array,
    scratch: Scratch,
    keys: Array,
    values: Array,
    violations: Array,
) -> tuple[int, int]:
    """Solve regressions until ``stop`` or until the output is full. Returns the next node and the output size.

    The keys of each penalty follow all those of the one before.
    """
    p, n_written = len(beta), 0
    for i in range(first, stop):
        if n_written + len(alphas) * p > len(keys):
            return i, n_written
        size, s = starts[i + 1] - starts[i], correlation[i]
        for a in range(size):
            scratch.active[a] = start_keys[starts[i] + a] - i * p
            beta[scratch.active[a]] = -start_values[starts[i] + a]
        for level in range(len(alphas)):
            if alphas[level] >= max_alphas[i]:
                continue
            fill_penalties(penalty, alphas[level], i, scratch.penalties)
            size, is_optimal = solve_lasso(correlation, s, ridge, beta, scratch, size, i, i)
            violation = 0.0
            for k in scratch.active[:size]:
                negative_gradient = s[k] - scratch.fitted[k] - ridge * beta[k]
                subgradient = np.copysign(scratch.penalties[k], negative_gradient if beta[k] == 0 else beta[k])
                violation = max(violation, abs(negative_gradient - subgradient))
                keys[n_written], values[n_written] = (level * p + i) * p + k, -beta[k]
                n_written += 1
            violations[level, i] = violation if is_optimal else np.inf
        for k in scratch.active[:size]:
            beta[k] = 0.0
    return stop, n_written
