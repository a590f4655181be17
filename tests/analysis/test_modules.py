"""Modules and node measures."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from planted import simulate_modules
from scipy.linalg import block_diag
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import parcornet
from parcornet import Space
from parcornet.analysis.modules import find_modules, find_nested_modules

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture(scope="module")
def fitted_modules():
    X, drivers = simulate_modules()
    return X, drivers, Space(sample_scores=True).fit(X).network_


def test_both_levels_are_recovered_and_noise_is_unassigned(fitted_modules):
    nodes = fitted_modules[2].nodes
    members, noise = nodes[nodes["name"].str.startswith("m")], nodes[nodes["name"].str.startswith("noise")]
    assert adjusted_rand_score(members["name"].str[:2], members["module"]) > 0.9
    assert adjusted_rand_score(members["name"].str[:4], members["submodule"]) > 0.9
    assert (noise["module"] == 0).mean() > 0.8


def test_module_table_matches_node_table(fitted_modules):
    network = fitted_modules[2]
    for level, rows in network.modules.groupby("level"):
        assert rows["number"].tolist() == list(range(1, len(rows) + 1))
        assert rows["size"].is_monotonic_decreasing
        for row in rows.to_dict("records"):
            members = network.nodes[network.nodes[level] == row["number"]]
            assert len(members) == row["size"]
            assert set(row["central"].split(", ")) <= set(members["name"])
            assert set(members["module"]) == {row["parent"] or row["number"]}


def test_noise_has_no_modules():
    network = Space(sample_scores=True).fit(np.random.default_rng(0).normal(size=(100, 200))).network_
    assert network.modules.empty
    assert not network.nodes[["module", "submodule", "predictability"]].to_numpy().any()


@pytest.mark.parametrize("named", [True, False])
def test_modules_are_invariant_to_column_order(named):
    X = parcornet.simulate("power-law", p=300, n=150, seed=2).data
    order = np.random.default_rng(0).permutation(X.shape[1])
    tables = (X, X.iloc[:, order] * 3) if named else (X.to_numpy(), X.to_numpy()[:, order])
    first, second = (Space().fit(table).network_.nodes[["module", "submodule"]].to_numpy() for table in tables)
    assert first.max() > 5
    assert np.array_equal(first[order], second)


def test_expected_influence_and_bridge_strength_match_dense_sums():
    network = Space().fit(parcornet.simulate("power-law", p=200, n=300).data).network_
    matrix, module = network.to_sparse()[0].toarray(), network.nodes["module"].to_numpy()
    assert np.allclose(network.nodes["expected_influence"], matrix.sum(axis=1))
    assert np.allclose(network.nodes["bridge_strength"], abs(matrix * (module[:, None] != module)).sum(axis=1))
    assert network.nodes["bridge_strength"].any()


def test_predictability_matches_population_r2():
    correlation = 0.6 ** abs(np.subtract.outer(np.arange(40), np.arange(40)))
    X = np.random.default_rng(0).multivariate_normal(np.zeros(40), correlation, 1000)
    errors = Space().fit(X).network_.nodes["predictability"] - (1 - 1 / np.diag(np.linalg.inv(correlation)))
    assert abs(errors.mean()) < 0.015
    assert errors.abs().max() < 0.08


def test_predictability_of_false_edges_is_near_zero():
    nodes = Space(n_edges=300).fit(np.random.default_rng(0).normal(size=(80, 150))).network_.nodes
    assert nodes["predictability"].mean() < 0.02  # Least squares on these neighbours gives about 0.25.


def test_consensus_is_more_stable_between_seeds_than_single_runs():
    rng, p = np.random.default_rng(0), 600
    points = rng.random((p, 3))  # A geometric graph has no true modules, so single runs disagree.
    graph = kneighbors_graph(points, 8)
    graph, names = csr_array(graph.maximum(graph.T)), pd.Index([f"v{k}" for k in range(p)])
    consensus = [find_nested_modules(graph, np.ones(p, bool), names, seed).module for seed in range(3)]
    single = [find_modules(graph, seed) for seed in range(3)]
    consensus_index, single_index = (
        np.mean([adjusted_rand_score(*pair) for pair in combinations(partitions, 2)])
        for partitions in (consensus, single)
    )
    assert consensus_index > single_index + 0.05


def test_stability_is_1_for_a_clique_and_lower_for_arcs_of_a_ring():
    ring = np.roll(np.eye(120), 1, axis=0)
    graph = csr_array(block_diag(ring + ring.T, 1 - np.eye(8)))
    stability = find_nested_modules(graph, np.ones(128, bool), pd.RangeIndex(128), 0).module_stability
    assert (stability[120:] == 1).all()
    assert np.nanmean(stability[:120]) < 0.8


def test_resolution_and_minimum_size_set_the_modules():
    X = parcornet.simulate("power-law", p=200, n=200, seed=0).data

    def get_sizes(**settings):
        return Space(**settings).fit(X).network_.modules.query("level == 'module'")["size"]

    default = get_sizes()
    assert len(get_sizes(module_resolution=6)) > len(default) > len(get_sizes(module_resolution=0.1))
    assert 3 <= default.min() < 10 <= get_sizes(min_module_size=10).min()


@pytest.mark.parametrize("setting", [{"module_resolution": 0}, {"min_module_size": 1}, {"min_module_size": 2.5}])
def test_invalid_module_settings_raise(setting):
    with pytest.raises(parcornet.InputError, match=next(iter(setting))):
        Space(**setting).check_settings()
