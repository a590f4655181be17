"""Latent factors: batches, cell types, the market, or a programme such as proliferation.

A factor adds to the correlations of very many pairs, which no sparse network can represent. Its principal components
are shrunk to the Marchenko-Pastur edge (a spectral transform). A module or a measured regulator has a large component
too, but belongs to the network and is kept.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.factor_summary import record_factors
from parcornet.preprocessing.spectrum import compute_spectrum, compute_upper_edge
from parcornet.preprocessing.thresholds import Thresholds, compute_weight


class FactorModel(NamedTuple):
    directions: Array
    """Orthonormal columns among the samples."""
    scales: Array
    """The factor by which each direction is multiplied."""
    reported_directions: Array
    """The varimax factors that are broad and clearly above the noise."""
    weight: float
    """The evidence for any broad factor, which is already in ``scales``."""
    removed_count: float
    """How many directions are removed rather than shrunk. Each costs a degree of freedom."""


def shrink_latent_factors(data: Dataset, config: PreprocessingConfig) -> Dataset:
    thresholds = config.thresholds
    weight = thresholds.compute_width_weight(*data.values.shape)
    if not weight or has_many_regulators(data, config):
        return data
    standardized = matrices.standardize_columns(data.values)
    if (model := fit_factor_model(standardized, weight, thresholds)) is None:
        return data
    recorded = record_factors(data, standardized, model.reported_directions, len(model.scales), model.weight)
    left, right = model.directions * (1 - model.scales), matrices.multiply_parallel(model.directions.T, standardized)
    values = matrices.subtract_product(standardized, left, right, overwrite=True)
    return replace(
        recorded,
        values=values,
        sample_size_loss=data.sample_size_loss + model.removed_count,
        restore_factors=partial(_add_product, data.with_values(values), left, right),
    )


def _add_product(data: Dataset, left: Array, right: Array) -> Dataset:
    return data.with_values(matrices.subtract_product(data.values, -left, right))


def has_many_regulators(data: Dataset, config: PreprocessingConfig) -> bool:
    """Return whether factors can be found among the regulators alone, as ``regulators.py`` does."""
    regulator_count = int(data.names.isin(config.regulators).sum()) if config.regulators else 0
    return min(regulator_count, len(data.kept) - regulator_count) >= 2 * config.thresholds.min_variable_count


def fit_factor_model(standardized: Any, weight: float, thresholds: Thresholds) -> FactorModel | None:
    """Return None if the table has no broad factor. ``weight`` is the exponent of the shrinkage."""
    n, p = standardized.shape
    edge = compute_upper_edge(n, p)
    min_eigenvalue = (1 + thresholds.min_eigenvalue_excess) * edge
    eigenvalues, directions = compute_spectrum(standardized, thresholds.max_factor_count + 1)
    if eigenvalues[0] <= min_eigenvalue:
        return None

    # 1. Rotate the components above the noise, and weigh the evidence that each is a latent factor.
    k = min(int(np.count_nonzero(eigenvalues > edge)), len(eigenvalues) - 1)
    loadings = matrices.multiply_parallel(directions[:, :k].T / np.sqrt(n), standardized).T
    rotation = _compute_varimax_rotation(loadings)
    factors, loadings = directions[:, :k] @ rotation, loadings @ rotation
    uniquenesses = _compute_uniquenesses(loadings, n)
    latent_weights = _compute_latent_weights(loadings, uniquenesses, n, thresholds)
    variances = latent_weights * np.square(loadings).sum(axis=0)
    weight *= compute_weight(variances.max() / edge - 1, thresholds.min_eigenvalue_excess)
    if not weight:
        return None

    # 2. Diagonalise the latent part alone.
    latent_loadings = loadings * np.sqrt(latent_weights)
    latent_eigenvalues, rotation = np.linalg.eigh(latent_loadings.T @ latent_loadings)
    latent_eigenvalues, latent_directions = latent_eigenvalues[::-1].clip(1e-12), factors @ rotation[:, ::-1]

    # 3. Shrink to the edge. Shrinkage lowers the total variance, and with it the edge, so iterate to a fixed point.
    all_eigenvalues = np.append(latent_eigenvalues, eigenvalues[k:-1])
    level = min_eigenvalue
    for _ in range(100):
        remaining_fraction = 1 - (all_eigenvalues - level).clip(0).sum() / p
        level = np.clip(min_eigenvalue * remaining_fraction, max(eigenvalues[-1], 1e-12), level)
    scales = np.sqrt(np.minimum(level / all_eigenvalues.clip(1e-12), 1))
    all_directions = np.hstack([latent_directions, directions[:, k:-1]])

    # 4. Factors that a gap separates from the noise are known well enough to remove.
    separation = _compute_separation_weights(np.maximum(all_eigenvalues, level) / level, thresholds)
    if len(weights := separation[separation > 0]):
        separated = all_directions[:, : len(weights)]
        scores, errors = _compute_bartlett_scores(standardized, separated, uniquenesses)
        separated += weights * (scores - separated)
        all_directions = np.linalg.qr(all_directions)[0]
        # The part of a score that is the variables' own noise stays, or they would correlate negatively.
        scales[: len(weights)] *= np.minimum(errors / scales[: len(weights)], 1) ** weights
    is_shrunk = scales < 1
    reported = factors[:, np.argsort(-variances)[: min(np.count_nonzero(variances > min_eigenvalue), is_shrunk.sum())]]
    return FactorModel(
        all_directions[:, is_shrunk], scales[is_shrunk] ** weight, reported, float(weight), weight * separation.sum()
    )


def _compute_bartlett_scores(standardized: Any, directions: Array, uniquenesses: Array) -> tuple[Array, Array]:
    """Return orthonormal factor scores that weight each variable by its precision, and their standard errors."""
    loadings = matrices.multiply_parallel(directions.T / np.sqrt(len(directions)), standardized)
    scores = np.linalg.qr(standardized @ (loadings / uniquenesses).T)[0]
    return scores * np.sign(np.vecdot(scores.T, directions.T)), (loadings**2 @ (1 / uniquenesses)) ** -0.5


def _compute_separation_weights(ratios: Array, thresholds: Thresholds) -> Array:
    """Return, for each component, the evidence for a gap at or after it with only noise beyond.

    ``ratios`` are the eigenvalues over the edge, at least 1.
    """
    following = np.maximum.accumulate(np.append(ratios[1:], 1)[::-1])[::-1]
    gaps = compute_weight(ratios / following, thresholds.min_eigenvalue_gap)
    gaps *= 1 - compute_weight(following, thresholds.min_eigenvalue_gap)
    return np.maximum.accumulate(gaps[::-1])[::-1]


def _compute_varimax_rotation(loadings: Array) -> Array:
    rotation, criterion, products = np.eye(loadings.shape[1]), 0.0, loadings.T @ loadings

    def compute_block_gradient(block: Array, _: slice) -> Array:
        rotated = block @ rotation
        return block.T @ (rotated * rotated * rotated)

    for _ in range(50):
        mean_squares = (rotation.T @ products @ rotation).diagonal() / len(loadings)
        gradient = sum(matrices.iter_column_blocks(compute_block_gradient, loadings.T))
        gradient -= products @ rotation * mean_squares
        left, singular_values, right = np.linalg.svd(gradient)
        rotation, previous, criterion = left @ right, criterion, singular_values.sum()
        if criterion < previous * (1 + 1e-4):
            break
    return rotation


def _compute_uniquenesses(loadings: Array, n: int) -> Array:
    return np.maximum(1 - np.square(loadings).sum(axis=1), 1e-6) * n / (n - loadings.shape[1])


def _compute_latent_weights(loadings: Array, uniquenesses: Array, n: int, thresholds: Thresholds) -> Array:
    """Return 1 for a factor that is broad and unmeasured, and 0 for a module or a measured regulator."""
    p, squares = len(loadings), np.square(loadings)
    # The participation ratio is m for equal loadings on m variables. Each loading has a sampling variance of 1 / n.
    second = np.maximum(squares.sum(axis=0) - p / n, 0)
    fourth = np.square(squares).sum(axis=0) - 6 * second / n - 3 * p / n**2
    participation = second**2 / np.maximum(fourth, second**2 / p + 1e-300)
    breadth = np.maximum(
        compute_weight(participation, thresholds.min_variable_count),
        compute_weight(participation / p, thresholds.min_factor_breadth),
    )
    # A regulator is its factor, so it holds a large fraction of the information on it (a Heywood case).
    information = np.maximum(squares - 4 / n, 0) / uniquenesses[:, None]
    leverages = information.max(axis=0) / np.maximum(information.sum(axis=0), 1e-300)
    return breadth * (1 - compute_weight(leverages, thresholds.min_regulator_leverage))
