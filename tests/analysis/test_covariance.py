import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from scipy.stats import multivariate_normal
from sklearn.covariance import GraphicalLasso as ReferenceLasso
from sklearn.covariance import LedoitWolf

from parcornet import GraphicalLasso, InputError, Space, load, simulate

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


def draw_returns(n, p=100):
    """A market factor, a sparse network and heavy tails."""
    rng = default_rng(0)
    values = simulate("ar2", p, n, seed=0).data + rng.normal(size=(n, 1)) * rng.uniform(0.5, 1.5, p)
    return 0.001 + values * np.sqrt(8 / rng.chisquare(10, (n, 1))) * rng.uniform(0.005, 0.02, p)


@pytest.fixture(scope="module")
def returns():
    return draw_returns(1500)


@pytest.fixture(scope="module")
def model(returns):
    return GraphicalLasso().fit(returns[:500])


def test_unadjusted_fit_matches_scikit_learn():
    X = draw_returns(300, 10).to_numpy()
    model = GraphicalLasso(0.1, adjust="none", tol=1e-12).fit(X)
    standardized = (X - X.mean(axis=0)) / X.std(axis=0)
    reference = ReferenceLasso(0.1, tol=1e-9, enet_tol=1e-11, max_iter=1000).fit(standardized)
    np.testing.assert_allclose(
        model.covariance_ / np.outer(model.scale_, model.scale_), reference.covariance_, atol=1e-5
    )
    np.testing.assert_allclose(model.mahalanobis(X), reference.mahalanobis(standardized), rtol=1e-4)


@pytest.mark.parametrize("estimator", [Space, GraphicalLasso])
def test_means_and_scales_are_in_the_data_units(estimator, returns):
    X = np.exp(50 * returns[:200]).mask(default_rng(0).random((200, 100)) < 0.02)
    model = estimator().fit(X, covariates=default_rng(0).normal(size=200))
    np.testing.assert_allclose(model.mean_, X.mean())
    np.testing.assert_allclose(model.scale_, X.std(ddof=0))


@pytest.mark.parametrize(("n", "missing_fraction"), [(150, 0), (500, 0.2), (1500, 0)])
def test_portfolio_volatility_includes_the_market(returns, n, missing_fraction):
    X = returns[:n].mask(default_rng(0).random((n, 100)) < missing_fraction)
    covariance = GraphicalLasso().fit(X).covariance_
    assert np.sqrt(covariance.sum()) == pytest.approx(returns[:n].sum(axis=1).std(), rel=0.06)
    assert np.linalg.eigvalsh(covariance).min() > 0


def test_held_out_likelihood_exceeds_ledoit_wolf(model, returns):
    own, peer = (
        multivariate_normal(model.mean_, matrix).logpdf(returns[500:]).mean()
        for matrix in (model.covariance_, LedoitWolf().fit(returns[:500]).covariance_)
    )
    assert own > peer + 1


def test_covariance_follows_the_units(model, returns):
    units = np.geomspace(1e-3, 1e3, 100)
    rescaled = GraphicalLasso().fit(returns[:500] * units + 7).covariance_ / np.outer(units, units)
    np.testing.assert_allclose(rescaled, model.covariance_, rtol=1e-3)


def test_loaded_and_pickled_results_agree(model, returns, tmp_path):
    model.network_.save(tmp_path, report=False)
    loaded, shuffled = load(tmp_path), returns[500:503].iloc[:, ::-1].assign(note="text")
    covariance = loaded.compute_covariance().loc[returns.columns, returns.columns]
    np.testing.assert_allclose(covariance, pickle.loads(pickle.dumps(model)).covariance_, rtol=1e-9)
    np.testing.assert_allclose(loaded.compute_mahalanobis(shuffled), model.mahalanobis(returns[500:503].to_numpy()))


def test_mahalanobis_applies_the_named_transform_and_ignores_constants():
    logs = draw_returns(300, 8).assign(flat=1.0)
    expected = GraphicalLasso(skip="transform").fit(logs.drop(columns="flat")).mahalanobis(logs[:2])
    model = GraphicalLasso(transformation="log").fit(np.exp(logs))
    np.testing.assert_allclose(model.mahalanobis(np.exp(logs[:2])), expected, rtol=1e-6)
    assert not model.covariance_[-1].any()


def test_missing_value_gives_a_missing_distance(model, returns):
    X = returns[:2].copy()
    X.iloc[0, 0] = np.nan
    assert pd.isna(model.mahalanobis(X)).tolist() == [True, False]


def test_unusable_input_is_refused(model, returns):
    for call, message in [
        (lambda: model.mahalanobis(returns.to_numpy()[:, :5]), "5 columns"),
        (lambda: model.mahalanobis(returns.drop(columns="g7")), "'g7'"),
        (lambda: model.network_.around("g1").compute_covariance(), "whole network"),
        (lambda: GraphicalLasso().fit_covariance(returns.cov(), 1500).mahalanobis(returns), "means"),
        (lambda: GraphicalLasso().fit_prepared(Space().prepare(returns[:200])).covariance_, "prepared"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
