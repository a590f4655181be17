"""The last stage of a fit: from the selected edges to the named network, with its hubs, modules and node measures."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcornet import progress
from parcornet.analysis import centrality
from parcornet.analysis.affinities import compute_affinities
from parcornet.analysis.associations import RandomSets, compute_association_tests, is_finding
from parcornet.analysis.centrality import compute_bridge_strength, sum_incident_values
from parcornet.analysis.hub_scores import compute_hub_columns
from parcornet.analysis.hubs import (
    compute_degree_ranks,
    compute_ranking_alphas,
    prune_weakest_edges,
    select_top_hubs,
)
from parcornet.analysis.modules import ModuleLabels, find_nested_modules
from parcornet.analysis.predictability import compute_predictability
from parcornet.analysis.sample_scores import compute_memberships, compute_sample_scores
from parcornet.compute.arrays import Array
from parcornet.core.matrices import standardize_columns
from parcornet.core.nodes import NodeMapping
from parcornet.core.pairs import Pairs, count_degrees, split_keys, to_symmetric_matrix
from parcornet.core.record import DEFAULT_FDR, EdgeTestRecord, Evidence, Run
from parcornet.core.result_schema import MODULE_LEVELS
from parcornet.estimators.stages import PreprocessedData, compute_edge_tests
from parcornet.inference.edge_tests import EdgeTests
from parcornet.inference.exact_statistics import compute_exact_weight
from parcornet.results.network import Network
from parcornet.results.tables import build_edge_table, build_node_table
from parcornet.selection.resampling import Stability
from parcornet.solvers.base import Fit

_HUB_PATH_SIZE = 20
_MAX_SCORE_COUNT = 50_000_000  # Samples times submodules. Above it, submodules get no scores.


class FitResult(NamedTuple):
    """The input of ``build_network``."""

    data: PreprocessedData
    fit: Fit
    fdr: float | None
    """The false discovery rate that selected ``edges``, or None if they are those of ``fit``."""
    tests: EdgeTests | None
    """None if the selection did not need them."""
    edges: Pairs
    stability: Stability | None
    run: Run
    has_covariance: bool = False
    """Whether the network keeps what its covariance matrix needs."""


def build_network(result: FitResult) -> Network:
    gamma, seed = result.run["settings"]["gamma"], result.run["settings"]["random_state"] or 0
    data, nodes, variables = result.data, result.data.nodes, result.data.fitter.variables
    edges = nodes.expand_pairs(result.edges)
    all_tests = result.tests or compute_edge_tests(data, result.fit, result.fdr)
    tests = all_tests.take_pairs(result.edges.keys)
    hub_columns, ranks = _compute_hub_columns(data, seed), _rank_by_degree(result, tests)
    r_squared = compute_predictability(variables, result.edges, tests.statistics.correlations, tests.local_fdr)
    with progress.track_stage("finding modules"):
        levels = _find_modules(result, edges, seed)
        node_measures = compute_node_measures(nodes, edges, levels, r_squared) | _compute_memberships(data, levels)

    degree_columns = {"mean_rank": ranks.to_numpy().mean(axis=0), "rank_sd": ranks.to_numpy().std(axis=0, ddof=1)}
    node_frame = build_node_table(nodes.names, edges, hub_columns | degree_columns)
    run: Run = {
        **result.run,
        "edge_tests": EdgeTestRecord(fdr=result.fdr, exact_weight=compute_exact_weight(variables)),
        "evidence": Evidence(
            chosen_by="penalty" if result.fdr is None else "tests",
            expected_false=round(float(np.nansum(tests.local_fdr)), 2),
            n_trusted=len(all_tests.get_significant_keys(DEFAULT_FDR)),
            n_fitted=result.fit.n_edges,
        ),
    }
    network = Network(
        build_edge_table(nodes.names, edges, _get_edge_columns(tests, result.stability), nodes.regulators),
        node_frame.assign(**node_measures),
        run,
        data.fitter.build_table(gamma),
        ranks.iloc[:, select_top_hubs(node_frame, _HUB_PATH_SIZE).index],
        (pd.DataFrame() if data.factors is None else data.factors).reindex(pd.Index(node_frame["name"])),
    )
    if result.stability and len(result.stability.centralities) > 1:
        network = _add_centrality_uncertainty(network, result.stability)
    if result.has_covariance:
        network.covariance_model = data.input_summary
    return network.annotate(data.annotations.set_axis(network.names).rename_axis(None))


def _add_centrality_uncertainty(network: Network, stability: Stability) -> Network:
    estimates, replicates = network.nodes[list(centrality.MEASURES)].to_numpy().T, stability.centralities
    nodes = network.nodes.assign(**centrality.compute_centrality_intervals(estimates, replicates))
    if not stability.case_dropping:
        return replace(network, nodes=nodes)
    case_dropping = centrality.summarize_case_dropping(estimates, stability.case_dropping)
    return replace(
        network,
        nodes=nodes,
        run={**network.run, "centrality_stability": centrality.compute_stability_coefficients(case_dropping)},
        centrality_differences=centrality.compute_difference_tests(estimates, replicates, network.names),
        case_dropping=case_dropping,
    )


def _find_modules(result: FitResult, edges: Pairs, seed: int) -> ModuleLabels:
    fitter, nodes, settings = result.data.fitter, result.data.nodes, result.run["settings"]
    affinities, p = compute_affinities(fitter.variables, result.edges, fitter.n_pairs), len(nodes.names)
    graph, has_edge = to_symmetric_matrix(nodes.expand_pairs(affinities), p), count_degrees(edges.keys, p) > 0
    resolution, min_size = settings["module_resolution"], settings["min_module_size"]
    return find_nested_modules(graph, has_edge, nodes.names, seed, resolution, min_size)


def _compute_memberships(data: PreprocessedData, levels: ModuleLabels) -> dict[str, Array]:
    """The factors are left in, since a new sample's score cannot have them shrunk."""
    variables, nodes = (data.with_factors or data).fitter.variables, (data.with_factors or data).nodes
    return {
        f"{level}_membership": nodes.expand_values(
            compute_memberships(variables, getattr(levels, level)[nodes.kept], nodes.names[nodes.kept]), np.nan
        )
        for level in MODULE_LEVELS
    }


