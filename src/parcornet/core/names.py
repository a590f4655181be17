"""Lookup of variables and samples by name."""

import difflib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.errors import InputError, format_count, format_names


def to_name_list(names: str | Iterable[object]) -> list[str]:
    """Return one name or several as a list of strings."""
    return [names] if isinstance(names, str) else [str(name) for name in names]


def get_indices(known: pd.Index, requested_names: Iterable[object], source: str) -> Array:
    """Return the index in the unique ``known`` of each requested name. Unknown names raise InputError."""
    names = to_name_list(requested_names)
    found = known.get_indexer(pd.Index(names, dtype=object))
    if (found < 0).any():
        unknown = list(dict.fromkeys(names[k] for k in np.flatnonzero(found < 0)))
        folded = {str(name).casefold(): name for name in known}
        close_matches = [folded[name] for name in difflib.get_close_matches(unknown[0].casefold(), folded)]
        hint = f" Did you mean {' or '.join(map(repr, close_matches))}?" if close_matches else ""
        more = f" Also unknown: {format_names(unknown[1:])}." if unknown[1:] else ""
        raise InputError(f"{source} names {unknown[0]!r}, which is not in the table.{hint}{more}")
    return found


def set_best_index(annotations: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Return ``annotations`` indexed by the strings of whichever index or column matches the most ``samples``."""
    names = samples.astype(str).unique()

    def score_key(key: pd.Index) -> tuple[int, bool]:
        matches = key[key.isin(names)]
        return matches.nunique() * (
            matches.is_unique or key is current_index
        ), key.name is not None and key.name == samples.name

    current_index = annotations.index.astype(str)
    # Row numbers would match a column of numbers only by chance.
    others = (
        []
        if isinstance(samples, pd.RangeIndex)
        else [pd.Index(column).astype(str) for _, column in annotations.items()]
    )
    if (best := max([current_index, *others], key=score_key)) is current_index:
        return annotations.set_axis(current_index)
    # The first column was an annotation, such as the batch.
    if current_index.name and current_index.name not in annotations and current_index.has_duplicates:
        annotations = annotations.reset_index()
    return annotations.drop(columns=best.name).set_axis(best)


def join_annotations(annotations: pd.DataFrame, samples: pd.Index | None, description: str) -> pd.DataFrame:
    """Return the rows of ``annotations`` for ``samples``, matched by name and never by position. Extra rows are
    dropped.
    """
    if samples is None:
        raise InputError(
            f"The samples have no names, so the {description} cannot be joined to them. Give the table an index."
        )
    if annotations.index.equals(samples):
        return annotations
    annotations, samples = set_best_index(annotations, samples), samples.astype(str)
    if annotations.index.equals(samples):
        return annotations
    if (index := annotations.index[annotations.index.isin(samples)]).has_duplicates:
        raise InputError(
            f"Sample names repeat in the {description}: {format_names(index[index.duplicated()].unique())}."
        )
    if len(missing_samples := samples[~samples.isin(annotations.index)]):
        unmatched_samples = annotations.index[~annotations.index.isin(samples)]
        hint = f" Its other samples are {format_names(unmatched_samples, 3)}." if len(unmatched_samples) else ""
        raise InputError(
            f"The {description} lacks {format_count(len(missing_samples), 'sample')} of "
            f"the data: {format_names(missing_samples)}.{hint}"
        )
    return annotations[annotations.index.isin(samples)].reindex(samples)
