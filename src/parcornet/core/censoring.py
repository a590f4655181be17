"""Whether each variable's missing values are censored, and on which side.

If a variable is censored, a correlated partner is shifted in the rows where the variable is missing. That shift, and
whether the observed values end abruptly on that side, give a likelihood for each mechanism. Their prior probabilities
are estimated from all variables (empirical Bayes), so a variable with no partner follows the rest of the table, and
one with a strong partner decides for itself.
"""

import numpy as np
from scipy.special import chdtri, logsumexp, ndtri, softmax

from parcornet.compute.arrays import Array
from parcornet.core.matrices import compute_extremes, iter_column_blocks, map_columns
from parcornet.core.ranks import compute_normal_scores

LEFT, AT_RANDOM, RIGHT = -1, 0, 1
MAX_PARTNER_COUNT = 2000  # Keeps the time linear in the number of variables.
FILL_OFFSET = 0.01  # As a fraction of the variable's range.


def classify_censoring(values: Array, missing_mask: Array, sides: tuple[int, ...], min_z_score: float = 0) -> Array:
    """Return the most probable of ``sides`` for each column.

    All get ``sides[0]`` unless the table's likelihood-ratio statistic against that exceeds ``min_z_score ** 2``.
    """
    observed, expected = _compute_partner_shifts(values, missing_mask)
    shifts = np.outer(expected, sides)
    log_likelihoods = observed[:, None] * shifts - shifts**2 / 2
    for k, side in enumerate(sides):
        if side != AT_RANDOM:
            log_likelihoods[:, k] -= _compute_tail_penalties(side * values, missing_mask.mean(axis=0))
    pseudocounts = np.where(np.arange(len(sides)) == 0, 2.0, 1.0)
    prior, has_missing = pseudocounts, missing_mask.any(axis=0)
    for _ in range(100):  # EM for the mixture proportions.
        prior = pseudocounts + softmax(log_likelihoods[has_missing] + np.log(prior), axis=1).sum(axis=0)
    log_joint = log_likelihoods + np.log(prior / prior.sum())
    statistic = 2 * (logsumexp(log_joint, axis=1) - log_likelihoods[:, 0])[has_missing].sum()
    return np.array(sides)[log_joint.argmax(axis=1) * (statistic > min_z_score**2)]


def _compute_tail_penalties(values: Array, fractions: Array) -> Array:
    """Return the negative log-likelihood, under right censoring of these fractions, of each column's upper tail.

    A truncated distribution ends abruptly: its top k spacings are about as long as the k before them.
    """

    def compute_block(block: Array, columns: slice) -> Array:
        counts = np.isfinite(block).sum(axis=1, keepdims=True)
        k = np.maximum(np.sqrt(counts).astype(int), 1)
        ranks = (counts - k * np.arange(3)).clip(1)
        observed = np.take_along_axis(np.sort(block, axis=1), ranks - 1, axis=1)
        normal = ndtri((1 - fractions[columns, None]) * ranks / (counts + 1))
        # The log of a ratio of two sums of k exponential spacings has variance 2 / k.
        excess = np.diff(np.log(-np.diff(normal)) - np.log(-np.diff(observed)))[:, 0]
        # Skewness lengthens a truncated tail too, so the first standard error is free.
        return (np.nan_to_num(excess, posinf=0) * np.sqrt(k[:, 0] / 2) - 1).clip(0) ** 2 / 2

    return np.concatenate(list(iter_column_blocks(compute_block, values)))


def _compute_partner_shifts(values: Array, missing_mask: Array) -> tuple[Array, Array]:
    """Return the z-score of each column's partner in the masked rows, and its expectation under right censoring."""
    scores = map_columns(lambda block, _: compute_normal_scores(block), values)
    partners = np.lexsort((np.nansum(scores * np.nansum(scores, axis=1)[:, None], axis=0), missing_mask.sum(axis=0)))
    partners = partners[:MAX_PARTNER_COUNT]
    partner_scores, partner_observed = np.nan_to_num(scores[:, partners]), 1.0 * np.isfinite(scores[:, partners])
    targets = np.flatnonzero(missing_mask.any(axis=0))

    def compute_block(block: Array, columns: slice) -> Array:
        counts = np.maximum(np.isfinite(block) @ partner_observed, 1)
        z_scores = np.nan_to_num(block) @ partner_scores / np.sqrt(counts) * (targets[columns, None] != partners)
        best = np.arange(len(block)), abs(z_scores).argmax(axis=1)
        # The best of m partners reaches z^2 = 2 log m by chance, so that much is subtracted.
        correlations = np.sqrt(np.maximum(z_scores[best] ** 2 - 2 * np.log(2 * len(partners)), 0) / counts[best])
        masked = missing_mask[:, targets[columns]].T
        masked_counts = masked @ partner_observed
        # Each partner's scores sum to 0, so this sum has the variance of a two-sample difference.
        errors = np.sqrt(masked_counts * counts / (masked_counts + counts))
        shifts = np.nan_to_num(masked @ partner_scores / errors, posinf=0, neginf=0)
        # If the missing rows are replicates, every partner is shifted by chance, and the evidence is weaker.
        residuals = shifts - shifts[best][:, None] * z_scores / z_scores[best][:, None]
        scales = np.sqrt(np.fmax(np.median(residuals**2, axis=1) / chdtri(1, 0.5), 1))
        fractions = masked.mean(axis=1)
        gaps = np.exp(-(ndtri(fractions) ** 2) / 2) / np.sqrt(2 * np.pi) / fractions / (1 - fractions)
        return np.nan_to_num([shifts[best] * np.sign(z_scores[best]), correlations * gaps * errors[best]] / scales)

    shifts = np.zeros((2, values.shape[1]))
    shifts[:, targets] = np.hstack(list(iter_column_blocks(compute_block, scores[:, targets])))
    return shifts[0], shifts[1]


def compute_fill_values(values: Array, sides: Array) -> Array:
    """Return half the minimum of a positive left-censored column, and otherwise a value just outside its range."""
    minima, maxima = compute_extremes(values.T)
    offsets = FILL_OFFSET * np.where(maxima > minima, maxima - minima, 1)
    return np.where(sides == RIGHT, maxima + offsets, np.where(minima > 0, minima / 2, minima - offsets))
