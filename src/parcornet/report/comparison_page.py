"""report.html for a comparison: the template's context and the scripts' data."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parcornet.core.result_schema import CHANGE_TYPES
from parcornet.report import colours, comparison_summary, render, scene, summary
from parcornet.report.labels import abbreviate_labels
from parcornet.report.page import MAX_EMBEDDED_EDGES, MAX_SEARCH_ONLY_NODES
from parcornet.report.privacy import redact_result
from parcornet.report.render import encode_table
from parcornet.report.steps import anonymize_steps

if TYPE_CHECKING:
    from parcornet.results.comparison import Comparison

# Warm colours for gained or stronger edges and cool ones for lost or weaker edges, from the palette of the signs.
CHANGE_COLOURS = dict(
    zip(CHANGE_TYPES, (colours.POSITIVE, colours.NEGATIVE, "#E69F00", "#56B4E9", "#882255"), strict=True)
)
REWIRED, NOT_REWIRED = colours.PALETTE[0], colours.OTHER


def build_change_scene(comparison: Comparison, max_edges: int = scene.MAX_DRAWN_EDGES) -> scene.Scene:
    """Lay out the ``max_edges`` most significant differential edges and their endpoints."""
    changes = comparison.as_network(comparison.edges.head(max_edges))
    # The layout groups the nodes by their changed pairs, and not by the modules of the pooled samples.
    changes.nodes = changes.nodes.loc[changes.nodes["degree"] > 0, ["name", "label", "degree"]].reset_index(drop=True)
    change_scene = scene.build_scene(changes, max_edges)
    _, legend, codes = map_node_colours(comparison, change_scene.nodes["name"])
    return change_scene._replace(nodes=change_scene.nodes.assign(colour=legend["colour"].to_numpy()[codes]))


def map_node_colours(comparison: Comparison, names: pd.Series) -> colours.ColourMapping:
    """Colour by the requested annotation, or else by significant rewiring. The legend omits unused colours."""
    if (values := comparison.colour_by) is not None:
        title, legend, codes = colours.map_annotation(values[names])
    else:
        texts = [f"rewired (q ≤ {comparison.run['fdr']:g})", "others"]
        title, legend = "Variables", pd.DataFrame({"text": texts, "colour": [REWIRED, NOT_REWIRED]})
        codes = 1 - names.isin(comparison.rewired(len(comparison.nodes))["name"]).to_numpy()
    used_codes, codes = np.unique(codes, return_inverse=True)
    return colours.ColourMapping(title, legend.iloc[used_codes], codes)


def write_report(comparison: Comparison, path: Path) -> None:
    comparison = redact_result(comparison, comparison.networks[comparison.groups[0]])
    pairs, nodes = comparison.pairs.head(MAX_EMBEDDED_EDGES), comparison.nodes
    nodes = nodes[(nodes.index < MAX_SEARCH_ONLY_NODES) | nodes["name"].isin([*pairs["source"], *pairs["target"]])]
    drawn_nodes = build_change_scene(comparison).nodes if len(comparison.edges) else pd.DataFrame(columns=["name"])
    positions = drawn_nodes.set_index("name").reindex(index=nodes["name"], columns=["x", "y", "module", "colour"])
    labels = comparison.labels[nodes["name"]]
    title, legend, _ = map_node_colours(comparison, drawn_nodes["name"])
    tables = {"nodes": nodes, "pairs": pairs, "modules": comparison.modules, "enrichment": comparison.enrichment}
    data = {
        "tables": {
            # An object would put a column with a numeric name first, so the order is listed separately.
            name: {"columnNames": list(table), "columns": encode_table(table)}
            for name, table in tables.items()
        },
        "layout": encode_table(positions.assign(label=labels.array, shortLabel=abbreviate_labels(labels))),
        "groups": [
            {**group, "label": comparison_summary.format_group_name(group["name"])}
            for group in comparison.run["groups"]
        ],
        "direction": {
            "title": comparison_summary.describe_direction(comparison),
            "reference": comparison_summary.format_reference(comparison),
            "difference": comparison_summary.describe_difference(comparison),
        },
        "isDownsampled": any(step["name"] == "equal-detail" for step in comparison.run["steps"]),
        "nChangedPairs": len(comparison.edges),
        "nPairs": len(comparison.pairs),
        "fdr": comparison.run["fdr"],
        "nVariables": len(comparison.nodes),
        "limits": {"maxDrawnEdges": scene.MAX_DRAWN_EDGES, "maxFullyLabelledNodes": scene.MAX_FULLY_LABELLED_NODES},
        "colours": {
            "changes": list(CHANGE_COLOURS.items()),
            "nodes": {"title": title, "entries": legend.to_dict("records")},
            "unchanged": colours.MISSING,
            "groups": colours.PALETTE,
        },
    }
    render.write_page(
        "comparison/page.html",
        path,
        data,
        comparison=comparison,
        comparison_summary=comparison_summary,
        summary=summary,
        steps=anonymize_steps(comparison.run),
    )
