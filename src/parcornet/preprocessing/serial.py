"""Time series. Each variable is replaced by its innovations, which are independent between rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import MIN_SAMPLES, Dataset
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.thresholds import Thresholds, compute_weight

_VARIOGRAM_LAGS = (1, 3, 4, 5, 6)


def detect_date_index(data: Dataset, _: PreprocessingConfig) -> Dataset:
    """An index of distinct dates declares a time series."""
    index = data.samples.index
    if data.is_time_series or not index.is_unique:
        return data
    if index.inferred_type in ("string", "date") and index[:1].astype(str).str.match(r"\d{4}-\d\d").all():
        index = pd.to_datetime(index.astype(str), format="ISO8601", errors="coerce", utc=True)
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or index.hasnans:
        return data
    data = data if index.is_monotonic_increasing else data.select_samples(index.argsort())
    return replace(data, is_time_series=True)


def difference_unit_roots(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Weigh the evidence for a time series, and difference the random walks before a transform can distort them."""
    thresholds = config.thresholds
    if "serial" in config.skipped_steps or len(data.samples) < thresholds.samples_per_parameter:
        return data
    if config.level == "between":  # Differences would lose the subjects' means.
        return data
    if not data.is_time_series and (config.adjust == "none" or data.subjects is not None):
        return data
    (rows, lagged_rows), series = _get_lagged_rows(data, 1), data.cluster_codes
    if len(rows) < MIN_SAMPLES:
        return data
    if not data.is_time_series and _is_clearly_uncorrelated(data, thresholds):
        return data
    correlations, change_rates = matrices.compute_column_statistics(
        lambda block: _compute_lag_statistics(block, rows, lagged_rows[0], series), data.values
    )
    # A variable that is constant in runs labels blocks of rows, and does not wander.
    has_unit_root = (correlations > thresholds.min_unit_root_correlation) & (change_rates > 0.5)
    weight = 1.0 if data.is_time_series else _compute_serial_weight(data, correlations, has_unit_root, thresholds)
    data = replace(data, serial_weight=weight)
    if weight < 0.5 or not has_unit_root.any():
        return data

    def difference_block(block: Array, columns: slice) -> Array:
        levels = np.where((block <= 0).any(axis=1, keepdims=True), block, np.log(block))
        block[:, rows] = np.where(
            has_unit_root[columns, None], levels[:, rows] - levels[:, lagged_rows[0]], block[:, rows]
        )
        return block

    names = data.names[has_unit_root].tolist()
    data = data.with_values(matrices.map_columns(difference_block, data.values)).select_samples(rows)
    data = replace(data, size_factors=None) if 2 * len(names) > len(correlations) else data
    return data.append_step(
        "serial", method="differencing", correlation=float(np.median(correlations[has_unit_root])), variables=names
    )


