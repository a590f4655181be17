"""Scores of a penalised fit."""

from typing import Protocol

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from parcornet.compute import parallel_arrays
from parcornet.compute.arrays import Array
from parcornet.core.penalty import Penalty
from parcornet.solvers.base import Fit, Solver
from parcornet.solvers.variables import Variables


class FitContext(Protocol):
    solver: Solver
    variables: Variables
    penalty: Penalty


def compute_ebic(fit: Fit, n: int, gamma: float) -> float:
    """Return ``deviance + k (log n + 4 gamma log p)`` (Foygel and Drton, 2010). The empty network scores 0.

    A fit with a likelihood has one parameter for each edge. Otherwise the deviance and k sum over the p regressions.
    """
    p = len(fit.rss)
    if compute_deviance := fit.details.get("compute_deviance"):
        deviance, parameter_count = compute_deviance(), fit.n_edges
    else:
        deviance, parameter_count = np.log(fit.rss).sum(), fit.residuals.nnz - p
    return float(n * deviance + parameter_count * (np.log(n) + 4 * gamma * np.log(p)))


def compute_mean_r2(variables: Variables, residuals: csr_array, indices: Array) -> float:
    """Return the mean fraction of variance that another fit's regressions explain in ``variables``.

    ``indices`` are the variables' rows in ``residuals``, or -1 for one that was not fitted. A predictor that is not
    among ``variables`` is held at its mean.
    """
    fitted = np.flatnonzero(indices >= 0)
    selection = csr_array((np.ones(len(fitted)), (fitted, indices[fitted])), shape=(variables.p, residuals.shape[0]))
    rss = variables.compute_squared_norms((selection @ residuals @ selection.T).tocsr())
    return float((1 - rss[fitted]).sum() / variables.p)


def compute_supported_edge_count(variables: Variables) -> float:
    """Return the edge count at a mean degree of ``sqrt(n / log p)``. Recovering degree d needs ``n > d^2 log p``."""
    p = max(variables.p, 2)
    return float(p / 2 * np.sqrt(variables.n_samples / np.log(p)))


def estimate_null_edge_count(context: FitContext, fit: Fit, alpha: float) -> float:
    """Return the expected number of independent pairs whose gradient would exceed ``alpha`` at this fit."""
    return count_null_exceedances(*compute_null_scales(context, fit), context.variables.n_samples, alpha)


def count_null_exceedances(scales: Array, pair_counts: Array, n: int, alpha: float) -> float:
    correlations = np.minimum(alpha / scales, 1 - 1e-12)
    # This transform of a null correlation is normal far into its tails, even for small n.
    return float(pair_counts @ (2 * ndtr(-np.sqrt(-(n - 2.5) * np.log1p(-(correlations**2))))))


def compute_null_scales(context: FitContext, fit: Fit) -> tuple[Array, Array]:
    """Bin the nodes by the scale of their null gradient. Return each pair of bins' scale and its number of pairs.

    The nodes with the largest scales give most of the null edges, so their bins are the smallest.
    """
    p, factors = len(fit.rss), context.penalty.node_factors / context.variables.null_scale_factors
    nodes = np.arange(p)
    cosines = (context.variables.project(fit.residuals, nodes, nodes) / np.sqrt(fit.rss)).clip(0, 1)
    reference_node = np.argpartition(fit.rss, 3 * p // 4)[3 * p // 4]
    node_scales = context.solver.null_spread(fit, cosines, nodes, np.full(p, reference_node)) / factors
    order = parallel_arrays.lexsort((-fit.rss, -np.round(node_scales, 9)))
    bounds = np.arange(p + 1) if p <= 64 else np.unique(np.r_[0, np.geomspace(1, p, 32), np.linspace(0, p, 33)].round())
    bounds = bounds.astype(int)
    sizes, representatives = np.diff(bounds), order[(bounds[:-1] + bounds[1:]) // 2]
    a, b = np.triu_indices(len(sizes))
    target_counts = np.add.reduceat(context.penalty.targets[order].astype(int), bounds[:-1])
    all_pairs, target_pairs = (np.where(a == b, n[a] * (n[a] - 1) / 2, n[a] * n[b]) for n in (sizes, target_counts))
    i, j = representatives[a], representatives[b]
    return context.solver.null_spread(fit, cosines, i, j) / (factors[i] * factors[j]), all_pairs - target_pairs
