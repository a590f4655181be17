"""Parquet, mostly without pandas, which holds four copies and spends as much on a column as on 1,000 values."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from parcornet.core import limits
from parcornet.io.layout.sheet import MAX_IDENTIFIER_COLUMNS, Sheet, from_frame
from parcornet.io.layout.table import Table
from parcornet.io.layout.tabulate import to_table
from parcornet.io.options import ReadOptions
from parcornet.io.readers.arrow_blocks import as_matrix

_BATCH_CELLS = 2**21
_NUMERIC_TYPES = pa.float64(), pa.float32(), pa.int64(), pa.int32()
_THRIFT_LIMITS = {"thrift_string_size_limit": 2**30, "thrift_container_size_limit": 2**24}


def read_parquet(path: Path, options: ReadOptions) -> Table:
    return to_table(_read_sheet(path), options)


def _read_sheet(path: Path) -> Sheet:
    """Read the contiguous numeric columns directly into the matrix, and the remaining columns through pandas."""
    from pyarrow.parquet import ParquetFile  # Slow to import.

    with ParquetFile(path, pre_buffer=False, **_THRIFT_LIMITS) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        names, (index, bulk_columns) = schema.names, _find_bulk_columns(schema)
        if not bulk_columns or not n_rows:
            return from_frame(file.read().to_pandas())
        other_columns = file.read(
            names[:MAX_IDENTIFIER_COLUMNS] + names[MAX_IDENTIFIER_COLUMNS + len(bulk_columns) :]
        ).to_pandas()
        sheet = from_frame(other_columns)
        bulk_start = (
            len(sheet.header or ())
            - other_columns.shape[1]
            + sum(name not in index for name in names[:MAX_IDENTIFIER_COLUMNS])
        )
        first, width = (
            int(np.searchsorted(sheet.numeric_columns, bulk_start)),
            len(sheet.numeric_columns) + len(bulk_columns),
        )
        limits.require_memory(8.0 * n_rows * width, "The table", "Save a part of it, or a sparse .h5ad.")
        columns, step = np.empty((width, n_rows)), max(_BATCH_CELLS // n_rows, 1)
        columns[:first], columns[first + len(bulk_columns) :] = sheet.values.T[:first], sheet.values.T[first:]
        for start in range(0, len(bulk_columns), step):
            part = file.read(bulk_columns[start : start + step], use_threads=False)
            columns[first + start :][: part.num_columns] = as_matrix(part).T

    def shift_index(k: int) -> int:
        return k + len(bulk_columns) * (k >= bulk_start)

    assert sheet.header is not None
    return replace(
        sheet,
        header=sheet.header[:bulk_start] + bulk_columns + sheet.header[bulk_start:],
        text_columns={shift_index(k): cells for k, cells in sheet.text_columns.items()},
        numeric_columns=sorted(
            [*map(shift_index, sheet.numeric_columns), *range(bulk_start, bulk_start + len(bulk_columns))]
        ),
        values=columns.T,
        label_columns=set(map(shift_index, sheet.label_columns)),
    )


def _find_bulk_columns(schema: pa.Schema) -> tuple[list[str], list[str]]:
    """Return the columns of the pandas index, and the contiguous numeric ones after the possible identifiers."""
    metadata, names = schema.pandas_metadata or {}, schema.names
    index = metadata.get("index_columns", [])
    has_text_names = all(level["pandas_type"] in ("unicode", "string") for level in metadata.get("column_indexes", []))
    if not has_text_names or len(metadata.get("column_indexes", [])) > 1 or len(set(names)) < len(names):
        return index, []
    fields = (schema.field(k) for k in range(MAX_IDENTIFIER_COLUMNS, len(names)))
    numeric_fields = takewhile(lambda field: field.type in _NUMERIC_TYPES and field.name not in index, fields)
    return index, [field.name for field in numeric_fields]
