"""The estimator's fit to the pooled samples. It does not depend on the labels, so it can select the pairs to test."""

from typing import NamedTuple

from parcornet.analysis.affinities import compute_affinities
from parcornet.analysis.modules import find_nested_modules
from parcornet.compute.arrays import Array
from parcornet.core.nodes import NodeMapping
from parcornet.core.pairs import Pairs, count_degrees, to_symmetric_matrix
from parcornet.core.penalty import Penalty
from parcornet.core.record import Run
from parcornet.differential.preprocessing import GroupedData
from parcornet.estimators import stages
from parcornet.estimators.base import NetworkEstimator
from parcornet.inference.edge_tests import EdgeTests
from parcornet.solvers.variables import Variables


class PooledFit(NamedTuple):
    grouped: GroupedData
    variables: Variables
    nodes: NodeMapping
    penalty: Penalty
    tests: EdgeTests
    edges: Pairs
    modules: Array
    """Each fitted variable's module, numbered from 1. An unassigned variable has 0."""
    run: Run
    seed: int


def fit_pooled(model: NetworkEstimator, grouped: GroupedData) -> PooledFit:
    data, preprocessed = model._standardize(grouped.data, robust_errors=False)
    fitter, fdr, seed = preprocessed.fitter, model.selection_fdr, model.random_state or 0
    # The group differences are conditioned on neighbours, which only the local edge tests select.
    choice = stages.select_alpha(preprocessed, model, allow_exact=False)
    tests = stages.compute_edge_tests(preprocessed, choice.fit, fdr, allow_exact=False)
    edges, p = stages.select_edges(preprocessed, choice.fit, tests, fdr), fitter.variables.p
    affinities = to_symmetric_matrix(compute_affinities(fitter.variables, edges, fitter.n_pairs), p)
    has_edge = count_degrees(edges.keys, p) > 0
    levels = find_nested_modules(affinities, has_edge, data.names, seed, model.module_resolution, model.min_module_size)
    notes = [*data.notes, *filter(None, [choice.warning, fitter.describe_nonconvergence(choice.fit)])]
    return PooledFit(
        grouped=grouped._replace(data=data),
        variables=fitter.variables,
        nodes=preprocessed.nodes,
        penalty=fitter.penalty,
        tests=tests,
        edges=edges,
        modules=levels.module,
        run={**preprocessed.run, "notes": notes, "alpha": choice.fit.alpha, "alpha_reason": choice.reason},
        seed=seed,
    )
