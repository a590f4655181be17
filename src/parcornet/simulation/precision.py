"""Sparse, positive-definite concentration matrices with a unit diagonal."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf
from scipy.sparse import coo_array, csr_array, eye_array
from scipy.sparse.linalg import eigsh

from parcornet.compute.arrays import Array
from parcornet.errors import InputError
from parcornet.simulation import graphs

MODULE_SIZE = 100
_MAX_ATTEMPTS = 5000


def from_edges(endpoints: Array, values: Array, p: int) -> csr_array:
    upper = coo_array((values, (endpoints[:, 0], endpoints[:, 1])), shape=(p, p))
    return csr_array(upper + upper.T + eye_array(p))


def draw_edge_values(endpoints: Array, p: int, rng: np.random.Generator) -> Array:
    """Draw weights as Peng et al. do: scale rows to diagonal dominance, then average the matrix with its transpose."""
    magnitudes = rng.uniform(0.5, 1, len(endpoints))
    row_sums = np.bincount(endpoints.ravel(), np.repeat(magnitudes, 2), p)
    averaged = (magnitudes[:, None] / (1.5 * row_sums[endpoints])).mean(axis=1)
    return np.maximum(averaged, 0.1) * (2 * rng.integers(2, size=len(endpoints)) - 1)


def draw_modular(
    draw_graph: Callable[[int, np.random.Generator], Array], p: int, min_eigenvalue: float, rng: np.random.Generator
) -> csr_array:
    """Draw disjoint modules, each redrawn until its smallest eigenvalue reaches ``min_eigenvalue``."""
    all_endpoints, all_values = [], []
    for start in range(0, p, MODULE_SIZE):
        size = min(MODULE_SIZE, p - start)
        for _ in range(_MAX_ATTEMPTS):
            endpoints = draw_graph(size, rng)
            values = draw_edge_values(endpoints, size, rng)
            shifted = np.diag(np.full(size, 1 - min_eigenvalue))
            shifted[endpoints[:, 0], endpoints[:, 1]] = values
            if dpotrf(shifted.T, lower=True, overwrite_a=True)[1] == 0:
                break
        else:
            raise InputError(
                f"No module with a smallest eigenvalue of {min_eigenvalue} was drawn. Lower min_eigenvalue."
            )
        all_endpoints.append(endpoints + start)
        all_values.append(values)
    return from_edges(np.concatenate(all_endpoints), np.concatenate(all_values), p)


def draw_uniform(p: int, rng: np.random.Generator) -> csr_array:
    """As in Meinshausen and Buhlmann (2006). With degrees of at most 4, entries of 0.245 are diagonally dominant."""
    endpoints = graphs.draw_geometric_graph(p, rng)
    return from_edges(endpoints, np.full(len(endpoints), -0.245), p)


def build_ar2(p: int) -> csr_array:
    """Return the banded matrix with 0.5 on the first off-diagonal and 0.25 on the second."""
    endpoints = np.concatenate([np.column_stack([np.arange(p - lag), np.arange(lag, p)]) for lag in (1, 2)])
    return from_edges(endpoints, 0.5 / (endpoints[:, 1] - endpoints[:, 0]), p)


def compute_min_eigenvalue(precision: csr_array) -> float:
    p = precision.shape[0]
    if p <= 1000:
        return float(np.linalg.eigvalsh(precision.toarray())[0])
    start = np.random.default_rng(0).normal(size=p)
    return float(eigsh(precision, k=1, which="SA", v0=start, tol=1e-3, return_eigenvectors=False)[0])


def shrink_to_min_eigenvalue(precision: csr_array, min_eigenvalue: float) -> csr_array:
    """Scale all off-diagonal entries, if needed, so that the smallest eigenvalue reaches ``min_eigenvalue``."""
    smallest, identity = compute_min_eigenvalue(precision), eye_array(precision.shape[0])
    if smallest >= min_eigenvalue:
        return precision
    return csr_array(identity + (precision - identity) * ((1 - min_eigenvalue) / (1 - smallest)))
