"""The ranking of pairs by an empirical Bayes mixture, and the expected number of false discoveries at each rank.

Each pair has two z-scores, which are independent under the null: that of its pooled estimate, and that of the
difference between one group and the rest. For an edge that one side lacks, both are of similar size. For a reversed
edge the pooled one is near 0. The mixture only ranks the pairs. The error rate comes from the null distribution, so a
poor fit reduces power and leaves that rate unchanged.
"""

import numpy as np
from scipy.special import ndtr

from parcornet.compute.arrays import Array

# The edge's relative size in the group and in the rest. The first type is an unchanged edge.
_EDGE_TYPES = np.array([(1, 1), (1, 0), (0, 1), (1, -1), (1, 0.5), (0.5, 1)])
_EFFECT_SIZES = np.geomspace(3, 28, 13)  # As z-scores at the pooled sample size.
_MAX_Z = 14.0
_POOLED_GRID, _DIFFERENCE_GRID = np.linspace(0, _MAX_Z, 57), np.linspace(0, _MAX_Z, 561)
_UNLISTED_ROW_COUNT = 9  # Caps the pooled z-score of an unlisted pair at 2, since real tables have heavier tails.
_EM_ITERATIONS = 25


def count_expected_false(
    pooled_z: Array, difference_z: Array, is_preselected: Array, n_pairs: int, group_fraction: float
) -> Array:
    """Return, for each pair, the expected number of unchanged pairs among all ``n_pairs`` that rank at least as high.

    ``is_preselected`` marks the pairs that were selected without the group labels. The others stand for all unlisted
    pairs, whose ``pooled_z`` is taken to be standard normal. ``group_fraction`` is the group's fraction of the
    effective sample size.
    """
    # A positive difference makes the edge stronger in the group.
    signed_z = np.where(pooled_z < 0, -difference_z, difference_z).clip(-_MAX_Z, _MAX_Z)
    pooled_z = abs(pooled_z).clip(max=_MAX_Z)
    counts = _fit_component_counts(pooled_z, signed_z, n_pairs, group_fraction)
    odds = _compute_change_odds(counts, n_pairs, group_fraction)

    rows = np.rint(pooled_z / _POOLED_GRID[1]).astype(np.int64)
    rows = np.where(is_preselected, rows, np.minimum(rows, _UNLISTED_ROW_COUNT - 1))
    row_counts = np.bincount(rows[is_preselected], minlength=len(_POOLED_GRID)).astype(float)
    tails = 2 * ndtr(-(_POOLED_GRID[:_UNLISTED_ROW_COUNT] - _POOLED_GRID[1] / 2).clip(0))
    row_counts[:_UNLISTED_ROW_COUNT] += (n_pairs - is_preselected.sum()) * -np.diff(tails, append=0)
    # Given its pooled z-score, the difference z-score of an unchanged pair is standard normal.
    null_counts = np.broadcast_to(row_counts[:, None, None] * -np.diff(ndtr(-_DIFFERENCE_GRID), append=0), odds.shape)
    order = np.argsort(-odds, axis=None)
    pair_odds = odds[rows, 1 * (signed_z < 0), (abs(signed_z) / _DIFFERENCE_GRID[1]).astype(np.int64)]
    return np.cumsum(null_counts.ravel()[order])[np.searchsorted(-odds.ravel()[order], -pair_odds, side="right") - 1]


def _compute_likelihood_ratios(pooled_z: Array, signed_z: Array, fraction: float) -> tuple[Array, Array]:
    """Return each z-score's likelihood relative to a non-edge, in shape (n_types, 2 * n_sizes, n_scores).

    The second axis has the positive effect sizes, and then the negative ones.
    """
    sizes = np.append(_EFFECT_SIZES, -_EFFECT_SIZES)[:, None]
    pooled_means = (_EDGE_TYPES @ [fraction, 1 - fraction])[:, None, None] * sizes
    difference_means = (_EDGE_TYPES @ [1, -1] * np.sqrt(fraction * (1 - fraction)))[:, None, None] * sizes
    return (
        np.exp(pooled_means * (pooled_z - pooled_means / 2)),
        np.exp(difference_means * (signed_z - difference_means / 2)),
    )


def _fit_component_counts(pooled_z: Array, signed_z: Array, n_pairs: int, fraction: float) -> Array:
    """Return the number of edges of each type and signed effect size, by EM. The unlisted pairs are non-edges.

    All types share one symmetric distribution of sizes. It and each type have a pseudocount of 1.
    """
    # Rounding bounds the work by the number of distinct cells, at any number of pairs.
    cells, cell_counts = np.unique(np.rint((pooled_z + 1j * signed_z) / _POOLED_GRID[1]), return_counts=True)
    cells, size_count = cells * _POOLED_GRID[1], len(_EFFECT_SIZES)
    ratios = np.multiply(*_compute_likelihood_ratios(cells.real, cells.imag, fraction))
    counts = np.ones(ratios.shape[:2]) / (2 * size_count)
    for _ in range(_EM_ITERATIONS):
        densities = max(n_pairs - counts.sum(), 1) + np.tensordot(counts, ratios)
        assigned = counts * (ratios @ (cell_counts / densities))
        by_size = assigned.reshape(-1, size_count).sum(axis=0) + 1 / size_count
        counts = np.outer(assigned.sum(axis=1) + 1, np.tile(by_size / by_size.sum() / 2, 2))
    return counts


def _compute_change_odds(counts: Array, n_pairs: int, fraction: float) -> Array:
    """Return the posterior odds of a change, by pooled z-score, sign of the difference and its magnitude."""
    pooled, difference = _compute_likelihood_ratios(
        _POOLED_GRID, np.append(_DIFFERENCE_GRID, -_DIFFERENCE_GRID), fraction
    )
    by_type = (pooled * counts[..., None]).transpose(0, 2, 1) @ difference
    odds = by_type[1:].sum(axis=0) / (max(n_pairs - counts.sum(), 1) + by_type[0])
    odds = odds.reshape(len(_POOLED_GRID), 2, -1)
    return np.minimum.accumulate(odds[..., ::-1], axis=2)[..., ::-1]  # Monotone in the magnitude of the difference.
