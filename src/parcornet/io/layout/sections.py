"""Files that hold several tables, or one table among sections of other text."""

from collections import Counter
from dataclasses import dataclass

from parcornet.errors import InputError, format_count
from parcornet.io.layout.numbers import is_censored, is_missing, is_numeric_text
from parcornet.io.layout.sheet_layout import Row, get_filled_width
from parcornet.io.options import ReadOptions

_MAX_INSPECTED_COLUMNS = 400
_MAX_HEADER_ROWS = 10
_MIN_DATA_ROWS = 2
_MAX_LISTED_TABLES = 8


@dataclass
class _Section:
    title: str
    rows: list[Row]
    width: int
    data_row_count: int = 0

    def __str__(self) -> str:
        title = f" ({self.title[:40]!r})" if self.title else ""
        size = f"{format_count(self.data_row_count, 'row')} by {max(get_filled_width(row) for _, row in self.rows)}"
        return f"lines {self.rows[0][0]:,} to {self.rows[-1][0]:,}, {size} columns{title}"


def select_table(rows: list[Row], options: ReadOptions, is_unreadable: bool) -> list[Row] | None:
    """Return the rows of the table to read, or None if the file is not in sections.

    ``is_unreadable`` says that the file could not be read as one table. Raise if there are several, and no choice.
    """
    tables = _find_tables(rows)
    listing = "; ".join(f"{number}: {table}" for number, table in enumerate(tables[:_MAX_LISTED_TABLES], 1))
    if options.table is not None:
        if options.table > len(tables):
            raise InputError(
                f"table is {options.table}, but the file has {format_count(len(tables), 'table')}. {listing}"
            )
        table = tables[options.table - 1]
    elif len(tables) > 1:
        raise InputError(
            f"The file holds {len(tables):,} tables. Choose one by its number, as with --table 1 (table= in Python). "
            f"They are {listing}."
        )
    elif tables and is_unreadable and _is_isolated(tables[0], rows):
        table = tables[0]
    elif tables and is_unreadable and _is_followed_by_table(tables[0], rows):
        raise InputError(
            f"The rows change their length after line {tables[0].rows[-1][0]:,}, as where another table starts. To "
            f"read only the first one, give --table 1 (table= in Python): {tables[0]}."
        )
    else:
        return None
    first_line, last_line = table.rows[0][0], table.rows[-1][0]
    text = f"Read the table on lines {first_line:,} to {last_line:,}, and skipped the rest of the file."
    options.add_note("section", text, first_line=first_line, last_line=last_line)
    return table.rows


def is_header_like(cells: list[str]) -> bool:
    """Return whether most cells after the first are words, and most of those differ."""
    filled = [cell for cell in cells[1:_MAX_INSPECTED_COLUMNS] if cell]
    words = [cell for cell in filled if not (is_numeric_text(cell) or is_missing(cell) or is_censored(cell))]
    return len(words) > 1 and 2 * len(set(words)) > len(filled)


def _get_numeric_columns(cells: list[str]) -> list[int]:
    return [k for k, cell in enumerate(cells[:_MAX_INSPECTED_COLUMNS]) if is_numeric_text(cell)]


def _find_tables(rows: list[Row]) -> list[_Section]:
    """A table starts at a header above rows of numbers, and ends at the next header or at a row of another length."""
    numeric_columns = [_get_numeric_columns(cells) for _, cells in rows]
    is_label = [get_filled_width(cells) == 1 for _, cells in rows]
    follows_break = [k == 0 or is_label[k - 1] or line > rows[k - 1][0] + 1 for k, (line, _) in enumerate(rows)]
    # A header of numbers, such as years, is recognised by its recurrence.
    leading_rows = Counter(tuple(cells[1:]) for k, (_, cells) in enumerate(rows) if follows_break[k])

    def find_body_width(index: int) -> int | None:
        """Return the length of the rows of numbers that this row is the header of."""
        cells = rows[index][1]
        is_recurring = leading_rows[tuple(cells[1:])] > 1 and len(set(cells[1:])) > 2 and all(cells[1:3])
        for k in range(index + 1, min(index + _MAX_HEADER_ROWS, len(rows))):
            if len(rows[k][1]) not in (len(cells), len(cells) + 1, get_filled_width(cells)) or is_label[k]:
                return None
            if len(numeric_columns[k]) > 1:
                headings = [cells[j] for j in numeric_columns[k] if j < len(cells)]
                word_count = sum(not (is_missing(cell) or is_numeric_text(cell)) for cell in headings)
                if is_recurring or 2 * word_count > len(numeric_columns[k]) or is_header_like(headings):
                    return len(rows[k][1])
                if len(numeric_columns[index]) > 1 or not is_header_like(rows[k][1]):
                    return None
        return None

    tables: list[_Section] = []
    current: _Section | None = None
    for k, (line, cells) in enumerate(rows):
        if is_label[k] and (current is None or len(cells) == 1):
            continue
        if (current is not None and len(cells) < current.width) or get_filled_width(cells) > getattr(
            current, "width", 0
        ):
            current = None
        can_start = current is None or (
            current.data_row_count > 0 and (follows_break[k] or cells[1:] == current.rows[0][1][1:])
        )
        if can_start and (current is None or len(set(cells[1:])) > 2) and (width := find_body_width(k)):
            title = rows[k - 1][1][0] if k and is_label[k - 1] else ""
            tables.append(current := _Section(title, [(line, cells)], width))
        elif current is not None and not is_label[k]:
            current.rows.append((line, cells))
            current.data_row_count += len(numeric_columns[k]) > 1
    return [table for table in tables if table.data_row_count >= _MIN_DATA_ROWS]


def _is_followed_by_table(table: _Section, rows: list[Row]) -> bool:
    lengths = [len(cells) for line, cells in rows if line > table.rows[-1][0] and len(_get_numeric_columns(cells)) > 1]
    return len(lengths) > 2 and lengths[0] == lengths[1] == lengths[2] != table.width


def _is_isolated(table: _Section, rows: list[Row]) -> bool:
    """Return whether no other line could be a row of ``table``, such as one with a cell too few."""
    first_line, last_line = table.rows[0][0], table.rows[-1][0]
    numeric_count = max(len(_get_numeric_columns(cells)) for _, cells in table.rows[-_MAX_HEADER_ROWS:])
    return not any(
        len(_get_numeric_columns(cells)) >= (1 if line == last_line + 1 else max(2, numeric_count / 2))
        for line, cells in rows
        if not first_line <= line <= last_line
    )
