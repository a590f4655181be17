"""Null correlations of heavy-tailed variables, such as rare counts, which exceed those of Gaussian variables.

Under independence, ``z = r sqrt(n)`` has a skewness of about ``s = g_i g_j / sqrt(n)``, where ``g`` is a variable's own
skewness, or the root of its excess kurtosis if that is more. For rare binary variables z is then a standardised
Poisson count with mean ``1 / s^2``. That tail (Bennett, 1962) is used for all of them.
"""

import numpy as np

from parcornet.compute.arrays import Array


def to_gaussian_deviate(z: Array, skewness: Array) -> Array:
    """Return the normal deviate with the same tail probability as the non-negative ``z``."""
    u = np.maximum(z * skewness, 1e-4)
    return z * np.sqrt(2 * ((1 + u) * np.log1p(u) - u)) / u


def to_gaussian_correlations(r: Array, skewness_kurtosis: Array, i: Array, j: Array, n_samples: int) -> Array:
    """Return the Gaussian correlations with the same tail probability as ``r``.

    ``skewness_kurtosis`` holds each variable's skewness and g.
    """
    skews, tail_parameters = skewness_kurtosis
    # Variables that are skewed the same way seldom have a very negative correlation. Only the rest of g counts there.
    has_opposite_sign = r * skews[i] * skews[j] < 0
    symmetric = np.sqrt(np.maximum(tail_parameters**2 - skews**2, 0))
    skewness = np.where(
        has_opposite_sign, symmetric[i] * symmetric[j], tail_parameters[i] * tail_parameters[j]
    ) / np.sqrt(n_samples)
    z = np.maximum(abs(r) * np.sqrt(n_samples) - skewness / 2, 0)  # A continuity correction of half a count.
    return np.sign(r) * to_gaussian_deviate(z, skewness) / np.sqrt(n_samples)


def compute_null_scale_factors(skewness_kurtosis: Array, n_samples: int, n_pairs: int) -> Array:
    """Return factors whose product bounds a pair's extreme null correlation, relative to a Gaussian one."""
    skewness, target_z = skewness_kurtosis[1] ** 2 / np.sqrt(n_samples), np.sqrt(2 * np.log(max(n_pairs, 10)))
    z = np.full(len(skewness), target_z)
    for _ in range(20):
        z *= target_z / to_gaussian_deviate(z, skewness)
    return np.sqrt(z / target_z)
