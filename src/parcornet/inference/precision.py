"""The precision matrix that a network of unshrunk partial correlations implies."""

import numpy as np
from scipy.sparse.linalg import eigsh

from parcornet.core.pairs import Pairs, split_keys, to_symmetric_matrix
from parcornet.inference.exact_statistics import compute_exact_weight, find_collinear_variables
from parcornet.solvers.conditioning import compute_refitted_rss
from parcornet.solvers.variables import Variables


def build_precision(variables: Variables, edges: Pairs, *, positive_definite: bool) -> Pairs:
    """Return the upper triangle of K: ``K_ii`` is an inverse residual variance, and
    ``K_ij = -rho_ij sqrt(K_ii K_jj)``.

    A thresholded matrix can be indefinite. With ``positive_definite`` its diagonal is then multiplied by the factor
    that reverses the sign of the smallest eigenvalue of ``I - rho``.
    """
    p, (i, j) = variables.p, split_keys(edges.keys, variables.p)
    diagonal = 1 / compute_refitted_rss(variables, edges)
    if exact_weight := compute_exact_weight(variables):
        diagonal += exact_weight * ~find_collinear_variables(variables) * (variables.precision.diagonal() - diagonal)
    off_diagonal = Pairs(edges.keys, -edges.values * np.sqrt(diagonal[i] * diagonal[j]))
    if positive_definite and edges.values.any():
        start = np.random.default_rng(0).normal(size=p)
        largest = eigsh(to_symmetric_matrix(edges, p), 1, which="LA", v0=start, return_eigenvectors=False)[0]
        diagonal *= max(2 * largest - 1, 1)
    return Pairs(np.arange(p) * (p + 1), diagonal) | off_diagonal
