"""Duplicate variables. No test can tell which of them a neighbour is linked to."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset
from parcornet.core.pairs import encode_unordered, split_keys
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.thresholds import compute_weight

# Random-hyperplane hashing. At r = 0.99 two columns get one hash with probability 0.4, so 16 tables miss 1 pair in
# 3,000, and hardly any at 0.995. These sizes affect only that probability and the time.
_HASH_BITS, _HASH_TABLES, _SKETCH_ROWS = 20, 16, 64


def exclude_duplicates(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Keep one variable of each set of duplicates. With regulators all stay, since no two targets are compared."""
    (n, p), thresholds, names = data.values.shape, config.thresholds, data.names
    level = thresholds.significance_level / p**2
    if config.regulators or p < 3 or math.lgamma(n + 1) < -math.log(level / 2):  # Ranks could agree by chance.
        return data
    # The exact tests of a tall table can separate near-duplicates.
    tolerance = (1 - thresholds.min_duplicate_correlation) * compute_weight(p / n, thresholds.min_aspect_ratio)
    null_tolerance = 1 - np.sqrt(1 - betaincinv((n - 2) / 2, 0.5, level))
    i, j, distances = _find_duplicate_pairs(matrices.standardize_columns(data.values), min(tolerance, null_tolerance))
    if not len(i):
        return data
    sets = connected_components(coo_array((np.ones(len(i)), (i, j)), (p, p)), directed=False)[1]
    # The choice must not depend on the order of the columns, and a copy's name is usually the longer.
    is_optional = ~names.isin(config.required_variables)
    missing_counts = data.imputed.missing_mask.sum(axis=0) if data.imputed else np.zeros(p)
    order = np.lexsort((names.to_numpy(str), names.str.len(), missing_counts, is_optional))
    representatives = order[np.unique(sets[order], return_index=True)[1]][sets]
    is_excluded = (representatives != np.arange(p)) & is_optional
    if not is_excluded.any() or np.count_nonzero(~is_excluded) < 2:
        return data

    fitted_as = pd.Series(names[representatives[is_excluded]], names[is_excluded])
    data = replace(data.exclude_columns(is_excluded), variables=data.variables.assign(fitted_as=fitted_as))
    return data.append_step(
        "duplicates",
        method="duplicates",
        min_correlation=float(1 - distances.max()),
        caution=True,
        fitted_as=fitted_as.to_dict(),
    )


def _find_duplicate_pairs(standardized: Any, tolerance: float) -> tuple[Array, Array, Array]:
    """Return pairs that connect each set of duplicates, and their distances 1 - |r|."""
    (n, p), rng = standardized.shape, np.random.default_rng(0)
    folding = csr_array((rng.choice([-1.0, 1.0], n), (rng.permutation(n) % _SKETCH_ROWS, np.arange(n))))
    sketch = matrices.to_dense(
        matrices.combine_samples(folding, standardized)
    )  # A count sketch, which preserves angles.
    norms = np.linalg.norm(sketch, axis=0)
    varying = np.flatnonzero(norms > 0)
    sketch = np.asfortranarray(sketch / np.where(norms > 0, norms, 1), np.float32)
    # Under one dominant factor all pairs are close, so the tolerance is relative to the typical pair's 1 - r^2.
    pair_count = max(len(varying) * (len(varying) - 1), 1)
    mean_square = (np.square(sketch @ sketch.T, dtype=float).sum() - len(varying)) / pair_count
    tolerance = max(tolerance * min(2 * (1 - mean_square), 1), matrices.ROUNDING_TOLERANCE)
    powers, varying_sketch = 2 ** np.arange(_HASH_BITS, dtype=np.float32), sketch[:, varying]

    def find_candidates(planes: Array) -> Array:
        """Return the keys of close pairs that share a hash and are adjacent along the first plane's normal."""
        projections = planes @ varying_sketch
        hashes = powers @ (projections[1:] * projections[0] > 0)  # The same for -x as for x.
        order = np.argsort(hashes.astype(float) + abs(projections[0]) / (2 * abs(projections[0]).max(initial=1)))
        adjacent = np.flatnonzero(np.diff(hashes[order]) == 0)
        i, j = varying[order[adjacent]], varying[order[adjacent + 1]]
        return encode_unordered(i, j, p)[abs(_compute_pair_products(sketch, i, j)) > 1 - 3 * tolerance - 1e-5]

    planes = rng.standard_normal((_HASH_TABLES, _HASH_BITS + 1, len(sketch)), np.float32)
    i, j = split_keys(np.unique(np.concatenate([*threads.parallel_imap(find_candidates, planes, 4)])), p)
    distances = 1 - abs(_compute_pair_products(standardized, i, j)) / n
    is_duplicate = distances <= tolerance
    return i[is_duplicate], j[is_duplicate], distances[is_duplicate]


def _compute_pair_products(values: Any, i: Array, j: Array) -> Array:
    """In batches, since under a strong factor there are many more pairs than variables."""
    batches = [slice(start, start + 256) for start in range(0, len(i), 256)]
    products = [
        np.einsum("ij,ij->j", matrices.to_dense(values[:, i[k]]), matrices.to_dense(values[:, j[k]])) for k in batches
    ]
    return np.concatenate([np.empty(0), *products])
