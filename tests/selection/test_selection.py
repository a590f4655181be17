import warnings

import numpy as np
import pandas as pd
import pytest
from dense_reference import get_partial_correlations, to_unit_columns
from unadjusted_estimators import GraphicalLasso, Neighborhood, Space

from parcornet import DataWarning, evaluate, read_edges, simulate


def test_a_point_on_a_path_equals_the_single_fit(correlated, estimator, route):
    path = estimator().path(correlated, 8)
    assert path[0].edges.empty
    assert path.table["n_edges"].tolist() == [len(network.edges) for network in path]
    for alpha, network in zip(path.alphas[1:], path[1:], strict=True):
        single = get_partial_correlations(estimator(alpha).fit(correlated))
        assert np.array_equal(network.to_sparse()[0].toarray() != 0, single != 0)
        assert abs(network.to_sparse()[0] - single).max() < 1e-4


@pytest.mark.parametrize("n_edges", [1, 40, 333])
def test_edge_count_is_exact(hub, estimator, n_edges):
    model = estimator(n_edges=n_edges).fit(hub.data)
    assert len(model.network_.edges) == n_edges
    assert (
        abs(get_partial_correlations(estimator(model.alpha_).fit(hub.data)) - get_partial_correlations(model)).max()
        < 1e-4
    )


@pytest.mark.parametrize(("criterion", "gamma"), [("bic", 0), ("ebic", 0.5)])
def test_criteria_match_their_formula_and_a_fine_grid(hub, criterion, gamma):
    model = Space(criterion=criterion).fit(hub.data)
    X, rho, sigma = (
        to_unit_columns(hub.data),
        get_partial_correlations(model),
        Space(model.alpha_, rounds=2).fit(hub.data).sigma_,
    )
    rss = np.square(X - X @ (rho * np.sqrt(sigma / sigma[:, None])).T).sum(axis=0)
    score = 120 * np.log(rss).sum() + np.count_nonzero(rho) * (np.log(120) + 4 * gamma * np.log(200))
    assert model.path_.table[criterion].min() == pytest.approx(score, abs=0.05)
    fine = Space().path(hub.data, np.geomspace(1.5, 0.3, 120)).table[criterion]
    assert score < fine.min() + 0.01 * (fine.iloc[0] - fine.min())


@pytest.mark.parametrize("penalty", ["lasso", "mcp"])
def test_ebic_of_the_graphical_lasso_uses_the_gaussian_likelihood(penalty):
    X = simulate("ar2", 20, 150, seed=0).data
    model = GraphicalLasso(criterion="ebic", penalty=penalty, adjust="none").fit(X)
    precision, edge_count = model.precision_.toarray(), model.partial_correlation_.nnz // 2
    deviance = 150 * (np.vdot(X.corr(), precision) - np.linalg.slogdet(precision)[1] - 20)
    assert edge_count > 10
    assert model.path_.table["ebic"].min() == pytest.approx(deviance + edge_count * (np.log(150) + 2 * np.log(20)))


@pytest.mark.parametrize(("n", "recall"), [(250, 0.78), (100, 0.35)])
def test_default_on_the_authors_network(public_data, n, recall):
    truth = read_edges(public_data / "space-simulation/true-edges.csv")
    draws = [simulate(truth, 500, n, seed=seed) for seed in range(8)]
    scores = pd.DataFrame(evaluate(Space().fit(draw.data).network_, draw) for draw in draws).mean()
    assert scores["precision"] >= 0.9
    assert scores["recall"] >= recall


def test_default_finds_a_hub_network(estimator):
    draw = simulate("hub", 300, 250, seed=0)
    scores = evaluate(estimator().fit(draw.data).network_, draw)
    assert scores["precision"] > 0.75
    assert scores["f1"] > 0.75
    assert scores["sign_agreement"] == 1


@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_default_finds_nothing_in_noise(estimator):
    for seed in range(4):
        assert estimator().fit(np.random.default_rng(seed).normal(size=(100, 1000))).partial_correlation_.nnz <= 2


