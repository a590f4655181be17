"""The study design that the user declares: covariates, subjects, time and groups."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.core.names import join_annotations
from parcornet.errors import InputError, format_count, format_names
from parcornet.io.converters import as_dataset, select_raw_counts, with_annotations
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.pipeline import OwnedDataset


def build_dataset(
    X: Any, config: PreprocessingConfig, covariates: Any = None, subjects: Any = None, time: Any = None
) -> Dataset:
    """Return the input of a fit. ``subjects`` and ``time`` are as for ``get_sample_labels``."""
    data = read_design(X, config, covariates, subjects=subjects, time=time)
    return data if time is None else sort_by_time(data, time)


def read_design(X: Any, config: PreprocessingConfig, covariates: Any, **labels: Any) -> Dataset:
    """Return ``X`` with its covariates and subjects. The columns that ``labels`` name become annotations."""
    X = X.take() if isinstance(X, OwnedDataset) else select_raw_counts(X) if config.prefers_counts else X
    if columns := {setting: value for setting, value in labels.items() if isinstance(value, str)}:
        items = covariates if isinstance(covariates, list | tuple | pd.Index) else [covariates]
        names = [*columns.values(), *(item for item in items if isinstance(item, str))]
        X = with_annotations(X, list(dict.fromkeys(names)), " or ".join(columns))
    data = as_dataset(X, covariates)
    if labels["subjects"] is None:
        return data
    subjects = get_sample_labels(data, labels["subjects"], "subjects")
    _check_labels_present(data, subjects, "subject")
    return replace(data, subjects=pd.factorize(subjects)[0])


def get_sample_labels(data: Dataset, labels: Any, setting: str) -> pd.Series:
    """Return one label for each sample, from an annotation's name, a Series indexed by sample name, or a sequence."""
    if isinstance(labels, str):
        return data.samples[labels]
    if isinstance(labels, pd.Series) and data.named:
        return join_annotations(labels.to_frame(), data.samples.index, f"list of {setting}").iloc[:, 0]
    if np.shape(labels) != (len(data.samples),):
        raise InputError(
            f"{setting} must name a column, or hold one label for each of the {len(data.samples):,} samples."
        )
    return pd.Series(labels)


def sort_by_time(data: Dataset, time: Any) -> Dataset:
    """Declare a time series. Each combination of subject and group is a series of its own."""
    labels = get_sample_labels(data, time, "time")
    _check_labels_present(data, labels, "time")
    ranks = _rank_times(labels)
    if (repeated := pd.MultiIndex.from_arrays([data.cluster_codes, ranks]).duplicated()).any():
        advice = "Give subjects, to say which series each row belongs to."
        raise InputError(
            f"The time {str(labels.iloc[repeated.argmax()])!r} occurs more than once in one series, again in sample "
            f"{str(data.samples.index[repeated.argmax()])!r}. "
            + (advice if data.subjects is None else "Average or remove the repeated rows.")
        )
    order = np.argsort(ranks, kind="stable")
    data = data if (np.diff(order) == 1).all() else data.select_samples(order)
    return replace(data, is_time_series=True).append_step(
        "time", method="time", column=time if isinstance(time, str) else None
    )


def _rank_times(labels: pd.Series) -> Array:
    if isinstance(labels.dtype, pd.CategoricalDtype):
        labels = labels.cat.codes if labels.cat.ordered else labels.astype(labels.cat.categories.dtype)
    if labels.dtype.kind not in "iufmM" and not isinstance(labels.dtype, pd.PeriodDtype):
        text = labels.astype(str)
        numbers = pd.to_numeric(text, errors="coerce")
        labels = numbers if numbers.notna().all() else pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        if (invalid := labels.isna() & numbers.isna()).any() or (invalid := labels.isna()).any():
            raise InputError(
                f"time must hold numbers or ISO dates such as 2024-01-31, but it has {text[invalid].iloc[0]!r}."
            )
    return pd.factorize(labels, sort=True)[0]


def _check_labels_present(data: Dataset, labels: pd.Series, noun: str) -> None:
    if (is_missing := labels.isna().to_numpy() | (labels.astype(str) == "").to_numpy()).any():
        names = data.samples.index[is_missing]
        raise InputError(f"The {noun} is missing for {format_count(len(names), 'sample')}: {format_names(names)}.")
