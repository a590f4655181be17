"""The nodes, edges and chart data that the page and the plots draw."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import zeta

from parcornet.analysis.hubs import sort_by_hub_rank
from parcornet.analysis.modules import find_modules
from parcornet.compute.arrays import Array
from parcornet.core.names import get_indices, to_name_list
from parcornet.core.record import DEFAULT_FDR
from parcornet.core.result_schema import MODULE_LEVELS
from parcornet.core.symmetric import build_symmetric_matrix
from parcornet.errors import InputError, check_choice
from parcornet.report import colours
from parcornet.report.labels import abbreviate_labels
from parcornet.report.layout import compute_layout
from parcornet.report.positions import compute_circle_layout, compute_force_layout, compute_unit_length
from parcornet.report.style import get_layout

if TYPE_CHECKING:
    from parcornet.results.network import Network

MAX_DRAWN_EDGES = 20_000  # More are indistinguishable, and make panning slow.
MAX_FULLY_LABELLED_NODES = 100  # Up to this count, every node is drawn and labelled, even if it is isolated.


class Scene(NamedTuple):
    nodes: pd.DataFrame
    """The drawn nodes in order of hub rank, indexed by their row in ``Network.nodes``.

    Each has its ``name``, ``label``, ``short_label``, ``degree``, ``module``, ``submodule``, ``x`` and ``y``.
    """
    edges: pd.DataFrame
    """The drawn edges, strongest first. ``i`` and ``j`` are the row numbers of their endpoints in ``nodes``."""
    modules: pd.DataFrame
    """As ``Network.modules``."""

    def map_colours(self, network: Network, column: str) -> colours.ColourMapping:
        if column in MODULE_LEVELS:
            return colours.map_modules(self.nodes[column], self.modules)
        check_choice("colour", column, tuple(network.nodes))
        return colours.map_annotation(network.nodes[column].iloc[self.nodes.index])


def build_scene(network: Network, max_edges: int = MAX_DRAWN_EDGES, seed: int = 0, module: int | None = None) -> Scene:
    """Lay out the network, or only ``module``. Of over ``max_edges``, keep the significant and then the strongest."""
    network = with_modules(network)
    all_nodes = network.nodes.reset_index(drop=True)
    nodes = all_nodes.reindex(columns=["name", "degree", *MODULE_LEVELS], fill_value=0).assign(label=network.labels)
    if module is not None and not (module and (nodes["module"] == module).any()):
        raise InputError(f"There is no module {module!r}. The network has {nodes['module'].max()}, numbered from 1.")
    i, j = network.ends()
    is_selected = np.ones(len(nodes), bool) if module is None else nodes["module"].to_numpy() == module
    edge_indices = np.flatnonzero(is_selected[i] & is_selected[j])
    if "q_value" in network.edges:
        edge_indices = edge_indices[
            np.argsort(~(network.edges["q_value"].to_numpy()[edge_indices] <= DEFAULT_FDR), kind="stable")
        ]
    edge_indices = np.sort(edge_indices[:max_edges])

    is_drawn = (
        is_selected
        if is_selected.sum() <= MAX_FULLY_LABELLED_NODES
        else np.isin(nodes.index, [i[edge_indices], j[edge_indices]])
    )
    nodes = nodes[is_drawn].assign(short_label=abbreviate_labels(nodes["label"][is_drawn]))
    i, j = nodes.index.get_indexer(i[edge_indices]), nodes.index.get_indexer(j[edge_indices])
    weights = build_symmetric_matrix(
        i, j, abs(network.edges["partial_correlation"].to_numpy()[edge_indices]), len(nodes)
    )
    positions = _compute_positions(get_layout(network), nodes, weights, seed)
    nodes = nodes.assign(x=positions.real, y=positions.imag)

    order = nodes.index.get_indexer(sort_by_hub_rank(all_nodes.loc[nodes.index]).index)
    new_indices = np.argsort(order)
    return Scene(
        nodes.iloc[order], network.edges.iloc[edge_indices].assign(i=new_indices[i], j=new_indices[j]), network.modules
    )


def _compute_positions(layout: str | pd.Series | None, nodes: pd.DataFrame, weights: csr_array, seed: int) -> Array:
    if layout is None:  # Separate discs exaggerate clustering, and only a large network needs them to be legible.
        layout = "force" if len(nodes) <= MAX_FULLY_LABELLED_NODES else "modules"
    if isinstance(layout, pd.Series):
        return layout.loc[nodes["name"]].to_numpy() / compute_unit_length(layout.to_numpy())
    if layout == "modules":
        adjacency = weights + _build_submodule_adjacency(nodes["submodule"].to_numpy())
        return compute_layout(adjacency, nodes["module"].to_numpy(), seed)
    if layout == "circle":
        return compute_circle_layout(len(nodes))
    return compute_force_layout(weights, seed)


def _build_submodule_adjacency(submodules: Array) -> csr_array:
    """Return edges from each submodule's first node to its others, so that the layout keeps them together."""
    _, first_indices, groups = np.unique(submodules, return_index=True, return_inverse=True)
    others = np.flatnonzero((submodules > 0) & (first_indices[groups] != np.arange(len(groups))))
    return build_symmetric_matrix(others, first_indices[groups[others]], np.ones(len(others)), len(groups))


