"""The transforms that users can name. Missing values stay missing, and the logarithms keep a sparse table sparse."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset, SizeFactors
from parcornet.core.ranks import compute_normal_scores
from parcornet.errors import InputError, check_choice, format_names
from parcornet.preprocessing import screens
from parcornet.preprocessing.config import TRANSFORMATIONS, PreprocessingConfig
from parcornet.preprocessing.normalize import map_within_groups
from parcornet.preprocessing.regress import remove_depth_trend
from parcornet.preprocessing.size_factors import with_size_factors
from parcornet.preprocessing.thresholds import Thresholds

_Result = tuple[Any, dict[str, Any]]
"""The transformed values, and the details of the step."""


def apply_configured_transform(data: Dataset, config: PreprocessingConfig) -> Dataset:
    if config.transformation:
        return apply_transform(data, config.transformation, config.thresholds)
    # Ranks that were taken before the groups were known must be taken again within them.
    is_pooled_rank = data.transformation == "rank" and len(data.group_rows) > 1
    return data.with_values(_compute_ranks(data, config.thresholds)[0]) if is_pooled_rank else data


def apply_transform(data: Dataset, transformation: str, thresholds: Thresholds) -> Dataset:
    check_choice("transformation", transformation, TRANSFORMATIONS)
    data = with_size_factors(data, thresholds)
    if data.variability is None and (transformation == "rank" or screens.has_abundances(data, thresholds)):
        data = replace(data, variability=pd.Series(screens.compute_variability(data, thresholds)[0], data.names))
    if data.transformation and transformation in ("log-cpm", "clr"):  # The totals must be those of the current values.
        data = with_size_factors(replace(data, size_factors=None, transformation=None), thresholds)
    values, details = _TRANSFORMS[transformation](data, thresholds)
    data = replace(data, values=values, transformation=transformation, is_ranked=transformation == "rank")
    return data.append_step("transform", method="named-transform", transformation=transformation, **details)


def _compute_ranks(data: Dataset, thresholds: Thresholds) -> _Result:
    data = map_within_groups(data.with_values(data.dense_copy()), lambda block, _: compute_normal_scores(block))
    return data.values, {}


def _compute_logs(data: Dataset, thresholds: Thresholds) -> _Result:
    minima, _, is_integer = data.ranges
    _check_nonnegative(data, minima < 0, "log")
    if (minima == 0).any() and is_integer.all():
        return matrices.map_columns(lambda block, _: np.log1p(block), data.values), {"zeros": "plus-one"}

    def log_block(block: Array, columns: slice) -> Array:
        """A variable with zeros is divided by half its smallest positive value, and a zero counts as 1."""
        units = np.where(minima[columns] == 0, _get_smallest_positive(block) / 2, 1)[:, None]
        return np.log(np.where(block == 0, 1, block / units))

    return matrices.map_columns(log_block, data.values), {"zeros": "half-minimum" if (minima == 0).any() else None}


def _compute_log_cpm(data: Dataset, _: Thresholds) -> _Result:
    """The scale is at most the median depth. At a million, one count of a shallow sample would lie far above 0."""
    is_abundance, size_factors = _get_abundances(data, "log-cpm")
    totals = np.where(size_factors.totals > 0, size_factors.totals, np.inf)
    scale = min(1e6, float(np.median(totals[np.isfinite(totals)])) / _estimate_count_unit(data, is_abundance))
    values = matrices.map_columns(
        lambda block, k: np.where(is_abundance[k, None], np.log1p(block * (scale / totals)), block), data.values
    )
    return values, {"scale": scale, "not_transformed": data.names[~is_abundance].tolist()}


def _compute_clr(data: Dataset, thresholds: Thresholds) -> _Result:
    """With zeros, each log-ratio gets a pseudocount, and loses the trend with depth that the zeros would give it."""
    (is_abundance, size_factors), values = _get_abundances(data, "clr"), data.dense_copy()
    normalized = values[:, is_abundance] / size_factors.divisors[:, None]
    has_zeros, is_detected = bool((normalized == 0).any()), normalized > 0
    logs = np.log(normalized + has_zeros * _estimate_count_unit(data, is_abundance))
    if has_zeros and size_factors.covariates.size:
        logs = remove_depth_trend(logs, size_factors.covariates[:, 0], thresholds)
    # A few selected variables are relative to the whole table's size factors instead of their own mean.
    if size_factors.variables["is_abundance"].sum() <= 2 * is_abundance.sum():
        logs -= np.nanmean(logs)
        # Zeros do not move with the sample's mean, or all rare variables would move together.
        logs -= is_detected * (np.nansum(logs, axis=1) / is_detected.sum(axis=1).clip(1))[:, None]
    values[:, is_abundance] = logs
    return values, {
        "zeros": "pseudocount" if has_zeros else None,
        "not_transformed": data.names[~is_abundance].tolist(),
    }


_TRANSFORMS: dict[str, Callable[[Dataset, Thresholds], _Result]] = {
    "log": _compute_logs,
    "rank": _compute_ranks,
    "log-cpm": _compute_log_cpm,
    "clr": _compute_clr,
}


def _get_abundances(data: Dataset, transformation: str) -> tuple[Array, SizeFactors]:
    """Return a mask of the variables that are parts of the total, and the size factors."""
    minima, maxima, is_integer = data.ranges
    is_count = is_integer | (is_integer.mean() <= 0.5)
    has_abundances = data.size_factors is not None and data.size_factors.variables["is_abundance"].any()
    _check_nonnegative(data, (minima < 0) & (is_count | (not has_abundances)), transformation)
    if data.size_factors is None or not has_abundances:
        raise InputError(f"The {transformation} transform needs variables that vary, and all are constant or missing.")
    return (data.get_abundance_column("is_abundance") | ~(maxima > minima)) & is_count, data.size_factors


def _estimate_count_unit(data: Dataset, is_abundance: Array) -> float:
    """Return the value of one count, also for proportions: a low quantile of the smallest positive values."""
    smallest = matrices.compute_column_statistics(_get_smallest_positive, data.values)
    smallest = smallest[is_abundance & (data.ranges.minimum == 0) & np.isfinite(smallest)]
    return float(np.quantile(smallest, 0.25, method="lower")) if len(smallest) else 1e-300


def _get_smallest_positive(block: Array) -> Array:
    return np.min(block, axis=1, where=block > 0, initial=np.inf)


def _check_nonnegative(data: Dataset, is_negative: Array, transformation: str) -> None:
    if is_negative.any():
        raise InputError(
            f"The {transformation} transform needs values of at least 0, but there are negative ones in "
            f"{format_names(data.names[is_negative])}. The data may be on a log scale already; "
            "the rank transform takes any values."
        )
