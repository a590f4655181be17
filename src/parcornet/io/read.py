"""The public readers of data files."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Literal

import pandas as pd

from parcornet.core.dataset import Dataset
from parcornet.core.names import to_name_list
from parcornet.errors import DataWarning
from parcornet.io.converters import as_frame
from parcornet.io.excluded_variables import exclude_artifacts, exclude_decoys
from parcornet.io.loading import load_dataset
from parcornet.io.options import ReadOptions
from parcornet.io.readers import dispatch
from parcornet.io.readers.metadata import read_annotation_text


def read_table(
    path: dispatch.Source,
    *,
    variables: Literal["columns", "rows"] | None = None,
    include: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    keep: Iterable[str] = (),
    samples: dispatch.Source | pd.DataFrame | None = None,
    where: str | Iterable[str] = (),
    long: Sequence[str] | None = None,
    repeated: Literal["most-variable", "mean", "error"] = "most-variable",
    sheet: str | int | None = None,
    layer: str | None = None,
    header: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    table: int | None = None,
    measure: str | None = None,
    restore: Iterable[str] = (),
) -> pd.DataFrame:
    """Read a data file into a frame with samples in rows and variables in columns.

    Parameters
    ----------
    path : path
        Delimited text (compressed or not, ``"-"`` for standard input), a workbook, Parquet, .npy, .h5ad, GCT, a GEO
        series matrix, a 10x directory or .h5, .mtx, BIOM, SPSS, Stata, .rds or .RData.
    variables : {"columns", "rows"}, optional
        Where the file has its variables. By default its format and labels decide.
    include : names, optional
        Keep only these variables.
    exclude : names, default ()
        Leave these variables or samples out. Their cells need not be numbers.
    keep : names, default ()
        Annotations of the samples to return beside the variables, for use as covariates, subjects or groups.
    samples : path or pandas.DataFrame, optional
        A table of further annotations, joined on whichever of its columns holds the samples' names.
    where : str or list of str, default ()
        Keep the samples that meet every condition: ``"tissue=liver"``, ``"stage=1,2"`` or ``"type!=QC"``.
    long : three names, optional
        For a table with a row for each measurement: its columns of samples, of variables and of values.
    repeated : {"most-variable", "mean", "error"}, default "most-variable"
        What to do with variables that share a name.
    sheet : name, or number from 1, optional
        The workbook's sheet, or the R object. Needed only if several hold a table.
    layer : name, optional
        The .h5ad layer, ``"raw"`` or ``"X"``; by default the raw counts if the file has them, and otherwise X. Or the
        10x feature type to use instead of genes.
    header : bool, optional
        Whether the first row holds names. Needed only if the names are numbers that look like the data.
    decimal : {".", ","}, optional
        The decimal mark. Needed only if numbers such as 1,234 leave it open.
    encoding : name, optional
        Needed only if the text is not UTF-8, UTF-16 or Windows-1252.
    table : number from 1, optional
        Which table to read, in a file or sheet that has several, one below another.
    measure : name, optional
        In a file with several columns for each sample, the prefix or suffix of those to read, such as ``"iBAQ"``.
        With ``"all"``, every column is a sample.
    restore : names, default ()
        Rows or columns to read as data, which would otherwise be set aside as statistics, codes or controls.

    Returns
    -------
    pandas.DataFrame
        Whatever was set aside or merged is raised as a ``DataWarning``, and listed in ``attrs["notes"]``.
        ``attrs["layout"]`` gives the file's orientation with the reason, and ``attrs["variable_annotations"]`` any
        annotations of the variables.

    See Also
    --------
    read_dataset : Also passes the samples' annotations, the file's checksum and the steps on to ``fit``.

    Examples
    --------
    >>> import pathlib, tempfile, parcornet
    >>> path = pathlib.Path(tempfile.mkdtemp(), "counts.csv")
    >>> _ = path.write_text("gene,a,b,c\\nTP53,5,8,2\\nMYC,30,12,9\\n")
    >>> parcornet.read_table(path)
       TP53   MYC
    a   5.0  30.0
    b   8.0  12.0
    c   2.0   9.0
    """
    long, restore = long and to_name_list(long), to_name_list(restore) or ()
    options = ReadOptions(variables, header, decimal, encoding, sheet, layer, long, repeated, table, measure, restore)
    keep = to_name_list(keep)
    data = load_dataset(path, options, include, exclude, keep, _read_sample_tables(samples), where)
    data = exclude_decoys(data)  # Their flags are annotations, on which the fit of a frame does not depend.
    frame = as_frame(data, keep)
    frame.attrs |= {"layout": data.source["layout"], "notes": data.notes}
    _warn_notes(data)
    return frame


def read_dataset(
    path: dispatch.Source,
    *,
    variables: Literal["columns", "rows"] | None = None,
    include: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    keep: Iterable[str] = (),
    samples: dispatch.Source | pd.DataFrame | None = None,
    where: str | Iterable[str] = (),
    long: Sequence[str] | None = None,
    repeated: Literal["most-variable", "mean", "error"] = "most-variable",
    sheet: str | int | None = None,
    layer: str | None = None,
    header: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    table: int | None = None,
    measure: str | None = None,
    restore: Iterable[str] = (),
) -> Dataset:
    """Read a data file with its annotations and its record, as the command does.

    Parameters
    ----------
    path, variables, include, exclude, samples, where, long, sheet, layer, header, decimal, encoding
        As for ``read_table``.
    table, measure, restore
        As for ``read_table``.
    repeated : {"most-variable", "mean", "error"}, default "most-variable"
        What to do with variables that share a name.
    keep : names, default ()
        Numeric columns that are annotations of the samples, such as covariates, and not variables.

    Returns
    -------
    Dataset
        ``values``, with their ``names``, the annotations ``samples`` and ``variables``, the ``source`` file with its
        checksum, and the ``steps`` so far. ``fit``, ``compare``, ``transform``, ``most_variable``, ``cox_screen`` and
        ``collapse`` accept it.

    Examples
    --------
    >>> import parcornet
    >>> data = parcornet.read_dataset("examples/pbmc.csv.gz")
    >>> list(data.samples), data.source["source"]
    (['cell_type'], 'pbmc.csv.gz')
    """
    long, restore = long and to_name_list(long), to_name_list(restore) or ()
    options = ReadOptions(variables, header, decimal, encoding, sheet, layer, long, repeated, table, measure, restore)
    data = exclude_artifacts(load_dataset(path, options, include, exclude, keep, _read_sample_tables(samples), where))
    _warn_notes(data)
    return data


def _read_sample_tables(samples: dispatch.Source | pd.DataFrame | None) -> list[pd.DataFrame]:
    if samples is None:
        return []
    return [samples if isinstance(samples, pd.DataFrame) else read_annotation_text(samples)]


def _warn_notes(data: Dataset) -> None:
    for note in data.notes:
        warnings.warn(note, DataWarning, stacklevel=3)
