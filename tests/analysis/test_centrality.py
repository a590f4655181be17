import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from questionnaires import build_chains, draw_latent_values
from scipy import stats

from parcornet import Space, load
from parcornet.analysis import centrality
from parcornet.report.methods import build_methods_text
from parcornet.report.summary import summarize_network

RING = 0.3 * (np.roll(np.eye(10), 1, axis=0) + np.roll(np.eye(10), -1, axis=0))


@pytest.fixture(scope="module")
def network():
    """The ends of each chain have half the strength of its other nodes."""
    return Space(n_subsamples=50).fit(draw_latent_values(default_rng(0), build_chains(10), 2000)).network_


def test_chain_ends_differ_from_inner_nodes(network):
    tests, ends = network.centrality_differences.query("measure == 'strength'"), ["q0", "q4", "q5", "q9"]
    is_different = tests["first"].isin(ends) != tests["second"].isin(ends)
    assert (tests["q_value"][is_different] < 0.001).all()
    assert (tests["q_value"][~is_different] <= 0.05).mean() < 0.2
    assert network.run["centrality_stability"] == {"strength": 0.75, "expected_influence": 0.75}


def test_equal_centralities_are_unstable():
    result = Space(n_subsamples=100).fit(draw_latent_values(default_rng(0), RING, 500)).network_
    assert result.run["centrality_stability"]["strength"] < 0.5
    assert (result.centrality_differences["q_value"] > 0.05).all()


@pytest.mark.filterwarnings("ignore:The network is empty")
@pytest.mark.parametrize("n", [12, 300])
def test_empty_network_has_no_differences_and_no_stability(n):
    result = Space(n_subsamples=10).fit(draw_latent_values(default_rng(1), 0 * RING, n)).network_
    assert (result.centrality_differences["q_value"] == 1).all()
    assert result.run["centrality_stability"]["strength"] == 0


@pytest.mark.slow
def test_standard_errors_match_the_variation_between_studies():
    tables = (draw_latent_values(default_rng(seed), RING, 1000) for seed in range(15))
    nodes = pd.concat(Space(n_subsamples=30).fit(X).network_.nodes for X in tables)
    for measure in centrality.MEASURES:
        assert ((nodes[f"{measure}_low"] < 0.6) & (nodes[f"{measure}_high"] > 0.6)).mean() >= 0.9
        error = (nodes[f"{measure}_high"] - nodes[measure]).mean() / stats.t(29).ppf(0.975)
        assert error == pytest.approx(nodes[measure].std(), rel=0.3)


def test_difference_tests_use_the_paired_replicates():
    rng = default_rng(0)
    estimates, replicates = rng.random((2, 3)), rng.normal(size=(20, 2, 3)) + 5 * rng.normal(size=(20, 2, 1))
    for row in centrality.compute_difference_tests(estimates, replicates, pd.RangeIndex(3)).itertuples():
        k = centrality.MEASURES.index(row.measure)
        error = np.std(replicates[:, k, row.first] - replicates[:, k, row.second], ddof=1)
        assert row.difference == estimates[k, row.first] - estimates[k, row.second] > 0
        assert row.p_value == pytest.approx(2 * stats.t(19).sf(row.difference / error))


def test_coefficient_stops_at_the_first_unstable_fraction():
    table = pd.DataFrame({"measure": "strength", "dropped_fraction": [0.1, 0.2, 0.3, 0.4], "low": [0.9, 0.7, 0.6, 0.8]})
    assert centrality.compute_stability_coefficients(table) == {"strength": 0.2}


def test_results_are_saved_and_described(network, tmp_path):
    network.save(tmp_path)
    loaded = load(tmp_path)
    for name in ("nodes", "centrality_differences", "case_dropping"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(network, name))
    for text in (summarize_network(loaded), build_methods_text(loaded)[0]):
        assert "0.75 for strength" in " ".join(text)
