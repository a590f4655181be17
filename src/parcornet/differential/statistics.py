"""Each pair's partial correlation in each group, and the z-scores of the differences between groups."""

from typing import NamedTuple

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.differential.influence import Estimates
from parcornet.differential.regressions import GroupDesign, GroupRegressions, map_pair_batches
from parcornet.inference.statistics import Z_CRITICAL

_MAX_MARGIN = 2.5  # The distance from an estimate to an end of its interval, in standard errors.


class PairStatistics(NamedTuple):
    """One row per pair."""

    pooled_z: Array
    """The pooled estimate over its standard error."""
    values: Array
    errors: Array
    """``values`` and their standard ``errors`` have one column per group."""
    z_scores: Array
    """One column per contrast, for the group minus the rest."""

    def compute_intervals(self) -> tuple[Array, Array]:
        """Return 95% confidence intervals by Fisher's transform, with one column per group.

        The margins are capped, since near 1 the transform assumes a smaller error than the rescaled estimate has.
        """
        values, errors = self.values, self.errors
        centres, margins = np.arctanh(values), Z_CRITICAL * errors / (1 - values**2)
        lower, upper = np.tanh(centres - margins), np.tanh(centres + margins)
        return np.maximum(lower, values - _MAX_MARGIN * errors), np.minimum(upper, values + _MAX_MARGIN * errors)


def compute_pair_statistics(regressions: GroupRegressions, keys: Array) -> PairStatistics:
    def compute_batch(_: Array, pooled: Estimates, by_group: list[Estimates]) -> PairStatistics:
        values, errors = np.transpose([estimates[:2] for estimates in by_group], (1, 2, 0))
        z_scores = compute_contrast_z_scores(regressions.design, pooled.influences, values, errors)
        return PairStatistics(np.nan_to_num(pooled.values / pooled.standard_errors), values, errors, z_scores)

    return PairStatistics(*map(np.concatenate, zip(*map_pair_batches(compute_batch, regressions, keys), strict=True)))


def compute_contrast_z_scores(design: GroupDesign, pooled_influences: Array, values: Array, errors: Array) -> Array:
    """Test each row's difference twice, and keep the z-score of smaller magnitude. Return one column per contrast.

    The permutation test on ``pooled_influences`` is valid for any distribution, if the groups are exchangeable. The
    Wald test on the groups' ``values`` and standard ``errors`` is valid even if the groups differ elsewhere.
    """
    z_scores = []
    for group, contrast in design.contrasts.items():
        permutation_z = contrast.compute_z_scores(pooled_influences) / np.sqrt(design.get_design_effect(contrast))
        weights = compute_rest_weights(values, design.group_fractions, group)
        differences = values[:, group] - np.vecdot(weights, np.nan_to_num(values))
        variances = errors[:, group] ** 2 + np.square(weights * np.nan_to_num(errors)).sum(axis=1)
        wald_z = differences / np.sqrt(np.maximum(variances, 1e-300)) * contrast.compute_error_ratios(pooled_influences)
        magnitudes = np.minimum(abs(permutation_z), abs(wald_z))
        z_scores.append(np.where(permutation_z * wald_z > 0, np.sign(wald_z) * magnitudes, 0))
    return np.column_stack(z_scores)


def compute_rest_weights(values: Array, fractions: Array, groups: Array | int) -> Array:
    """Return the weights that average each row's finite ``values`` outside its group, in proportion to ``fractions``.

    ``groups`` is one index, or an index for each row. A row with no such value has NaN weights.
    """
    weights = np.isfinite(values) * fractions * (np.arange(len(fractions)) != np.reshape(groups, (-1, 1)))
    return weights / np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)[:, None]