def _is_clearly_uncorrelated(data: Dataset, thresholds: Thresholds) -> bool:
    """A shortcut on a sample of the columns, for tables in which a few random walks would not count."""
    n, p = data.values.shape
    if thresholds.compute_width_weight(n, p) < 1 and not issparse(data.values):
        return False
    block = _standardize_rows(
        matrices.to_dense(data.values[:, :: -(-p // thresholds.min_variable_count)]).T.astype(float)
    )
    return bool(np.median(np.vecdot(block[:, 1:], block[:, :-1])) / n < thresholds.min_variogram_slope / 3)


def _get_lagged_rows(data: Dataset, order: int) -> tuple[Array, Array]:
    """Return the rows that have ``order`` predecessors in their own series, and those predecessors, lag by lag."""
    series = data.cluster_codes
    by_series = np.argsort(series, kind="stable")
    positions = order + np.flatnonzero(series[by_series[order:]] == series[by_series[:-order]])
    positions = positions[np.argsort(by_series[positions])]
    return by_series[positions], by_series[positions - np.arange(1, order + 1)[:, None]]


def _standardize_rows(block: Array) -> Array:
    """Missing values and constant rows become 0."""
    if np.isnan(block).any():
        block = np.nan_to_num(block - (np.nansum(block, axis=1) / np.isfinite(block).sum(axis=1))[:, None])
    block = block - block.mean(axis=1, keepdims=True)
    deviations = np.sqrt(np.vecdot(block, block) / block.shape[1])
    return block / np.where(deviations > 0, deviations, np.inf)[:, None]


def _compute_lag_statistics(block: Array, rows: Array, previous_rows: Array, series: Array) -> tuple[Array, Array]:
    """Return the lag-1 autocorrelation within series, and the fraction of the steps that change the value."""
    block = _standardize_rows(block)
    differences = block.take(rows, axis=1) - block.take(previous_rows, axis=1)
    variances = np.vecdot(block, block) / block.shape[1]
    if series.any():
        sums = pd.DataFrame(block.T).groupby(series).sum().to_numpy()
        variances -= (1 / np.bincount(series)) @ sums**2 / block.shape[1]
    correlations = np.nan_to_num(1 - np.vecdot(differences, differences) / len(rows) / variances / 2, neginf=0)
    return correlations, np.count_nonzero(differences, axis=1) / len(rows)


def _compute_serial_weight(data: Dataset, correlations: Array, has_unit_root: Array, thresholds: Thresholds) -> float:
    """Return the evidence that undeclared rows are a time series, from the slope of the variogram.

    Sorted rows are autocorrelated too, but their variogram is flat: a row is as far from the next as from the fifth.
    """
    if np.median(correlations) <= thresholds.min_variogram_slope and has_unit_root.sum() < 2:
        return 0.0

    def compute_block(block: Array, columns: slice) -> tuple[Array, Array, Array, Array]:
        raw_sum, block = np.nansum(block, axis=0), _standardize_rows(block)
        length = block.shape[1] - _VARIOGRAM_LAGS[-1]
        squares = np.array([np.square(block[:, lag : lag + length] - block[:, :length]) for lag in _VARIOGRAM_LAGS])
        by_row = np.stack([squares.sum(axis=1), has_unit_root[columns] @ squares], axis=-1)
        return squares.sum(axis=2), by_row, _is_sort_key(block), np.array([raw_sum, block.sum(axis=0)])

    by_column, by_row, is_key, totals = zip(*matrices.iter_column_blocks(compute_block, data.values), strict=True)
    if np.concatenate(is_key).any() or _is_sort_key(np.sum(totals, axis=0)).any():
        return 0.0
    # In a series all consecutive rows are close, while blocks of replicates have large steps between them.
    row_slope, walk_slope = _compute_variogram_slope(np.quantile(sum(by_row), 0.95, axis=1))
    slope = min(np.median(_compute_variogram_slope(np.hstack(by_column))), row_slope)
    # Two random walks correlate spuriously, whatever the other variables are. Among many, two arise by selection.
    walk_weight = (has_unit_root.sum() > 1) * (1 - thresholds.compute_width_weight(*data.values.shape))
    return float(compute_weight(max(slope, walk_weight * walk_slope), thresholds.min_variogram_slope))


def _compute_variogram_slope(variogram: Array) -> Any:
    return 1 - variogram[0] / np.maximum(variogram[1:].mean(axis=0), 1e-300)


def _is_sort_key(block: Array) -> Array:
    """A monotone row is a sort key, unless it has the constant step of a counter or a clock."""
    steps = np.diff(block, axis=1)
    tolerances = matrices.ROUNDING_TOLERANCE * abs(block).max(axis=1)
    low, high = steps.min(axis=1), steps.max(axis=1)
    return ((low >= -tolerances) | (high <= tolerances)) & (high - low > tolerances)


def whiten_autoregression(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Replace each variable by the residuals of its own autoregression, after removing a quadratic trend."""
    if not data.serial_weight:
        return data
    thresholds, series = config.thresholds, data.cluster_codes
    series_length = int(np.median(np.bincount(series)))
    max_order = min(max(series_length // thresholds.samples_per_parameter, 1), thresholds.max_parameter_count)
    standardized = matrices.standardize_columns(data.values)
    if not len(_fit_autoregressions(standardized, *_get_lagged_rows(data, max_order))):
        return data
    times = pd.Series(series).groupby(series).cumcount().to_numpy() / series_length
    trends = np.linalg.qr(np.vander(times, 3))[0]
    standardized = matrices.subtract_product(standardized, data.serial_weight * trends, trends.T @ standardized, True)
    coefficients = data.serial_weight * _fit_autoregressions(standardized, *_get_lagged_rows(data, max_order))
    order, loss = len(coefficients), data.sample_size_loss + data.serial_weight * (len(coefficients) + 2)
    rows, lagged_rows = _get_lagged_rows(data, order) if order else (np.arange(len(series)), np.empty((0, 0), int))
    values = standardized[rows]
    for previous_rows, coefficient in zip(lagged_rows, coefficients, strict=True):
        values = values + matrices.scale_values(standardized[previous_rows], -coefficient)
    data = replace(data.select_samples(rows), values=values, sample_size_loss=loss)
    return data.append_step("serial", method="autoregression", lags=order, weight=data.serial_weight)


def _fit_autoregressions(standardized: Any, rows: Array, lagged_rows: Array) -> Array:
    """Return the coefficients, with a row for each lag. The mean AIC chooses one order, which may be 0.

    Each variable's coefficients are shrunk towards the mean over the variables, by the James-Stein factor.
    """
    n, max_order = len(rows), len(lagged_rows)

    def compute_products(block: Array) -> Array:
        lagged = block.take(np.vstack([rows, lagged_rows]), axis=1)
        return np.moveaxis(lagged @ lagged.transpose(0, 2, 1), 0, -1)

    products = np.moveaxis(matrices.compute_column_statistics(compute_products, standardized), -1, 0)
    products += 1e-6 * n * np.eye(max_order + 1)
    fits = [np.linalg.solve(products[:, 1:k, 1:k], products[:, 1:k, :1])[..., 0] for k in range(1, max_order + 2)]
    rss = np.array([products[:, 0, 0] - np.vecdot(fit, products[:, 0, 1 : 1 + fit.shape[1]]) for fit in fits])
    criteria = n * np.log(rss).mean(axis=1) + 2 * np.arange(max_order + 1)
    if not (order := int(np.argmin(criteria))):
        return np.empty((0, len(products)))
    fit, mean = fits[order], fits[order].mean(axis=0)
    inverses = np.linalg.inv(products[:, 1 : order + 1, 1 : order + 1])
    sampling_variance = (rss[order] / n * np.trace(inverses, axis1=1, axis2=2)).mean()
    return (mean + max(1 - sampling_variance / max(fit.var(axis=0).sum(), 1e-12), 0) * (fit - mean)).T
