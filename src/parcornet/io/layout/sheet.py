"""A grid of cells, split into a header, text columns and a numeric matrix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.io.layout import labels, numbers

MAX_IDENTIFIER_COLUMNS = 10  # A numeric identifier column is sought among this many first columns.
MIN_ITEMS = 3  # Fewer columns of ordered answers are annotations, such as a grade or a smoking status.


@dataclass
class Sheet:
    header: list[str] | None
    text_columns: dict[int, list[str]]
    """The unparsed columns, by column index."""
    numeric_columns: list[int]
    """The column index of each column of ``values``."""
    values: Array
    line_numbers: Array
    text_cells: list[tuple[int, int, str]] = field(default_factory=list)
    """Row, column of ``values`` and text, for each cell there that is neither a number nor missing."""
    decimal: str = "."
    separator: str = ","
    column_annotations: dict[str, list[str]] = field(default_factory=dict)
    """Rows of annotations by name, each with a cell for every column index."""
    comments: list[str] = field(default_factory=list)
    """The first cell of each comment line in the body."""
    label_columns: set[int] = field(default_factory=set)
    """The indices of the columns that the format reserves for labels."""
    has_inner_header: bool = False
    """Whether a row of the body may be the header of another table."""

    def set_numeric_columns(self, columns: Mapping[int, tuple[Array, Sequence[bool] | Array]]) -> None:
        """Replace columns by their values. Each also has the mask of its cells that stay text."""
        if not columns:
            return
        numeric_columns = sorted({*self.numeric_columns, *columns})
        value_indices = {k: index for index, k in enumerate(numeric_columns)}
        text_cells = [
            (row, value_indices[k], text)
            for row, column, text in self.text_cells
            if (k := self.numeric_columns[column]) not in columns
        ]
        new_columns = sorted(set(columns) - set(self.numeric_columns))
        values = np.insert(self.values, np.searchsorted(self.numeric_columns, new_columns), np.nan, axis=1)
        for k, (column_values, is_text) in columns.items():
            values[:, value_indices[k]], cells = column_values, self.get_cells(k)
            text_cells += [(row, value_indices[k], cells[row]) for row in np.flatnonzero(is_text).tolist()]
        self.text_columns = {k: cells for k, cells in self.text_columns.items() if k not in columns}
        self.numeric_columns, self.values, self.text_cells = numeric_columns, values, text_cells

    def get_cells(self, column_index: int) -> list[str]:
        """Return any column as text."""
        if column_index in self.text_columns:
            return self.text_columns[column_index]
        value_index = self.numeric_columns.index(column_index)
        cells = numbers.format_cells(self.values[:, value_index], self.decimal)
        for row, column, text in self.text_cells:
            if column == value_index:
                cells[row] = text
        return cells


def from_frame(frame: pd.DataFrame) -> Sheet:
    """Convert the frame of a format with typed columns."""
    header = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        header = [str(name or "") for name in frame.index.names] + header
        frame = pd.concat([frame.index.to_frame(index=False), frame.reset_index(drop=True)], axis=1, ignore_index=True)
    frame = _encode_ordered_columns(frame)
    kinds = [dtype.kind for dtype in frame.dtypes]
    identifiers = {
        k
        for k, heading in enumerate(header[:MAX_IDENTIFIER_COLUMNS])
        if kinds[k] in "iuf" and (k == 0 or labels.is_identifier_heading(heading))
    }
    numeric_columns = [k for k, kind in enumerate(kinds) if kind in "biuf" and k not in identifiers]
    text_columns = sorted(set(range(len(header))) - set(numeric_columns))
    values = frame.iloc[:, numeric_columns].to_numpy(float, na_value=np.nan)
    categories = {k for k in text_columns if getattr(frame.dtypes.iloc[k], "ordered", None) is False}
    texts = {k: _format_column(frame.iloc[:, k]) for k in text_columns}
    return Sheet(header, texts, numeric_columns, values, np.arange(len(frame)) + 1, label_columns=categories)


def _encode_ordered_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Three or more ordered factors with the same levels are items. Their codes count from 1, as in R."""
    scales = {k: tuple(dtype.categories) for k, dtype in enumerate(frame.dtypes) if getattr(dtype, "ordered", False)}
    counts = Counter(scales.values())
    if item_columns := [k for k, scale in scales.items() if counts[scale] >= MIN_ITEMS]:
        frame = frame.copy(deep=False)
        for k in item_columns:
            frame.isetitem(k, (frame.iloc[:, k].cat.codes + 1.0).replace(0, np.nan))
    return frame


def _format_column(column: pd.Series) -> list[str]:
    if column.dtype.kind == "f":
        return numbers.format_cells(column.to_numpy(float, na_value=np.nan))
    return column.astype("string").fillna("").tolist()
