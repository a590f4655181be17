"""``correlation="polychoric"``: the solvers' input is the correlation matrix of the latent normal variables."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import MIN_SAMPLES, Dataset, Imputed
from parcornet.core.pairs import Pairs
from parcornet.errors import InputError, TooLargeError
from parcornet.inference.conditioning_sets import select_conditioning_graph
from parcornet.inference.edge_tests import prepare_local_tests
from parcornet.inference.exact_statistics import get_equivalent_sample_size
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.polychoric import estimate_latent_correlations
from parcornet.preprocessing.regress import build_covariate_basis, record_covariates
from parcornet.solvers.moments import Standardized
from parcornet.solvers.variables import Variables

MAX_VARIABLES = 1000  # Each pair has its own contingency table and its own optimisation.
_PROJECTION_COUNT = 10


def check_ordinal_design(data: Dataset, _: PreprocessingConfig) -> Dataset:
    if data.subjects is not None or data.is_time_series:
        raise InputError(
            "correlation='polychoric' needs independent samples, so it takes no subjects or time. "
            "Use correlation='pearson', or keep one row for each subject."
        )
    if len(data.kept) > MAX_VARIABLES:
        raise TooLargeError(
            f"correlation='polychoric' takes at most {MAX_VARIABLES:,} variables, not {len(data.kept):,}. "
            "Keep fewer variables, or use correlation='pearson'."
        )
    return data.with_values(data.dense_copy())


def mark_ordinal_items(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Record which variables are ordinal. Missing values get the mean, which only the samples' scores use."""
    thresholds, missing_mask = config.thresholds, np.isnan(data.values)
    level_counts = matrices.compute_level_counts(data.values)
    is_ordinal = level_counts <= thresholds.max_discrete_levels
    if not (is_ordinal & (level_counts > 1)).any():
        raise InputError(
            f"correlation='polychoric' needs ordinal variables, with 2 to {thresholds.max_discrete_levels} distinct "
            "values, and the table has none. Use correlation='pearson'."
        )
    data = data.append_step(
        "polychoric",
        method="polychoric",
        n_ordinal=int(is_ordinal.sum()),
        continuous=data.names[~is_ordinal].tolist(),
        n_missing=int(missing_mask.sum()),
    )
    basis = build_covariate_basis(data, thresholds)
    return replace(
        record_covariates(data, thresholds),
        values=np.where(missing_mask, data.moments.mean, data.values),
        imputed=Imputed(missing_mask, np.zeros(len(is_ordinal))),
        ordinal_names=data.names[is_ordinal],
        covariates=None,
        nuisance_design=basis,
        sample_size_loss=data.sample_size_loss + basis.shape[1],
    )


@dataclass(kw_only=True)
class LatentVariables(Variables):
    """Their correlations have a larger sampling error than Pearson's, which the edge tests allow for."""

    score_covariance: Array
    pair_factors: Array
    """As in ``LatentCorrelations``."""
    min_eigenvalue: float | None
    """That of the estimated matrix, if it had to be raised."""

    def __post_init__(self) -> None:
        residuals = self.precision / np.sqrt(self.precision.diagonal())[:, None]
        self.pair_variance_ratios = self.compute_pair_ratios(self.compute_node_ratios(residuals))

    def compute_node_ratios(self, residuals: Array) -> Array:
        """Row i of ``residuals`` is variable i's residual, of unit variance, as a combination of the variables."""
        return np.maximum(np.vecdot(residuals @ self.score_covariance, residuals), 1)

    def compute_pair_ratios(self, node_ratios: Array) -> Array:
        return np.maximum(np.outer(node_ratios, node_ratios) * self.pair_factors, 1)


@dataclass(kw_only=True)
class _EquivalentVariables(Variables):
    """``n_samples`` is the sample size at which Pearson's correlations would be as precise as the median pair's."""

    variance_ratios: Array
    """Relative to that pair."""

    def as_gaussian(self, r: Array, i: Array, j: Array) -> Array:
        return r / np.sqrt(self.variance_ratios[i, j])


