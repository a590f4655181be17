"""Plots of the nodes' centralities, and of their stability."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from parcornet.analysis.centrality import MIN_STABLE_CORRELATION
from parcornet.errors import InputError, check_choice, check_number
from parcornet.report import drawing
from parcornet.report.colours import PALETTE
from parcornet.report.labels import abbreviate_labels

if TYPE_CHECKING:
    from parcornet.results.network import Network

_MEASURES = ("strength", "expected_influence", "bridge_strength", "predictability", "degree")


def centrality(result: Network, ax: Axes | None = None, *, measure: str = "strength", top: int = 40) -> Axes:
    """Plot the nodes in order of a centrality, with 95% intervals if the fit had subsamples.

    Parameters
    ----------
    result : Network
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    measure : str, default="strength"
        Or "expected_influence". "bridge_strength", "predictability" and "degree" have no intervals.
    top : int, default=40
        The maximum number of nodes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space(n_subsamples=20).fit(simulate("ar2", p=10, n=250).data).network_
    >>> plots.centrality(result, measure="expected_influence").figure.savefig("centrality.png")
    """
    check_choice("measure", measure, tuple(name for name in _MEASURES if name in result.nodes))
    check_number("top", top, 1, integer=True)
    nodes = result.nodes.set_axis(result.labels).nlargest(top, measure)
    has_intervals = f"{measure}_low" in nodes
    title = measure.replace("_", " ").capitalize() + ", with its 95% interval" * has_intervals
    ax = drawing.create_row_chart(ax, abbreviate_labels(nodes.index), title)
    ax.axvline(0, color="0.6", linewidth=0.8)
    if has_intervals:
        ax.hlines(range(len(nodes)), nodes[f"{measure}_low"], nodes[f"{measure}_high"], PALETTE[0])
    ax.scatter(nodes[measure], range(len(nodes)), s=16, c=PALETTE[0])
    return ax


def case_dropping(result: Network, ax: Axes | None = None) -> Axes:
    """Plot how the centralities correlate with those after dropping cases: the median, and the central 90%.

    The CS coefficient is the last fraction at which a band lies above the dashed line.

    Parameters
    ----------
    result : Network
        From a fit with ``n_subsamples``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space(n_subsamples=20).fit(simulate("ar2", p=10, n=250).data).network_
    >>> plots.case_dropping(result).figure.savefig("stability.png")
    """
    if result.case_dropping.empty:
        raise InputError("This network has no case_dropping table. Fit at most 300 variables with n_subsamples.")
    ax = drawing.create_chart(ax, "Cases dropped", "Correlation with the full sample")
    for (measure, table), colour in zip(result.case_dropping.groupby("measure", sort=False), PALETTE, strict=False):
        label = f"{str(measure).replace('_', ' ')}, CS = {result.run['centrality_stability'][str(measure)]:.2f}"
        ax.plot(table["dropped_fraction"], table["median"], "o-", color=colour, markersize=3, label=label)
        ax.fill_between(table["dropped_fraction"], table["low"], table["high"], color=colour, alpha=0.2, linewidth=0)
    ax.axhline(MIN_STABLE_CORRELATION, color="0.4", linestyle="--", linewidth=0.8)
    ax.set_ylim(min(ax.get_ylim()[0], 0), 1.02)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(frameon=False, fontsize=8, loc="lower left")
    return ax
