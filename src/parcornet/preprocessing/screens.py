"""Selection of variables before the fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.core.matrices import compute_moments, map_columns
from parcornet.errors import InputError, check_number
from parcornet.preprocessing import cox
from parcornet.preprocessing.size_factors import with_size_factors
from parcornet.preprocessing.thresholds import Thresholds


def select_most_variable(data: Dataset, k: int, thresholds: Thresholds) -> Dataset:
    check_number("k", k, 2, integer=True)
    if data.variability is None:
        variability, criterion = compute_variability(data := with_size_factors(data, thresholds), thresholds)
    else:
        variability, criterion = data.variability[data.names].to_numpy(), "untransformed-variance"
    return _select_columns(data, np.argsort(-variability, kind="stable")[:k], criterion)


def has_abundances(data: Dataset, thresholds: Thresholds) -> bool:
    """Return whether the values are untransformed counts or amounts, whose variance mostly reflects their mean."""
    if data.size_factors is None or data.transformation:
        return False
    _, maxima, is_integer = data.ranges
    return data.size_factors.weight > 0 or (is_integer.mean() > 0.5 and maxima.max() >= thresholds.max_discrete_levels)


def compute_variability(data: Dataset, thresholds: Thresholds) -> tuple[Array, str]:
    """Return each variable's variability and its criterion. For abundances it is the excess over the mean trend."""
    if not (data.size_factors and has_abundances(data, thresholds)):
        return np.nan_to_num(data.moments.std), "variance"
    divisors = data.size_factors.divisors**data.size_factors.weight
    logs = compute_moments(map_columns(lambda block, _: np.log1p(block.clip(0) / divisors), data.values))
    variances, varying = pd.Series(np.nan_to_num(logs.std) ** 2), np.flatnonzero(logs.std > 0)
    window = max(len(varying) // 20, thresholds.min_abundance_window)
    by_abundance = variances.iloc[varying[np.argsort(logs.mean[varying])]]
    trend = by_abundance.rolling(window, min_periods=1, center=True).quantile(0.25)
    return (variances - trend).fillna(-np.inf).to_numpy(), "excess-variance"


def select_by_survival(
    data: Dataset, survival: pd.DataFrame, p_value: float | None, fdr: float | None, top: int | None
) -> Dataset:
    if sum(cutoff is not None for cutoff in (p_value, fdr, top)) != 1:
        raise InputError("The Cox screen needs exactly one cut: a p-value, an FDR or a top number.")
    data = with_size_factors(data, Thresholds())
    results = cox.fit_regressions(data, survival).reset_index(drop=True)
    if top is not None:
        check_number("top", top, 2, integer=True)
        selected, criterion, cutoff = results["p_value"].nsmallest(top).index, "cox-top", None
    else:
        column, cutoff = ("p_value", p_value) if fdr is None else ("q_value", fdr)
        check_number("The cut", cutoff, 0, 1, exclude_low=True)
        selected = results.index[results[column] <= cutoff]
        criterion = f"cox-{column[0]}"
    if len(selected) < 2:
        raise InputError(
            f"Only {len(selected)} of the variables pass the Cox screen. "
            f"The smallest p-value is {results['p_value'].min():.2g}."
        )
    copies = _find_outcome_copies(data.samples, *cox.align_outcome(data, survival))
    data = replace(data, screen_annotations=(*data.screen_annotations, *copies))
    return _select_columns(data, selected.to_numpy(), criterion, cutoff)


def _find_outcome_copies(annotations: pd.DataFrame, time: Array, event: Array) -> list[str]:
    """Return the annotations that order the samples as ``time`` does, or divide them as ``event`` does."""

    def is_copy(column: pd.Series) -> bool:
        if column.dtype.kind in "iuf" and np.array_equal(pd.factorize(column, sort=True)[0], time_codes):
            return True
        return np.array_equal(pd.factorize(column)[0], pd.factorize(event)[0])

    time_codes = pd.factorize(time, sort=True)[0]
    return [str(name) for name, column in annotations.items() if is_copy(column)]


def _select_columns(data: Dataset, columns: Array, criterion: str, cutoff: float | None = None) -> Dataset:
    p = len(data.kept)
    data = data.select_variables(np.isin(np.arange(p), columns))
    return data.append_step(
        "screen", method="screen", criterion=criterion, cutoff=cutoff, n_kept=len(columns), n_before=p
    )
