"""The gradient of the squared residuals, for all pairs at once."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from parcornet.compute import parallel_arrays
from parcornet.compute.arrays import Array
from parcornet.core.pairs import split_keys
from parcornet.solvers.inner_products import InnerProducts

_NON_HUB_QUANTILE = 0.9  # A conservative lower bound on the fraction of nodes that are not hubs.


class Gradient(NamedTuple):
    """The gradient of all pairs, in O(edges) memory.

    With ``v_i = X residuals[i]`` and ``u_i = scales[i] x_i``, it is ``u_j . v_i`` for coefficient (i, j), plus
    ``u_i . v_j`` where regressions i and j share the coefficient.
    """

    residuals: csr_array
    scales: Array
    shared: bool

    @classmethod
    def from_empty_network(cls, p: int, shared: bool) -> "Gradient":
        """Return the gradient with unit weights and no edges."""
        return cls(csr_array((np.ones(p), np.arange(p), np.arange(p + 1))), np.ones(p), shared)

    @property
    def has_no_edges(self) -> bool:
        """Whether v equals u, so that it need be stored only once."""
        return not self.shared and np.array_equal(self.residuals.data, self.scales)

    def evaluate(self, variables: InnerProducts, keys: Array) -> Array:
        """Return the gradient of the coefficients ``keys``, in float64."""
        (i, j), gradient, order = split_keys(keys, variables.p), np.zeros(len(keys)), np.arange(len(keys))
        variables.add_projections(self.residuals, i, j, self.scales, order, gradient)
        if self.shared:
            order = order if variables.dense else parallel_arrays.argsort(j)
            variables.add_projections(self.residuals, j, i, self.scales, order, gradient)
        return gradient

    def to_node_bounds(self, a: Array, b: Array) -> Array:
        """Turn a bound of ``a[i] * b[j]`` on ``u_j . v_i`` into one of ``d[i] + shared * d[j]`` on the gradient.

        The largest ``b`` would do for every node. But then one hub, with its large scale, would set the bound of all.
        """
        if not self.shared:
            return a * b.max()
        typical_a, typical_b = np.partition([a, b], k := int(_NON_HUB_QUANTILE * len(a)))[:, k]
        by_a, by_b = (
            a * typical_b + a.max() * (b - typical_b).clip(0),
            b * typical_a + b.max() * (a - typical_a).clip(0),
        )
        return min(by_a, by_b, a * b.max(), key=np.sum)
