"""Symmetric sparse matrices from edge lists. Unlike `pairs.py`, this module does not import Numba."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from parcornet.compute.arrays import Array


def build_symmetric_matrix(i: Array, j: Array, values: Array, p: int) -> csr_array:
    """Return the p by p matrix with ``values`` at (i, j) and (j, i). A diagonal entry is not doubled."""
    off_diagonal = i != j
    rows, columns = np.concatenate([j[off_diagonal], i]), np.concatenate([i[off_diagonal], j])
    return coo_array((np.concatenate([values[off_diagonal], values]), (rows, columns)), shape=(p, p)).tocsr()
