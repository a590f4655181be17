"""Numeric rows and columns that are neither samples nor variables: summaries, counters and run metadata."""

import warnings

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from parcornet.compute.arrays import Array
from parcornet.core.names import to_name_list
from parcornet.errors import InputError, format_count, format_names
from parcornet.io.layout import labels, patterns, profiles
from parcornet.io.layout.measures import ALL_MEASURES, select_measure
from parcornet.io.layout.non_samples import find_non_samples
from parcornet.io.layout.patterns import match_names
from parcornet.io.layout.table import Table, select_evenly
from parcornet.io.options import ReadOptions

_STATISTICS = (np.nansum, np.nanmedian, np.nanstd, np.nanvar, np.nanmin, np.nanmax)
_MAX_CHECKED_ENTRIES = 200  # This many entries suffice to distinguish a statistic from a measurement.
_MAX_IDENTIFIER_COLUMNS = 10  # Identifiers and group codes are sought among this many first variables.
_MIN_CODE_DIGITS = 5
_SUMMARY_REASON = "of summaries or bookkeeping"
_DATE = (
    r"\d\d?-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-\d+)?|(feb|mar|apr|sep|oct|nov|dec)-\d\d|"
    r"\d{4}-\d\d-\d\d( 00:00:00)?|\d\d?[./]\d\d?[./]\d{4}"
)


def separate_non_data(table: Table, options: ReadOptions) -> Table:
    """Move them to the annotations of the other axis, except for ``options.protected_names``."""
    if labels.has_same_names(table.rows.index, table.columns.index):
        return table

    def separate_rows(axis_table: Table, reasons: dict[str, Array], noun: str) -> Table:
        is_kept = np.ones(len(axis_table.rows), bool)
        for reason, mask in reasons.items():
            if mask.any() and (mask := mask & is_kept & ~axis_table.rows.index.isin(options.protected_names)).any():
                names, is_kept = to_name_list(axis_table.rows.index[mask]), is_kept & ~mask
                text = f"Set aside {format_count(len(names), noun)} {reason}: {format_names(names)}."
                options.add_note("non-data", text, axis=noun, names=names)
        return axis_table.move_to_annotations(~is_kept)

    sample_noun, variable_noun = "row", "column"
    if table.orientation.variables_in == "rows":
        table, sample_noun, variable_noun = select_measure(table, options), "column", "row"
    elif options.measure not in (None, ALL_MEASURES):
        raise InputError("measure applies only to a table with variables in rows. Give --variables rows.")
    is_summary = _find_variable_annotations(table)
    reasons = {_SUMMARY_REASON: is_summary, "unlike the samples in name or values": find_non_samples(table, is_summary)}
    names, variables = table.rows.index, separate_rows(table, reasons, sample_noun).T
    if not len(variables.columns):
        raise InputError(
            f"No {sample_noun} is a sample: {format_names(names)} look like statistics. If they are samples, name "
            "them with --restore (restore= in Python)."
        )
    is_summary = _find_sample_annotations(variables)
    reasons = {_SUMMARY_REASON: is_summary, "of codes": _find_leading_codes(variables, is_summary)}
    table = separate_rows(variables, reasons, variable_noun).T
    if 0 < (dates := match_names(table.columns.index, _DATE)).sum() < len(dates) / 2:
        options.add_note(
            "date-names",
            f"{format_count(int(dates.sum()), 'variable name')} in the form of a date: "
            f"{format_names(table.columns.index[dates])}. "
            "A spreadsheet does this to genes such as MARCH1 and SEPT2. Restore them from the original file.",
            names=to_name_list(table.columns.index[dates]),
        )
    return table


def _find_variable_annotations(samples: Table) -> Array:
    names = samples.rows.index
    known = patterns.VARIABLE_ANNOTATIONS if samples.orientation.variables_in == "rows" else patterns.LIMITS
    return _add_summary_rows(samples, match_names(names, f"{known}|{patterns.SUMMARIES}"))


def _find_sample_annotations(variables: Table) -> Array:
    names = variables.rows.index
    markers = "|".join(patterns.SAMPLE_ANNOTATIONS)
    annotation_names = pd.Index([*variables.columns, variables.columns.index.name]).map(str)
    present = [*names[match_names(names, markers)], *annotation_names]
    known = [
        patterns.COUNTERS,
        *(pattern for marker, pattern in patterns.SAMPLE_ANNOTATIONS.items() if match_names(present, marker).any()),
    ]
    mask = match_names(names, "|".join(known))
    mask[[0, -1]] |= match_names(names[[0, -1]], patterns.SUMMARIES)
    if variables.orientation.variables_in == "rows":
        mask[:_MAX_IDENTIFIER_COLUMNS] |= match_names(names[:_MAX_IDENTIFIER_COLUMNS], patterns.GROUPINGS)
    mask[:_MAX_IDENTIFIER_COLUMNS] |= _find_numeric_identifiers(variables)
    return _add_summary_rows(variables, mask)


