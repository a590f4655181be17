"""Samples with unequal variances, and dependence between samples that no label explains."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import betaincinv, chdtri, ndtri

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import MIN_SAMPLES, Dataset
from parcornet.preprocessing.column_sampling import compute_sample_correlations, get_off_diagonal
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.thresholds import compute_weight


def weight_samples(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Divide each sample by its standard deviation over the variables, shrunk towards 1 by its reliability."""
    (n, p), thresholds = data.values.shape, config.thresholds
    if not (count_weight := compute_weight(p, thresholds.min_variable_count)):
        return data
    standardized = matrices.standardize_columns(data.values)

    def sum_powers(block: Array, _: slice) -> Array:
        block *= block
        return np.append(block.sum(axis=0), np.vdot(block, block) / n)

    sums: Any = sum(matrices.iter_column_blocks(sum_powers, standardized))
    varying_count = sums[:-1].mean()
    if varying_count < 2 or (variances := sums[:-1] / varying_count).var() <= thresholds.min_variance_inflation:
        return data
    # The variance of the row variances if all samples had one distribution, with these kurtoses and correlations.
    squares = get_off_diagonal(compute_sample_correlations(standardized, thresholds.max_sampled_columns)) ** 2
    null_variance = (sums[-1] / varying_count - 1) / varying_count + 2 * max(squares.mean() - 1 / (n - 1), 0)
    null_variance = max(null_variance, matrices.ROUNDING_TOLERANCE)
    excess = variances.var() - null_variance
    z_score = excess / null_variance / np.sqrt((2 + 6 * null_variance) / n)
    weight = compute_weight(excess, thresholds.min_variance_inflation) * compute_weight(z_score, thresholds.min_z_score)
    if not (reliability := count_weight * weight * excess / variances.var()):
        return data

    precisions = 1 / (reliability * variances + 1 - reliability)
    means = precisions @ standardized / precisions.sum()  # A noisy sample has also moved the unweighted means.
    values = matrices.subtract_product(standardized, np.ones((n, 1)), means[None], overwrite=True)
    values = matrices.scale_values(values, np.sqrt(precisions)[:, None], overwrite=True)
    # Tukey's outer fence on the log scale, so that a sample is named only if it is far from the others.
    low, high = np.quantile(variances, [0.25, 0.75])
    cutoff = max(
        high * (high / max(low, 1e-300)) ** 3,
        chdtri(2 / null_variance, thresholds.significance_level / n) * null_variance / 2,
    )
    order = np.argsort(-variances)
    names = data.samples.index[order[variances[order] > cutoff]].map(str).tolist()
    return data.with_values(values).append_step(
        "noisy-samples",
        method="sample-weights",
        max_ratio=float(variances.max() / np.median(variances)),
        samples=names,
        weight=float(reliability),
    )


def estimate_effective_sample_size(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Genomic control. Most pairs are unlinked, so the median squared correlation measures the null variance."""
    (n, p), thresholds, size = data.values.shape, config.thresholds, data.effective_sample_size
    if data.is_calibrated or not (weight := compute_weight(p, thresholds.min_variable_count / 2)):
        return data
    matrix = compute_sample_correlations(matrices.standardize_columns(data.values), thresholds.max_sampled_columns)
    if not len(correlations := get_off_diagonal(matrix)):
        return data
    inflation = compute_median_inflation(correlations, size)
    # Dependence raises the median and the mean alike. Linked pairs raise the mean at least 1.5 times as much, so
    # twice the gap bounds their part of the median.
    gap = np.mean(correlations**2) * (size - 1) - inflation
    # For m chi-squared variables, the median and the gap have relative standard errors of 2.33 and 1.85 / sqrt(m).
    root_count = np.sqrt(len(correlations))
    gap *= compute_weight(gap / inflation * root_count / 1.85, -ndtri(thresholds.significance_level / 2))
    excess = inflation - 1 - min(2 * gap, thresholds.max_network_inflation)
    z_score = excess * root_count / 2.33
    weight *= compute_weight(excess, thresholds.min_variance_inflation) * compute_weight(
        z_score, thresholds.min_z_score
    )
    if weight:
        retained_fraction = (_compute_conditional_inflation(matrix, size) - 1) / (inflation - 1)
        weight *= compute_weight(retained_fraction, thresholds.min_conditional_inflation)
    if (new_size := deflate_sample_size(size, 1 + weight * excess)) == size:
        return data
    return replace(data, sample_size_loss=n - new_size).append_step(
        "dependence",
        method="genomic-control",
        inflation=inflation,
        previous_sample_size=size,
        effective_sample_size=new_size,
    )


def compute_median_inflation(correlations: Array, n: int) -> float:
    """Return the median squared correlation, relative to that of independent variables in ``n`` samples."""
    return float(np.median(correlations**2) / betaincinv(0.5, max(n - 2, 1) / 2, 0.5))


def deflate_sample_size(n: int, inflation: float) -> int:
    return max(round((n - 1) / max(inflation, 1)) + 1, MIN_SAMPLES)


def _compute_conditional_inflation(correlations: Array, n: int) -> float:
    """Return the inflation of partial correlations within windows of the variables.

    Conditioning removes most of a dense network's inflation. It leaves that of dependence, if the window is small
    beside the sample size.
    """
    p = len(correlations)
    width = min(max(n // 6, 3), p, 100)
    starts = np.unique(np.linspace(0, p, 16, endpoint=False).astype(int)) if width < p else np.zeros(1, int)
    windows = (starts[:, None] + np.arange(width)) % p
    blocks = correlations[windows[:, :, None], windows[:, None]] + matrices.ROUNDING_TOLERANCE * np.eye(width)
    precisions = np.linalg.inv(blocks)
    scales = np.sqrt(abs(precisions.diagonal(axis1=1, axis2=2)))
    partials = precisions / scales[:, :, None] / scales[:, None]
    return compute_median_inflation(partials[:, ~np.tri(width, dtype=bool)], n - width + 2)
