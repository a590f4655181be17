"""Conversion of a ``Sheet`` to a ``Table`` of samples by variables: names, annotations and orientation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.names import to_name_list
from parcornet.errors import InputError, format_count, format_names
from parcornet.io.layout import answers, labels, long_form, numbers, patterns
from parcornet.io.layout.orientation import UNKNOWN, get_declared_orientation, infer_orientation
from parcornet.io.layout.patterns import match_names
from parcornet.io.layout.sheet import Sheet
from parcornet.io.layout.table import Orientation, Table, build_text_cells, build_unnamed_axis
from parcornet.io.options import ReadOptions

_MAX_FOOTER_ROWS = 12
_TIME = r"dates?|times?(tamp)?"
_FOOTER = f"{patterns.SUMMARIES}|{patterns.LIMITS}"


def to_table(sheet: Sheet, options: ReadOptions, default_orientation: Orientation | None = None) -> Table:
    """``options.variables`` overrides the format's ``default_orientation``. Without either, the labels decide."""
    if options.long:
        return long_form.pivot(sheet, options)
    header = sheet.header or [""] * (len(sheet.text_columns) + len(sheet.numeric_columns))
    _parse_numeric_text_columns(sheet, header)
    orientation = get_declared_orientation(options.variables, default_orientation)
    items = {} if orientation and orientation.variables_in == "rows" else answers.find_items(sheet, header, options)
    if not orientation and not items:
        long_form.check_not_long_form(sheet)
    table = _build_table(sheet, header)
    orientation = orientation or (infer_orientation(table, bool(items)) if sheet.numeric_columns or items else UNKNOWN)
    if orientation.variables_in == "columns":
        if items:
            answers.encode_items(sheet, header, items, options)
            table = _build_table(sheet, header)
        answers.check_no_uncoded_items(sheet, header, options)
    if not sheet.numeric_columns:
        raise InputError("The file has no columns of numbers.")
    return _select_measurements(replace(table, orientation=orientation), sheet.line_numbers, options).orient()


def _build_table(sheet: Sheet, header: list[str]) -> Table:
    rows, columns = _build_row_annotations(sheet, header), _build_column_annotations(sheet)
    return Table(sheet.values, rows, columns, UNKNOWN, build_text_cells(sheet.text_cells, sheet.line_numbers))


def _parse_numeric_text_columns(sheet: Sheet, header: list[str]) -> None:
    """Move the columns that were left unparsed as possible identifiers, but are measurements, into ``sheet.values``."""
    parsed_columns = {}
    for k, cells in sheet.text_columns.items():
        if k in sheet.label_columns or match_names(cells, "[a-z].*").all():
            continue
        values, is_text = numbers.parse_cells(cells, sheet.decimal)
        if not len(present := values[~np.isnan(values)]):
            continue
        text_count = is_text.sum() - numbers.match_censored(cells).sum()
        heading = header[k] if sheet.header else None
        if len(present) > text_count and not _is_identifier_column(present, heading, k, sheet):
            parsed_columns[k] = values, is_text
    sheet.set_numeric_columns(parsed_columns)


def _is_identifier_column(values: Array, heading: str | None, column_index: int, sheet: Sheet) -> bool:
    """Return whether a numeric column identifies the rows."""
    is_integer, is_increasing = labels.is_integer_array(values), bool((values[1:] > values[:-1]).all())
    if heading is not None and labels.is_ambiguous_heading(heading):
        return column_index == 0 and (is_increasing or (is_integer and 2 * len(np.unique(values)) > len(values)))
    if heading is not None and labels.is_identifier_heading(heading):
        return is_integer or (column_index == 0 and (is_increasing or not heading))
    if column_index > 0 or not is_integer or len(np.unique(values)) < len(values):
        return False
    others = sheet.values[:50][np.isfinite(sheet.values[:50])]
    has_fixed_length = values.min() >= 1000 and values.max() < 10 * values.min()
    is_serial_number = has_fixed_length and others.size and (others % 1 != 0).mean() > 0.5
    return bool(((is_increasing or is_serial_number) and len(values) >= 8) or (np.diff(values) == 1).all())


def _find_name_column(sheet: Sheet, header: list[str]) -> int | None:
    """Return the index of the column of row names: one with an identifier heading, or the first with distinct cells."""

    first_cells = sheet.text_columns.get(0, [])[:50]
    has_row_names = not header[0] and not all(map(str.isdigit, first_cells))

    def rank_column(k: int) -> tuple[bool, ...]:
        heading, cells = header[k], sheet.text_columns[k]
        is_lineage = match_names([heading], f"{patterns.LINEAGE}|{patterns.RANKS}")[0]
        return (
            not is_lineage,
            bool(labels.classify_heading(heading)) and not (has_row_names and match_names([heading], _TIME)[0]),
            not all(map(str.isdigit, cells[:50])),
            labels.is_identifier_heading(heading),
        )

    def is_candidate(k: int) -> bool:
        cells = sheet.text_columns[k]
        if k > 0 and not labels.is_identifier_heading(header[k]) and 10 * cells.count("") > len(cells) + 100:
            return False
        distinct_count = len(set(cells))
        return distinct_count > len(sheet.line_numbers) / 2 or (
            k == 0 and distinct_count > 1 and labels.is_identifier_heading(header[k])
        )

    return max(filter(is_candidate, sorted(sheet.text_columns)), key=rank_column, default=None)


