"""The text summary and the methods text of a comparison."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from parcornet.core.record import DEFAULT_FDR
from parcornet.core.result_schema import CHANGE_TYPES
from parcornet.errors import format_count, format_names
from parcornet.report import methods, summary

if TYPE_CHECKING:
    from parcornet.results.comparison import Comparison

_MAX_ROWS, _MAX_MODULE_ROWS = 5, 3


def format_group_name(name: str) -> str:
    return name if name[:1].isalpha() else f"group {name}"


def format_reference(comparison: Comparison) -> str:
    """Return what a changed group is compared with."""
    return format_group_name(comparison.groups[0]) if len(comparison.groups) == 2 else "the other groups"


def describe_direction(comparison: Comparison) -> str:
    """Return a title such as "arm: in case, relative to control", for a legend of the types of change."""
    group = format_group_name(comparison.groups[1]) if len(comparison.groups) == 2 else "one group"
    column = comparison.run.get("group_column")
    return f"{f'{column}: in' if column else 'In'} {group}, relative to {format_reference(comparison)}"


def describe_difference(comparison: Comparison) -> str:
    if len(comparison.groups) == 2:
        return f"{format_group_name(comparison.groups[1])} minus {format_reference(comparison)}"
    return "the named group minus the mean of the others"


def describe_groups(comparison: Comparison) -> str:
    sizes = [
        f"{format_group_name(group['name'])} ({format_count(group['n_samples'], 'sample')})"
        for group in comparison.run["groups"]
    ]
    listing = (
        f"{sizes[1]} against {sizes[0]}, the reference"
        if len(sizes) == 2
        else f"{', '.join(sizes)}, each against the rest"
    )
    column = comparison.run.get("group_column")
    return f"Groups{f' by {column!r}' if column else ''}: {listing}. A difference is {describe_difference(comparison)}."


def _format_p_value(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value >= 1e-15 else "p < 1e-15"


def describe_global_test(comparison: Comparison) -> str:
    """The verdict is at a fixed level, whichever false discovery rate lists the pairs."""
    if comparison.p_value <= DEFAULT_FDR:
        return f"The networks differ ({_format_p_value(comparison.p_value)})."
    return f"No difference between the networks was shown ({_format_p_value(comparison.p_value)})."


def _format_by_group(comparison: Comparison, values: Any, decimals: int = 2) -> str:
    """Format one of ``values`` for each group. A missing value is omitted."""
    return ", ".join(
        f"{value:,.{decimals}f} in {format_group_name(name)}"
        for name, value in zip(comparison.groups, values, strict=True)
        if np.isfinite(value)
    )


def describe_strength_test(comparison: Comparison) -> list[str]:
    if not (record := comparison.run.get("strength")) or not record["n_edges"]:
        return []
    return [
        f"Global strength, over {format_count(record['n_edges'], 'pair')}: "
        f"{_format_by_group(comparison, comparison.strength, 1)} ({_format_p_value(record['p_value'])})."
    ]


def describe_pair_tests(comparison: Comparison) -> str:
    edges, fdr_text = comparison.edges, f"at a false discovery rate of {comparison.run['fdr']:g}"
    if edges.empty:
        return f"No single pair differs {fdr_text}."
    parts = []
    for group in comparison.groups:
        change_counts = edges["change"][edges["group"] == group].value_counts()
        counts = [f"{change_counts[change]:,} {change}" for change in CHANGE_TYPES if change in change_counts]
        parts += [f"{', '.join(counts)} in {format_group_name(group)}"] * bool(counts)
    return (
        f"{format_count(len(edges), 'pair')} differ{'s' * (len(edges) == 1)} {fdr_text}: {'; '.join(parts)}, "
        f"relative to {format_reference(comparison)}."
    )


def describe_module_tests(comparison: Comparison) -> list[str]:
    """Return the number of modules that differ, and a line for each of the most significant."""
    if (modules := comparison.modules).empty:
        return []
    changed = modules[modules["change"] != ""]
    lines = [f"{len(changed):,} of {format_count(len(modules), 'module')} differ{'s' * (len(changed) == 1)}."]
    for row in changed.head(_MAX_MODULE_ROWS).to_dict("records"):
        members = f"{row['title']}; {row['central']}" if row["title"] else row["central"]
        lines.append(
            f"  Module {row['number']} ({row['size']:,} variables: {members}): "
            f"{row['change']} in {format_group_name(row['group'])} (q = {row['q_value']:.1g})"
        )
    return lines


def describe_untested_pairs(comparison: Comparison) -> list[str]:
    pairs = comparison.pairs
    if "untested_reason" not in pairs or not len(reasons := pairs["untested_reason"][pairs["q_value"].isna()]):
        return []
    listing = "; ".join(f"{reason} ({count:,})" for reason, count in reasons.value_counts().items())
    return [
        f"{len(reasons):,} of {format_count(len(pairs), 'listed pair')} could not be compared. The reasons: {listing}."
    ]


def describe_group_networks(comparison: Comparison) -> str:
    sizes = ", ".join(
        f"{format_count(len(network.edges), 'edge')} in {format_group_name(name)}"
        for name, network in comparison.networks.items()
    )
    return f"The groups' own networks have {sizes}."


def summarize_enrichment(comparison: Comparison) -> list[str]:
    if not (record := comparison.run.get("gene_sets")):
        return []
    top_sets = comparison.enrichment.drop_duplicates("of").head(_MAX_ROWS).to_dict("records")
    listing = "; ".join(f"{row['of']}, {row['gene_set']} (q = {row['q_value']:.1g})" for row in top_sets)
    return [f"Gene sets among the changes, of {record['n_sets']:,}: {listing or 'none stands out'}."]


def summarize_comparison(comparison: Comparison) -> list[str]:
    labels = comparison.labels
    lines = [
        *summary.format_steps(comparison.run["steps"]),
        describe_groups(comparison),
        describe_global_test(comparison),
        *describe_strength_test(comparison),
        *describe_module_tests(comparison),
        describe_pair_tests(comparison),
    ]
    for _, edge in comparison.edges.head(_MAX_ROWS).iterrows():
        pair = f"{labels[edge['source']]} - {labels[edge['target']]}"
        change = f"{edge['change']} in {format_group_name(edge['group'])}"
        values = _format_by_group(comparison, edge[comparison.estimate_columns[::3]])
        lines.append(f"  {pair}: {change} ({values}; q = {edge['q_value']:.1g})")
    if len(rewired := comparison.rewired(len(comparison.nodes))):
        lines.append(f"Rewired: {format_names(labels[rewired['name']], 2 * _MAX_ROWS)}.")
    lines += [*summarize_enrichment(comparison), describe_group_networks(comparison)]
    notes = [f"Note: {note}" for note in summary.get_fit_notes(comparison.run)]
    return [*lines, *describe_untested_pairs(comparison), *notes]


def build_methods_text(comparison: Comparison) -> tuple[list[str], methods.References]:
    """Return the paragraphs, and the references that they cite by number."""
    references, pooled = methods.References(), comparison.as_network()
    describe_tests = _describe_tests if "strength" in comparison.run else _describe_older_tests
    paragraphs = [
        methods.describe_preprocessing(comparison.run, references),
        methods.describe_fit(pooled, references),
        [
            describe_groups(comparison),
            "Each variable was centred and scaled within each group, and each pair's partial correlation was estimated "
            "in each group, given the same neighbours. A difference was tested by a Wald test with sandwich standard "
            "errors, and by a saddlepoint approximation to a permutation test, and the larger p-value was taken.",
        ],
        describe_tests(comparison, references),
        [
            describe_global_test(comparison),
            *describe_strength_test(comparison),
            *describe_module_tests(comparison)[:1],
            describe_pair_tests(comparison),
            *describe_untested_pairs(comparison),
        ],
    ]
    return [" ".join(sentences) for sentences in paragraphs], references


def _describe_tests(comparison: Comparison, references: methods.References) -> Iterator[str]:
    run, network = comparison.run, comparison.networks[comparison.groups[0]]
    if factor_count := run["n_group_factors"]:
        yield (
            "Parallel analysis of the difference in residual correlations found "
            f"{format_count(factor_count, 'factor')} that the groups did not share. The factor scores were regressed "
            "out within each group before the tests."
        )
    if run["null_std"] > 1:
        yield f"Standard errors were multiplied by {run['null_std']:.2f}, the standard deviation of an empirical null."
    yield (
        "Pairs were ranked by an empirical Bayes mixture of their pooled and difference z-scores. A q-value is the "
        "expected number of unchanged pairs, among all pairs, at a given rank or above, divided by that rank, as in "
        f"the Benjamini-Hochberg procedure{references.cite('fdr')}. An edge was called gained or lost if the 95% "
        "interval on one side included 0."
    )
    yield (
        f"Modules were found in the pooled samples by the Leiden method{references.cite('leiden')}. Each module was "
        "tested by Simes' combination of three tests: of its largest z-score, of the sum of its squared z-scores "
        f"({run['n_permutations']:,} permutations), and of its strength, the sum of its partial correlations signed "
        "as in the pooled network. Nodes were tested by the first two. Global strength, adapted from the network "
        f"comparison test{references.cite('nct')}, is the strength of the whole network. The overall p-value combines "
        "it with the sum of squares over all edges and the smallest q-values of pairs and of modules, and is a lower "
        "bound on every q-value."
    )
    yield "Each group's own network was fitted to its samples alone, with its own preprocessing."
    if fdr := summary.get_selection_fdr(network):
        yield (
            "The other groups' edges were tested in it as a second family, by the Benjamini-Hochberg procedure. Its "
            f"edges are the pairs with q ≤ {fdr:g} in either family."
        )


def _describe_older_tests(_: Comparison, references: methods.References) -> Iterator[str]:
    """Describe a result that was saved before the tests of modules and strength."""
    yield (
        f"The q-values allow for every pair that could have been an edge{references.cite('fdr')}. Nodes and the whole "
        "network were tested by permutation, with the sum of their edges' squared z-scores, combined with their most "
        "significant pair. Each group's own network uses pooled estimates for the edges that the groups share."
    )


def format_invocation(comparison: Comparison) -> str:
    """Return the command line, or else the Python call, that repeats the comparison."""
    run = comparison.run
    groups = repr(column) if (column := run.get("group_column")) else "groups"
    return run.get("command") or (
        f"parcornet.compare(X, {groups}, {summary.format_constructor(run, elided_types=())}, fdr={run['fdr']:g}, "
        f"reference={comparison.groups[0]!r})  # With any covariates and subjects."
    )
