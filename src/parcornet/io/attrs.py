"""The two entries of ``DataFrame.attrs`` that pass information about variables from one function to the next.

Both are JSON values keyed by variable name, so they stay valid when a frame is copied, reordered or subset. Neither
affects a fitted network.
"""

from dataclasses import replace
from typing import Any, Self

import pandas as pd

from parcornet.core.dataset import Dataset
from parcornet.io.excluded_variables import get_decoy_flags


class _SharedDict(dict[str, Any]):
    """pandas deep-copies ``attrs`` in every operation, which would make a loop over the columns quadratic."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


def build_attrs(data: Dataset) -> dict[str, Any]:
    """Return ``variable_annotations`` as {annotation: {name: value}}, and ``variability`` as {name: value}."""
    attrs = {}
    annotations = data.variables.iloc[data.kept].drop(columns=get_decoy_flags(data.variables).columns)
    if not annotations.empty:
        attrs["variable_annotations"] = _SharedDict({str(key): _to_json(column) for key, column in annotations.items()})
    if data.variability is not None:
        attrs["variability"] = _SharedDict(_to_json(data.variability[data.names]))
    return attrs


def _to_json(column: pd.Series) -> dict[str, Any]:
    values = column if column.dtype.kind in "biuf" else column.astype("string")
    return dict(zip(column.index, values.astype(object).where(values.notna(), None).tolist(), strict=True))


def apply_attrs(data: Dataset, attrs: dict[Any, Any]) -> Dataset:
    """Return ``data`` with the entries of ``build_attrs`` that match its variables' names."""
    annotations, variability = attrs.get("variable_annotations"), attrs.get("variability")
    if isinstance(annotations, dict) and all(isinstance(column, dict) for column in annotations.values()):
        table = pd.DataFrame(annotations).reindex(data.variables.index).dropna(axis=1, how="all")
        data = replace(data, variables=table.infer_objects())
    if isinstance(variability, dict) and all(name in variability for name in data.names):
        data = replace(data, variability=pd.Series(variability, dtype=float)[data.names])
    return data
