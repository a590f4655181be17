"""Regression on one design matrix: the declared covariates, and splines of depth."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from scipy.linalg import orth

from parcornet.compute.arrays import Array
from parcornet.core import limits, matrices
from parcornet.core.dataset import GROUP_COLUMN, MIN_SAMPLES, Dataset
from parcornet.errors import InputError
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.spectrum import compute_ritz_pairs
from parcornet.preprocessing.thresholds import Thresholds, compute_weight

_BYTES_PER_DESIGN_ENTRY = 40.0  # The design, its centred copy, and the input, workspace and output of the SVD.


def regress_covariates(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Replace each variable by its residual. In a comparison, each group has its own regression."""
    size_factors, thresholds = data.size_factors, config.thresholds
    depth_weight = size_factors.covariate_weight * config.is_enabled("depth") if size_factors else 0.0
    if size_factors and data.transformation in ("log-cpm", "clr") and "depth" not in config.skipped_steps:
        depth_weight = float(size_factors.covariates.size > 0)  # The user has declared that depth is a nuisance.
    if data.covariates is not None or depth_weight:
        data = _regress_in_groups(data, depth_weight, thresholds)
    if size_factors and (depth_weight or (size_factors.is_compositional and config.is_enabled("depth"))):
        data = _correct_closure_bias(data, max(depth_weight, size_factors.is_compositional), thresholds)
    return data


def _regress_in_groups(data: Dataset, depth_weight: float, thresholds: Thresholds) -> Dataset:
    if len(group_rows := data.group_rows) == 1:
        values, design = _compute_residuals(data, depth_weight, thresholds)
    else:
        values, design = np.empty(data.values.shape), np.empty((len(data.samples), 0))
        for name, rows in zip(data.samples[GROUP_COLUMN].cat.categories, group_rows, strict=True):
            try:
                values[rows], block = _compute_residuals(data.select_samples(rows), depth_weight, thresholds)
            except InputError as error:
                raise InputError(f"In the group {name!r}: {error}") from None
            design = np.hstack([design, np.zeros((len(design), block.shape[1]))])
            design[rows, design.shape[1] - block.shape[1] :] = block
    is_grouped = len(group_rows) > 1
    if depth_weight:
        data = data.append_step(
            "depth", method="depth-regression", weight=float(depth_weight), within_groups=is_grouped
        )
    data = record_covariates(data, thresholds)
    loss = data.sample_size_loss + design.shape[1]
    return replace(data, values=values, covariates=None, nuisance_design=design, sample_size_loss=loss)


def record_covariates(data: Dataset, thresholds: Thresholds) -> Dataset:
    if data.covariates is None:
        return data
    kinds = _encode_covariates(data.covariates, thresholds)[1]
    return data.append_step("covariates", method="regression", covariates=kinds, within_groups=len(data.group_rows) > 1)


def _compute_residuals(data: Dataset, depth_weight: float, thresholds: Thresholds) -> tuple[Any, Array]:
    """Return the residuals, and an orthonormal basis of the centred design matrix."""
    n, values = len(data.samples), data.values
    design = build_covariate_basis(data, thresholds)
    weights = np.ones(design.shape[1])
    if data.size_factors and depth_weight:
        log_depths = data.size_factors.covariates - data.size_factors.covariates.mean(axis=0)
        splines = np.hstack([_build_spline_basis(column, thresholds) for column in log_depths.T])
        values = _stabilize_variances(values, orthonormalize_columns(splines), log_depths[:, -1], depth_weight)
        # Depth acts only on the genes that a cell type expresses, so large tables get a slope for each covariate.
        slopes = design * log_depths[:, -1:] if n > 2 * thresholds.samples_per_parameter * len(weights) else design
        depth_terms = np.hstack([splines, slopes])
        depth_terms = orthonormalize_columns(depth_terms - design @ (design.T @ depth_terms))
        if n - len(weights) - depth_terms.shape[1] >= MIN_SAMPLES:
            design = np.hstack([design, depth_terms])
            weights = np.append(weights, np.full(depth_terms.shape[1], depth_weight))
    deviations = None if data.covariates is None else matrices.compute_moments(values).std
    basis = np.column_stack([np.full(n, n**-0.5), design])
    coefficients = np.append(1, weights)[:, None] * matrices.multiply_parallel(basis.T, values)
    values = matrices.subtract_product(values, basis, coefficients, overwrite=values is not data.values)
    # A variable that the design explains entirely must become constant, and not rounding noise.
    if deviations is not None:
        is_explained = matrices.compute_moments(values).std <= 1e-10 * deviations + 1e-14 * abs(coefficients[0])
        values = matrices.scale_values(values, 1.0 * ~is_explained) if is_explained.any() else values
    return values, design


def orthonormalize_columns(columns: Array) -> Array:
    """Return an orthonormal basis of the centred columns, which must have entries of order 1."""
    directions, singular_values, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    return directions[:, singular_values > 1e-8]


def build_covariate_basis(data: Dataset, thresholds: Thresholds) -> Array:
    """Return orthonormal centred columns that span the declared covariates."""
    if data.covariates is None:
        return np.empty((len(data.samples), 0))
    basis = orthonormalize_columns(_encode_covariates(data.covariates, thresholds)[0])
    if (remaining := data.effective_sample_size - basis.shape[1]) < MIN_SAMPLES:
        raise InputError(f"Only {remaining} independent samples are left after covariates and missing values.")
    return basis


