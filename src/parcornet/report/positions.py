"""The layouts that users can name or give. Positions are complex numbers, as in ``layout.py``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from parcornet.compute.arrays import Array
from parcornet.core.symmetric import build_symmetric_matrix
from parcornet.errors import InputError, check_choice, format_names
from parcornet.report.layout import compute_layout

if TYPE_CHECKING:
    from parcornet.results.network import Network

LAYOUTS = ("force", "circle", "modules")
_MAX_DENSE_NODES, _ITERATIONS = 300, 300
_NEIGHBOUR_DISTANCE = 1.5  # The median distance to the nearest node, in the units of the nodes' sizes.


def resolve_layout(layout: Any, names: pd.Index, seed: int = 0) -> str | pd.Series:
    """Validate ``layout``, and return it as one of ``LAYOUTS`` or as a position for each of ``names``."""
    if isinstance(layout, str):
        check_choice("layout", layout, LAYOUTS)
        return layout
    if isinstance(layout, Sequence) and layout and all(hasattr(item, "edges") for item in layout):
        positions = _compute_shared_layout(layout, seed)
    else:
        positions = _read_coordinates(layout, names)
    positions = positions.reindex(names)
    if not (is_valid := np.isfinite(positions.to_numpy())).all():
        raise InputError(f"layout has no finite coordinates for {format_names(names[~is_valid])}.")
    return positions


def _read_coordinates(layout: Any, names: pd.Index) -> pd.Series:
    try:
        table = pd.DataFrame(dict(layout)).T if isinstance(layout, Mapping) else pd.DataFrame(layout)
        x, y = (table[["x", "y"]] if {"x", "y"} <= set(table) else table).to_numpy(float).T
        is_positional = isinstance(table.index, pd.RangeIndex)
        positions = pd.Series(x + 1j * y, names if is_positional else table.index.map(str))
    except (TypeError, ValueError):
        raise InputError(
            f"layout must be one of {', '.join(map(repr, LAYOUTS))}, a list of networks, or two coordinates for each "
            f"of the {len(names):,} nodes."
        ) from None
    if not positions.index.is_unique:
        raise InputError(f"layout lists {format_names(positions.index[positions.index.duplicated()])} more than once.")
    return positions


def _compute_shared_layout(networks: Sequence[Network], seed: int) -> pd.Series:
    """Lay out the sum of the networks' absolute weights, over the union of their nodes."""
    edges = pd.concat([network.edges for network in networks])
    names = pd.Index(sorted({name for network in networks for name in network.names}))
    i, j = (names.get_indexer(edges[end]) for end in ("source", "target"))
    weights = build_symmetric_matrix(i, j, edges["partial_correlation"].abs().to_numpy(), len(names))
    return pd.Series(compute_force_layout(weights, seed), names)


def compute_unit_length(positions: Array) -> float:
    """Return the length, in the units of ``positions``, that nodes' sizes are measured in."""
    distinct = np.unique(positions)
    if len(distinct) < 2:
        return 1.0
    points = np.column_stack([distinct.real, distinct.imag])
    return float(np.median(KDTree(points).query(points, 2)[0][:, 1]) / _NEIGHBOUR_DISTANCE)


def compute_circle_layout(node_count: int) -> Array:
    """Clockwise from the top, in the order of the nodes."""
    radius = _NEIGHBOUR_DISTANCE / 2 / np.sin(np.pi / max(node_count, 2))
    return radius * 1j * np.exp(-2j * np.pi * np.arange(node_count) / max(node_count, 1))


def compute_force_layout(weights: csr_array, seed: int) -> Array:
    """Fruchterman and Reingold's layout, with attraction in proportion to the symmetric, non-negative ``weights``.

    A large network gets the stress layout of each connected component, which needs no dense matrix.
    """
    p = weights.shape[0]
    if p > _MAX_DENSE_NODES or not weights.sum():
        return compute_layout(weights, np.zeros(p, int), seed) if weights.sum() else compute_circle_layout(p)
    attraction = weights.toarray() * (p / weights.sum())
    positions = np.random.default_rng(seed).normal(size=(p, 2)) @ [1, 1j] * np.sqrt(p)
    for max_step in np.geomspace(np.sqrt(p), 0.01, _ITERATIONS):
        distances = abs(positions[:, None] - positions).clip(1e-3)
        coefficients = distances**-2 - attraction * distances
        np.fill_diagonal(coefficients, 0)
        # The pull to the origin keeps separate components near each other.
        forces = (coefficients.sum(axis=1) - 0.5) * positions - coefficients @ positions
        positions = positions + forces / np.maximum(abs(forces) / max_step, 1)
    positions = (positions - positions.mean()) / compute_unit_length(positions)
    return positions * np.exp(-0.5j * np.angle(np.square(positions).sum()))  # The principal axis is horizontal.
