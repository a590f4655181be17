"""Matplotlib helpers for the axes, edges, labels and legends of the plots."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.container import BarContainer
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from matplotlib.transforms import Bbox

from parcornet.report.colours import ColourMapping

_CHARACTER_WIDTH = 5.2  # The approximate mean at font size 8, in points.
_SIDES = (
    ((1, 0), "left", "center"),
    ((-1, 0), "right", "center"),
    ((0, 1), "center", "bottom"),
    ((0, -1), "center", "top"),
)


def create_graph_axes(ax: Axes | None, size: tuple[float, float], legend_height: float = 0.06) -> Axes:
    ax = ax or plt.figure(figsize=size).add_axes((0.01, legend_height, 0.98, 0.99 - legend_height))
    ax.set_axis_off()
    return ax


def create_chart(ax: Axes | None, x: str, y: str) -> Axes:
    ax = ax or plt.subplots(figsize=(5, 3.6), layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def create_row_chart(ax: Axes | None, names: Sequence[str], x: str, bar_labels: Sequence[str] = ()) -> Axes:
    """Return axes with a row for each of ``names``, from the top. A new figure is wide enough for ``bar_labels``."""
    character_count = max(map(len, names), default=0) + max(map(len, bar_labels), default=0)
    size = 3.5 + character_count * _CHARACTER_WIDTH / 72, 1 + 0.25 * max(len(names), 3)
    ax = create_chart(ax or plt.subplots(figsize=size, layout="constrained")[1], x, "")
    ax.set_yticks(range(len(names)), names, size=8, parse_math=False)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return ax


def label_bars(ax: Axes, bars: BarContainer, texts: Iterable[str]) -> None:
    ax.bar_label(bars, list(texts), padding=4, size=8, parse_math=False)


def set_log_scale(ax: Axes, axis_names: str) -> None:
    ax.set(**{f"{name}scale": "log" for name in axis_names})
    for axis in (getattr(ax, f"{name}axis") for name in axis_names):
        low, high = sorted(axis.get_view_interval())
        axis.set_major_locator(LogLocator(subs=(1,) if high / low > 300 else (1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def draw_message(ax: Axes, text: str) -> Axes:
    ax.text(0.5, 0.5, text, ha="center", va="center", color="0.4", transform=ax.transAxes, parse_math=False)
    return ax


def set_limits(ax: Axes, positions: np.ndarray, margin: float) -> None:
    """Fix the limits and the aspect immediately, since marker sizes and label positions depend on the scale."""
    low, high = positions.min(axis=0) - margin, positions.max(axis=0) + margin
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.apply_aspect()


def draw_edges(
    ax: Axes,
    segments: np.ndarray,
    correlations: pd.Series,
    sign_colours: list[str],
    opacity_scale: np.ndarray,
    width_scale: float,
) -> None:
    """``sign_colours`` are those of positive and of negative edges."""
    strengths = (correlations.abs().to_numpy() / correlations.abs().max()) ** 0.75
    colours = to_rgba_array(sign_colours[::-1])[(correlations > 0).to_numpy(int)]
    colours[:, 3] = np.minimum((0.45 + 0.6 * strengths) * opacity_scale, 0.9)
    order = np.argsort(colours[:, 3], kind="stable")
    ax.add_collection(
        LineCollection(
            list(segments[order]),
            colors=colours[order],
            linewidths=(0.4 + 2 * strengths[order]) * width_scale,
            zorder=1,
        )
    )


def draw_labels(
    ax: Axes, names: Iterable[str], positions: np.ndarray, radii: np.ndarray, label_all: bool = False
) -> None:
    """Put each label on the first free side of its node, or else further away with a leader line.

    A label with no free position is omitted, unless ``label_all`` is set.
    """
    pixels_per_point = ax.figure.dpi / 72
    occupied_boxes = [
        Bbox([centre - pixels_per_point * r, centre + pixels_per_point * r])
        for centre, r in zip(ax.transData.transform(positions), radii, strict=True)
    ]
    candidates = list(itertools.product(range(0, 97 if label_all else 25, 12), _SIDES))
    for name, position, gap in zip(names, positions, radii + 2, strict=True):
        text = ax.annotate(name, position, (0, 0), textcoords="offset points", size=8, weight="bold", parse_math=False)
        text.set_path_effects([withStroke(linewidth=2.5, foreground="white")])
        for attempt, (distance, ((dx, dy), ha, va)) in enumerate(candidates + candidates[:label_all]):
            offset = dx * (gap + distance), dy * (gap + distance)
            text.set(position=offset, ha=ha, va=va)
            box = text.get_window_extent().padded(pixels_per_point)
            is_inside_figure = all(ax.figure.bbox.contains(*corner) for corner in box.get_points())
            if (is_inside_figure and not box.count_overlaps(occupied_boxes)) or attempt == len(candidates):
                occupied_boxes.append(box)
                if not label_all:  # The ring identifies the labelled node among unlabelled ones.
                    ax.plot(*position, "ko", markersize=2 * gap - 3, fillstyle="none", markeredgewidth=0.6, zorder=2.4)
                if distance:
                    line = {"arrowstyle": "-", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0}
                    ax.annotate("", position, offset, textcoords="offset points", arrowprops=line, zorder=2.5)
                break
        else:
            text.remove()


def draw_legend(ax: Axes, handles: Sequence[Any], texts: Iterable[str], title: str = "", **options: Any) -> None:
    """Draw ``texts`` verbatim. Matplotlib would parse $ as mathtext, and drop an entry that starts with _."""
    legend = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize=8, title_fontsize=8, **options)
    legend.set_title(title)
    for artist, text in zip([legend.get_title(), *legend.get_texts()], [title, *texts], strict=True):
        artist.set(text=text, parse_math=False)


def draw_network_legend(
    ax: Axes, sign_colours: list[str], caption: str, colour_mapping: ColourMapping | None = None
) -> None:
    """Draw ``caption``, the edge colours and the node colours below the axes."""
    handles, texts = [Line2D([], [], color=colour) for colour in sign_colours], ["positive", "negative"]
    if colour_mapping:
        used_entries = colour_mapping.legend.iloc[np.unique(colour_mapping.codes)]
        handles += [Line2D([], [], color=colour, marker="o", linestyle="") for colour in used_entries["colour"]]
        texts += list(used_entries["text"])
        caption = f"Node colour: {colour_mapping.title}. {caption}".strip()
    character_count = (
        ax.get_position(original=True).width * ax.figure.bbox.width * 72 / ax.figure.dpi / _CHARACTER_WIDTH
    )
    column_count = int(np.clip(character_count // (max(map(len, texts)) + 5), 1, 8))
    spacing = {"columnspacing": 1, "handletextpad": 0.4, "labelspacing": 0.3}
    draw_legend(ax, handles, texts, caption, ncols=column_count, loc="upper center", bbox_to_anchor=(0.5, 0), **spacing)
