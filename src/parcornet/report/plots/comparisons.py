"""Plots of the differences between groups."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from parcornet.errors import check_number, format_count
from parcornet.report import drawing, scene
from parcornet.report.colours import PALETTE
from parcornet.report.comparison_page import CHANGE_COLOURS, build_change_scene, map_node_colours
from parcornet.report.comparison_summary import describe_direction, format_group_name
from parcornet.report.labels import abbreviate_labels

if TYPE_CHECKING:
    from parcornet.results.comparison import Comparison

_EMPTY_MESSAGE = "No pair differs"


def changes(result: Comparison, ax: Axes | None = None, *, labels: int = 30, max_edges: int = 500) -> Axes:
    """Draw the part of the network that differs between groups, with a colour for each kind of change.

    Parameters
    ----------
    result : Comparison
    ax : matplotlib.axes.Axes, optional
    labels : int, default 30
        The number of nodes to label, those with the most changes first. Up to 60 nodes are all labelled.
    max_edges : int, default 500
        The maximum number of pairs, in order of q-value.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import parcornet
    >>> X = parcornet.simulate("ar2", p=20, n=800).data
    >>> X.iloc[400:, 0] *= -1
    >>> ax = parcornet.plots.changes(parcornet.compare(X, ["a"] * 400 + ["b"] * 400))
    """
    check_number("max_edges", max_edges, 1, integer=True)
    ax = drawing.create_graph_axes(ax, (8, 7.5), legend_height=0.08)
    if result.edges.empty:
        return drawing.draw_message(ax, _EMPTY_MESSAGE)
    nodes, edges, _ = build_change_scene(result, max_edges)
    positions, differences = nodes[["x", "y"]].to_numpy(), edges["difference"].abs()
    drawing.set_limits(ax, positions, 1.5)
    style = {
        "colors": edges["change"].map(CHANGE_COLOURS).tolist(),
        "linewidths": 0.6 + 2.4 * differences / differences.max(),
    }
    ax.add_collection(LineCollection(list(positions[edges[["i", "j"]]]), zorder=1, **style))
    label_all = len(nodes) <= scene.MAX_FULLY_LABELLED_NODES
    radii = (3.0 if label_all else 1.8) * nodes["degree"].to_numpy() ** 0.35
    ax.scatter(
        positions[:, 0], positions[:, 1], s=(2 * radii) ** 2, c=list(nodes["colour"]), edgecolors="none", zorder=2
    )
    label_count = len(nodes) if label_all else labels
    drawing.draw_labels(
        ax, nodes["short_label"].iloc[:label_count], positions[:label_count], radii[:label_count], label_all=label_all
    )

    kinds = [kind for kind in CHANGE_COLOURS if (edges["change"] == kind).any()]
    title = f"{describe_direction(result)}. {len(edges):,} of {format_count(len(result.edges), 'changed pair')}."
    (group_name,) = abbreviate_labels([format_group_name(result.groups[1])])
    kind_labels = [f"{kind} in {group_name}" for kind in kinds] if len(result.groups) == 2 else kinds
    handles = [Line2D([], [], color=CHANGE_COLOURS[kind], linewidth=2) for kind in kinds]
    legend = map_node_colours(result, nodes["name"]).legend
    handles += [Line2D([], [], color=colour, marker="o", linestyle="") for colour in legend["colour"]]
    drawing.draw_legend(
        ax,
        handles,
        [*kind_labels, *legend["text"]],
        title,
        ncols=min(len(handles), 3),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
    )
    return ax


def side_by_side(result: Comparison, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Draw each group's partial correlation and 95% interval, for the most significant differences.

    Parameters
    ----------
    result : Comparison
    ax : matplotlib.axes.Axes, optional
    top : int, default 20
        The number of pairs.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import parcornet
    >>> X = parcornet.simulate("ar2", p=20, n=800).data
    >>> X.iloc[400:, 0] *= -1
    >>> ax = parcornet.plots.side_by_side(parcornet.compare(X, ["a"] * 400 + ["b"] * 400))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['g1 - g2', 'g1 - g3']
    """
    check_number("top", top, 1, integer=True)
    edges, groups = result.edges.head(top), result.run["groups"]
    label_pairs = zip(*(abbreviate_labels(result.labels[edges[end]]) for end in ("source", "target")), strict=True)
    ax = drawing.create_row_chart(ax, [f"{source} - {target}" for source, target in label_pairs], "Partial correlation")
    if edges.empty:
        return drawing.draw_message(ax, _EMPTY_MESSAGE)
    ax.axvline(0, color="0.6", linewidth=0.8)
    handles = []
    for k, (group, shift) in enumerate(zip(groups, np.linspace(-0.4, 0.4, len(groups) + 2)[1:], strict=False)):
        column, heights, colour = group["column"], np.arange(len(edges)) + shift, PALETTE[k % len(PALETTE)]
        ax.hlines(heights, edges[f"{column}_lower"], edges[f"{column}_upper"], color=colour, linewidth=1.2)
        handles += ax.plot(edges[column], heights, "o", color=colour, markersize=4)
    names = abbreviate_labels(result.groups)
    names = [f"{names[0]} (reference)", names[1]] if len(names) == 2 else names
    drawing.draw_legend(
        ax, handles, names, result.run.get("group_column") or "", loc="upper left", bbox_to_anchor=(1, 1)
    )
    return ax
