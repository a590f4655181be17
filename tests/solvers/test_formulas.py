"""Formulas that the optimality tests do not constrain."""

import numpy as np
import pytest
from dense_reference import get_partial_correlations, to_unit_columns
from scipy.stats import norm, poisson
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet
from unadjusted_estimators import Neighborhood

from parcornet import lasso
from parcornet.solvers import tails


@pytest.mark.parametrize("ridge", [0, 0.3])
def test_or_rule_averages_both_regressions(correlated, route, ridge):
    X, b, alpha = to_unit_columns(correlated), np.zeros((90, 90)), 0.15
    reference = ElasticNet((alpha + ridge) / 60, l1_ratio=alpha / (alpha + ridge), fit_intercept=False, tol=1e-10)
    for i in range(90):
        b[i] = reference.set_params(max_iter=10**5).fit(X * (np.arange(90) != i), X[:, i]).coef_
    lengths = np.linalg.norm(X - X @ b.T, axis=0)
    one_sided = b * lengths / lengths[:, None]
    expected = np.where(b * b.T > 0, np.sign(b) * np.sqrt(abs(b * b.T)), (one_sided + one_sided.T) / 2)
    model = Neighborhood(alpha, rule="or", ridge=ridge, tol=1e-9, adjust="none").fit(correlated)
    assert abs(get_partial_correlations(model) - expected).max() < 1e-5


# The penalties' derivatives at b, from Fan and Li (2001) with a = 3.7 and Zhang (2010) with gamma = 3.
DERIVATIVES = {
    "scad": lambda b, alpha: alpha if b <= alpha else max(3.7 * alpha - b, 0) / 2.7,
    "mcp": lambda b, alpha: max(alpha - b / 3, 0),
    "adaptive": lambda b, alpha: alpha * alpha / (alpha + b),
}


@pytest.mark.parametrize("penalty", DERIVATIVES)
@pytest.mark.parametrize("alpha", [0.1, 0.2, 0.4])
def test_isolated_pair_shrinks_by_penalty_derivative(penalty, alpha):
    b = 0.6 - alpha
    for _ in range(2):
        b = 0.6 - DERIVATIVES[penalty](b, alpha)
    model = Neighborhood(alpha, penalty=penalty, adjust="none").fit_covariance(np.array([[1, 0.6], [0.6, 1]]), 100)
    assert get_partial_correlations(model)[0, 1] == pytest.approx(b, abs=1e-6)


def test_the_lasso_through_the_origin():
    fit = lasso([[1.0], [2.0]], [3.0, 4.0], 1, intercept=False)
    assert (fit.intercept, fit.coefficients[0]) == (0, (3 + 8 - 1) / 5)


def test_lasso_warns_at_max_iter(correlated):
    with pytest.warns(ConvergenceWarning, match="has not converged"):
        lasso(correlated.iloc[:, 1:], correlated.iloc[:, 0], 1, max_iter=2)


@pytest.mark.parametrize("mean", [0.5, 2, 20])
def test_gaussian_deviate_matches_poisson_tail(mean):
    counts = np.ceil(mean + np.sqrt(mean) * np.arange(3, 9))
    exact = norm.isf(poisson.sf(counts, mean) + poisson.pmf(counts, mean) / 2)
    assert tails.to_gaussian_deviate((counts - mean) / np.sqrt(mean), mean**-0.5) == pytest.approx(exact, abs=0.2)
