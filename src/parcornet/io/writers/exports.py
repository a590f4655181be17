"""Conversion of a network to NetworkX and AnnData."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy.sparse import csr_matrix

from parcornet.core.dataset import MIN_SAMPLES
from parcornet.core.names import get_indices
from parcornet.core.result_schema import RESERVED_NODE_COLUMNS
from parcornet.core.symmetric import build_symmetric_matrix
from parcornet.errors import import_optional
from parcornet.io.writers.tables import as_text

if TYPE_CHECKING:
    from parcornet.results.network import Network

_UNS_TABLES = ("modules", "enrichment", "associations", "module_traits")


def to_networkx(network: Network) -> Any:
    graph, edges = import_optional("networkx", "networkx", "to_networkx").Graph(), network.edges
    graph.add_nodes_from(network.nodes.set_index("name").to_dict("index").items())
    attributes = edges.drop(columns=["source", "target"]).to_dict("records")
    graph.add_edges_from(zip(edges["source"], edges["target"], attributes, strict=True))
    return graph


def to_anndata(network: Network, adata: Any, key: str) -> None:
    indices, (i, j) = get_indices(adata.var_names, network.names, "The network"), network.ends()
    for name, column in network.edges.select_dtypes("number").items():
        matrix = build_symmetric_matrix(indices[i], indices[j], column.to_numpy(), adata.n_vars)
        adata.varp[key if name == "partial_correlation" else f"{key}_{name}"] = csr_matrix(matrix)
    for name, column in network.nodes.set_index("name").items():
        # The other columns are annotations from ``adata.var``.
        if name in RESERVED_NODE_COLUMNS or name not in adata.var:
            adata.var[f"{key}_{name}"] = _to_h5ad_column(column).reindex(adata.var_names).array
    if network.factors.size:
        adata.varm[f"{key}_factors"] = network.factors.reindex(adata.var_names).to_numpy()
    if network.scores.size and network.scores.index.is_unique:
        adata.obsm[f"{key}_scores"] = network.scores.reindex(adata.obs_names)
    if "module_membership" in network.nodes and network.nodes["module"].any():
        _store_module_scores(network, adata, key)
    tables = {name: table for name in _UNS_TABLES if len(table := getattr(network, name))}
    settings = {
        name: _to_h5ad_value(value) for name, value in network.run.get("settings", {}).items() if value is not None
    }
    adata.uns[key] = {"params": settings, "run": json.dumps(network.run), **tables}


def _store_module_scores(network: Network, adata: Any, key: str) -> None:
    """Stored scores are used if they cover the samples, since only they are adjusted for the fit's covariates."""
    stored, prefix = network.scores.filter(regex="^module_"), "" if key == "partial_correlation" else f"{key}_"
    if stored.index.is_unique and adata.obs_names.isin(stored.index).all():
        scores = stored.reindex(adata.obs_names)
    elif adata.X is not None and adata.n_obs >= MIN_SAMPLES:
        scores = network.compute_module_scores(adata)
    else:
        return
    # An earlier network under this key may have had more modules.
    stale_columns = [f"{prefix}module_{k + 1}" for k in range(len(adata.uns.get(key, {}).get("modules", ())))]
    new_columns = scores.add_prefix(prefix).set_axis(adata.obs_names)
    adata.obs = pd.concat(
        [adata.obs.drop(columns=[*stale_columns, *new_columns], errors="ignore"), new_columns], axis=1
    )


def _to_h5ad_column(column: pd.Series) -> pd.Series:
    """In .h5ad, text with missing values must be categorical, and booleans must have pandas' nullable type."""
    if column.dtype.kind in "iuf":
        return column
    return column.astype("boolean") if column.dtype.kind == "b" else as_text(column).astype(object).astype("category")


def _to_h5ad_value(value: Any) -> Any:
    """In .h5ad, a list must have one element type, and a key cannot contain a slash."""
    return json.dumps(value) if isinstance(value, list | dict) else value
