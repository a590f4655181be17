"""The small tables that accompany the data: annotations, edge lists and lists of names."""

import re
import statistics
from pathlib import Path

import pandas as pd

from parcornet.errors import InputError
from parcornet.io.layout import labels, numbers, patterns
from parcornet.io.layout.annotations import infer_dtypes
from parcornet.io.layout.patterns import match_names
from parcornet.io.options import ReadOptions
from parcornet.io.readers import text, workbooks
from parcornet.io.readers.dispatch import Source, open_source
from parcornet.io.writers import tables

_COMMENT_PREFIX = re.compile(r"#($|[\s#]|q2:)")  # "#q2:" starts QIIME 2's row of types.
_ENDPOINT_HEADINGS = [
    ("source", "target"), ("from", "to"), ("tf", "target"), ("regulator", "target"),
    *((stem + a, stem + b) for stem in ("gene", "node", "protein", "var", "variable") for a, b in ("12", "ab")),
]  # fmt: skip


def _read_rows(path: Source) -> list[list[str]]:
    """Return the unparsed cells of the non-empty rows, with the formula escapes of saved results removed."""
    with open_source(path) as source:
        if isinstance(source, Path) and source.suffix.lower() in workbooks.SUFFIXES:
            rows = workbooks.read_rows(source, ReadOptions())
        else:
            with text.open_text(source, None) as stream:
                lines = [line.removeprefix("\ufeff") for line in text.iter_lines(stream)]
            rows = list(text.split_rows(lines, text.find_separator(lines[:60])))
        if all(_COMMENT_PREFIX.match(cells[0]) for _, cells in rows):
            raise InputError("The file is empty.")
    return [list(map(tables.unescape_formula, cells)) for _, cells in rows]


def _remove_comments(rows: list[list[str]]) -> list[list[str]]:
    """A name or a header may also start with #. Its row has the usual width, and no sentence follows the #."""
    uncommented_rows = [row for row in rows if not row[0].startswith("#")]
    widths, names = (
        set(map(len, uncommented_rows or rows)),
        {cell for row in uncommented_rows for cell in row[:2] if cell[:1].isalpha()},
    )

    def is_table_row(row: list[str]) -> bool:
        return len(row) in widths and any(row[1:]) and (row[1] in names or not _COMMENT_PREFIX.match(row[0]))

    return [row for row in rows if not row[0].startswith("#") or is_table_row(row)]


def read_annotation_text(path: Source) -> pd.DataFrame:
    """Return every cell as text, indexed by the column that most likely names the rows."""
    cells = _remove_comments(_read_rows(path)) or [[""]]
    median_width = statistics.median_low(sum(map(bool, row[1:])) for row in cells)
    is_complete = (
        sum(map(bool, row[1:])) >= max(median_width - (len(row) < len(cells[-1])), min(median_width, 1))
        for row in cells
    )
    header, *rows = cells[list(is_complete).index(True) :]
    # Drop a row of units, which has no name, and a final row of totals.
    rows = [row for row in rows if row[0] or any(map(numbers.is_numeric_text, row))]
    rows = rows[:-1] if rows and match_names(rows[-1][:1], patterns.SUMMARIES)[0] else rows
    header = ["", *header] if rows and len(header) == len(rows[0]) - 1 else [header[0].removeprefix("#"), *header[1:]]
    if ragged := [row for row in rows if len(row) < len(header) or any(row[len(header) :])]:
        raise InputError(
            f"{path}: the row of {ragged[0][0]!r} has {len(ragged[0])} cells, and the header {len(header)}."
        )
    frame = pd.DataFrame([row[: len(header)] for row in rows], columns=header, dtype=object)
    sample_columns = (
        k for k, name in enumerate(header) if labels.classify_heading(name) < 0 and name.lower() not in ("time", "date")
    )
    name_column = next((k for k in sample_columns if frame.iloc[:, k].is_unique), 0)
    if not labels.is_identifier_heading(header[name_column]) and _has_fractions(frame.iloc[:, 0].tolist()):
        has_units = not any(numbers.is_numeric_text(cell) or numbers.is_missing(cell) for cell in rows[0])
        return frame.loc[int(has_units) :, frame.columns != ""].reset_index(drop=True)  # The rows have no names.
    annotations = frame.iloc[:, [k for k, name in enumerate(header) if k != name_column and name]]
    return annotations.set_axis(pd.Index(frame.iloc[:, name_column]))


