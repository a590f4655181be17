"""Newton's method for the coefficients at ill-conditioned nodes, where coordinate descent converges slowly.

Among near-duplicates the residuals depend almost only on the sum of each node's coefficients. The remaining problem is
close to a linear programme, which takes coordinate descent millions of sweeps and an active-set method a few pivots per
node.
"""

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.core.pairs import Pairs, count_degrees, split_keys
from parcornet.solvers.dense_lasso import Scratch, solve_lasso
from parcornet.solvers.descent.components import group_into_batches, label_components
from parcornet.solvers.descent.coordinates import compute_gradient, set_coefficient
from parcornet.solvers.descent.working_set import WorkingSet, build_working_set
from parcornet.solvers.problem import Problem

# A node is ill-conditioned if it has a correlation above the first, and pairs with this many such nodes.
_DUPLICATE_CORRELATION, _MIN_DUPLICATE_DEGREE = 0.999, 5
_MAX_GROUP_SIZE = 1000  # For a larger group of near-duplicates, coordinate descent is faster.
_MAX_SYSTEM_SIZE = 4000  # Coefficients in one dense system.
_BATCH_SIZE = 128  # Small systems are batched, to amortise the overhead.
_MIN_SWEEPS = 400  # Sweeps before Newton's method is first tried, so that ordinary tables never compile it.
_PROXIMAL = 1e-12  # Added curvature, which makes a singular system solvable and vanishes at the optimum.
# Perturbs the penalty of entering coefficients, so that only one of several exact duplicates enters.
_TIE_BREAK = 2e-11


def find_near_duplicates(problem: Problem, keys: Array) -> Array:
    """Return a mask of the nodes that are ill-conditioned from the start. With a ridge there are none."""
    is_duplicate = (problem.variables.max_abs_correlations > _DUPLICATE_CORRELATION) & (problem.ridge == 0)
    if not is_duplicate.any():
        return is_duplicate
    i, j = split_keys(keys, len(is_duplicate))
    is_duplicate_pair = is_duplicate[i] & is_duplicate[j]
    labels = label_components(i[is_duplicate_pair], j[is_duplicate_pair], len(is_duplicate))
    return (count_degrees(keys[is_duplicate_pair], len(is_duplicate)) >= _MIN_DUPLICATE_DEGREE) & (
        np.bincount(labels)[labels] <= _MAX_GROUP_SIZE
    )


def find_stalled_nodes(problem: Problem, keys: Array, unconverged: Array, sweeps: int, is_newton_in_use: bool) -> Array:
    """Return a mask of the nodes in unconverged components whose sweeps have cost about as much as Newton will."""
    p, ill_conditioned = problem.variables.p, np.zeros(problem.variables.p, bool)
    if is_newton_in_use or sweeps >= _MIN_SWEEPS:
        rows, columns = split_keys(keys[unconverged], p)
        labels = label_components(rows, columns if problem.shared else rows, p)
        sizes = np.bincount(labels[rows], minlength=p)[labels]
        ill_conditioned = (sizes > 0) & (sizes**2 <= 2000 * sweeps)
    return ill_conditioned


def mask_incident_pairs(problem: Problem, keys: Array, ill_conditioned: Array) -> Array:
    """Return a mask of the ``keys`` in the regression of an ill-conditioned node."""
    if not ill_conditioned.any():
        return np.zeros(len(keys), bool)
    rows, columns = split_keys(keys, len(ill_conditioned))
    return ill_conditioned[rows] | (problem.shared & ill_conditioned[columns])


def solve_ill_conditioned(problem: Problem, start: Pairs, ill_conditioned: Array) -> tuple[Array, Array]:
    """Optimise the coefficients at ill-conditioned nodes given the rest. Returns all values, and a mask of those."""
    working, (order, _) = build_working_set(problem, start)
    keys, theta = start.keys[order], start.values[order]
    indices = np.flatnonzero(mask_incident_pairs(problem, keys, ill_conditioned))
    rows, columns = split_keys(keys[indices], len(ill_conditioned))
    _set_coefficients(working, np.arange(len(keys)), theta)
    solved = np.zeros(len(keys), bool)
    for batch in group_into_batches(
        label_components(rows, columns if problem.shared else rows, len(ill_conditioned))[rows], _BATCH_SIZE
    ):
        threads.raise_if_cancelled()
        if len(batch) <= _MAX_SYSTEM_SIZE:
            _set_coefficients(working, indices[batch], _compute_newton_point(working, indices[batch]))
            solved[order[indices[batch]]] = True
    theta[order] = working.theta
    return theta, solved


def _compute_newton_point(working: WorkingSet, indices: Array) -> Array:
    """Return new values for the coefficients ``indices``: the exact minimum, unless they include the diagonal."""
    size, theta = len(indices), working.theta[indices]
    # solve_lasso excludes one variable, so a dummy variable is appended.
    hessian, gradients = np.eye(size + 1), np.empty(size)
    _compute_hessian(working, indices, gradients, hessian)
    quadratic, positions = hessian[:size, :size], np.arange(size)
    linear_term, diagonal = quadratic @ theta - gradients, working.diagonal[indices]
    proximal_weights = _PROXIMAL * working.curvatures[indices]
    squares = quadratic[positions, positions] * (1 + working.ridge) + proximal_weights
    scratch, perturbation = Scratch.allocate(size + 1, size + 1), 1 + np.sqrt(2) * positions**2 % 1
    scratch.penalties[:] = np.append(working.penalties[indices] + _TIE_BREAK * perturbation * (theta == 0), 0.0)
    for _ in range(12 if diagonal.any() else 1):
        inverse = np.divide(1, theta, out=np.zeros(size), where=diagonal)  # -log, to second order.
        quadratic[positions, positions] = squares + inverse**2
        target, support = np.append(theta, 0.0), np.flatnonzero(theta)
        scratch.active[: len(support)] = support[np.argsort(-abs(theta[support]))]  # The last is cheapest to drop.
        _solve(
            hessian, np.append(linear_term + 2 * inverse + proximal_weights * theta, 0.0), target, scratch, len(support)
        )
        change = (target[:size] - theta) * inverse
        theta = target[:size] if change.min() > -0.5 else theta - 0.5 * (target[:size] - theta) / change.min()
        if abs(change).max() < 1e-7:
            break
    return theta


@kernel
def _compute_hessian(working: WorkingSet, indices: Array, gradients: Array, hessian: Array) -> None:
    """The loss is quadratic, so a unit step in one coefficient changes the gradient by a row of the Hessian."""
    for a in range(len(indices)):
        gradients[a] = compute_gradient(working, indices[a])
    for a in range(len(indices)):
        value = working.theta[indices[a]]
        set_coefficient(working, indices[a], value + 1)
        for b in range(a + 1):
            hessian[a, b] = hessian[b, a] = compute_gradient(working, indices[b]) - gradients[b]
        set_coefficient(working, indices[a], value)


@kernel
def _set_coefficients(working: WorkingSet, indices: Array, theta: Array) -> None:
    for a in range(len(indices)):
        set_coefficient(working, indices[a], theta[a])


@kernel
def _solve(hessian: Array, linear_term: Array, theta: Array, scratch: Scratch, size: int) -> None:
    dummy_index = len(theta) - 1
    solve_lasso(hessian, linear_term, 0.0, theta, scratch, size, dummy_index, dummy_index)
