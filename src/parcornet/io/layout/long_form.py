"""Long form: a table with one row for each measurement, and columns for sample, variable and value."""

import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from parcornet.core import limits
from parcornet.core.names import get_indices
from parcornet.errors import InputError, format_count
from parcornet.io.layout import labels, numbers, patterns
from parcornet.io.layout.annotations import find_similar_levels
from parcornet.io.layout.patterns import match_names
from parcornet.io.layout.sheet import Sheet
from parcornet.io.layout.table import Orientation, Table, build_text_cells
from parcornet.io.options import ReadOptions

_MAX_COLUMNS = 150  # A table with more columns is in wide form.
_MAX_UNLABELLED_NUMERIC_COLUMNS = 12  # With more, only headings for both keys and the value indicate long form.
_MIN_LEVELS_PER_VALUE_COLUMN = 4
_RUN_HEADING = r"(.* )?((bio)?replicate|run|(raw)?file|sample) ?(id|name)?"
_VARIABLE_HEADING = r"(.* )?(protein|peptide|sequence|gene|compound|metabolite|precursor)s? ?(id|name|group)?s?"


def check_not_long_form(sheet: Sheet) -> None:
    """Raise for a table in long form, with the options that pivot it.

    Long form has two keys, each of which repeats, and which cross. Subjects by visits also form such a grid, so there
    must be few value columns for its size, or typical headings.
    """
    if sheet.header is None or len(sheet.header) > _MAX_COLUMNS or not sheet.numeric_columns:
        return
    header, n = sheet.header, len(sheet.line_numbers)
    numeric = dict(zip(sheet.numeric_columns, sheet.values.T, strict=True))
    words, is_named_variable = list(map(patterns.to_words, header)), list(map(labels.is_long_variable_heading, header))
    is_run, is_variable = match_names(words, _RUN_HEADING), match_names(words, _VARIABLE_HEADING) | is_named_variable
    is_sample = is_run | [labels.classify_heading(heading) < 0 for heading in header]
    quantity_ranks = {k: rank for k in numeric if (rank := patterns.rank_quantity(header[k])) is not None}
    is_wide = patterns.match_name_patterns([header[k] for k in numeric]).sum() > 3
    has_plain_value = match_names([header[k] for k in numeric], patterns.QUANTITY_WORDS).any()
    is_narrow = len(numeric) <= _MAX_UNLABELLED_NUMERIC_COLUMNS
    if not is_narrow and (is_wide or not quantity_ranks):
        return

    @functools.cache
    def get_codes(k: int) -> np.ndarray:
        return pd.factorize(numeric[k] if k in numeric else np.array(sheet.text_columns[k], object))[0] + 1

    @functools.cache
    def count_keys(*columns: int) -> int:
        keys = functools.reduce(lambda a, b: pd.factorize(a)[0] * (n + 1) + b, map(get_codes, columns))
        return len(pd.unique(keys))

    def is_key(k: int) -> bool:
        max_level_count = n - 1 if is_named_variable[k] and has_plain_value else n / 2
        return (k not in numeric or labels.is_integer_array(numeric[k])) and 2 <= count_keys(k) <= max_level_count

    item_columns = [k for k in numeric if is_named_variable[k] and len(numeric) <= 3]
    if not (variable_columns := list(filter(is_key, [*sheet.text_columns, *item_columns]))):
        return
    sample_columns = [k for k in range(len(header)) if (is_narrow or is_sample[k]) and is_key(k)]

    def rank_pair(pair: tuple[int, int]) -> tuple[Any, ...]:
        a, b = pair
        return (
            not is_sample[a],
            not is_variable[b],
            a in numeric,
            -count_keys(a) * is_sample[a],
            not is_named_variable[b],
        )

    pairs = [pair for pair in itertools.product(sample_columns, variable_columns) if pair[0] != pair[1]]
    repeated_options = None
    for a, b in sorted(pairs, key=rank_pair):
        has_key_headings = is_sample[a] and is_variable[b]
        if not (has_key_headings or (is_narrow and count_keys(a) > 2 and count_keys(a) * count_keys(b) >= 0.9 * n)):
            continue
        # The keys cross if neither determines the other, and a good part of their pairs is present.
        pair_count, level_counts = count_keys(a, b), (count_keys(a), count_keys(b))
        is_unique = pair_count >= 0.9 * n
        is_crossed = pair_count >= 1.5 * max(level_counts) and math.prod(level_counts) <= 10 * n
        if not (is_crossed or (is_unique and is_run[a] and is_named_variable[b] and has_plain_value)):
            continue
        if not is_unique and (repeated_options or is_wide or not (is_run[a] and is_variable[b])):
            continue
        varying = [k for k in numeric if all(count_keys(key, k) > count_keys(key) for key in (a, b))]
        quantities = [k for k in varying if k in quantity_ranks]
        if not (candidates := quantities or varying):
            continue
        # The best column has one value for each pair, few of them repeated, and a preferred heading.
        is_repetitive = {k: count_keys(k) < 0.8 * pair_count for k in candidates}
        ranks = {k: (count_keys(a, b, k) > pair_count, is_repetitive[k], quantity_ranks.get(k, 0)) for k in candidates}
        value = min(candidates, key=lambda k: (ranks[k], -count_keys(k), -k))
        sample, variable = sorted((header[a], header[b]), key=labels.classify_heading)
        options = sample, variable, header[value], pair_count < n
        has_long_headings = a not in numeric and (
            (is_narrow and (has_plain_value or is_named_variable[b])) or (has_key_headings and quantities)
        )
        has_few_values = a not in numeric and min(level_counts) >= _MIN_LEVELS_PER_VALUE_COLUMN * len(varying)
        if is_unique and (len(varying) == 1 or has_long_headings or has_few_values):
            raise _build_long_form_error(*options)
        if not is_unique and quantities:
            repeated_options = options
    if repeated_options:
        raise _build_long_form_error(*repeated_options)


