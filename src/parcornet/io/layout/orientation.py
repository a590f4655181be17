"""Inference of the axis that holds the variables, by a weighted vote among the labels and the values."""

import itertools
import re
from collections import Counter

import numpy as np
import pandas as pd

from parcornet.errors import InputError
from parcornet.io.layout import labels, measures, patterns, profiles
from parcornet.io.layout.labels import END_NAME_COUNT
from parcornet.io.layout.patterns import match_names
from parcornet.io.layout.table import Orientation, Table, select_evenly

# A decision needs a margin of _LABEL_WEIGHT. Weak evidence alone, or against one label, makes the reader ask.
_WEAK_WEIGHT, _LABEL_WEIGHT, _CLASS_ROW_WEIGHT = 1, 2, 4
_MAX_CLASS_ROWS = 5  # A row of class labels is sought among this many first rows.
_MIN_SAMPLE_CORRELATION = 0.7  # Samples correlate this strongly because the variables differ in level.
_VARIABLE_PROPERTIES = r"|line \d+|units?|panel|(data )?type|scale|format|dilution"
_CONDITION_WORDS = r"(ctrl|ctl|cont|control|wt|ko|mock|vehicle|dmso|(un)?treated|rep|replicate|blank|qc)\d*"
_ADVICE = "Say where the variables are, with --variables rows or --variables columns (variables= in Python)."

UNKNOWN = Orientation("columns", "nothing in the labels says otherwise")


def get_declared_orientation(variables: str | None, default: Orientation | None = None) -> Orientation | None:
    """Return the orientation that ``variables`` declares, or else the format's default."""
    return default if variables is None else Orientation("rows" if variables == "rows" else "columns", "you said so")


def infer_orientation(table: Table, has_answers: bool = False) -> Orientation:
    """``table`` is laid out as in the file. A positive vote is for variables in rows. Raise if it is ambiguous."""
    if labels.has_same_names(table.rows.index, table.columns.index):
        return Orientation("columns", "the rows have the same names")
    row_names, column_names = _get_text_names(table.rows.index), _get_text_names(table.columns.index)
    heading = str(table.rows.index.name or "")
    headings = [*table.rows.columns, *column_names[:END_NAME_COUNT], *column_names[-END_NAME_COUNT:]]
    markers = list(itertools.compress(headings, match_names(headings, patterns.VARIABLE_ROW_MARKERS)))
    label_votes = {
        f"the first column is headed {heading!r}": labels.classify_heading(heading),
        f"the rows have names like {next(iter(row_names), '')!r}": labels.classify_names(row_names),
        f"the columns have names like {next(iter(column_names), '')!r}": -labels.classify_names(column_names),
        f"a column is headed {next(iter(markers), '')!r}": int(bool(markers)),
        "the columns hold the answers to questions": -has_answers,
    }
    votes = {reason: _LABEL_WEIGHT * vote for reason, vote in label_votes.items()} | _score_class_rows(table)
    # The values cannot change a larger margin, nor outweigh a label for samples that have serial names.
    if row_names and sum(votes.values()) in range(-_LABEL_WEIGHT * (not _is_one_series(row_names)), _LABEL_WEIGHT):
        votes["the rows differ in level while the columns are alike"] = _WEAK_WEIGHT * _has_sample_columns(table)
    if row_names and sum(votes.values()) in range(_LABEL_WEIGHT):
        is_condition = patterns.match_words(select_evenly(np.array(column_names), 100), _CONDITION_WORDS)
        votes["the columns are named after experimental conditions"] = _WEAK_WEIGHT * bool(
            4 * is_condition.sum() >= len(is_condition) > 3
        )
        is_numbered = _is_series_with_gaps(column_names) and bool(
            patterns.match_name_patterns(list(map(str, row_names[:500]))).mean() < 0.5
        )
        votes["the columns have serial numbers with gaps, as samples do"] = _WEAK_WEIGHT * is_numbered
        has_measures = measures.has_measures(column_names)
        votes["the columns repeat their names under several measures"] = _WEAK_WEIGHT * has_measures
    if abs(total := sum(votes.values())) >= _LABEL_WEIGHT:
        reason = max(votes, key=lambda reason: votes[reason] * total)
        return Orientation("rows" if total > 0 else "columns", reason)
    for_rows, for_columns = (" and ".join(text for text in votes if votes[text] * sign > 0) for sign in (1, -1))
    if for_rows and for_columns:
        raise InputError(f"The labels disagree: {for_columns}, but {for_rows}. {_ADVICE}")
    if for_rows:
        raise InputError(f"The variables may be in rows, since {for_rows}, but the labels do not say. {_ADVICE}")
    if match_names(table.rows.columns, patterns.RANKS).sum() > 2:
        raise InputError(f"The rows are taxa: variables in a table of counts, but samples in one of traits. {_ADVICE}")
    if row_names and len(row_names) >= max(100, 5 * len(table.columns)):
        raise InputError(
            f"The table has {len(row_names):,} named rows and {len(table.columns):,} columns, as one with genes in "
            f"rows would, but its labels do not say. {_ADVICE}"
        )
    return UNKNOWN


