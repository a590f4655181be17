"""Cells that are not measurements: missing-value codes, and values beyond a detection limit."""

from collections.abc import Callable

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core import censoring, matrices
from parcornet.core.dataset import Dataset
from parcornet.preprocessing.config import PreprocessingConfig

# Codes are written with a repeated digit: 9, 77, 998, 99.99 and so on.
_MAGNITUDES = [
    *(float(digit * length) for digit in "6789" for length in range(2, 10)),
    *(10.0**length - offset for length in range(2, 10) for offset in (2, 3)),
    *(float(f"{'9' * length}.{'9' * decimals}") for length in range(1, 6) for decimals in range(1, 4)),
    9.0,
]
CONVENTIONAL_CODES = np.array([*_MAGNITUDES, *(-code for code in _MAGNITUDES), -1, -7, -8])


def mask_declared_codes(data: Dataset, config: PreprocessingConfig) -> Dataset:
    codes = np.ravel(np.asarray(config.missing_codes, float))
    return _mask_cells(data, lambda block: np.isin(block, codes), declared=True) if len(codes) else data


def mask_detected_codes(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Mask conventional codes that are isolated from their variable's range, and commoner than nearby extremes."""
    extremes = np.array(data.ranges[:2])
    is_conventional = np.isin(extremes, CONVENTIONAL_CODES)
    if not len(columns := np.flatnonzero(is_conventional.any(axis=0))):
        return data
    cells = matrices.iter_column_blocks(lambda block, _: block[_is_isolated_code(block)], data.values[:, columns])
    ordinary, codes = extremes[~is_conventional], []
    for code, frequency in zip(*np.unique(np.concatenate(list(cells)), return_counts=True), strict=True):
        # A long tail ends on 99 sometimes, but no more often than on 93. One cell of 9 or -1 is no evidence.
        nearby_count = np.count_nonzero((ordinary / code > 0.5) & (ordinary / code < 2))
        if frequency >= max(config.thresholds.min_code_enrichment * nearby_count, 1 if abs(code) > 90 else 2):
            codes.append(code)
    if not codes:
        return data
    return _mask_cells(data, lambda block: _is_isolated_code(block) & np.isin(block, codes), declared=False)


def _is_isolated_code(block: Array) -> Array:
    """A code is further from the other values than their range, or negative where they are not and leave a gap."""
    is_code = np.isin(block, CONVENTIONAL_CODES)
    minima, maxima = (values[:, None] for values in matrices.compute_extremes(np.where(is_code, np.nan, block)))
    gaps, ranges = np.maximum(minima - block, block - maxima), maxima - minima
    # -1 continues a rating scale that has a 0, but not a variable such as an income.
    is_sign_error = (block < 0) & (minima >= 0) & ((gaps > 1) | (ranges > 10))
    return is_code & (ranges > 0) & (((gaps >= ranges) & (gaps > 1)) | is_sign_error)


def _mask_cells(data: Dataset, is_code: Callable[[Array], Array], declared: bool) -> Dataset:
    parts = matrices.iter_column_blocks(lambda block, _: (block[mask := is_code(block)], mask.any(axis=1)), data.values)
    cells, is_affected = map(np.concatenate, zip(*parts, strict=True))
    if not len(cells):
        return data
    codes = np.unique(cells).tolist()
    values = matrices.map_columns(lambda block, _: np.where(is_code(block), np.nan, block), data.values)
    details = {"codes": codes, "n_values": len(cells), "variables": data.names[is_affected].tolist()}
    return data.with_values(values).append_step(
        "missing-codes", caution=True, method="missing-codes", declared=declared, **details
    )


def fill_censored_values(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Fill the missing values of each variable that is censored. Imputation would put them inside its range."""
    if data.complete:
        return data
    values = data.dense_copy()
    missing_mask = np.isnan(values)
    missing_mask[missing_mask.all(axis=1)] = False
    # A skipped answer is not censored, whoever skips it.
    missing_mask &= matrices.compute_level_counts(values) > config.thresholds.max_discrete_levels
    if not missing_mask.any():
        return data
    mechanisms = censoring.AT_RANDOM, censoring.LEFT, censoring.RIGHT
    sides = censoring.classify_censoring(values, missing_mask, mechanisms, config.thresholds.min_z_score)
    missing_mask &= sides != censoring.AT_RANDOM
    if not missing_mask.any():
        return data
    fills = censoring.compute_fill_values(values, sides)
    values = matrices.map_columns(lambda block, k: np.where(missing_mask.T[k], fills[k, None], block), data.values)
    sides, value_count = sides * missing_mask.any(axis=0), int(missing_mask.sum())
    left, right = (data.names[sides == side].tolist() for side in (censoring.LEFT, censoring.RIGHT))
    details = {"n_values": value_count, "left_censored": left, "right_censored": right}
    return data.with_values(values).append_step("detection-limit", caution=True, method="censoring", **details)
