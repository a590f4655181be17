"""Line charts of the penalty path, hub ranks, degrees and recovery scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from parcornet.report import drawing, methods, scene
from parcornet.report.colours import PALETTE, POSITIVE
from parcornet.report.labels import abbreviate_labels

if TYPE_CHECKING:
    from parcornet.results.network import Network

_LINE_STYLES = ("-", "--", "-.", ":")


def path(result: Any, ax: Axes | None = None, *, y: str = "n_edges") -> Axes:
    """Plot the number of edges, or a score, against the penalty. A ring marks a network's penalty and edge count.

    The line shows the penalised fits. If the edge tests selected the edges, the ring need not lie on it.

    Parameters
    ----------
    result : Network or Path
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    y : str, default="n_edges"
        A column of ``Network.path`` or ``Path.table``, such as "bic".

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space().fit(simulate("hub", p=100, n=250).data).network_
    >>> plots.path(result, y="bic").get_ylabel()
    'BIC'
    """
    table = result.path if hasattr(result, "hub_path") else result.table
    ax = drawing.create_chart(ax, "Penalty, alpha", {"n_edges": "Edges", "bic": "BIC", "ebic": "EBIC"}.get(y, y))
    ax.plot(table["alpha"], table[y], "o-", color=PALETTE[0], markersize=4, label="penalised fit")
    if hasattr(result, "hub_path"):
        selected_rows = table[table["alpha"] == result.run["alpha"]]
        heights, text = (
            ([len(result.edges)] * len(selected_rows), "this network")
            if y == "n_edges"
            else (selected_rows[y], "chosen penalty")
        )
        ax.plot(selected_rows["alpha"], heights, "o", markersize=12, fillstyle="none", color=POSITIVE, label=text)
        ax.legend(frameon=False)
    return ax


def hub_ranks(result: Any, ax: Axes | None = None, *, top: int = 8) -> Axes:
    """Plot the top hubs' ranks, with their 90% prediction intervals.

    For a path, or a result that has no ``hub_rank``, plot the ranks by degree in increasingly sparse networks.

    Parameters
    ----------
    result : Network or Path
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    top : int, default=8
        The number of hubs.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space().fit(simulate("hub", p=100, n=250).data).network_
    >>> len(plots.hub_ranks(result, top=3).lines)
    3
    """
    if "hub_rank" in getattr(result, "nodes", ()):
        return _draw_rank_intervals(scene.get_hub_intervals(result, top), ax)
    if hasattr(result, "hub_path"):
        ranks, x_label = scene.get_hub_ranks(result, top), methods.get_hub_axis_label(result)
    else:
        ranks, x_label = result.ranks()[result.table["n_edges"].to_numpy() > 0], "Penalty, alpha"
        top_hubs = ranks.mean().nsmallest(top).index
        ranks = ranks[top_hubs].set_axis(abbreviate_labels(top_hubs), axis=1)
    ax = drawing.create_chart(ax, x_label, "Rank by degree")
    if ranks.empty:
        return drawing.draw_message(ax, "No edges")
    lines = [
        ax.plot(ranks.iloc[:, k], marker="o", markersize=3, **_get_line_style(k))[0] for k in range(ranks.shape[1])
    ]
    drawing.set_log_scale(ax, "y")
    ax.invert_yaxis()
    drawing.draw_legend(ax, lines, ranks.columns, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _draw_rank_intervals(hubs: pd.DataFrame, ax: Axes | None) -> Axes:
    ax = drawing.create_chart(ax, "Hub rank, with its 90% interval for a new study", "")
    if hubs.empty:
        return drawing.draw_message(ax, "No edges")
    for y, ranks in enumerate(hubs[["rank_low", "hub_rank", "rank_high"]].to_numpy()):
        ax.plot(ranks, [y] * 3, color=PALETTE[0], marker="o", markersize=4, markevery=[1])
    ax.set_yticks(range(len(hubs)), hubs["label"], parse_math=False)
    drawing.set_log_scale(ax, "x")
    ax.invert_yaxis()
    return ax


def _get_line_style(k: int) -> dict[str, Any]:
    """Return the style of line ``k``. The dash pattern changes each time the palette repeats."""
    return {"color": PALETTE[k % len(PALETTE)], "linestyle": _LINE_STYLES[k // len(PALETTE) % len(_LINE_STYLES)]}


def degree_distribution(result: Network, ax: Axes | None = None) -> Axes:
    """Plot the fraction of connected nodes with at least each degree, and the fitted power law, on log-log axes.

    Parameters
    ----------
    result : Network
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    References
    ----------
    Clauset, Shalizi and Newman (2009). Power-law distributions in empirical data. SIAM Review 51, 661-703.

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space().fit(simulate("hub", p=100, n=250).data).network_
    >>> plots.degree_distribution(result).figure.savefig("degrees.png")
    """
    ax, table = (
        drawing.create_chart(ax, "Degree", "Share with this degree or more"),
        scene.compute_degree_distribution(result),
    )
    if table.empty:
        return drawing.draw_message(ax, "No edges")
    ax.plot(table["degree"], table["observed"], "o", color=PALETTE[0], markersize=4)
    if power_law := result.power_law():
        ax.plot(table["degree"], table["fitted"], color=POSITIVE, label=f"power law, exponent {power_law.exponent:.2f}")
        ax.legend(frameon=False, loc="lower left")
    drawing.set_log_scale(ax, "xy")
    return ax


def recovery(curves: pd.DataFrame | Mapping[str, pd.DataFrame], ax: Axes | None = None, *, y: str = "correct") -> Axes:
    """Plot a score against the number of edges detected, for one method or several.

    Parameters
    ----------
    curves : pandas.DataFrame or dict
        A table from ``evaluate_path``, or a dict of them by method name.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    y : str, default="correct"
        The column to draw, such as "recall" or "mean_hub_rank".

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, evaluate_path, plots, simulate
    >>> truth = simulate("hub", p=100, n=250)
    >>> curve = evaluate_path(Space().path(truth.data, 5), truth)
    >>> plots.recovery({"SPACE": curve}).get_ylabel()
    'Correct edges'
    """
    ax = drawing.create_chart(
        ax, "Edges detected", {"correct": "Correct edges", "mean_hub_rank": "Mean rank of the true hubs"}.get(y, y)
    )
    for k, (name, curve) in enumerate({"": curves}.items() if isinstance(curves, pd.DataFrame) else curves.items()):
        ax.plot(curve["detected"], curve[y], _LINE_STYLES[k % 4], color=_get_line_style(k)["color"], label=name)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if not isinstance(curves, pd.DataFrame):
        ax.legend(frameon=False, fontsize=8)
    return ax
