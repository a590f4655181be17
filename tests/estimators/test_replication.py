"""Replication of a network in a second table."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import simulate_cohorts, simulate_modules, simulate_regulators
from scipy import stats
from typer.testing import CliRunner

from parcornet import DataWarning, InputError, Prior, Space, assess_replication, load, plots, simulate
from parcornet.analysis.preservation import compute_preservation
from parcornet.cli import app
from parcornet.solvers.inner_products import InnerProducts

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture(scope="module")
def cohorts():
    """Return a network, a second table from the same population, and the replication."""
    X = simulate("hub", p=200, n=500, seed=0).data
    network = Space().fit(X[:250]).network_
    return network, X[250:], assess_replication(network, X[250:])


def test_edges_of_a_tall_table_match_least_squares():
    X = simulate("ar2", p=12, n=600).data
    edges = assess_replication(Space(adjust="none").fit(X[:400]).network_, second := X[400:]).edges
    assert len(edges) > 10
    for edge in edges.itertuples():
        design = second.drop(columns=[edge.source, edge.target]).assign(intercept=1.0).to_numpy()
        pair = second[[edge.source, edge.target]].to_numpy()
        r, df = np.corrcoef((pair - design @ np.linalg.lstsq(design, pair)[0]).T)[0, 1], len(second) - 12
        assert edge.replication_partial_correlation == pytest.approx(r)
        t = np.sign(edge.partial_correlation) * r * np.sqrt(df / (1 - r**2))
        assert edge.p_value == pytest.approx(stats.t.sf(t, df))
    assert np.allclose(edges["q_value"], stats.false_discovery_control(edges["p_value"]))


def test_true_findings_replicate_and_hub_correlation_matches_a_second_fit(cohorts):
    network, second, result = cohorts
    assert result.edges[["source", "target"]].equals(network.edges[["source", "target"]])
    assert (result.edges["q_value"] <= 0.05).mean() > 0.85
    assert (result.modules["q_value"] <= 0.05).mean() > 0.85
    expected = stats.spearmanr(network.nodes["hub_score"], Space().fit(second).network_.nodes["hub_score"])
    assert result.hub_correlation == pytest.approx(expected.statistic)


def test_shuffled_names_replicate_at_most_at_the_nominal_rate(cohorts):
    network, second, _ = cohorts
    tables = (second.set_axis(np.random.default_rng(seed).permutation(second.columns), axis=1) for seed in range(4))
    results = [assess_replication(network, table) for table in tables]
    for name in ("edges", "modules"):
        tests = pd.concat([getattr(result, name) for result in results])
        assert (tests["q_value"] <= 0.05).mean() < 0.05
        assert 0.4 < tests["p_value"].mean() < 0.6


def test_reversed_edges_do_not_replicate(cohorts):
    network, second, _ = cohorts
    edges = assess_replication(network, second.assign(g1=-second["g1"])).edges
    reversed_edges = edges[(edges[["source", "target"]] == "g1").any(axis=1)]
    assert len(reversed_edges) > 5
    assert (reversed_edges["q_value"] > 0.05).all()


def test_indirect_links_do_not_replicate():
    X, _, _ = simulate_regulators(n=500, n_targets=200, effect=1.0)
    network = Space().fit(X[:250]).network_
    siblings = network.edges.query("target == 'tf0'")["source"].head(12)
    pairs = pd.DataFrame(combinations(siblings, 2), columns=["source", "target"]).iloc[::2]
    marginal = pairs.assign(partial_correlation=[X[:250][a].corr(X[:250][b]) for a, b in pairs.to_numpy()])
    assert marginal["partial_correlation"].abs().min() > 0.3
    assert (assess_replication(replace(network, edges=marginal), X[250:]).edges["q_value"] <= 0.05).mean() < 0.1


@pytest.mark.parametrize("is_aligned", [False, True])
def test_destroyed_modules_are_not_preserved_under_a_shared_factor(is_aligned):
    first, second, truth = simulate_cohorts(module_count=10, noise_count=400, is_aligned=is_aligned)
    network = Space().fit(first).network_
    modules = assess_replication(network, second).modules.query("size >= 8")
    is_preserved = truth["is_preserved"].groupby(network.nodes["module"].to_numpy()).mean()[modules["number"]] > 0.5
    assert 4 <= is_preserved.sum() <= len(modules) - 4
    assert (modules["q_value"] <= 0.05).tolist() == is_preserved.tolist()


def test_modules_of_a_tall_table_are_tested_on_partial_correlations():
    first, second = (simulate_modules(n=1000, seed=seed)[0] for seed in range(2))
    network = Space(adjust="none").fit(first).network_
    modules = assess_replication(network, second).modules
    precision, members = np.linalg.inv(second.corr()), np.flatnonzero(network.nodes["module"] == 1)
    squares = (precision**2 / np.outer(precision.diagonal(), precision.diagonal()))[np.ix_(members, members)]
    assert modules["density"][0] == pytest.approx(squares[np.triu_indices(len(members), 1)].mean())
    assert (modules["q_value"][:3] <= 0.05).all()


def test_preservation_matches_enumeration_of_all_sets(correlated):
    S = correlated.iloc[:, :12].corr().to_numpy()
    null = np.array([np.square(S[np.ix_(k, k)][np.triu_indices(4, 1)]).mean() for k in combinations(range(12), 4)])
    tests, _ = compute_preservation(
        InnerProducts(60, None, S), [np.arange(4), np.arange(1), np.arange(12)], np.arange(12), 0
    )
    assert tests["density"][0] == pytest.approx(null[0])
    assert tests["z_score"][0] == pytest.approx((null[0] - null.mean()) / null.std(), abs=0.15)
    assert tests["p_value"][0] == pytest.approx((null >= null[0]).mean(), abs=0.05)
    assert np.isnan(tests["q_value"][1:]).all()


def test_absent_variables_are_not_tested(cohorts):
    network, second, _ = cohorts
    absent = network.names[network.nodes["module"] == 1]
    result = assess_replication(network, second.drop(columns=absent).assign(extra=np.arange(len(second)) % 7))
    assert result.edges["q_value"].isna().equals(result.edges[["source", "target"]].isin(list(absent)).any(axis=1))
    assert result.modules["q_value"].isna().tolist() == [True] + [False] * (len(result.modules) - 1)
    with pytest.warns(DataWarning, match="Only 60 of the network's 200"):
        assess_replication(network, second.iloc[:, :60])


def test_variables_are_matched_by_an_annotation_whatever_their_order_and_units(cohorts):
    network, second, expected = cohorts
    identifiers = pd.Series([f"ENSG{k:011}" for k in range(200)], second.columns, name="ensembl")
    renamed = (3 * second + 1).rename(columns=identifiers + ".4").iloc[:, ::-1]
    result = assess_replication(network.annotate(identifiers), renamed)
    assert (result.run["node_key"], result.run["table_key"]) == ("ensembl", "name")
    assert np.allclose(result.edges["p_value"], expected.edges["p_value"])
    assert np.allclose(result.modules["q_value"], expected.modules["q_value"])


def test_regulators_are_inherited():
    X, names, _ = simulate_regulators(n=500)
    result = assess_replication(Space(prior=Prior(regulators=names)).fit(X[:250]).network_, X[250:].drop(columns="tf3"))
    assert result.run["settings"]["prior"]["regulators"] == names
    assert (result.edges["q_value"].dropna() <= 0.05).mean() > 0.9


def test_empty_network_is_saved_and_plotted(tmp_path):
    first, second = np.random.default_rng(0).normal(size=(2, 60, 30))
    assess_replication(Space().fit(first).network_, second).save(tmp_path)
    result = load(tmp_path)
    assert result.edges.empty and result.modules.empty
    assert plots.replication(result).texts[0].get_text() == "No edge could be tested"
    assert plots.preservation(result).texts[0].get_text() == "No module could be tested"


@pytest.mark.parametrize("name", ["saved-by-0.1.0", "saved/format-2-factors"])
def test_results_of_earlier_releases_are_replicated(name):
    network = load(Path(__file__).parents[1] / "io" / name)
    signs = np.sign(network.to_sparse()[0].toarray())
    covariance = np.linalg.inv(np.diag(1 + abs(signs).sum(axis=1)) - signs)
    values = np.random.default_rng(0).multivariate_normal(np.zeros(len(signs)), covariance, 2000)
    result = assess_replication(network, pd.DataFrame(np.exp(values), columns=network.names))
    assert (result.edges["q_value"] <= 0.05).mean() > 0.95
    assert result.modules["z_score"].median() > 2
    assert result.hub_correlation > 0.3


def test_invalid_arguments_raise(cohorts):
    network, second, result = cohorts
    for arguments, message in (
        ((Space(), second), "network must be a Network"),
        ((result, second), "not Replication"),
        ((network, second, "space"), "estimator must be"),
        ((network, second.add_prefix("x")), "shares 0"),
    ):
        with pytest.raises(InputError, match=message):
            assess_replication(*arguments)
    with pytest.raises(InputError, match="match_by names 'symbol'"):
        assess_replication(network, second, match_by="symbol")
    with pytest.raises(InputError, match="assess_replication"):
        plots.replication(network)


def test_command_matches_probes_by_annotation_and_agrees_with_python(cohorts, tmp_path, monkeypatch):
    network, second, expected = cohorts
    monkeypatch.chdir(tmp_path)
    network.save("first", report=False)
    weak_probe = 0.1 * np.random.default_rng(0).normal(size=len(second))
    probes = pd.concat([pd.Series(weak_probe, second.index, name="weak"), second.add_suffix("_at")], axis=1)
    probes.to_csv("second.csv")
    pd.DataFrame({"probe": probes.columns, "symbol": ["g1", *second]}).to_csv("probes.csv", index=False)

    def run_command(arguments):
        return CliRunner().invoke(app, arguments.split())

    output = run_command("replicate first second.csv --annotations probes.csv -o out").output
    assert "the table's annotation 'symbol'" in output and "Wrote edges.csv" in output
    result = load("out")
    assert result.nodes.set_index("name").loc["g1", "replication_name"] == "g1_at"
    pd.testing.assert_frame_equal(result.edges, expected.edges)
    pd.testing.assert_frame_equal(result.modules, expected.modules)
    assert result.hub_correlation == pytest.approx(expected.hub_correlation)
    assert sum(len(points.get_offsets()) for points in plots.replication(result).collections) == len(result.edges)
    assert run_command("report out").exit_code == 0
    for arguments, message in (
        ("replicate first second.csv -o first", "would replace the network"),
        ("replicate out second.csv -o other", "holds a replication"),
        ("replicate first second.csv -o other", "shares 0"),
        ("replicate first second.csv -o other --top-variable 5", "no screen"),
        ("evaluate out first/edges.csv", "holds a replication"),
    ):
        failure = run_command(arguments)
        assert failure.exit_code == 2 and message in failure.output
    assert not Path("other").exists()
