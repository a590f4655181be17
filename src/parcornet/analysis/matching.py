"""Matching another table's variables to a network's nodes, by name or by an annotation of either."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.core.record import Run
from parcornet.core.result_schema import RESERVED_NODE_COLUMNS
from parcornet.core.variable_annotations import as_names, require_column
from parcornet.errors import InputError, format_names
from parcornet.preprocessing import pipeline
from parcornet.preprocessing.config import PreprocessingConfig

_MIN_MATCH_COUNT = 2


class MatchedTable(NamedTuple):
    data: Dataset
    """The matched variables alone, under the names of their nodes."""
    original_names: pd.Series
    """Each matched variable's name in the table, indexed by its node's name."""
    node_key: str
    table_key: str
    """The columns that were matched, each "name" or an annotation."""


def get_inherited_settings(run: Run) -> dict[str, Any]:
    """Return the preprocessing settings that describe the analysis, and so apply to a table from any platform.

    A named transform describes one platform. It is inherited only if no automatic step would replace it.
    """
    settings = run.get("settings", {})
    adjust, skip = settings.get("adjust", "none"), settings.get("skip", ())  # Version 0.1.0 adjusted nothing.
    transformations = [name for step in run.get("steps", ()) if (name := step["details"].get("transformation"))]
    is_inherited = transformations and not PreprocessingConfig(adjust, skip).is_enabled("transform")
    return {"adjust": adjust, "skip": skip, "transformation": transformations[-1] if is_inherited else None}


def preprocess_matched_variables(
    nodes: pd.DataFrame, data: Dataset, config: PreprocessingConfig, match_by: str | None, *, whiten: bool
) -> MatchedTable:
    """Preprocess the variables of ``data`` that match ``nodes``. Size factors come from all of its variables."""
    if not data.named and len(data.variables) != len(nodes):
        raise InputError(
            f"X has no variable names, and its {len(data.variables):,} columns are not the network's {len(nodes):,}. "
            "Give a data frame."
        )
    if data.transformation:
        config = replace(config, transformation=None)
    steps = pipeline.POLYCHORIC_STEPS if config.correlation == "polychoric" else pipeline.STEPS
    filter_count = next(index for index, step in enumerate(steps) if step in pipeline.NORMALIZATION_STEPS)
    data = pipeline.preprocess(data, config, steps[:filter_count])
    node_indices, node_key, table_key = _match_variables(nodes, data, match_by)
    data, names = data.select_variables(node_indices >= 0), pd.Index(nodes["name"])[node_indices[node_indices >= 0]]
    original_names = pd.Series(data.names, names)
    data = replace(data, variables=pd.DataFrame(index=names), variability=None)
    stop = None if whiten else -len(pipeline.WHITENING_STEPS)
    data = pipeline.preprocess(data, config, steps[filter_count:stop])
    return MatchedTable(data, original_names, node_key, table_key)


def _match_variables(nodes: pd.DataFrame, data: Dataset, match_by: str | None) -> tuple[Array, str, str]:
    """Return the row in ``nodes`` of each column of ``data`` or -1, and the two keys that match the most variables.

    The match is one to one. A repeated identifier goes to its strongest node, and to its most variable column.
    """
    node_indices = pd.Index(nodes["name"]).get_indexer(data.names)
    if match_by is None and np.count_nonzero(node_indices >= 0) == min(len(nodes), len(data.kept)) >= _MIN_MATCH_COUNT:
        return node_indices, "name", "name"  # No key can match more.
    node_columns = nodes.drop(columns=[name for name in RESERVED_NODE_COLUMNS if name != "name"], errors="ignore")
    table_columns = data.variables.iloc[data.kept].drop(columns="name", errors="ignore")
    table_columns = pd.DataFrame({"name": data.names}, data.names).join(table_columns).reset_index(drop=True)
    if match_by is not None:
        require_column(pd.DataFrame(columns=node_columns.columns.union(table_columns.columns)), match_by, "match_by")
    candidates = [
        (node_keys, table_keys)
        for node_keys, table_keys in product(
            _iter_keys(node_columns.reset_index(drop=True), match_by), _iter_keys(table_columns, match_by)
        )
        if match_by in (None, node_keys.name, table_keys.name)
    ]
    node_keys, table_keys = max(candidates, key=lambda keys: keys[0][keys[0].isin(keys[1])].nunique())
    if table_keys.duplicated().any():
        table_keys = table_keys.iloc[np.argsort(-data.moments.std[table_keys.index], kind="stable")]
    node_keys = node_keys.iloc[np.argsort(-nodes["strength"].to_numpy()[node_keys.index], kind="stable")]
    node_keys, table_keys = node_keys.drop_duplicates(), table_keys.drop_duplicates()
    positions, node_indices = pd.Index(node_keys).get_indexer(table_keys), np.full(len(data.kept), -1)
    node_indices[table_keys.index[positions >= 0]] = node_keys.index[positions[positions >= 0]]
    if (match_count := np.count_nonzero(positions >= 0)) < _MIN_MATCH_COUNT:
        raise InputError(
            f"The table shares {match_count} of the network's variables, and {_MIN_MATCH_COUNT} are needed. The "
            f"network has {format_names(nodes['name'], 3)}, and the table {format_names(data.names, 3)}. "
            "Annotate either with the other's identifiers."
        )
    return node_indices, str(node_keys.name), str(table_keys.name)


def _iter_keys(columns: pd.DataFrame, match_by: str | None) -> Iterator[pd.Series]:
    """Yield the exact names, and then each column of identifiers without case or Ensembl's version suffix."""
    yield columns["name"].astype("string")
    for heading, column in columns.items():
        if heading == match_by or column.dtype.kind not in "biuf":  # Two columns of numbers would match by chance.
            keys = as_names(column).dropna().str.casefold().str.replace(r"^(ens[a-z]+\d+)\.\d+$", r"\1", regex=True)
            if heading == match_by or 2 * keys.nunique() > len(keys):
                yield keys
