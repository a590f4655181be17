import numpy as np
import pytest
from dense_reference import to_unit_columns

from parcornet import simulate
from parcornet.core.pairs import Pairs, encode_unordered, split_keys
from parcornet.inference.conditioning_sets import fit_least_squares, select_conditioning_graph
from parcornet.inference.local_statistics import compute_local_statistics
from parcornet.solvers.moments import build_variables
from parcornet.solvers.variables import Variables


def draw_edges(p, edge_count):
    rng = np.random.default_rng(0)
    keys = rng.choice(encode_unordered(*np.triu_indices(p, 1), p), edge_count, replace=False)
    return Pairs(np.sort(keys), rng.uniform(size=edge_count))


def test_least_squares_matches_numpy(correlated, route):
    X, edges = to_unit_columns(correlated), draw_edges(90, 120)
    residuals, (i, j) = fit_least_squares(build_variables(X).variables, edges).toarray(), split_keys(edges.keys, 90)
    for node in range(90):
        predictors = np.concatenate([j[i == node], i[j == node]])
        expected = X[:, node] - X[:, predictors] @ np.linalg.lstsq(X[:, predictors], X[:, node])[0]
        assert np.allclose(X @ residuals[node], expected)


def test_stepwise_residuals_are_orthogonal_to_the_selected_predictors(correlated, route):
    X = to_unit_columns(correlated)
    residuals = select_conditioning_graph(build_variables(X).variables, draw_edges(90, 400))[1].toarray()
    is_selected = (residuals != 0) & ~np.eye(90, dtype=bool)
    assert is_selected.sum() > 90
    assert np.allclose(np.linalg.norm(X @ residuals.T, axis=0), 1)
    assert np.allclose((residuals @ X.T @ X)[is_selected], 0)


@pytest.mark.parametrize("network", ["hub", "ar2", "power-law"])
def test_the_population_covariance_gives_the_true_partial_correlations(network):
    precision = simulate(network, 100, 1, seed=0).precision.toarray()
    covariance, keys = np.linalg.inv(precision), encode_unordered(*np.triu_indices(100, 1), 100)
    deviations = np.sqrt(covariance.diagonal())
    expected = (-precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))).ravel()[keys]
    variables = Variables(10**12, None, covariance / np.outer(deviations, deviations))
    statistics, _ = compute_local_statistics(variables, Pairs(keys, expected).support(), keys)
    assert np.allclose(statistics.compute_estimates(), expected, atol=1e-3)  # Some very long paths stay unblocked.


def test_a_star_is_tested_by_marginal_correlations_and_given_its_centre(route):
    X = np.random.default_rng(0).normal(size=(60, 70))
    X[:, 1:6] += X[:, :1]
    star, keys = Pairs.from_keys(np.arange(1, 6), 0.5), np.array([1, 70 + 2])
    statistics, _ = compute_local_statistics(build_variables(X).variables, star, keys)
    K = np.linalg.inv(np.cov(X[:, :3].T))
    assert statistics.correlations == pytest.approx(
        [np.corrcoef(X[:, :2].T)[0, 1], -K[1, 2] / np.sqrt(K[1, 1] * K[2, 2])]
    )
    assert statistics.degrees_of_freedom.tolist() == [58, 57]


def test_known_noise_in_a_shared_neighbour_is_subtracted():
    """Variable 0 is a measurement, with a reliability of 0.5, of the only cause of 1 and 2."""
    loadings = np.array([np.sqrt(0.5), 0.3, 0.3])
    correlation = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    raw, corrected = (
        compute_local_statistics(
            Variables(1000, None, correlation, noise_fractions=fractions),
            Pairs.from_keys(np.array([1, 2]), 1.0),
            np.array([5]),
        )[0]
        for fractions in (None, np.array([0.5, 0, 0]))
    )
    assert raw.correlations[0] > 0.045
    assert abs(corrected.correlations[0]) < 0.005
