"""Tables shaped like real ones, whose true network is known. The tests and the benchmarks fraction them."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def draw_normal(rng, n, p):
    return rng.standard_normal((n, p))


def draw_row_scales(rng, n, log_sd):
    return np.exp(log_sd * draw_normal(rng, n, 1))


def draw_factors(rng, n, p, k, size):
    return draw_normal(rng, n, k) @ draw_normal(rng, k, p) * size / np.sqrt(k)


def apply_autoregression(X, lag_correlation):
    return lfilter([1], [1, -lag_correlation], X, axis=0)


def replace_values(X, index, values):
    X = X.astype(float)
    X[index] = values
    return X


def draw_counts(rng, latent, log_means, depth_sd):
    return rng.poisson(np.exp(log_means + latent) * draw_row_scales(rng, len(latent), depth_sd))


def draw_replicates(rng, subject_count, replicate_count, p):
    return np.repeat(draw_normal(rng, subject_count, p), replicate_count, axis=0) + 0.5 * draw_normal(
        rng, subject_count * replicate_count, p
    )


def draw_answers(rng, n, p):
    X = rng.integers(1, 6, (n, p))
    skipped = (rng.random((n, 1)) < 0.1) & (rng.random((n, p)) < 0.5)
    return replace_values(X, skipped, 999)


NULLS = {
    "gaussian": lambda r: draw_normal(r, 200, 1000),
    "log-normal": lambda r: np.exp(draw_normal(r, 200, 1000)),
    "heavy tails": lambda r: r.standard_t(3, (200, 1000)),
    "one wild row in two columns": lambda r: replace_values(draw_normal(r, 1000, 30), np.s_[5, :2], -30),
    "one bad sample": lambda r: draw_normal(r, 200, 1000) * np.r_[8, np.ones(199)][:, None],
    "volatile days": lambda r: draw_normal(r, 1000, 100) * draw_row_scales(r, 1000, 0.5),
    "bulk counts, silent genes": lambda r: draw_counts(
        r, 0.4 * draw_normal(r, 100, 1000), np.r_[r.normal(4, 1.5, 700), r.normal(-4, 1, 300)], 0.4
    ),
    "single cells": lambda r: draw_counts(r, np.zeros((1500, 500)), r.normal(-0.5, 1, 500), 0.6),
    "sparse counts": lambda r: r.poisson(0.03, (500, 1000)),
    "rare binary": lambda r: (r.random((100, 300)) < 0.05).astype(int),
    "microbiome": lambda r: draw_counts(r, draw_normal(r, 300, 100), r.normal(0, 2, 100), 1.0),
    "dilution": lambda r: np.exp(draw_normal(r, 140, 150)) * draw_row_scales(r, 140, 1.0),
    "30% missing": lambda r: replace_values(draw_normal(r, 200, 300), r.random((200, 300)) < 0.3, np.nan),
    "999 for no answer": lambda r: draw_answers(r, 300, 20),
    "two batches": lambda r: draw_normal(r, 200, 1000) + (np.arange(200) < 100)[:, None] * draw_normal(r, 1, 1000),
    "five factors": lambda r: draw_normal(r, 200, 1000) + draw_factors(r, 200, 1000, 5, 0.8),
    "brain series": lambda r: apply_autoregression(draw_normal(r, 240, 68), 0.8),
    "price levels": lambda r: 100 * np.exp(0.02 * draw_normal(r, 1000, 50).cumsum(axis=0)),
    "triplicates, unlabelled": lambda r: draw_replicates(r, 70, 3, 500),
    "15 rows a subject, named": lambda r: pd.DataFrame(
        draw_replicates(r, 72, 15, 50), np.repeat([f"mouse{k}" for k in range(72)], 15)
    ),
}


def normalize_rows(X):
    return X / X.sum(axis=1, keepdims=True)


def shuffle_rows(rng, X):
    return X[rng.permutation(len(X))]


def draw_cell_types(rng, n, p, size):
    return draw_counts(rng, size * draw_normal(rng, 4, p)[rng.integers(4, size=n)], rng.normal(-1.5, 1.2, p), 0.5)


def draw_cells(rng, n, p):
    """Independent genes, of which a few abundant ones hold much of each cell's total."""
    return draw_counts(rng, 0.5 * draw_normal(rng, n, p), rng.normal(-1, 1.8, p), 0.5)


def log_normalize(counts):
    return np.log1p(1e4 * normalize_rows(counts))


