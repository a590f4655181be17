"""Migration of the records of earlier releases to the current format. No field is dropped.

This is the only module that parses the text of a step, because earlier releases stored some values nowhere else.
"""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from parcornet.core.record import Step
from parcornet.errors import format_names

_NUMERIC_EDGE_COLUMNS = ("partial_correlation", "refit_partial_correlation", "q_value", "frequency")
_NUMERIC_NODE_COLUMNS = ("strength", "mean_rank", "rank_sd", "rank_low", "rank_high")
_FORMAT_3_NODE_COLUMNS = (
    "hub_score", "hub_rank", "hub_rank_with_factors", "rank_low_with_factors", "rank_high_with_factors",
    "module_membership", "submodule_membership", "module_stability", "variable_number",
    "strength_low", "strength_high", "expected_influence_low", "expected_influence_high",
)  # fmt: skip
_FORMAT_1_TRANSFORMS = {
    "log": "Took logarithms (of 1 + x, if there are zeros).",
    "rank": "Replaced each variable by its rank-based normal scores.",
    "log-cpm": "Took log(1 + counts per million).",
    "clr": "Took centred log-ratios.",
}
# Format 1 has no checksums, so its files are recognised by their first bytes.
_FORMAT_1_PREFIXES = {
    "edges.csv": rf"source,target(,({'|'.join(_NUMERIC_EDGE_COLUMNS)}))+\n(\"|$)",
    "nodes.csv": rf"name,degree(,({'|'.join(_NUMERIC_NODE_COLUMNS)}))+\n\"",
    "network.graphml": r'<\?xml.*<graph id="parcornet"',
    "report.html": r"<!DOCTYPE html>.*<title>Partial-correlation network",
    "data.csv": r"sample,g1,g2,[g\d,]*(\nsample1,|$)",
    "true-edges.csv": r"source,target,partial_correlation\n(\"|$)",
    "run.json": "{",
    "simulation.json": "{",
}
_FORMAT_1_PRIVATE_NOTE = r"Left out [\d,]+ rows? without measurements|Set aside [\d,]+ columns? of annotation"
# The phrase that follows the counts in an older "subjects" or "pairing" step, and its ``details["source"]``.
_SUBJECT_SOURCES = {
    "as given": "declared",
    "going by their repeated names": "row names",
    "going by the column": "annotation",
    "going by how their names begin": "row name stems",
    "going by how alike": "similarity",
}


def is_unmodified_format_1(path: Path, record: dict[str, Any]) -> bool:
    """Return whether a file has the form that format 1 wrote. A spreadsheet would have removed its quotes."""
    if record.get("format_version") != 1 or path.name not in _FORMAT_1_PREFIXES:
        return False
    with path.open(encoding="utf-8", errors="replace") as stream:
        if not re.match(_FORMAT_1_PREFIXES[path.name], prefix := stream.read(2**16), re.DOTALL):
            return False
        return path.name != "edges.csv" or (prefix + stream.read()).count('\n"') == record.get("n_edges")


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    """Return ``record`` in the current format. A current record is returned unchanged."""
    record = _migrate_steps(_migrate_format_1(record) if record["format_version"] == 1 else record)
    if "networks" in record:  # A comparison holds the run of each group's network.
        return {**record, "networks": {group: _migrate_steps(run) for group, run in record["networks"].items()}}
    return record


def migrate_annotations(
    record: dict[str, Any], frames: dict[str, pd.DataFrame]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Append "_given" to an older network's annotations whose names format 3 uses for results."""
    if record["format_version"] >= 3 or record["kind"] != "network":
        return record, frames
    names = {name: f"{name}_given" for name in _FORMAT_3_NODE_COLUMNS}
    if "display" in record:
        record = record | {"display": {role: names.get(name, name) for role, name in record["display"].items()}}
    return record, frames | {"nodes": frames["nodes"].rename(columns=names)}


def _migrate_steps(run: dict[str, Any]) -> dict[str, Any]:
    return {**run, "steps": list(map(_migrate_step, run["steps"]))} if "steps" in run else run


def _migrate_step(step: Step) -> Step:
    """Add the details that an older step has only in its text. A step with a ``method`` is current."""
    text, details = step["text"], dict(step["details"])
    if "method" in details:
        return step
    # The first match is used, since a column name may follow it.
    if step["name"] in ("subjects", "pairing") and (match := re.search("|".join(_SUBJECT_SOURCES), text)):
        details.setdefault("source", _SUBJECT_SOURCES[match[0]])
    if "samples" in details:
        details.setdefault("anonymous_text", text.replace(f": {format_names(details['samples'])}.", "."))
    return step | {"details": details}


def _migrate_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has fixed columns, and lists the steps under ``data``, with transform and screens in unknown order."""
    text, number = {"type": "str"}, {"type": "float64"}
    columns = {
        "edges": {"source": text, "target": text, **dict.fromkeys(_NUMERIC_EDGE_COLUMNS, number)},
        "nodes": {"name": text, "degree": {"type": "int64"}, **dict.fromkeys(_NUMERIC_NODE_COLUMNS, number)},
    }
    record = {**record, "kind": "network", "columns": columns, "rows": {"edges": record["n_edges"]}}
    if "data" not in record:
        return record
    data, steps = dict(record["data"]), []

    def append_step(name: str, sentence: str, **details: Any) -> None:
        steps.append(Step(name=name, text=sentence, caution=False, details=details))

    data.setdefault("degrees_of_freedom", data["n_samples"] - 1)  # Format 1 omits it without covariates.
    if "layout" in data:
        # Format 1 stores the orientation only as this fixed phrase.
        data["variables_in"] = "rows" if data["layout"].startswith("variables in rows") else "columns"
    for note in record.get("notes", ()):  # These are the notes of format 1 that can name samples.
        if match := re.match(_FORMAT_1_PRIVATE_NOTE, note):
            steps.append(Step(name="read", text=note, caution=True, details={"anonymous_text": f"{match[0]}."}))
    if name := data.get("transformation"):
        append_step("transform", _FORMAT_1_TRANSFORMS[name], transformation=name)
    for screen in data.get("screening", ()):
        append_step("screen", f"Kept {screen}.", description=screen)
    if n_values := data.get("n_imputed"):
        append_step("impute", f"Imputed missing values ({n_values:,}) from the other variables.", n_values=n_values)
    if covariates := data.get("covariates"):
        description = ", ".join(f"{name} ({kind})" for name, kind in covariates.items())
        append_step("covariates", f"Regressed out {description}.", covariates=covariates)
    return {**record, "data": data, "steps": steps}
