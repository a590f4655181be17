"""The terminal's summary of the modules and of the gene set enrichment."""

from __future__ import annotations

from textwrap import shorten
from typing import TYPE_CHECKING

from parcornet.errors import format_count

if TYPE_CHECKING:
    from parcornet.results.network import Network

_MAX_ROWS, _MAX_MEMBERS_WIDTH = 5, 80


def summarize_findings(network: Network) -> list[str]:
    return _summarize_modules(network) + _summarize_enrichment(network)


def _summarize_modules(network: Network) -> list[str]:
    table = network.modules
    modules = table[table["level"] == "module"]
    if modules.empty:
        return []
    lines = [
        f"Modules: {len(modules):,}, in {format_count(len(table) - len(modules), 'submodule')}, "
        f"hold {format_count(int(modules['size'].sum()), 'variable')}."
    ]
    described_first = modules.sort_values(["title", "follows"], key=lambda texts: texts == "", kind="stable")
    for row in described_first.head(_MAX_ROWS).to_dict("records"):
        parts = [
            row["title"],
            shorten(row["central"], _MAX_MEMBERS_WIDTH, placeholder=" ..."),
            row["follows"] and f"follows {row['follows']}",
        ]
        lines.append(f"  {row['number']} ({format_count(row['size'], 'variable')}): {'; '.join(filter(None, parts))}.")
    return lines


def _summarize_enrichment(network: Network) -> list[str]:
    if not (record := network.run.get("gene_sets")):
        return []
    top_sets = network.enrichment.drop_duplicates(["kind", "of"])
    counts = ", ".join(
        format_count(int(count), str(kind)) for kind, count in top_sets["kind"].value_counts(sort=False).items()
    )
    lines = [
        f"Gene sets: {record['n_sets']:,}, which name {record['n_matched']:,} of the fitted genes by "
        f"{record['matched_by']!r}. {f'Enriched at q <= 0.05: {counts}' if counts else 'Nothing is enriched'}."
    ]
    for row in top_sets[top_sets["kind"] == "factor"].head(_MAX_ROWS).to_dict("records"):
        lines.append(f"  {row['of']}: {row['gene_set']} (q = {row['q_value']:.1g}).")
    return lines
