"""`assess_replication`: tests of a network's edges, modules and hubs in an independent table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parcornet import progress
from parcornet.analysis.hub_scores import compute_hub_scores
from parcornet.analysis.matching import MatchedTable, get_inherited_settings, preprocess_matched_variables
from parcornet.analysis.module_table import compute_member_centralities
from parcornet.analysis.preservation import compute_preservation
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core.pairs import encode_unordered
from parcornet.core.record import DEFAULT_FDR, Run
from parcornet.errors import InputError, format_names
from parcornet.estimators.base import NetworkEstimator, warn_notes
from parcornet.estimators.methods import Space
from parcornet.estimators.prior import Prior
from parcornet.estimators.stages import PreprocessedData
from parcornet.inference.edge_tests import compute_edge_tests, prepare_local_tests
from parcornet.inference.exact_statistics import compute_exact_weight, compute_partial_correlation_matrix
from parcornet.inference.fdr import compute_q_values
from parcornet.inference.local_statistics import compute_local_statistics
from parcornet.inference.statistics import PairStatistics
from parcornet.preprocessing.design import build_dataset
from parcornet.report.scene import with_modules
from parcornet.report.steps import with_step_texts
from parcornet.results.network import Network
from parcornet.results.replication import Replication, ReplicationRun
from parcornet.selection.path import PathFitter
from parcornet.solvers.inner_products import InnerProducts

_ESTIMAND_SETTINGS = ("correlation", "level")  # These define what an edge is, so both tables must share them.
_DISCOVERY_FIELDS = ("source", "n_samples", "n_variables")
_MIN_TESTED_FRACTION = 0.5


def assess_replication(
    network: Network,
    X: Any,
    estimator: NetworkEstimator | None = None,
    *,
    match_by: str | None = None,
    covariates: Any = None,
    subjects: Any = None,
    time: Any = None,
) -> Replication:
    """Test whether a network's edges, modules and hubs hold in independent samples.

    ``X`` is preprocessed by itself, so it may be from another platform, and may lack some variables.

    Parameters
    ----------
    network : Network
        Fresh or loaded. Its own table is not needed.
    X : data frame, array, sparse matrix or AnnData
        Samples in rows. None of them may have been used to fit ``network``.
    estimator : Space, Neighborhood, GraphicalLasso or Concord, optional
        Its settings for preprocessing, regulators, threads and the seed apply to ``X``. By default they are the
        network's ``adjust``, ``skip``, ``correlation``, ``level`` and regulators.
    match_by : name, optional
        The annotation of the nodes or of the variables of ``X`` by which to match them. By default, the names or the
        annotations that match the most.
    covariates, subjects, time : as for ``fit``, optional
        Those of ``X``.

    Returns
    -------
    Replication

    Examples
    --------
    >>> import parcornet
    >>> X = parcornet.simulate("hub", p=100, n=600).data
    >>> result = parcornet.assess_replication(parcornet.Space().fit(X[:300]).network_, X[300:])
    >>> bool((result.edges["q_value"] <= 0.05).mean() > 0.8)
    True
    """
    if not isinstance(network, Network):
        raise InputError(
            f"network must be a Network, such as model.network_ or load(directory), not {type(network).__name__}."
        )
    if not isinstance(model := build_estimator(network.run) if estimator is None else estimator, NetworkEstimator):
        raise InputError(f"estimator must be a parcornet estimator, such as Space(), not {type(model).__name__}.")
    model.check_settings()
    network, config, seed = with_modules(network), model._build_config(), model.random_state or 0
    with threads.limit_threads(model.n_jobs):
        table = build_dataset(X, config, covariates, subjects, time)
        matched = preprocess_matched_variables(network.nodes, table, config, match_by, whiten=True)
        data = model._standardize(with_step_texts(matched.data))[1]
        columns = data.nodes.names[data.nodes.kept].get_indexer(network.names)  # -1 for a node that is not tested.
        edges = _test_edges(network, data, columns)
        with progress.track_stage("testing modules"):
            modules, permutation_count = _test_modules(network, data, columns, edges, seed)
        with progress.track_stage("ranking hubs"):
            nodes = _rank_hubs(network, data, columns, matched)
    run: ReplicationRun = {
        **data.run,
        "notes": [*data.run["notes"], *_list_warnings(network.run, data.run, columns)],
        "discovery": {name: value for name, value in network.run.get("data", {}).items() if name in _DISCOVERY_FIELDS},
        "node_key": matched.node_key,
        "table_key": matched.table_key,
        "n_permutations": permutation_count,
        "module_statistic": "partial correlation" if compute_exact_weight(data.fitter.variables) else "correlation",
    }
    warn_notes(run, stacklevel=3)
    return Replication(edges, modules, nodes, run)


def build_estimator(run: Run, **overrides: Any) -> NetworkEstimator:
    """Return the default estimator for a replication of the network that ``run`` records."""
    settings = run.get("settings", {})
    shared = {name: settings[name] for name in _ESTIMAND_SETTINGS if name in settings}
    regulators = (settings.get("prior") or {}).get("regulators")
    model = Space(**get_inherited_settings(run), **shared, prior=Prior(regulators=regulators) if regulators else None)
    return replace(model, **overrides)


def _test_edges(network: Network, data: PreprocessedData, columns: Array) -> pd.DataFrame:
    """The edges were chosen without this table, so each test is one-sided, and only they count as tests."""
    fitter, (i, j) = data.fitter, (columns[ends] for ends in network.ends())
    rows = np.flatnonzero((i >= 0) & (j >= 0))
    keys = encode_unordered(i[rows], j[rows], fitter.variables.p)
    statistics = _compute_statistics(fitter, keys)
    edges = network.edges.filter(["source", "target", "source_label", "target_label", "partial_correlation"])
    estimates, (lower, upper) = statistics.compute_estimates(), statistics.compute_intervals()
    is_same_sign = estimates * edges["partial_correlation"].to_numpy()[rows] > 0
    tails = statistics.compute_p_values() / 2
    p_values = np.where(is_same_sign, tails, 1 - tails)
    q_values = compute_q_values(p_values, int(np.isfinite(p_values).sum()))
    results = {
        "replication_partial_correlation": estimates,
        "replication_lower": lower,
        "replication_upper": upper,
        "p_value": p_values,
        "q_value": q_values,
    }
    return edges.reset_index(drop=True).join(pd.DataFrame(results, rows)[np.isfinite(p_values)])


def _compute_statistics(fitter: PathFitter, keys: Array) -> PairStatistics:
    """Condition as a fit does. Neighbours are the network's, and those that stepwise regression finds in this table."""
    variables = fitter.variables
    edges = variables.compute_correlations(np.unique(keys))
    candidates = edges | variables.strongest_correlations
    if compute_exact_weight(variables):
        return compute_edge_tests(variables, fitter.penalty, lambda: candidates, edges.keys).take_pairs(keys).statistics
    local_variables, graph, _ = prepare_local_tests(variables, candidates)
    return compute_local_statistics(local_variables, edges | graph, keys)[0]


