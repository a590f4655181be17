"""The four estimators."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from parcornet.analysis.covariance import CovarianceModel
from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.core.names import get_indices
from parcornet.core.pairs import Pairs, to_symmetric_matrix
from parcornet.core.record import Run
from parcornet.errors import InputError, check_choice, check_number
from parcornet.estimators.base import NetworkEstimator
from parcornet.estimators.network_builder import FitResult
from parcornet.inference.precision import build_precision
from parcornet.solvers.base import Solver
from parcornet.solvers.concord import ConcordSolver
from parcornet.solvers.glasso import GlassoSolver
from parcornet.solvers.neighborhood import NeighborhoodSolver
from parcornet.solvers.space import SpaceSolver

_SPACE_ONLY_SETTINGS = ("weights", "sigma", "rounds")
_RIDGE_WITH_REGULATORS = 0.5


class _RegressionEstimator(NetworkEstimator):
    """With regulators, each variable is regressed on those alone.

    A regulator that was also regressed on its targets would be explained by a few, and lose its other edges. With one
    regression for each edge, SPACE reduces to neighbourhood selection, which is what the record states.
    """

    ridge: float

    def _build_regulator_solver(self) -> NeighborhoodSolver:
        """Regulators are often correlated, and without a ridge the lasso would select only one for each target."""
        ridge = self.ridge or _RIDGE_WITH_REGULATORS * (self.adjust == "auto")
        return NeighborhoodSolver("or", ridge, self.tol, self.max_iter)

    def _describe_run(self, data: Dataset) -> Run:
        run = super()._describe_run(data)
        if not self._regulators:
            return run
        settings = {name: value for name, value in run["settings"].items() if name not in _SPACE_ONLY_SETTINGS}
        solver = self._build_regulator_solver()
        return {
            **run,
            "method": Neighborhood.method,
            "settings": settings | {"rule": solver.rule, "ridge": solver.ridge},
        }


@dataclass(repr=False, eq=False, kw_only=True)
class Space(_RegressionEstimator):
    """SPACE, joint sparse regression (Peng, Wang, Zhou and Zhu, 2009). Best at finding hubs.

    On centred columns of unit length, each round minimises over symmetric rho::

        1/2 sum_i w_i |r_i|^2 + alpha sum_{i<j} |rho_ij| + ridge/2 sum_{i<j} h_ij rho_ij^2
        r_i = x_i - sum_j rho_ij sqrt(sigma_j / sigma_i) x_j,    h_ij = w_i sigma_j / sigma_i + w_j sigma_i / sigma_j

    and then updates sigma and the weights. With regulators in the prior, each variable is regressed on those alone,
    as ``Neighborhood`` does it.

    Parameters
    ----------
    {parameters}
    weights : "degree", "equal", "variance", or one positive number for each variable, default "degree"
        A Series or dict is matched by name.
    sigma : one positive number for each variable, optional
        Fix the diagonal of the standardised variables' precision matrix instead of estimating it.
    rounds : int, default 3
        The rounds do not converge on real data, so their number is part of the estimator's definition.
    ridge : float, default 0.0
        Above 0, strongly correlated variables share their edges more evenly. With regulators, 0 stands for 0.5
        unless ``adjust="none"``.

    Attributes
    ----------
    {attributes}
    sigma_ : array
        After the last round.
    weights_ : array
        Those that the last round used.

    References
    ----------
    Peng, Wang, Zhou and Zhu (2009). Partial correlation estimation by joint sparse regression models. Journal of the
    American Statistical Association 104, 735-746.

    Examples
    --------
    >>> from parcornet import Space, simulate
    >>> X = simulate("hub", p=100, n=400, seed=0).data
    >>> sorted(Space().fit(X).network_.hubs(3)["name"])
    ['g1', 'g2', 'g3']
    """

    weights: Any = "degree"
    sigma: Any = None
    rounds: int = 3
    ridge: float = 0.0

    method: ClassVar[str] = "space"

    def _solver(self, names: pd.Index, kept: Array) -> Solver:
        check_number("rounds", self.rounds, 1, integer=True)
        check_number("ridge", self.ridge, 0)
        if self._regulators:
            if changed := [
                name for name in _SPACE_ONLY_SETTINGS if self._get_json_settings()[name] != getattr(Space, name)
            ]:
                raise InputError(
                    f"{changed[0]} does not apply with regulators, where each target has its own regression."
                )
            return self._build_regulator_solver()
        if isinstance(self.weights, str):
            check_choice("weights", self.weights, ("degree", "equal", "variance"))
        weights = (
            self.weights if isinstance(self.weights, str) else _to_weight_vector("weights", self.weights, names)[kept]
        )
        sigma = None if self.sigma is None else _to_weight_vector("sigma", self.sigma, names)[kept]
        return SpaceSolver(weights, sigma, self.rounds, self.ridge, self.tol, self.max_iter)

    def _set_fitted_attributes(self, result: FitResult) -> None:
        fit, nodes = result.fit, result.data.nodes
        sigma = fit.details.get("sigma", 1 / fit.rss)
        self.sigma_, self.weights_ = nodes.expand_values(sigma, 1.0), nodes.expand_values(fit.weights, 1.0)


@dataclass(repr=False, eq=False, kw_only=True)
class Neighborhood(_RegressionEstimator):
    """Neighbourhood selection (Meinshausen and Buhlmann, 2006). The fastest.

    On centred columns of unit length, for each variable i it minimises::

        1/2 |x_i - X b|^2 + alpha |b|_1 + ridge/2 |b|^2

    Parameters
    ----------
    {parameters}
    rule : "and" or "or", default "and"
        Whether an edge needs both regressions to choose it, with one sign, or either. With regulators, either.
    ridge : float, default 0.0
        Above 0, strongly correlated variables share their edges more evenly. With regulators, 0 stands for 0.5
        unless ``adjust="none"``.

    Attributes
    ----------
    {attributes}
    n_contradictions_ : int
        Pairs on which the two regressions disagree: only one chose it, or they gave it opposite signs.
    n_opposite_signs_ : int
        The second kind alone.

    References
    ----------
    Meinshausen and Buhlmann (2006). High-dimensional graphs and variable selection with the lasso. Annals of
    Statistics 34, 1436-1462.

    Examples
    --------
    >>> from parcornet import Neighborhood, simulate
    >>> X = simulate("hub", p=100, n=400, seed=0).data
    >>> len(Neighborhood(n_edges=80, rule="or").fit(X).network_.edges)
    80
    """

    rule: str = "and"
    ridge: float = 0.0

    method: ClassVar[str] = "neighborhood"

    def _solver(self, names: pd.Index, kept: Array) -> Solver:
        check_choice("rule", self.rule, ("and", "or"))
        check_number("ridge", self.ridge, 0)
        if self._regulators:
            return self._build_regulator_solver()
        return NeighborhoodSolver(self.rule, self.ridge, self.tol, self.max_iter)

    def _set_fitted_attributes(self, result: FitResult) -> None:
        fit = result.fit
        self.n_opposite_signs_ = fit.details["n_opposite_signs"]
        self.n_contradictions_ = fit.details["n_one_sided"] + self.n_opposite_signs_


class _PrecisionEstimator(NetworkEstimator):
    _positive_definite: ClassVar[bool] = False

    def _set_fitted_attributes(self, result: FitResult) -> None:
        p, precision = len(result.data.nodes.names), result.fit.details["precision"]
        if result.fdr is not None:
            precision = build_precision(
                result.data.fitter.variables, result.edges, positive_definite=self._positive_definite
            )
        identity = Pairs.from_keys(np.arange(p) * (p + 1), 1.0)  # For the constant variables.
        self.precision_ = to_symmetric_matrix(identity | result.data.nodes.expand_pairs(precision), p)


@dataclass(repr=False, eq=False, kw_only=True)
class Concord(_PrecisionEstimator):
    """CONCORD (Khare, Oh and Rajaratnam, 2015): SPACE's jointly convex relative, with no rounds.

    With S the correlation matrix, it minimises over symmetric K::

        -sum_i log K_ii + 1/2 tr(K S K) + alpha sum_{i<j} |K_ij|

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    precision_ : scipy.sparse.csr_array
        K, with the edges of ``network_``: penalised if a penalty selected them, and otherwise unshrunk.
        It need not be positive definite.

    References
    ----------
    Khare, Oh and Rajaratnam (2015). A convex pseudolikelihood framework for high dimensional partial correlation
    estimation with convergence guarantees. Journal of the Royal Statistical Society B 77, 803-825.

    Examples
    --------
    >>> from parcornet import Concord, simulate
    >>> X = simulate("hub", p=100, n=400, seed=0).data
    >>> Concord(0.4).fit(X).precision_.shape
    (100, 100)
    """

    method: ClassVar[str] = "concord"

    def _solver(self, names: pd.Index, kept: Array) -> Solver:
        return ConcordSolver(self.tol, self.max_iter)


@dataclass(repr=False, eq=False, kw_only=True)
class GraphicalLasso(_PrecisionEstimator):
    """The graphical lasso, by penalised likelihood. Here ``tol`` bounds the duality gap of each connected component.

    With S the correlation matrix, it minimises over positive-definite K::

        -log det K + tr(S K) + alpha sum_{i != j} |K_ij|

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    precision_ : scipy.sparse.csr_array
        K, with the edges of ``network_``: penalised if a penalty selected them, and otherwise unshrunk.
        It is positive definite. It is that of the adjusted and standardised variables, without the broad factors.
    covariance_ : array
        The covariance matrix in the data's units, formed when it is first read: the network plus the broad factors.
        With ``adjust="none"`` it has no factors, and at a given penalty it inverts ``precision_ / np.outer(scale_,
        scale_)``.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9, 432-441.

    Examples
    --------
    >>> import numpy as np
    >>> from parcornet import GraphicalLasso, simulate
    >>> X = simulate("hub", p=100, n=400, seed=0).data
    >>> K = GraphicalLasso(0.2).fit(X).precision_.toarray()
    >>> bool(np.linalg.eigvalsh(K).min() > 0)
    True
    """

    tol: float = 1e-7

    method: ClassVar[str] = "glasso"
    _positive_definite: ClassVar[bool] = True
    _has_covariance: ClassVar[bool] = True

    def _solver(self, names: pd.Index, kept: Array) -> Solver:
        return GlassoSolver(self.tol, self.max_iter)

    def _set_fitted_attributes(self, result: FitResult) -> None:
        super()._set_fitted_attributes(result)
        self._covariance_model = CovarianceModel(self.partial_correlation_, result.data.input_summary, result.run)

    @property
    def covariance_(self) -> Array:
        """The covariance matrix in the data's units: the network plus the broad factors."""
        self._check_fitted("covariance_")
        return self._covariance_model.matrix

    def mahalanobis(self, X: Any) -> Array:
        """Each sample's squared Mahalanobis distance from ``mean_`` under ``covariance_``, as in scikit-learn.

        Parameters
        ----------
        X : data frame, array, sparse matrix or AnnData
            With the variables that were fitted, in any order if they have names.

        Returns
        -------
        array
            It is NaN for a sample with a missing value.

        Examples
        --------
        >>> from parcornet import GraphicalLasso, simulate
        >>> X = simulate("ar2", p=20, n=2000, seed=0).data
        >>> round(GraphicalLasso().fit(X[:1000]).mahalanobis(X[1000:]).mean())
        20
        """
        self._check_fitted("mahalanobis")
        return self._covariance_model.compute_mahalanobis(X)


METHODS: dict[str, type[NetworkEstimator]] = {
    estimator.method: estimator for estimator in (Space, Neighborhood, GraphicalLasso, Concord)
}


def _to_weight_vector(setting: str, values: Any, names: pd.Index) -> Array:
    if isinstance(values, dict) or (isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)):
        values = pd.Series(values)
        get_indices(values.index.map(str), names, f"Matching {setting} by name, the data")
        values = values.set_axis(values.index.map(str))[names]
    try:
        vector = np.asarray(values, float)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if vector.shape != (len(names),) or not (np.isfinite(vector) & (vector > 0)).all():
        raise InputError(f"{setting} must hold one positive number for each of the {len(names):,} variables.")
    return vector
