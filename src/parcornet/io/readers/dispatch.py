"""Selection of the reader for a file, and conversion of its failures to ``InputError``."""

import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from parcornet.errors import InputError, TooLargeError
from parcornet.io.layout.sections import select_table
from parcornet.io.layout.sheet import Sheet
from parcornet.io.layout.sheet_layout import Row
from parcornet.io.layout.table import Table
from parcornet.io.layout.tabulate import to_table
from parcornet.io.options import ReadOptions
from parcornet.io.readers import (
    count_formats,
    delimited,
    expression_formats,
    matrix_market,
    parquet,
    r_data,
    text,
    typed_formats,
    workbooks,
)

Source = str | PathLike[str]


@contextmanager
def open_source(path: Source) -> Iterator[Path | bytes]:
    """Yield a file's path, or the bytes of standard input. Errors become InputErrors that start with its name."""
    name = "Standard input" if str(path) == "-" else str(path)
    try:
        source = sys.stdin.buffer.read() if str(path) == "-" else Path(path).expanduser()
        if isinstance(source, Path) and source.is_dir():
            source = matrix_market.find_matrix(source)
        text.check_expansion_ratio(source)
        yield source
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{name}: its text cannot be decoded ({error}). Give --encoding, or save it as UTF-8."
        ) from None
    except MemoryError:
        raise TooLargeError(
            f"{name}: the table does not fit in memory. Save a part of it, or a sparse .h5ad."
        ) from None
    except Exception as error:  # Each format's library raises its own exception types for a corrupt file.
        raise InputError(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _read_workbook(path: Path, options: ReadOptions) -> Table:
    rows = workbooks.read_rows(path, options)
    return _read_sections(lambda: delimited.parse_rows(rows, options.header, options.decimal), lambda: rows, options)


def _read_sections(parse_file: Callable[[], Sheet], read_rows: Callable[[], list[Row]], options: ReadOptions) -> Table:
    """Parse the file as one table. The slow search for sections runs only if that fails or meets a second header."""
    sheet, failure = None, None
    try:
        sheet = parse_file() if options.table is None else None
    except TooLargeError:
        raise
    except InputError as error:
        failure = error
    if (sheet is None or sheet.has_inner_header) and (rows := select_table(read_rows(), options, sheet is None)):
        sheet = delimited.parse_rows(rows, options.header, options.decimal)
    if sheet is None:
        assert failure is not None
        raise failure
    return to_table(sheet, options)


_READERS: dict[str, Callable[[Path, ReadOptions], Table]] = {
    **dict.fromkeys(workbooks.SUFFIXES, _read_workbook),
    **dict.fromkeys((".parquet", ".pq"), parquet.read_parquet),
    ".npy": typed_formats.read_npy,
    **dict.fromkeys((".sav", ".zsav"), typed_formats.read_spss),
    ".dta": typed_formats.read_stata,
    **dict.fromkeys((".rds", ".rdata", ".rda"), r_data.read_r_data),
    ".h5ad": count_formats.read_h5ad,
    ".h5": count_formats.read_10x_h5,
    ".mtx": matrix_market.read_matrix_market,
    ".biom": count_formats.read_biom,
}


def read_source(source: Path | bytes, options: ReadOptions) -> Table:
    if isinstance(source, Path):
        suffix = Path(source.name.lower().removesuffix(".gz")).suffix
        if suffix in _READERS:
            # For old file versions, and for repeated names, which are reported later.
            with warnings.catch_warnings(action="ignore"), _decompress_file(source, suffix) as path:
                return _READERS[suffix](path, options)
        if suffix in (".mat", ".loom", ".sas7bdat"):
            raise InputError(f"parcornet does not read {suffix} files. Save the table as CSV, Parquet or .h5ad.")
    with text.open_text(source, options.encoding) as stream:
        first_line = next((line for line in text.iter_lines(stream) if line.strip()), "").lstrip('\ufeff"')
        encoding = stream.encoding
        if first_line.startswith(("!Series_", "!Sample_", "!series_matrix")):
            return expression_formats.read_series_matrix(stream, options)
        if first_line.startswith(("#1.2", "#1.3")):
            return expression_formats.read_gct(stream, options)
        if first_line.startswith("%%MatrixMarket"):
            raise InputError("This is a Matrix Market file. Give it a name that ends in .mtx or .mtx.gz.")

    def parse_file() -> Sheet:
        with text.open_text(source, encoding) as stream:
            return delimited.parse_text(stream, options.header, options.decimal)

    def read_rows() -> list[Row]:
        with text.open_text(source, encoding) as stream:
            return text.read_sectioned_rows(stream, is_complete=options.table is not None)

    return _read_sections(parse_file, read_rows, options)


@contextmanager
def _decompress_file(path: Path, suffix: str) -> Iterator[Path]:
    """The libraries for binary formats need a file in which they can seek. Matrix Market needs its directory."""
    if path.suffix.lower() != ".gz" or suffix == ".mtx":
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        with text.open_bytes(path) as stream, (copy := Path(directory, path.stem)).open("wb") as output:
            shutil.copyfileobj(stream, output)
        yield copy
