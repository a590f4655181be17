"""A description of the latent factors: their variance and their leading variables."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset


def record_factors(data: Dataset, standardized: Any, directions: Array, shrunk_count: int, weight: float) -> Dataset:
    """Record the factors by decreasing variance, each with a positive largest loading."""
    loadings = matrices.multiply_parallel(directions.T / np.sqrt(len(directions)), standardized).T
    fractions = np.square(loadings).mean(axis=0)
    order = np.argsort(-fractions)
    signs = np.sign(loadings[abs(loadings).argmax(axis=0), np.arange(len(order))])
    names = [f"factor_{k}" for k in range(1, len(order) + 1)]
    table = pd.DataFrame((loadings * signs)[:, order], data.names, names)
    details = [
        {
            "name": name,
            "share": float(fraction),
            "variables": table[name].abs().nlargest(10).index.tolist(),
        }
        for name, fraction in zip(names, fractions[order], strict=True)
    ]
    return replace(data, factors=table, factor_directions=directions).append_step(
        "factors", method="spectral-shrinkage", weight=weight, factors=details, n_components=shrunk_count
    )
