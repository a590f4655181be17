"""Plots of the network and of its subgraphs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.cluster.hierarchy import leaves_list, linkage

from parcornet.errors import format_count
from parcornet.report import drawing, scene, style
from parcornet.report.colours import PALETTE
from parcornet.report.labels import abbreviate_labels
from parcornet.report.positions import compute_unit_length

if TYPE_CHECKING:
    from parcornet.results.network import Network


def network(
    result: Network,
    ax: Axes | None = None,
    *,
    labels: int = 20,
    max_edges: int = scene.MAX_DRAWN_EDGES,
    seed: int = 0,
    module: int | None = None,
    colour: str | None = None,
    layout: Any = None,
    edge_colours: Sequence[Any] | None = None,
) -> Axes:
    """Draw the network, with edges coloured by sign, and a legend.

    Up to 100 variables are all drawn and labelled. In a larger network, isolated nodes are counted but not drawn.

    Parameters
    ----------
    result : Network
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    labels : int, default=20
        The number of top hubs to label. A label that would overlap another is omitted.
    max_edges : int, default=20_000
        The maximum number of edges: those with q <= 0.05 first, then the strongest.
    seed : int, default=0
        The random seed of the layout.
    module : int, optional
        Draw this module alone, with its submodules in colour.
    colour : str, optional
        The column of ``nodes`` that colours them. By default the one chosen when the network was annotated, or else
        the module.
    layout : "force", "circle", "modules", coordinates, or a list of networks, optional
        As for ``Network.with_style``. By default, "force" for up to 100 nodes and "modules" for more.
    edge_colours : two Matplotlib colours, optional
        Those of positive and of negative edges.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space().fit(simulate("hub", p=100, n=250).data).network_
    >>> plots.network(result, labels=5).figure.savefig("network.png")
    """
    result = result.with_style(layout=layout, edge_colours=edge_colours, seed=seed)
    sign_colours, given_layout = style.get_edge_colours(result), style.get_layout(result)
    network_scene = scene.build_scene(result, max_edges, seed, module)
    column = colour or scene.get_colour_column(result)
    if column == "module" and module is not None and network_scene.nodes["submodule"].any():
        column = "submodule"
    colour_mapping, (nodes, edges, _) = network_scene.map_colours(result, column), network_scene
    is_new_figure, ax = ax is None, drawing.create_graph_axes(ax, (8, 7.5))
    if edges.empty:
        return drawing.draw_message(ax, "No edges")
    drawing.draw_network_legend(ax, sign_colours, _describe_omissions(result, network_scene, module), colour_mapping)
    if is_new_figure:
        legend_height = 0.02 + ax.get_legend().get_window_extent().height / ax.figure.bbox.height  # type: ignore[union-attr]
        ax.set_position((0.01, legend_height, 0.98, 0.99 - legend_height))
    # Given coordinates keep their units, and their limits, so that the plots that share them match.
    is_given = isinstance(given_layout, pd.Series)
    points = np.asarray(given_layout if is_given else nodes["x"] + 1j * nodes["y"])
    unit = compute_unit_length(points) if is_given else 1.0
    positions, modules = unit * nodes[["x", "y"]].to_numpy(), nodes["module"].to_numpy()
    drawing.set_limits(ax, np.column_stack([points.real, points.imag]) if module is None else positions, 1.5 * unit)
    points_per_unit = np.diff(ax.transData.transform([(0, 0), (unit, 0)])[:, 0])[0] * 72 / ax.figure.dpi
    label_all = len(nodes) <= scene.MAX_FULLY_LABELLED_NODES
    sparsity, is_between_modules = min(1, 700 / len(edges)), modules[edges["i"]] != modules[edges["j"]]
    drawing.draw_edges(
        ax,
        positions[edges[["i", "j"]]],
        edges["partial_correlation"],
        sign_colours,
        np.where(is_between_modules & (not label_all), 0.08 + 0.6 * sparsity, 1),
        np.clip(points_per_unit / 9, 0.4, 1.6),
    )
    sizes = 0.15 + 0.42 * np.sqrt(nodes["degree"].to_numpy() / max(nodes["degree"].max(), 12))
    radii = np.clip(sizes * points_per_unit, 0.5, 2 + 9 * sizes)
    colours = colour_mapping.legend["colour"].to_numpy()[colour_mapping.codes]
    ax.scatter(
        positions[::-1, 0],
        positions[::-1, 1],
        s=(2 * radii[::-1]) ** 2,
        c=list(colours[::-1]),
        edgecolors="white",
        linewidths=min(0.5, points_per_unit / 15),
        zorder=2,
    )
    label_count = len(nodes) if label_all else labels
    drawing.draw_labels(
        ax, nodes["short_label"].iloc[:label_count], positions[:label_count], radii[:label_count], label_all=label_all
    )
    return ax


def _describe_omissions(result: Network, network_scene: scene.Scene, module: int | None) -> str:
    edge_counts = f"{len(network_scene.edges):,} of {format_count(len(result.edges), 'edge')}"
    if module is not None:
        return f"Module {module} alone: {edge_counts}."
    order = "significant first, then strongest" if "q_value" in result.edges else "the strongest"
    hidden_count = len(result.nodes) - len(network_scene.nodes)
    sentences = [f"Showing {edge_counts} ({order})."] * (len(network_scene.edges) < len(result.edges))
    return " ".join(
        sentences + [f"Not drawn: {format_count(hidden_count, 'variable')} with no edge here."] * bool(hidden_count)
    )


def neighborhood(result: Network, name: str, ax: Axes | None = None, *, most: int = 40) -> Axes:
    """Draw one variable, its neighbours with their partial correlations, and the edges among them.

    Parameters
    ----------
    result : Network
    name : str
        The name or the label of the variable at the centre.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    most : int, default=40
        The maximum number of neighbours, strongest first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space().fit(simulate("hub", p=100, n=250).data).network_
    >>> plots.neighborhood(result, "g1").figure.savefig("g1.png")
    """
    labels = scene.get_labels(result)
    name = result.names[scene.find_nodes(result, name, "The plot")[0]]
    ax, edges = drawing.create_graph_axes(ax, (6.5, 6.5)), result.around(name).edges
    incident_edges = edges[(edges["source"] == name) | (edges["target"] == name)]
    if incident_edges.empty:
        return drawing.draw_message(ax, f"{labels[name]} has no edges")
    spokes = incident_edges.head(most).sort_values("partial_correlation", ascending=False)
    neighbours = pd.Index(spokes["source"].where(spokes["source"] != name, spokes["target"]))
    angles = 90 - 360 * (np.arange(len(neighbours)) + 0.5) / len(neighbours)
    positions = np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))])
    drawing.set_limits(ax, np.array([(-1, -1), (1, 1)]), 0.9)
    neighbour_edges = edges[edges["source"].isin(neighbours) & edges["target"].isin(neighbours)]
    chords = positions[np.column_stack([neighbours.get_indexer(neighbour_edges[end]) for end in ("source", "target")])]
    segments = np.concatenate([np.stack([0 * positions, positions], axis=1), chords])
    correlations = pd.concat([spokes["partial_correlation"], neighbour_edges["partial_correlation"]])
    drawing.draw_edges(
        ax,
        segments,
        correlations,
        style.get_edge_colours(result),
        np.where(np.arange(len(correlations)) < len(neighbours), 1.3, 0.2),
        1.6,
    )
    ax.scatter(positions[:, 0], positions[:, 1], s=36, c=PALETTE[0], edgecolors="white", zorder=2)
    ax.text(
        0,
        0,
        labels[name],
        ha="center",
        va="center",
        weight="bold",
        parse_math=False,
        bbox={"boxstyle": "round", "fc": "white", "ec": "0.6"},
    )
    for neighbour_label, value, angle, position in zip(
        abbreviate_labels(labels[neighbours]), spokes["partial_correlation"], angles, positions, strict=True
    ):
        is_right_side = angle > -90
        orientation = {
            "rotation": angle if is_right_side else angle + 180,
            "rotation_mode": "anchor",
            "ha": "left" if is_right_side else "right",
        }
        ax.text(
            1.06 * position[0],
            1.06 * position[1],
            f"{neighbour_label}  {value:+.2f}",
            size=8,
            va="center",
            parse_math=False,
            **orientation,
        )
    drawing.draw_network_legend(
        ax,
        style.get_edge_colours(result),
        f"Strongest {most} of {len(incident_edges):,} neighbours" if len(incident_edges) > most else "",
    )
    return ax


def heat_map(result: Network, ax: Axes | None = None, *, names: Iterable[str] | None = None, top: int = 40) -> Axes:
    """Draw a matrix of partial correlations, with the variables ordered by hierarchical clustering of their edges.

    Parameters
    ----------
    result : Network
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    names : names, optional
        The variables, by name or label. By default the top hubs. More than 70 are not labelled.
    top : int, default=40
        The number of hubs, if ``names`` is None.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space().fit(simulate("hub", p=100, n=250).data).network_
    >>> plots.heat_map(result, top=10).images[0].get_size()
    (10, 10)
    """
    ax = ax or plt.subplots(figsize=(7, 6), layout="compressed")[1]
    indices = scene.find_nodes(result, result.hubs(top)["name"] if names is None else names, "The heat map")
    if len(indices) < 2:
        return drawing.draw_message(ax, "No edges")
    matrix = result.to_sparse()[0][indices][:, indices].toarray()
    limit = abs(matrix).max() or 1.0
    order = leaves_list(
        linkage(
            np.sqrt(abs(matrix) / limit) + np.eye(len(indices)),
            "average",
            "cosine",
            optimal_ordering=len(indices) <= 300,
        )
    )
    positive, negative = style.get_edge_colours(result)
    colour_map = LinearSegmentedColormap.from_list("sign", [negative, "white", positive]).with_extremes(bad="0.85")
    masked_matrix = np.ma.masked_array(matrix[np.ix_(order, order)], np.eye(len(indices), dtype=bool))
    ax.figure.colorbar(
        ax.imshow(masked_matrix, colour_map, vmin=-limit, vmax=limit), ax=ax, shrink=0.6, label="Partial correlation"
    )
    ticks = abbreviate_labels(scene.get_labels(result).iloc[indices[order]]) if len(indices) <= 70 else []
    size = min(9, 0.8 * ax.bbox.height * 72 / ax.figure.dpi / len(indices))
    ax.set_xticks(range(len(ticks)), ticks, rotation=90, size=size, parse_math=False)
    ax.set_yticks(range(len(ticks)), ticks, size=size, parse_math=False)
    ax.tick_params(length=0)
    return ax
