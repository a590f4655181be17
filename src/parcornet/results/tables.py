"""A network's tables, built from the solver's arrays."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from parcornet.analysis.centrality import sum_incident_values
from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, count_degrees, split_keys


def build_edge_table(
    names: pd.Index, edges: Pairs, columns: Mapping[str, Array], regulators: Array | None = None
) -> pd.DataFrame:
    """Sort by descending magnitude, with ties to 9 decimals in key order. A node in ``regulators`` is the source."""
    order = np.argsort(-abs(edges.values).round(9), kind="stable")
    i, j = split_keys(edges.keys[order], len(names))
    if regulators is not None:
        i, j = np.where(regulators[i], [i, j], [j, i])
    sorted_columns = {name: values[order] for name, values in columns.items()}
    return pd.DataFrame(
        {"source": names.take(i), "target": names.take(j), "partial_correlation": edges.values[order], **sorted_columns}
    )


def build_node_table(names: pd.Index, edges: Pairs, columns: Mapping[str, Array]) -> pd.DataFrame:
    p = len(names)
    strength = sum_incident_values(split_keys(edges.keys, p), abs(edges.values), p)
    return pd.DataFrame({"name": names, "degree": count_degrees(edges.keys, p), "strength": strength, **columns})