@pytest.mark.slow
def test_default_keeps_strong_pairs_when_p_is_huge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 10_000))
    X[:, :4000] += 2.2 * np.repeat(rng.normal(size=(100, 1000)), 4, axis=1)
    i, j = Space().fit(X).partial_correlation_.nonzero()
    assert len(i) // 2 > 4000
    assert (i // 4 == j // 4).mean() > 0.95


@pytest.mark.parametrize(
    ("settings", "reason"), [({}, "false discovery rate of 0.05"), ({"alpha": 1.9}, "first edge enters")]
)
def test_empty_network_reports_its_reason(settings, reason):
    with pytest.warns(DataWarning, match=reason):
        model = Space(**settings).fit(np.random.default_rng(0).normal(size=(50, 20)))
    assert reason in model.network_.notes[0]
    assert model.network_.hubs().empty


def test_hubs_are_ranked_across_penalties():
    draw = simulate("hub", 300, 400, seed=0)
    network = Space(Space().fit(draw.data).alpha_).fit(draw.data).network_
    assert set(network.hubs(9)["name"]) == set(draw.hubs)
    ranks = Space().path(draw.data, network.hub_path.index).ranks()
    assert np.allclose(network.nodes["mean_rank"], ranks.mean())
    assert np.allclose(network.nodes["rank_sd"], ranks.std())


@pytest.mark.parametrize("criterion", ["cv", "stars"])
@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
@pytest.mark.slow
def test_resampling_criteria_recover_edges_for_any_thread_count(hub, estimator, criterion):
    serial, parallel = (estimator(criterion=criterion, n_jobs=n_jobs).fit(hub.data) for n_jobs in (1, 2))
    assert serial.alpha_ == parallel.alpha_
    assert evaluate(serial.network_, hub)["recall"] > 0.6


def test_stars_stops_where_subsamples_disagree():
    draw = simulate("ar2", 30, 400, seed=0)
    model = Neighborhood(criterion="stars").fit(draw.data)
    assert model.alpha_ > model.path_.alphas.min()
    assert evaluate(model.network_, draw)["precision"] > 0.7


@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_subsample_frequencies_depend_on_seed_and_not_thread_count(hub):
    X = hub.data.assign(rare=np.eye(120)[0])  # Constant in half of the subsamples.
    serial, parallel, other = (
        Space(n_subsamples=20, n_jobs=jobs, random_state=seed).fit(X).network_
        for jobs, seed in ((1, 0), (2, 0), (2, 1))
    )
    pd.testing.assert_frame_equal(serial.edges, parallel.edges)
    assert not serial.edges["frequency"].equals(other.edges["frequency"])
    assert serial.edges["frequency"].head(10).mean() > 0.9 > 0.4 > serial.edges["frequency"].tail(10).mean()
    pd.testing.assert_frame_equal(serial.nodes, parallel.nodes)


def test_default_penalty_stops_before_edges_that_only_offset_shrinkage():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(250, 25))
    X = np.hstack([centres, np.repeat(centres, 19, axis=1) + rng.uniform(0.3, 0.9, 475) * rng.normal(size=(250, 475))])
    is_edge = get_partial_correlations(Space(Space().fit(X).alpha_).fit(X)) != 0
    assert is_edge[:25].sum() > 0.75 * is_edge.sum() / 2
    assert is_edge[np.repeat(np.arange(25), 19), np.arange(25, 500)].mean() > 0.9


@pytest.mark.parametrize("criterion", [None, "ebic"])
@pytest.mark.slow
def test_searches_terminate_on_near_duplicates(unadjusted_estimator, criterion):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(60, 100)), 4, axis=1) + 1e-3 * rng.normal(size=(60, 400))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        i, j = unadjusted_estimator(criterion=criterion).fit(X).partial_correlation_.nonzero()
    assert len(set(i[i // 4 == j // 4])) > 190


def test_default_is_not_empty_when_every_correlation_is_near_one(unadjusted_estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 1)) + 0.1 * rng.normal(size=(100, 80))
    assert 40 < unadjusted_estimator().fit(X).partial_correlation_.nnz // 2 < 200