def get_labels(network: Network) -> pd.Series:
    """Return each node's label, indexed by name."""
    return pd.Series(network.labels, network.names)


def find_nodes(network: Network, names_or_labels: Iterable[str], context: str) -> Array:
    """Return the indices of the nodes with these names or labels. A name takes precedence over a label."""
    names = network.names
    name_by_label = dict(zip(network.labels, names, strict=True))
    return get_indices(
        names,
        [text if text in names else name_by_label.get(text, text) for text in to_name_list(names_or_labels)],
        context,
    )


def get_colour_column(network: Network) -> str:
    return network.run.get("display", {}).get("colour", "module")


def with_modules(network: Network) -> Network:
    """Find modules from the edges if ``network`` has none, as one from a path or from version 0.1.0 does not."""
    if "module" in network.nodes:
        return network
    modules = np.where(network.nodes["degree"] > 0, find_modules(abs(network.to_sparse()[0])) + 1, 0)
    return replace(network, nodes=network.nodes.assign(module=modules))


def get_factors(network: Network) -> list[dict[str, Any]]:
    """Return the recorded factors: ``name``, ``share``, ``follows``, and the labels of the leading ``variables``."""
    factors = [factor for step in network.run.get("steps", ()) for factor in step["details"].get("factors", ())]
    labels, rows = get_labels(network), network.associations[network.associations["kind"] == "factor"]
    return [
        {
            **factor,
            "variables": [labels.get(name, name) for name in factor["variables"]],
            "follows": rows[rows["of"] == factor["name"]].set_index("annotation")["share"].to_dict(),
        }
        for factor in factors
    ]


def get_hub_ranks(network: Network, top: int) -> pd.DataFrame:
    """Return the first ``top`` columns of ``network.hub_path``, with abbreviated labels."""
    ranks, labels = network.hub_path.iloc[:, :top], get_labels(network)
    return ranks.set_axis(abbreviate_labels(labels.get(name, name) for name in ranks), axis=1)


def get_hub_intervals(network: Network, top: int) -> pd.DataFrame:
    """Return the top hubs' abbreviated ``label``, ``hub_rank``, ``rank_low`` and ``rank_high``, if they have these."""
    hubs = network.hubs(top if "hub_rank" in network.nodes else 0)
    labels = abbreviate_labels(get_labels(network)[hubs["name"]])
    return hubs.filter(["hub_rank", "rank_low", "rank_high"]).assign(label=labels)


def compute_degree_distribution(network: Network) -> pd.DataFrame:
    """Return the survival function of the nonzero degrees: ``observed``, and ``fitted`` by the power law."""
    degrees, counts = np.unique(network.nodes["degree"][network.nodes["degree"] > 0], return_counts=True)
    table = pd.DataFrame(
        {"degree": degrees, "observed": np.cumsum(counts[::-1])[::-1] / max(counts.sum(), 1), "fitted": np.nan}
    )
    if power_law := network.power_law():
        fitted = (
            power_law.n_nodes
            / counts.sum()
            * zeta(power_law.exponent, degrees)
            / zeta(power_law.exponent, power_law.min_degree)
        )
        table["fitted"] = np.where(degrees >= power_law.min_degree, fitted, np.nan)
    return table
