"""Size factors: each sample's sequencing depth or dilution, under the model E[x_ij] = s_i m_j.

One trait behind a few positive scores fits that model too. So the factors get a weight, from evidence that tells
abundances from scores: a constant total, or many variables that are counts of very different means, or that are
continuous in a wide table.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset, SizeFactors
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.thresholds import Thresholds, compute_weight


class _Abundances:
    """The table with missing values set to 0, and sums over its observed cells."""

    def __init__(self, values: Any) -> None:
        self.missing_mask = None
        if np.isnan(values.data if issparse(values) else values).any():
            self.missing_mask = csr_array(values != values, dtype=float)
            values = matrices.map_columns(lambda block, _: np.nan_to_num(block), values)
        self.values = values.astype(np.float64, copy=False)
        self.squares = self.values * self.values

    def sum_over_samples(self, weights: Array) -> Array:
        return weights.sum() - (0 if self.missing_mask is None else weights @ self.missing_mask)

    def sum_over_variables(self, weights: Array) -> Array:
        return weights.sum() - (0 if self.missing_mask is None else self.missing_mask @ weights)


class _RankOneFit(NamedTuple):
    factors: Array
    means: Array
    precisions: Array
    """The inverse squared coefficient of variation of each variable, given the factors."""


def attach_size_factors(data: Dataset, config: PreprocessingConfig) -> Dataset:
    is_needed = config.is_enabled("depth") or config.is_enabled("shallow-samples") or config.transformation
    return with_size_factors(data, config.thresholds) if is_needed else data


def with_size_factors(data: Dataset, thresholds: Thresholds) -> Dataset:
    """Estimate them unless that was done, or a transform has made it impossible."""
    if data.size_factors or data.transformation:
        return data
    if (values := data.reference_values) is None:
        return replace(data, size_factors=estimate_size_factors(data.values, data.ranges, thresholds), column_ids=None)
    size_factors = estimate_size_factors(values, matrices.compute_ranges(values), thresholds)
    return replace(data, size_factors=size_factors, reference_values=None)


@np.errstate(all="ignore")  # Variables that are not abundances give invalid intermediate values, and get no weight.
def estimate_size_factors(values: Any, ranges: matrices.Ranges, thresholds: Thresholds) -> SizeFactors | None:
    """Return None if most variables have negative values, unless they are scaled counts."""
    n, (minima, maxima, is_integer) = values.shape[0], ranges
    is_varying = maxima > minima
    is_abundance = is_varying & (minima >= 0) & (abs(np.log10(maxima)) < 100)  # Larger values cannot be squared.
    is_count = 2 * np.count_nonzero(is_abundance & is_integer) > np.count_nonzero(is_varying)
    hidden = None if is_count else _estimate_hidden_depths(values, ranges, thresholds)
    if 2 * is_abundance.sum() <= is_varying.sum():
        return hidden

    # 1. Fit the factors on the variables that are abundances.
    table = _Abundances(values)
    is_abundance &= is_integer | (not is_count)
    parts = _find_composition(table, [is_abundance, is_abundance & (maxima <= 1)], thresholds)
    is_abundance = is_abundance if parts is None else parts
    fit = _fit_rank_one(table, is_abundance)
    is_flat = is_abundance & (minima > 0) & _has_less_variance(table, fit.factors)
    if parts is None and 0 < 2 * is_flat.sum() < is_abundance.sum():
        is_abundance &= ~is_flat
        fit = _fit_rank_one(table, is_abundance)
    log_factors = np.log(fit.factors.clip(fit.factors[fit.factors > 0].min()))

    # 2. Weigh the evidence that they are a nuisance.
    unbounded_weight = _compute_unbounded_weight(values, fit.means * is_abundance, thresholds)
    count_weight = unbounded_weight * is_count * _compute_count_weight(fit.means[is_abundance], n, thresholds)
    width_weight = unbounded_weight * thresholds.compute_width_weight(n, int(is_abundance.sum()))
    depth_weight = compute_weight(_compute_depth_sd(table, fit, log_factors), thresholds.min_depth_sd)
    weight = 1.0 if parts is not None else float(depth_weight * max(count_weight, width_weight))

    # 3. The factors of a composition are not its depth, which shows only in its zeros.
    covariates = [log_factors[:, None]] * (parts is None) + ([hidden.covariates] if hidden else [])
    noise_fractions = count_weight * is_abundance * _compute_noise_fractions(table, np.exp(weight * log_factors))
    return SizeFactors(
        factors=fit.factors,
        totals=table.values @ (1.0 * is_abundance),
        weight=weight,
        covariates=np.hstack([np.empty((n, 0)), *covariates]),
        covariate_weight=max(weight * (parts is None), hidden.covariate_weight if hidden else 0),
        variables=_build_variable_table(is_abundance, fit.precisions, noise_fractions),
        is_count=bool(count_weight),
        is_compositional=parts is not None,
    )


def _build_variable_table(is_abundance: Any, precisions: Array, noise_fractions: Any) -> pd.DataFrame:
    return pd.DataFrame({"is_abundance": is_abundance, "precision": precisions, "noise_fraction": noise_fractions})


def _has_less_variance(table: _Abundances, factors: Array) -> Array:
    """A variable that varies far less than the factors, such as a pH, cannot be proportional to them."""
    ones = np.ones(len(factors))
    squared_cvs = ones @ table.squares * table.sum_over_samples(ones) / (ones @ table.values) ** 2 - 1
    return squared_cvs < np.log1p(factors.var() / factors.mean() ** 2) / 2


def _compute_noise_fractions(table: _Abundances, factors: Array) -> Array:
    """Return the fraction of the variance of x / s that is Poisson noise, mean(x / s^2) / var(x / s)."""
    counts = table.sum_over_samples(np.ones(len(factors)))
    variances = factors**-2 @ table.squares - (1 / factors @ table.values) ** 2 / counts
    return np.nan_to_num(factors**-2 @ table.values / variances).clip(0, 1)


def _fit_rank_one(table: _Abundances, is_abundance: Array) -> _RankOneFit:
    """Alternate between s_i, the precision-weighted mean of x_ij / m_j, and the means and precisions."""
    factors = ones = np.ones(table.values.shape[0])
    for _ in range(2):
        means = np.where(is_abundance, ones @ table.values / table.sum_over_samples(factors), 1)
        total = table.sum_over_samples(factors**2)
        residuals = (ones @ table.squares / means - 2 * factors @ table.values) / means + total
        precisions = np.where(is_abundance, total / np.maximum(residuals, 1e-6 * total), 0)
        # A variable with most of the weight would predict itself, and so gain more.
        precisions = np.minimum(precisions, np.quantile(precisions[is_abundance], 0.9))
        factors = table.values @ (precisions / means) / np.maximum(table.sum_over_variables(precisions), 1e-300)
        factors /= np.median(factors[factors > 0])
    return _RankOneFit(factors, means, precisions)


def _find_composition(table: _Abundances, candidates: list[Array], thresholds: Thresholds) -> Array | None:
    """Return the first column mask whose sum is the same in every sample that is not empty."""
    for mask in candidates:
        if mask.sum() > max(2, candidates[0].sum() / 2):
            totals = table.values @ (1.0 * mask)
            totals = totals[totals > 0]
            # Indicators of one category and forced rankings have a constant total too, but no scale.
            has_scale = totals.mean() > mask.sum() ** 2 or (table.squares @ (1.0 * mask) % 1).any()
            if totals.std() < thresholds.max_closure_cv * totals.mean() and has_scale:
                return mask
    return None


def _compute_count_weight(means: Array, n: int, thresholds: Thresholds) -> float:
    """Counts differ in abundance by orders of magnitude, and scores do not.

    So do integer measurements in different units, but those tables are tall and narrow.
    """
    p, (low, high) = len(means), np.quantile(np.log(means), [0.25, 0.75])
    is_wide = compute_weight(p / n, thresholds.min_aspect_ratio) * compute_weight(3 * p, thresholds.min_variable_count)
    robust_sd = (high - low) / 1.349
    return max(compute_weight(p, thresholds.min_variable_count), is_wide) * compute_weight(
        robust_sd, thresholds.min_abundance_sd
    )


def _compute_unbounded_weight(values: Any, means: Array, thresholds: Thresholds) -> float:
    """On a bounded scale, such as a rating, the variables with the highest means are often at their maximum."""
    columns = np.argsort(-means, kind="stable")[: min(thresholds.min_variable_count, np.count_nonzero(means))]
    block = matrices.to_dense(values[:, np.sort(columns)])
    tie_counts = np.count_nonzero(block >= np.nanmax(block, axis=0) * (1 - matrices.ROUNDING_TOLERANCE), axis=0)
    return 1 - compute_weight(np.median(tie_counts), thresholds.min_ceiling_count)


def _compute_depth_sd(table: _Abundances, fit: _RankOneFit, log_factors: Array) -> float:
    """Return the standard deviation of log depth, net of its estimation error, times the median elasticity.

    The median is near 0 where only a minority of the variables, such as a regulator's targets, follow the factors.
    """
    centered, ones = log_factors - log_factors.mean(), np.ones(len(log_factors))
    slopes = centered @ table.values / (ones @ table.values) - table.sum_over_samples(centered) / len(ones)
    elasticities = (slopes / (centered @ fit.factors / fit.factors.sum()))[fit.precisions > 0]
    return np.median(elasticities) * np.sqrt(max(centered.var() - 1 / fit.precisions.sum(), 0))


def _estimate_hidden_depths(values: Any, ranges: matrices.Ranges, thresholds: Thresholds) -> SizeFactors | None:
    """Return the depths of normalised counts that cannot be recovered, as after scaling each variable.

    Most values above a sparse variable's minimum are one count divided by the depth, so their mean log height
    measures it.
    """

    def sum_block(block: Array, columns: slice) -> tuple[Array, Array]:
        block -= ranges.minimum[columns, None]
        is_used = (np.count_nonzero(block == 0, axis=1) > 1) & ~ranges.is_integer[columns]
        # Ratings in other units have few distinct values.
        is_used[is_used] = (np.diff(np.sort(block[is_used])) > 0).sum(axis=1) >= thresholds.max_discrete_levels
        is_detected, rates = block[is_used] > 0, np.ones(len(block))
        logs = np.log(np.where(is_detected, block[is_used], 1))
        logs -= is_detected * (logs.sum(axis=1) / is_detected.sum(axis=1))[:, None]
        rates[is_used] = is_detected.mean(axis=1)
        weights = (1 - rates[is_used]) ** 2
        return rates, np.array([is_detected.sum(axis=0), weights @ logs, weights @ is_detected])

    block_rates, block_sums = zip(*matrices.iter_column_blocks(sum_block, values), strict=True)
    rates, (detected_counts, log_sums, weight_sums) = np.concatenate(block_rates), np.sum(block_sums, axis=0)
    log_depths, ones = -log_sums / np.maximum(weight_sums, 1e-300), np.ones(values.shape[0])
    # Only normalisation makes the values smaller in the samples that detect more variables.
    z_score = np.corrcoef(detected_counts, log_depths)[0, 1] * np.sqrt(len(ones))
    weight = compute_weight(4 * rates @ (1 - rates), thresholds.min_variable_count / 2)
    if not (weight := float(weight * compute_weight(z_score, thresholds.min_z_score))):
        return None
    variables = _build_variable_table(False, rates * ~ranges.is_integer, 0.0)
    return SizeFactors(ones, ones, 0.0, log_depths[:, None], weight, variables, False, False)
