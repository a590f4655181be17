"""Rank-based normal scores."""

import numpy as np
from scipy.special import ndtri

from parcornet.compute.arrays import Array
from parcornet.core.matrices import ROUNDING_TOLERANCE


def compute_normal_scores(block: Array, from_median: bool = False) -> Array:
    """Return van der Waerden scores for each row. Ties share their mean rank, and NaN stays NaN.

    ``from_median`` subtracts the median score, which keeps the zeros of a sparse variable.
    """
    n, order = block.shape[1], np.argsort(block, axis=1)
    order += n * np.arange(len(block))[:, None]
    ordered = block.take(order)
    is_complete = not np.isnan(ordered[:, -1]).any()
    counts = np.full((len(block), 1), n) if is_complete else np.isfinite(ordered).sum(axis=1, keepdims=True)

    # Values that differ only by rounding are tied. The range is trimmed, so that an outlier cannot tie the rest.
    trim = np.minimum(1 + counts // 50, counts // 2)
    ranges = np.take_along_axis(ordered, counts - 1 - trim, axis=1) - np.take_along_axis(ordered, trim, axis=1)
    is_new = np.ones(block.shape, bool)
    is_new[:, 1:] = ~(ordered[:, 1:] - ordered[:, :-1] <= ROUNDING_TOLERANCE * abs(ranges))
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=block.size)
    doubled_ranks = 2 * (starts % n) + lengths + 1
    if is_complete and len(starts) > 2 * n:
        scores = ndtri(np.arange(2 * n + 1) / (2 * n + 2))[doubled_ranks]
    else:
        limits = 2 * counts[starts // n, 0]
        scores = np.where(doubled_ranks > limits, np.nan, ndtri(doubled_ranks / (limits + 2)))
    scores = np.repeat(scores, lengths).reshape(block.shape)
    if from_median:
        scores -= np.take_along_axis(scores, np.minimum(counts // 2, n - 1), axis=1)
    result = np.empty(block.shape)
    result.reshape(-1)[order] = scores
    return result
