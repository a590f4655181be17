"""Inference from a sheet's first rows: where its header and body start, and which columns hold text."""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np

from parcornet.errors import InputError
from parcornet.io.layout import labels, numbers
from parcornet.io.layout.numbers import is_numeric_text
from parcornet.io.layout.patterns import match_name_patterns, match_names

_MAX_INSPECTED_COLUMNS = 400
_MAX_HEADER_LEVELS = 4

Row = tuple[int, list[str]]
"""A line number and its cells."""


class NoNumbersError(InputError):
    pass


class SheetLayout(NamedTuple):
    header: list[str] | None
    column_annotations: dict[str, list[str]]
    """Complete rows above the header, such as group labels, keyed by their first cell."""
    width: int
    text_columns: list[int]
    numeric_columns: list[int]
    decimal: str
    first_line: int
    is_trimmed: bool = False
    """Whether the file omits the empty cells at the end of each row."""
    has_final_list: bool = False
    """Whether the last column is a list of words that runs over any number of cells."""
    label_count: int = 0
    """The number of first columns that the header reserves for labels."""


def _is_data_row(cells: list[str]) -> bool:
    cells = cells[:_MAX_INSPECTED_COLUMNS]
    is_comment = cells[0].startswith(("#", "!")) and not cells[0][1:2].isdigit()
    is_title = len(cells) > 1 and not any(cells[1:])
    return not (is_comment or is_title) and any(map(is_numeric_text, cells))


def get_filled_width(cells: list[str]) -> int:
    return next((len(cells) - offset for offset, cell in enumerate(reversed(cells)) if cell), 0)


