import numpy as np
import pandas as pd
import pytest
from scipy.special import zeta

from parcornet import Network, evaluate, power_at_fdr, simulate
from parcornet.simulation import graphs


def test_the_uniform_network_has_at_most_four_edges_at_a_node():
    edges = simulate("uniform", 1000, 2).edges
    assert pd.concat([edges["source"], edges["target"]]).value_counts().max() == 4
    assert set(edges["partial_correlation"]) == {0.245}


def test_ar2_precision_has_two_bands():
    assert simulate("ar2", 6, 2).precision.toarray()[2].tolist() == [0.25, 0.5, 1, 0.5, 0.25, 0]


def test_power_law_degrees_have_the_stated_exponent():
    degrees = np.bincount(graphs.draw_power_law_module(20_000, np.random.default_rng(0)).ravel())
    for degree in (1, 2, 3):
        assert (degrees == degree).mean() == pytest.approx(degree**-2.3 / zeta(2.3), abs=0.015)


def test_drawn_edges_take_either_sign():
    assert (simulate("hub", 1000, 2).edges["partial_correlation"] > 0).mean() == pytest.approx(0.5, abs=0.06)


def test_given_partial_correlations_are_those_of_the_samples():
    data = simulate(pd.DataFrame({"source": ["a"], "target": ["b"], "partial_correlation": [0.6]}), n=5000).data
    assert data["a"].corr(data["b"]) == pytest.approx(0.6, abs=0.04)


def test_self_loops_duplicates_and_zeros_are_not_true_edges():
    edges = pd.DataFrame({"source": ["a"], "target": ["b"], "partial_correlation": [0.5]})
    network = Network(edges, pd.DataFrame({"name": list("abc"), "degree": [1, 1, 0]}), {})
    truth = pd.DataFrame({"source": list("abcb"), "target": list("bacc"), "value": [0.5, 0.5, 1, 0]})
    scores = evaluate(network, truth)
    assert (scores["true_edges"], scores["recall"], scores["error"]) == (1, 1, 0)


def test_power_is_interpolated_at_last_fdr_crossing():
    correct = np.array([10, 18, 95, 150])  # The false discovery proportions are 0, 0.1, 0.05 and 0.25.
    curve = pd.DataFrame({"detected": [10, 20, 100, 200], "correct": correct, "recall": correct / 200})
    assert power_at_fdr(curve, 0.05) == power_at_fdr(curve[::-1], 0.05) == pytest.approx(95 / 200)
    assert power_at_fdr(curve, 0.3) == 150 / 200
    assert power_at_fdr(curve[1:], 0.01) == 0
