"""The lasso with one response, by shooting (Fu, 1998) or by active-shooting (Peng et al., 2009)."""

from typing import NamedTuple

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.compute.vectors import add_scaled, dot
from parcornet.solvers.descent.coordinates import soft_threshold


class LassoSolution(NamedTuple):
    coefficients: Array
    updates: int
    violation: float


def solve_by_shooting(
    columns: Array, y: Array, alpha: float, active: bool, tol: float, max_sweeps: int
) -> LassoSolution:
    """Minimise ``1/2 |y - columns' b|^2 + alpha |b|_1``, until no optimality condition is violated by over ``tol``.

    Shooting sweeps over every coordinate each time. Active-shooting follows each such sweep with sweeps over the
    non-zero coordinates alone, until their changes are a hundredth of its own.
    """
    squares = np.einsum("ij,ij->i", columns, columns)
    all_indices = np.flatnonzero(squares > 0)
    b, residual = np.zeros(len(columns)), y.copy()
    indices, updates, inner_tol = all_indices, 0, tol
    for _ in range(max_sweeps):
        change = _sweep(columns, squares, indices, alpha, b, residual)
        updates += len(indices)
        if indices is not all_indices:
            indices = all_indices if change <= inner_tol else indices
        elif change <= tol and _compute_violation(columns @ residual, b, alpha) <= tol:
            break
        elif active:
            indices, inner_tol = np.flatnonzero(b), max(tol, 0.01 * change)
    return LassoSolution(b, updates, _compute_violation(columns @ residual, b, alpha))


def _compute_violation(negative_gradient: Array, b: Array, alpha: float) -> float:
    return float(
        np.where(b == 0, abs(negative_gradient) - alpha, abs(negative_gradient - alpha * np.sign(b))).max(initial=0.0)
    )


@kernel
def _sweep(columns: Array, squares: Array, indices: Array, alpha: float, b: Array, residual: Array) -> float:
    """Update each coordinate in ``indices``. Returns the largest change, on the scale of the gradient."""
    max_change = 0.0
    for j in indices:
        step = soft_threshold(dot(columns[j], residual) + squares[j] * b[j], alpha) / squares[j] - b[j]
        if step != 0:
            b[j] += step
            add_scaled(residual, -step, columns[j])
            max_change = max(max_change, abs(step) * squares[j])
    return max_change
