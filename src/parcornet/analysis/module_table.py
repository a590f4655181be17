"""The table with a row for each module and submodule."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parcornet.analysis.centrality import compute_internal_strength
from parcornet.compute.arrays import Array
from parcornet.core.result_schema import MODULE_DTYPES, MODULE_LEVELS, create_empty_table

_MAX_CENTRAL_MEMBERS = 5
_MAX_ASSOCIATIONS = 3
_MIN_ASSOCIATION_R2 = 0.05  # With thousands of samples, a far smaller R^2 is significant.


def build_module_table(
    nodes: pd.DataFrame,
    labels: pd.Index,
    endpoints: tuple[Array, Array],
    partial_correlations: Array,
    associations: pd.DataFrame,
    enrichment: pd.DataFrame,
) -> pd.DataFrame:
    """Return ``Network.modules``. Module 0, which holds the unassigned nodes, has no row."""
    annotations = _format_associations(associations)
    # A group's best gene set is its first row, which the reversal makes the last to be assigned.
    titles = {(kind, group): name for kind, group, name in enrichment[["kind", "of", "gene_set"]].to_numpy()[::-1]}
    rows = []
    for level in (level for level in MODULE_LEVELS if level in nodes and len(nodes)):
        modules = nodes[level].to_numpy()
        centralities = compute_member_centralities(nodes, level, endpoints, partial_correlations)
        is_central = centralities >= 0
        if f"{level}_membership" in nodes:  # In a small module, the top few can include a peripheral member.
            is_central = centralities >= pd.Series(centralities).groupby(modules).transform("max").to_numpy() / 2
        central_members = _format_central_members(centralities[is_central], modules[is_central], labels[is_central])
        numbers, first_indices, sizes = np.unique(modules, return_index=True, return_counts=True)
        parents = nodes["module"].to_numpy()[first_indices] * (level != "module")
        stabilities = nodes.reindex(columns=[f"{level}_stability"]).groupby(modules).mean().iloc[:, 0].round(3)
        for number, *fields, stability in zip(
            numbers.tolist(), parents.tolist(), sizes.tolist(), central_members, stabilities, strict=True
        ):
            if number:
                key = level, str(number)
                rows.append((level, number, *fields, annotations.get(key, ""), titles.get(key, ""), stability))
    return pd.DataFrame(rows, columns=list(MODULE_DTYPES)) if rows else create_empty_table(MODULE_DTYPES)


def compute_member_centralities(
    nodes: pd.DataFrame, level: str, endpoints: tuple[Array, Array], partial_correlations: Array
) -> Array:
    """Return each node's absolute membership or, in a network without loadings, its strength within its module."""
    if f"{level}_membership" in nodes:
        return nodes[f"{level}_membership"].abs().fillna(0.0).to_numpy()
    return compute_internal_strength(endpoints, partial_correlations, nodes[level].to_numpy())


def _format_associations(associations: pd.DataFrame) -> dict[tuple[str, str], str]:
    """Return each group's top annotations, by (kind, of). ``associations`` is sorted by descending R^2."""
    entries: dict[tuple[str, str], list[str]] = {}
    is_listed = (associations["share"] >= _MIN_ASSOCIATION_R2) & (associations["kind"] != "factor")
    for row in associations[is_listed].to_dict("records"):
        # Earlier releases saved neither effects nor random sets.
        details = f"; {_format_effect(row)}; random sets {row['random_share']:.0%}" if "effect" in row else ""
        entries.setdefault((row["kind"], row["of"]), []).append(f"{row['annotation']} ({row['share']:.0%}{details})")
    return {key: ", ".join(texts[:_MAX_ASSOCIATIONS]) for key, texts in entries.items()}


def _format_effect(row: dict[Any, Any]) -> str:
    if row["test"] == "groups":
        return f"{row['effect']:+.1f} SD in {row['level'] or 'one group'}"
    return f"hazard ratio {row['hazard_ratio']:.2f}" if row["test"] == "cox" else f"r = {row['effect']:+.2f}"


def _format_central_members(centralities: Array, modules: Array, labels: pd.Index) -> list[str]:
    """Return, in order of module number, the joined ``labels`` of the members with the top ``centralities``."""
    members = pa.table({"module": modules, "key": -centralities.round(9), "label": labels.astype(str).to_numpy(object)})
    members = members.sort_by([(name, "ascending") for name in members.column_names]).combine_chunks()
    offsets = np.append(np.unique(members["module"], return_index=True)[1], len(modules))
    labels_by_module = pa.ListArray.from_arrays(offsets, members["label"].chunk(0))
    return pc.binary_join(pc.list_slice(labels_by_module, 0, _MAX_CENTRAL_MEMBERS), ", ").to_pylist()
