import cvxpy
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from parcornet import Network, Prior, Space, load, plots, simulate
from parcornet.analysis import hub_scores
from parcornet.analysis.rank_intervals import compute_rank_intervals
from parcornet.report.summary import summarize_network

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture(scope="module")
def simulation():
    return simulate("hub", 200, 250, seed=0)


@pytest.fixture(scope="module")
def confounded(simulation):
    """A factor whose loadings are largest on the last variables, which are not hubs."""
    factor = np.random.default_rng(0).normal(size=(250, 1))
    return simulation.data + factor * np.linspace(0.3, 1.5, 200)


def test_scores_match_a_generic_convex_solver():
    n, p = 15, 17  # Every pair is then a candidate.
    X = np.random.default_rng(0).normal(size=(n, p))
    standardized = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(n)
    magnitudes = abs(standardized.T @ standardized) - np.eye(p)
    quantile = np.sort(magnitudes[np.triu_indices(p, 1)])[::-1][hub_scores.PAIRS_PER_VARIABLE * p]
    threshold = max(quantile, n**-0.5)
    rho = cvxpy.Variable((p, p), symmetric=True)
    loss = cvxpy.sum_squares(standardized - standardized @ rho) / 2
    penalty = threshold * cvxpy.sum(cvxpy.abs(rho)) + hub_scores.RIDGE_PER_ALPHA * threshold * cvxpy.sum_squares(rho)
    is_excluded = magnitudes <= threshold + 1e-12
    cvxpy.Problem(cvxpy.Minimize(loss + penalty), [cvxpy.multiply(is_excluded, rho) == 0]).solve()
    expected = abs(rho.value).sum(axis=0) - abs(rho.value).max(axis=0)
    assert np.allclose(Space(adjust="none").fit(X).network_.nodes["hub_score"], expected, atol=1e-4)


def test_true_hubs_rank_first_and_stand_out(estimator, simulation):
    network = estimator().fit(simulation.data).network_
    hubs = network.hubs(len(simulation.hubs))
    assert set(hubs["name"]) == set(simulation.hubs)
    assert hubs["hub_rank"].tolist() == list(range(1, len(hubs) + 1))
    assert len(simulation.hubs) / 2 <= len(network.standing_out())
    assert set(network.standing_out()["name"]) <= set(simulation.hubs)
    assert network.nodes.eval("1 <= rank_low <= hub_rank <= rank_high <= 200").all()
    assert "hub_rank_with_factors" not in network.nodes


def test_scores_are_invariant_to_column_order_signs_units_and_penalty(simulation, route):
    X = simulation.data
    expected = Space(adjust="none").fit(X).network_.nodes
    actual = Space(n_edges=20, adjust="none").fit((X * np.tile([-3, 0.1], 100)).iloc[:, ::-1]).network_.nodes
    assert np.allclose(actual["hub_score"][::-1], expected["hub_score"], atol=1e-5)