def _build_row_annotations(sheet: Sheet, header: list[str]) -> pd.DataFrame:
    texts, index = dict(sheet.text_columns), pd.RangeIndex(len(sheet.line_numbers))
    if (name_column := _find_name_column(sheet, header)) is not None:
        names = np.array(texts.pop(name_column), object)
        for cells in texts.values() if len(unnamed_rows := np.flatnonzero(names == "")) else ():
            # A footer's label, such as "Mean", may be in another column than the names.
            summaries = unnamed_rows[match_names([cells[row] for row in unnamed_rows], _FOOTER)]
            names[summaries] = [cells[row] for row in summaries]
        index = pd.Index(names, name=header[name_column] or None)
    annotations = {
        header[k] or f"column {k + 1}": cells for k, cells in sorted(texts.items()) if header[k] or any(cells)
    }
    return pd.DataFrame(annotations, index, dtype=object)


def _build_column_annotations(sheet: Sheet) -> pd.DataFrame:
    if sheet.header is None:
        return build_unnamed_axis(len(sheet.numeric_columns))
    annotations = {name: [cells[k] for k in sheet.numeric_columns] for name, cells in sheet.column_annotations.items()}
    return pd.DataFrame(annotations, pd.Index([sheet.header[k] for k in sheet.numeric_columns]), dtype=object)


def _select_measurements(table: Table, line_numbers: Array, options: ReadOptions) -> Table:
    """Remove the columns that are mostly text, the rows without numbers, and any footer."""
    n_rows, n_columns = table.values.shape
    text_cells = table.text_cells.select(~table.text_cells.is_censored)
    censored_cells = table.text_cells.select(table.text_cells.is_censored)
    row_counts, column_counts = np.full(n_rows, n_columns), np.full(n_columns, n_rows)
    if np.isnan(table.values.min(initial=0)):
        missing_mask = np.isnan(table.values)
        missing_mask[censored_cells.row, censored_cells.column] = False
        row_counts, column_counts = row_counts - missing_mask.sum(axis=1), column_counts - missing_mask.sum(axis=0)
    # Numbers with the other decimal mark are errors, not annotations.
    has_wrong_decimal = match_names(text_cells.text.tolist(), r"-?\d+[.,]\d+")
    is_text_column = np.bincount(text_cells.column[~has_wrong_decimal], minlength=n_columns) > column_counts.clip(1)
    is_unnamed = isinstance(table.columns.index, pd.RangeIndex) or table.columns.index == ""
    is_empty = is_unnamed & (column_counts == 0)
    columns = table.T.move_to_annotations(is_text_column).select_rows(~is_empty[~is_text_column])
    if annotation_names := [
        name
        for name, cells in columns.columns.items()
        if name not in options.requested_annotations and cells.astype(bool).any()
    ]:
        text = (
            f"Set aside {format_count(len(annotation_names), 'column')} of "
            f"annotation: {format_names(annotation_names)}."
        )
        options.add_note("annotations", text, names=to_name_list(annotation_names))

    table, names = columns.T, table.rows.index
    text_count = np.bincount(table.text_cells.row, minlength=n_rows)
    footer = _find_footer(names, line_numbers)
    # A row's only text cell is a typing error, which is reported later.
    is_dropped = footer | ((row_counts == 0) & (text_count != 1))
    if is_dropped.any():
        is_named = not isinstance(names, pd.RangeIndex)
        dropped = [
            names[row] if is_named and names[row] else f"line {line_numbers[row]}" for row in np.flatnonzero(is_dropped)
        ]
        text = f"Left out {format_count(len(dropped), 'row')} without measurements: {format_names(dropped)}."
        options.add_note("empty-rows", text, names=to_name_list(dropped))
        is_annotation = is_dropped & ((text_count > 0) | footer) & is_named
        table = table.move_to_annotations(is_annotation).select_rows(~is_dropped[~is_annotation])
    return table


def _find_footer(names: pd.Index, line_numbers: Array) -> Array:
    """Return the mask of a few final rows after an empty line, if the first has the name of a summary or a limit."""
    footer, gaps = np.zeros(len(line_numbers), bool), np.flatnonzero(np.diff(line_numbers) > 1)
    if len(gaps) and len(names) - (start := gaps[-1] + 1) <= min(_MAX_FOOTER_ROWS, start):
        footer[start:] = match_names(names[start : start + 1], _FOOTER)[0]
    return footer
