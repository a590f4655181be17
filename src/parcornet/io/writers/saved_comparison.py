"""A saved comparison. The groups' networks share one set of tables, so that no group name becomes a file name."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from parcornet.core.record import ComparisonRun
from parcornet.errors import format_names
from parcornet.io.writers import directories, saved

if TYPE_CHECKING:
    from parcornet.results.comparison import Comparison
    from parcornet.results.network import Network

KIND = "comparison"
_COMPARISON_TABLES, _GROUP_TABLES = (
    ("edges", "nodes", "pairs", "modules", "enrichment"),
    ("edges", "nodes", "enrichment"),
)
FILES = (
    *(f"{name}.csv" for name in _COMPARISON_TABLES),
    *(f"group_{name}.csv" for name in _GROUP_TABLES),
    "network.graphml",
    "report.html",
    saved.RECORD_NAME,
)


def write_comparison(comparison: Comparison, directory: Path, outputs: Mapping[str, directories.Writer]) -> list[str]:
    frames = {name: getattr(comparison, name) for name in _COMPARISON_TABLES}
    for name in _GROUP_TABLES:
        tables = {group: getattr(network, name) for group, network in comparison.networks.items()}
        frames[f"group_{name}"] = pd.concat(tables, names=["group"]).reset_index(level=0).reset_index(drop=True)
    if comparison.modules.empty:
        del frames["modules"]
    if "gene_sets" not in comparison.run:
        del frames["enrichment"], frames["group_enrichment"]
    runs = {group: network.run for group, network in comparison.networks.items()}
    return saved.write_result(directory, KIND, frames, outputs, {**comparison.run, "networks": runs})


def as_comparison(
    record: directories.Record, frames: saved.Tables, comparison_type: type[Comparison], network_type: type[Network]
) -> Comparison:
    def select_group(name: str, group: str) -> pd.DataFrame:
        table = frames[f"group_{name}"]
        return table[table["group"] == group].drop(columns="group").reset_index(drop=True)

    networks = {
        group: network_type(select_group("edges", group), select_group("nodes", group), run)
        for group, run in record["networks"].items()
    }
    run = cast(ComparisonRun, {name: value for name, value in record.items() if name not in ("kind", "networks")})
    comparison = comparison_type(frames["edges"], frames["nodes"], run, frames["pairs"], networks)
    comparison.modules = frames.get("modules", comparison.modules)
    if "enrichment" in frames:
        comparison.enrichment = frames["enrichment"]
        for group, network in networks.items():
            network.enrichment = select_group("enrichment", group)
    required_columns = ["source", "target", "q_value", "change", "group", "difference", *comparison.estimate_columns]
    for table in (comparison.edges[required_columns], comparison.pairs[required_columns]):
        if unknown := {*table["source"], *table["target"]}.difference(comparison.nodes["name"]):
            raise ValueError(f"a table names {format_names(unknown)}, which nodes.csv lacks")
    return comparison
