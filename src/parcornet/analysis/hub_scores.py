"""Hub scores: node strength in a liberal elastic-net SPACE fit. A degree is a small count, and far noisier."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from parcornet.analysis.centrality import sum_incident_values
from parcornet.analysis.rank_intervals import compute_rank_intervals
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core.nodes import NodeMapping
from parcornet.core.pairs import Pairs, compute_max_per_node, split_keys, to_symmetric_matrix
from parcornet.core.penalty import Penalty
from parcornet.solvers.descent.shooting import run_shooting
from parcornet.solvers.inner_products import compute_cross_product
from parcornet.solvers.moments import standardize_rows
from parcornet.solvers.problem import Problem
from parcornet.solvers.variables import Variables

PAIRS_PER_VARIABLE = 7
RIDGE_PER_ALPHA = 4.0
MIN_DUPLICATE_CORRELATION, MAX_DUPLICATE_COUNT = 0.85, 8
_TOLERANCE, _REPLICATE_TOLERANCE, _MAX_SWEEPS = 1e-6, 1e-3, 1000
# Variances are pooled over variables, so a large table needs few bootstrap replicates.
_REPLICATE_SCORE_COUNT, _MIN_REPLICATE_COUNT, _MAX_REPLICATE_COUNT = 4000, 2, 20
_WISHART_DF = 100


def compute_hub_scores(variables: Variables, penalty: Penalty) -> Array:
    """Return each variable's score alone, without the refits that an interval needs."""
    candidates, penalty = _select_penalty(variables, penalty)
    return _compute_scores(variables, candidates, penalty, _TOLERANCE)


def compute_hub_columns(variables: Variables, penalty: Penalty, nodes: NodeMapping, seed: int) -> dict[str, Array]:
    """Return each node's ``hub_score``, its ``hub_rank``, and a prediction interval for that rank."""
    candidates, penalty = _select_penalty(variables, penalty)
    scores = _compute_scores(variables, candidates, penalty, _TOLERANCE)
    replicate_count = int(np.clip(_REPLICATE_SCORE_COUNT / variables.p + 1, _MIN_REPLICATE_COUNT, _MAX_REPLICATE_COUNT))
    iter_replicates = _iter_wishart_replicates if variables.columns is None else _iter_subsamples
    replicate_scores = threads.parallel_imap(
        lambda replicate: _compute_scores(
            replicate, replicate.compute_correlations(candidates.keys), penalty, _REPLICATE_TOLERANCE
        ),
        islice(iter_replicates(variables, np.random.default_rng(seed)), replicate_count),
    )
    low, high = compute_rank_intervals(scores, np.array(list(replicate_scores)))
    ranks = len(scores) - np.searchsorted(np.sort(scores), scores)  # Ties take the last of their ranks.
    rank_columns = {"hub_rank": ranks, "rank_low": np.minimum(low, ranks), "rank_high": np.maximum(high, ranks)}
    return {
        "hub_score": nodes.expand_values(scores, 0.0),
        **{name: nodes.expand_values(values, len(nodes.names)) for name, values in rank_columns.items()},
    }


def _select_penalty(variables: Variables, penalty: Penalty) -> tuple[Pairs, Penalty]:
    """Return the candidate pairs, and the penalty at which the strongest of them enter the empty network."""
    n, p, candidates = variables.n_samples, variables.p, variables.strongest_correlations
    candidates = candidates.where(np.isfinite(penalty.get_values(candidates.keys)))
    magnitudes = abs(candidates.values) / penalty.get_pair_factors(candidates.keys)
    index = len(magnitudes) - PAIRS_PER_VARIABLE * p - 1
    quantile = np.partition(magnitudes, index)[index] if index >= 0 else 0.0
    # The penalty vanishes as n / p grows, so that a tall table's scores approach its plain strengths.
    threshold = max(min(p / n, 1.0) * quantile, variables.chance_correlation, n**-0.5)
    return candidates, replace(penalty, alpha=2 * threshold)


def _compute_scores(variables: Variables, correlations: Pairs, penalty: Penalty, tol: float) -> Array:
    """Solve one round of SPACE among the ``correlations`` that exceed the penalty, and sum each node's edges."""
    p = variables.p
    problem = Problem(variables, penalty, np.ones(p), np.ones(p), ridge=RIDGE_PER_ALPHA * penalty.alpha)
    keys = correlations.keys[2 * abs(correlations.values) / penalty.get_pair_factors(correlations.keys) > penalty.alpha]
    edges = Pairs(keys, abs(run_shooting(problem, Pairs.from_keys(keys), tol, tol, _MAX_SWEEPS).theta))
    # Neither one strong edge nor a few copies of a variable make a hub.
    edges = edges.where(~_find_duplicate_edges(keys, correlations, p))
    return sum_incident_values(split_keys(edges.keys, p), edges.values, p) - compute_max_per_node(edges, p)


def _find_duplicate_edges(keys: Array, correlations: Pairs, p: int) -> Array:
    """Return a mask of the ``keys`` within a small single-linkage cluster, such as the probes of one gene."""
    is_close = abs(correlations.values) >= MIN_DUPLICATE_CORRELATION
    clusters = connected_components(to_symmetric_matrix(correlations.where(is_close), p), directed=False)[1]
    i, j = (clusters[ends] for ends in split_keys(keys, p))
    return (i == j) & (np.bincount(clusters)[i] <= MAX_DUPLICATE_COUNT)


def _iter_subsamples(variables: Variables, rng: np.random.Generator) -> Iterator[Variables]:
    """Yield random halves of the samples, or less of dependent ones, so that correlations vary as between studies."""
    assert variables.columns is not None
    p, n = variables.columns.shape
    size = round(n * variables.n_samples / (n + variables.n_samples))
    while True:
        columns = variables.columns.take(np.sort(rng.choice(n, size, replace=False)), axis=1)
        standardize_rows(columns, np.empty(p), np.empty(p))
        yield Variables(size, columns, None)


def _iter_wishart_replicates(variables: Variables, rng: np.random.Generator) -> Iterator[Variables]:
    """Yield a parametric bootstrap, for when only S is known.

    A Wishart matrix with few degrees of freedom is cheap to draw. Its weight gives the variance of n samples.
    """
    factor, pivots, rank, _ = lapack.dpstrf(variables.matrix.T, lower=True)  # Pivoting allows a singular S.
    df = min(variables.n_samples, _WISHART_DF)
    root, weight = np.tril(factor)[:, :rank], np.sqrt(df / variables.n_samples)
    while True:
        samples = (root @ rng.standard_normal((rank, df)))[np.argsort(pivots)] * np.sqrt(weight / df)
        scales = (1 - weight + np.vecdot(samples, samples)) ** -0.5
        correlation = variables.matrix * ((1 - weight) * scales)
        correlation *= scales[:, None]
        yield Variables(variables.n_samples, None, compute_cross_product(samples * scales[:, None], correlation))
