"""What a fit keeps of the table as given, so as to express its result in the data's units."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.spectrum import compute_spectrum
from parcornet.preprocessing.thresholds import Thresholds, compute_weight

_COMPONENT_COUNT = 30


def attach_raw_summary(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Where no later step changes the units, ``standardize`` gives the means and scales without another pass."""
    has_design = data.covariates is not None or data.subjects is not None or data.is_time_series
    if config.transformation or not (config.adjust == "auto" or has_design):
        return data
    return replace(data, input_summary=summarize_input(data, config))


def attach_transformed_summary(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """A named transform sets the units."""
    return replace(data, input_summary=summarize_input(data, config)) if config.transformation else data


def build_node_summary(data: Dataset) -> pd.DataFrame:
    """Return a row for each node, given the result of ``standardize``. A variable with no values has a scale of 0."""
    table = data.input_summary
    if table is None:
        table = pd.DataFrame({"mean": np.nan if data.means is None else data.means, "scale": data.scales}, data.names)
    table = table.reindex(data.variables.index.rename("name"))
    return table.fillna(dict.fromkeys(table.columns[1:], 0.0) | {"variance_ratio": 1.0})


def summarize_input(data: Dataset, config: PreprocessingConfig) -> pd.DataFrame:
    """Return each variable's ``mean`` and standard deviation, ``scale``.

    With ``config.keeps_components`` it adds the factor that shrinks the variance, ``variance_ratio``, and the loadings
    on the leading principal components.
    """
    means, scales = data.moments[:2]
    table = pd.DataFrame({"mean": means, "scale": scales}, data.names)
    if not (config.keeps_components and scales.any()):
        return table
    values, observed_fractions = data.values, np.ones(len(means))
    if not data.complete:
        missing_mask = np.isnan(values := data.dense_copy())
        values, observed_fractions = np.where(missing_mask, np.nan_to_num(means), values), 1 - missing_mask.mean(axis=0)
    standardized = matrices.standardize_columns(values)
    directions = compute_spectrum(standardized, _COMPONENT_COUNT).directions
    loadings = matrices.multiply_parallel(directions.T / np.sqrt(len(directions)), standardized)
    loadings /= np.sqrt(np.where(scales > 0, observed_fractions, 1))  # Filling with the mean weakens correlations.
    components = {f"component_{number}": row for number, row in enumerate(loadings, 1)}
    return table.assign(variance_ratio=_compute_variance_ratios(data, scales > 0, config.thresholds), **components)


def _compute_variance_ratios(data: Dataset, is_varying: Array, thresholds: Thresholds) -> Array:
    """Return each variance after James-Stein shrinkage, over its sample value.

    Under heavy tails a few rows decide a sample variance. The target is the squared mean absolute deviation, times a
    factor that all variables share, so it does not depend on their units.
    """

    def compute_block(block: Array, columns: slice) -> Array:
        deviations = abs(block - data.moments.mean[columns, None]) / data.moments.std[columns, None]
        counts = np.isfinite(deviations).sum(axis=1)
        means = np.nansum(deviations, axis=1) / counts
        influences = deviations**2 + 1 - 2 * deviations / means[:, None]
        return np.array([means**-2, np.nansum(influences**2, axis=1) / counts**2 / means**4])

    ratios, sampling_variances = np.hstack(list(matrices.iter_column_blocks(compute_block, data.values)))[:, is_varying]
    intensity = min(sampling_variances.mean() / max(ratios.var(), matrices.ROUNDING_TOLERANCE), 1)
    intensity *= compute_weight(len(ratios), thresholds.min_variable_count)
    result = np.ones(len(is_varying))
    result[is_varying] += intensity * (ratios.mean() / ratios - 1)
    return result
