import cvxpy as cp
import numpy as np
import pytest
from dense_reference import (
    compute_concord_violation,
    compute_glasso_violation,
    compute_space_violation,
    evaluate_space_round,
    get_partial_correlations,
    to_unit_columns,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from unadjusted_estimators import Concord, GraphicalLasso, Neighborhood, Space

import parcornet
from parcornet import lasso
from parcornet.solvers import variables
from parcornet.solvers.descent import working_set


@pytest.mark.parametrize(
    ("weights", "alpha", "ridge"), [("degree", 0.6, 0), ("degree", 0.15, 0), ("equal", 0.5, 0.3), ("variance", 1.2, 0)]
)
def test_space(correlated, route, weights, alpha, ridge):
    def fit(rounds):
        return Space(alpha, weights=weights, rounds=rounds, ridge=ridge).fit(correlated)

    assert compute_space_violation(fit, correlated, alpha, weights, ridge) < 2e-6


@pytest.mark.slow
def test_space_on_ecoli(public_data, route):
    X = parcornet.read_table(public_data / "ecoli/expression.csv.gz")
    assert compute_space_violation(lambda rounds: Space(0.5, rounds=rounds).fit(X), X, 0.5) < 2e-6


@pytest.mark.parametrize("seed", range(8))
def test_space_with_near_duplicates_and_diverging_sigma(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(120, 1000))
    X[:, -3:] = X[:, :3] + 1e-3 * rng.normal(size=(120, 3))
    monkeypatch.setattr(variables, "MAX_DENSE", 0)
    before, last = (Space(0.73, rounds=rounds, max_iter=3000).fit(X) for rounds in (4 + seed, 5 + seed))
    assert evaluate_space_round(X, get_partial_correlations(last), before.sigma_, last.weights_, 0.73)[0] < 2e-6


def test_space_with_fixed_sigma_and_given_weights(correlated, route):
    sigma, w = np.random.default_rng(0).uniform(0.5, 4, (2, 90))
    model = Space(0.7, sigma=sigma, weights=w).fit(correlated)
    assert evaluate_space_round(correlated, get_partial_correlations(model), sigma, w / w.mean(), 0.7)[0] < 2e-6
    assert np.array_equal(model.sigma_, sigma)


def test_concord(correlated, route):
    assert compute_concord_violation(correlated, Concord(0.4).fit(correlated).precision_.toarray(), 0.4) < 2e-6


def test_concord_against_cvxpy(correlated):
    X = correlated.iloc[:, :12]
    K = cp.Variable((12, 12), symmetric=True)
    objective = (
        -cp.sum(cp.log(cp.diag(K))) + cp.sum_squares(to_unit_columns(X) @ K) / 2 + 0.3 * cp.norm1(cp.upper_tri(K))
    )
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    assert abs(Concord(0.3).fit(X).precision_.toarray() - K.value).max() < 1e-3


@pytest.mark.parametrize("rule", ["and", "or"])
def test_neighborhood_against_scikit_learn(correlated, route, rule):
    X, b = to_unit_columns(correlated), np.zeros((90, 90))
    for i in range(90):
        b[i] = (
            Lasso(0.08 / 60, fit_intercept=False, tol=1e-12, max_iter=10**5)
            .fit(X * (np.arange(90) != i), X[:, i])
            .coef_
        )
    model, agree = Neighborhood(0.08, rule=rule, tol=1e-9).fit(correlated), b * b.T > 0
    either = (b != 0) | (b.T != 0)
    assert np.array_equal(get_partial_correlations(model) != 0, agree if rule == "and" else either)
    assert abs(get_partial_correlations(model) - np.sign(b) * np.sqrt(abs(b * b.T)))[agree].max() < 1e-5
    one_sided = (b != 0) & (b.T == 0)
    assert rule == "and" or np.array_equal(np.sign(get_partial_correlations(model))[one_sided], np.sign(b)[one_sided])
    assert model.n_contradictions_ == (either & ~agree).sum() // 2 > 0


def build_ill_conditioned_data(name):
    rng = np.random.default_rng(0)
    if name == "noise":
        return rng.normal(size=(10, 120))
    if name == "one factor":
        return 0.99**0.5 * rng.normal(size=(100, 1)) + 0.1 * rng.normal(size=(100, 60))
    return np.tile(rng.normal(size=(50, 20)), 3)


@pytest.mark.parametrize(
    ("name", "alpha"), [("noise", 0.01), ("one factor", 0.1), ("one factor", 0.005), ("duplicates", 0.05)]
)
def test_glasso_on_ill_conditioned_data(name, alpha, route):
    X = build_ill_conditioned_data(name)
    K = GraphicalLasso(alpha).fit(X).precision_.toarray()
    assert np.linalg.eigvalsh(K)[0] > 0
    assert compute_glasso_violation(X, K, alpha) < 1e-4


@pytest.mark.parametrize("tol", [1e-1, 1e-3])
def test_glasso_gap_bounds_the_distance_from_the_minimum(correlated, tol):
    def compute_objective(model):
        K = model.precision_.toarray()
        return -np.linalg.slogdet(K)[1] + (np.corrcoef(correlated.T) * K).sum() + 0.2 * (abs(K).sum() - np.trace(K))

    approximate, exact = (GraphicalLasso(0.2, tol=each).fit(correlated) for each in (tol, 1e-12))
    assert 0 < compute_objective(approximate) - compute_objective(exact) <= approximate.violation_ <= tol


@pytest.mark.parametrize("kind", [Space, Concord])
def test_wide_nodes_give_the_same_answer(correlated, kind, monkeypatch):
    for X in (correlated, correlated.iloc[:, :40]):
        expected = get_partial_correlations(kind(0.5).fit(X))
        with monkeypatch.context() as patch:
            patch.setattr(working_set, "_find_wide_nodes", lambda counts, width: counts > 4)
            assert abs(get_partial_correlations(kind(0.5).fit(X)) - expected).max() < 1e-5


@pytest.mark.parametrize("kind", [Space, Neighborhood, Concord])
def test_many_tiles_and_partial_passes_lose_no_edge(kind, monkeypatch):
    rng = np.random.default_rng(3)
    X = parcornet.simulate("hub", 2300, 70, seed=3).data.to_numpy().copy()
    X[:, :200] += 2 * rng.normal(size=(70, 1))
    alphas = np.array([1.3, 1.1, 1.05, 0.9]) / (2 if kind is Neighborhood else 1)
    expected = kind().path(X, alphas)
    monkeypatch.setattr(variables, "MAX_DENSE", 0)
    for actual, reference in zip(kind().path(X, alphas), expected, strict=True):
        assert len(actual.edges) == len(reference.edges) > 100
        assert abs(actual.to_sparse()[0] - reference.to_sparse()[0]).max() < 1e-4


def test_reaching_max_iter_warns(correlated, unadjusted_estimator, monkeypatch):
    monkeypatch.setattr(variables, "MAX_DENSE", 0)
    with pytest.warns(ConvergenceWarning, match="has not converged.*tol is"):
        model = unadjusted_estimator(0.1, max_iter=2).fit(correlated)
        notes = model.network_.notes
    assert not model.converged_
    assert model.violation_ > model.tol
    assert "not converged" in notes[-1]


def test_lasso_against_cvxpy(correlated):
    X, y = correlated.iloc[:, 1:], correlated.iloc[:, 0].to_numpy()
    b, intercept = cp.Variable(89), cp.Variable()
    cp.Problem(cp.Minimize(cp.sum_squares(y - intercept - X.to_numpy() @ b) / 2 + 8 * cp.norm1(b))).solve(cp.CLARABEL)
    active, plain = lasso(X, y, 8), lasso(X, y, 8, method="shooting")
    for result in (active, plain):
        assert abs(result.coefficients - b.value).max() < 1e-4
        assert result.intercept == pytest.approx(intercept.value, abs=1e-4)
    assert list(active.coefficients.index) == list(X.columns)


def test_active_shooting_needs_fewer_updates_for_a_sparse_answer():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 500)) + rng.normal(size=(100, 1))
    y = X[:, :5].sum(axis=1) + rng.normal(size=100)
    assert 3 * lasso(X, y, 30).n_updates < lasso(X, y, 30, method="shooting").n_updates


# These cases stress descent, not the scan.
@pytest.mark.parametrize("route", ["dense", "tiled"], indirect=True)
@pytest.mark.parametrize(("name", "alpha"), [("noise", 0.01), ("one factor", 0.01), ("duplicates", 0.05)])
@pytest.mark.slow
def test_concord_on_ill_conditioned_data(name, alpha, route):
    X = build_ill_conditioned_data(name)
    assert compute_concord_violation(X, Concord(alpha).fit(X).precision_.toarray(), alpha) < 2e-6