def _get_edge_columns(tests: EdgeTests, stability: Stability | None) -> dict[str, Array]:
    lower, upper = tests.statistics.compute_intervals()
    columns = {
        "refit_partial_correlation": tests.statistics.compute_estimates(),
        "lower": lower,
        "upper": upper,
        "p_value": tests.p_values,
        "q_value": tests.q_values,
    }
    return columns | ({"frequency": stability.frequencies.get_values(tests.keys)} if stability else {})


def _rank_by_degree(result: FitResult, tests: EdgeTests) -> pd.DataFrame:
    """Return the nodes' degree ranks in the network and in four sparser ones."""
    fitter, nodes = result.data.fitter, result.data.nodes
    if result.fdr is None:
        levels, networks = compute_ranking_alphas(result.fit.alpha, fitter.alpha_max), []
        for index, alpha in enumerate(levels, 1):
            with progress.track_stage("ranking hubs", remaining_ratio=len(levels) - index):
                networks.append(fitter.estimate_support(alpha))
    else:
        by_fraction = prune_weakest_edges(Pairs(tests.keys, np.nan_to_num(tests.statistics.correlations)))
        levels, networks = list(by_fraction), list(by_fraction.values())
    return pd.DataFrame(np.array([compute_degree_ranks(keys, nodes) for keys in networks]), levels, nodes.names)


def _compute_hub_columns(data: PreprocessedData, seed: int) -> dict[str, Array]:
    with progress.track_stage("ranking hubs"):
        columns = compute_hub_columns(data.fitter.variables, data.fitter.penalty, data.nodes, seed)
    if data.with_factors:
        with_factors = _compute_hub_columns(data.with_factors, seed)
        columns |= {f"{name}_with_factors": values for name, values in with_factors.items() if name != "hub_score"}
    return columns


def compute_node_measures(nodes: NodeMapping, edges: Pairs, levels: ModuleLabels, r_squared: Array) -> dict[str, Array]:
    """Return the node table's columns after the ranks. ``r_squared`` is each fitted variable's predictability."""
    p = len(nodes.names)
    ends = split_keys(edges.keys, p)
    columns = {
        **levels._asdict(),
        "expected_influence": sum_incident_values(ends, edges.values, p),
        "predictability": nodes.expand_values(r_squared, 0.0),
        "bridge_strength": compute_bridge_strength(ends, edges.values, levels.module),
    }
    if nodes.regulators is not None:
        columns["regulator"] = nodes.regulators
    if len(nodes.kept) < p:
        columns["fitted"] = pd.RangeIndex(p).isin(nodes.kept)
    return columns


def add_associations(network: Network, data: PreprocessedData, keep_scores: bool) -> Network:
    """Test the modules and factors against the samples' annotations. Per-sample scores are kept only on request."""
    samples, source, nodes = data.scored_samples, data.with_factors or data, network.nodes
    assert samples is not None
    levels = MODULE_LEVELS if len(samples.samples) * nodes["submodule"].max() <= _MAX_SCORE_COUNT else ["module"]
    with progress.track_stage("scoring the samples"):
        values, fitted_nodes = standardize_columns(samples.values), nodes.iloc[source.nodes.kept]
        scores = compute_sample_scores(values, samples.names, nodes, levels, data.factors)
        scores = (scores / scores.std()).set_axis(samples.samples.index).rename_axis("sample")
        columns, seed = samples.names.get_indexer(fitted_nodes["name"]), network.run["settings"]["random_state"] or 0
        random_sets = RandomSets(source.fitter.variables, columns, values, fitted_nodes, seed)
        tests = compute_association_tests(scores, samples, random_sets)
    return replace(
        network,
        associations=tests[is_finding(tests)].sort_values("share", ascending=False, kind="stable", ignore_index=True),
        module_traits=tests[tests["kind"] == "module"].reset_index(drop=True),
        scores=scores if keep_scores else network.scores,
    )
