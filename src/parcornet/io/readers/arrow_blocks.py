"""The fast path for blocks of lines whose numbers need no cleaning, through Arrow's CSV reader.

Both parsers return the text columns and the numeric matrix, with one row for each line, or None for any other block.
"""

import numpy as np
import pyarrow as pa
from pyarrow import csv

from parcornet.compute.arrays import Array
from parcornet.io.layout.numbers import MISSING

_NULL_VALUES = sorted(
    {change_case(marker) for marker in MISSING for change_case in (str.lower, str.upper, str.title)} | {"NaN"}
)

ParsedBlock = tuple[list[list[str]], Array] | None


def parse_narrow_block(data: bytes, separator: str, decimal: str, width: int, text_columns: list[int]) -> ParsedBlock:
    types = {str(k): pa.string() if k in text_columns else pa.float64() for k in range(width)}
    table = _read_csv(data, types, csv.ParseOptions(delimiter=separator, ignore_empty_lines=False), decimal)
    if table is None or len(table) == 0:
        return None
    texts = [[cell.strip() for cell in table[k].to_pylist()] for k in text_columns]
    if any('"' in cell or "\n" in cell for column in texts for cell in column):
        return None
    return texts, as_matrix(table.drop_columns([str(k) for k in text_columns]))


def as_matrix(numbers: pa.Table) -> Array:
    return numbers.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True, row_major=False).to_numpy()


def parse_wide_block(data: bytes, separator: str, decimal: str, width: int, text_columns: list[int]) -> ParsedBlock:
    """Arrow is slow with thousands of columns, so the numbers after each line's labels are parsed as one column."""
    label_count, separator_byte = len(text_columns), ord(separator)
    rows = [line.split(separator.encode(), label_count) for line in data.splitlines(keepends=True)]
    if text_columns[-1] != label_count - 1 or any(len(row) <= label_count for row in rows):
        return None
    texts = [[_strip_quotes(row[k].decode().strip()) for row in rows] for k in text_columns]
    numeric_parts = [np.frombuffer(row[-1], np.uint8) for row in rows]
    if any('"' in cell for column in texts for cell in column):
        return None
    if any(np.count_nonzero(part == separator_byte) != width - label_count - 1 for part in numeric_parts):
        return None
    column = np.concatenate(numeric_parts)
    column += (column == separator_byte) * np.uint8((ord("\n") - separator_byte) % 256)
    table = _read_csv(
        column,
        {"0": pa.float64()},
        csv.ParseOptions(delimiter="\x1f", quote_char=False, ignore_empty_lines=False),
        decimal,
    )
    if table is None or len(table) != len(rows) * (width - label_count):
        return None
    return texts, table[0].to_numpy().reshape(len(rows), -1)


def _strip_quotes(cell: str) -> str:
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _read_csv(
    data: bytes | Array, types: dict[str, pa.DataType], parse_options: csv.ParseOptions, decimal: str
) -> pa.Table | None:
    read_options = csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(data) + 1)
    convert_options = csv.ConvertOptions(column_types=types, null_values=_NULL_VALUES, decimal_point=decimal)
    try:
        return csv.read_csv(pa.py_buffer(data), read_options, parse_options, convert_options)
    except pa.ArrowInvalid:
        return None
