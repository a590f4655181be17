"""GraphML, for Cytoscape and Gephi. Arrow formats whole columns, so a million edges take a second."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parcornet.compute import threads
from parcornet.io.writers.tables import as_arrow

if TYPE_CHECKING:
    from parcornet.results.network import Network

_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
# XML cannot represent the other control characters, so they become Unicode control pictures.
_TRANSLATION = str.maketrans(
    {chr(code): chr(0x2400 + code) for code in range(32)} | {"\ufffe": "\ufffd", "\uffff": "\ufffd"} | _ESCAPES
)
_ESCAPED_PATTERN = "[" + "".join(f"\\x{{{code:x}}}" for code in _TRANSLATION) + "]"
_BATCH_ROWS = 10_000


def write_graphml(network: Network, path: Path) -> None:
    """Gephi shows ``label`` and needs a positive ``weight``; Cytoscape shows ``name``. User columns take precedence."""
    (i, j), rho = network.ends(), network.edges["partial_correlation"]
    nodes = _to_escaped_columns(network.nodes)
    names = nodes["name"]
    nodes = {"name": names, "label": names} | nodes
    if "label" in network.run.get("display", {}):
        nodes |= _to_escaped_columns(pd.DataFrame({"label": network.labels}))
    edges = _to_escaped_columns(network.edges.drop(columns=["source", "target"]))
    edges |= _to_escaped_columns(
        pd.DataFrame({"weight": rho.abs(), "sign": 2 * (rho > 0) - 1}).drop(columns=list(edges), errors="ignore")
    )
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
        )
        keys: list[str] = []
        nodes, edges = _write_keys(stream, "node", nodes, keys), _write_keys(stream, "edge", edges, keys)
        settings = json.dumps(network.run.get("settings", {})).translate(_TRANSLATION)
        stream.write('<key id="graph-settings" for="graph" attr.name="settings" attr.type="string"/>\n')
        direction = (
            "directed" if "regulator" in network.nodes and network.nodes["regulator"].dtype == bool else "undirected"
        )
        stream.write(
            f'<graph id="parcornet" edgedefault="{direction}">\n<data key="graph-settings">{settings}</data>\n'
        )
        _write_elements(stream, "node", {"id": names}, nodes)
        _write_elements(stream, "edge", {"source": names.take(i), "target": names.take(j)}, edges)
        stream.write("</graph>\n</graphml>\n")


def _to_escaped_columns(table: pd.DataFrame) -> dict[str, pa.Array]:
    def escape(array: pa.Array) -> pa.Array:
        if (
            not pa.types.is_large_string(array.type)
            or not pc.any(pc.match_substring_regex(array, _ESCAPED_PATTERN)).as_py()
        ):
            return array
        return pa.array([text and text.translate(_TRANSLATION) for text in array.to_pylist()], pa.string())

    return {str(name): escape(as_arrow(column)) for name, column in table.items()}


def _write_keys(stream: TextIO, tag: str, columns: dict[str, pa.Array], keys: list[str]) -> dict[str, pa.Array]:
    """Write the ``key`` elements, and return the columns by key. A key is the column's name if valid and unused."""
    by_key = {}
    for name, column in columns.items():
        keys.append(key := name if name.isascii() and name.isidentifier() and name not in keys else f"key-{len(keys)}")
        escaped_name = name.translate(_TRANSLATION)
        stream.write(f'<key id="{key}" for="{tag}" attr.name="{escaped_name}" attr.type="{_get_type(column)}"/>\n')
        by_key[key] = column
    return by_key


def _get_type(column: pa.Array) -> str:
    if pa.types.is_integer(column.type):
        return "int" if (pc.max(pc.abs(column)).as_py() or 0) < 2**31 else "long"
    return "double" if pa.types.is_floating(column.type) else "boolean" if column.type == pa.bool_() else "string"


def _write_elements(stream: TextIO, tag: str, attributes: dict[str, pa.Array], columns: dict[str, pa.Array]) -> None:
    """A missing value has no ``data`` element."""

    def wrap(prefix: str, column: pa.Array, suffix: str) -> pa.Array:
        return pc.binary_join_element_wise(prefix, column.cast(pa.string()), suffix, "")

    def format_batch(start: int) -> pa.Buffer:
        rows = slice(start, start + _BATCH_ROWS)
        attribute_texts = [wrap(f' {name}="', column[rows], '"') for name, column in attributes.items()]
        values = [wrap(f'<data key="{key}">', column[rows], "</data>") for key, column in columns.items()]
        lines = pc.binary_join_element_wise(
            f"<{tag}", *attribute_texts, ">", *values, f"</{tag}>\n", "", null_handling="skip"
        )
        return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()

    stream.flush()
    for text in threads.parallel_imap(format_batch, range(0, len(next(iter(attributes.values()))), _BATCH_ROWS)):
        stream.buffer.write(text)