def _has_fractions(cells: list[str]) -> bool:
    """Return whether most cells are numbers, and some of those are not integers."""
    numeric_cells = list(filter(numbers.is_numeric_text, cells))
    return 2 * len(numeric_cells) > len(cells) and bool(match_names(numeric_cells, r".*[.,]\d*[1-9].*").any())


def read_annotations(path: Source) -> pd.DataFrame:
    """Read annotations of the samples, such as covariates or survival.

    Parameters
    ----------
    path : path
        Delimited text or a workbook, with a header and a row for each sample.

    Returns
    -------
    pandas.DataFrame
        Indexed by the column that names the samples, or else the first, or by row number if that holds fractions. If
        another column turns out to hold the data's sample names, ``fit`` joins on that one.
        A column is numeric if all its cells are numbers, and otherwise text.

    Examples
    --------
    >>> import pathlib, tempfile, parcornet
    >>> path = pathlib.Path(tempfile.mkdtemp(), "samples.csv")
    >>> _ = path.write_text("age,sample,site\\n61,s1,Leeds\\n47,s2,York\\n")
    >>> parcornet.read_annotations(path).loc["s2"].to_dict()
    {'age': 47, 'site': 'York'}
    """
    return infer_dtypes(read_annotation_text(path))


def read_edges(path: Source) -> pd.DataFrame:
    """Read an edge list, such as a prior, a known network or a result's edges.csv.

    Parameters
    ----------
    path : path
        Delimited text or a workbook with two names on each line, and perhaps more columns. A header is optional.

    Returns
    -------
    pandas.DataFrame
        ``source``, ``target`` and the other columns, in lower case. Without a header, a third column is ``value``.

    Examples
    --------
    >>> import pathlib, tempfile, parcornet
    >>> path = pathlib.Path(tempfile.mkdtemp(), "known.txt")
    >>> _ = path.write_text("TP53 MDM2 0.5\\nMYC MAX 2\\n")
    >>> parcornet.read_edges(path)
      source target  value
    0   TP53   MDM2    0.5
    1    MYC    MAX    2.0
    """
    header, rows = _split_edge_header(_remove_comments(_read_rows(path)))
    frame = pd.DataFrame([(row + [""] * len(header))[: len(header)] for row in rows], columns=header, dtype=object)
    frame = frame.loc[:, ~frame.columns.duplicated() & (frame.columns != "")]
    endpoints = frame[["source", "target"]]
    # Drop a row of units, which has no names, and a row of totals, which has no target.
    is_total = match_names(endpoints["source"].tolist(), patterns.SUMMARIES) & (endpoints["target"] == "")
    frame = frame[(endpoints != "").any(axis=1) & ~is_total].reset_index(drop=True)
    if len(incomplete := frame[(frame["source"] == "") | (frame["target"] == "")]):
        name = incomplete["source"].iloc[0] or incomplete["target"].iloc[0]
        raise InputError(f"{path}: each line of an edge list needs two names, but one has only {name!r}.")
    return frame[["source", "target"]].join(infer_dtypes(frame.drop(columns=["source", "target"])))


def _split_edge_header(rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """Return the column names and the rows of edges. Lines are skipped as a title only above a header."""
    for k, row in enumerate(rows[:10]):
        header, later_rows = [cell.lower().removeprefix("#").replace(" ", "_") for cell in row], rows[k + 1 :]
        keys = [re.sub(r"[_.-]", "", name) for name in header]
        endpoints = next(
            ([keys.index(endpoint) for endpoint in pair] for pair in _ENDPOINT_HEADINGS if set(pair) <= set(keys)), None
        )
        if endpoints is None and k == 0 and len(row) > 2 and row[2][:1].isalpha() and not numbers.is_missing(row[2]):
            endpoints = (
                [0, 1]
                if later_rows
                and all(len(later_row) > 2 and numbers.is_numeric_text(later_row[2]) for later_row in later_rows[:20])
                else None
            )
        # Variables may also be named gene1 and gene2.
        if endpoints and (
            keys[endpoints[0]] == "source"
            or not any(row[endpoint] in later_row for later_row in later_rows for endpoint in endpoints)
        ):
            header[endpoints[0]], header[endpoints[1]] = "source", "target"
            return header, later_rows
    return ["source", "target", "value"][: max(2, *map(len, rows))], rows


def read_names(path: Source) -> list[str]:
    """Read names, one on each line."""
    with open_source(path) as source, text.open_text(source, None) as stream:
        lines = [line.strip(" \t\n\ufeff,;").strip('"') for line in text.iter_lines(stream)]
    names = [tables.unescape_formula(line) for line in lines if line and not line.startswith("#")]
    return names[1:] if names and labels.classify_heading(names[0]) > 0 else names
