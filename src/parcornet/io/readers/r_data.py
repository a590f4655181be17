"""R's .rds and .RData files. No R code is run."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from parcornet.errors import InputError, format_names, import_optional
from parcornet.io.layout.orientation import UNKNOWN, get_declared_orientation, infer_orientation
from parcornet.io.layout.sheet import from_frame
from parcornet.io.layout.table import Table, build_unnamed_axis
from parcornet.io.layout.tabulate import to_table
from parcornet.io.options import ReadOptions
from parcornet.io.readers.typed_formats import convert_array

# The Matrix package's classes: double, logical or pattern; general or symmetric; by column, row, triplet or dense.
_MATRIX_CLASS = re.compile(r"[dln](?:([gs])([CRT])|ge)Matrix")


def read_r_data(path: Path, options: ReadOptions) -> Table:
    """Read a matrix or data frame, alone or from a workspace or list."""
    rdata = import_optional("rdata", "r", "Reading R's files")
    read_file = rdata.read_rds if path.suffix.lower() == ".rds" else rdata.read_rda
    contents = read_file(path, constructor_dict={**rdata.conversion.DEFAULT_CLASS_MAP, **_CONSTRUCTORS})
    objects = (
        {str(name): item for name, item in contents.items()} if isinstance(contents, dict) else {path.stem: contents}
    )
    if not (tables := [name for name, item in objects.items() if getattr(item, "ndim", 0) == 2 or _match_class(item)]):
        raise InputError(
            f"There is no matrix or data frame among its objects: {format_names(objects)}. Save the table itself."
        )
    selected = objects[options.select_sheet(tables, tables, "object")]
    if match := _match_class(selected):
        return _convert_matrix_class(selected, match, options)
    if isinstance(selected, np.ndarray):
        return convert_array(selected, options)
    frame = selected if isinstance(selected, pd.DataFrame) else selected.to_pandas()
    if frame.index.equals(pd.RangeIndex(1, len(frame) + 1)) or not isinstance(selected, pd.DataFrame):
        # R numbers the rows of a frame that have no names, and xarray those of a matrix.
        frame = frame.reset_index(drop=True) if frame.index.dtype.kind in "iu" else frame
    sheet = from_frame(frame.rename_axis(index=None))
    return to_table(replace(sheet, header=None) if frame.columns.dtype.kind in "iu" else sheet, options)


def _match_class(r_object: Any) -> re.Match[str] | None:
    return _MATRIX_CLASS.fullmatch(str(next(iter(getattr(r_object, "class", ())), "")))


def _convert_matrix_class(matrix: Any, match: re.Match[str], options: ReadOptions) -> Table:
    shape, (structure, storage) = tuple(matrix.Dim), match.groups()
    entries = _to_floats(matrix.x) if hasattr(matrix, "x") else np.ones(len(matrix.j if storage == "R" else matrix.i))
    if storage is None:
        values = entries.reshape(shape, order="F")
    elif storage == "T":
        values = sparse.coo_array((entries, (matrix.i, matrix.j)), shape).tocsr()
    else:
        array_type, indices = (sparse.csc_array, matrix.i) if storage == "C" else (sparse.csr_array, matrix.j)
        values = array_type((entries, indices, matrix.p), shape)
        values.check_format()
    if structure == "s":  # Only one triangle is stored.
        values = values + values.T - sparse.diags_array(values.diagonal())
    rows, columns = (
        build_unnamed_axis(n) if names is None else pd.DataFrame(index=pd.Index(names).map(str))
        for n, names in zip(shape, _to_list(matrix.Dimnames), strict=True)
    )
    table = Table(values, rows, columns, UNKNOWN)
    return replace(table, orientation=get_declared_orientation(options.variables) or infer_orientation(table)).orient()


def _to_list(r_list: Any) -> list[Any]:
    return list(r_list.values() if isinstance(r_list, dict) else r_list)


def _to_floats(vector: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(vector).astype(float), np.nan)


def _format_times(vector: Any, unit: str, time_zone: str = "") -> np.ndarray:
    """Times become text, so that they are annotations or names and never variables."""
    times = pd.to_datetime(_to_floats(vector), unit=unit, utc=True).tz_convert(time_zone or "UTC").tz_localize(None)
    return times.astype("string").fillna("").to_numpy(object)


def _convert_labelled(vector: Any, attributes: Mapping[str, Any]) -> Any:
    """The haven package keeps SPSS's missing codes among the values, and declares them in attributes."""
    if np.asarray(vector).dtype.kind not in "iuf":
        return vector
    values, (low, high) = _to_floats(vector), attributes.get("na_range", (np.inf, np.inf))
    return np.where(
        np.isin(values, attributes.get("na_values", ())) | (values >= low) & (values <= high), np.nan, values
    )


def _convert_time_series(matrix: Any, attributes: Mapping[str, Any]) -> Any:
    """The xts and zoo packages keep the times in an attribute. Those of xts are seconds, without a class."""
    if np.ndim(matrix) != 2:
        return matrix
    times = np.asarray(attributes["index"])
    is_xts = "xts" in attributes["class"]
    names = _format_times(times, "s") if is_xts and times.dtype.kind != "O" else times.astype(str)
    return (matrix.to_pandas() if hasattr(matrix, "to_pandas") else pd.DataFrame(matrix)).set_axis(names)


_CONSTRUCTORS = {
    "Date": lambda vector, _: _format_times(vector, "D"),
    "POSIXct": lambda vector, attributes: _format_times(vector, "s", str(attributes.get("tzone", [""])[0])),
    "hms": lambda vector, _: pd.to_timedelta(_to_floats(vector), unit="s").astype("string").fillna("").to_numpy(object),
    "haven_labelled": _convert_labelled,
    "integer64": lambda vector, _: _to_floats(np.ma.masked_equal(np.asarray(vector).view(np.int64), -(2**63))),
    "mts": lambda matrix, _: matrix,
    "zoo": _convert_time_series,
}
