import numpy as np
import pandas as pd
import pytest
from scipy import stats

from parcornet import InputError, Network, Space, evaluate, evaluate_path, power_at_fdr, simulate
from parcornet.analysis.power_law import fit_power_law
from parcornet.simulation import sampling


@pytest.mark.parametrize("network", ["hub", "power-law", "uniform", "ar2", [5, 5, *[2] * 128]])
@pytest.mark.parametrize("by_series", [False, True])
@pytest.mark.slow
def test_samples_have_the_stated_partial_correlations(network, by_series, monkeypatch):
    if by_series:
        monkeypatch.setattr(sampling, "_MAX_DENSE_SIZE", 0)
    simulation = simulate(network, 130, 20_000, seed=0)
    K = simulation.precision.toarray()
    assert np.linalg.eigvalsh(K)[0] > 0.02
    assert abs(np.linalg.inv(np.cov(simulation.data.T)) - K).max() < 0.05
    i, j = (simulation.data.columns.get_indexer(simulation.edges[end]) for end in ("source", "target"))
    assert np.array_equal(simulation.edges["partial_correlation"], -K[i, j])
    assert 2 * len(i) + 130 == np.count_nonzero(K)


def test_hub_network_has_documented_degrees():
    simulation = simulate("hub", 500, 5, seed=0)
    degrees = pd.concat([simulation.edges["source"], simulation.edges["target"]]).value_counts()
    assert set(degrees.index[:15]) == set(simulation.hubs)
    assert degrees.iloc[15] <= 3 < 9 < degrees.iloc[14] <= degrees.iloc[0] <= 16
    assert simulation.edges["partial_correlation"].abs().min() == 0.1
    assert np.linalg.eigvalsh(simulation.precision.toarray())[0] >= 0.06


def test_a_seed_fixes_the_network_and_the_samples():
    a, same, longer, other = (simulate("hub", 100, n, seed=seed) for n, seed in ((9, 1), (9, 1), (20, 1), (9, 2)))
    assert a.data.equals(same.data)
    assert a.edges.equals(longer.edges)
    assert not a.edges.equals(other.edges)


def test_custom_edge_list_respects_min_eigenvalue():
    star = pd.DataFrame({"source": "centre", "target": [f"leaf{k}" for k in range(200)]})
    assert np.linalg.eigvalsh(simulate(star, 210, 5).precision.toarray())[0] == pytest.approx(0.06)
    with pytest.raises(InputError, match="No distribution"):
        simulate(star.assign(partial_correlation=0.5))


def test_scores_of_a_worked_example():
    columns = ["source", "target", "partial_correlation"]
    edges = pd.DataFrame([("a", "b", 0.5), ("b", "c", -0.2), ("a", "d", 0.1)], columns=columns)
    network = Network(edges, pd.DataFrame({"name": list("abcde"), "degree": [2, 2, 1, 1, 0]}), {})
    truth = pd.DataFrame([("b", "a", 0.4), ("c", "b", 0.2), ("c", "d", 0.3), ("d", "e", 0.3)], columns=columns)
    assert evaluate(network, truth, hubs=["a", "c"]) == pytest.approx(
        {"detected": 3, "correct": 2, "true_edges": 4, "precision": 2 / 3, "recall": 0.5, "fdr": 1 / 3, "f1": 4 / 7,
         "sign_agreement": 0.5, "error": 0.6, "relative_error": 0.6 / 0.38**0.5, "mean_hub_rank": 2.5}
    )  # fmt: skip


def test_power_at_fdr(hub):
    curve = pd.DataFrame({"detected": [0, 100, 200], "correct": [0, 100, 180], "recall": [0, 0.5, 0.9]})
    assert power_at_fdr(curve, 0.05) == pytest.approx(0.5 + 0.4 / 3)  # A third of the way, 6.67 of 133 edges are false.
    curve = evaluate_path(Space().path(hub.data), hub)
    assert 0.3 < power_at_fdr(curve, 0.05) < power_at_fdr(curve, 0.2) < 1


def test_power_law_recovers_its_exponent():
    law = fit_power_law(stats.zipf(2.3).rvs(5000, random_state=0))
    assert abs(law.exponent - 2.3) < 3 * law.standard_error < 0.2
    assert fit_power_law(np.ones(100, int)) is None
