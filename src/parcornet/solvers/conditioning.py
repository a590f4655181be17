"""Least squares within small sets of variables: a node or a pair, and their neighbours."""

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array, allocate_aligned, get_csr_arrays
from parcornet.compute.jit import inlined, kernel
from parcornet.compute.simd import LANES, add_lanes
from parcornet.compute.vectors import dot
from parcornet.core.pairs import Pairs
from parcornet.solvers.inner_products import MIN_RSS
from parcornet.solvers.variables import Variables

_MAX_NEIGHBOURS = 40  # The work for a pair grows with the cube of this.
_SAMPLES_PER_NEIGHBOUR = 6  # The neighbours of both ends then leave two thirds of the degrees of freedom.
WIDTH = 2 * _MAX_NEIGHBOURS + LANES
MIN_PIVOT = 1e-10


def get_max_neighbours(variables: Variables) -> int:
    """Return the maximum number of a node's neighbours that are conditioned on."""
    return min(_MAX_NEIGHBOURS, variables.n_samples // _SAMPLES_PER_NEIGHBOUR)


def build_neighbour_lists(variables: Variables, edges: Pairs) -> tuple[Array, Array]:
    """Return each node's strongest neighbours, as CSR row pointers and indices."""
    return get_csr_arrays(variables.find_neighbours(edges, get_max_neighbours(variables)))[:2]


def allocate_workspace() -> Array:
    """Allocate the covariance matrix of a pair and all its neighbours."""
    return allocate_aligned(WIDTH**2, np.float64).reshape(WIDTH, WIDTH)


def compute_refitted_rss(variables: Variables, edges: Pairs) -> Array:
    """Return each variable's residual sum of squares after unpenalised least squares on its neighbours."""
    (starts, neighbours), rss = build_neighbour_lists(variables, edges), np.empty(variables.p)

    def refit(a: int, b: int) -> None:
        _refit(
            variables.matrix,
            variables.dense,
            starts,
            neighbours,
            a,
            b,
            np.empty(WIDTH, np.int64),
            allocate_workspace(),
            rss,
        )

    threads.split_range(refit, variables.p, np.square(np.diff(starts)).sum() * variables.product_cost)
    return np.maximum(rss, MIN_RSS)


@inlined
def get_correlation(matrix: Array, dense: bool, a: int, b: int) -> float:
    return matrix[np.uint64(a), np.uint64(b)] if dense else dot(matrix[a], matrix[b])


@inlined
def gather_correlations(matrix: Array, dense: bool, members: Array, covariance: Array) -> None:
    for a in range(len(members)):
        row = covariance[a]
        for b in range(a // LANES * LANES, a // LANES * LANES + LANES):
            row[b] = 0.0
        for b in range(a):
            row[b] = get_correlation(matrix, dense, members[a], members[b])
        row[a] = 1.0


@inlined
def sweep_pivots(covariance: Array, first: int, stop: int) -> None:
    """Condition the earlier members on those from ``first`` to ``stop``, by Gaussian elimination."""
    for pivot in range(stop - 1, first - 1, -1):
        if covariance[pivot, pivot] > MIN_PIVOT:
            scale = -1 / covariance[pivot, pivot]
            for a in range(pivot):
                factor = scale * covariance[pivot, a]
                for start in range(0, a + 1, LANES):
                    add_lanes(covariance, a * WIDTH + start, covariance, pivot * WIDTH + start, factor)


@kernel
def _refit(
    matrix: Array,
    dense: bool,
    starts: Array,
    neighbours: Array,
    first: int,
    stop: int,
    members: Array,
    covariance: Array,
    rss: Array,
) -> None:
    for i in range(first, stop):
        size, members[0] = 1 + starts[i + 1] - starts[i], i
        for a in range(1, size):
            members[a] = neighbours[starts[i] + a - 1]
        gather_correlations(matrix, dense, members[:size], covariance)
        sweep_pivots(covariance, 1, size)
        rss[i] = covariance[0, 0]
