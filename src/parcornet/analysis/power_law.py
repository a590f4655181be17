"""A discrete power law fitted to the degree distribution."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import zeta

from parcornet.compute.arrays import Array

_MIN_NODES, _MIN_DISTINCT_DEGREES = 10, 3
_MIN_TAIL_SIZE = 50  # In nodes. A smaller network is fitted whole.
_MAX_CANDIDATES = 50  # For ``min_degree``.


class PowerLaw(NamedTuple):
    exponent: float
    """The maximum-likelihood estimate for ``P(k) ~ k^-exponent``, over degrees of at least ``min_degree``."""
    standard_error: float
    min_degree: int
    """Chosen to minimise ``distance`` (Clauset, Shalizi and Newman, 2009)."""
    n_nodes: int
    distance: float
    """The Kolmogorov-Smirnov distance between the fit and the degrees of those ``n_nodes`` nodes."""
    log_log_exponent: float
    """Minus the least-squares slope of log frequency on log degree, over all positive degrees. Common, but biased."""


def fit_power_law(degrees: Array) -> PowerLaw | None:
    """Return None if under 10 ``degrees`` are positive, or if those have under 3 distinct values."""
    values, counts = np.unique(degrees[degrees > 0], return_counts=True)
    tail_sizes = np.cumsum(counts[::-1])[::-1]
    if len(values) < _MIN_DISTINCT_DEGREES or tail_sizes[0] < _MIN_NODES:
        return None
    log_log_exponent = float(-np.polyfit(np.log(values), np.log(counts), 1)[0])
    starts = np.flatnonzero(tail_sizes[: 1 - _MIN_DISTINCT_DEGREES] >= min(_MIN_TAIL_SIZE, tail_sizes[0]))
    fits = (_fit_tail(values[start:], counts[start:], log_log_exponent) for start in starts[:_MAX_CANDIDATES])
    return min(fits, key=lambda fit: fit.distance)


def _fit_tail(values: Array, counts: Array, log_log_exponent: float) -> PowerLaw:
    n, min_degree = int(counts.sum()), int(values[0])
    mean_log = counts @ np.log(values) / n

    def compute_loss(exponent: float) -> float:
        """Return the negative log-likelihood per node."""
        return exponent * mean_log + np.log(zeta(exponent, min_degree))

    exponent, step = minimize_scalar(compute_loss, bounds=(1.01, 30), method="bounded").x, 1e-3
    curvature = (compute_loss(exponent + step) - 2 * compute_loss(exponent) + compute_loss(exponent - step)) / step**2
    standard_error = float((n * max(curvature, 1e-12)) ** -0.5)
    # The empirical distribution is constant between observed degrees, so the distance peaks at one, or at one plus 1.
    degrees = np.concatenate([values, values + 1])
    observed = np.append(np.cumsum(counts[::-1])[::-1], 0)[np.searchsorted(values, degrees)] / n
    distance = abs(zeta(exponent, degrees) / zeta(exponent, min_degree) - observed).max()
    return PowerLaw(float(exponent), standard_error, min_degree, n, float(distance), log_log_exponent)
