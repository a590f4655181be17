"""On large tables only the selected fit is exact. The size thresholds are lowered here, so small tables suffice."""

import numpy as np
import pandas as pd
import pytest
from dense_reference import compute_space_violation
from unadjusted_estimators import Concord, Neighborhood, Space

import parcornet
from parcornet.solvers import variables
from parcornet.solvers.all_pairs import integer_products, tiles


@pytest.fixture
def enable_screening(monkeypatch):
    def enable():
        for module, name in (
            (variables, "MAX_DENSE"),
            (variables, "_MAX_CHEAP_SCAN_COST"),
            (tiles, "_MIN_PAIRS_PER_NODE_FOR_INT8"),
        ):
            monkeypatch.setattr(module, name, 0)

    return enable


@pytest.fixture(scope="module")
def modules():
    """Each variable has more close correlates than a scan lists, so screened fits lack some edges."""
    rng = np.random.default_rng(0)
    return np.repeat(rng.normal(size=(150, 10)), 60, axis=1) * rng.uniform(0.3, 2, 600) + rng.normal(size=(150, 600))


def get_pairs(edges):
    return set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))


def test_selected_fit_is_optimal_when_its_screened_fit_is_not(modules, enable_screening):
    enable_screening()
    model = Space().fit(modules)
    selected, fitter = (
        model.path_[list(model.path_.alphas).index(model.alpha_)],
        Space()._standardize(Space().prepare(modules))[1].fitter,
    )
    assert fitter.fit_screened(model.alpha_).n_edges != len(selected.edges)
    assert get_pairs(selected.edges) == get_pairs(Space(model.alpha_).fit(modules).network_.edges)
    assert (
        compute_space_violation(lambda rounds: Space(model.alpha_, rounds=rounds).fit(modules), modules, model.alpha_)
        < 2e-6
    )


@pytest.mark.parametrize("estimator_class", [Space, Neighborhood, Concord])
def test_screening_changes_no_edge_of_a_sparse_network(estimator_class, enable_screening):
    X = parcornet.simulate("hub", 1000, 200, seed=0).data
    exact = estimator_class().fit(X).network_
    enable_screening()
    screened = estimator_class().fit(X).network_
    assert screened.run["alpha"] == exact.run["alpha"]
    assert screened.run["evidence"]["n_fitted"] == exact.run["evidence"]["n_fitted"]
    assert get_pairs(screened.edges) == get_pairs(exact.edges)
    assert np.corrcoef(screened.nodes["mean_rank"], exact.nodes["mean_rank"])[0, 1] > 0.99


def test_edge_tests_and_ranks_need_no_further_scan(modules, enable_screening, monkeypatch):
    enable_screening()
    model = Space(1.2).fit(modules)
    monkeypatch.setattr(variables, "scan", None)
    assert model.network_.edges["q_value"].min() < 0.05


def test_path_holds_only_exact_fits(modules, enable_screening):
    enable_screening()
    for network in Space().fit(modules).path_:
        assert get_pairs(network.edges) == get_pairs(Space().path(modules, [network.run["alpha"]])[0].edges)


def test_marginally_independent_parents_of_a_collider_are_tested(enable_screening):
    X = np.random.default_rng(0).normal(size=(300, 400))
    X[:, 2] += X[:, 0] + X[:, 1]
    enable_screening()
    edges = Space().fit(pd.DataFrame(X).add_prefix("v")).network_.edges
    assert {frozenset(["v0", "v1"]), frozenset(["v0", "v2"]), frozenset(["v1", "v2"])} <= get_pairs(edges)


@pytest.mark.parametrize("alpha", [None, 1.2])
def test_result_is_invariant_to_processor_and_column_order(modules, alpha, enable_screening, monkeypatch):
    enable_screening()
    X = pd.DataFrame(modules).add_prefix("v")
    expected = Space(alpha).fit(X).network_
    monkeypatch.setattr(integer_products, "BITS", ())
    actual = Space(alpha, n_jobs=1).fit(X.iloc[:, ::-1]).network_
    assert get_pairs(expected.edges) == get_pairs(actual.edges)
    assert np.allclose(np.sort(expected.edges["q_value"]), np.sort(actual.edges["q_value"]), rtol=1e-4)
    assert np.allclose(expected.nodes["mean_rank"], actual.nodes["mean_rank"][::-1])
