"""Simulated tables with planted modules or planted regulators."""

import numpy as np
import pandas as pd


def simulate_modules(n=200, n_modules=3, n_noise=30, seed=0):
    """Return the table and each module's latent factor.

    A module has three submodules of six variables. Names encode the membership, as in m0s1v2 and noise7.
    """
    rng, columns, factors = np.random.default_rng(seed), {}, {}
    for module in range(n_modules):
        factors[f"m{module}"] = module_factor = rng.normal(size=n)
        for submodule in range(3):
            submodule_factor = 0.8 * module_factor + 0.8 * rng.normal(size=n)
            columns |= {f"m{module}s{submodule}v{k}": submodule_factor + 0.7 * rng.normal(size=n) for k in range(6)}
    columns |= {f"noise{k}": rng.normal(size=n) for k in range(n_noise)}
    samples = [f"sample {k}" for k in range(n)]
    return pd.DataFrame(columns, samples), pd.DataFrame(factors, samples)


def simulate_regulators(n=250, n_targets=300, n_regulators=10, batch=0.0, effect=0.6, seed=0):
    """Return the table, the regulators' names, and the sign of each true edge.

    Half of the targets depend on one regulator, the k-th with probability proportional to 1 / k. The regulators are the
    last columns.
    """
    rng = np.random.default_rng(seed)
    regulators, targets = rng.normal(size=(n, n_regulators)), rng.normal(size=(n, n_targets))
    weights = 1 / np.arange(1, n_regulators + 1)
    parents = rng.choice(n_regulators, n_targets // 2, p=weights / weights.sum())
    signs = rng.choice([-1, 1], len(parents))
    targets[:, : len(parents)] += effect * signs * regulators[:, parents]
    names = [f"tf{k}" for k in range(n_regulators)]
    X = pd.DataFrame(np.hstack([targets, regulators]), columns=[f"t{k}" for k in range(n_targets)] + names)
    X += batch * rng.normal(size=(n, 2)) @ rng.normal(size=(2, X.shape[1]))
    return X, names, {(names[parent], f"t{k}"): signs[k] for k, parent in enumerate(parents)}


def simulate_cohorts(n=100, module_count=20, noise_count=1000, is_aligned=False, seed=0):
    """Return two tables, and each variable's planted ``module`` (0 for none) and whether that ``is_preserved``.

    The even-numbered modules are absent from the second table. One factor, with the same loadings in both tables, has
    about half of the variance. With ``is_aligned`` a module's members share one loading on it.
    """
    rng = np.random.default_rng(seed)
    modules = np.repeat(np.arange(module_count + 1), [noise_count, *rng.integers(10, 41, module_count)])
    p, is_preserved = len(modules), modules % 2 == 1
    module_loadings, factor_loadings = rng.uniform(0.5, 1.0, p), rng.normal(0.5, 1, p)
    if is_aligned:
        factor_loadings = np.where(modules > 0, rng.normal(0.5, 1, module_count + 1)[modules], factor_loadings)
    names = [f"v{k}" for k in range(p)]

    def draw_table(is_active):
        signal = rng.normal(size=(n, module_count + 1))[:, modules] * module_loadings * is_active
        return pd.DataFrame(signal + rng.normal(size=(n, 1)) * factor_loadings + rng.normal(size=(n, p)), columns=names)

    truth = pd.DataFrame({"module": modules, "is_preserved": is_preserved}, names)
    return draw_table(modules > 0), draw_table(is_preserved), truth
