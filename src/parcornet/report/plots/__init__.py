"""Figures for papers. Each function draws on ``ax``, or on a new figure, and returns the axes."""

from parcornet.report.plots.centralities import case_dropping, centrality
from parcornet.report.plots.charts import degree_distribution, hub_ranks, path, recovery
from parcornet.report.plots.comparisons import changes, side_by_side
from parcornet.report.plots.findings import factors, intervals, module_traits, modules
from parcornet.report.plots.networks import heat_map, neighborhood, network
from parcornet.report.plots.replications import preservation, replication

__all__ = [
    "case_dropping", "centrality",
    "changes", "degree_distribution", "factors", "heat_map", "hub_ranks", "intervals", "module_traits", "modules",
    "neighborhood",
    "network", "path", "preservation", "recovery", "replication", "side_by_side",
]  # fmt: skip
