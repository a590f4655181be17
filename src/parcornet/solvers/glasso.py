"""The graphical lasso. Minimise, over positive-definite K,

    -log det K + tr(S K) + alpha sum_{i != j} |K_ij|

Each component is solved by block coordinate ascent on the dual, which maximises
``log det W`` over ``|W - S| <= alpha``.
W starts feasible and positive definite, and exact column steps keep it so however singular S is.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import splu

from parcornet import progress
from parcornet.compute import threads
from parcornet.compute.arrays import Array, get_csr_arrays
from parcornet.core.pairs import Pairs, to_symmetric_matrix
from parcornet.core.penalty import Penalty
from parcornet.solvers.base import Fit, build_fit_from_precision
from parcornet.solvers.dense_lasso import Scratch
from parcornet.solvers.descent.components import group_into_batches
from parcornet.solvers.glasso_blocks import find_checked_components, find_min_search_alpha
from parcornet.solvers.glasso_columns import (
    BATCH,
    Block,
    compute_inverse_errors,
    copy_submatrix,
    shrink_to_feasible,
    sweep_columns,
)
from parcornet.solvers.variables import Variables

_MAX_UNSPLIT_SIZE = 50  # Up to this many variables, finding the components takes longer than it saves.
_BATCH_SIZE = 200  # Small components are batched, to amortise the overhead.


class _Component(NamedTuple):
    nodes: Array
    upper: Pairs
    """K's upper triangle, keyed within the whole problem."""
    covariance: Array
    gap: float
    sweeps: int


