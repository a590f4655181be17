"""The last step: from a Dataset to the variables that solvers take."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import orth

from parcornet.compute.arrays import Array
from parcornet.core.dataset import MIN_SAMPLES, Dataset
from parcornet.core.matrices import compute_column_statistics
from parcornet.errors import InputError, format_names
from parcornet.preprocessing.latent_variables import LatentVariables, OrdinalTable
from parcornet.solvers.moments import build_variables
from parcornet.solvers.variables import ImputedValues, Variables


def standardize(data: Dataset) -> tuple[Dataset, Variables]:
    """Return the Dataset without its constant columns, and the other columns centred and scaled."""
    if data.is_covariance:
        return data, Variables(data.effective_sample_size, None, data.values)
    if len(data.kept) < 2:
        raise _build_too_few_error(data)
    if data.effective_sample_size < MIN_SAMPLES:
        raise InputError(
            f"The effective sample size is only {data.effective_sample_size} after covariates and dependence between "
            f"samples, and a network needs {MIN_SAMPLES}."
        )
    ordinal_table, loss = OrdinalTable.from_dataset(data), len(data.samples) - data.effective_sample_size
    variables, varying, means, lengths, finite = (
        ordinal_table.build_variables(slice(None), loss) if ordinal_table else build_variables(data.values, loss)
    )
    if not finite:
        raise InputError("Some values are too large to be squared. Rescale them.")
    data = isolate_constants(data, ~np.isin(np.arange(len(data.kept)), varying, kind="table"))
    data = replace(data, means=means, scales=lengths / np.sqrt(len(data.samples)))
    if isinstance(variables, LatentVariables):
        if (eigenvalue := variables.min_eigenvalue) is not None:
            data = data.append_step("smoothing", method="eigenvalue-floor", caution=True, min_eigenvalue=eigenvalue)
        return data, variables
    if data.imputed:
        columns, missing_mask = variables.columns, data.imputed.missing_mask
        if columns is None:
            columns = np.ascontiguousarray(((data.values - means) / lengths).T)
        holes = ImputedValues(columns, np.ascontiguousarray(missing_mask.T), data.imputed.variances / lengths**2)
        variables = replace(variables, imputed_values=holes)
    variables.is_ranked = data.is_ranked
    if data.size_factors and data.size_factors.is_count:
        variables.noise_fractions = data.get_abundance_column("noise_fraction")
    if data.is_heavy_tailed:
        _, _, skewness, kurtosis = data.moments
        variables.skewness_kurtosis = np.array([skewness, np.sqrt(np.maximum(skewness**2, kurtosis))])
        directions = [part for part in (data.nuisance_design, data.factor_directions) if part is not None]
        if directions and sum(part.size for part in directions):
            variables.heteroscedasticity_slopes = _compute_variance_slopes(data.values, np.hstack(directions))
    return data, variables


def _compute_variance_slopes(values: Any, directions: Array) -> Array:
    """Return each variable's relative variance slope along each direction. A cell type's genes vary in its cells."""
    basis = orth(directions - directions.mean(axis=0)) * np.sqrt(len(directions))

    def compute_slopes(block: Array) -> Array:
        squares = np.square(block - block.mean(axis=1, keepdims=True))
        return basis.T @ squares.T / squares.sum(axis=1)

    return compute_column_statistics(compute_slopes, values)


def isolate_constants(data: Dataset, constant: np.ndarray) -> Dataset:
    if not constant.any():
        return data
    names, data = data.names[constant], data.exclude_columns(constant)
    if len(data.kept) < 2:
        raise _build_too_few_error(data)
    return data.append_step("constant", method="constant", caution=True, variables=names.tolist())


def _build_too_few_error(data: Dataset) -> InputError:
    excluded = format_names(data.variables.index.delete(data.kept))
    return InputError(f"A network needs 2 variables that vary, but these are constant or missing: {excluded}.")