def _build_long_form_error(sample: str, variable: str, value: str, has_repeats: bool) -> InputError:
    return InputError(
        f"The table is in long form, with {'rows' if has_repeats else 'a row'} for each {sample!r} and {variable!r}. "
        f'Pivot it with --long "{sample},{variable},{value}"{" --repeated mean" * has_repeats} (long= in Python), '
        "which names the columns of samples, variables and values. If each row really is a sample, give --variables "
        "columns."
    )


def pivot(sheet: Sheet, options: ReadOptions) -> Table:
    """Pivot to wide form. A column that is constant within each sample, or each variable, becomes its annotation."""
    header = pd.Index(sheet.header or [])
    unique_columns = np.flatnonzero(~header.duplicated()).tolist()
    column_indices = [unique_columns[k] for k in get_indices(header[unique_columns], options.long or (), "long")]
    others = pd.DataFrame(
        {header[k]: sheet.get_cells(k) for k in unique_columns if k not in column_indices and header[k]},
        range(len(sheet.line_numbers)),
    )
    sample_names, variable_names = (np.array(sheet.get_cells(k), object) for k in column_indices[:2])
    values, texts = _parse_column(sheet, column_indices[2])
    rows = np.flatnonzero(is_named := (sample_names != "") & (variable_names != ""))
    (i, samples), (j, variables) = pd.factorize(sample_names[rows]), pd.factorize(variable_names[rows])
    limits.require_memory(8.0 * len(samples) * len(variables), "The pivoted table", "Are those the right columns?")
    if len(unnamed_rows := np.flatnonzero(~is_named)):
        first_line = int(sheet.line_numbers[unnamed_rows[0]])
        text = (
            f"Left out {format_count(len(unnamed_rows), 'line')} with no sample "
            f"or variable name, first line {first_line}."
        )
        options.add_note("unnamed-lines", text, n_lines=len(unnamed_rows), first_line=first_line)

    for column_index, names in zip(column_indices, (samples, variables), strict=False):
        options.steps.extend(find_similar_levels(pd.DataFrame({header[column_index]: names})))

    means = pd.Series(values[rows]).groupby(flat_indices := i * len(variables) + j).mean()
    if len(means) < len(rows):
        repeated_rows = rows[pd.Index(flat_indices).duplicated()]
        if options.repeated != "mean":
            row = repeated_rows[0]
            raise InputError(
                f"Line {sheet.line_numbers[row]} gives {variable_names[row]!r} in {sample_names[row]!r} a second "
                "time. Name columns that tell the two apart, or average them with --repeated mean."
            )
        text = f"Averaged {len(repeated_rows):,} repeated measurements with their first."
        options.add_note("repeated-measurements", text, n_values=len(repeated_rows))
    wide = np.full((len(samples), len(variables)), np.nan)
    wide.flat[means.index] = means

    def collect_annotations(codes: np.ndarray, names: np.ndarray, heading: str) -> pd.DataFrame:
        groups = others.iloc[rows].groupby(codes)
        return groups.first().loc[:, groups.nunique().max() == 1].set_axis(pd.Index(names, name=heading))

    text_rows = np.flatnonzero(np.isin(rows, list(texts))).tolist()
    text_cells = build_text_cells([(k, j[k], texts[rows[k]]) for k in text_rows], sheet.line_numbers[rows])
    sample_annotations = collect_annotations(i, samples, header[column_indices[0]])
    variable_annotations = collect_annotations(j, variables, header[column_indices[1]])
    orientation = Orientation("columns", "it was pivoted from long form")
    return Table(wide, sample_annotations, variable_annotations, orientation, text_cells._replace(row=i[text_rows]))


def _parse_column(sheet: Sheet, column_index: int) -> tuple[np.ndarray, dict[int, str]]:
    """Return a column's numbers, and its text cells by row."""
    if column_index in sheet.text_columns:
        values, is_text = numbers.parse_cells(cells := sheet.text_columns[column_index], sheet.decimal)
        return values, {row: cells[row] for row in np.flatnonzero(is_text).tolist()}
    value_index = sheet.numeric_columns.index(column_index)
    return sheet.values[:, value_index], {row: text for row, column, text in sheet.text_cells if column == value_index}
