"""A sample of the columns, from which the distribution of correlations is estimated in linear time."""

from typing import Any

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core import matrices


def sample_columns(standardized: Any, max_count: int) -> Array:
    """Return a systematic sample that does not depend on the order of the rows or of the columns."""
    p = standardized.shape[1]
    # The key is an arbitrary function of the values, so it is unrelated to a column's position in the network.
    order = np.argsort(abs(np.cos(np.pi * (standardized @ np.ones(p))) @ standardized))
    return order[np.linspace(0, p - 1, min(max_count, p)).astype(int)]


def compute_sample_correlations(standardized: Any, max_count: int) -> Array:
    """Return the correlation matrix of the sampled columns, without the constant ones."""
    products = matrices.compute_gram_matrix(standardized[:, sample_columns(standardized, max_count)])
    varying = np.flatnonzero(products.diagonal())
    return products[np.ix_(varying, varying)] / standardized.shape[0]


def get_off_diagonal(matrix: Array) -> Array:
    return matrix[~np.tri(len(matrix), dtype=bool)]
