"""Transforms of each variable towards a normal distribution."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset
from parcornet.core.ranks import compute_normal_scores
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.thresholds import Thresholds, compute_weight


def divide_by_size_factors(data: Dataset, _: PreprocessingConfig) -> Dataset:
    if data.transformation or not (size_factors := data.size_factors) or not size_factors.weight:
        return data
    divisors, is_abundance = size_factors.divisors**size_factors.weight, data.get_abundance_column("is_abundance")
    values = matrices.map_columns(
        lambda block, k: np.where(is_abundance[k, None], block / divisors, block), data.values
    )
    low, high = np.quantile(size_factors.divisors, [0.025, 0.975])
    return data.with_values(values).append_step(
        "depth",
        method="size-factors",
        n_variables=int(size_factors.variables["is_abundance"].sum()),
        fold_range=float(high / low),
        is_compositional=size_factors.is_compositional,
        weight=size_factors.weight,
        not_divided=data.names[~is_abundance & (data.ranges.maximum > data.ranges.minimum)].tolist(),
    )


def normalize_marginals(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Move each variable to its normal scores, by the weight of the evidence that it is not normal."""
    if data.transformation:
        return data
    data = standardize_within_groups(data, config)  # A mixture of groups is not a departure from normality.
    moments = data.moments
    weights = _compute_nonnormality_weights(moments, len(data.samples), config.thresholds)
    if config.correlation == "polychoric":  # It uses only the order of an item's categories.
        weights *= matrices.compute_level_counts(data.values) > config.thresholds.max_discrete_levels
    if not weights.any():
        return data

    def blend_with_scores(block: Array, columns: slice) -> Array:
        if (block_weights := weights[columns]).min() == 1:
            return compute_normal_scores(block, from_median=True)
        if (is_moved := block_weights > 0).any():
            weight, deviations = block_weights[is_moved, None], moments.std[columns][is_moved, None]
            scores = compute_normal_scores(block[is_moved], from_median=True)
            block[is_moved] = weight * scores + (1 - weight) * block[is_moved] / deviations
        return block

    return replace(map_within_groups(data, blend_with_scores), is_ranked=True).append_step(
        "transform",
        method="normal-scores",
        automatic=True,
        weight=float(weights[weights > 0].mean()),
        n_variables=int(np.count_nonzero(weights)),
        all_variables=bool(weights[moments.std > 0].all()),
    )


def _compute_nonnormality_weights(moments: matrices.Moments, n: int, thresholds: Thresholds) -> Array:
    """The evidence is a variable's own Jarque-Bera statistic, or the mean over all variables."""
    is_varying = moments.std > 0
    # The exact null moments, since the asymptotic ones lose most of the power in small samples.
    skewness_variance = 6 * (n - 2) / (n + 1) / (n + 3)
    kurtosis_variance = 24 * n * (n - 2) * max(n - 3, 1) / (n + 1) ** 2 / (n + 3) / (n + 5)
    statistics = moments.skewness**2 / skewness_variance + (moments.kurtosis + 6 / (n + 1)) ** 2 / kurtosis_variance
    if not is_varying.any():
        return np.zeros(len(statistics))
    # The null standard deviation is under 4 for every n. Clipping keeps one variable from deciding for the table.
    z_score = (statistics[is_varying].clip(max=thresholds.min_jarque_bera).mean() - 2) * np.sqrt(is_varying.sum()) / 4
    own_weights = compute_weight(n * (moments.skewness**2 / 6 + moments.kurtosis**2 / 24), thresholds.min_jarque_bera)
    return is_varying * np.maximum(own_weights, compute_weight(z_score, thresholds.min_z_score))


def map_within_groups(data: Dataset, function: Callable[[Array, slice], Array]) -> Dataset:
    """Apply ``function`` as ``matrices.map_columns`` does, separately in each group of a comparison."""
    group_rows = data.group_rows

    def map_block(block: Array, columns: slice) -> Array:
        for rows in group_rows:
            block[:, rows] = function(block.take(rows, axis=1), columns)
        return block

    return data.with_values(matrices.map_columns(map_block if len(group_rows) > 1 else function, data.values))


def standardize_within_groups(data: Dataset, _: PreprocessingConfig | None = None) -> Dataset:
    """In a comparison, remove the groups' differences in mean and variance. Missing values stay missing."""

    def standardize_block(block: Array, _: slice) -> Array:
        counts = np.isfinite(block).sum(axis=1, keepdims=True)
        block -= (means := np.nansum(block, axis=1, keepdims=True) / counts)
        deviations = np.sqrt(np.nansum(block * block, axis=1, keepdims=True) / counts)
        return block * np.where(deviations > 1e-14 * abs(means), 1 / deviations, 0)

    return map_within_groups(data, standardize_block) if len(data.group_rows) > 1 else data


def flag_heavy_tails(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Normal scores cannot separate ties, and an imputed value is no new evidence. See ``solvers.tails``."""
    moments, thresholds = data.moments, config.thresholds
    # The kurtosis of a normal variable has a standard error of sqrt(24 / n), and a long right tail.
    cutoff = max(thresholds.min_excess_kurtosis, np.sqrt(2 * thresholds.min_jarque_bera * 24 / len(data.samples)))
    variable_count = int(np.count_nonzero(np.maximum(moments.skewness**2, moments.kurtosis) > cutoff))
    if variable_count < 2 and not data.imputed:
        return data
    data = replace(data, is_heavy_tailed=True)
    return data.append_step("ties", method="heavy-tails", n_variables=variable_count, has_imputed=bool(data.imputed))
