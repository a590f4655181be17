"""Properties of the default result: what must not change it, and what may change it only slightly."""

import dataclasses
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import realistic
import scipy.sparse
from numpy.random import default_rng
from step_log import compute_jaccard, fit_edges, get_steps
from typer.testing import CliRunner

from parcornet import InputError, Space, load, simulate, transform
from parcornet.cli import app
from parcornet.preprocessing import pipeline
from parcornet.preprocessing.config import AUTOMATIC_STEPS
from parcornet.preprocessing.thresholds import Thresholds

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
NUISANCES = ["three factors", "noisy samples", "dilution", "counts", "lowest 30% blank"]


def draw_table(nuisance, p=100, seed=0):
    simulation = simulate("hub", p, 900 if nuisance == "single cells" else 250, seed=seed)
    return realistic.apply_nuisance(nuisance, simulation, default_rng(seed))


def assert_same_edges(expected, actual, tolerance=1e-4):
    assert len(expected) > 0
    assert actual == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_row_and_column_order_do_not_matter(nuisance):
    X, rng = draw_table(nuisance, 400), default_rng(1)
    expected = fit_edges(X)
    by_total = X.iloc[np.argsort(X.sum(axis=1))]
    for permuted in (X.iloc[rng.permutation(250), rng.permutation(400)], by_total, X.sort_values(["g1", "g2"])):
        assert_same_edges(expected, fit_edges(permuted))


@pytest.mark.parametrize("nuisance", ["three factors", "serial", "noisy samples", "dilution", "lowest 30% blank"])
@pytest.mark.slow
def test_units_and_thread_count_do_not_matter(nuisance):
    X = draw_table(nuisance, 700)
    expected = fit_edges(X, {"n_jobs": 1})
    assert fit_edges(X, {"n_jobs": 3}) == expected
    assert_same_edges(expected, fit_edges(X * 10.0 ** default_rng(0).uniform(-6, 6, 700)))


@pytest.mark.parametrize("transformation", ["log", "log-cpm", "rank"])
def test_copy_of_a_frame_gives_the_same_result(transformation):
    X = transform(draw_table("single cells"), transformation)
    assert_same_edges(fit_edges(X), fit_edges(X.copy()), tolerance=0)


@pytest.mark.parametrize("nuisance", ["log-normal", "counts"])
def test_rounding_noise_does_not_break_ties(nuisance):
    X = draw_table(nuisance).round(1)
    assert_same_edges(fit_edges(X), fit_edges(X * (1 + 1e-12 * default_rng(0).normal(size=X.shape))))


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_one_sample_more_or_less_changes_little(nuisance):
    X = draw_table(nuisance, 200)
    expected = fit_edges(X)
    for row in default_rng(0).choice(250, 2):
        assert compute_jaccard(expected, fit_edges(X.drop(X.index[row]))) > 0.85
        assert compute_jaccard(expected, fit_edges(pd.concat([X, X.iloc[[row]]], ignore_index=True))) > 0.85


def test_values_change_continuously_as_a_factor_grows():
    rng = default_rng(0)
    noise, factor = rng.normal(size=(120, 200)), realistic.draw_factors(rng, 120, 200, 1, 1)
    datasets = [Space().prepare(noise + size * factor) for size in np.linspace(0, 0.5, 51)]
    correlations = np.array([np.corrcoef(data.values.T) for data in datasets])
    assert (datasets[0].factors, datasets[-1].factors.shape[1]) == (None, 1)
    assert abs(np.diff(correlations, axis=0)).max() < 0.06


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("transformation", [None, "log", "log-cpm", "clr", "rank"])
@pytest.mark.slow
def test_sparse_and_dense_tables_give_the_same_result(transformation, has_missing):
    X = draw_table("single cells", 200).to_numpy(float)
    X = realistic.draw_counts(
        default_rng(0), realistic.draw_factors(default_rng(1), 900, 200, 2, 1.5), np.log(X + 0.01), 0
    )
    X = realistic.replace_values(X, default_rng(2).random(X.shape) < 0.02 * has_missing, np.nan)
    model = Space(n_edges=30, transformation=transformation)
    expected, actual = (model.fit(table).network_ for table in (X, scipy.sparse.csr_array(X)))
    assert "factors" in get_steps(expected)
    pd.testing.assert_frame_equal(expected.edges, actual.edges, atol=1e-5)


