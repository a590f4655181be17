"""Correlations of the normal variables that underlie ordinal items, and their sampling variances.

Two items get the two-step maximum-likelihood polychoric correlation, an item and a continuous variable the moment
estimate of the polyserial correlation, and two continuous variables Pearson's. Each pair uses its complete rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from parcornet.compute import threads
from parcornet.compute.arrays import Array

_MAX_CORRELATION = 0.999
_MAX_THRESHOLD = 8.0  # Stands for infinity.
_MIN_PROBABILITY = 1e-12
_TOLERANCE, _MAX_ITERATIONS, _MAX_STEP = 1e-5, 50, 0.5  # Fisher scoring. The steps are on the arctanh scale.
_BATCH_CELLS = 2**18
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


class LatentCorrelations(NamedTuple):
    matrix: Array
    """It need not be positive definite."""
    score_covariance: Array
    """M. Between two independent combinations a and b of the variables, ``a' matrix b`` has the variance
    ``(a' M a) (b' M b) / n``. For Pearson correlations of complete data, M is ``matrix``."""
    pair_factors: Array
    """What multiplies that variance for one pair, if it has fewer complete rows or less information than M implies."""


def estimate_latent_correlations(values: Array, is_ordinal: Array) -> LatentCorrelations:
    """``values`` has samples in rows, NaN for missing values, and no constant column."""
    items, is_observed = np.flatnonzero(is_ordinal), ~np.isnan(values)
    observed = is_observed.astype(float)
    counts = np.maximum(observed.T @ observed, 1)

    # 1. An item's score is its latent variable's mean in the category. Its variance is the item's reliability.
    scores, codes = (
        np.where(is_observed, values - np.nanmean(values, axis=0), 0),
        np.full((len(values), len(items)), -1),
    )
    for item, column in enumerate(items):
        rows = is_observed[:, column]
        _, item_codes, level_counts = np.unique(values[rows, column], return_inverse=True, return_counts=True)
        fractions = level_counts / level_counts.sum()
        densities = np.exp(-(_compute_thresholds(fractions) ** 2) / 2) / np.sqrt(2 * np.pi)
        codes[rows, item], scores[rows, column] = item_codes, (-np.diff(densities) / fractions)[item_codes]
    variances = np.square(scores).sum(axis=0) / counts.diagonal()
    reliabilities = np.where(is_ordinal, variances, 1)

    # 2. Correct the scores' correlations for attenuation. That is exact unless both variables are items.
    moments = _correlate_pairwise(scores / np.sqrt(variances), observed, counts)
    moments /= np.sqrt(np.outer(reliabilities, reliabilities))
    overlaps = len(values) * counts / np.outer(counts.diagonal(), counts.diagonal())
    matrix, pair_factors = moments.clip(-_MAX_CORRELATION, _MAX_CORRELATION), 1 / overlaps

    # 3. For two items, that starts the search for the maximum likelihood.
    pairs = np.triu_indices(len(items), 1)
    tables, (i, j) = _count_tables(codes, pairs), (items[end] for end in pairs)
    step, starts = _BATCH_CELLS // max(tables[:1].size, 1), matrix[i, j].clip(-0.9, 0.9)
    batches = [slice(start, start + step) for start in range(0, len(tables), step)]
    fits = threads.parallel_imap(lambda batch: _fit_tables(tables[batch], starts[batch]), batches)
    estimates, information = np.hstack([np.empty((2, 0)), *fits])
    matrix[i, j] = matrix[j, i] = estimates
    np.fill_diagonal(matrix, 1.0)
    # Between rare answers, a negative estimate rests on a few rows, and is far less precise than one near 0.
    pair_factors[i, j] *= np.maximum(counts[i, j] * reliabilities[i] * reliabilities[j] / information, 1)
    pair_factors[j, i] = pair_factors[i, j]
    return LatentCorrelations(matrix, moments * overlaps, pair_factors)


def _correlate_pairwise(scores: Array, is_observed: Array, counts: Array) -> Array:
    """``scores`` is 0 where it is missing. A pair with no variation in its complete rows gets 0."""
    means = scores.T @ is_observed / counts
    variances = np.square(scores).T @ is_observed / counts - means**2
    scales = np.sqrt(np.where(variances > 1e-9, variances, np.inf))
    return (scores.T @ scores / counts - means * means.T) / (scales * scales.T)


def _count_tables(codes: Array, pairs: tuple[Array, Array]) -> Array:
    """Return the contingency table of each pair of items, all padded to one size."""
    (n, item_count), level_count = codes.shape, codes.max(initial=1) + 1
    products = np.zeros((item_count * level_count,) * 2)
    for start in range(0, n, 4096):
        block = codes[start : start + 4096]
        indicators = (block[:, :, None] == np.arange(level_count)).reshape(len(block), -1).astype(np.float32)
        products += indicators.T @ indicators
    return products.reshape((item_count, level_count) * 2)[pairs[0], :, pairs[1]]


def _compute_thresholds(fractions: Array) -> Array:
    """Return the bounds of the categories along the last axis, including both infinite ones."""
    cumulative = np.cumsum(np.insert(fractions, 0, 0, axis=-1), axis=-1).round(14)
    return ndtri(cumulative.clip(0, 1)).clip(-_MAX_THRESHOLD, _MAX_THRESHOLD)


def _compute_cell_model(row_thresholds: Array, column_thresholds: Array, correlations: Array) -> tuple[Array, Array]:
    """Return each cell's probability, and the derivative of its logarithm in the correlation.

    The derivative of the bivariate normal distribution function is the density. Gauss-Legendre quadrature integrates
    it from 0, in the arcsine of the correlation.
    """
    h, k = row_thresholds[:, 1:-1, None], column_thresholds[:, None, 1:-1]
    products, mean_squares, angles = h * k, (h * h + k * k) / 2, np.arcsin(correlations)[:, None, None]

    def compute_integrand(angle: Array) -> Array:
        return np.exp((products * np.sin(angle) - mean_squares) / np.cos(angle) ** 2) / (2 * np.pi)

    def difference_corners(corners: Array) -> Array:
        return np.diff(np.diff(corners, axis=1, prepend=0, append=0), axis=2, prepend=0, append=0)

    terms = (weight * compute_integrand(angles * (node + 1) / 2) for node, weight in zip(_NODES, _WEIGHTS, strict=True))
    independent = np.diff(ndtr(row_thresholds))[:, :, None] * np.diff(ndtr(column_thresholds))[:, None]
    probabilities = np.maximum(independent + difference_corners(angles / 2 * sum(terms)), _MIN_PROBABILITY)
    return probabilities, difference_corners(compute_integrand(angles) / np.cos(angles)) / probabilities


def _fit_tables(tables: Array, starts: Array) -> Array:
    """Return each table's maximum-likelihood correlation, given the thresholds of its margins, and its information.

    A step of Fisher scoring that leaves the bracket of the score's root is replaced by bisection.
    """
    totals = np.maximum(tables.sum(axis=(1, 2)), 1)
    row_fractions, column_fractions = (tables.sum(axis=axis) / totals[:, None] for axis in (2, 1))
    row_thresholds, column_thresholds = _compute_thresholds(row_fractions), _compute_thresholds(column_fractions)
    tables = _fill_monotone_tables(tables, row_fractions[:, :, None] * column_fractions[:, None])
    estimates, information, active = np.arctanh(starts), np.empty(len(tables)), np.arange(len(tables))
    low, high = np.outer([-1, 1], np.full(len(tables), np.arctanh(_MAX_CORRELATION)))
    for _ in range(_MAX_ITERATIONS):
        current = estimates[active]
        probabilities, slopes = _compute_cell_model(row_thresholds[active], column_thresholds[active], np.tanh(current))
        score = (tables[active] * slopes).sum(axis=(1, 2))
        information[active] = totals[active] * (probabilities * slopes**2).sum(axis=(1, 2)) + _MIN_PROBABILITY
        steps = (score / information[active] * np.cosh(current) ** 2).clip(-_MAX_STEP, _MAX_STEP)
        low[active[steps > 0]], high[active[steps < 0]] = current[steps > 0], current[steps < 0]
        is_bracketed = (low[active] <= current + steps) & (current + steps <= high[active])
        estimates[active] = np.where(is_bracketed, current + steps, (low[active] + high[active]) / 2)
        if not len(active := active[abs(estimates[active] - current) > _TOLERANCE]):
            break
    return np.array([np.tanh(estimates), information])


def _fill_monotone_tables(tables: Array, expected_fractions: Array) -> Array:
    """Spread half a count over the empty cells of each table that has no discordant, or no concordant, pairs of rows.

    The estimate would otherwise be 1 or -1. For two binary items, this adds 0.5 to the empty cell.
    """
    pair_counts = [
        (table[:, 1:, 1:] * table.cumsum(axis=1).cumsum(axis=2)[:, :-1, :-1]).sum(axis=(1, 2))
        for table in (tables, tables[:, ::-1])
    ]
    weights = expected_fractions * (tables == 0) * (np.minimum(*pair_counts) == 0)[:, None, None]
    return tables + weights / np.maximum(2 * weights.sum(axis=(1, 2), keepdims=True), _MIN_PROBABILITY)
