"""The interface that the four estimators share."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from inspect import cleandoc
from typing import Any, Self

import numpy as np
import pandas as pd

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.core.names import get_indices, to_name_list
from parcornet.core.nodes import NodeMapping
from parcornet.core.pairs import Pairs, to_symmetric_matrix
from parcornet.core.penalty import Penalty, round_alpha
from parcornet.core.record import Run
from parcornet.errors import DataWarning, InputError, check_number
from parcornet.estimators.docstrings import SHARED_ATTRIBUTES, SHARED_PARAMETERS
from parcornet.estimators.network_builder import FitResult, add_associations, build_network
from parcornet.estimators.path import Path
from parcornet.estimators.settings import Settings
from parcornet.estimators.stages import PreprocessedData, compute_edge_tests, iter_warnings, select_alpha, select_edges
from parcornet.inference.conditioning_sets import fit_least_squares
from parcornet.inference.robust_errors import attach_variance_ratios
from parcornet.preprocessing.covariance import from_covariance
from parcornet.preprocessing.design import build_dataset
from parcornet.preprocessing.input_summary import build_node_summary
from parcornet.preprocessing.latent_variables import OrdinalTable
from parcornet.preprocessing.pipeline import POLYCHORIC_STEPS, STEPS, preprocess
from parcornet.preprocessing.regulators import record_regulators
from parcornet.preprocessing.standardize import standardize
from parcornet.report.steps import with_step_texts
from parcornet.results.network import Network
from parcornet.selection import criteria, resampling, scores
from parcornet.selection.criteria import PenalizedFit
from parcornet.selection.path import PathFitter
from parcornet.solvers.base import Solver
from parcornet.solvers.reweighting import ReweightedSolver

_REFIT_TOLERANCE = 0.1  # For refits on subsamples, as a fraction of a correlation's standard error.


@dataclass(repr=False, eq=False)
class NetworkEstimator(Settings):
    """A subclass names its method, adds its own settings, and builds its solver from them."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        shared = {"parameters": SHARED_PARAMETERS, "attributes": SHARED_ATTRIBUTES, "tol": f"{cls.tol:g}"}
        for name, text in shared.items():  # Both are dedented, since only some versions of Python do that themselves.
            cls.__doc__ = cls.__doc__ and cleandoc(cls.__doc__).replace(f"{{{name}}}", text.replace("\n    ", "\n"))

    def _solver(self, names: pd.Index, kept: Array) -> Solver:
        """Validate the subclass's settings, and build its solver for the variables at ``kept``."""
        raise NotImplementedError

    def _set_fitted_attributes(self, result: FitResult) -> None:
        """Set the subclass's own fitted attributes."""

    def fit(self, X: Any, y: Any = None, *, covariates: Any = None, subjects: Any = None, time: Any = None) -> Self:
        """Estimate the network.

        Parameters
        ----------
        X : data frame, array, sparse matrix or AnnData
            Samples in rows.
        y : ignored, optional
            It is there for scikit-learn's pipelines. A table is refused, since it may have been meant as covariates.
        covariates : names of columns of ``X``, frames indexed by sample name, or a list of both, optional
            Regressed out of every variable first.
        subjects : the name of a column of ``X``, or a Series indexed by sample name, optional
            Which samples come from one subject, and so are not independent. ``level`` selects the network within or
            between subjects.
        time : the name of a column of ``X``, or a Series indexed by sample name, optional
            Declares that the rows are a time series, or one for each subject, and gives their order. It holds numbers
            or dates. An index of dates does the same.

        Returns
        -------
        self
            With the result in ``network_``.

        Examples
        --------
        >>> from parcornet import Space, simulate
        >>> X = simulate("hub", p=100, n=200, seed=0).data
        >>> Space(n_edges=50).fit(X, covariates=["g100"]).network_.edges.shape
        (50, 8)
        """
        _check_y(X, y)
        return self.fit_prepared(self.prepare(X, covariates=covariates, subjects=subjects, time=time))

    def fit_covariance(self, covariance: Any, n_samples: int) -> Self:
        """Estimate the network from a covariance or correlation matrix, which may be singular.

        Parameters
        ----------
        covariance : data frame or array
            One triangle is enough.
        n_samples : int
            How many samples it was computed from.

        Returns
        -------
        self
            With the result in ``network_``.

        Examples
        --------
        >>> from parcornet import Space
        >>> chain = [[1, 0.6, 0.36], [0.6, 1, 0.6], [0.36, 0.6, 1]]
        >>> Space().fit_covariance(chain, 500).network_.nodes["degree"].tolist()
        [1, 2, 1]
        """
        self.check_settings()
        if self.transformation or self.n_subsamples or self.sample_scores or self.criterion in ("cv", "stars"):
            raise InputError(
                "Sample scores, transforms and resampling need the samples themselves, not a covariance matrix."
            )
        if self.level or self.correlation != "pearson":
            raise InputError("level and correlation need the samples themselves, not a covariance matrix.")
        return self.fit_prepared(from_covariance(covariance, n_samples))

    def path(
        self,
        X: Any,
        alphas: int | Iterable[float] | None = None,
        *,
        covariates: Any = None,
        subjects: Any = None,
        time: Any = None,
    ) -> Path:
        """Fit at a series of penalties, each started from the last. The estimator itself stays unfitted.

        Parameters
        ----------
        X : as for ``fit``
        alphas : numbers, or how many, optional
            By default, steps from the empty network to where it gets dense. A count spreads that many penalties from
            the empty network to a little past the default choice.
        covariates, subjects, time : as for ``fit``

        Returns
        -------
        Path
            The penalised fits, largest penalty first. Their edges are not tested.

        Examples
        --------
        >>> from parcornet import Space, simulate
        >>> Space().path(simulate("hub", p=100, n=200, seed=0).data, [0.6, 1.0]).alphas.tolist()
        [1.0, 0.6]
        """
        with threads.limit_threads(self.n_jobs):
            prepared = self.prepare(X, covariates=covariates, subjects=subjects, time=time)
            data = self._standardize(prepared, robust_errors=False)[1]
            fitter = data.fitter
            if isinstance(alphas, int | np.integer):
                check_number("alphas", alphas, 2, integer=True)
                ends = fitter.alpha_max, 0.85 * min(criteria.estimate_default_alpha(fitter), fitter.alpha_max)
                alphas = [round_alpha(alpha, 4) for alpha in np.geomspace(*ends, int(alphas))]
            if alphas is None:
                fits = list(fitter.fit_grid())
            else:
                for alpha in (alphas := list(alphas)):
                    check_number("Each of alphas", alpha, 0, exclude_low=True)
                fits = list(fitter.fit_alphas(sorted(set(map(float, alphas)), reverse=True)))
        warn_notes(data.run, stacklevel=3)
        return Path(fitter, fits, data.nodes, self.gamma, data.run)

    def score(self, X: Any, y: Any = None, *, covariates: Any = None, subjects: Any = None, time: Any = None) -> float:
        """How well the fitted network predicts each variable from its neighbours in other samples. Higher is better.

        ``X`` is prepared and standardised by itself, as it would be for ``fit``. Prediction favours a denser network
        than is fit to be read edge by edge.

        Parameters
        ----------
        X, y, covariates, subjects, time : as for ``fit``
            With the variables that were fitted, in any order if they have names.

        Returns
        -------
        float
            The mean fraction of a variable's variance that is explained. An empty network scores 0.

        Examples
        --------
        >>> from sklearn.model_selection import GridSearchCV
        >>> from parcornet import Space, simulate
        >>> X = simulate("hub", p=100, n=200, seed=0).data
        >>> GridSearchCV(Space(), {"alpha": [0.05, 0.3, 0.9]}).fit(X).best_params_
        {'alpha': 0.3}
        """
        self._check_fitted("score")
        _check_y(X, y)
        nodes, residuals = self._regressions
        if (p := np.shape(X)[-1]) >= self.n_features_in_:  # Some columns may be annotations.
            data = self.prepare(X, covariates=covariates, subjects=subjects, time=time)
            p = len(data.variables)
        if p != self.n_features_in_:
            raise InputError(
                f"X has {p} features, but {type(self).__name__} is expecting {self.n_features_in_} features as input."
            )
        by_name = data.named and hasattr(self, "feature_names_in_")
        node_indices = get_indices(nodes.names, data.variables.index, "The table to score") if by_name else np.arange(p)
        with threads.limit_threads(self.n_jobs):
            data, variables = standardize(data)
            indices = pd.Index(nodes.kept).get_indexer(node_indices[data.kept])
            return scores.compute_mean_r2(variables, residuals, indices)

    @property
    def network_(self) -> Network:
        """The named result. It is built on first use, so that a search over penalties pays only for its fits."""
        self._check_fitted("network_")
        if isinstance(self._result, FitResult):
            with threads.limit_threads(self.n_jobs):
                self._result: Network | FitResult = build_network(self._result)
        assert isinstance(self._result, Network)
        return self._result

    def _check_fitted(self, attribute: str) -> None:
        if "_result" not in vars(self):
            from sklearn.exceptions import NotFittedError  # Slow to import: see sklearn_protocol.py.

            raise NotFittedError(f"This {type(self).__name__} has no {attribute} until it is fitted.")

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the built network, and never the samples."""
        result = {"_result": self.network_} if "_result" in vars(self) else {}
        return {**super().__getstate__(), **result}

    def prepare(self, X: Any, *, covariates: Any = None, subjects: Any = None, time: Any = None) -> Dataset:
        """Preprocess the table. This is the first half of ``fit``.

        Parameters
        ----------
        X, covariates, subjects, time : as for ``fit``

        Returns
        -------
        Dataset
            The values that would be fitted, and the steps that made them.
        """
        self.check_settings()
        self._get_device()  # Fails before any work if the device is unavailable.
        with threads.limit_threads(self.n_jobs):
            config = self._build_config()
            steps = POLYCHORIC_STEPS if self.correlation == "polychoric" else STEPS
            return with_step_texts(preprocess(build_dataset(X, config, covariates, subjects, time), config, steps))

    def fit_prepared(self, data: Dataset) -> Self:
        """Fit a preprocessed table. This is the second half of ``fit``.

        Parameters
        ----------
        data : Dataset
            From ``prepare``.

        Returns
        -------
        self
            With the result in ``network_``.
        """
        fdr = self.selection_fdr
        with threads.limit_threads(self.n_jobs):
            preprocessed = self._standardize(data)[1]
            if data.restore_factors:
                with_factors = self._standardize(data.restore_factors(), robust_errors=False)[1]
                preprocessed = preprocessed._replace(
                    with_factors=with_factors._replace(resampler=None, scored_samples=None)
                )
            del data  # The solver has its own copy of the values.
            penalized = select_alpha(preprocessed, self)
            tests = None if fdr is None else compute_edge_tests(preprocessed, penalized.fit, fdr)
            edges = select_edges(preprocessed, penalized.fit, tests, fdr)
            run = self._complete_run(preprocessed, penalized, edges)
            stability = self._compute_stability(preprocessed, penalized)
            self._store_result(
                FitResult(preprocessed, penalized.fit, fdr, tests, edges, stability, run, self._has_covariance)
            )
        return self

    def _standardize(self, data: Dataset, *, robust_errors: bool = True) -> tuple[Dataset, PreprocessedData]:
        """Return ``data`` without its constant columns, and the input of the later stages."""
        (data, variables), names = standardize(data), data.variables.index
        variables.device = self._get_device()
        prior = self.prior and self.prior._resolve_names(data.variables)
        regulators = to_name_list(prior.regulators or ()) if prior else []
        nodes = NodeMapping(names, data.kept, names.isin(regulators) if regulators else None)
        penalty = prior.penalty(names) if prior else Penalty.create_uniform(len(names))
        penalty = penalty.select_nodes(data.kept)
        penalty = replace(penalty, node_factors=penalty.node_factors * variables.null_scale_factors)
        data = with_step_texts(record_regulators(data, regulators, penalty.n_pairs) if regulators else data)
        fitter = PathFitter(self._build_solver(nodes, np.arange(len(data.kept))), variables, penalty)
        if robust_errors and self._has_robust_errors(data):
            assert data.means is not None and data.scales is not None
            attach_variance_ratios(variables, data.values, data.means, data.scales)

        is_resampled = self.n_subsamples or self.criterion in ("cv", "stars")
        is_scored = not data.is_covariance and bool(self.sample_scores or data.samples.shape[1])
        return data, PreprocessedData(
            fitter=fitter,
            nodes=nodes,
            run=self._describe_run(data),
            annotations=data.variables,
            named=data.named,
            input_summary=build_node_summary(data),
            factors=data.factors,
            resampler=self._build_resampler(data, fitter, nodes) if is_resampled else None,
            scored_samples=replace(data.before_whitening or data, factors=data.factors) if is_scored else None,
        )

    def _has_robust_errors(self, data: Dataset) -> bool:
        return self.adjust == "auto" and not data.is_covariance and data.ordinal_names is None

    def _build_solver(self, nodes: NodeMapping, columns: Array) -> Solver:
        solver = self._solver(nodes.names, nodes.kept[columns])
        return solver if self.penalty == "lasso" else ReweightedSolver(solver, self.penalty)

    def _build_resampler(self, data: Dataset, fitter: PathFitter, nodes: NodeMapping) -> resampling.Resampler:
        tol, variables = max(self.tol, _REFIT_TOLERANCE / np.sqrt(data.effective_sample_size)), fitter.variables
        null_model = resampling.NullModel(
            variables.skewness_kurtosis, variables.noise_fractions, variables.is_ranked, self._has_robust_errors(data)
        )
        return resampling.Resampler(
            values=resampling.to_row_major(data.values),
            subjects=data.subjects,
            build_solver=partial(replace(self, tol=tol, client=None)._build_solver, nodes),
            penalty=fitter.penalty,
            null_model=null_model,
            loss_fraction=data.sample_size_loss / len(data.samples),
            seed=self.random_state,
            device=variables.device,
            ordinal_table=OrdinalTable.from_dataset(data),
        )

    def _compute_stability(self, data: PreprocessedData, penalized: PenalizedFit) -> resampling.Stability | None:
        if not (self.n_subsamples and data.resampler):
            return None
        return resampling.compute_stability(
            data.fitter, penalized.fit, data.resampler, self.n_subsamples, data.nodes, self.selection_fdr
        )

    def _complete_run(self, data: PreprocessedData, penalized: PenalizedFit, edges: Pairs) -> Run:
        """Add the fit to the record, and warn of its notes. Non-convergence has had its own warning."""
        fit, fitter = penalized.fit, data.fitter
        run: Run = {**data.run, "notes": [*data.run["notes"], *iter_warnings(data, penalized, edges, self)]}
        warn_notes(run, stacklevel=5)
        nonconvergence = list(filter(None, map(fitter.describe_nonconvergence, fitter.get_exact_fits())))[-1:]
        return {
            **run,
            "notes": run["notes"] + nonconvergence,
            "alpha": fit.alpha,
            "alpha_reason": penalized.reason,
            "convergence": {
                "converged": bool(fit.violation <= self.tol),
                "measure": fitter.solver.measure,
                "tol": self.tol,
                "value": min(fit.violation, 1e300),
                "sweeps": fit.sweeps,
            },
            "details": {name: value for name, value in fit.details.items() if isinstance(value, int)},
        }

    def _store_result(self, result: FitResult) -> None:
        data, fit, nodes, fitter = result.data, result.fit, result.data.nodes, result.data.fitter
        self.n_features_in_ = len(nodes.names)
        if data.named:
            self.feature_names_in_ = nodes.names.to_numpy(object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        means, scales = data.input_summary[["mean", "scale"]].to_numpy(copy=True).T
        self.mean_, self.scale_ = None if np.isnan(means).all() else means, np.where(scales > 0, scales, 1.0)
        self.alpha_, self.violation_, self.n_iter_ = fit.alpha, fit.violation, max(fit.sweeps, 1)
        self.converged_ = result.run["convergence"]["converged"]
        self.partial_correlation_ = to_symmetric_matrix(nodes.expand_pairs(result.edges), len(nodes.names))
        self.path_ = Path(
            fitter, fitter.get_exact_fits(), nodes, self.gamma, {**data.run, "notes": result.run["notes"]}
        )
        residuals = fit.residuals if result.fdr is None else fit_least_squares(fitter.variables, result.edges)
        self._regressions = nodes, residuals
        self._set_fitted_attributes(result)
        self._result = result._replace(data=data._replace(resampler=None, scored_samples=None))
        if data.scored_samples:  # This cannot wait, since the caller may change the values.
            self._result = add_associations(self.network_, data, self.sample_scores)


def _check_y(X: Any, y: Any) -> None:
    """A pipeline's ``y`` has one value for each sample."""
    advice = (
        "The second argument of fit is scikit-learn's y, which is not used. Covariates go in fit(X, covariates=...)."
    )
    if isinstance(y, list | tuple):
        is_table = any(isinstance(item, pd.Series | pd.DataFrame) for item in y) or len(y) != np.shape(X)[0]
    else:
        is_table = isinstance(y, str) or hasattr(y, "columns") or getattr(y, "shape", ())[1:] > (1,)
    if is_table:
        raise InputError(advice)
    if isinstance(y, pd.Series):
        warnings.warn(advice, DataWarning, stacklevel=3)


def warn_notes(run: Run, stacklevel: int) -> None:
    """Raise each note as a ``DataWarning``, except those that were raised when the file was read."""
    already_raised = {step["text"] for step in run["steps"] if step["name"] == "read"}
    for note in run["notes"]:
        if note not in already_raised:
            warnings.warn(note, DataWarning, stacklevel=stacklevel)
