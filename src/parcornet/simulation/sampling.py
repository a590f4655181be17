"""Gaussian samples from a sparse concentration matrix, in O(np + edges) memory."""

from itertools import pairwise

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components

from parcornet.compute.arrays import Array
from parcornet.simulation.precision import compute_min_eigenvalue

_BATCH_SIZE, _MAX_DENSE_SIZE = 100, 2000


def draw_samples(precision: csr_array, n: int, rng: np.random.Generator) -> Array:
    """Draw ``n`` samples, with one variable per row. Components are drawn separately, and small ones in batches."""
    p = precision.shape[0]
    labels = connected_components(precision, directed=False)[1]
    order = np.argsort(labels, kind="stable")
    bounds = np.append(0, np.cumsum(np.bincount(labels)))
    cuts = np.unique(np.append(bounds[np.searchsorted(bounds, np.arange(0, p, _BATCH_SIZE))], p))
    grouped, samples = precision[order][:, order], np.empty((p, n))
    for start, stop in pairwise(cuts):
        block, noise = grouped[start:stop, start:stop], rng.standard_normal((stop - start, n))
        if stop - start <= _MAX_DENSE_SIZE:
            samples[order[start:stop]] = solve_triangular(cholesky(block.toarray()), noise, check_finite=False)
        else:
            samples[order[start:stop]] = _multiply_inverse_sqrt(block, noise)
    return samples


def _multiply_inverse_sqrt(matrix: csr_array, vectors: Array) -> Array:
    """``matrix^(-1/2) @ vectors`` by a Chebyshev series, in place. A factorisation of a random graph would be dense."""
    low, high = (
        0.9 * compute_min_eigenvalue(matrix),
        2.01 - compute_min_eigenvalue(2 * eye_array(len(vectors)) - matrix),
    )
    n_terms = int(8 * np.sqrt(high / low)) + 4  # The error falls as exp(-2 terms / sqrt(high / low)).
    series = Chebyshev.interpolate(lambda x: x**-0.5, n_terms, domain=(low, high)).coef
    doubled = csr_array((4 * matrix - 2 * (high + low) * eye_array(len(vectors))) / (high - low))
    for start in range(0, vectors.shape[1], 16):
        previous = np.ascontiguousarray(vectors[:, start : start + 16])
        current = doubled @ previous / 2
        total = series[0] * previous + series[1] * current
        for coefficient in series[2:]:
            previous, current = current, doubled @ current - previous
            total += coefficient * current
        vectors[:, start : start + 16] = total
    return vectors
