"""Plots of a replication."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes

from parcornet.core.record import DEFAULT_FDR
from parcornet.errors import InputError
from parcornet.report import drawing
from parcornet.report.replication import REPLICATED_COLOUR, UNREPLICATED_COLOUR

if TYPE_CHECKING:
    from parcornet.results.replication import Replication

_MAX_LABELLED_MODULES = 12


def replication(result: Replication, ax: Axes | None = None) -> Axes:
    """Plot each edge's partial correlation in the second table against that in the network.

    Parameters
    ----------
    result : Replication
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, assess_replication, plots, simulate
    >>> X = simulate("hub", p=100, n=500).data
    >>> plots.replication(assess_replication(Space().fit(X[:250]).network_, X[250:])).figure.savefig("edges.png")
    """
    edges = _get_tested_rows(result, "edges")
    ax = drawing.create_chart(ax, "Partial correlation in the network", "In the second table")
    if edges.empty:
        return drawing.draw_message(ax, "No edge could be tested")
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    ax.axline((0, 0), slope=1, color="0.5", linewidth=0.8)
    size = 4 if len(edges) > 500 else 16
    _draw_points(ax, edges, "partial_correlation", "replication_partial_correlation", "replicated", size)
    return ax


def preservation(result: Replication, ax: Axes | None = None) -> Axes:
    """Plot each module's preservation z-score against its size. The largest modules are numbered.

    Parameters
    ----------
    result : Replication
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, assess_replication, plots, simulate
    >>> X = simulate("hub", p=100, n=500).data
    >>> plots.preservation(assess_replication(Space().fit(X[:250]).network_, X[250:])).figure.savefig("modules.png")
    """
    modules = _get_tested_rows(result, "modules")
    ax = drawing.create_chart(ax, "Variables in the module", "z-score against random sets")
    if modules.empty:
        return drawing.draw_message(ax, "No module could be tested")
    ax.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    _draw_points(ax, modules, "size", "z_score", "preserved", 24)
    for number, *position in modules[["number", "size", "z_score"]].head(_MAX_LABELLED_MODULES).to_numpy():
        ax.annotate(f"{number:.0f}", tuple(position), (4, 2), textcoords="offset points", size=8)
    ax.set_xlim(modules["size"].min() / 1.6, modules["size"].max() * 1.6)
    drawing.set_log_scale(ax, "x")
    return ax


def _get_tested_rows(result: Replication, table: str) -> pd.DataFrame:
    if not hasattr(result, "hub_correlation"):
        raise InputError(f"This plot needs the result of assess_replication, not a {type(result).__name__}.")
    return getattr(result, table).dropna(subset="q_value")


def _draw_points(ax: Axes, rows: pd.DataFrame, x: str, y: str, adjective: str, size: float) -> None:
    is_significant = rows["q_value"] <= DEFAULT_FDR
    handles = [
        ax.scatter(rows[x][mask], rows[y][mask], s=size, c=colour, linewidths=0, rasterized=len(rows) > 5000)
        for mask, colour in ((is_significant, REPLICATED_COLOUR), (~is_significant, UNREPLICATED_COLOUR))
    ]
    texts = f"{adjective} at FDR {DEFAULT_FDR:g} ({is_significant.sum():,})", f"not ({(~is_significant).sum():,})"
    placement = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2, "markerscale": (24 / size) ** 0.5}
    drawing.draw_legend(ax, handles, texts, **placement)