def _get_text_names(index: pd.Index) -> list[str]:
    return [] if isinstance(index, pd.RangeIndex) or all(str(name).isdigit() for name in index) else index.tolist()


def _score_class_rows(table: Table) -> dict[str, int]:
    """A row that divides the columns into classes describes samples, unless its name says otherwise."""
    first_names = table.rows.index[:_MAX_CLASS_ROWS].map(str)
    rows = {str(name): cells.tolist() for name, cells in table.columns.items()}
    for row, name in enumerate(first_names):
        texts = table.text_cells.text[(table.text_cells.row == row) & ~table.text_cells.is_censored].tolist()
        if not texts and match_names([name], patterns.GROUPINGS)[0]:
            texts = table.get_dense_rows([row])[0].tolist()
        if 2 * len(texts) > len(table.columns) and not name.isdigit():
            rows[name] = texts
    if variable_rows := [name for name in rows if labels.is_long_variable_heading(name)]:
        return {f"the row {variable_rows[0]!r} names the columns": -_LABEL_WEIGHT}
    weights = {
        name: _CLASS_ROW_WEIGHT if match_names([name], patterns.GROUPINGS)[0] else _WEAK_WEIGHT
        for name, cells in rows.items()
        if 2 <= len(Counter(filter("".__ne__, map(str, cells)))) <= len(cells) / 2
        and not match_names([name], _VARIABLE_PROPERTIES)[0]
    }
    name = max(weights, key=weights.__getitem__, default=None)
    return {} if name is None else {f"the row {name!r} divides the columns into classes": weights[name]}


def _is_one_series(names: list[str]) -> bool:
    templates = patterns.to_templates(list(map(str, names[:: len(names) // profiles.MAX_PROFILE_LENGTH + 1])))
    return bool(templates.value_counts().max() > 0.9 * len(templates))


def _is_series_with_gaps(names: list[str]) -> bool:
    """Items and regions are numbered consecutively, while a study's samples are a selection."""
    if len(names) < profiles.MIN_PROFILE_LENGTH or not _is_one_series(names):
        return False
    matches = (re.fullmatch(r"\D+(\d{1,9})", str(name)) for name in names[: profiles.MAX_PROFILE_LENGTH])
    numbers = np.unique([int(match[1]) for match in matches if match])
    return len(numbers) > 1 and bool(0.05 < (np.diff(numbers) > 1).mean() < 0.9)


def _has_sample_columns(table: Table) -> bool:
    """Return whether the columns correlate strongly, and the rows do not."""
    rows = select_evenly(np.arange(len(table.rows)), profiles.MAX_PROFILE_LENGTH)
    if len(rows) < profiles.MIN_PROFILE_LENGTH or len(table.columns) < 4:
        return False
    # Columns of statistics would make the rows correlate, so only the largest series of column names is used.
    columns = select_evenly(np.arange(len(table.columns)), profiles.MAX_PROFILE_COUNT)
    block = table.get_dense_block(rows, profiles.MAX_PROFILE_COUNT)
    templates = patterns.to_templates(table.columns.index[columns].map(str))
    if series := [indices for indices in templates.groupby(templates).indices.values() if len(indices) > 3]:
        block = block[:, max(series, key=lambda indices: (len(indices), np.nansum(np.abs(block[:, indices]))))]
    between_columns, between_rows = (
        np.median(profiles.compute_neighbor_correlations(side)) for side in (block.T, block)
    )
    return bool(between_columns > _MIN_SAMPLE_CORRELATION and between_rows < between_columns / 2)