def _encode_covariates(covariates: pd.DataFrame, thresholds: Thresholds) -> tuple[Array, dict[str, str]]:
    """Return the design matrix, and how each covariate was coded. A missing value gets an indicator."""
    columns, kinds = [np.zeros((len(covariates), 1))], {}
    for name, column in covariates.items():
        if _is_categorical(column, thresholds):
            codes, levels = pd.factorize(column, use_na_sentinel=False)
            if 2 * len(levels) > len(column) + 4:
                raise InputError(
                    f"Covariate {name!r} has {len(levels):,} categories in {len(column):,} samples, "
                    "too many to adjust for."
                )
            limits.require_memory(
                _BYTES_PER_DESIGN_ENTRY * len(column) * len(levels),
                f"Covariate {name!r}, with {len(levels):,} categories in {len(column):,} samples,",
                "Merge its categories, or give it as subjects.",
            )
            columns.append(codes[:, None] == np.arange(len(levels)))
            kinds[str(name)] = f"{len(levels)} categories"
        else:
            values = column.to_numpy(float, na_value=np.nan)
            if np.isinf(values).any():
                raise InputError(f"Covariate {name!r} holds an infinite value.")
            scaled = (values - np.nanmean(values)) / (np.nanmax(values) - np.nanmin(values))
            columns.append(np.column_stack([np.nan_to_num(scaled), np.isnan(values)]))
            kinds[str(name)] = "numeric"
    return np.hstack(columns, dtype=float), kinds


def _is_categorical(column: pd.Series, thresholds: Thresholds) -> bool:
    """Integers are categories if they have few levels, or number their levels consecutively as batches do."""
    levels = column.dropna().unique()
    if column.dtype.kind not in "iuf" or len(levels) < 2:
        return True
    is_numbering = levels.min() in (0, 1) and levels.max() - levels.min() < len(levels)
    has_replication = len(levels) <= len(column) // 4
    return (
        bool((levels % 1 == 0).all())
        and has_replication
        and (len(levels) <= thresholds.max_discrete_levels or is_numbering)
    )


def _build_spline_basis(values: Array, thresholds: Thresholds) -> Array:
    """Return a B-spline basis with knots at quantiles, cubic if the sample size allows it."""
    if np.ptp(values) < matrices.ROUNDING_TOLERANCE:
        return np.zeros((len(values), 1))
    term_count = int(np.clip(len(values) // thresholds.samples_per_parameter, 1, thresholds.max_parameter_count))
    degree = min(term_count, 3)
    knots = np.unique(np.quantile(values, np.linspace(0, 1, term_count - degree + 2)))
    return BSpline.design_matrix(values, np.pad(knots, degree, "edge"), degree).toarray()


def remove_depth_trend(values: Array, log_depths: Array, thresholds: Thresholds) -> Array:
    """Return dense ``values`` minus their spline in ``log_depths``. Missing values stay missing."""
    basis = orth(_build_spline_basis(log_depths, thresholds))
    means = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1)
    return values - basis @ (basis.T @ np.nan_to_num(values - means))


def _stabilize_variances(values: Any, splines: Array, log_depths: Array, weight: float) -> Any:
    """Scale each variable by the power of depth that leaves its variance with no slope in log depth."""

    def scale_block(block: Array, _: slice) -> Array:
        # Centring at the median keeps the zeros of a sparse variable.
        is_dense, middle = 2 * np.count_nonzero(block, axis=1) >= block.shape[1], block.shape[1] // 2
        block[is_dense] -= np.partition(block[is_dense], middle, axis=1)[:, middle, None]
        squares = np.square(block - block.mean(axis=1, keepdims=True) - block @ splines @ splines.T)
        # The variance of a Poisson count grows at most as depth, and falls at most as its inverse.
        slopes = np.nan_to_num(squares @ log_depths / squares.sum(axis=1) / log_depths.var()).clip(-1, 1)
        return block * np.exp(-0.5 * weight * slopes[:, None] * log_depths)

    return matrices.map_columns(scale_block, values)


def _correct_closure_bias(data: Dataset, weight: float, thresholds: Thresholds) -> Dataset:
    """Restore unit variance along the sums of variables that normalisation has made nearly constant.

    A constant sum, be it the library size or the size factor, makes the partial correlations of its terms negative.
    It shows as an eigenvector with loadings of one sign, and an eigenvalue below the Marchenko-Pastur lower edge.
    """
    n, precisions, deviations = len(data.samples), data.get_abundance_column("precision"), data.moments.std
    column_count = min(n // 4, int(np.count_nonzero(precisions * deviations)))
    if column_count < 3:
        return data
    columns = np.sort(np.argsort(-precisions * (deviations > 0), kind="stable")[:column_count])
    standardized = matrices.standardize_columns(
        data.values if column_count == len(precisions) else data.values[:, columns]
    )
    eigenvalues, vectors = compute_ritz_pairs(standardized, np.sqrt(precisions[columns]))
    is_deficient = (eigenvalues > matrices.ROUNDING_TOLERANCE) & (eigenvalues < (1 - np.sqrt(column_count / n)) ** 2)
    eigenvalues, vectors = eigenvalues[is_deficient], vectors[:, is_deficient]
    weights = weight * compute_weight(abs(np.vecdot(vectors.T, abs(vectors.T))), thresholds.min_sign_consistency)
    if not weights.any():
        return data
    gains, vectors = (eigenvalues ** (-weights / 2) - 1)[weights > 0], vectors[:, weights > 0]
    loadings = np.zeros((len(gains), len(deviations)))
    loadings[:, columns] = gains[:, None] * vectors.T * deviations[columns]
    values = matrices.subtract_product(data.values, standardized @ vectors, -loadings)
    return data.with_values(values).append_step("depth", method="closure", n_constraints=len(gains))