def _test_modules(
    network: Network, data: PreprocessedData, columns: Array, edges: pd.DataFrame, seed: int
) -> tuple[pd.DataFrame, int]:
    """Return ``Replication.modules``, and the number of random sets."""
    table, labels, (i, j) = network.modules, network.nodes["module"].to_numpy(), network.ends()
    table = table[table["level"] == "module"].reset_index(drop=True)
    values = network.edges["partial_correlation"].to_numpy()
    order = np.argsort(-compute_member_centralities(network.nodes, "module", (i, j), values), kind="stable")
    order = order[columns[order] >= 0]
    positions = pd.Series(order).groupby(labels[order]).indices
    members = [columns[order[positions.get(number, [])]] for number in table["number"]]
    order_by_name = data.nodes.names[data.nodes.kept].argsort()
    variables: InnerProducts = data.fitter.variables
    if compute_exact_weight(data.fitter.variables):  # A tall table keeps its factors, and conditioning removes them.
        variables = InnerProducts(variables.n_samples, None, compute_partial_correlation_matrix(data.fitter.variables))
    tests, permutation_count = compute_preservation(variables, members, order_by_name, seed)

    def count_internal_edges(mask: pd.Series) -> Array:
        return np.bincount(labels[i][mask & (labels[i] == labels[j])], minlength=labels.max() + 1)[table["number"]]

    result = table[["number", "size"]].assign(
        n_tested=np.array(list(map(len, members)), int),
        **tests,
        n_tested_edges=count_internal_edges(edges["q_value"].notna()),
        n_replicated_edges=count_internal_edges(edges["q_value"] <= DEFAULT_FDR),
    )
    return result.join(table[["central", "title"]]), permutation_count


def _rank_hubs(network: Network, data: PreprocessedData, columns: Array, matched: MatchedTable) -> pd.DataFrame:
    """Return ``Replication.nodes``. Both ranks are among the tested nodes alone, so that they are comparable."""
    nodes = network.nodes.reset_index(drop=True)
    # An earlier release has only ranks by degree, and a network from a path only degrees.
    scores = nodes["hub_score"] if "hub_score" in nodes else -nodes.get("mean_rank", -nodes["degree"])
    is_tested = (columns >= 0) & nodes.get("fitted", True)
    replication_scores = pd.Series(compute_hub_scores(data.fitter.variables, data.fitter.penalty)[columns])
    return nodes[["name", "module"]].assign(
        label=network.labels,
        replication_name=nodes["name"].map(matched.original_names),
        hub_rank=scores.where(is_tested).rank(ascending=False),
        replication_hub_rank=replication_scores.where(is_tested).rank(ascending=False),
    )


def _list_warnings(discovery: Run, run: Run, columns: Array) -> list[str]:
    def get_covariates(record: Run) -> list[str]:
        steps = (step for step in record.get("steps", ()) if step["name"] == "covariates")
        return [name for step in steps for name in step["details"].get("covariates", ())]

    warnings, checksum = [], discovery.get("data", {}).get("sha256")
    if checksum and checksum == run["data"].get("sha256"):
        warnings.append("The network was fitted on this same file. The tests are valid only if the samples differ.")
    if (covariates := get_covariates(discovery)) and not get_covariates(run):
        warnings.append(f"The network was adjusted for {format_names(covariates)}, and this table for no covariates.")
    if (columns >= 0).mean() < _MIN_TESTED_FRACTION:
        warnings.append(
            f"Only {np.count_nonzero(columns >= 0):,} of the network's {len(columns):,} variables could be tested. "
            "An edge cannot be conditioned on the others, so an indirect link may replicate."
        )
    return warnings
