"""The direction, size and type of each difference between groups."""

from typing import NamedTuple

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.differential.regressions import GroupDesign
from parcornet.differential.statistics import PairStatistics, compute_rest_weights


class Differences(NamedTuple):
    """One value per pair, or per set of pairs."""

    groups: Array
    """The index of the group whose contrast has the largest absolute z-score."""
    group_values: Array
    rest_values: Array
    """The mean of the other groups' estimates, weighted by their effective sample sizes."""


def compute_differences(design: GroupDesign, values: Array, z_scores: Array) -> Differences:
    """``values`` has one column per group, and ``z_scores`` one per contrast."""
    contrast_groups = np.array(list(design.contrasts))
    magnitudes = np.where(np.isfinite(values[:, contrast_groups]), abs(z_scores), -1)
    groups = contrast_groups[magnitudes.argmax(axis=1)]
    rest_values = np.vecdot(compute_rest_weights(values, design.group_fractions, groups), np.nan_to_num(values))
    return Differences(groups, values[np.arange(len(groups)), groups], rest_values)


def classify_changes(statistics: PairStatistics, differences: Differences) -> Array:
    """Return one of ``CHANGE_TYPES`` for each pair, from the 95% intervals that are reported beside it.

    An edge is gained if only the group's interval excludes 0, and lost if only intervals of other groups do.
    """
    lower, upper = statistics.compute_intervals()
    excludes_zero = (lower > 0) | (upper < 0)
    is_group = differences.groups[:, None] == np.arange(lower.shape[1])
    in_group, in_rest = (excludes_zero & is_group).any(axis=1), (excludes_zero & ~is_group).any(axis=1)
    conditions = {
        "gained": in_group & ~in_rest,
        "lost": in_rest & ~in_group,
        "reversed": differences.group_values * differences.rest_values < 0,
        "stronger": abs(differences.group_values) > abs(differences.rest_values),
    }
    return np.select(list(conditions.values()), list(conditions), "weaker")
