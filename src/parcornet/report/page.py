"""report.html for one network: the template's context and the scripts' data."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from parcornet.core.record import DEFAULT_FDR
from parcornet.core.result_schema import MODULE_LEVELS, RESERVED_NODE_COLUMNS
from parcornet.report import colours, methods, render, scene, style, summary
from parcornet.report.hub_summary import list_hubs
from parcornet.report.privacy import redact_result
from parcornet.report.render import encode_table

if TYPE_CHECKING:
    from parcornet.results.network import Network

# The page embeds more edges than it draws at once, so that a filter or a search finds those that are not drawn.
MAX_EMBEDDED_EDGES = 100_000
MAX_SEARCH_ONLY_NODES = 200_000  # Variables with no embedded edge, which only the search uses.
_MAX_CHART_HUBS = 10
# The steps that exclude variables from the fit, with the key of ``details`` that names them.
_EXCLUSION_STEPS = {
    "constant": "variables",
    "controls": "variables",
    "decoys": "variables",
    "duplicates": "fitted_as",
    "mostly-missing": "variables",
    "rare": "variables",
}


def write_report(network: Network, path: Path) -> None:
    network = redact_result(network)
    page_scene, nodes = scene.build_scene(network, MAX_EMBEDDED_EDGES), network.nodes
    annotations = [name for name in nodes if name not in RESERVED_NODE_COLUMNS]
    search_only_nodes = (
        nodes.filter(["name", "degree", *MODULE_LEVELS]).assign(label=network.labels).reset_index(drop=True)
    )
    search_only_nodes = search_only_nodes.drop(page_scene.nodes.index).nlargest(MAX_SEARCH_ONLY_NODES, "degree")
    layout = page_scene.nodes[["label", "short_label", "x", *MODULE_LEVELS]].assign(
        y=-page_scene.nodes["y"]
    )  # y points down.
    positive, negative = style.get_edge_colours(network)
    data = {
        "nodes": encode_table(layout.rename(columns={"short_label": "shortLabel"})),
        "nodeTable": encode_table(nodes.iloc[page_scene.nodes.index]),
        "searchOnlyNodes": encode_table(search_only_nodes),
        "exclusions": _list_exclusions(network),
        "prominentHubs": network.standing_out()["name"].tolist(),
        "annotations": list(map(str, annotations)),
        "edges": encode_table(page_scene.edges.select_dtypes("number")),
        "nVariables": len(network.nodes),
        "nEdges": len(network.edges),
        "limits": {"maxDrawnEdges": scene.MAX_DRAWN_EDGES, "maxFullyLabelledNodes": scene.MAX_FULLY_LABELLED_NODES},
        "defaultFdr": DEFAULT_FDR,
        "hasRegulators": methods.has_regulators(network),
        "colours": {"positive": positive, "negative": negative, "palette": colours.PALETTE},
        "colourMappings": _list_colour_mappings(network, page_scene, annotations),
        "modules": encode_table(page_scene.modules),
        "geneSets": encode_table(network.enrichment),
        "factors": scene.get_factors(network),
        "alpha": network.run["alpha"],
        "path": encode_table(network.path.filter(["alpha", "n_edges"])),
        "hubIntervals": encode_table(scene.get_hub_intervals(network, _MAX_CHART_HUBS)),
        "degrees": encode_table(scene.compute_degree_distribution(network)),
    }
    render.write_page(
        "network/page.html",
        path,
        data,
        network=network,
        scene=page_scene,
        hub_lists=list_hubs(network),
        node_indices={name: index for index, name in enumerate(page_scene.nodes["name"])},
        labels=scene.get_labels(network),
        summary=summary,
        steps=network.run["steps"],
        methods=methods,
    )


def _list_colour_mappings(network: Network, page_scene: scene.Scene, annotations: list[str]) -> list[dict[str, Any]]:
    """Return the requested mapping, then the modules', then that of each annotation whose values fit the palette."""
    level_counts = network.nodes.filter(["regulator", *annotations]).nunique()
    categorical_columns = level_counts.index[level_counts.between(2, len(colours.PALETTE))]
    levels = [level for level in MODULE_LEVELS if page_scene.nodes[level].any()]
    mappings = []
    for column in dict.fromkeys([scene.get_colour_column(network), *levels, *categorical_columns]):
        title, legend, codes = page_scene.map_colours(network, column)
        mappings.append({"column": column, "title": title, "legend": encode_table(legend), "codes": codes.tolist()})
    return mappings


def _list_exclusions(network: Network) -> list[dict[str, Any]]:
    """Return the steps that excluded variables, so that the page does not present those as having no edges."""
    return [
        {"text": step["text"], "names": list(names)}
        for step in network.run["steps"]
        if (names := step["details"].get(_EXCLUSION_STEPS.get(step["name"], "")))
    ]