def infer_layout(
    rows: list[Row], separator: str, has_header: bool | None, decimal: str | None, label_count: int
) -> SheetLayout:
    """``has_header`` and ``decimal`` are inferred if None. The first ``label_count`` columns are always text."""
    data_rows = [cells for _, cells in rows if _is_data_row(cells)]
    if not data_rows:
        return _infer_text_layout(rows)
    rows, reserved_count = _join_split_header(rows)
    width = Counter(len(cells) for cells in reversed(data_rows)).most_common(1)[0][0]
    median_width = float(np.median([get_filled_width(cells) for cells in data_rows[len(data_rows) // 2 :]]))

    numeric_width = max(
        next(k for k in range(len(cells), 0, -1) if is_numeric_text(cells[k - 1])) for cells in data_rows[-10:]
    )

    def is_complete_row(cells: list[str]) -> bool:
        return (
            sum(map(bool, cells)) >= max(min(2, median_width - 1), median_width / 2)
            and len(cells) >= min(width, median_width, numeric_width + 1) - 1
        )

    columns = [
        [cells[k] for cells in data_rows[len(data_rows) // 3 :] if k < len(cells)]
        for k in range(min(width, _MAX_INSPECTED_COLUMNS))
    ]
    numeric_candidates = [k for k, column in enumerate(columns) if not _is_mostly_text(column)]

    def is_body_row(cells: list[str]) -> bool:
        return _is_data_row(cells) and not _is_mostly_text([cells[k] for k in numeric_candidates if k < len(cells)])

    first_numeric = next(
        (k for k, (_, cells) in enumerate(rows) if is_body_row(cells) and is_complete_row(cells)), len(rows) - 1
    )
    # Rows of codes, such as an injection order, may stand above the header, to the right of its first cell.
    named_row = next((k for k in range(first_numeric, len(rows)) if rows[k][1][0]), first_numeric)
    if named_row > first_numeric and _count_words(rows[named_row][1], numeric_candidates) > 1:
        first_numeric = next((k for k in range(named_row + 1, len(rows)) if is_body_row(rows[k][1])), first_numeric)
    # R and pandas invent names for the empty cells of an upper header row.
    rows = [
        (line, _clear_placeholders(cells) if k < first_numeric - 1 else cells) for k, (line, cells) in enumerate(rows)
    ]
    header_candidates = [
        k for k in range(first_numeric) if is_complete_row(rows[k][1]) and not rows[k][1][0].startswith("!")
    ]
    # Among the complete rows above the body, the header has the most distinct cells: groups and units repeat.
    header_index = max(
        header_candidates,
        key=lambda k: (rows[k][1][0] == "#" or not rows[k][1][0].startswith("#"), len(set(rows[k][1][-width:])), -k),
        default=None,
    )
    if (
        has_header is not False
        and header_index is None
        and (
            has_header
            or _is_numeric_header(rows[first_numeric:], width)
            or _count_words(rows[first_numeric][1], numeric_candidates) > 1
        )
    ):
        header_index = first_numeric
    header = None if header_index is None or has_header is False else list(rows[header_index][1])
    start, column_annotations = first_numeric if header is None or header_index is None else header_index + 1, {}
    if header is not None and (joined := _join_header_rows(rows, first_numeric, header)):
        header, start = joined
    elif header is not None:
        column_annotations = {
            _get_row_label(line, cells): [*cells, ""]
            for line, cells in rows[: start - 1]
            if len(cells) == len(header)
            and (is_complete_row(cells) or (not cells[0] and sum(map(bool, cells)) > 3))
            and not cells[0].startswith(("#", "!"))
        }
    body = rows[start:]
    body_rows, has_final_list = [cells for _, cells in body if _is_data_row(cells)], False
    if not body_rows:
        raise NoNumbersError("The file has a header but no rows of numbers.")
    if header is not None:
        header = _strip_header(header, width)
        max_width = max(get_filled_width(cells) for cells in data_rows)
        has_final_list = _has_final_list(header, body_rows)
        if not has_final_list and _is_corner_missing(header, body_rows, numeric_candidates):
            header, column_annotations = ["", *header], {}
        width = max(get_filled_width(header), max_width if len(header) >= max_width else 0)
        header = header[:width]

    text_columns = _find_text_columns(body_rows, header or [], width, max(label_count, reserved_count))
    numeric_columns = sorted(set(range(width)) - set(text_columns))
    if decimal is None:
        inspected = (numeric_columns or text_columns)[:_MAX_INSPECTED_COLUMNS]
        decimal = numbers.find_decimal([row[k] for row in body_rows for k in inspected if k < len(row)], separator)
    is_trimmed = header is not None and _has_trimmed_rows([cells for _, cells in body], width)
    return SheetLayout(
        header,
        column_annotations,
        width,
        text_columns,
        numeric_columns,
        decimal,
        body[0][0],
        is_trimmed,
        has_final_list,
        reserved_count,
    )


def _count_words(cells: list[str], columns: list[int]) -> int:
    selected = {cells[k] for k in columns if k < len(cells)}
    return sum(
        not (is_numeric_text(cell) or numbers.is_missing(cell) or numbers.is_censored(cell)) for cell in selected
    )


def _clear_placeholders(cells: list[str]) -> list[str]:
    is_placeholder = match_names(cells, r"X(\.\d+)?|Unnamed: \d+|\.\.\.\d+")
    if 2 * is_placeholder.sum() < len(cells) or is_placeholder.all():
        return cells
    return ["" if is_empty else cell for cell, is_empty in zip(cells, is_placeholder, strict=True)]


def _has_final_list(header: list[str], rows: list[list[str]]) -> bool:
    """Return whether the rows run past the header by varying numbers of cells, none of which is a number."""
    tails = [cells[len(header) - 1 : get_filled_width(cells)] for cells in rows]
    return len({len(tail) for tail in tails if len(tail) > 1}) > 1 and not any(
        any(map(is_numeric_text, tail)) for tail in tails
    )


def _has_trimmed_rows(rows: list[list[str]], width: int) -> bool:
    """Return whether several rows are short, and cells are empty elsewhere but never at the end of a row."""
    short_count = sum(1 < len(cells) < width for cells in rows)
    return short_count > 2 and all(cells[-1] for cells in rows) and not all(map(all, rows))


def _strip_header(header: list[str], width: int) -> list[str]:
    """Remove a comment mark, and single quotes around every name."""
    header = [header[0].removeprefix("#").strip(), *header[1:]]
    if all(len(name) > 2 and name[0] == name[-1] == "'" for name in header):
        header = [name[1:-1] for name in header]
    return header[1:] if not header[0] and get_filled_width(header) > width else header


def _infer_text_layout(rows: list[Row]) -> SheetLayout:
    """A table without any number may hold answers in words."""
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else 0
    table_rows = [(line, cells) for line, cells in rows if len(cells) == width and sum(map(bool, cells)) > 2]
    if len(table_rows) < max(5, len(rows) / 2):
        raise NoNumbersError("The file is empty." if not rows else "The file has no rows of numbers.")
    return SheetLayout(table_rows[0][1], {}, width, list(range(width)), [], ".", table_rows[1][0])


def _get_row_label(line: int, cells: list[str]) -> str:
    """The label of a row above the header is its first cell, or an indented cell that is not one of its values."""
    column = next(k for k, cell in enumerate(cells) if cell)
    is_label = column == 0 or (column > 1 and cells.count(cells[column]) == 1 and not is_numeric_text(cells[column]))
    return cells[column] if is_label else f"line {line}"


def _join_split_header(rows: list[Row]) -> tuple[list[Row], int]:
    """Complete a header that names only the label columns from the first of the indented rows above it.

    SomaScan's files are laid out so. Return the rows, and the number of label columns.
    """
    index, (_, top) = next((k for k, (_, cells) in enumerate(rows) if cells[0]), 0), rows[0]
    (line, cells), label_count = rows[index], next(k for k, cell in enumerate(top) if cell) + 1
    if index == 0 or any(map(is_numeric_text, cells)) or not 2 < get_filled_width(cells) <= label_count < len(top):
        return rows, 0
    return [*rows[:index], (line, [*cells, ""][:label_count] + top[label_count:]), *rows[index + 1 :]], label_count


def _is_corner_missing(header: list[str], body_rows: list[list[str]], numeric_columns: list[int]) -> bool:
    """Return whether the first column has no heading, as R's write.table leaves it. Raise if that is undecidable.

    A separator at the end of the header, or of the rows, makes it ambiguous which end lacks a heading.
    """
    name_count, filled_width = get_filled_width(header), max(map(get_filled_width, body_rows))
    row_length = Counter(map(len, body_rows)).most_common(1)[0][0]
    is_last_unnamed = filled_width == name_count + 1
    if not header[0] or not (is_last_unnamed or (filled_width == name_count and row_length > len(header))):
        return False
    if is_last_unnamed and len(header) < row_length:
        return True
    first_cells = [cells[0] for cells in body_rows]
    is_name = [cell.isdigit() or not is_numeric_text(cell) for cell in first_cells]
    has_notes = is_last_unnamed and 2 * sum(is_numeric_text("".join(row[name_count:])) for row in body_rows) < len(
        is_name
    )
    if has_notes or not all(is_name) or len(set(first_cells)) < len(first_cells):  # R's row names are unique.
        return False
    # If the heading over the last label column continues the series of those over the numbers, it is one of them.
    first_value = next((k for k in numeric_columns if k > 0), 1)
    if first_value < name_count and match_name_patterns(header[first_value - 1 : first_value + 1]).all():
        return True
    if labels.is_identifier_heading(header[0]):
        return False
    raise InputError(
        f"The header is one cell shorter than the rows, so {header[0]!r} could head the first column or the second. "
        "Add the missing heading at the start or at the end of the header."
    )


def _find_text_columns(body_rows: list[list[str]], header: list[str], width: int, label_count: int) -> list[int]:
    # A number starts with a digit or a sign, and ends with a digit.
    text_candidates = {
        k for cells in body_rows[:5] for k in np.flatnonzero(~match_names(cells[:width], r"([ -@].*)?\d")).tolist()
    }
    identifiers = {k for k, heading in enumerate(header[:10]) if labels.is_identifier_heading(heading)}
    mostly_text = {k for k in text_candidates if _is_mostly_text([cells[k] for cells in body_rows if k < len(cells)])}
    return sorted(set(range(label_count)) | identifiers | mostly_text)


def _join_header_rows(rows: list[Row], first_numeric: int, header: list[str]) -> tuple[list[str], int] | None:
    """Join a multi-row header, such as Close above AAPL, if only the joined names are unique.

    Return the names and the index of the first body row, or None. ``first_numeric`` is the index of the first row of
    numbers, which may be a header level of replicate numbers.
    """
    names = [name for name in header[1:] if name]
    if 3 * len(set(names)) > 2 * len(names):
        return None
    for end in range(first_numeric, first_numeric + 1 + labels.is_identifier_heading(rows[first_numeric][1][0])):
        level_rows = [cells for _, cells in rows[max(0, end - _MAX_HEADER_LEVELS) : end] if len(cells) == len(header)]
        levels = [cells[1 : get_filled_width(header)] for cells in level_rows if sum(map(bool, cells[1:])) > 1]
        upper = [_fill_forward(cells) for cells in levels[:-1]]
        joined = [" ".join(dict.fromkeys(filter(None, parts))) for parts in zip(*upper, *levels[-1:], strict=True)]
        if joined and len(set(joined)) == len(joined):
            return [next((cells[0] for cells in reversed(level_rows) if cells[0]), ""), *joined], end
    return None


def _fill_forward(cells: list[str]) -> list[str]:
    """A name that spans several columns is often written only above the first of them."""
    return list(itertools.accumulate(cells, lambda previous, cell: cell or previous, initial=""))[1:]


def _is_mostly_text(cells: list[str]) -> bool:
    if all(map(is_numeric_text, set(cells[: (len(cells) + 1) // 2]))):
        return False
    present = [cell for cell in cells if not (numbers.is_missing(cell) or numbers.is_censored(cell))]
    return 2 * sum(map(is_numeric_text, present)) < len(present)


def _is_numeric_header(rows: list[Row], width: int) -> bool:
    """Return whether a first row of numbers is a header: years, Entrez IDs, or 0, 1, 2."""
    (_, first), later_rows = rows[0], [cells for _, cells in rows[1:]]
    corner, names = first[0], [cell for cell in first[1:] if cell]
    if len(first) == width - 1 or (labels.is_identifier_heading(corner) and any(cells[0] for cells in later_rows)):
        return True
    if len(names) < 3 or len(set(names)) < len(names) or not all(map(str.isdigit, names)):
        return False
    is_consecutive = all(int(b) - int(a) == 1 for a, b in itertools.pairwise(names)) and len(names) > 5
    is_fractional = [sum(not cell.lstrip("-").isdigit() for cell in cells[1:]) > len(names) / 2 for cells in later_rows]
    return is_consecutive or (bool(is_fractional) and all(is_fractional))
