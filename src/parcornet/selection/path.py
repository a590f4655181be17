"""Fits along the regularisation path, each warm-started from the nearest one."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from parcornet import progress
from parcornet.compute.arrays import Array
from parcornet.core import limits
from parcornet.core.penalty import Penalty, round_alpha
from parcornet.errors import TooLargeError
from parcornet.selection import scores
from parcornet.solvers.base import Fit, Solver, compute_min_search_alpha, fit_path
from parcornet.solvers.variables import Variables

_MAX_WARM_STARTS = 2
GRID_STEP = 0.87


class PathFitter:
    """Fits one solver to one set of variables, and caches the fits by penalty.

    An exact fit is optimal over all pairs. Where a scan of all pairs is expensive, a screened fit is optimal only over
    the pairs that earlier scans listed. Screened fits steer searches, and never leave this package.
    """

    def __init__(self, solver: Solver, variables: Variables, penalty: Penalty) -> None:
        self.solver, self.variables, self.penalty = solver, variables, penalty
        variables.regulators = penalty.regulators
        self._exact_fits: dict[float, Fit] = {}
        self._screened_fits: dict[float, Fit] = {}
        self._warm_starts: list[Fit] = []

    def fit_exact(self, alpha: float) -> Fit:
        if alpha not in self._exact_fits:
            self._exact_fits[alpha] = self._fit_penalty(replace(self.penalty, alpha=alpha))
        return self._exact_fits[alpha]

    def fit_screened(self, alpha: float) -> Fit:
        if alpha in self._exact_fits or not self.variables.is_scan_expensive:
            return self.fit_exact(alpha)
        if alpha not in self._screened_fits:
            self._screened_fits[alpha] = self._fit_penalty(replace(self.penalty, alpha=alpha, screened=True))
        return self._screened_fits[alpha]

    def estimate_support(self, alpha: float) -> Array:
        """Return the keys of the edges at ``alpha``. On a large table a few may be missing."""
        return self.fit_screened(alpha).edges.keys

    def fit_alphas(self, alphas: list[float]) -> Iterator[Fit]:
        """Return the exact fit at each penalty. Some solvers are much faster given all the penalties at once."""
        if alphas and (fits := fit_path(self.solver, self.variables, self.penalty, alphas)) is not None:
            self._check_edge_limit(min(alphas))
            for fit in fits:
                self._exact_fits[fit.alpha] = self._register_fit(fit, None)
        return map(self.fit_exact, alphas)

    def fit_grid(self) -> Iterator[Fit]:
        """Yield exact fits from the empty network until it is too dense, or most edges are expected by chance."""
        alpha = self.alpha_max
        max_edges = min(3 * scores.compute_supported_edge_count(self.variables), self.n_pairs, self.max_edges / 2)
        while True:
            fit = self.fit_exact(alpha)
            yield fit
            is_mostly_null = scores.estimate_null_edge_count(self, fit, alpha) > 0.5 * max(fit.n_edges, 2)
            if is_mostly_null or fit.n_edges >= max_edges or GRID_STEP * alpha < self.alpha_min:
                return
            # The number of null edges grows exponentially as alpha falls, so the step is halved before they dominate.
            is_near_noise = scores.estimate_null_edge_count(self, fit, GRID_STEP * alpha) > max(fit.n_edges, 10)
            alpha = round_alpha(alpha * (GRID_STEP**0.5 if is_near_noise else GRID_STEP))

    def _fit_penalty(self, penalty: Penalty) -> Fit:
        self._check_edge_limit(penalty.alpha)
        start = min(reversed(self._warm_starts), key=lambda fit: abs(np.log(fit.alpha / penalty.alpha)), default=None)
        with progress.track_stage(f"alpha {penalty.alpha:.3g}"):
            return self._register_fit(self.solver.fit(self.variables, penalty, start), start)

    def _register_fit(self, fit: Fit, start: Fit | None) -> Fit:
        """Warn if ``fit`` has not converged, and keep it as a warm start. Return it without the solver's state."""
        if message := self.describe_nonconvergence(fit):
            from parcornet.core.convergence_warning import ConvergenceWarning  # Slow to import, and seldom needed.

            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        others = [other for other in self._warm_starts if other is not start]
        self._warm_starts = [*others, *([start] if start else []), fit][-_MAX_WARM_STARTS:]
        return replace(fit, warm=None)

    def describe_nonconvergence(self, fit: Fit) -> str | None:
        if fit.violation <= self.solver.tol:
            return None
        return (
            f"The fit at alpha={fit.alpha:g} has not converged: its {self.solver.measure} is {fit.violation:.2g}, "
            f"and tol is {self.solver.tol:g}. Raise max_iter or the penalty."
        )

    def get_exact_fits(self) -> list[Fit]:
        """Return those made so far, largest penalty first."""
        return [self._exact_fits[alpha] for alpha in sorted(self._exact_fits, reverse=True)]

    def build_table(self, gamma: float, fits: list[Fit] | None = None) -> pd.DataFrame:
        """Return a row of scores for each of ``fits``, by default for every penalty that has been tried."""
        n, tried = self.variables.n_samples, self._screened_fits | self._exact_fits
        rows = [
            (
                fit.alpha,
                fit.n_edges,
                fit.degrees.max(),
                scores.estimate_null_edge_count(self, fit, fit.alpha),
                scores.compute_ebic(fit, n, 0),
                scores.compute_ebic(fit, n, gamma),
                min(fit.violation, 1e300),
            )
            for fit in ([tried[alpha] for alpha in sorted(tried, reverse=True)] if fits is None else fits)
        ]
        columns = ["alpha", "n_edges", "max_degree", "chance_edges", "bic", "ebic", "violation"]
        return pd.DataFrame(rows, columns=columns)

    @property
    def n_pairs(self) -> int:
        return self.penalty.n_pairs

    @cached_property
    def max_edges(self) -> int:
        return limits.compute_max_edges(self.variables.n_samples, self.variables.p)

    @cached_property
    def entry_alphas(self) -> Array:
        """For each variable, the approximate penalty below which it has an edge."""
        alphas = self.solver.alpha_per_correlation * self.variables.max_abs_correlations
        return alphas / self.penalty.node_factors / self.penalty.node_factors.min()

    @property
    def alpha_max(self) -> float:
        """A penalty at which the network is empty, unless a prior or fixed weights add edges."""
        return round_alpha(max(1.006 * self.entry_alphas.max(), 1e-3))

    @cached_property
    def alpha_min(self) -> float:
        """The lower bound of searches, which stays short of the limit on edges."""
        by_size = self.estimate_null_alpha(self.max_edges / 2) if self.n_pairs > limits.MIN_EDGE_LIMIT else 0.0
        return max(by_size, 1e-4 * self.alpha_max, self.solver_alpha_min)

    @cached_property
    def solver_alpha_min(self) -> float:
        """The solver's own lower bound for a search, as for the graphical lasso's dense blocks. It may be 0."""
        return compute_min_search_alpha(self.solver, self.variables, self.penalty)

    def estimate_null_alpha(self, n_edges: float) -> float:
        """Return the approximate penalty at which independent variables would get ``n_edges`` edges."""
        n, p = self.variables.n_samples, self.variables.p
        return 0.0 if n_edges >= min(self.n_pairs, n * p / 2) else self._extrapolate_null_alpha(n_edges)

    def _extrapolate_null_alpha(self, n_edges: float) -> float:
        n, p = self.variables.n_samples, self.variables.p
        correlation = np.sqrt(-np.expm1(-(ndtri(n_edges / self.n_pairs / 2) ** 2) / (n - 2.5)))
        return float(self.solver.alpha_per_correlation * correlation * (1 - n_edges / (n * p)))

    def _check_edge_limit(self, alpha: float) -> None:
        n, p = self.variables.n_samples, self.variables.p
        # As alpha falls to 0, a wide table is interpolated with nearly n p edges.
        is_saturated = self.max_edges < n * p < self.n_pairs and alpha < self._extrapolate_null_alpha(0.95 * n * p)
        if is_saturated or alpha < min(map(self.estimate_null_alpha, (limits.MIN_EDGE_LIMIT, self.max_edges))):
            raise TooLargeError(
                f"At alpha={alpha:.3g} the network would have more than {self.max_edges:,} edges, the limit for "
                f"{n:,} samples of {p:,} variables in the free memory. "
                f"Try alpha={self.estimate_null_alpha(min(p, self.max_edges) / 10):.2g}, or ask for a number of edges."
            )
