"""A saved result: CSV tables, other outputs, and a run.json that describes them. Every release's format is read."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from parcornet.core.record import Run
from parcornet.errors import InputError, ModifiedFileWarning, format_count, format_names
from parcornet.io.writers import directories, migrations, tables
from parcornet.io.writers.directories import Record

if TYPE_CHECKING:
    from parcornet.results.network import Network

RECORD_NAME = "run.json"
OPTIONAL_TABLES: dict[str, str | None] = {
    "factors": "name",
    "modules": None,
    "enrichment": None,
    "associations": None,
    "module_traits": None,
    "scores": "sample",
    "centrality_differences": None,
    "case_dropping": None,
    "covariance_model": "name",
}
"""The attributes that are saved unless empty, each with the column name of its index if that is saved too."""
FILES = (
    "edges.csv",
    "nodes.csv",
    *(f"{name}.csv" for name in OPTIONAL_TABLES),
    "network.graphml",
    "report.html",
    RECORD_NAME,
)

_FILE_KEYS = ("format", "format_version", "files", "checksums", "columns", "rows")
_NETWORK_KEYS = ("kind", "n_edges", "power_law", "path", "hub_path")

Tables = Mapping[str, pd.DataFrame]


def write_result(
    directory: Path, kind: str, frames: Tables, outputs: Mapping[str, directories.Writer], contents: Record
) -> list[str]:
    """Save a result of any kind: each frame as NAME.csv, the other outputs, and the record. Return the file names."""
    writers = {f"{name}.csv": partial(tables.write_csv, frame) for name, frame in frames.items()}
    schemas = {
        "columns": {name: tables.build_schema(frame) for name, frame in frames.items()},
        "rows": {name: len(frame) for name, frame in frames.items()},
    }
    return directories.write_files(
        directory, {**writers, **outputs}, RECORD_NAME, {"kind": kind, **contents, **schemas}
    )


def read_result(directory: Path) -> tuple[Record, Tables]:
    """Return the ``contents``, with their ``kind``, and the ``frames`` that ``write_result`` was given."""
    with suppress(OSError, InputError):
        directories.move_pending_files(directory)
    record = directories.read_record(directories.locate_file(directory, RECORD_NAME))
    if record is None:
        raise InputError(
            f"{directory} holds no parcornet result: its run.json is missing, damaged or another program's."
        )
    if record.get("format_version") not in range(1, directories.FORMAT_VERSION + 1):
        raise InputError(
            f"{directory} is in format {record.get('format_version')}, from parcornet {record.get('package_version')}. "
            "Upgrade parcornet to read it."
        )
    with handle_corruption(directory):
        record, frames = migrations.migrate_record(record), {}
        for name, schema in record["columns"].items():
            path = directories.locate_file(directory, Path(f"{name}.csv").name)
            frames[name] = tables.read_csv(path, schema)
            if (row_count := len(frames[name])) != (expected_count := record["rows"].get(name, row_count)):
                raise ValueError(
                    f"{path.name} has {format_count(row_count, 'row')}, but was saved with {expected_count:,}"
                )
            if not directories.is_unmodified(path, record):
                warnings.warn(f"{path} has been changed since it was saved.", ModifiedFileWarning, stacklevel=3)
        record, frames = migrations.migrate_annotations(record, frames)
    return {name: value for name, value in record.items() if name not in _FILE_KEYS}, frames


@contextmanager
def handle_corruption(directory: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError, pd.errors.InvalidIndexError) as error:
        raise InputError(f"The result in {directory} is damaged: {error}.") from error


def write_network(network: Network, directory: Path, outputs: Mapping[str, directories.Writer]) -> list[str]:
    frames = {"edges": network.edges, "nodes": _sort_nodes(network.nodes)}
    for name, index in OPTIONAL_TABLES.items():
        if (frame := getattr(network, name)).size:
            frames[name] = frame.reset_index(names=index) if index else frame
    power_law = network.power_law()
    network_fields = {
        "n_edges": len(network.edges),
        "power_law": power_law and power_law._asdict(),
        "path": network.path.to_dict("list"),
        "hub_path": network.hub_path.to_dict("split"),
    }
    return write_result(directory, "network", frames, outputs, {**network.run, **network_fields})


def _sort_nodes(nodes: pd.DataFrame) -> pd.DataFrame:
    """Put the top hub first, for readers of nodes.csv. ``variable_number`` restores the order of the data."""
    if "hub_rank" not in nodes:
        return nodes
    return nodes.assign(variable_number=range(1, len(nodes) + 1)).sort_values("hub_rank", kind="stable")


def as_network(record: Record, frames: Tables, network_type: type[Network]) -> Network:
    edges, nodes = frames["edges"], frames["nodes"]
    if {"hub_rank", "variable_number"} <= set(nodes):
        nodes = nodes.sort_values("variable_number", ignore_index=True).drop(columns="variable_number")
    run = cast(Run, {name: value for name, value in record.items() if name not in _NETWORK_KEYS})
    network = network_type(edges, nodes, run, pd.DataFrame(record["path"]), pd.DataFrame(**record["hub_path"]))
    network.factors = pd.DataFrame(index=network.names)
    for name, index in OPTIONAL_TABLES.items():
        if name in frames and name != "modules":  # ``modules`` is derived from the other tables.
            setattr(network, name, frames[name].set_index(index) if index else frames[name])
    i, j = network.ends()
    if unknown := [*edges["source"][i < 0], *edges["target"][j < 0]]:
        raise ValueError(f"edges.csv names {format_names(unknown)}, which nodes.csv lacks")
    if "partial_correlation" not in edges or "degree" not in nodes:
        raise ValueError("edges.csv lacks partial_correlation, or nodes.csv lacks degree")
    return network
