"""Latent factors and duplicates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import realistic
from numpy.random import default_rng
from planted import simulate_regulators
from step_log import fit_edges, get_steps
from typer.testing import CliRunner

from parcornet import Prior, Space, load, read_table
from parcornet.cli import app
from parcornet.preprocessing import spectrum

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.mark.parametrize("factor_size", [0, 0.5])
def test_measured_regulator_is_not_shrunk(factor_size):
    X = default_rng(0).normal(size=(250, 600))
    X[:, 1:81] = 0.65 * X[:, :1] + 0.76 * X[:, 1:81]
    network = Space().fit(X + realistic.draw_factors(default_rng(1), 250, 600, 2, factor_size)).network_
    assert network.factors.shape[1] == (2 if factor_size else 0)
    assert network.nodes["degree"][0] >= max(75, 0.9 * len(network.edges))


def test_factors_are_reported_and_saved(hub, tmp_path):
    batch, loadings = np.arange(120) % 2, default_rng(0).normal(size=200)
    X = (hub.data + 2 * np.outer(batch, loadings)).assign(site=np.where(batch, "a", "b"), sex=["f", "f", "m", "m"] * 30)
    X.to_csv(tmp_path / "data.csv")
    output = CliRunner().invoke(app, ["fit", str(tmp_path / "data.csv"), "-o", str(tmp_path / "out")]).output
    network = load(tmp_path / "out")
    (factor,) = get_steps(network)["factors"]["details"]["factors"]
    expected = X.iloc[:, :200].corrwith(pd.Series(batch, X.index))
    assert abs(network.factors["factor_1"].corr(expected)) > 0.98
    assert factor["share"] == pytest.approx(expected.pow(2).mean(), abs=0.02)
    assert set(factor["variables"]) <= set(expected.abs().nlargest(20).index)
    assert network.associations.query("kind == 'factor'")["annotation"].tolist() == ["site"]
    assert output.index("1 broad factor") < output.index("Method:") < output.index("follows site")


def test_factors_of_a_tall_table_are_not_shrunk():
    rng = default_rng(0)
    X = rng.normal(size=(2000, 60)) + realistic.draw_factors(rng, 2000, 60, 5, 1.3)
    np.testing.assert_array_equal(Space().prepare(X).values, X)


@pytest.mark.parametrize(("shape", "max_exact_size"), [((60, 300), 100), ((300, 60), 100), ((200, 300), 100)])
def test_spectrum_matches_the_singular_value_decomposition(shape, max_exact_size, monkeypatch):
    monkeypatch.setattr(spectrum, "_MAX_EXACT_SIZE", max_exact_size)
    rng = default_rng(0)
    X = rng.normal(size=shape) + realistic.draw_factors(rng, *shape, 3, 1)
    directions, singular_values, _ = np.linalg.svd(X, full_matrices=False)
    actual = spectrum.compute_spectrum(X, 3)
    np.testing.assert_allclose(actual.eigenvalues, singular_values[:3] ** 2 / len(X), rtol=1e-6)
    np.testing.assert_allclose(abs(np.vecdot(actual.directions.T, directions.T[:3])), 1, rtol=1e-6)


def test_duplicate_changes_no_edge_and_stays_if_an_edge_requires_it():
    X = read_table(Path(__file__).parent / "cases/duplicate_variable.csv")
    assert fit_edges(X.iloc[:, ::-1]) == pytest.approx(fit_edges(X.iloc[:, -2::-1]))
    required = ("roi04_again", "roi08")
    assert frozenset(required) in fit_edges(X, {"prior": Prior(required=[required])})


def test_near_duplicates_are_found_among_many_variables():
    X = default_rng(0).normal(size=(300, 8000))
    X[:, -50:] = X[:, :50] * np.resize([3, -1], 50) + 0.08 * default_rng(1).normal(size=(300, 50))
    X[:, -51] = X[:, 50] + 0.3 * X[:, -51]
    (step,) = Space().prepare(X).steps
    assert step["details"]["fitted_as"] == {f"x{7950 + k}": f"x{k}" for k in range(50)}


def test_regulators_keep_replicate_arrays_and_duplicate_targets():
    X, regulators, _ = simulate_regulators(n=80, n_targets=100)
    X = X.assign(operon_mate=X["t0"]).iloc[np.repeat(np.arange(80), 3)]
    data = Space(prior=Prior(regulators=regulators)).prepare(X + 0.05 * default_rng(0).normal(size=X.shape))
    assert data.values.shape == X.shape
    assert data.effective_sample_size < 100
