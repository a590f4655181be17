"""Charts of the broad factors, the modules, their associations, and the edges' confidence intervals."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FuncFormatter, MaxNLocator

from parcornet.analysis.associations import is_finding
from parcornet.errors import InputError, check_number
from parcornet.report import colours, drawing, methods, scene, style
from parcornet.report.colours import PALETTE
from parcornet.report.labels import abbreviate_labels

if TYPE_CHECKING:
    from parcornet.results.network import Network

_MAX_MEMBERS = 3
_MAX_TRAITS = 15


def factors(result: Network, ax: Axes | None = None, *, top: int = 12) -> Axes:
    """Plot each broad factor's fraction of the variance, with its leading variables and most associated annotation.

    The dark part of a bar is the fraction of the factor's variance that this annotation explains.

    Parameters
    ----------
    result : Network
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    top : int, default=12
        The number of factors, largest first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> from parcornet import Space, plots, simulate
    >>> batch = np.outer(np.arange(250) % 2, np.random.default_rng(0).normal(size=300))
    >>> result = Space().fit(simulate("hub", p=300, n=250).data + batch).network_
    >>> plots.factors(result).figure.savefig("factors.png")
    """
    check_number("top", top, 1, integer=True)
    top_factors = scene.get_factors(result)[:top]
    names = [
        f"{factor['name']}: {', '.join(abbreviate_labels(factor['variables'][:_MAX_MEMBERS]))}"
        for factor in top_factors
    ]
    top_annotations = [next(iter(factor["follows"].items()), ("", 0.0)) for factor in top_factors]
    bar_labels = [f"follows {name} ({fraction:.0%})" if fraction else "" for name, fraction in top_annotations]
    ax = drawing.create_row_chart(ax, names, "Share of the variance", bar_labels)
    if not top_factors:
        return drawing.draw_message(ax, "No broad factors")
    fractions = np.array([factor["share"] for factor in top_factors])
    bars = ax.barh(range(len(top_factors)), fractions, color=PALETTE[0], alpha=0.35)
    ax.barh(range(len(top_factors)), fractions * [fraction for _, fraction in top_annotations], color=PALETTE[0])
    drawing.label_bars(ax, bars, bar_labels)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:g}%"))
    return ax


def modules(result: Network, ax: Axes | None = None, *, top: int = 12) -> Axes:
    """Plot the largest modules' sizes, central members and top gene sets, in the colours of ``plots.network``.

    Parameters
    ----------
    result : Network
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    top : int, default=12
        The number of modules.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space().fit(simulate("hub", p=100, n=250).data).network_
    >>> plots.modules(result).figure.savefig("modules.png")
    """
    check_number("top", top, 1, integer=True)
    table = scene.with_modules(result).modules
    rows = table[table["level"] == "module"].head(top)
    names = _format_module_names(rows)
    ax = drawing.create_row_chart(ax, names, "Variables", list(rows["title"]))
    if rows.empty:
        return drawing.draw_message(ax, "No edges")
    colour_mapping = colours.map_modules(rows["number"].rename("module"), table)
    bars = ax.barh(
        range(len(rows)), rows["size"], color=list(colour_mapping.legend["colour"].iloc[colour_mapping.codes])
    )
    drawing.label_bars(ax, bars, rows["title"])
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return ax


def _format_module_names(rows: pd.DataFrame) -> list[str]:
    central = (", ".join(abbreviate_labels(members.split(", ")[:_MAX_MEMBERS])) for members in rows["central"])
    return [f"{number}: {members}" for number, members in zip(rows["number"], central, strict=True)]


def module_traits(result: Network, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Plot a heat map of the modules against the samples' annotations.

    A cell's colour is the signed square root of the variance explained, and its text the effect size. A star marks an
    association that is significant and exceeds those of random sets, as in ``Network.associations``.

    Parameters
    ----------
    result : Network
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    top : int, default=20
        The number of modules. Those with a star come first, and then the largest.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, read_dataset, simulate
    >>> X = simulate("hub", p=100, n=250).data
    >>> X.assign(status=(X["g1"] > 0).map({True: "high", False: "low"})).to_csv("table.csv")
    >>> plots.module_traits(Space().fit(read_dataset("table.csv")).network_).figure.savefig("traits.png")
    """
    check_number("top", top, 1, integer=True)
    if (tests := result.module_traits).empty:
        raise InputError(
            "This network has no tests of modules against sample annotations. Fit it with --samples, or from "
            "read_dataset or an AnnData."
        )
    tests = tests.assign(number=tests["of"].astype(int), is_starred=is_finding(tests))
    numbers = tests.groupby("number")["is_starred"].any().astype(int).nlargest(top).index.sort_values()
    traits = tests.groupby("annotation", sort=False)["share"].max().nlargest(_MAX_TRAITS).index
    table = result.modules
    names = _format_module_names(table[(table["level"] == "module") & table["number"].isin(numbers)])
    cells = tests.set_index(["number", "annotation"]).loc[pd.MultiIndex.from_product([numbers, traits])]
    # The level of an annotation with several differs between modules, so it is written in each cell.
    has_one_level = cells.groupby(level=1)["level"].nunique() == 1
    values = (np.sign(cells["effect"]) * np.sqrt(cells["share"])).to_numpy().reshape(len(numbers), len(traits))

    size = 2.2 + 0.07 * max(map(len, names)) + 1.15 * len(traits), 1.6 + 0.34 * max(len(numbers), 3)
    ax = ax or plt.subplots(figsize=size, layout="constrained")[1]
    colour_map = LinearSegmentedColormap.from_list("signed", [colours.NEGATIVE, "white", colours.POSITIVE])
    image = ax.imshow(values, cmap=colour_map, vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Signed root of the variance explained", aspect=30)
    headings = []
    for index, cell in enumerate(cells.to_dict("records")):
        row, column = divmod(index, len(traits))
        level, is_shared_level = abbreviate_labels([cell["level"]])[0], has_one_level[traits[column]]
        text = f"{cell['hazard_ratio']:.2f}" if cell["test"] == "cox" else f"{cell['effect']:+.2f}"
        text += "*" * cell["is_starred"] + ("" if is_shared_level else f"\n{level}")
        weight = "bold" if cell["is_starred"] else "normal"
        ax.text(column, row, text, ha="center", va="center", size=7, weight=weight, parse_math=False)
        if row == 0:
            units = {"cox": "hazard ratio", "correlation": "r", "groups": f"SD in {level}" if is_shared_level else "SD"}
            headings.append(f"{abbreviate_labels([traits[column]])[0]}\n({units[cell['test']]})")
    ax.set_xticks(range(len(traits)), headings, size=8, parse_math=False)
    ax.set_yticks(range(len(numbers)), names, size=8, parse_math=False)
    ax.set_xlabel("* significant, and beyond random sets", size=8)
    ax.tick_params(length=0)
    return ax


def intervals(result: Network, ax: Axes | None = None, *, names: Iterable[str] | None = None, top: int = 25) -> Axes:
    """Plot the strongest edges' unshrunk partial correlations, with their 95% confidence intervals.

    Parameters
    ----------
    result : Network
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    names : names, optional
        Only the edges of these variables, by name or label.
    top : int, default=25
        The number of edges.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from parcornet import Space, plots, simulate
    >>> result = Space().fit(simulate("hub", p=100, n=250).data).network_
    >>> plots.intervals(result, names="g1").figure.savefig("intervals.png")
    """
    check_number("top", top, 1, integer=True)
    if "lower" not in result.edges:
        raise InputError(
            "This network has no intervals: it is from a path, or was saved by version 0.1.0. Fit it again."
        )
    edges, labels = result.edges, scene.get_labels(result)
    if names is not None:
        edges = edges[np.isin(result.ends(), scene.find_nodes(result, names, "The plot")).any(axis=0)]
    edges = edges.head(top)
    endpoint_labels = abbreviate_labels(labels[edges[["source", "target"]].to_numpy().ravel()])
    separator = " → " if methods.has_regulators(result) else " \N{EN DASH} "
    pairs = [separator.join(pair) for pair in zip(endpoint_labels[::2], endpoint_labels[1::2], strict=True)]
    ax = drawing.create_row_chart(ax, pairs, "Refitted partial correlation, with its 95% interval")
    if edges.empty:
        return drawing.draw_message(ax, "No edges")
    sign_colours = np.where(edges["refit_partial_correlation"] > 0, *style.get_edge_colours(result)).tolist()
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.hlines(range(len(edges)), edges["lower"], edges["upper"], sign_colours)
    ax.scatter(edges["refit_partial_correlation"], range(len(edges)), s=16, c=sign_colours)
    return ax
