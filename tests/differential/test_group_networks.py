import numpy as np
import pandas as pd
import pytest
from groups import N_VARIABLES, NAMES, build_chain, simulate_groups

from parcornet import Space, compare

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


def test_group_network_extends_the_separate_fit_with_the_same_statistics():
    X = simulate_groups(large=(build_chain(), 400), small=(build_chain(), 50))
    separate = Space().fit(X[X["arm"] == "small"].drop(columns="arm")).network_.edges
    network = compare(X, "arm").networks["small"]
    edges = network.edges
    assert ["second family" in note for note in network.notes] == [True]
    assert len(edges) >= 0.9 * (N_VARIABLES - 1) > len(separate) > 0
    assert edges["p_value"].max() <= 0.05
    columns = ["source", "target", "partial_correlation", "lower", "upper"]
    pd.testing.assert_frame_equal(separate[["source", "target"]].merge(edges)[columns], separate[columns], atol=0.03)


def test_edges_of_shuffled_variables_are_not_borrowed():
    X = simulate_groups(tumour=(build_chain(), 300), normal=(build_chain(), 50))
    shuffled, is_normal = list(NAMES[: N_VARIABLES // 2]), X["arm"] == "normal"
    X.loc[is_normal, shuffled] = np.random.default_rng(0).permuted(X.loc[is_normal, shuffled].to_numpy(), axis=0)
    counts = {
        name: network.edges[["source", "target"]].isin(shuffled).any(axis=1).value_counts()
        for name, network in compare(X, "arm").networks.items()
    }
    assert counts["tumour"][True] >= 29
    assert counts["normal"].get(True, 0) <= 3
    assert counts["normal"][False] >= 15


def test_penalty_selects_each_group_network_without_borrowing():
    X = simulate_groups(a=(build_chain(), 100), b=(build_chain(), 100))
    expected = Space(n_edges=20).fit(X[X["arm"] == "b"].drop(columns="arm")).network_.edges
    pd.testing.assert_frame_equal(compare(X, "arm", Space(n_edges=20)).networks["b"].edges, expected)