def scale_and_clip(X):
    return ((X - X.mean(axis=0)) / X.std(axis=0).clip(1e-12)).clip(max=10)


def censor_left(X, fraction):
    return np.where(np.quantile(X, fraction) > X, np.nan, X)


MORE_NULLS = {
    "fractional counts": lambda r: (
        draw_counts(r, 0.5 * draw_normal(r, 120, 400), r.normal(1, 2, 400), 0.7) * r.uniform(0.8, 1.2, (120, 400))
    ),
    "proportions": lambda r: normalize_rows(NULLS["microbiome"](r)),
    "15 proportions": lambda r: normalize_rows(np.exp(draw_normal(r, 2000, 15) + r.normal(0, 1, 15))),
    "20 counts": lambda r: draw_counts(r, 0.3 * draw_normal(r, 100, 20), np.linspace(2, 7, 20), 0.5),
    "cell types": lambda r: draw_cell_types(r, 1200, 300, 1.5),
    "dilution and a detection limit": lambda r: censor_left(NULLS["dilution"](r), 0.2),
    "-99 among measurements": lambda r: replace_values(
        draw_normal(r, 200, 30), (r.random((200, 1)) < 0.1) & (r.random((200, 30)) < 0.5), -99
    ),
    "a batch in a tenth of the genes": lambda r: (
        draw_normal(r, 200, 1000)
        + (np.arange(200) % 2)[:, None] * 2 * draw_normal(r, 1, 1000) * (np.arange(1000) < 100)
    ),
    "factors at n = 5 p": lambda r: draw_normal(r, 1000, 200) + draw_factors(r, 1000, 200, 5, 0.8),
    "one giant factor": lambda r: draw_normal(r, 100, 1) + 0.1 * draw_normal(r, 100, 200),
    "a few random walks": lambda r: np.hstack([draw_normal(r, 300, 25), draw_normal(r, 300, 5).cumsum(axis=0)]),
    "log-normalised cells": lambda r: log_normalize(draw_cells(r, 1500, 400)),
    "scaled cells": lambda r: scale_and_clip(log_normalize(draw_cells(r, 1500, 400))),
    "tall counts": lambda r: draw_cells(r, 4000, 200),
    "triplicates, shuffled": lambda r: shuffle_rows(r, draw_replicates(r, 70, 3, 500)),
    "triplicates, shuffled, tall": lambda r: shuffle_rows(r, draw_replicates(r, 100, 3, 100)),
    "triplicates, shuffled, 30 variables": lambda r: shuffle_rows(r, draw_replicates(r, 100, 3, 30)),
}

# The sample size, and a function that applies the nuisance to standardised samples.
NUISANCES = {
    "clean": (250, lambda r, X: X),
    "log-normal": (250, lambda r, X: np.exp(X)),
    "small values and one zero": (250, lambda r, X: replace_values(1e-3 * np.exp(1.5 * X), np.s_[0, 0], 0)),
    "counts": (250, lambda r, X: draw_counts(r, 0.6 * X, r.normal(5, 1, X.shape[1]), 0.5)),
    "single cells": (4000, lambda r, X: draw_counts(r, X, r.normal(-1.5, 1, X.shape[1]), 0.6)),
    "yes or no": (1500, lambda r, X: (X > 1).astype(int)),
    "dilution": (250, lambda r, X: np.exp(X) * draw_row_scales(r, len(X), 1.0)),
    "lowest 30% blank": (250, lambda r, X: np.where(X < -0.52, np.nan, np.exp(X))),
    "20 copies of a column": (250, lambda r, X: np.hstack([X, np.tile(draw_normal(r, len(X), 1), 20)])),
    "noisy samples": (250, lambda r, X: X * draw_row_scales(r, len(X), 0.4)),
    "one weak factor": (250, lambda r, X: X + draw_factors(r, *X.shape, 1, 0.3)),
    "three factors": (250, lambda r, X: X + draw_factors(r, *X.shape, 3, 0.6)),
    "ten strong factors": (250, lambda r, X: X + draw_factors(r, *X.shape, 10, 1.0)),
    "serial": (250, lambda r, X: apply_autoregression(X, 0.6)),
}


def apply_nuisance(nuisance, simulation, rng):
    """Return a simulation's samples under a nuisance, with names for any columns that it adds."""
    X = NUISANCES[nuisance][1](rng, (simulation.data / simulation.data.std()).to_numpy())
    return pd.DataFrame(
        X, columns=[*simulation.data, *(f"added{k}" for k in range(X.shape[1] - simulation.data.shape[1]))]
    )
