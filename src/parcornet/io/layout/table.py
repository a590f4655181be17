"""A table before validation: names may repeat, cells may be text, and some rows may not be data."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from parcornet.compute.arrays import Array
from parcornet.io.layout import numbers


class Orientation(NamedTuple):
    variables_in: Literal["rows", "columns"]
    reason: str

    def __str__(self) -> str:
        return f"variables in {self.variables_in}, because {self.reason}"


class TextCells(NamedTuple):
    """The cells among the values that are neither numbers nor missing, as parallel arrays."""

    row: Array
    column: Array
    text: Array
    line: Array
    is_censored: Array
    """Whether the text marks a value beyond a detection limit."""

    def select(self, mask: Array) -> "TextCells":
        return TextCells(*(part[mask] for part in self))


def build_text_cells(cells: list[tuple[int, int, str]], line_numbers: Array) -> TextCells:
    """``cells`` holds the row, column and text of each cell, and ``line_numbers`` has an entry for each row."""
    rows, columns = (np.array([cell[k] for cell in cells], int) for k in (0, 1))
    texts = [text for _, _, text in cells]
    return TextCells(rows, columns, np.array(texts, object), line_numbers[rows], numbers.match_censored(texts))


def select_evenly(indices: Array, max_count: int) -> Array:
    return indices[:: max(1, -(-len(indices) // max_count))]


def build_unnamed_axis(n: int) -> pd.DataFrame:
    return pd.DataFrame(index=pd.RangeIndex(n))


@dataclass(frozen=True, eq=False)
class Table:
    """The methods act on rows; use ``T`` for columns. A reader returns samples in rows."""

    values: Any
    """Dense or sparse, with NaN for each text cell."""
    rows: pd.DataFrame
    """Annotations, indexed by name, or by a RangeIndex if there are no names."""
    columns: pd.DataFrame
    orientation: Orientation
    text_cells: TextCells = field(default_factory=lambda: build_text_cells([], np.zeros(0, int)))

    @property
    def T(self) -> Self:
        text_cells = self.text_cells._replace(row=self.text_cells.column, column=self.text_cells.row)
        return replace(self, values=self.values.T, rows=self.columns, columns=self.rows, text_cells=text_cells)

    def orient(self) -> Self:
        """Convert from the file's orientation to samples in rows, or back."""
        return self.T if self.orientation.variables_in == "rows" else self

    def get_dense_rows(self, rows: Any) -> Array:
        return self.values.tocsr()[rows].toarray() if issparse(self.values) else self.values[rows]

    def get_dense_block(self, rows: Array, max_columns: int) -> Array:
        """Return these rows at up to ``max_columns`` evenly spaced columns, with NaN for infinite values."""
        columns = select_evenly(np.arange(self.values.shape[1]), max_columns)
        if issparse(self.values):
            block = self.values.tocsr()[rows][:, columns].toarray()
        else:
            block = self.values[np.ix_(rows, columns)]
        return np.where(np.isfinite(block), block, np.nan)

    def select_rows(self, mask: Array) -> Self:
        """Return the rows where ``mask`` is True."""
        if mask.all():
            return self
        text_cells = self.text_cells.select(mask[self.text_cells.row])
        text_cells = text_cells._replace(row=(np.cumsum(mask) - 1)[text_cells.row])
        values = (self.values.tocsr() if issparse(self.values) else self.values)[mask]
        is_unnamed = isinstance(self.rows.index, pd.RangeIndex)
        return replace(
            self,
            values=values,
            rows=self.rows[mask].reset_index(drop=True) if is_unnamed else self.rows[mask],
            text_cells=text_cells,
        )

    def move_to_annotations(self, mask: Array) -> Self:
        """Remove the masked rows from the values, and append them to the annotations of the columns."""
        if not mask.any():
            return self
        indices, annotations = np.flatnonzero(mask), {}
        for row, name, values in zip(indices, self.rows.index[indices], self.get_dense_rows(indices), strict=True):
            if len((text_cells := self.text_cells.select(self.text_cells.row == row)).row):
                values = np.array(numbers.format_cells(values), object)
                values[text_cells.column] = text_cells.text
            if name not in self.columns:
                annotations[str(name)] = values
        columns = pd.concat([self.columns, pd.DataFrame(annotations, self.columns.index)], axis=1)
        return replace(self, columns=columns).select_rows(~mask)
