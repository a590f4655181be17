"""One variable's lasso on the others, given their dense Gram matrix G:

    minimise  1/2 b' (G + ridge I) b - s' b + sum_k penalty_k |b_k|,    b_j = 0

It is solved exactly, by Newton steps on a small active set, so its speed does not depend on how ill-conditioned G is.
"""

from typing import NamedTuple

import numpy as np

from parcornet.compute.arrays import Array, allocate_aligned
from parcornet.compute.jit import inlined
from parcornet.compute.vectors import add_scaled, dot

_EPSILON = 1e-13
_SEARCH_BLOCK_SIZE = 64  # Variables per vectorised block in the search for violators.


class Scratch(NamedTuple):
    active: Array
    signs: Array
    cholesky: Array
    """The lower factor of G among the active variables, packed row after row."""
    target: Array
    fitted: Array
    """``G b``"""
    penalties: Array

    @classmethod
    def allocate(cls, size: int, max_active: int) -> "Scratch":
        signs, target, fitted, penalties = allocate_aligned(4 * -(-size // 8) * 8, np.float64).reshape(4, -1)[:, :size]
        active, cholesky = np.empty(max_active, np.int64), np.empty(max_active * (max_active + 1) // 2)
        return cls(active, signs, cholesky, target, fitted, penalties)


@inlined
def _get_row_slice(a: int) -> slice:
    """Return the slice of row ``a`` in the packed Cholesky factor."""
    return slice(a * (a + 1) // 2, (a + 1) * (a + 2) // 2)


@inlined
def _extend_cholesky(gram: Array, ridge: float, scratch: Scratch, size: int, first_stale: int, j: int) -> None:
    """Extend the Cholesky factor by the active variable at position ``size``."""
    row, k = scratch.cholesky[_get_row_slice(size)], scratch.active[size]
    for a in range(size):
        earlier = scratch.cholesky[_get_row_slice(a)]
        m = scratch.active[a]
        row[a] = ((gram[m, k] if first_stale <= m < j else gram[k, m]) - dot(row[:a], earlier)) / earlier[a]
    row[size] = np.sqrt(max(gram[k, k] + ridge - dot(row[:size], row), _EPSILON))


@inlined
def _remove_from_cholesky(scratch: Scratch, size: int, removed_index: int) -> None:
    """Remove one active variable. Givens rotations restore the triangular form of the rows below it."""
    for a in range(removed_index, size - 1):
        pivot = scratch.cholesky[_get_row_slice(a + 1)]
        length = np.sqrt(pivot[a] ** 2 + pivot[a + 1] ** 2)
        cos, sin = pivot[a] / length, pivot[a + 1] / length
        for below in range(a + 1, size):
            row = scratch.cholesky[_get_row_slice(below)]
            row[a], row[a + 1] = cos * row[a] + sin * row[a + 1], cos * row[a + 1] - sin * row[a]
        target_row = scratch.cholesky[_get_row_slice(a)]
        for b in range(a + 1):
            target_row[b] = pivot[b]
        scratch.active[a], scratch.signs[a] = scratch.active[a + 1], scratch.signs[a + 1]


@inlined
def _solve_active_set(s: Array, beta: Array, scratch: Scratch, size: int) -> int:
    """Step to the minimum for the current signs, removing each variable that reaches 0. Returns the new size."""
    active, signs, target = scratch.active, scratch.signs, scratch.target
    while True:
        for a in range(size):
            row = scratch.cholesky[_get_row_slice(a)]
            target[a] = (s[active[a]] - signs[a] * scratch.penalties[active[a]] - dot(row[:a], target)) / row[a]
        for a in range(size - 1, -1, -1):
            row = scratch.cholesky[_get_row_slice(a)]
            target[a] /= row[a]
            add_scaled(target, -target[a], row[:a])
        step, blocking = 1.0, -1
        for a in range(size):
            if target[a] * signs[a] <= 0:
                step_to_zero = beta[active[a]] / (beta[active[a]] - target[a]) if beta[active[a]] else 0.0
                blocking = a if step_to_zero <= step else blocking
                step = min(step, step_to_zero)
        for a in range(size):
            beta[active[a]] += step * (target[a] - beta[active[a]])
        if blocking < 0:
            return size
        beta[active[blocking]] = 0.0
        _remove_from_cholesky(scratch, size, blocking)
        size -= 1


@inlined
def _add_violators(s: Array, beta: Array, scratch: Scratch, size: int, j: int) -> tuple[int, bool]:
    """Append the worst violators to the active set. Returns the new size, and whether there was no violator."""
    active, fitted, penalties = scratch.active, scratch.fitted, scratch.penalties
    excesses = scratch.target  # Unused until the next step.
    quota, end, threshold, is_optimal = min(size + 4 + size // 2, len(active)), size, _EPSILON, True
    penalties[j] = np.inf
    for start in range(0, len(s), _SEARCH_BLOCK_SIZE):
        block, n_violators = range(np.uint64(start), np.uint64(min(start + _SEARCH_BLOCK_SIZE, len(s)))), 0
        for k in block:
            n_violators += abs(s[k] - fitted[k]) - penalties[k] > threshold
        if not n_violators:
            continue
        for k in block:
            excess = abs(s[k] - fitted[k]) - penalties[k]
            if excess > threshold and beta[k] == 0:
                is_optimal = False
                if quota > size:
                    end = min(end + 1, quota)
                    index = end - 1
                    while index > size and excesses[index - 1] < excess:
                        active[index], excesses[index] = active[index - 1], excesses[index - 1]
                        index -= 1
                    active[index], excesses[index] = k, excess
                    threshold = excesses[end - 1] if end == quota else threshold
    for a in range(size, end):
        scratch.signs[a] = np.copysign(1.0, s[active[a]] - fitted[active[a]])
    return end, is_optimal


@inlined
def _multiply(gram: Array, beta: Array, active: Array, first_stale: int, j: int, fitted: Array) -> None:
    """Set ``fitted = G b``. Rows are unrolled by four, since stores dominate the cost."""
    for k in range(len(fitted)):
        fitted[k] = 0.0
    n_unrolled = len(active) // 4 * 4
    for a in range(0, n_unrolled, 4):
        k0, k1, k2, k3 = active[a], active[a + 1], active[a + 2], active[a + 3]
        b0, b1, b2, b3 = beta[k0], beta[k1], beta[k2], beta[k3]
        for m in range(len(fitted)):
            fitted[m] += b0 * gram[k0, m] + b1 * gram[k1, m] + b2 * gram[k2, m] + b3 * gram[k3, m]
    for k in active[n_unrolled:]:
        add_scaled(fitted, beta[k], gram[k])
    for m in range(first_stale, j):
        total = 0.0
        for k in active:
            total += beta[k] * gram[m, k]
        fitted[m] = total


@inlined
def solve_lasso(
    gram: Array, s: Array, ridge: float, beta: Array, scratch: Scratch, size: int, first_stale: int, j: int
) -> tuple[int, bool]:
    """Solve from ``beta``, with support ``scratch.active[:size]``. Returns the new size, and whether it is optimal.

    Columns ``first_stale`` to ``j - 1`` of G may be stale, so the rows with those indices are read instead.
    """
    for a in range(size):
        scratch.signs[a] = np.copysign(1.0, beta[scratch.active[a]])
    factored = 0
    # Each iteration lowers the objective. The bound guards against ties within rounding error.
    for _ in range(200):
        for a in range(factored, size):
            _extend_cholesky(gram, ridge, scratch, a, first_stale, j)
        factored = _solve_active_set(s, beta, scratch, size)
        _multiply(gram, beta, scratch.active[:factored], first_stale, j, scratch.fitted)
        size, is_optimal = _add_violators(s, beta, scratch, factored, j)
        if size == factored:
            break
    return factored, is_optimal
