"""The graphical lasso's inner loops. Column j's step is a lasso with Gram matrix W, and sets W's column to W b."""

from typing import NamedTuple

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.compute.vectors import combine_rows, dot
from parcornet.core.penalty import PenaltyRows, fill_penalties
from parcornet.solvers.dense_lasso import Scratch, solve_lasso

# Writing one column of W would touch a cache line per entry. So rows are written immediately, and mirrored into their
# columns in batches of this size.
BATCH = 32


class Block(NamedTuple):
    """One connected component."""

    correlation: Array
    covariance: Array
    """W"""
    betas: Array
    diagonal: Array
    """K's diagonal."""
    penalty: PenaltyRows


@kernel
def sweep_columns(block: Block, scratch: Scratch, first: int, stop: int) -> float:
    """Update these columns; ``first`` is a multiple of ``BATCH``. Returns the norm of the change in W."""
    covariance, column, change = block.covariance, scratch.fitted, 0.0
    for start in range(first, stop, BATCH):
        end = min(start + BATCH, stop)
        for j in range(start, end):
            row, beta, size = covariance[j], block.betas[j], 0
            for k in range(len(beta)):
                if beta[k] != 0:
                    scratch.active[size] = k
                    size += 1
            fill_penalties(block.penalty, block.penalty.alpha, j, scratch.penalties)
            solve_lasso(covariance, block.correlation[j], 0.0, beta, scratch, size, start, j)
            column[j] = row[j]
            for k in range(len(row)):
                change += (column[k] - row[k]) ** 2
                row[k] = column[k]
            for k in range(start, end):
                covariance[k, j] = row[k]
            block.diagonal[j] = 1 / (row[j] - dot(row, beta))
        for k in range(len(column)):
            target_row = covariance[k, start:end]
            for a in range(len(target_row)):
                target_row[a] = covariance[np.uint64(start + a), np.uint64(k)]
    return np.sqrt(change)


@kernel
def compute_inverse_errors(
    covariance: Array, starts: Array, indices: Array, values: Array, first: int, stop: int, row: Array, squares: Array
) -> None:
    for i in range(first, stop):
        combine_rows(covariance, starts, indices, values, i, row)
        row[i] -= 1
        squares[i] = dot(row, row)


@kernel
def copy_submatrix(source: Array, source_indices: Array, target: Array, target_indices: Array) -> None:
    for a in range(len(source_indices)):
        row, target_row = source[source_indices[a]], target[target_indices[a]]
        for b in range(len(source_indices)):
            target_row[np.uint64(target_indices[b])] = row[np.uint64(source_indices[b])]


@kernel
def shrink_to_feasible(block: Block, penalties: Array) -> None:
    excess = 1.0
    for i in range(len(penalties)):
        fill_penalties(block.penalty, block.penalty.alpha, i, penalties)
        w, s, is_infeasible = block.covariance[i], block.correlation[i], False
        for j in range(len(w)):
            is_infeasible |= abs(w[j] - s[j]) > excess * penalties[j]
        if is_infeasible:
            for j in range(len(w)):
                excess = max(excess, abs(w[j] - s[j]) / penalties[j])
    for i in range(len(penalties)):
        w, s, fraction = block.covariance[i], block.correlation[i], 1 / excess
        for j in range(len(w)):
            w[j] = s[j] + (w[j] - s[j]) * fraction
