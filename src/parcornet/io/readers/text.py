"""Text streams: decompression, decoding, separator detection and splitting into rows."""

import csv
import heapq
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bs4 import UnicodeDammit
from xopen import xopen

from parcornet.errors import InputError, TooLargeError
from parcornet.io.layout.numbers import is_numeric_text
from parcornet.io.layout.sheet_layout import Row

SPACES = " "
_MAX_LINE_LENGTH = 32_000_000  # Enough for the 940,000 sites of a methylation array at full precision.
_MAX_EXPANSION_RATIO, _EXPANSION_CHECK_MIN_BYTES = 250, 2**29  # Text of mostly zero counts has a ratio of about 100.
_READ_AHEAD_BYTES = 2**19  # The most input that a decompressor may have buffered but not yet decoded.
_MAX_SECTIONED_CHARACTERS = 2**25
_DIGIT_RUN = re.compile(r"\d+")
_SEPARATORS = ("\t", ",", ";", "|", SPACES)


@contextmanager
def open_text(source: Path | bytes, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Decompress and decode. If ``encoding`` is None, it is detected from the first 8 MB."""
    with open_bytes(source) as stream:
        if encoding is None:
            head = stream.read(2**23)
            if b"\0" in head and b"\0\0\0\0" in head:  # The search for one byte is far faster.
                raise InputError("This is not a text table, nor any other format that parcornet reads.")
            complete_characters = head if len(head) < 2**23 else head.rstrip(bytes(range(128, 256)))
            encoding = UnicodeDammit(
                complete_characters or b" ", user_encodings=["utf-8", "windows-1252"]
            ).original_encoding
    with open_bytes(source) as stream:
        yield io.TextIOWrapper(stream, encoding)


@contextmanager
def open_bytes(source: Path | bytes) -> Iterator[IO[bytes]]:
    if isinstance(source, Path) and source.suffix.lower() == ".zip":
        with zipfile.ZipFile(source) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise InputError(f"The archive holds {len(names)} files. Unpack the one with the table.")
            yield archive.open(names[0])
    else:
        with open_raw(source) as raw_stream, xopen(raw_stream, "rb", threads=0) as stream:
            yield stream


def open_raw(source: Path | bytes) -> IO[bytes]:
    """Open without decompression."""
    return source.open("rb") if isinstance(source, Path) else io.BufferedReader(io.BytesIO(source))


def check_expansion_ratio(source: Path | bytes) -> None:
    """Raise for a decompression bomb. Output is discarded, and reading stops once the ratio is below the limit."""
    with open_raw(source) as raw_stream:
        if isinstance(source, Path) and zipfile.is_zipfile(source):  # This includes workbooks.
            size, compressed_size = (
                sum(member.file_size for member in zipfile.ZipFile(raw_stream).infolist()),
                source.stat().st_size,
            )
        else:
            stream, size, compressed_size = xopen(raw_stream, "rb", threads=0), 0, 0
            while _MAX_EXPANSION_RATIO * (compressed_size - _READ_AHEAD_BYTES) <= size <= max(
                _EXPANSION_CHECK_MIN_BYTES, _MAX_EXPANSION_RATIO * compressed_size
            ) and (block := stream.read(2**20)):
                size, compressed_size = size + len(block), raw_stream.tell()
    if size > max(_EXPANSION_CHECK_MIN_BYTES, _MAX_EXPANSION_RATIO * compressed_size):
        raise TooLargeError(
            f"It expands to over {_MAX_EXPANSION_RATIO} times its size, "
            f"and past {_EXPANSION_CHECK_MIN_BYTES // 2**20} MiB. "
            "If it really is a table, unpack it first, or save it in a sparse format."
        )


def read_line(stream: IO[str]) -> str:
    if len(line := stream.readline(_MAX_LINE_LENGTH)) == _MAX_LINE_LENGTH:
        raise TooLargeError(
            f"A line is longer than the limit of {_MAX_LINE_LENGTH:,} characters. Are its line breaks missing? "
            "A table so wide can be read with its variables in rows, or as .npy."
        )
    return line


def iter_lines(stream: IO[str]) -> Iterator[str]:
    return iter(lambda: read_line(stream), "")


def split_rows(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """Yield the non-empty rows, with whitespace stripped from each cell."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            cells = list(map(str.strip, cells))
            if any(cells):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"Line {line} cannot be split into cells ({error}). Is a quotation mark left open?") from None


def read_sectioned_rows(stream: IO[str], is_complete: bool) -> list[Row]:
    """Return the rows of a file that may be in sections. Unless ``is_complete``, a large file yields none."""
    lines, character_count = [], 0
    for line in iter_lines(stream):
        lines.append(line.removeprefix("\ufeff"))
        if (character_count := character_count + len(line)) > _MAX_SECTIONED_CHARACTERS and not is_complete:
            return []
    # The lines with the most digits are those of a table, whatever the other sections hold.
    table_lines = heapq.nlargest(12, lines, key=lambda line: len(_DIGIT_RUN.findall(line, 0, 4000)))
    return list(split_rows(lines, find_separator(table_lines)))


def find_separator(lines: list[str]) -> str:
    """Return the separator that gives the last lines a constant width and the largest fraction of numbers."""
    lines = [line for line in lines if line.strip(" \t\n,;|") and not line.startswith(("#", "!"))][-12:]
    has_long_lines = any(len(line) > 4000 for line in lines)

    def score_separator(separator: str) -> float:
        try:
            rows = [cells for _, cells in split_rows((line[:4000] for line in lines), separator)]
        except InputError:
            return -9.0
        width, modal_count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        if width < 2:
            return -2.0
        cells = [cell for row in rows for cell in row[:100] if cell]
        # Names often contain spaces, so a space must score far higher than any other separator.
        penalty = 0.51 * (separator == SPACES) + (0 if has_long_lines else 0.5 * (1 - modal_count / len(rows)))
        penalty += any(other in cell for cell in cells[:3] for other in "\t;") * (separator == ",") * 0.5
        penalty += any("\t" in cell for cell in cells) * (separator == "|")  # Lineages are joined by bars.
        return sum(map(is_numeric_text, cells)) / max(len(cells), 1) - penalty

    return max(_SEPARATORS, key=score_separator)
