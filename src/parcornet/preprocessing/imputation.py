"""Missing values, by EM under a sparse Gaussian graphical model (after Stadler and Buhlmann, 2012).

Each missing value gets its conditional mean given the variable's neighbours, and keeps its conditional variance.
General imputers regress every variable on all the others, which fails or takes hours when p is far above n.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from parcornet import progress
from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset, Imputed
from parcornet.core.matrices import map_columns
from parcornet.core.pairs import Pairs, expand_keys, find_strongest_neighbours
from parcornet.core.penalty import Penalty
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.regress import build_covariate_basis
from parcornet.preprocessing.thresholds import Thresholds, compute_weight
from parcornet.solvers.moments import build_variables
from parcornet.solvers.neighborhood import NeighborhoodSolver

_GRAPH_UPDATES, _ITERATIONS_PER_GRAPH = 2, 4
_STEP_SIZE = 0.8  # Undamped, two neighbours that are missing in the same sample would swap values forever.


def impute_missing_values(data: Dataset, config: PreprocessingConfig) -> Dataset:
    if data.complete:
        return data
    values = data.values.astype(np.float64, copy=False) if isinstance(data.values, np.ndarray) else data.dense_copy()
    missing_mask, basis = np.isnan(values), build_covariate_basis(data, config.thresholds)
    values, variances = _run_em(values, basis, len(data.variables), config.thresholds)
    if len(data.group_rows) > 1:
        # A conditional mean is too close to the neighbours, which would favour the group with more missing values.
        noise = np.empty(values.shape)
        noise[:, np.argsort(data.names)] = np.random.default_rng(0).normal(size=noise.shape)
        values, variances = values + missing_mask * noise * np.sqrt(variances), 0 * variances
    value_count, names = int(missing_mask.sum()), data.names[missing_mask.any(axis=0)]
    data = replace(data, values=values, imputed=Imputed(missing_mask, variances))
    return data.append_step(
        "impute",
        caution=True,
        method="imputation",
        n_values=value_count,
        fraction=value_count / values.size,
        variables=names.tolist(),
    )


def _run_em(values: Array, basis: Array, n_variables: int, thresholds: Thresholds) -> tuple[Array, Array]:
    """Return the completed ``values`` and each variable's conditional variance. ``basis`` spans the covariates."""
    n, p = values.shape
    missing_mask = np.ascontiguousarray(np.isnan(values).T)
    minima, maxima = np.nanmin(values, axis=0)[:, None], np.nanmax(values, axis=0)[:, None]
    ranges = np.where(maxima > minima, maxima - minima, 1.0)

    def scale_and_fill(block: Array, k: slice) -> Array:
        block = (block - minima[k]) / ranges[k]
        return np.where(missing_mask[k], np.nanmean(block, axis=1, keepdims=True), block)

    def restore_units(block: Array, k: slice) -> Array:
        return np.where(missing_mask[k], minima[k] + block * (maxima[k] - minima[k]), values.T[k])

    filled, residuals = map_columns(scale_and_fill, values).T, np.empty((p, n))
    basis, variances = np.column_stack([np.full(n, n**-0.5), basis]), np.zeros(p)

    def update_residuals() -> Array:
        return np.subtract(filled, np.matmul(filled @ basis, basis.T, out=residuals), out=residuals)

    with progress.track_stage("imputing missing values"):
        for iteration in range(_GRAPH_UPDATES * _ITERATIONS_PER_GRAPH):
            if iteration % _ITERATIONS_PER_GRAPH == 0:
                graph = _select_neighbors(update_residuals(), n - basis.shape[1] + 1, n_variables, thresholds)
            update_residuals()
            previous_variances = variances.copy()
            for nodes, neighbors in _batch_by_degree(graph, np.flatnonzero(missing_mask.any(axis=1)), n):
                predicted, variances[nodes] = _regress(residuals, missing_mask, previous_variances, nodes, neighbors)
                updated = filled[nodes] + _STEP_SIZE * (predicted - residuals[nodes])
                filled[nodes] = np.where(missing_mask[nodes], updated.clip(-0.25, 1.25), filled[nodes])
    return map_columns(restore_units, filled.T, overwrite=True), variances * ranges[:, 0] ** 2


def _select_neighbors(residuals: Array, n: int, n_variables: int, thresholds: Thresholds) -> csr_array:
    """Run neighbourhood selection, at a Bonferroni penalty in a wide table. ``residuals`` is overwritten."""
    data, p = build_variables(residuals.T, overwrite=True), len(residuals)
    if len(data.kept) < 2:
        return csr_array((p, p))
    # A tall table needs no sparsity, and a sparse model would shrink its many weak partial correlations.
    weight = compute_weight(n_variables / n, thresholds.min_aspect_ratio)
    false_count = thresholds.significance_level**weight * (thresholds.max_imputation_neighbors / 4) ** (1 - weight)
    alpha = float(np.tanh(-ndtri(min(false_count / n_variables, 0.45)) / np.sqrt(n)))
    penalty = replace(Penalty.create_uniform(len(data.kept), alpha), screened=data.variables.is_scan_expensive)
    fit = NeighborhoodSolver("or", tol=1e-4).fit(data.variables, penalty)
    edges = Pairs(expand_keys(fit.edges.keys, data.kept, p), fit.edges.values)
    return find_strongest_neighbours(edges, p, min(thresholds.max_imputation_neighbors, n // 8))


def _batch_by_degree(graph: csr_array, nodes: Array, n: int) -> Iterator[tuple[Array, Array]]:
    """Yield batches of nodes of equal degree, each with its matrix of neighbours."""
    degrees = np.diff(graph.indptr)[nodes]
    for degree in np.unique(degrees):
        members = nodes[degrees == degree]
        for batch in np.array_split(members, 1 + len(members) * (degree + 1) * n // 2**21):
            yield batch, graph.indices[graph.indptr[batch, None] + np.arange(degree)]


def _regress(
    residuals: Array, missing_mask: Array, variances: Array, nodes: Array, neighbors: Array
) -> tuple[Array, Array]:
    """Return each node's least-squares predictions and residual variance, fitted where it is observed."""
    is_observed, degree = ~missing_mask[nodes], neighbors.shape[1]
    predictors, targets = residuals[neighbors], residuals[nodes] * is_observed
    gram = (predictors * is_observed[:, None]) @ predictors.transpose(0, 2, 1)
    # The E step adds each imputed predictor's conditional variance to its sum of squares.
    correction = variances[neighbors] * np.count_nonzero(missing_mask[neighbors] & is_observed[:, None], axis=2)
    diagonal = np.arange(degree)
    gram[:, diagonal, diagonal] = gram[:, diagonal, diagonal] * (1 + 1e-6) + correction + 1e-12
    products = predictors @ targets[:, :, None]
    coefficients = np.linalg.solve(gram, products)
    rss = np.square(targets).sum(axis=1) - (coefficients * products).sum(axis=(1, 2))
    df = np.maximum(is_observed.sum(axis=1) - degree - 1, 1)
    return (coefficients * predictors).sum(axis=1), np.maximum(rss, 0) / df
