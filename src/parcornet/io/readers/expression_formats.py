"""Expression formats with sample annotations above the table: GEO series matrices and GCT."""

import itertools
from dataclasses import replace
from typing import IO

import pandas as pd

from parcornet.errors import InputError
from parcornet.io.layout.sheet_layout import NoNumbersError
from parcornet.io.layout.table import Orientation, Table
from parcornet.io.layout.tabulate import to_table
from parcornet.io.options import ReadOptions
from parcornet.io.readers import delimited, text


def read_series_matrix(stream: IO[str], options: ReadOptions) -> Table:
    preamble = list(itertools.takewhile(lambda line: "!series_matrix_table_begin" not in line, text.iter_lines(stream)))
    try:
        sheet = delimited.parse_text(stream, True, options.decimal, first_line=len(preamble) + 3)
    except NoNumbersError:
        raise InputError(
            "The data table of this GEO series matrix is empty, as is usual for sequencing studies. "
            "Download the counts from the series' supplementary files instead."
        ) from None
    if "!series_matrix_table_end" not in sheet.comments:
        raise InputError(
            f"The file is truncated: it stops at line {sheet.line_numbers[-1]:,}, with no !series_matrix_table_end. "
            "Download it again."
        )
    sample_rows = text.split_rows(
        (line for line in preamble if line.lstrip('"').startswith("!Sample_")), sheet.separator
    )
    annotations = _parse_characteristics([cells for _, cells in sample_rows])
    column_annotations = {
        name: [cells.get(k, "") for k in range(len(sheet.header or ()))] for name, cells in annotations.items()
    }
    sheet = replace(sheet, column_annotations=column_annotations, label_columns={0})
    return to_table(sheet, options, Orientation("rows", "it is a GEO series matrix"))


def _parse_characteristics(rows: list[list[str]]) -> dict[str, dict[int, str]]:
    """Return each annotation's cells by column index. Characteristics are "name: value" cells, in any order."""
    annotations: dict[str, dict[int, str]] = {}
    for key, *cells in sorted(rows, key=lambda cells: "characteristics" not in cells[0]):
        key = key.removeprefix("!Sample_").removesuffix("_ch1")
        for column, cell in enumerate(cells, 1):
            name, colon, value = cell.partition(":")
            if not (colon and key.startswith("characteristics")):
                name, value = key, cell
            elif key.endswith("_ch2"):
                name = f"{name.strip()}_ch2"
            if value := value.strip():
                cells_by_column = annotations.setdefault(name.strip(), {})
                cells_by_column[column] = f"{cells_by_column[column]}; {value}" if column in cells_by_column else value
    return annotations


def read_gct(stream: IO[str], options: ReadOptions) -> Table:
    """Line 2 has the counts of genes and samples and, in version 1.3, of each one's annotations."""
    lines = (line for line in text.iter_lines(stream) if line.strip(" \t\n,;"))
    sizes = [int(size) for size in next(lines, "").translate(str.maketrans(',;"', "   ")).split() if size.isdigit()]
    if len(sizes) not in (2, 4):
        raise InputError("Line 2 of a GCT file must give its numbers of rows and columns.")
    n_genes, n_samples, n_gene_annotations, n_sample_annotations = (*sizes, 1, 0)[:4]
    header, sample_rows = next(lines, ""), list(itertools.islice(lines, n_sample_annotations))
    sheet = delimited.parse_text(
        stream, True, options.decimal, 3 + n_sample_annotations, 1 + n_gene_annotations, consumed_line=header
    )
    if (
        shape := (len(sheet.values), len(sheet.text_columns) + len(sheet.numeric_columns) - 1 - n_gene_annotations)
    ) != (n_genes, n_samples):
        raise InputError(
            f"Line 2 declares {n_genes:,} rows and {n_samples:,} samples, but there are {shape[0]:,} and {shape[1]:,}."
        )
    width = 1 + n_gene_annotations + n_samples
    column_annotations = {cells[0]: cells + [""] * width for _, cells in text.split_rows(sample_rows, sheet.separator)}
    # They are not row numbers.
    if sheet.header and not pd.Index(sheet.text_columns[0]).isin([str(k) for k in range(n_genes + 1)]).all():
        sheet.header[0] = "gene"
    sheet = replace(sheet, column_annotations=column_annotations, label_columns=set(range(1 + n_gene_annotations)))
    return to_table(sheet, options, Orientation("rows", "it is a GCT file"))
