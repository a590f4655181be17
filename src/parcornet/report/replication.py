"""The summary, the methods text and report.html of a replication."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from parcornet.analysis.preservation import MAX_TESTED_MEMBERS
from parcornet.core.record import DEFAULT_FDR
from parcornet.errors import format_count
from parcornet.report import colours, methods, render, summary
from parcornet.report.privacy import redact_run

if TYPE_CHECKING:
    from parcornet.results.replication import Replication

TOP_HUB_COUNT = 20
REPLICATED_COLOUR, UNREPLICATED_COLOUR = colours.PALETTE[0], colours.PALETTE[9]
_MAX_LISTED_MODULES = 8
_MAX_EMBEDDED_EDGES, _MAX_EMBEDDED_HUBS = 20_000, 100


def describe_matching(result: Replication) -> str:
    run, nodes = result.run, result.nodes
    keys = ["name" if key == "name" else f"annotation {key!r}" for key in (run["node_key"], run["table_key"])]
    basis = keys[0] if keys[0] == keys[1] else f"the network's {keys[0]} and the table's {keys[1]}"
    return (
        f"{nodes['replication_name'].count():,} of the network's {format_count(len(nodes), 'variable')} were matched, "
        f"by {basis}, in {format_count(run['data']['n_samples'], 'sample')}."
    )


def describe_edges(result: Replication) -> str:
    edges = result.edges.dropna(subset="q_value")
    if edges.empty:
        return "No edge could be tested."
    replicated_count, untested_count = int((edges["q_value"] <= DEFAULT_FDR).sum()), len(result.edges) - len(edges)
    same_sign_fraction = (edges["partial_correlation"] * edges["replication_partial_correlation"] > 0).mean()
    text = (
        f"{replicated_count:,} of {format_count(len(edges), 'tested edge')} ({replicated_count / len(edges):.0%}) "
        f"replicate at FDR {DEFAULT_FDR:g}. {same_sign_fraction:.0%} have the same sign, where chance gives 50%."
    )
    return text + f" {untested_count:,} more could not be tested." * bool(untested_count)


def describe_modules(result: Replication) -> str:
    modules = result.modules.dropna(subset="q_value")
    if modules.empty:
        return "No module could be tested."
    unpreserved = modules["number"][modules["q_value"] > DEFAULT_FDR].astype(str).tolist()
    listed = ", ".join(unpreserved[:_MAX_LISTED_MODULES]) + " and others" * (len(unpreserved) > _MAX_LISTED_MODULES)
    text = (
        f"{len(modules) - len(unpreserved):,} of {format_count(len(modules), 'tested module')} are preserved at "
        f"FDR {DEFAULT_FDR:g}, against random sets of their size."
    )
    return text + (f" Not preserved: {listed}." if 0 < len(unpreserved) < len(modules) else "")


def describe_hubs(result: Replication) -> str:
    if np.isnan(result.hub_correlation):
        return "The hub ranks cannot be compared, since all variables tie in one table."
    ranks = result.nodes[["hub_rank", "replication_hub_rank"]].dropna()
    text = f"The hub ranks correlate at {result.hub_correlation:.2f} (Spearman)."
    if (top_count := min(TOP_HUB_COUNT, len(ranks) // 5)) < 2:
        return text
    shared_count = (ranks <= top_count).all(axis=1).sum()
    return f"{text} The top {top_count} share {shared_count}, where chance gives {top_count**2 / len(ranks):.1f}."


def summarize_results(result: Replication) -> list[str]:
    return [
        f"Variables: {describe_matching(result)}",
        f"Edges: {describe_edges(result)}",
        f"Modules: {describe_modules(result)}",
        f"Hubs: {describe_hubs(result)}",
    ]


def summarize_replication(result: Replication) -> list[str]:
    """Return the terminal's lines."""
    notes = (f"Note: {note}" for note in summary.get_fit_notes(result.run))
    return [*summary.format_steps(result.run["steps"]), *summarize_results(result), *notes]


def build_methods_text(result: Replication) -> tuple[list[str], methods.References]:
    """Return the paragraphs, and the references that they cite by number."""
    references = methods.References()
    preprocessing = " ".join(methods.describe_preprocessing(result.run, references))
    tests = (
        "Each edge's partial correlation was estimated again in the second table, and was tested by a one-sided t-test "
        "for having the same sign. The q-values come from the Benjamini-Hochberg procedure"
        f"{references.cite('fdr')} over the tested edges. {describe_edges(result)}"
    )
    if permutation_count := result.run["n_permutations"]:
        tests += (
            f" The mean squared {result.run['module_statistic']} among each module's members (at most its "
            f"{MAX_TESTED_MEMBERS} most central ones) "
            f"was compared with that of {permutation_count:,} random sets of the same size, which gave a z-score "
            f"and a Monte Carlo p-value. {describe_modules(result)}"
        )
    introduction = f"The network was tested in a second table, preprocessed by itself. {describe_matching(result)}"
    return [f"{introduction} {preprocessing}", f"{tests} {describe_hubs(result)}"], references


def get_top_hubs(result: Replication, count: int) -> pd.DataFrame:
    return result.nodes.dropna(subset="hub_rank").nsmallest(count, "hub_rank")


def write_report(result: Replication, path: Path) -> None:
    result = replace(result, run=cast(Any, redact_run(result.run)))
    edges = result.edges.dropna(subset="q_value")
    stride = -(-len(edges) // _MAX_EMBEDDED_EDGES) or 1  # The strongest edges alone would replicate too well.
    hubs = get_top_hubs(result, _MAX_EMBEDDED_HUBS)[["name", "label", "hub_rank", "replication_hub_rank"]]
    data = {
        "edges": render.encode_table(edges.iloc[::stride]),
        "modules": render.encode_table(result.modules),
        "hubs": render.encode_table(hubs),
        "fdr": DEFAULT_FDR,
        "colours": {"replicated": REPLICATED_COLOUR, "unreplicated": UNREPLICATED_COLOUR},
    }
    paragraphs, references = build_methods_text(result)
    render.write_page(
        "replication/page.html",
        path,
        data,
        result=result,
        stride=stride,
        findings=[line.split(": ", 1) for line in summarize_results(result)],
        paragraphs=paragraphs,
        references=references,
        invocation=result.run.get("command", "parcornet.assess_replication(network, X)"),
    )
