"""The lists of hubs that the terminal and the page show."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from parcornet.analysis.rank_intervals import COVERAGE
from parcornet.errors import format_count

if TYPE_CHECKING:
    from parcornet.results.network import Network

_MAX_HUBS = 5
_MAX_SMALL_NETWORK_SIZE = 100  # Such as a questionnaire, whose nodes are conventionally ranked by strength.
_INTERVAL = f"{COVERAGE:.0%} interval for a new study"


class HubList(NamedTuple):
    title: str
    entries: pd.Series
    """The text beside each node, indexed by name."""


def list_hubs(network: Network) -> list[HubList]:
    if network.edges.empty:
        return []
    nodes, prominent = network.nodes, network.standing_out()
    if "hub_rank" not in nodes:  # A network from a path, or from an earlier release.
        entries = prominent.head(_MAX_HUBS).set_index("name")["degree"].map("degree {:,}".format)
        return [HubList(f"Hubs: {format_count(len(prominent), 'node')} with a significantly high degree", entries)]
    count = {0: "none stands out", 1: "1 stands out (*)"}.get(len(prominent), f"{len(prominent):,} stand out (*)")
    if prominent.empty and len(nodes) <= _MAX_SMALL_NETWORK_SIZE:
        entries = nodes.set_index("name")["strength"].nlargest(_MAX_HUBS).map("{:.2f}".format)
        lists = [HubList(f"Hubs: {count}. By strength, the sum of absolute partial correlations", entries)]
    else:
        entries = _format_ranks(network.hubs(_MAX_HUBS), "")
        entries = entries.mask(entries.index.isin(prominent["name"]), entries + " *")
        basis = "links that the broad factors do not explain" if "hub_rank_with_factors" in nodes else "direct links"
        lists = [HubList(f"Hubs: {count}. Ranked by {basis} ({_INTERVAL})", entries)]
    if "hub_rank_with_factors" in nodes:
        entries = _format_ranks(nodes.nsmallest(_MAX_HUBS, "hub_rank_with_factors"), "_with_factors")
        lists.append(HubList("Hubs with the broad factors left in, which lead a shared programme or a batch", entries))
    return lists


def _format_ranks(hubs: pd.DataFrame, suffix: str) -> pd.Series:
    ranks = hubs[[f"{column}{suffix}" for column in ("hub_rank", "rank_low", "rank_high")]]
    return pd.Series(
        [f"rank {rank:,} ({low:,} to {high:,})" for rank, low, high in ranks.to_numpy()], hubs["name"], str
    )
