"""The leading principal components of a standardised table, and the largest that noise would give."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh, qr

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.matrices import multiply_parallel
from parcornet.solvers.inner_products import compute_cross_product

_MAX_EXACT_SIZE = 1500  # With more samples and more variables than this, subspace iteration is faster.
_LANCZOS_STEPS = 40


class Spectrum(NamedTuple):
    eigenvalues: Array
    """Of the correlation matrix, largest first."""
    directions: Array
    """The components' scores, with unit norm, in columns."""


def compute_upper_edge(n: int, p: int) -> float:
    """Return the upper edge of the Marchenko-Pastur law, for variables of unit variance."""
    return float((1 + np.sqrt(p / n)) ** 2)


def compute_spectrum(standardized: Any, component_count: int) -> Spectrum:
    n, p = standardized.shape
    k = min(component_count, n, p)
    if n <= min(p, _MAX_EXACT_SIZE):
        eigenvalues, directions = eigh(_compute_gram_matrix(standardized) / n, driver="evd", check_finite=False)
    else:
        basis = _find_leading_subspace(standardized, k)
        projected = multiply_parallel(basis.T, standardized)
        eigenvalues, rotation = np.linalg.eigh(projected @ projected.T / n)
        directions = basis @ rotation
    return Spectrum(eigenvalues[::-1][:k].clip(0), np.ascontiguousarray(directions[:, ::-1][:, :k]))


def compute_ritz_pairs(standardized: Any, start: Array) -> tuple[Array, Array]:
    """Return Lanczos approximations to the eigenvalues and eigenvectors of the correlation matrix.

    They are accurate for isolated eigenvalues whose vectors overlap ``start``, and need no p x p matrix.
    """
    n, p = standardized.shape
    basis, images = np.zeros((2, min(p, _LANCZOS_STEPS), p))
    vector = start
    for k in range(len(basis)):
        for _ in range(2):  # Reorthogonalising twice is enough in floating point.
            vector = vector - (basis @ vector) @ basis
        if (norm := np.linalg.norm(vector)) < matrices.ROUNDING_TOLERANCE:
            basis, images = basis[:k], images[:k]
            break
        basis[k] = vector / norm
        images[k] = vector = (standardized @ basis[k]) @ standardized / n
    eigenvalues, rotation = np.linalg.eigh(basis @ images.T)
    return eigenvalues, basis.T @ rotation


def _compute_gram_matrix(standardized: Any) -> Array:
    """Return the inner products of all pairs of samples. The threads share the columns, since the result is small."""
    n, p = standardized.shape
    return reduce(
        np.add,
        threads.parallel_imap(
            compute_cross_product, np.array_split(matrices.to_dense(standardized), -(-p // (64 * n)), axis=1)
        ),
    )


def _find_leading_subspace(standardized: Any, k: int) -> Array:
    p = standardized.shape[1]
    if p <= _MAX_EXACT_SIZE:
        loadings = eigh(matrices.compute_gram_matrix(standardized), driver="evd", check_finite=False)[1][:, -k:]
    else:
        loadings = np.random.default_rng(0).normal(size=(p, k + 10))
        for _ in range(4):
            loadings = qr(
                multiply_parallel(multiply_parallel(standardized, loadings).T, standardized).T, mode="economic"
            )[0]
    return qr(multiply_parallel(standardized, loadings), mode="economic")[0]
