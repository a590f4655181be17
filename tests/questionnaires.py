"""Generated questionnaires and diaries, with known partial correlations."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

# The cumulative fractions at which each item's latent variable is cut. Items take a scale's entries in turn. None
# leaves a variable continuous.
SCALES = {
    "binary": [[0.5], [0.7], [0.35], [0.8]],
    "rare binary": [[0.9], [0.95], [0.85]],
    "5-point": [[0.1, 0.3, 0.7, 0.9], [0.5, 0.75, 0.9, 0.97], [0.05, 0.15, 0.3, 0.6]],
    "mixed": [[0.7], None, [0.5, 0.75, 0.9, 0.97]],
}


def build_chains(p, weight=0.45, length=5):
    """Return the partial correlations of separate chains of ``length`` variables."""
    upper = np.diag(weight * (np.arange(1, p) % length > 0), 1)
    return upper + upper.T


def draw_latent_values(rng, partial_correlations, n):
    covariance = np.linalg.inv(np.eye(len(partial_correlations)) - partial_correlations)
    values = rng.normal(size=(n, len(covariance))) @ np.linalg.cholesky(covariance).T
    return pd.DataFrame(values / np.sqrt(covariance.diagonal())).add_prefix("q")


def draw_items(rng, partial_correlations, n, scale, missing_fraction=0.0):
    table = draw_latent_values(rng, partial_correlations, n)
    for index, name in enumerate(table):
        if fractions := SCALES[scale][index % len(SCALES[scale])]:
            table[name] = 1.0 + np.digitize(table[name], ndtri(fractions))
    return table.mask(rng.random(table.shape) < missing_fraction)


def draw_diary(rng, within, between, intraclass_correlation, subject_count=100, day_count=20):
    """``within`` and ``between`` are the partial correlations of the two levels."""
    subjects = np.repeat(np.arange(subject_count), day_count)
    means = draw_latent_values(rng, between, subject_count).to_numpy()[subjects]
    deviations = draw_latent_values(rng, within, len(subjects))
    table = np.sqrt(1 - intraclass_correlation) * deviations + np.sqrt(intraclass_correlation) * means
    return table.assign(subject=subjects)
