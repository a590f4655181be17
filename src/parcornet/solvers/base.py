"""The interface between solvers and the code for paths and selection rules."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, count_degrees, split_keys
from parcornet.core.penalty import Penalty
from parcornet.solvers.problem import Problem
from parcornet.solvers.variables import Variables

KKT_MEASURE = "violation of the optimality conditions"


@dataclass(frozen=True)
class Fit:
    """One estimator at one penalty."""

    alpha: float
    edges: Pairs
    """Partial correlations, keyed with ``i < j``."""
    residuals: csr_array
    """Row i gives the residual of variable i's regression on the others. The diagonal is 1."""
    rss: Array
    scales: Array
    weights: Array
    """The residual weights that, with ``scales``, define the ``Problem``."""
    violation: float
    sweeps: int
    warm: Any = field(repr=False)
    """Solver-specific state for a warm start at a nearby penalty."""
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def n_edges(self) -> int:
        return len(self.edges.keys)

    @cached_property
    def degrees(self) -> Array:
        return count_degrees(self.edges.keys, len(self.rss))


class Solver(Protocol):
    """An estimator's settings and mathematics.

    A solver may also define the methods ``fit_path`` and ``compute_min_search_alpha``. Callers reach them through
    the functions of the same names in this module, which supply the defaults.
    """

    @property
    def tol(self) -> float: ...

    @property
    def measure(self) -> str:
        """The name of the convergence measure that ``tol`` bounds."""

    @property
    def alpha_per_correlation(self) -> float:
        """An isolated pair is linked when ``alpha`` is below this times its absolute correlation."""

    def fit(self, variables: Variables, penalty: Penalty, warm: Fit | None = None) -> Fit:
        """Return the fit at ``penalty``. The warm start ``warm`` affects only the running time."""

    def null_spread(self, fit: Fit, cosines: Array, i: Array, j: Array) -> Array:
        """Return the null standard deviation of the gradient of (i, j), relative to that of a correlation.

        ``cosines`` are the correlations of the variables with their own residuals.
        """


def fit_path(solver: Solver, variables: Variables, penalty: Penalty, alphas: list[float]) -> Iterator[Fit] | None:
    """Return a lazy iterator of the fits at ``alphas``, or None unless that is faster than one ``fit`` for each."""
    method = getattr(solver, "fit_path", None)
    return method(variables, penalty, alphas) if method else None


def compute_min_search_alpha(solver: Solver, variables: Variables, penalty: Penalty) -> float:
    """Return the smallest alpha that a search should try, given the solver's time and memory. The default is 0."""
    method = getattr(solver, "compute_min_search_alpha", None)
    return method(variables, penalty) if method else 0.0


def build_fit_from_precision(
    variables: Variables, alpha: float, upper: Pairs, violation: float, sweeps: int, warm: Any
) -> Fit:
    """Return the fit implied by a precision matrix, given its upper triangle."""
    ones = np.ones(variables.p)
    i, j = split_keys(upper.keys, variables.p)
    diagonal = upper.values[i == j]
    edges = Pairs(upper.keys, -upper.values / np.sqrt(diagonal[i] * diagonal[j])).where(i != j)
    residuals = Problem(variables, Penalty.create_uniform(variables.p), ones, ones).residuals(upper, 1 / diagonal)
    rss = variables.rss(residuals)
    return Fit(alpha, edges, residuals, rss, ones, diagonal, violation, sweeps, warm, {"precision": upper})
