"""Error rates, power and intervals of the tests given neighbours."""

import numpy as np
import pandas as pd
import pytest

from parcornet import Neighborhood, Prior, Space, evaluate, read_edges, read_table, simulate

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.mark.parametrize(
    ("network", "n"), [("hub", 60), ("hub", 250), ("power-law", 100), ("uniform", 250), ("ar2", 250)]
)
@pytest.mark.slow
def test_the_fdr_is_controlled(estimator, network, n):
    draws = [simulate(network, 300, n, seed=seed) for seed in range(8)]
    scores = pd.DataFrame(evaluate(estimator(fdr=0.1).fit(draw.data).network_, draw) for draw in draws)
    assert scores["fdr"].mean() <= 0.1
    assert scores["recall"].mean() > 0.1


@pytest.mark.slow
def test_power_on_the_authors_network(public_data):
    truth = read_edges(public_data / "space-simulation/true-edges.csv")
    draws = [simulate(truth, 500, 250, seed=seed) for seed in range(20)]
    scores = pd.DataFrame(evaluate(Space().fit(draw.data).network_, draw) for draw in draws).mean()
    assert scores["recall"] >= 0.815
    assert scores["fdr"] <= 0.05


@pytest.mark.parametrize(("kind", "n"), [("hub", 250), ("hub", 1000), ("ar2", 250)])
@pytest.mark.slow
def test_intervals_cover(kind, n):
    is_covered = []
    for draw in (simulate(kind, 500, n, seed=seed) for seed in range(3)):
        network = Space().fit(draw.data).network_
        expected, edges = -draw.precision.toarray()[network.ends()], network.edges
        is_covered += list(((edges["lower"] <= expected) & (expected <= edges["upper"]))[abs(expected) >= 0.2])
    assert 0.92 <= np.mean(is_covered) <= 0.98


@pytest.mark.parametrize("n_edges", [400, 800, 1500])
def test_the_expected_false_fraction_is_near_the_actual_one(n_edges):
    draw = simulate("hub", 500, 250, seed=0)
    network = Space(n_edges=n_edges).fit(draw.data).network_
    expected = network.run["evidence"]["expected_false"] / n_edges
    assert -0.02 < expected - evaluate(network, draw)["fdr"] < 0.08


def test_prior_multipliers_weight_the_tests():
    draw = simulate("hub", 300, 100, seed=0)
    true_pairs = draw.edges[["source", "target"]]
    recalls = [
        evaluate(Neighborhood(prior=prior).fit(draw.data).network_, draw)["recall"]
        for prior in (Prior(multipliers=true_pairs.assign(m=1.5)), None, Prior(multipliers=true_pairs.assign(m=0.6)))
    ]
    assert np.diff(recalls).min() > 0.05


@pytest.mark.slow
def test_prior_hubs_find_nothing_in_noise():
    prior = Prior(hubs=[f"x{k}" for k in range(50)], hub_factor=0.6)
    tables = (np.random.default_rng(seed).normal(size=(80, 100)) for seed in range(40))
    assert sum(Space(prior=prior).fit(X).partial_correlation_.nnz > 0 for X in tables) <= 5


def test_edges_within_small_modules_are_significant():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 1000))
    X[:, :400] += 2 * np.repeat(rng.normal(size=(100, 100)), 4, axis=1)
    i, j = Space(adjust="none").fit(X).network_.ends()
    assert (i // 4 == j // 4).sum() >= 0.9 * max(600, len(i))


def test_a_binary_neighbour_does_not_link_its_other_neighbours():
    draws = [simulate("hub", 300, 1400, seed=seed) for seed in range(3)]
    tables = ((draw.data > draw.data.std()).astype(int) for draw in draws)
    scores = pd.DataFrame(evaluate(Space().fit(X).network_, draw) for X, draw in zip(tables, draws, strict=True))
    assert scores["precision"].mean() > 0.92
    assert scores["recall"].mean() > 0.7


@pytest.mark.parametrize("samples_per_variable", [3, 6, 10, 40])
def test_skewed_synonyms_keep_their_edges(samples_per_variable):
    """Symptom items share a trait, and come in pairs of near-synonyms."""
    rng, n = np.random.default_rng(0), 60 * samples_per_variable
    latent = 0.6 * rng.normal(size=(n, 1)) + 0.75 * np.repeat(rng.normal(size=(n, 30)), 2, axis=1)
    i, j = Space().fit(np.digitize(latent + 0.3 * rng.normal(size=(n, 60)), [0.9, 1.4, 1.9])).network_.ends()
    assert np.count_nonzero(i // 2 == j // 2) >= 27


def test_ranks_that_agree_by_chance_are_not_edges():
    values = np.random.default_rng(0).normal(size=(7, 450))
    assert (np.corrcoef(values.argsort(axis=0).argsort(axis=0).T) > 0.999).sum() > 450
    assert Space(transformation="rank").fit(values).network_.edges.empty


def test_signs_replicate_in_the_other_half_of_a_real_table(public_data):
    table = read_table(public_data / "nki/prognostic.csv.gz")
    is_kept = []
    for seed in range(4):
        half = table.sample(frac=0.5, random_state=seed)
        network, other_half = Space().fit(half).network_, table.drop(half.index).to_numpy()
        adjacency = network.to_sparse()[0]
        for i, j, estimate in zip(*network.ends(), network.edges["partial_correlation"], strict=True):
            members = [i, j, *np.setdiff1d(adjacency[[i, j]].indices, [i, j])]
            is_kept.append(np.linalg.inv(np.cov(other_half[:, members].T))[0, 1] * estimate < 0)
    assert len(is_kept) >= 4 * 700
    assert np.mean(is_kept) >= 0.93
