"""Parsing of delimited text, or a workbook's rows, into a ``Sheet``, one block at a time."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, NamedTuple

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core import limits
from parcornet.errors import InputError, TooLargeError
from parcornet.io.layout import numbers
from parcornet.io.layout.numbers import is_numeric_text
from parcornet.io.layout.sections import is_header_like
from parcornet.io.layout.sheet import Sheet
from parcornet.io.layout.sheet_layout import Row, SheetLayout, get_filled_width, infer_layout
from parcornet.io.readers import arrow_blocks, text

_INSPECTED_ROWS = 60
_BLOCK_CHARACTERS = 2**22
_MAX_NARROW_COLUMNS = 1000
_BYTES_PER_TEXT = 60
_GROWTH_FACTOR = 8
_MAX_PARSER_THREADS = 4  # One thread reads the file, and cannot supply more parsers than this.


class _Block(NamedTuple):
    line_numbers: list[int]
    texts: list[list[str]]
    values: Array
    text_cells: list[tuple[int, int, str]]
    comments: list[str]
    has_inner_header: bool = False


def parse_rows(rows: list[Row], header: bool | None, decimal: str | None) -> Sheet:
    layout = infer_layout(rows[:200], ",", header, decimal, 1)
    body = [row for row in rows if row[0] >= layout.first_line]
    step = max(1, 200_000 // layout.width)
    return _concatenate_blocks(
        layout, (_parse_row_block(layout, body[start : start + step]) for start in range(0, len(body), step))
    )


def parse_text(
    stream: IO[str],
    header: bool | None,
    decimal: str | None,
    first_line: int = 1,
    label_count: int = 1,
    consumed_line: str = "",
) -> Sheet:
    """``first_line`` is the number of the first line. Pass that line as ``consumed_line`` if it was already read.

    The first ``label_count`` columns are not parsed as numbers.
    """
    head = [consumed_line] * bool(consumed_line) + _read_head(stream)
    if len(head) == 1 and len(head[0]) > _BLOCK_CHARACTERS:
        raise InputError("The whole file is one line. Are its line breaks missing?")
    separator = text.find_separator(head)
    layout = infer_layout(list(text.split_rows(head, separator, first_line)), separator, header, decimal, label_count)

    def iter_blocks() -> Iterator[tuple[bytes, int]]:
        line, lines = layout.first_line, "".join(head[layout.first_line - first_line :])
        while lines:
            yield (data := lines.encode()), line
            line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            lines = stream.read(_BLOCK_CHARACTERS) + text.read_line(stream)
            lines += "".join(_iter_quoted_lines(lines, stream))

    parsed = threads.parallel_imap(
        lambda block: _parse_text_block(layout, separator, *block), iter_blocks(), _MAX_PARSER_THREADS
    )
    return replace(_concatenate_blocks(layout, parsed), separator=separator)


def _read_head(stream: IO[str]) -> list[str]:
    """Return any preamble, and enough rows to infer the layout."""
    lines: list[str] = []
    rows = characters = 0
    while rows < _INSPECTED_ROWS and (rows < 5 or characters < 2**19) and (line := text.read_line(stream)):
        lines.append(line if lines else line.removeprefix("\ufeff"))
        if "\0" in line:
            raise InputError("This is not a text table, nor any other format that parcornet reads.")
        if line.strip(" \t\n,;") and not line.startswith(("#", "!")):
            rows, characters = rows + 1, characters + len(line)
    return [*lines, *_iter_quoted_lines("".join(lines), stream)]


def _iter_quoted_lines(prefix: str, stream: IO[str]) -> Iterator[str]:
    """Yield lines until the quotes balance. A quoted cell may contain line breaks, and a block must not split it."""
    quote_count = prefix.count('"') if '"' in prefix else 0
    for _ in range(100):
        if quote_count % 2 == 0 or not (line := text.read_line(stream)):
            break
        quote_count += line.count('"')
        yield line


def _parse_text_block(layout: SheetLayout, separator: str, data: bytes, first_line: int) -> _Block:
    """Try Arrow first. The slower fallback parses cell by cell, and locates any error."""
    parse = arrow_blocks.parse_wide_block if layout.width > _MAX_NARROW_COLUMNS else arrow_blocks.parse_narrow_block
    if layout.numeric_columns and (parsed := parse(data, separator, layout.decimal, layout.width, layout.text_columns)):
        texts, values = parsed
        if all(cell and cell[0] not in "#!" for cell in texts[0]):
            return _Block(list(range(first_line, first_line + len(values))), texts, values, [], [])
    return _parse_row_block(layout, text.split_rows(io.StringIO(data.decode()), separator, first_line))


def _parse_row_block(layout: SheetLayout, rows: Iterable[Row]) -> _Block:
    line_numbers: list[int] = []
    data_rows: list[list[str]] = []
    comments, has_inner_header = [], False
    for line, cells in rows:
        is_single_label = get_filled_width(cells) == 1 and not is_numeric_text(cells[0]) and layout.width > 2
        is_comment = cells[0].startswith(("#", "!")) and (
            len(cells) < layout.width or not any(map(is_numeric_text, cells[1:]))
        )
        if is_comment or (is_single_label and len(cells) == 1):
            comments.append(cells[0])
            continue
        if layout.has_final_list and len(cells) > layout.width:
            cells = [*cells[: layout.width - 1], " ".join(cells[layout.width - 1 :]).strip()]
        if layout.is_trimmed:
            cells = cells + [""] * (layout.width - len(cells))
        if get_filled_width(cells) > layout.width or len(cells) < layout.width:
            raise InputError(f"Line {line} has {len(cells):,} cells, where the table has {layout.width:,} columns.")
        follows_break = not line_numbers or line > line_numbers[-1] + 1 or not any(data_rows[-1][1:])
        repeats_header = layout.header is not None and cells[1 : layout.width] == layout.header[1:]
        has_inner_header |= repeats_header or (follows_break and line > layout.first_line and is_header_like(cells))
        line_numbers.append(line)
        data_rows.append(cells)
    numeric_cells = [cells[k] for cells in data_rows for k in layout.numeric_columns]
    values, is_text = numbers.parse_cells(numeric_cells, layout.decimal)
    text_cells = [(*divmod(int(k), len(layout.numeric_columns)), numeric_cells[k]) for k in np.flatnonzero(is_text)]
    texts = [[cells[k] for cells in data_rows] for k in layout.text_columns]
    values = values.reshape(len(data_rows), len(layout.numeric_columns))
    return _Block(line_numbers, texts, values, text_cells, comments, has_inner_header)


def _concatenate_blocks(layout: SheetLayout, blocks: Iterable[_Block]) -> Sheet:
    texts: list[list[str]] = [[] for _ in layout.text_columns]
    line_numbers: list[int] = []
    text_cells: list[tuple[int, int, str]] = []
    column_count, available_bytes = len(layout.numeric_columns), limits.get_available_memory()
    values, comments, has_inner_header = np.empty((0, column_count)), [], False
    # Allow for two copies, since any use of the values makes a second one.
    row_bytes = 2 * 8 * column_count + _BYTES_PER_TEXT * (1 + len(layout.text_columns))
    for block in blocks:
        if len(line_numbers) * row_bytes > available_bytes:
            raise TooLargeError(
                f"The table does not fit in the {available_bytes / 2**30:.1f} GiB of memory that is free, which its "
                f"first {len(line_numbers):,} rows fill. Save a part of it, or a sparse .h5ad."
            )
        comments += block.comments
        has_inner_header |= block.has_inner_header
        text_cells += [(len(line_numbers) + row, column, cell) for row, column, cell in block.text_cells]
        start, stop = len(line_numbers), len(line_numbers) + len(block.line_numbers)
        # Unfilled rows use no physical memory. Concatenating the blocks at the end would need two copies.
        if stop > len(values):
            max_rows = available_bytes // (2 * 8 * max(column_count, 1))
            filled, values = values[:start], np.empty((max(stop, min(_GROWTH_FACTOR * stop, max_rows)), column_count))
            values[:start] = filled
            del filled
        values[start:stop] = block.values
        line_numbers += block.line_numbers
        for column, part in zip(texts, block.texts, strict=True):
            column += part
    texts_by_column = dict(zip(layout.text_columns, texts, strict=True))
    values.resize(len(line_numbers), column_count, refcheck=False)
    return Sheet(
        layout.header,
        texts_by_column,
        layout.numeric_columns,
        values,
        np.array(line_numbers),
        text_cells,
        layout.decimal,
        column_annotations=layout.column_annotations,
        comments=comments,
        label_columns=set(range(layout.label_count)),
        has_inner_header=has_inner_header,
    )
