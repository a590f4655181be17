"""Robust statistics of profiles: the values of each sample, or of each row that may be one, over the variables."""

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array

# The rules read a block of at most this size, so their cost does not grow with the file.
MAX_PROFILE_COUNT, MAX_PROFILE_LENGTH = 100, 400
MIN_PROFILE_LENGTH = 20  # Correlations of shorter profiles are too noisy to use.
MIN_LOG_SCALE_GAP = 1.0  # Profiles whose scales are ten times apart measure different things.


def compute_log_scales(profiles: Array) -> Array:
    """Return log10 of each row's median non-zero magnitude, or NaN for a row without one."""
    magnitudes = np.sort(np.where(profiles != 0, np.abs(profiles), np.nan), axis=1)  # NaN sorts last.
    return np.log10(magnitudes[np.arange(len(profiles)), np.isfinite(magnitudes).sum(axis=1) // 2])


def compute_rank_scores(profiles: Array) -> Array:
    """Return centred ranks of unit length, with 0 for missing values. Inner products are Spearman correlations."""
    ranks = pd.DataFrame(profiles).rank(axis=1)
    scores = ranks.sub(ranks.mean(axis=1), axis=0).fillna(0).to_numpy()
    return scores / np.linalg.norm(scores, axis=1, keepdims=True).clip(1e-12)


def compute_neighbor_correlations(profiles: Array) -> Array:
    scores = compute_rank_scores(profiles)
    return (scores[1:] * scores[:-1]).sum(axis=1)


def count_levels(profiles: Array) -> Array:
    ordered = np.sort(profiles, axis=1)
    return (np.diff(ordered, axis=1) > 0).sum(axis=1) + ~np.isnan(ordered).all(axis=1)


def match_integer_codes(profiles: Array) -> Array:
    """Return the mask of the rows of integers with several levels, and on average at least two entries for each."""
    level_counts = count_levels(profiles)
    return (np.nan_to_num(profiles) % 1 == 0).all(axis=1) & (level_counts > 1) & (2 * level_counts <= profiles.shape[1])
