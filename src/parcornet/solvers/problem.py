"""The one convex problem behind SPACE, Neighborhood and Concord: p regressions with sparse coefficients.

    minimise  1/2 sum_i w_i |r_i|^2 + sum penalty_ij |theta_ij| + ridge/2 sum h_ij theta_ij^2  [- sum_i log theta_ii]
    r_i = theta_ii x_i + sum_j theta_ij (s_j / s_i) x_j

``h_ij`` is the curvature of the first sum along ``theta_ij``. Coefficients have the sign of a precision matrix, so a
positive partial correlation is a negative ``theta``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.core.pairs import Pairs, split_keys
from parcornet.core.penalty import Penalty
from parcornet.solvers.gradient import Gradient
from parcornet.solvers.variables import Variables


@dataclass(frozen=True)
class Problem:
    variables: Variables
    penalty: Penalty
    scales: Array
    weights: Array
    shared: bool = True
    """Whether ``theta_ij`` and ``theta_ji`` are one coefficient, keyed with ``i < j``."""
    free_diagonal: bool = False
    """Whether ``theta_ii`` is a coefficient, with the logarithmic term. Otherwise it is 1."""
    ridge: float = 0.0

    def get_empty_solution(self) -> Pairs:
        """Return the optimum when no pair is linked."""
        p = self.variables.p
        diagonal = np.arange(p if self.free_diagonal else 0) * (p + 1)
        return Pairs(diagonal, np.ones(len(diagonal)))

    def residuals(self, coefficients: Pairs, factors: Array | None = None) -> csr_array:
        """Row i holds ``factors[i] * r_i`` as a combination of the variables."""
        p = self.variables.p
        i, j = split_keys(coefficients.keys, p)
        starts = np.zeros(p + 2, np.int64)
        size = p + 2 * len(i)
        indices, values = np.empty(size, np.int64), np.empty(size)
        factors = np.ones(p) if factors is None else factors
        _fill_residuals(i, j, coefficients.values, self.scales, factors, self.shared, starts, indices, values)
        return csr_array((values[: starts[p]], indices[: starts[p]], starts[: p + 1]), shape=(p, p))

    def compute_gradient(self, coefficients: Pairs) -> Gradient:
        """Return the gradient, divided by the node factors so that one threshold applies to every pair."""
        factors = self.penalty.node_factors
        residuals = self.residuals(coefficients, self.weights / (self.scales * factors))
        return Gradient(residuals, self.scales / factors, self.shared)


@kernel
def _fill_residuals(
    rows: Array,
    columns: Array,
    theta: Array,
    scales: Array,
    factors: Array,
    shared: bool,
    starts: Array,
    indices: Array,
    values: Array,
) -> None:
    """A counting sort. Each row starts with its own variable."""
    p = len(scales)
    for k in range(len(rows)):
        if theta[k] != 0 and rows[k] != columns[k]:
            starts[rows[k] + 2] += 1
            starts[columns[k] + 2] += shared
    for i in range(p):
        starts[i + 2] += starts[i + 1] + 1
        indices[starts[i + 1]], values[starts[i + 1]] = i, factors[i]
        starts[i + 1] += 1
    for k in range(len(rows)):
        i, j = rows[k], columns[k]
        if theta[k] != 0 and i != j:
            for _ in range(1 + shared):
                entry = starts[i + 1]
                indices[entry], values[entry] = j, factors[i] * theta[k] * scales[j] / scales[i]
                starts[i + 1] += 1
                i, j = j, i
    for k in range(len(rows)):
        if rows[k] == columns[k]:
            values[starts[rows[k]]] *= theta[k]
