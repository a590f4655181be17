"""Latent factors where the regulators are known.

A regulator with hundreds of targets is a broad factor, which must not be shrunk. A batch moves many regulators too, so
what is shrunk is what the regulators share. The inner products of a regulator with the targets are then proportional
to its coefficients in the ridge regression on all regulators, and the lasso on this table is the lava estimator.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset
from parcornet.errors import InputError, format_names
from parcornet.preprocessing.column_sampling import sample_columns
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.factor_summary import record_factors
from parcornet.preprocessing.latent_factors import fit_factor_model, has_many_regulators
from parcornet.preprocessing.whiten import compute_median_inflation, deflate_sample_size


def shrink_regulator_factors(data: Dataset, config: PreprocessingConfig) -> Dataset:
    if not has_many_regulators(data, config):
        return data
    thresholds, is_regulator = config.thresholds, data.names.isin(config.regulators)
    standardized = matrices.standardize_columns(data.values)
    regulators = matrices.to_dense(standardized[:, np.flatnonzero(is_regulator)])
    if (model := fit_factor_model(regulators, 1.0, thresholds)) is None:
        return data
    data = replace(data, restore_factors=partial(replace, data))
    data = record_factors(data, standardized, model.reported_directions, len(model.scales), model.weight)
    if removed_count := round(model.removed_count):
        # One power iteration on the whole table estimates separated factors far better than the regulators alone.
        factors = np.linalg.qr(standardized @ (model.directions[:, :removed_count].T @ standardized).T)[0]
        values = matrices.subtract_product(standardized, factors, factors.T @ standardized, overwrite=True)
        data = replace(data, values=values, sample_size_loss=data.sample_size_loss + removed_count)
        standardized = matrices.standardize_columns(values)
        regulators = matrices.to_dense(standardized[:, np.flatnonzero(is_regulator)])
        if fit_factor_model(regulators, 1.0, thresholds) is None:  # Otherwise factors with no gap remain.
            return data

    values = whiten_by_ridge(standardized, regulators, thresholds.regulator_ridge)
    correlations = _sample_target_correlations(
        matrices.standardize_columns(values), is_regulator, thresholds.max_sampled_columns
    )
    size = data.effective_sample_size
    size = deflate_sample_size(size, compute_median_inflation(correlations[correlations != 0], size))
    data = replace(data, values=values, sample_size_loss=len(data.samples) - size, is_calibrated=True)
    return data.append_step(
        "ridge", method="regulator-ridge", n_regulators=int(is_regulator.sum()), effective_sample_size=size
    )


def whiten_by_ridge(standardized: Any, regulators: Array, ridge: float) -> Any:
    """Multiply by (R R' / n + ridge)^(-1/2) within the span of the regulators R, up to a constant."""
    directions, singular_values, _ = np.linalg.svd(regulators, full_matrices=False)
    eigenvalues = singular_values**2 / len(regulators)
    directions, eigenvalues = (
        values[..., eigenvalues > matrices.ROUNDING_TOLERANCE] for values in (directions, eigenvalues)
    )
    weights = 1 / (eigenvalues + ridge)
    # The other directions get the regulators' mean weight, so that null correlations keep their variance.
    weights /= (eigenvalues @ weights**2) / (eigenvalues @ weights)
    return matrices.subtract_product(standardized, directions * (1 - np.sqrt(weights)), directions.T @ standardized)


def _sample_target_correlations(standardized: Any, is_regulator: Array, max_count: int) -> Array:
    sides = (standardized[:, np.flatnonzero(mask)] for mask in (is_regulator, ~is_regulator))
    regulators, targets = (matrices.to_dense(side[:, sample_columns(side, max_count)]) for side in sides)
    return regulators.T @ targets / len(targets)


def record_regulators(data: Dataset, regulators: list[str], n_pairs: int) -> Dataset:
    """Record the regulators, and any of them that are not fitted."""
    excluded = pd.Index(regulators).unique().difference(data.names, sort=False)
    if not (fitted_count := len(set(regulators)) - len(excluded)):
        raise InputError(
            f"None of the regulators can be fitted: {format_names(excluded)}. They are constant, or were left out."
        )
    if len(excluded):
        data = data.append_step(
            "absent-regulators", method="absent-regulators", caution=True, variables=excluded.tolist()
        )
    return data.append_step("regulators", method="regulators", n_regulators=fitted_count, n_pairs=n_pairs)
