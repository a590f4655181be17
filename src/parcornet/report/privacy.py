"""The allow-lists of what a page may contain. Every page is rendered from the result of ``redact_result``.

They cover the command, the data record, the steps and the annotations. Other fields of ``run`` pass through, so those
must hold no sample's name, no sample's values and no path.
"""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any, TypeVar, cast

from parcornet.core.record import Run
from parcornet.core.result_schema import RESERVED_NODE_COLUMNS
from parcornet.report.steps import anonymize_steps
from parcornet.report.summary import get_fit_notes

if TYPE_CHECKING:
    from parcornet.results.network import Network

Result = TypeVar("Result")

_DATA_FIELDS = ("source", "variables_in", "n_samples", "n_variables", "degrees_of_freedom", "covariance")
# A heading that consists of these words describes the variables, whichever file it came from.
_DESCRIPTIVE_HEADING = re.compile(
    r"((gene|protein|peptide|metabolite|compound|probe|feature|transcript|assay|item|majority|first|external|pg|"
    r"ensembl|entrez|hgnc|mgi|uniprot|refseq|hmdb|kegg|symbol|name|id|accession|label|title|description|formula|"
    r"(bio)?type|class|category|pathway|panel|ontology|chr(om(osome)?)?|strand|taxonomy|lineage|kingdom|domain|"
    r"phylum|order|family|genus|species|given|collapsed_from)s?[ ._-]?)+",
    re.IGNORECASE,
)
# The values of these options are numbers, fixed choices, or the names of columns and variables.
_PUBLIC_OPTIONS = (
    "adjust alpha by collapse color colour correlation covariance cox-fdr cox-p cox-top criterion decimal device "
    "edge-colors edge-colours edges encoding fdr gamma groups header hub-factor jobs label layer level long match "
    "max-iter measure method min-module-size missing missing-codes module-resolution penalty reference repeated ridge "
    "rounds rule seed skip subjects subsamples table time tol top-variable transform variables"
)
# These may take a path, of which only the file name is kept.
_FILE_OPTIONS = (
    "layout "
    "annotations covariates forbidden gene-sets hubs multipliers regulators required samples sigma survival weights"
)
_OPTION = re.compile(r"(--[a-z][a-z-]*)(?:(=)(.*))?|(-o)()(.*)", re.DOTALL)


def redact_result(result: Result, network: Network | None = None) -> Result:
    """Return a copy of ``result`` without private fields in ``run`` or private annotations in ``nodes``.

    ``network`` has the annotations of a result that is not itself a network.
    """
    original: Any = result
    changes: dict[str, Any] = {"run": redact_run(original.run)}
    if hasattr(result, "nodes"):
        nodes, private_columns = original.nodes, _list_private_columns(network or original)
        # A comparison renames an annotation that has the name of one of its own columns.
        changes["nodes"] = nodes.drop(
            columns=[f"{name}_given" if f"{name}_given" in nodes else name for name in private_columns], errors="ignore"
        )
    redacted = replace(original, **changes)
    if hasattr(result, "_cache"):
        redacted._cache = original._cache
    return redacted


def redact_run(run: Run) -> Run:
    """The fields that derive from the input are rebuilt. The others describe the estimator and the variables."""
    redacted: dict[str, Any] = {**run, "steps": anonymize_steps(run), "notes": get_fit_notes(run)}
    if "data" in run:
        redacted["data"] = {name: value for name, value in run["data"].items() if name in _DATA_FIELDS}
    if "command" in run:
        redacted["command"] = redact_command(run["command"], run.get("data", {}).get("source"))
    return cast(Run, redacted)


def _list_private_columns(network: Network) -> list[str]:
    """An annotation from the data file may be a sample that the reader set aside. One added later is the user's."""
    from_data = network.run.get("data", {}).get("annotations", network.nodes.columns)
    public_columns = {*RESERVED_NODE_COLUMNS, *network.run.get("display", {}).values()}
    return [
        name
        for name, dtype in network.nodes.dtypes.items()
        if name in from_data
        and name not in public_columns
        and (dtype.kind in "iuf" or not _DESCRIPTIVE_HEADING.fullmatch(name))
    ]


def redact_command(command: str, source: str | None) -> str:
    """Return ``command`` with "..." for each private value. ``source`` is the data file's name."""
    try:
        program, subcommand, *arguments = shlex.split(command)
    except ValueError:
        return "parcornet ..."
    words, option = [program, _get_file_name(subcommand)], ""
    for argument in arguments:
        if match := _OPTION.fullmatch(argument):
            option, value = match[1] or match[4], match[3] or match[6]
            words.append(option)
            if not value:
                continue
            argument = value
        words.append(source if _get_file_name(argument) == source else _redact_value(option.lstrip("-"), argument))
        option = ""
    return shlex.join(words)


def _redact_value(option: str, value: str) -> str:
    if option in _PUBLIC_OPTIONS.split():
        return value
    if option in _FILE_OPTIONS.split():
        return _get_file_name(value)
    if option == "where" and (match := re.match(r".+?(!=|=)", value)):
        return f"{match[0]}..."
    return "DIR" if option in ("o", "out") else "..."


def _get_file_name(path: str) -> str:
    return PureWindowsPath(path).name  # It splits at both separators, so the saving platform does not matter.
