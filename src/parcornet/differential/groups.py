"""The samples' group labels. They are stored as an annotation, so that steps that drop or reorder rows keep them."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parcornet.core.dataset import GROUP_COLUMN, Dataset
from parcornet.errors import InputError, format_count, format_names
from parcornet.preprocessing import design
from parcornet.preprocessing.config import PreprocessingConfig

MIN_GROUP_SIZE = 10  # A smaller group has too few degrees of freedom to condition on even one neighbour.
MAX_GROUP_COUNT = 50
_CONTROL_NAME = re.compile(r"controls?|ctrl|normal|healthy|wt|wild.?type|untreated|placebo|baseline|before|pre", re.I)


def read_groups(
    X: Any, config: PreprocessingConfig, groups: Any, covariates: Any, subjects: Any, time: Any, reference: Any
) -> Dataset:
    """Return the dataset, with a categorical ``GROUP_COLUMN`` whose first category is the reference."""
    data = design.read_design(X, config, covariates, groups=groups, subjects=subjects, time=time)
    labels = _order_labels(design.get_sample_labels(data, groups, "groups"), reference)
    data = replace(data, samples=data.samples.assign(**{GROUP_COLUMN: labels}))
    data = data if time is None else design.sort_by_time(data, time)
    if (is_unlabelled := data.group_codes < 0).any():
        names = data.samples.index[is_unlabelled].map(str)
        data = data.select_samples(np.flatnonzero(~is_unlabelled)).append_step(
            "groups", caution=True, method="no-group", samples=names.tolist()
        )
    check_group_sizes(data, np.bincount(data.group_codes))
    return data


def _order_labels(labels: pd.Series, reference: Any) -> pd.Categorical:
    """Keep a categorical's order, or sort. The reference comes first, and defaults to a label like "control"."""
    categorical = pd.Categorical(labels.mask(labels.astype(str) == "")).remove_unused_categories()
    names = [format_label(label) for label in categorical.categories]
    if len(names) < 2:
        raise InputError(
            f"A comparison needs at least 2 groups, but the samples have only {format_names(names) or 'none'}."
        )
    if len(names) > MAX_GROUP_COUNT or len(set(names)) < len(names):
        raise InputError(
            f"The samples have {len(names):,} labels: {format_names(names)}. "
            f"A comparison takes up to {MAX_GROUP_COUNT} groups, with distinct names."
        )
    if reference is not None and format_label(reference) not in names:
        raise InputError(f"The reference {format_label(reference)!r} is not one of the groups: {format_names(names)}.")
    controls = [] if categorical.ordered else [name for name in names if _CONTROL_NAME.fullmatch(name)]
    first = controls[:1] if reference is None else [format_label(reference)]
    return categorical.rename_categories(names).reorder_categories(list(dict.fromkeys([*first, *names])))


def format_label(label: Any) -> str:
    """Format 2.0 as "2", since an integer column with missing values is read as floats."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def get_column_name(groups: Any) -> str | None:
    """Return the name of the column or Series that ``groups`` refers to, or None if it has none."""
    name = groups.name if isinstance(groups, pd.Series) else groups
    return name if isinstance(name, str) else None


def get_group_names(data: Dataset) -> list[str]:
    return list(data.samples[GROUP_COLUMN].cat.categories)


def check_group_sizes(data: Dataset, sizes: Any, noun: str = "sample", min_size: int = MIN_GROUP_SIZE) -> None:
    descriptions = [
        f"{name!r} has {format_count(int(size), noun)}"
        for name, size in zip(get_group_names(data), sizes, strict=True)
        if size < min_size
    ]
    if descriptions:
        suffix = f", and {len(descriptions) - 5} more are too small" * (len(descriptions) > 5)
        raise InputError(
            f"Each group needs at least {min_size} {noun}s, but {', '.join(descriptions[:5])}{suffix}. "
            "Exclude such a group, or merge it with another."
        )
