"""Selects the KKT violators to add. Correlated variables violate together, and adding one often suffices."""

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.core.pairs import Pairs, split_keys
from parcornet.solvers.problem import Problem


def select_steepest(problem: Problem, candidates: Pairs, quotas: Array, strict: Array) -> Array:
    """Return a mask of each node's largest violations, up to its quota.

    A node can exceed its quota through its partners' quotas, unless it is ``strict``.
    """
    rows, columns = split_keys(candidates.keys, problem.variables.p)
    admitted = np.zeros(len(rows), np.bool_)
    _fill_quotas(rows, columns if problem.shared else rows, np.argsort(-candidates.values), quotas, strict, admitted)
    return admitted


@kernel
def _fill_quotas(rows: Array, columns: Array, order: Array, quotas: Array, strict: Array, admitted: Array) -> None:
    for k in order:
        i, j = rows[k], columns[k]
        if (quotas[i] > 0 or not strict[i]) and (quotas[j] > 0 or not strict[j]) and max(quotas[i], quotas[j]) > 0:
            admitted[k] = True
            quotas[i] -= 1
            quotas[j] -= i != j
