"""Formats whose columns have types: NumPy, SPSS and Stata."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parcornet.errors import InputError, import_optional
from parcornet.io.layout import long_form
from parcornet.io.layout.sheet import Sheet, from_frame
from parcornet.io.layout.table import Orientation, Table
from parcornet.io.layout.tabulate import to_table
from parcornet.io.options import ReadOptions


def read_npy(path: Path, options: ReadOptions) -> Table:
    return convert_array(np.load(path, allow_pickle=False), options)


def convert_array(values: Any, options: ReadOptions) -> Table:
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            f"The array has shape {values.shape} and type {values.dtype}, but a table of numbers is needed."
        )
    values = np.ma.filled(values.astype(float, copy=False), np.nan)
    return to_table(Sheet(None, {}, list(range(values.shape[1])), values, np.arange(len(values)) + 1), options)


def read_spss(path: Path, options: ReadOptions) -> Table:
    """Values that the file declares missing are read as missing."""
    frame, metadata = import_optional("pyreadstat", "spss", "Reading SPSS files").read_sav(str(path))
    return _convert_labelled_frame(frame, metadata.column_names_to_labels, options, "an SPSS")


def read_stata(path: Path, options: ReadOptions) -> Table:
    """The missing codes ``.`` and ``.a`` to ``.z`` are read as missing."""
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        return _convert_labelled_frame(reader.read(), reader.variable_labels(), options, "a Stata")


def _convert_labelled_frame(
    frame: pd.DataFrame, variable_labels: dict[str, str], options: ReadOptions, format_name: str
) -> Table:
    sheet = from_frame(frame)
    if any(variable_labels.values()):
        sheet = replace(
            sheet, column_annotations={"label": [variable_labels.get(name) or "" for name in frame.columns]}
        )
    if not options.variables and not options.long:
        long_form.check_not_long_form(sheet)
    return to_table(sheet, options, Orientation("columns", f"it is {format_name} file"))
