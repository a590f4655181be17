"""The solvers' input: standardised variables, with the cached quantities that all fits on them share."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array
from scipy.special import ndtri

from parcornet import progress
from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.core.pairs import (
    Pairs,
    compute_max_per_node,
    find_strongest_neighbours,
    select_strongest_per_node,
    split_keys,
)
from parcornet.solvers import tails
from parcornet.solvers.all_pairs.scan import Device, Request, Scan, scan
from parcornet.solvers.gradient import Gradient
from parcornet.solvers.inner_products import InnerProducts, compute_cross_product

MAX_DENSE = 3000  # Up to this many variables, S is kept in memory (12 p^2 bytes, with its float32 copy).
POOL_DEPTH = 16  # Pairs that a scan lists per node, beyond the mean number in the working set.
MAX_ROUNDING_ERROR = 0.06  # The rounding error allowed in a screening scan, as a fraction of the penalty.
# Margins, in rank and in magnitude, that far exceed the rounding error of a correlation.
_EXTRA_DEPTH, _THRESHOLD_MARGIN = 8, 0.98
_RIDGE = 1e-11  # Above the rounding error of S, and under any eigenvalue that affects a result.
# In n p^2. Such a scan takes about a tenth of a second, which is not worth avoiding.
_MAX_CHEAP_SCAN_COST = 5e10


class ImputedValues(NamedTuple):
    """Which values were imputed, for the edge tests. One variable in each row."""

    columns: Array
    missing_mask: Array
    variances: Array
    """The conditional variance of an imputed value, in the units of ``columns``."""


@dataclass
class Variables(InnerProducts):
    imputed_values: ImputedValues | None = None
    skewness_kurtosis: Array | None = None
    """Each variable's skewness and the tail parameter g of ``tails``. None treats all variables as Gaussian."""
    heteroscedasticity_slopes: Array | None = None
    """A column per variable. The inner product of two is the relative increase in their null correlation's variance."""
    noise_fractions: Array | None = None
    """The fraction of each variable's variance that is Poisson sampling noise. None unless the table holds counts."""
    pooled_variance_ratio: float = 1.0
    """The variance of a null correlation over its Gaussian value, for the tests given neighbours."""
    pair_variance_ratios: Array | None = None
    """The same for each pair, p x p, for the tests given all other variables. None stands for 1."""
    is_ranked: bool = False
    """Whether the values are normal scores, so that no p-value can be under the permutation limit 2 / n!."""
    device: Device | None = None
    """A GPU or a cluster for the pass over all pairs."""
    regulators: Array | None = None
    """An optional mask. Scans then skip the pairs without a regulator."""

    @classmethod
    def from_columns(cls, columns: Array, n_samples: int) -> "Variables":
        """Keep S as well where it is small."""
        return cls(n_samples, columns, compute_cross_product(columns) if len(columns) <= MAX_DENSE else None)

    @property
    def is_scan_expensive(self) -> bool:
        """Whether searches should use screened fits, and scan only for the final one. It is independent of the
        hardware.
        """
        return not self.dense and self.matrix.size * self.p > _MAX_CHEAP_SCAN_COST

    @cached_property
    def null_scale_factors(self) -> Array:
        """The null correlation of (i, j) is at most the product of its two factors times that of Gaussian variables."""
        if self.skewness_kurtosis is None:
            return np.ones(self.p)
        # An imputed value repeats whatever correlation the measured ones showed, by chance too.
        observed_fractions = 1 - self.imputed_values.missing_mask.mean(axis=1) if self.imputed_values else 1.0
        return tails.compute_null_scale_factors(self.skewness_kurtosis, self.n_samples, self.p**2 // 2) / np.sqrt(
            observed_fractions
        )

    @cached_property
    def precision(self) -> Array:
        """The inverse of S. Where S is singular, the variables that are not collinear get their pseudo-inverse."""
        covariance = self.get_correlation_submatrix(np.arange(self.p)).copy()
        # Imputed values are conditional means, and EM adds their conditional variance back.
        imputed_variances = (
            self.imputed_values.missing_mask.sum(axis=1) * self.imputed_values.variances if self.imputed_values else 0.0
        )
        np.fill_diagonal(covariance, 1 + imputed_variances + _RIDGE)
        factor, failed = lapack.dpotrf(covariance.T, overwrite_a=True, clean=True)
        if failed:  # A covariance matrix that was rounded can be slightly indefinite.
            eigenvalues, vectors = np.linalg.eigh(self.get_correlation_submatrix(np.arange(self.p)))
            return vectors / np.maximum(eigenvalues, _RIDGE) @ vectors.T
        upper = lapack.dpotri(factor, overwrite_c=True)[0]
        upper += np.triu(upper, 1).T
        return upper.T

    def as_gaussian(self, r: Array, i: Array, j: Array) -> Array:
        """Return the Gaussian correlations with the same null tail probability as ``r``. Tests must use these."""
        magnitudes = abs(
            r
            if self.skewness_kurtosis is None
            else tails.to_gaussian_correlations(r, self.skewness_kurtosis, i, j, self.n_samples)
        )
        if (
            self.heteroscedasticity_slopes is not None
        ):  # It also makes the tails heavier, so only the larger correction applies.
            variance_inflation = np.maximum(sum(slopes[i] * slopes[j] for slopes in self.heteroscedasticity_slopes), 0)
            magnitudes = np.minimum(magnitudes, abs(r) / np.sqrt(1 + variance_inflation))
        return np.sign(r) * magnitudes

    def find_neighbours(self, edges: Pairs, max_count: int) -> csr_array:
        """Return each variable's ``max_count`` strongest eligible predictors. With regulators, targets are not
        eligible.
        """
        return find_strongest_neighbours(edges, self.p, max_count, self.regulators)

    def scan(self, request: Request) -> Scan:
        """The pass over all pairs. With S in memory it is always fastest on this machine's cores."""
        if self.regulators is not None:  # Tiles of S cannot put the regulators first.
            request = request._replace(regulators=self.regulators, selected=self.regulators | self.dense)
        return scan(self, request, None if self.dense else self.device)

    @property
    def chance_correlation(self) -> float:
        """The correlation that a variable exceeds by chance with ``POOL_DEPTH`` independent ones."""
        return float(min(abs(ndtri(min(POOL_DEPTH / self.p / 2, 0.5))) / np.sqrt(self.n_samples), 0.5))

    @cached_property
    def correlation_scan(self) -> Scan:
        """The scan of S. It lists a few more pairs than ``strongest_correlations`` keeps."""
        p, gradient = self.p, Gradient.from_empty_network(self.p, shared=False)
        all_nodes, min_magnitudes, no_keys = (
            np.ones(p, bool),
            np.full(p, _THRESHOLD_MARGIN * self.chance_correlation),
            Pairs.create_empty().keys,
        )
        request = Request(
            gradient,
            True,
            all_nodes,
            min_magnitudes,
            POOL_DEPTH + _EXTRA_DEPTH,
            no_keys,
            MAX_ROUNDING_ERROR * self.chance_correlation,
        )
        with progress.track_stage("correlating all pairs"):
            return self.scan(request)

    @cached_property
    def strongest_correlations(self) -> Pairs:
        """Each variable's few largest in magnitude, among those that stand out from chance.

        Float64 decides which they are, so that the pass's rounding, which depends on the device, shows in no result.
        """
        listed = self.compute_correlations(self.correlation_scan.top_pairs.keys)
        return select_strongest_per_node(
            listed.where(abs(listed.values) >= self.chance_correlation), self.p, POOL_DEPTH
        )

    def compute_correlations(self, keys: Array) -> Pairs:
        return Pairs(keys, Gradient.from_empty_network(self.p, shared=False).evaluate(self, keys))

    @cached_property
    def max_abs_correlations(self) -> Array:
        """Each variable's largest correlation in magnitude. It is in float64, so that every device agrees on it."""
        if self.dense and self.regulators is None:
            _find_max_off_diagonal(self.matrix, largest := np.empty(self.p))
            return largest
        p, (top_pairs, _, error) = self.p, self.correlation_scan
        approximate, (i, j) = compute_max_per_node(top_pairs, p), split_keys(top_pairs.keys, p)
        keys = top_pairs.keys[top_pairs.values + 4 * error.max() >= np.minimum(approximate[i], approximate[j])]
        largest = compute_max_per_node(Pairs(keys, abs(self.compute_correlations(keys).values)), p)
        return np.where(largest >= self.chance_correlation, largest, 0.0)


@kernel
def _find_max_off_diagonal(correlation: Array, largest: Array) -> None:
    for i in range(len(largest)):
        largest[i] = 0.0
    for i in range(len(largest)):
        row = correlation[i]
        for j in range(len(row)):
            largest[j] = abs(row[j]) if abs(row[j]) > largest[j] and j != i else largest[j]
