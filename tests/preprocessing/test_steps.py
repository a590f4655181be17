"""Transforms, covariates, missing values and screens."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from unadjusted_estimators import Space

import parcornet
from parcornet import (
    DataWarning,
    InputError,
    cox_regressions,
    cox_screen,
    evaluate,
    most_variable,
    simulate,
)


def test_covariates_are_regressed_out(hub):
    rng = np.random.default_rng(0)
    annotations = pd.DataFrame(
        {"batch": rng.integers(1, 4, 120), "age": rng.uniform(20, 80, 120), "sex": rng.choice(["f", "m"], 120)},
        hub.data.index,
    )
    design = pd.get_dummies(annotations, columns=["batch", "sex"]).to_numpy(float)
    X = hub.data + design @ rng.normal(size=(6, 200))
    residuals = X - design @ np.linalg.lstsq(design, X)[0]
    expected = Space().fit_covariance(residuals.cov(), 120 - 4)
    for model in (
        Space().fit(X, covariates=annotations.iloc[::-1]),
        Space().fit(X.join(annotations), covariates=list(annotations)),
    ):
        pd.testing.assert_frame_equal(model.network_.edges, expected.network_.edges, atol=1e-5)
        assert model.network_.run["data"]["degrees_of_freedom"] == 115
    with pytest.raises(InputError, match=r"lacks 1 sample.*'sample1'"):
        Space().fit(X, covariates=annotations.iloc[1:])


@pytest.mark.parametrize("fraction", [0.05, 0.2])
@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
@pytest.mark.slow
def test_imputation_keeps_the_fdr_and_beats_filling_in_means(fraction):
    scores = []
    for seed in range(6):
        draw = simulate("hub", 200, 400, seed=seed)
        X = draw.data.mask(np.random.default_rng(seed).uniform(size=(400, 200)) < fraction)
        scores.append([evaluate(Space(fdr=0.05).fit(table).network_, draw) for table in (X, X.fillna(X.mean()))])
    imputed, means = (pd.DataFrame(each).mean() for each in zip(*scores, strict=True))
    assert imputed["fdr"] <= 0.05
    assert imputed["error"] < means["error"]


def test_what_was_done_about_missing_values_is_reported(correlated):
    correlated.iloc[:40, 3] = correlated.iloc[5, 7] = correlated.iloc[-1] = np.nan
    with pytest.warns(DataWarning):
        network = Space().fit(correlated).network_
    assert [note.split(" (")[0] for note in network.notes] == [
        "Left out 1 sample with no values: 's59'.",
        "Left out 1 variable missing in most samples: 'v3'.",
        "Imputed 1 missing value",
    ]
    assert network.nodes["degree"][3] == 0


def test_most_variable(correlated):
    assert set(most_variable(correlated, 10)) == set(correlated.var().nlargest(10).index)


@pytest.fixture
def survival(correlated):
    rng = np.random.default_rng(0)
    time = np.ceil(3 * rng.exponential(np.exp(correlated["v0"] / 3)))
    return pd.DataFrame({"time": time, "event": rng.uniform(size=60) < 0.7}, correlated.index)


def test_cox_against_the_likelihood_maximised_numerically(correlated, survival):
    def compute_loss(beta, x):
        total, hazard = 0.0, np.exp(beta * x)
        for time in survival["time"][survival["event"]].unique():
            died, at_risk = (survival["time"] == time) & survival["event"], survival["time"] >= time
            died &= x.notna()
            total += (
                np.log(hazard[at_risk].sum() - np.arange(died.sum()) / max(died.sum(), 1) * hazard[died].sum()).sum()
                - beta * x[died].sum()
            )
        return total

    correlated.iloc[:5, 1] = np.nan
    results = cox_regressions(correlated, survival.iloc[::-1])
    for name in ("v0", "v1"):
        x = correlated[name]
        beta = optimize.minimize_scalar(compute_loss, (-0.1, 0.1), args=(x,)).x
        curvature = (compute_loss(beta + 1e-3, x) - 2 * compute_loss(beta, x) + compute_loss(beta - 1e-3, x)) / 1e-6
        assert results.loc[name, ["coefficient", "z"]].tolist() == pytest.approx(
            [beta, beta * curvature**0.5], rel=1e-4
        )
    assert set(cox_screen(correlated, survival, fdr=0.05)) == set(results.index[compute_bh_q_values(results) <= 0.05])


def compute_bh_q_values(results):
    return stats.false_discovery_control(results["p_value"])


def test_outcomes_are_never_joined_by_position(correlated, survival):
    with pytest.raises(InputError, match=r"lacks 60 samples.*'s0'"):
        cox_screen(correlated, survival.reset_index(drop=True), top=5)


def test_cox_on_the_breast_cancer_study(public_data):
    X = parcornet.read_table(public_data / "nki/expression.csv.gz")
    results = cox_regressions(X, parcornet.read_annotations(public_data / "nki/survival.csv"))
    assert np.allclose(results["p_value"], pd.read_csv(public_data / "nki/genes.csv.gz")["cox_p"], rtol=5e-4, atol=0)


@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_sparse_counts_of_few_samples_give_no_edges_from_shared_zeros():
    """Among thousands of pairs, some are non-zero in the same 4 of 20 samples by chance."""
    rng = np.random.default_rng(0)
    tables = [rng.poisson(np.exp(rng.normal(-1, 1, 600) + rng.normal(0, 0.3, (20, 1)))) for _ in range(5)]
    assert sum(parcornet.Space().fit(X).partial_correlation_.nnz // 2 for X in tables) <= 2