@pytest.mark.slow
def test_tall_sparse_table_is_never_densified():
    n, p, rng = 30_000, 800, default_rng(0)
    depths, cell_types = realistic.draw_row_scales(rng, n, 0.5), np.arange(n) % 2
    means = np.exp(rng.normal(-4.5, 1, p) + 1.5 * rng.normal(size=(2, p)))
    blocks = (rng.poisson(means[cell_types[k : k + 2000]] * depths[k : k + 2000]) for k in range(0, n, 2000))
    X = scipy.sparse.vstack([scipy.sparse.csr_array(block) for block in blocks], "csr", float)
    tracemalloc.start()
    network = Space(n_jobs=1).fit(X, subjects=np.arange(n) % 7).network_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {"depth", "transform", "subjects"} <= get_steps(network).keys()
    assert peak < 0.75 * 8 * n * p


@pytest.mark.parametrize("seed", range(60))
def test_degenerate_tables_are_fitted_or_rejected(seed):
    rng = default_rng(seed)
    n, p = rng.choice([4, 5, 9, 30, 140]), rng.choice([2, 3, 7, 64, 129])
    X = rng.normal(size=(n, p)) + rng.choice([0, 3]) * rng.normal(size=(n, 1))
    X = [X, np.exp(X), rng.poisson(np.exp(X - 2)), X > 1, X.cumsum(axis=0)][seed % 5].astype(float)
    for column in rng.choice(p, p // 3, replace=False):
        other = X[:, rng.integers(p)]
        X[:, column] = [other, -other, np.full(n, 0.3), np.eye(n)[0], 1e9 + other, np.full(n, np.nan)][rng.integers(6)]
    X[rng.random(X.shape) < rng.choice([0, 0.05])] = np.nan
    try:
        network = Space().fit(X).network_
    except InputError as error:
        assert "needs 2 variables that vary" in str(error) or "only" in str(error).lower()
    else:
        assert (network.edges["partial_correlation"].abs() <= 1).all()
        assert len(network.nodes) == p


def test_command_matches_python(tmp_path):
    X = draw_table("log-normal").assign(who=np.arange(250) // 2)
    X.iloc[:3, :4] = 12345
    X.to_csv(tmp_path / "data.csv", index=False)
    options = "--subjects who --missing-codes 12345,-7 --skip ties --skip Factors --no-report"
    assert CliRunner().invoke(app, f"fit {tmp_path}/data.csv -o {tmp_path}/out {options}".split()).exit_code == 0
    model, saved = Space(missing_codes=[12345, -7], skip=["ties", "factors"]), load(tmp_path / "out")
    assert [step["name"] for step in saved.run["steps"]] == ["missing-codes", "transform", "impute", "subjects"]
    pd.testing.assert_frame_equal(saved.edges, model.fit(X, subjects="who").network_.edges, atol=1e-6)


def test_every_automatic_step_and_threshold_is_documented(pytestconfig):
    page = (pytestconfig.rootpath / "docs/adjusting.md").read_text(encoding="utf-8")
    assert {step.name for step in pipeline.STEPS} == {None, *AUTOMATIC_STEPS}
    assert [name for name in AUTOMATIC_STEPS if f"| `{name}` |" not in page] == []
    fields = dataclasses.fields(Thresholds)
    assert [field.name for field in fields if f"| `{field.name}` | {field.default:g} |" not in page] == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"adjust": "yes"}, "'auto', 'none'"), ({"skip": ["factor"]}, "'factors'"), ({"missing_codes": ["x"]}, "numbers")],
)
def test_invalid_settings_are_rejected(hub, settings, message):
    with pytest.raises(InputError, match=message):
        Space(**settings).fit(hub.data)
