"""The covariance matrix that a network implies, with the broad factors that it leaves out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.sparse import csr_array

from parcornet.compute.arrays import Array
from parcornet.core import limits
from parcornet.core.dataset import Dataset
from parcornet.core.names import get_indices
from parcornet.core.record import Run
from parcornet.errors import InputError
from parcornet.io.converters import with_annotations
from parcornet.preprocessing.spectrum import compute_upper_edge
from parcornet.preprocessing.thresholds import Thresholds
from parcornet.preprocessing.transforms import apply_transform

_ITERATIONS = 10


@dataclass(eq=False)
class CovarianceModel:
    partial_correlations: csr_array
    summary: pd.DataFrame
    """The result of ``build_node_summary``."""
    run: Run

    @cached_property
    def matrix(self) -> Array:
        if any(step["name"] == "factors" for step in self.run["steps"]) and "variance_ratio" not in self.summary:
            raise InputError("The covariance matrix needs a table that GraphicalLasso itself has prepared.")
        return _compute_covariance(self.partial_correlations, self.summary, self.run["data"]["n_samples"])

    def compute_mahalanobis(self, X: Any) -> Array:
        """Return each row's squared distance from the mean, over the variables that varied."""
        is_used, means = self.summary["scale"].to_numpy() > 0, self.summary["mean"].to_numpy()
        if np.isnan(means[is_used]).any():
            raise InputError("Mahalanobis distances need the means, which a fit to a covariance matrix does not have.")
        data, names = _select_fitted_columns(X, self.summary.index)
        for step in self.run["steps"]:
            if (transformation := step["details"].get("transformation")) and not data.transformation:
                data = apply_transform(data, transformation, Thresholds())
        columns = get_indices(names, self.summary.index[is_used], "The fit")
        deviations = (data.dense_copy()[:, columns] - means[is_used]).T
        solution = cho_solve(cho_factor(self.matrix[np.ix_(is_used, is_used)]), deviations, check_finite=False)
        return np.vecdot(deviations.T, solution.T)


def _compute_covariance(partial_correlations: csr_array, summary: pd.DataFrame, n_samples: int) -> Array:
    """Return ``F F' + D W D`` in the units of ``summary``.

    W is the correlation matrix that the network implies, F holds factor loadings, and D is diagonal.
    """
    p = len(summary)
    limits.require_memory(48.0 * p * p, f"The covariance matrix of {p:,} variables", "Keep fewer variables.")
    # Thresholded partial correlations can imply an indefinite matrix. The diagonal grows as in ``build_precision``.
    precision = -partial_correlations.toarray()
    np.fill_diagonal(precision, max(-2 * eigh(precision, eigvals_only=True, subset_by_index=(0, 0))[0] - 1, 1))
    matrix = np.linalg.inv(precision)
    deviations = np.sqrt(matrix.diagonal())
    matrix, precision = matrix / np.outer(deviations, deviations), precision * np.outer(deviations, deviations)

    if "variance_ratio" in summary:
        ratios = summary["variance_ratio"].to_numpy()
        loadings, uniquenesses = _fit_factors(summary.filter(like="component_").to_numpy(), precision, n_samples)
        # A variance that shrinkage raises is raised by the variable's own noise, which adds no covariance.
        loadings *= np.sqrt(ratios.clip(max=1))[:, None]
        deviations = np.sqrt(uniquenesses * ratios.clip(max=1) + (ratios - 1).clip(0))
        matrix = matrix * np.outer(deviations, deviations) + loadings @ loadings.T
    scales = summary["scale"].to_numpy()
    return (matrix + matrix.T) / 2 * np.outer(scales, scales)


def _fit_factors(components: Array, precision: Array, n_samples: int) -> tuple[Array, Array]:
    """Return loadings and uniquenesses, by factor analysis with errors that have this inverse correlation matrix.

    The factors are the principal components of the whitened table above the Marchenko-Pastur edge. Each eigenvalue is
    shrunk to the variance that its component has in new samples.
    """
    p = int(components.any(axis=1).sum())
    aspect_ratio, uniquenesses = p / n_samples, np.ones(len(components))
    for _ in range(_ITERATIONS):
        scaled = components / np.sqrt(uniquenesses)[:, None]
        eigenvalues, rotation = np.linalg.eigh(scaled.T @ precision @ scaled)
        is_factor = eigenvalues > compute_upper_edge(n_samples, p)
        eigenvalues, excess = eigenvalues[is_factor], eigenvalues[is_factor] - 1 - aspect_ratio
        spikes = (excess + np.sqrt(np.maximum(excess**2 - 4 * aspect_ratio, 0))) / 2
        squared_cosines = (1 - aspect_ratio / spikes**2).clip(0) / (1 + aspect_ratio / spikes)
        loadings = components @ rotation[:, is_factor] * np.sqrt(spikes * squared_cosines / eigenvalues)
        variances = uniquenesses + np.square(loadings).sum(axis=1)
        loadings, uniquenesses = loadings / np.sqrt(variances)[:, None], uniquenesses / variances
    return loadings, uniquenesses


def _select_fitted_columns(X: Any, fitted_names: pd.Index) -> tuple[Dataset, pd.Index]:
    """Return ``X`` and the names of its columns. They are matched by position if they have no fitted name."""
    if isinstance(X, pd.DataFrame) and (is_fitted := X.columns.map(str).isin(fitted_names)).any():
        X = X.loc[:, is_fitted]
    data = with_annotations(X, [], "X")
    if data.named and data.names.isin(fitted_names).any():
        return data, data.names
    if len(data.names) != len(fitted_names):
        raise InputError(f"X has {len(data.names):,} columns, but the fit had {len(fitted_names):,} variables.")
    return data, fitted_names
