"""The one statistic of a pair, from which its estimate, confidence interval and p-value all follow."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from parcornet.compute.arrays import Array
from parcornet.compute.parallel_arrays import map_chunks

Z_CRITICAL = ndtri(0.975)  # Two-sided, at 5%.


class PairStatistics(NamedTuple):
    """Each array has one entry for each pair."""

    correlations: Array
    """The sample correlation r, given the pair's conditioning set. NaN if the pair cannot be tested."""
    degrees_of_freedom: Array
    """For Gaussian samples ``r sqrt(df / (1 - r^2))`` is Student's t, and ``arctanh(r)`` has variance 1 / (df - 1)."""
    error_ratios: Array
    """The standard error of ``arctanh(r)`` over its Gaussian value. At least 1."""
    scales: Array
    """``scales * r`` estimates the partial correlation given all the other variables."""
    log_scale_variances: Array
    """The variance that the scale adds to the logarithm of the estimate."""

    def take(self, indices: Array) -> "PairStatistics":
        return PairStatistics(*(column[indices] for column in self))

    def compute_estimates(self) -> Array:
        return self.scales * self.correlations

    def compute_p_values(self) -> Array:
        """Two-sided, for a partial correlation of 0."""

        def compute_piece(fisher_z: Array, df: Array, error_ratios: Array) -> Array:
            return 2 * stdtr(df, -np.sqrt(df) * np.sinh(abs(fisher_z) / error_ratios))  # sinh(z) = r / sqrt(1 - r^2).

        return map_chunks(compute_piece, to_fisher_z(self.correlations), self.degrees_of_freedom, self.error_ratios)

    def compute_intervals(self) -> tuple[Array, Array]:
        """Return 95% limits: Fisher's for r, combined with the error of the scale by Fieller's method.

        They exclude 0 exactly when Fisher's limits for r do.
        """
        r, fisher_z = self.correlations, to_fisher_z(self.correlations)
        slack = 1 - Z_CRITICAL**2 * self.log_scale_variances
        limits = []
        with np.errstate(divide="ignore", invalid="ignore"):
            margins = Z_CRITICAL * self.error_ratios / np.sqrt(self.degrees_of_freedom - 1)
            for sign in (-1, 1):
                distances = np.tanh(fisher_z + sign * margins) - r
                roots = (r + sign * np.sqrt(r**2 * (1 - slack) + slack * distances**2)) / slack
                limits.append(np.where(slack <= 0, sign, self.scales * roots).clip(-1, 1))
        return limits[0], limits[1]


def to_fisher_z(correlations: Array) -> Array:
    """``arctanh``, finite at -1 and 1."""
    limit = np.nextafter(1.0, 0.0)
    return np.arctanh(correlations.clip(-limit, limit))


def interpolate_statistics(local: PairStatistics, exact: PairStatistics, exact_weights: Array) -> PairStatistics:
    """Return the weighted mean of two statistics. Its standard error is at most the weighted mean of theirs.

    The scales take the harmonic mean, which makes the estimate a weighted mean of the two estimates.
    """
    weights = np.where(np.isnan(local.correlations) & (exact_weights > 0), 1.0, exact_weights)
    inverted = (each._replace(scales=1 / each.scales) for each in (local, exact))
    columns = (
        np.select([weights == 0, weights == 1], [first, second], (1 - weights) * first + weights * second)
        for first, second in zip(*inverted, strict=True)
    )
    mean = PairStatistics(*columns)
    return mean._replace(scales=1 / mean.scales)