@dataclass(frozen=True)
class GlassoSolver:
    tol: float = 1e-8
    max_iter: int = 20_000

    measure: ClassVar[str] = "duality gap"
    alpha_per_correlation: ClassVar[float] = 1.0

    def fit(self, variables: Variables, penalty: Penalty, warm: Fit | None = None) -> Fit:
        p = variables.p
        if p <= _MAX_UNSPLIT_SIZE:
            labels, groups = np.zeros(p, np.int64), [np.arange(p)] if p else []
        else:
            labels = find_checked_components(variables, penalty)
            linked = np.flatnonzero(np.bincount(labels)[labels] > 1)
            groups = [linked[batch] for batch in group_into_batches(labels[linked], _BATCH_SIZE)]
        solved: dict[int, _Component] = {}

        def solve(index: int, _: int) -> None:
            solved[index] = self._solve(variables, penalty, groups[index], labels, warm)

        threads.run_tasks(solve, len(groups))
        components = [solved[index] for index in range(len(groups))]
        keys = np.concatenate([np.empty(0, np.int64), *(component.upper.keys for component in components)])
        values = np.concatenate([np.empty(0), *(component.upper.values for component in components)])
        upper = Pairs.from_keys(np.arange(p) * (p + 1), 1.0) | Pairs.from_unsorted(keys, values)
        gap, sweeps = (
            max((component.gap for component in components), default=0.0),
            max((component.sweeps for component in components), default=0),
        )
        fit = build_fit_from_precision(variables, penalty.alpha, upper, gap, sweeps, components)
        fit.details["compute_deviance"] = cache(partial(_compute_deviance, variables, upper))
        return fit

    def compute_min_search_alpha(self, variables: Variables, penalty: Penalty) -> float:
        return find_min_search_alpha(variables, penalty)

    def null_spread(self, fit: Fit, cosines: Array, i: Array, j: Array) -> Array:
        return np.sqrt(np.maximum(fit.rss[i], fit.rss[j]))

    def _solve(
        self, variables: Variables, penalty: Penalty, nodes: Array, labels: Array, warm: Fit | None
    ) -> _Component:
        size, block = len(nodes), _initialize_block(variables, penalty, nodes, labels, warm)
        scratch, columns_per_call = Scratch.allocate(size, size), BATCH * max(1, 2**16 // size)
        threshold, sweeps = np.sqrt(self.tol), 0
        while True:
            change = max(
                sweep_columns(block, scratch, start, min(start + columns_per_call, size))
                for start in range(0, size, columns_per_call)
            )
            sweeps += 1
            progress.report_fraction(None)
            threads.raise_if_cancelled()
            if change > threshold and sweeps < self.max_iter:
                continue
            precision = _build_precision(block)
            gap = _bound_duality_gap(block, precision, penalty, nodes)
            if gap <= self.tol or sweeps >= self.max_iter or change < 1e-15:
                break
            threshold = change * min(0.7, np.sqrt(self.tol / gap)) if np.isfinite(gap) else change / 10
        i, j = _get_indices(precision)
        upper = Pairs(nodes[i] * variables.p + nodes[j], precision.data).where(i <= j)
        return _Component(nodes, upper, block.covariance, gap, sweeps)


def _compute_deviance(variables: Variables, upper: Pairs) -> float:
    """Return ``tr(S K) - log det K - p``, the Gaussian deviance for each sample relative to that of ``K = I``."""
    precision = to_symmetric_matrix(upper, variables.p)
    factors = splu(precision.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    nodes = np.arange(variables.p)
    return float((variables.project(precision, nodes, nodes) - np.log(abs(factors.U.diagonal())) - 1).sum())


def _get_indices(matrix: csr_array) -> tuple[Array, Array]:
    """Return the row and the column of each stored value, without the checks that make ``tocoo`` slow."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices


def _get_min_penalty(penalty: Penalty) -> float:
    """Return the substitute for a penalty of 0, which has no positive-definite start when S is singular."""
    return float(min(1e-7, penalty.alpha * penalty.node_factors.min() ** 2))


def _initialize_block(variables: Variables, penalty: Penalty, nodes: Array, labels: Array, warm: Fit | None) -> Block:
    """Start W at the feasible point nearest to a positive-definite guess, on the line from S to that guess."""
    size = len(nodes)
    correlation = variables.get_correlation_submatrix(nodes)
    guess, betas = np.eye(size), np.zeros((size, size))
    if np.ptp(labels[nodes]):  # Correlations between components do not affect K, and would slow convergence.
        correlation = correlation * (labels[nodes, None] == labels[nodes])
    if warm:
        for component in warm.warm:
            indices = np.searchsorted(nodes, component.nodes).clip(max=size - 1)
            if (inside := np.flatnonzero(nodes[indices] == component.nodes)).size:
                copy_submatrix(component.covariance, inside, guess, indices[inside])
        i, j = _get_indices(warm.residuals)
        indices = np.full(variables.p, -1)
        indices[nodes] = np.arange(size)
        inside = (indices[i] >= 0) & (indices[j] >= 0) & (i != j)
        betas[indices[i[inside]], indices[j[inside]]] = -warm.residuals.data[inside]
    block = Block(correlation, guess, betas, np.ones(size), penalty.to_rows(nodes, _get_min_penalty(penalty)))
    shrink_to_feasible(block, np.empty(size))
    return block


def _build_precision(block: Block) -> csr_array:
    i, j = np.nonzero(block.betas)
    nodes, halves = np.arange(len(block.diagonal)), -0.5 * block.betas[i, j] * block.diagonal[i]
    indices = np.concatenate([i, j, nodes]), np.concatenate([j, i, nodes])
    return csr_array((np.concatenate([halves, halves, block.diagonal]), indices), shape=block.betas.shape)


def _bound_duality_gap(block: Block, precision: csr_array, penalty: Penalty, nodes: Array) -> float:
    """Return an upper bound on the suboptimality of K, with no factorisation.

    The gap is ``tr((S - W) K) + penalty + tr(E) - log det(I + E)``, where ``E = K W - I``. While ``|E|_F < 1`` the
    last two terms are at most ``|E|^2 / (2 (1 - |E|))``, and K is positive definite because W is.
    """
    size, p = len(nodes), len(penalty.node_factors)
    squares, csr_arrays = np.empty(size), get_csr_arrays(precision)
    threads.split_range(
        lambda a, b: compute_inverse_errors(block.covariance, *csr_arrays, a, b, np.empty(size), squares),
        size,
        precision.nnz * size / 4,
    )
    error = float(np.sqrt(squares.sum()))
    i, j = _get_indices(precision)
    i, j, values = i[i < j], j[i < j], precision.data[i < j]
    penalties = np.maximum(penalty.get_values(nodes[i] * p + nodes[j]), _get_min_penalty(penalty))
    slack = 2 * ((block.correlation[i, j] - block.covariance[i, j]) * values + penalties * abs(values)).sum()
    return max(float(slack), 0.0) + error**2 / (2 * (1 - error)) if error < 1 else np.inf