def test_covariance_gives_the_scores_of_its_samples(hub):
    expected = Space(adjust="none").fit(hub.data).network_.nodes
    actual = Space().fit_covariance(hub.data.cov(), len(hub.data)).network_.nodes  # It is singular.
    assert np.allclose(actual["hub_score"], expected["hub_score"], atol=1e-5)
    assert np.median(actual["rank_high"] / expected["rank_high"]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("copy_count", [2, 3, 8])
def test_duplicate_probes_do_not_become_hubs(simulation, copy_count):
    rng = np.random.default_rng(copy_count)
    probes = pd.DataFrame(rng.normal(size=(250, 1)) + 0.3 * rng.normal(size=(250, copy_count)), simulation.data.index)
    nodes = Space().fit(simulation.data.join(probes.add_prefix("probe"))).network_.nodes.tail(copy_count)
    assert nodes["degree"].any()
    assert nodes["hub_rank"].min() > 20


def test_forbidden_edges_do_not_count(simulation):
    name = simulation.hubs[0]
    prior = Prior(forbidden=[(name, other) for other in simulation.data if other != name])
    assert Space(prior=prior).fit(simulation.data).network_.nodes.set_index("name").loc[name, "hub_score"] == 0


def test_rank_with_factors_is_the_rank_without_that_step(simulation, confounded):
    network = Space().fit(confounded).network_
    expected = Space(skip=["factors"]).fit(confounded).network_.nodes["hub_rank"]
    assert network.nodes["hub_rank_with_factors"].corr(expected) > 0.99
    assert set(network.hubs(len(simulation.hubs))["name"]) == set(simulation.hubs)
    leaders = network.nodes.nsmallest(5, "hub_rank_with_factors")
    assert leaders.index.min() > 150
    text = "\n".join(summarize_network(network))
    assert "+-" not in text
    for node in network.hubs(5).itertuples():
        assert f"rank {node.hub_rank} ({node.rank_low} to {node.rank_high})" in text
    assert all(name in text.partition("factors left in")[2] for name in leaders["name"])


def test_small_network_without_hubs_is_listed_by_strength():
    network = Space().fit(simulate("ar2", 25, 2000, seed=0).data).network_
    strongest = network.nodes.nlargest(1, "strength").iloc[0]
    title, first = "\n".join(summarize_network(network)).partition("Hubs: ")[2].splitlines()[:2]
    assert title.startswith("none stands out. By strength")
    assert first.split() == [strongest["name"], f"{strongest['strength']:.2f}"]


@pytest.mark.parametrize(
    ("degrees", "rank_high", "expected"),
    [
        ([20, 4, 4], [1, 5, 6], [0, 1]),
        ([20, 2, 4], [6, 2, 3], [2]),
        ([4, 4, 4], [1, 2, 3], []),  # Reproducible ranks, in a network with no significant degree.
        ([20] * 8, [8] * 8, list(range(8))),  # More hubs than 5% of the nodes.
    ],
)
def test_standing_out_needs_a_narrow_interval_and_a_high_degree(degrees, rank_high, expected):
    nodes = pd.DataFrame({"name": range(100), "degree": 1, "hub_rank": range(1, 101), "rank_high": 100})
    nodes.loc[: len(degrees) - 1, ["degree", "rank_high"]] = np.transpose([degrees, rank_high])
    assert Network(pd.DataFrame(), nodes, {}).standing_out()["name"].tolist() == expected


def test_saved_nodes_are_sorted_by_hub_rank_and_load_in_data_order(confounded, tmp_path):
    network = Space().fit(confounded.iloc[:, ::-1]).network_
    network.save(tmp_path, report=False)
    assert pd.read_csv(tmp_path / "nodes.csv")["name"].head(20).tolist() == network.hubs(20)["name"].tolist()
    pd.testing.assert_frame_equal(load(tmp_path).nodes, network.nodes)


def test_plot_shows_each_rank_with_its_interval(simulation):
    network = Space().fit(simulation.data).network_
    ax, hubs = plots.hub_ranks(network), network.hubs(8)
    assert [label.get_text() for label in ax.get_yticklabels()] == hubs["name"].tolist()
    assert [list(line.get_xdata()) for line in ax.lines] == hubs[["rank_low", "hub_rank", "rank_high"]].values.tolist()


@pytest.mark.parametrize("signal", [0, 1, 5, 1000])
def test_intervals_cover_the_ranks_of_a_second_sample(signal):
    """With no signal the top scores are luck, and an interval around each would miss most of the time."""
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(20):
        means = signal * rng.exponential(size=500)
        first, second = means + rng.normal(size=(2, 500))
        low, high = compute_rank_intervals(first, first + rng.normal(size=(10, 500)))
        ranks, top = rankdata(-second), np.argsort(-first)[:20]
        is_covered.append(((low <= ranks) & (ranks <= high))[top])
    assert 0.85 < np.mean(is_covered) < (0.97 if signal < 1000 else 1.01)


@pytest.mark.parametrize(("p", "n"), [(200, 100), (100, 400)])
def test_intervals_cover_the_ranks_of_a_second_study(p, n):
    X, is_covered = simulate("power-law", p, 8 * n, seed=0).data, []
    studies = [Space(adjust="none").fit(X[k::8]).network_.nodes for k in range(8)]
    for first, second in zip(studies, np.roll(range(8), 1), strict=True):
        is_inside = studies[second]["hub_rank"].between(first["rank_low"], first["rank_high"])
        is_covered += list(is_inside[first["hub_rank"] <= 20])
    assert 0.8 < np.mean(is_covered) < 0.98
