"""The options that select the input: the file, its samples and variables, and the covariates."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from parcornet.cli.arguments import COMMON, READING, create_option, drop_unset_options, parse_names
from parcornet.cli.console import print_message
from parcornet.errors import InputError, format_count, format_names

if TYPE_CHECKING:
    import pandas as pd

    from parcornet.core.dataset import Dataset

DataFile = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, Excel, Parquet, .h5ad, 10x, BIOM, GCT, GEO, SPSS, Stata, R or .npy; - for standard input.",
        show_default=False,
    ),
]


@dataclass
class InputOptions:
    variables: Annotated[
        Literal["columns", "rows"] | None,
        create_option(COMMON, "Where the variables are: columns or rows.", metavar="WHERE"),
    ] = None
    include: Annotated[
        list[str] | None, create_option(READING, "Only these variables: A,B,C or a file.", metavar="NAMES")
    ] = None
    exclude: Annotated[list[str] | None, create_option(READING, "Not these variables or samples.", metavar="NAMES")] = (
        None
    )
    samples: Annotated[Path | None, create_option(COMMON, "A table of sample annotations.", metavar="FILE")] = None
    where: Annotated[
        list[str] | None, create_option(COMMON, "Only these samples; != leaves out.", metavar="COLUMN=VALUE")
    ] = None
    long: Annotated[
        str | None, create_option(READING, "Pivot a long table by SAMPLE,VARIABLE,VALUE.", metavar="COLUMNS")
    ] = None
    repeated: Annotated[
        Literal["most-variable", "mean", "error"] | None,
        create_option(READING, "Repeated names: most-variable, mean or error.", metavar="HOW"),
    ] = None
    sheet: Annotated[str | None, create_option(READING, "The workbook's sheet, or the R object.", metavar="NAME")] = (
        None
    )
    table: Annotated[int | None, create_option(READING, "Which of several stacked tables.", metavar="N")] = None
    measure: Annotated[
        str | None, create_option(READING, "Which of each sample's columns, or all.", metavar="NAME")
    ] = None
    restore: Annotated[
        list[str] | None, create_option(READING, "Read these as data, though set aside.", metavar="NAMES")
    ] = None
    layer: Annotated[
        str | None, create_option(READING, "The .h5ad layer, raw or X; the 10x feature type.", metavar="NAME")
    ] = None
    header: Annotated[
        Literal["yes", "no"] | None, create_option(READING, "Whether row 1 holds names.", metavar="yes|no")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, create_option(READING, "The decimal mark.", metavar=".|,")] = None
    encoding: Annotated[str | None, create_option(READING, "If not UTF-8, UTF-16 or Windows-1252.", metavar="NAME")] = (
        None
    )
    covariance: Annotated[
        int | None, create_option(READING, "DATA is a covariance matrix of N samples.", metavar="N")
    ] = None
    covariates: Annotated[
        list[str] | None, create_option(COMMON, "Regress out these columns, or all of a table's.", metavar="NAMES")
    ] = None

    def read_input(self, path: str, annotations: list[str], prefers_counts: bool) -> tuple["Dataset", list[Any] | None]:
        """Return the table and the covariates for ``fit``. ``annotations`` names columns that are not variables."""
        from parcornet.io.excluded_variables import exclude_artifacts
        from parcornet.io.loading import load_dataset
        from parcornet.io.options import ReadOptions
        from parcornet.io.readers.metadata import read_annotation_text

        if self.covariance is not None and (
            self.covariates or self.include or self.exclude or self.where or self.samples
        ):
            raise InputError(
                "--covariance takes the matrix as it is, with no covariates or choice of samples or variables."
            )
        files = [item for item in self.covariates or () if os.path.isfile(item)]
        columns = parse_names([item for item in self.covariates or () if item not in files])
        covariate_tables = [read_annotation_text(file) for file in files]
        variables = self.variables or ("columns" if self.covariance else None)
        header = None if self.header is None else self.header == "yes"
        long = self.long and parse_names([self.long])
        is_h5ad = path.lower().endswith(".h5ad")
        layer = self.layer or ("X" if is_h5ad and not prefers_counts else None)
        table = load_dataset(
            path,
            ReadOptions(
                variables,
                header,
                self.decimal,
                self.encoding,
                self.sheet,
                layer,
                long,
                **drop_unset_options(repeated=self.repeated),
                table=self.table,
                measure=self.measure,
                restore=parse_names(self.restore) or (),
            ),
            include=self.include and parse_names(self.include),
            exclude=parse_names(self.exclude),
            keep=[*columns, *annotations],
            sample_tables=covariate_tables + ([read_annotation_text(self.samples)] if self.samples else []),
            where=self.where or (),
        )
        _print_dimensions(table, self.covariance)
        file_columns = [
            name
            for covariate_table in covariate_tables
            for name in self._list_covariates(covariate_table, table, columns, annotations)
        ]
        return table if self.covariance else exclude_artifacts(table), list(
            dict.fromkeys(file_columns + columns)
        ) or None

    def _list_covariates(
        self, covariate_table: "pd.DataFrame", table: "Dataset", requested: list[str], reserved: list[str]
    ) -> list[str]:
        """Return a covariate file's columns that no other option uses, or none if ``requested`` names any."""
        from parcornet.core.names import set_best_index
        from parcornet.io.conditions import Condition

        indexed = set_best_index(covariate_table, table.samples.index)
        # Between unnamed tables, which are joined by order, a first column with repeats is a covariate too.
        is_first_covariate = table.samples.index.dtype.kind == "i" and not indexed.index.is_unique
        columns = (indexed.reset_index() if is_first_covariate else indexed).columns.intersection(table.samples.columns)
        constant = [c.column for c in map(Condition, self.where or ()) if table.samples[c.column].nunique() < 2]
        return [] if columns.isin(requested).any() else columns.difference([*reserved, *constant], sort=False).tolist()


def _print_dimensions(table: "Dataset", n_samples: int | None) -> None:
    size = f"{format_count(n_samples or len(table.samples), 'sample')} by {format_count(len(table.names), 'variable')}"
    print_message(f"Read the covariance matrix of {size}." if n_samples else f"Read {size} ({table.source['layout']}).")
    print_message(f"  Variables: {format_names(table.names, 4)}")
    if not n_samples:
        print_message(f"  Samples: {format_names(table.samples.index, 4)}")
