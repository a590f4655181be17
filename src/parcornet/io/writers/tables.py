"""The CSV files of a result. Given its schema, a column of any common dtype is read back unchanged."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from parcornet.compute import threads

# A spreadsheet evaluates a cell with this prefix as a formula, unless an apostrophe escapes it.
_FORMULA_PREFIX = r"^(\s*[=+\-@]|['\t\r])"
_BATCH_ROWS = 10_000

Schema = dict[str, dict[str, Any]]
"""Each column's pandas ``type``, and for a categorical one its ``levels`` and whether they are ``ordered``."""


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe with which ``write_csv`` escapes a formula."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA_PREFIX, cell[1:]) else cell


def as_text(column: pd.Series) -> pd.Series:
    """Missing values stay missing."""
    return column.astype("string[pyarrow]")


def as_arrow(column: pd.Series) -> pa.Array:
    """Keep numeric and boolean dtypes, and convert any other to text."""
    array = pa.array(column if column.dtype.kind in "biuf" else as_text(column), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def build_schema(table: pd.DataFrame) -> Schema:
    def describe_dtype(dtype: Any) -> dict[str, Any]:
        if not isinstance(dtype, pd.CategoricalDtype):
            return {"type": str(dtype)}
        levels = as_text(dtype.categories.to_series()).tolist()
        return {"type": str(dtype.categories.dtype), "levels": levels, "ordered": bool(dtype.ordered)}

    return {str(name): describe_dtype(dtype) for name, dtype in table.dtypes.items()}


def write_csv(table: pd.DataFrame, path: Path) -> None:
    def escape_formulas(array: pa.Array) -> pa.Array:
        return (
            pc.replace_substring_regex(array, _FORMULA_PREFIX, r"'\1")
            if pa.types.is_large_string(array.type)
            else array
        )

    names = escape_formulas(pa.array(map(str, table.columns), pa.large_string())).to_pylist()
    with path.open("wb") as stream:
        stream.write(pd.DataFrame(columns=names).to_csv(index=False, lineterminator="\n").encode())
        cells = pa.table([escape_formulas(as_arrow(column)) for _, column in table.items()], names)
        for text in threads.parallel_imap(_format_rows, cells.to_batches(_BATCH_ROWS)):
            stream.write(text)


def _format_rows(rows: pa.RecordBatch) -> pa.Buffer:
    csv.write_csv(rows, text := pa.BufferOutputStream(), csv.WriteOptions(include_header=False))
    return text.getvalue()


def read_csv(path: Path, schema: Schema) -> pd.DataFrame:
    """The dtype of a column that ``schema`` lacks, because a user added it to the file, is inferred."""
    parse_options = csv.ParseOptions(newlines_in_values=True)
    with path.open("rb") as stream:
        header = stream.readline(2**16)
    if len(schema) > 1 and b"," not in header and (separator := re.search(b"[;\t]", header)):
        raise ValueError(
            f"{path.name} is separated by {separator[0].decode()!r} instead of commas, as a spreadsheet may save it. "
            "Save it with commas and decimal points, or fit again"
        )
    with csv.open_csv(path, parse_options=parse_options) as reader:
        names = {escaped_name: escaped_name.removeprefix("'") for escaped_name in reader.schema.names}
    types = {escaped_name: _get_arrow_type(schema[name]) for escaped_name, name in names.items() if name in schema}
    convert_options = csv.ConvertOptions(
        column_types=types, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    table = csv.read_csv(path, parse_options=parse_options, convert_options=convert_options)
    return pd.DataFrame(
        {name: _to_series(table[escaped_name], schema.get(name)) for escaped_name, name in names.items()}
    )


def _get_arrow_type(column_schema: dict[str, Any]) -> pa.DataType:
    kind = "O" if "levels" in column_schema else _get_dtype(column_schema).kind
    return {"b": pa.bool_(), "i": pa.int64(), "u": pa.uint64(), "f": pa.float64()}.get(kind, pa.string())


def _get_dtype(column_schema: dict[str, Any]) -> Any:
    """Text gets the default string dtype, which differs between pandas 2 and 3."""
    is_text = column_schema["type"] in ("object", "str")
    return pd.Series([""]).dtype if is_text else pd.api.types.pandas_dtype(column_schema["type"])


def _to_series(array: pa.ChunkedArray, column_schema: dict[str, Any] | None) -> pd.Series:
    if pa.types.is_string(array.type):
        array = pc.replace_substring_regex(array, "^'", "")
    column = array.to_pandas(integer_object_nulls=column_schema is not None)
    if column_schema is None:
        return column
    if "levels" in column_schema:
        levels, codes = pd.Index(column_schema["levels"]), pd.Index(column_schema["levels"]).get_indexer(column)
        levels = levels == "True" if column_schema["type"] == "bool" else levels.astype(_get_dtype(column_schema))
        return pd.Series(pd.Categorical.from_codes(codes, levels, column_schema["ordered"]))
    return column.astype(_get_dtype(column_schema))


def write_matrix(frame: pd.DataFrame, path: Path) -> None:
    """Write samples in rows, as float32. Arrow formats each row as one array, which is fast for any column count."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        frame.iloc[:0].to_csv(stream, lineterminator="\n")
        for name, row in zip(frame.index, frame.to_numpy(), strict=True):
            cells = pa.ListArray.from_arrays([0, len(row)], pa.array(row.astype("float32")).cast(pa.string()))
            stream.write(f"{name},{pc.binary_join(cells, ',')[0]}\n")
