"""Declared covariates, subjects and time."""

import numpy as np
import pandas as pd
import pytest
import realistic
from numpy.random import default_rng
from step_log import compute_jaccard, fit_edges, get_steps
from typer.testing import CliRunner

from parcornet import InputError, Space, compare, evaluate, load, simulate
from parcornet.cli import app
from parcornet.selection.resampling import Resampler

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.mark.parametrize("name", ["platelets", "batch", "x"])
def test_covariate_coding_depends_on_values_and_not_on_the_name(hub, name):
    for values, expected in [
        (default_rng(0).normal(250, 15, 120).round(), "numeric"),
        (np.arange(120) % 15, "15 categories"),
    ]:
        data = Space().prepare(hub.data.assign(**{name: values}), covariates=[name])
        assert get_steps(data)["covariates"]["details"]["covariates"] == {name: expected}


def draw_repeated_measures(between_sd):
    simulation = simulate("hub", 100, 400, seed=0)
    means = between_sd * simulate("hub", 100, 500, seed=0).data.to_numpy()[400:]
    X = (simulation.data + np.repeat(means, 4, axis=0)).assign(who=np.repeat([f"p{k}" for k in range(100)], 4))
    return X.sample(frac=1, random_state=0), simulation


@pytest.mark.parametrize("between_sd", [0.6, 3.0])
def test_subjects_by_column_name_or_by_series(between_sd):
    X, simulation = draw_repeated_measures(between_sd)
    network = Space().fit(X, subjects="who").network_
    pd.testing.assert_frame_equal(
        Space().fit(X.drop(columns="who"), subjects=X["who"][::-1]).network_.edges, network.edges
    )
    scores = evaluate(network, simulation)
    assert network.run["data"]["degrees_of_freedom"] == (99 if between_sd > 1 else 399)
    assert scores["precision"] > 0.88
    assert scores["recall"] > 0.4


def test_detected_subjects_lower_the_sample_size_and_change_no_value():
    X = pd.DataFrame(realistic.draw_replicates(default_rng(0), 100, 4, 10), np.repeat(np.arange(100), 4))
    data = Space(skip="transform").prepare(X)
    np.testing.assert_array_equal(data.values, X)
    assert data.effective_sample_size == pytest.approx(400 / (1 + 3 * 0.8**2), rel=0.1)


def test_balanced_covariate_costs_no_degrees_of_freedom_between_subjects():
    X = pd.DataFrame(realistic.draw_replicates(default_rng(0), 30, 25, 10))
    X = X.assign(subject=np.repeat(np.arange(30), 25), visit=np.tile([f"visit{k}" for k in range(25)], 30))
    assert Space().prepare(X, covariates="visit", subjects="subject").effective_sample_size == 30


def test_resampling_keeps_a_subjects_rows_together(hub, monkeypatch):
    subsets, original = [], Resampler.get_rows
    monkeypatch.setattr(Resampler, "get_rows", lambda *args: subsets.append(original(*args)) or subsets[-1])
    Space(n_subsamples=3).fit(hub.data, subjects=np.arange(120) % 40)
    assert [set(np.bincount(rows % 40)) for rows in subsets] == [{0, 3}] * 13  # And 10 for case dropping.


def draw_series(coefficient, n=400, p=12):
    simulation = simulate("ar2", p, n, seed=0)
    return pd.DataFrame(realistic.apply_autoregression(simulation.data, coefficient), columns=simulation.data.columns)


@pytest.mark.parametrize("coefficient", [0.25, 0.7, 1.0])
def test_time_recovers_the_network_of_the_innovations_in_any_row_order(coefficient):
    X, dates = draw_series(coefficient), pd.date_range("2020-01-01", periods=400)
    expected = fit_edges(X, time=np.arange(400))
    assert "serial" in get_steps(Space().prepare(X, time=np.arange(400)))
    assert compute_jaccard(expected, fit_edges(draw_series(0))) > 0.9
    order = default_rng(0).permutation(400)
    for table, time in [
        (X.assign(day=dates), "day"),
        (X.assign(day=dates.strftime("%Y-%m-%d")), "day"),
        (X, pd.Series(np.arange(400.0))),
        (X.set_axis(dates), None),
        (X.set_axis(dates.strftime("%Y-%m-%d")), None),
    ]:
        assert fit_edges(table.iloc[order], time=time) == pytest.approx(expected)


def test_time_leaves_independent_rows_unchanged():
    X = draw_series(0)
    np.testing.assert_array_equal(Space().prepare(X, time=np.arange(400)).values, X)


def test_skip_and_adjust_override_a_date_index():
    X = draw_series(0.7).set_axis(pd.date_range("2020-01-01", periods=400))
    for settings in ({"skip": "serial"}, {"adjust": "none"}):
        assert "serial" not in get_steps(Space(**settings).prepare(X))


def test_each_subject_is_its_own_series():
    rng = default_rng(0)
    X = pd.DataFrame(np.vstack([realistic.apply_autoregression(rng.normal(size=(60, 15)), 0.8) for _ in range(8)]))
    X = X.assign(who=np.repeat(np.arange(8), 60), day=np.tile(np.arange(60), 8)).sample(frac=1, random_state=0)
    assert len(fit_edges(X.drop(columns="day"), subjects="who")) > 3
    assert len(fit_edges(X, subjects="who", time="day")) <= 1


def test_comparison_of_time_series_finds_no_difference():
    rng = default_rng(0)
    X = pd.DataFrame(np.vstack([realistic.apply_autoregression(rng.normal(size=(200, 15)), 0.8) for _ in range(2)]))
    X = X.assign(arm=np.repeat(["a", "b"], 200), day=np.tile(np.arange(200), 2)).sample(frac=1, random_state=0)
    result = compare(X, "arm", time="day")
    assert "serial" in get_steps(result)
    assert result.edges.empty


def test_command_takes_time(tmp_path):
    X = draw_series(0.25).assign(week=np.arange(400)).sample(frac=1, random_state=0)
    X.to_csv(tmp_path / "data.csv", index=False)
    command = f"fit {tmp_path}/data.csv -o {tmp_path}/out --time week --no-report"
    assert CliRunner().invoke(app, command.split()).exit_code == 0
    pd.testing.assert_frame_equal(load(tmp_path / "out").edges, Space().fit(X, time="week").network_.edges, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"subjects": "who"}, "subjects names 'who'"),
        ({"subjects": [1, 2]}, "each of the 120 samples"),
        ({"subjects": [None, *range(119)]}, "missing for 1 sample: 'sample1'"),
        ({"subjects": [*"ab" * 59, "a", np.nan]}, "missing for 1 sample: 'sample120'"),
        ({"time": "when"}, "time names 'when'"),
        ({"time": [*range(119), np.nan]}, "time is missing for 1 sample: 'sample120'"),
        ({"time": [*range(119), 7]}, "'7' occurs more than once.*'sample120'. Give subjects"),
        ({"time": ["01/02/2024"] * 120}, "ISO dates.*'01/02/2024'"),
    ],
)
def test_invalid_labels_are_rejected(hub, arguments, message):
    with pytest.raises(InputError, match=message):
        Space().fit(hub.data, **arguments)