def _find_numeric_identifiers(variables: Table) -> Array:
    """Return the mask of the first variables that equal the digits in the samples' labels, as 32 does for M32."""
    values = variables.get_dense_rows(slice(_MAX_IDENTIFIER_COLUMNS))[:, :_MAX_CHECKED_ENTRIES]
    samples, mask = variables.columns.iloc[:_MAX_CHECKED_ENTRIES, :_MAX_IDENTIFIER_COLUMNS], np.zeros(len(values), bool)
    names = [] if isinstance(samples.index, pd.RangeIndex) else [samples.index]
    if not (values % 1 == 0).all(axis=1).any():
        return mask
    for texts in (*names, *(pd.Index(column) for _, column in samples.items() if column.dtype.kind == "O")):
        min_level_count = 4 if texts is samples.index else max(4, len(texts) / 2)
        for pattern in (r"\D", r".*\D"):  # All the digits, or the last ones.
            digits = pd.to_numeric(texts.astype(str).str.replace(pattern, "", regex=True), errors="coerce")
            mask |= (values == digits.to_numpy(float)).all(axis=1) & (digits.nunique() >= min_level_count)
    return mask


def _find_leading_codes(variables: Table, known: Array) -> Array:
    """Return the mask of the first variables that hold a few repeated integers, where no later variable does.

    In columns, these could also be ratings, so they must be long and of one length, like the number of a litter.
    """
    mask, first_rows = np.zeros(len(known), bool), np.flatnonzero(~known[:_MAX_IDENTIFIER_COLUMNS])
    if issparse(variables.values):
        return mask
    values = variables.get_dense_block(first_rows, profiles.MAX_PROFILE_LENGTH)
    if not (is_code := profiles.match_integer_codes(values))[:1].any():
        return mask
    if variables.orientation.variables_in == "columns":
        lengths = pd.DataFrame(np.floor(np.log10(np.where(values >= 1, values, np.nan))) + 1)
        is_code &= (lengths.nunique(axis=1) == 1) & (lengths.max(axis=1) >= _MIN_CODE_DIGITS)
        is_code &= (np.nan_to_num(values, nan=1) > 0).all(axis=1) & (np.nan_to_num(values) % 10 != 0).any(axis=1)
    mask[first_rows] = np.logical_and.accumulate(is_code)
    if mask.any() and variables.orientation.variables_in == "rows":
        later_rows = select_evenly(np.flatnonzero(~known & ~mask), profiles.MAX_PROFILE_LENGTH)
        later_values = np.nan_to_num(variables.get_dense_block(later_rows, profiles.MAX_PROFILE_LENGTH))
        is_integer = (later_values % 1 == 0).all(axis=1)
        mask &= len(later_rows) >= profiles.MIN_PROFILE_LENGTH and not is_integer.any()
    return mask & ((~known & ~mask).sum() > 1)


def _add_summary_rows(table: Table, known: Array) -> Array:
    """Extend the mask ``known`` by rows with a summary's name that equal a statistic or follow a final summary row."""
    is_candidate = ~known & match_names(table.rows.index, f"{patterns.SUMMARIES}|{patterns.POSSIBLE_SUMMARIES}")
    if not is_candidate.any() or (is_data := ~known & ~is_candidate).sum() < 3:
        return known
    mask, values = known.copy(), table.T.get_dense_rows(slice(_MAX_CHECKED_ENTRIES)).T
    with warnings.catch_warnings(action="ignore"):  # For entries that are all missing, or constant.
        statistics = pd.DataFrame([statistic(values[is_data], axis=0) for statistic in _STATISTICS]).T
        for row in np.flatnonzero(is_candidate)[-_MAX_CHECKED_ENTRIES:]:
            mask[row] = values.shape[1] > 3 and statistics.corrwith(pd.Series(values[row])).max() > 0.9999
    tail = slice(np.flatnonzero(is_data)[-1] + 1, None)
    mask[tail] |= np.logical_or.accumulate(mask[tail] | match_names(table.rows.index[tail], patterns.SUMMARIES))
    return mask
