"""Simulated groups of samples, from networks with known differences."""

import numpy as np
import pandas as pd

N_VARIABLES = 60
STRICT_FDR = 0.001  # At 0.05, four true discoveries come with a false one in about a fifth of all tables.
NAMES = pd.Index([f"v{k}" for k in range(N_VARIABLES)])
# Each changed pair's type of change, and its new partial correlation.
CHANGED = {
    ("v10", "v11"): ("lost", 0.0),
    ("v20", "v21"): ("reversed", -0.4),
    ("v30", "v31"): ("weaker", 0.15),
    ("v40", "v50"): ("gained", 0.3),
}


def build_chain(changes=()):
    """Return a unit-diagonal precision matrix: a chain of partial correlations of 0.4, with ``changes`` applied."""
    precision = np.eye(N_VARIABLES) - 0.4 * (np.eye(N_VARIABLES, k=1) + np.eye(N_VARIABLES, k=-1))
    for pair, (_, value) in dict(changes).items():
        i, j = NAMES.get_indexer(pair)
        precision[i, j] = precision[j, i] = -value
    return precision


def draw_samples(precision, n, rng):
    return np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=(len(precision), n))).T


def simulate_groups(seed=0, **groups):
    """Each keyword is a group's name, with its precision matrix and sample count. The labels are in column ``arm``."""
    rng = np.random.default_rng(seed)
    frames = [
        pd.DataFrame(draw_samples(precision, n, rng), columns=NAMES).assign(arm=name)
        for name, (precision, n) in groups.items()
    ]
    return pd.concat(frames, ignore_index=True).rename(index="s{}".format)


def simulate_trial(n=1000):
    return simulate_groups(control=(build_chain(), n), case=(build_chain(CHANGED), n))


def draw_counts(z, log_means, rng):
    return rng.poisson(np.exp(0.6 * z + log_means + rng.normal(0, 0.3, (len(z), 1))))


def simulate_stimulated_counts(n=400):
    """Return counts with ``CHANGED`` in the group "stimulated". In "control", v0 to v3 are detected in one sample."""
    X, rng = simulate_groups(control=(build_chain(), n), stimulated=(build_chain(CHANGED), n)), np.random.default_rng(1)
    X[NAMES] = draw_counts(X[NAMES].to_numpy(), rng.uniform(2, 4, N_VARIABLES), rng)
    X.iloc[:n, :4] = (np.arange(n) < 1)[:, None] * np.ones(4, int)
    return X


def get_changes(result):
    """Return the type of change of each significant pair, by its sorted names."""
    return {tuple(sorted(row[:2])): row[2] for row in result.edges[["source", "target", "change"]].to_numpy()}
