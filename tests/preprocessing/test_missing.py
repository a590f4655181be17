"""Missing-value codes and detection limits."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from step_log import fit_edges, get_steps

from parcornet import Space, simulate

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.mark.parametrize(
    ("low", "high", "value", "is_code"),
    [(1, 5, 9, True), (1, 5, -1, True), (0, 4, -9, True), (0, 4, 998, True), (0, 4, -1, False), (0, 8, 9, False)],
)
def test_code_must_be_isolated_from_the_scale(low, high, value, is_code):
    X = default_rng(0).integers(low, high + 1, (200, 8))
    X[:10, :3] = value
    assert ("missing-codes" in get_steps(Space().prepare(X))) == is_code


def test_999_among_counts_is_missing_only_if_declared():
    rng = default_rng(0)
    X = rng.poisson(np.exp(rng.normal(5, 1.5, 300) + 0.5 * rng.normal(size=(60, 300))))
    X[:5, :20] = 999
    assert "missing-codes" not in get_steps(Space().prepare(X))
    expected = fit_edges(np.where(X == 999, np.nan, X), {"alpha": 0.9})
    assert len(expected) > 0
    assert fit_edges(X, {"alpha": 0.9, "missing_codes": [999]}) == expected


def test_censored_values_are_filled_and_random_ones_imputed(hub):
    X = np.exp(hub.data)
    at_random, censored = (Space().prepare(X.mask(mask)) for mask in (default_rng(0).random(X.shape) < 0.2, X < 0.4))
    assert get_steps(at_random).keys() & {"impute", "detection-limit"} == {"impute"}
    assert get_steps(censored).keys() & {"impute", "detection-limit"} == {"detection-limit"}


@pytest.mark.parametrize("seed", range(3))
def test_each_variable_gets_its_own_side(seed):
    X = simulate("ar2", p=12, n=600, seed=seed).data * 10 + 100
    incomplete = X.assign(g4=X["g4"].where(X["g4"] > 97), g7=X["g7"].where(X["g7"] < 105))
    incomplete[["g10", "g11"]] = X[["g10", "g11"]].mask(default_rng(seed).random((600, 2)) < 0.05)
    details, pair = get_steps(Space().prepare(incomplete))["detection-limit"]["details"], frozenset(["g10", "g11"])
    assert (details["left_censored"], details["right_censored"]) == (["g4"], ["g7"])
    assert fit_edges(incomplete)[pair] == pytest.approx(fit_edges(X)[pair], abs=0.07)


def test_missing_replicates_of_one_subject_are_not_censored():
    rng = default_rng(0)
    subjects = np.exp(rng.normal(size=(40, 1)) + rng.normal(size=(40, 30)))
    X = pd.DataFrame(np.repeat(subjects, 15, axis=0) * rng.lognormal(0, 0.1, (600, 30)))
    X = X.mask(np.repeat(rng.random((40, 30)) < 0.05, 15, axis=0))
    details = get_steps(Space().prepare(X)).get("detection-limit", {"details": {"n_values": 0}})["details"]
    assert details["n_values"] < 0.1 * X.isna().sum().sum()


def test_imputation_in_a_tall_table_keeps_weak_partial_correlations():
    rng = default_rng(0)
    X = rng.normal(size=(3000, 1)) + rng.normal(size=(3000, 12))
    expected, actual = (fit_edges(table) for table in (X, np.where(rng.random(X.shape) < 0.15, np.nan, X)))
    assert len(actual) > 0.8 * len(expected)
    assert np.mean([value / expected[pair] for pair, value in actual.items()]) == pytest.approx(1, abs=0.15)


def test_one_value_missing_at_random_is_not_censored():
    for seed in range(40):
        X = np.exp(simulate("hub", 200, 120, seed=seed).data.iloc[:, :40])
        X.iloc[0, 0] = np.nan
        assert "detection-limit" not in {step["name"] for step in Space().prepare(X).steps}
