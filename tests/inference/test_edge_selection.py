"""In either mode, the edges, matrices, node measures and summary describe one network."""

import numpy as np
import pandas as pd
import pytest
from dense_reference import get_partial_correlations

from parcornet import Concord, GraphicalLasso, InputError, Prior, Space, compare, load, simulate
from parcornet.report.summary import describe_selection, describe_significance, summarize_network

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


def draw_stars(n_stars, size, p=400, n=250):
    """Return samples and their true partial correlations. The first columns regulate ``size`` targets each."""
    rng = np.random.default_rng(0)
    mixing, targets = np.eye(p), np.arange(n_stars, n_stars * (size + 1))
    loadings = rng.uniform(0.5, 0.8, len(targets))
    mixing[targets, targets % n_stars], mixing[targets, targets] = loadings, np.sqrt(1 - loadings**2)
    K = np.linalg.inv(mixing @ mixing.T).round(9)
    return rng.normal(size=(n, p)) @ mixing.T, np.eye(p) - K / np.sqrt(np.outer(np.diag(K), np.diag(K)))


def draw_table(seed):
    """A dense table of any shape from wide to tall, continuous, ordinal or with missing values."""
    rng, (n, p) = np.random.default_rng(seed), [(40, 90), (90, 30), (150, 20), (300, 12)][seed % 4]
    values = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + np.repeat(rng.normal(size=(n, p // 2)), 2, axis=1)
    values += 0.5 * rng.normal(size=(n, p))
    return [values, np.digitize(values, [1, 2, 3]), np.where(rng.random((n, p)) < 0.05, np.nan, values)][seed % 3]


@pytest.mark.parametrize("seed", range(12))
def test_every_default_edge_is_significant_and_inside_an_interval_that_excludes_0(seed):
    model = Space().fit(draw_table(seed))
    network, edges = model.network_, model.network_.edges
    assert len(edges)
    assert edges.eval("p_value <= q_value <= 0.05").all()
    assert edges.eval("lower < partial_correlation < upper and lower * upper > 0").all()
    assert edges["partial_correlation"].equals(edges["refit_partial_correlation"])
    assert np.array_equal(network.to_sparse()[0].toarray(), get_partial_correlations(model))
    assert np.allclose(network.nodes["strength"], abs(get_partial_correlations(model)).sum(axis=0))
    assert describe_significance(network).startswith(f"{len(edges)} edges at FDR 0.05.")


@pytest.mark.parametrize("seed", range(4))
def test_a_lower_fdr_selects_a_subset_with_the_same_numbers(seed):
    lenient, strict = (Space(fdr=fdr).fit(draw_table(seed)).network_.edges for fdr in (0.05, 0.001))
    pd.testing.assert_frame_equal(lenient, Space().fit(draw_table(seed)).network_.edges)
    pd.testing.assert_frame_equal(strict, lenient.query("q_value <= 0.001").reset_index(drop=True))


@pytest.mark.parametrize("settings", [{}, {"fdr": 0.5}, {"n_edges": 15}])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [GraphicalLasso, Concord])
def test_the_precision_matrix_has_the_edges_of_the_network(kind, seed, settings):
    model = kind(adjust="none", **settings).fit(draw_table(seed))
    precision = model.precision_.toarray()
    assert np.array_equal(-np.sign(precision - np.diag(precision.diagonal())), np.sign(get_partial_correlations(model)))
    if kind is GraphicalLasso:
        assert np.linalg.eigvalsh(precision).min() > 0
    else:
        implied = np.eye(len(precision)) - precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
        assert np.allclose(implied, get_partial_correlations(model))


def test_at_fdr_1_the_precision_matrix_inverts_the_correlations():
    values = draw_table(3)
    precision = GraphicalLasso(fdr=1, adjust="none").fit(values).precision_.toarray()
    assert np.allclose(precision @ np.corrcoef(values.T), np.eye(12), atol=1e-8)


@pytest.mark.parametrize("settings", [{"alpha": 0.5}, {"n_edges": 20}, {"criterion": "ebic"}])
def test_fdr_with_a_penalty_is_an_error(settings, hub):
    with pytest.raises(InputError, match=f"^{next(iter(settings))} selects the edges by the penalty, and fdr"):
        Space(fdr=0.05, **settings).fit(hub.data)


@pytest.mark.parametrize("n", [120, 1000])
def test_a_penalty_gives_the_penalised_fit_with_the_default_q_values(n):
    X = simulate("hub", 100, n, seed=0).data
    model, default = Space(n_edges=20).fit(X), Space().fit(X).network_
    assert np.allclose(
        get_partial_correlations(model), Space().path(X, [model.alpha_])[0].to_sparse()[0].toarray(), atol=1e-4
    )
    both = model.network_.edges.merge(default.edges, on=["source", "target"])
    assert len(both) == 20
    assert np.allclose(both["q_value_x"], both["q_value_y"])
    assert np.allclose(both["refit_partial_correlation_x"], both["partial_correlation_y"])
    assert model.network_.run["evidence"]["chosen_by"] == "penalty"
    assert f"It omits {len(default.edges) - 20} significant pairs" in describe_selection(model.network_)


@pytest.mark.parametrize(("seed", "expected"), [(0, "given its neighbours."), (3, "given all other variables.")])
def test_the_summary_states_the_tests_after_saving(seed, expected, tmp_path):
    Space(skip={"factors", "dependence"}).fit(draw_table(seed)).network_.save(tmp_path, report=False)
    network = load(tmp_path)
    assert network.run["settings"]["skip"] == ["dependence", "factors"]
    for result in (network, network.around("x0", steps=3)):
        summary = "\n".join(summarize_network(result))
        assert f"{len(result.edges)} edges at FDR 0.05." in summary
        assert f"Each pair was tested {expected}" in summary
        assert ("Penalty:" in summary) == (seed == 0)


def test_the_prior_adds_and_removes_edges(hub):
    strongest = tuple(Space().fit(hub.data).network_.edges.iloc[0, :2])
    network = Space(prior=Prior(required=[("g7", "g150")], forbidden=[strongest])).fit(hub.data).network_
    pairs = set(zip(network.edges["source"], network.edges["target"], strict=True))
    assert ("g7", "g150") in pairs
    assert strongest not in pairs
    assert "and 1 more that the prior requires" in describe_significance(network)


def test_a_required_edge_that_cannot_be_tested_has_no_q_value(hub, estimator):
    model = estimator(prior=Prior(required=iter([("g7", "g150")])))
    for _ in range(2):  # The second fit needs the iterator's pairs again.
        assert get_partial_correlations(model.fit(hub.data.assign(copy=hub.data["g7"])))[6, 149] != 0
        assert "g150" in model.network_.around("g7").names
    table = simulate("ar2", 5, 200, seed=0).data.eval("total = g1 + g2")
    edges = estimator(0.3, prior=Prior(required=[("g1", "total")])).fit(table).network_.edges
    assert edges.set_index(["source", "target"]).loc["g1", "total"][["lower", "p_value", "q_value"]].isna().all()


def test_a_variable_that_a_comparison_cannot_test_has_no_q_value():
    table, groups = simulate("ar2", 10, 200, seed=0).data.assign(constant=1.0), np.arange(200) % 2
    q_values = compare(table, groups).nodes.set_index("name")["q_value"]
    assert q_values.index[q_values.isna()].tolist() == ["constant"]


@pytest.mark.parametrize(("n_stars", "size"), [(6, 30), (1, 150)])
def test_large_hubs_are_found(estimator, n_stars, size):
    X, expected = draw_stars(n_stars, size)
    model = estimator().fit(X)
    network, correct_count = model.network_, (get_partial_correlations(model) * expected > 0).sum() / 2
    assert correct_count >= 0.95 * max(len(network.edges), n_stars * size)
    assert set(network.hubs(n_stars)["name"]) == set(network.standing_out()["name"]) == set(network.names[:n_stars])


def test_intervals_cover_at_a_large_hub(route):
    X, expected = draw_stars(10, 30)
    network = Space(adjust="none").fit(X).network_
    expected, edges = expected[network.ends()], network.edges
    assert ((edges["lower"] <= expected) & (expected <= edges["upper"])).mean() > 0.9


def test_hubs_are_ranked_in_the_returned_network(correlated):
    nodes = Space(fdr=0.01, adjust="none").fit(correlated).network_.nodes
    is_linked = nodes["degree"] > 0
    assert nodes["mean_rank"][is_linked].max() < nodes["mean_rank"][~is_linked].min()
    assert nodes["degree"][nodes["mean_rank"].idxmin()] >= nodes["degree"].max() - 1


def test_subsamples_select_edges_as_the_full_sample_does():
    network = Space(n_subsamples=6, adjust="none").fit(draw_stars(3, 60)[0]).network_
    assert network.edges["frequency"].mean() > 0.9


@pytest.mark.parametrize(("kind", "has_hubs"), [("uniform", False), ("ar2", False), ("hub", True)])
def test_significant_hubs_match_true_hubs(kind, has_hubs):
    draw = simulate(kind, 200, 400, seed=0)
    network = Space().fit(draw.data).network_
    assert set(network.standing_out()["name"]) == set(draw.hubs if has_hubs else ())
    assert ("none stands out" in "\n".join(summarize_network(network))) != has_hubs
    assert ("top hubs" in repr(network)) == has_hubs
