"""The raw counts of an AnnData whose X has been normalised."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from parcornet.core.record import Step

_COUNT_LAYER_NAMES = ("counts", "count", "raw", "rawcounts", "countsraw", "umi", "umis")


def find_raw_counts(adata: Any) -> tuple[str, Any] | None:
    """Return the name and values of the counts for the variables of X, or None if X holds counts or nothing else does.

    Another layer of integers may be something else, such as unspliced counts, so its name must say that it is raw.
    """
    if not hasattr(adata, "layers") or (adata.X is not None and _is_count_matrix(adata.X)):
        return None
    for name in sorted(filter(None, adata.layers), key=lambda name: (len(name), name)):
        if name.lower().replace("_", "") in _COUNT_LAYER_NAMES and _is_count_matrix(adata.layers[name]):
            return name, adata.layers[name]
    raw = adata.raw
    if raw is None or not raw.var_names.is_unique or not adata.var_names.isin(raw.var_names).all():
        return None
    raw_values = _load_matrix(raw.X)
    return (".raw", raw_values[:, raw.var_names.get_indexer(adata.var_names)]) if _is_count_matrix(raw_values) else None


def build_raw_counts_step(layer: str, advice: str) -> Step:
    """``layer`` is a layer's name or ".raw", and ``advice`` says how to fit X instead."""
    location = layer if layer == ".raw" else f"the layer {layer!r}"
    text = f"Used the raw counts in {location} instead of X, since zeros let depth back into normalised values."
    return Step(name="counts", text=f"{text} To fit X, {advice}.", caution=True, details={"layer": layer})


def _is_count_matrix(matrix: Any) -> bool:
    matrix = _load_matrix(matrix)
    stored = matrix.data if issparse(matrix) else matrix
    return not ((stored < 0).any() or (stored > np.floor(stored)).any())  # NaN, a missing count, passes both.


def _load_matrix(matrix: Any) -> Any:
    """Read a backed matrix from its file."""
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
    return matrix if issparse(matrix) else np.asarray(matrix)