@prepare_local_tests.register
def _prepare_latent_tests(variables: LatentVariables, fitted: Pairs) -> tuple[Variables, Pairs, csr_array]:
    """The conditioning graph and the variance ratios depend on each other, so both are computed twice."""
    scaled, node_ratios = Variables(variables.n_samples, None, variables.matrix), variables.score_covariance.diagonal()
    scaled.regulators = variables.regulators
    for _ in range(2):
        scaled.null_scale_factors = np.sqrt(node_ratios)
        graph, residuals = select_conditioning_graph(scaled, fitted)
        node_ratios = variables.compute_node_ratios(residuals.toarray())
    ratios = variables.compute_pair_ratios(node_ratios)
    n = max(round(variables.n_samples / np.median(ratios)), MIN_SAMPLES)
    ratios *= n / variables.n_samples
    equivalent = _EquivalentVariables(
        n, None, variables.matrix, regulators=variables.regulators, variance_ratios=ratios
    )
    return equivalent, graph, residuals


@get_equivalent_sample_size.register
def _get_latent_sample_size(variables: LatentVariables) -> float:
    """Binary items carry so little information that a tall table of them may still need the tests given neighbours."""
    assert variables.pair_variance_ratios is not None
    return variables.n_samples / float(np.median(variables.pair_variance_ratios))


def _raise_eigenvalues(matrix: Array, floor: float) -> Array:
    """Alternate projections on the matrices with a unit diagonal, and on those with no eigenvalue under ``floor``."""
    for _ in range(_PROJECTION_COUNT):
        eigenvalues, vectors = np.linalg.eigh(matrix + np.diag(1 - matrix.diagonal()))
        matrix = vectors * np.maximum(eigenvalues, floor) @ vectors.T
    return matrix


class OrdinalTable(NamedTuple):
    values: Array
    """Samples in rows, with NaN for missing values."""
    is_ordinal: Array
    covariates: Array

    @classmethod
    def from_dataset(cls, data: Dataset) -> "OrdinalTable | None":
        """Return None unless ``mark_ordinal_items`` has run."""
        if data.ordinal_names is None or data.imputed is None or data.nuisance_design is None:
            return None
        values = np.where(data.imputed.missing_mask, np.nan, data.values)
        return cls(values, data.names.isin(data.ordinal_names), data.nuisance_design)

    def build_variables(self, rows: Array | slice, used_degrees_of_freedom: int) -> Standardized:
        """As ``moments.build_variables``. The covariates are continuous variables, and are partialled out."""
        values = np.hstack([self.values[rows], self.covariates[rows]])
        moments, n = matrices.compute_moments(values), len(values)
        columns = np.flatnonzero(moments.std > 0)
        kept = columns[columns < len(self.is_ordinal)]
        p = len(kept)
        is_ordinal = np.pad(self.is_ordinal[kept], (0, len(columns) - p))
        estimate = estimate_latent_correlations(values[:, columns], is_ordinal)

        # Separate estimates need not form a positive-definite matrix. Under this floor an eigenvalue is mostly error.
        min_eigenvalue, floor = float(np.linalg.eigvalsh(estimate.matrix)[0]), n**-0.5
        matrix = _raise_eigenvalues(estimate.matrix, floor) if min_eigenvalue < floor else estimate.matrix
        adjustment = np.hstack([np.eye(p), -np.linalg.solve(matrix[p:, p:], matrix[p:, :p]).T])
        adjustment /= np.sqrt(np.vecdot(adjustment @ matrix, adjustment))[:, None]
        matrix = adjustment @ matrix @ adjustment.T
        np.fill_diagonal(matrix := (matrix + matrix.T) / 2, 1.0)
        variables = LatentVariables(
            n - used_degrees_of_freedom,
            None,
            matrix,
            score_covariance=adjustment @ estimate.score_covariance @ adjustment.T,
            pair_factors=estimate.pair_factors[:p, :p],
            min_eigenvalue=min_eigenvalue if min_eigenvalue < floor else None,
        )
        return Standardized(variables, kept, moments.mean[kept], moments.std[kept] * np.sqrt(n), True)
