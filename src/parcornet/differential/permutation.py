"""The distribution of a sum of influences under permutation of the group labels. It assumes no data distribution."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from parcornet.compute.arrays import Array

_MIN_SADDLEPOINT_Z = 2.0  # Smaller z-scores keep the normal approximation.
_MAX_NEWTON_STEPS = 6
_TILT_TOLERANCE = 1e-3  # An error in the tilt causes a smaller error in the z-score.
_UNITS_PER_ROTATION = 100
_UNIT_BLOCK_SIZE = 1024


class Contrast(NamedTuple):
    """One group against the rest. The permutation units are samples, or subjects if those have several rows."""

    unit_matrix: csr_array | None
    """Of shape (n_samples, n_units). It sums influences by subject, and is None if the units are samples."""
    in_group: Array
    """One boolean per unit. In a paired contrast all are true, and a permutation flips signs."""
    is_paired: bool

    @classmethod
    def from_mask(cls, in_group: Array, units: Array) -> "Contrast":
        """``in_group`` and ``units`` have one entry per sample."""
        n, group_fraction = len(units), in_group.mean()
        if units.max() == n - 1:
            return cls(None, in_group, False)
        unit_fractions = np.bincount(units, in_group) / np.bincount(units)
        # If subjects have rows on both sides, each within-subject difference has a random sign under the null.
        is_paired = bool(((unit_fractions > 0) & (unit_fractions < 1)).any())
        weights = 2 * (in_group - group_fraction) if is_paired else np.ones(n)
        return cls(csr_array((weights, (np.arange(n), units))), (unit_fractions == 1) | is_paired, is_paired)

    @property
    def probability(self) -> float:
        """The probability that a permutation assigns a unit to the group."""
        return 0.5 if self.is_paired else float(self.in_group.mean())

    def expand_labels(self, labels: Array) -> Array:
        """Return each sample's weight in the sum, from the centred ``labels`` of the units."""
        return labels if self.unit_matrix is None else self.unit_matrix @ labels

    def compute_terms(self, influences: Array) -> tuple[Array, Array]:
        """Return the terms of each pair's sum, one per unit, and the sums' standard deviations under permutation."""
        terms = influences if self.unit_matrix is None else influences @ self.unit_matrix
        return terms, np.sqrt(np.maximum(np.vecdot(terms, terms) * self.probability * (1 - self.probability), 1e-300))

    def compute_error_ratios(self, influences: Array) -> Array | float:
        """Return each difference's standard error for independent samples, divided by its cluster-robust error."""
        if self.unit_matrix is None:
            return 1.0
        by_unit, by_sample = np.square(influences @ self.unit_matrix), np.square(influences) @ self.unit_matrix.power(2)
        return np.sqrt(by_sample.sum(axis=1) / np.maximum(by_unit.sum(axis=1), 1e-300))

    def compute_z_scores(self, influences: Array) -> Array:
        """Return the normal quantiles that have the permutation tail probabilities of the observed sums."""
        terms, stds = self.compute_terms(influences)
        z_scores = terms @ (self.in_group - self.probability) / stds
        tail = np.flatnonzero(abs(z_scores) > _MIN_SADDLEPOINT_Z)
        signs = np.sign(z_scores[tail])
        standardized_terms = terms[tail] * (signs / stds[tail])[:, None]
        z_scores[tail] = signs * _compute_saddlepoint_z(standardized_terms, abs(z_scores[tail]), self.probability)
        return z_scores

    def draw_permutations(self, min_count: int, seed: int) -> Array:
        """Return at least ``min_count`` centred label vectors, in shape (n_rotations, n_shuffles, n_units).

        A cyclic rotation of a shuffle is another permutation, so the result is a strided view of a much smaller array.
        """
        rng, n = np.random.default_rng(seed), len(self.in_group)
        rotation_count = int(np.clip(n // _UNITS_PER_ROTATION, 1, min_count))
        labels = np.tile(self.in_group, (-(-min_count // rotation_count), 1))
        labels = rng.random(labels.shape) < 0.5 if self.is_paired else rng.permuted(labels, axis=1)
        repeated = np.tile(labels - self.probability, 2).astype(np.float32)
        return sliding_window_view(repeated, n, axis=1)[:, :rotation_count].swapaxes(0, 1)


def compute_permuted_sums(permutations: Array, terms: Array) -> Array:
    """Return shape (n_pairs, n_permutations). ``permutations`` is from ``Contrast.draw_permutations``."""
    sums = np.zeros((len(terms), len(permutations) * permutations.shape[1]), np.float32)
    for start in range(0, terms.shape[1], _UNIT_BLOCK_SIZE):
        block = terms[:, start : start + _UNIT_BLOCK_SIZE].astype(np.float32)
        labels = np.ascontiguousarray(permutations[..., start : start + _UNIT_BLOCK_SIZE])
        sums += block @ labels.reshape(-1, block.shape[1]).T
    return sums


def _compute_saddlepoint_z(terms: Array, sums: Array, probability: float) -> Array:
    """Return Barndorff-Nielsen's r* for positive ``sums`` of ``terms`` that are each included with ``probability``.

    Unlike the normal approximation, it stays small if a few terms dominate, as for two rare genes in one cell.
    """
    totals, z_scores, active = terms.sum(axis=1), np.empty(len(sums)), np.arange(len(sums))
    tilt = sums.copy()
    for step in range(_MAX_NEWTON_STEPS + 1):
        exclusion = tilt[:, None] * terms  # Becomes each term's probability of exclusion under the tilt.
        np.exp(np.minimum(exclusion, 300, out=exclusion), out=exclusion)
        exclusion *= probability / (1 - probability)
        np.reciprocal(exclusion + 1, out=exclusion)
        weighted = terms * exclusion
        curvature = np.maximum(np.vecdot(weighted, terms - weighted), 1e-12)
        update = (sums - (1 - probability) * totals + weighted.sum(axis=1)) / curvature
        done = (abs(update) < _TILT_TOLERANCE) | (step == _MAX_NEWTON_STEPS)
        cumulant = np.log((1 - probability) / exclusion[done]).sum(axis=1) - (tilt * probability * totals)[done]
        root = np.sqrt(2 * np.maximum((tilt * sums)[done] - cumulant, 1e-12))
        z_scores[active[done]] = (root + np.log((tilt * np.sqrt(curvature))[done] / root).clip(-1, 1) / root).clip(0)
        tilt += update.clip(-tilt / 2, tilt)
        if done.all():
            break
        if done.any():
            terms, sums, totals, tilt, active = (array[~done] for array in (terms, sums, totals, tilt, active))
    return z_scores
