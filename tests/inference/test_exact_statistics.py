"""Tests given all other variables, against direct linear algebra and known null distributions."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.stats import false_discovery_control, linregress, pearsonr
from scipy.stats import t as student_t

from parcornet import DataWarning, Prior, Space, TooLargeError, simulate
from parcornet.core import limits
from parcornet.inference import robust_errors
from parcornet.solvers.moments import build_variables

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


def to_partial_correlations(covariance):
    precision = np.linalg.inv(covariance)
    return -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))


def regress_out_others(values, i, j):
    design = np.column_stack([np.ones(len(values)), np.delete(values, [i, j], axis=1)])
    return (values[:, [i, j]] - design @ np.linalg.lstsq(design, values[:, [i, j]])[0]).T


def draw_one_factor(seed, n, p):
    """Return samples, and their true partial correlations, none of which is 0."""
    rng = np.random.default_rng(seed)
    loadings = rng.uniform(0.4, 0.8, p)
    values = rng.normal(size=(n, 1)) * loadings + rng.normal(size=(n, p)) * np.sqrt(1 - loadings**2)
    return values, to_partial_correlations(np.outer(loadings, loadings) + np.diag(1 - loadings**2))


def test_fdr_1_returns_every_pair_with_the_textbook_t_test(estimator):
    values = draw_one_factor(0, 120, 12)[0]
    network = estimator(fdr=1).fit(values).network_
    expected = np.array([pearsonr(*regress_out_others(values, i, j))[0] for i, j in zip(*network.ends(), strict=True)])
    p_values = 2 * student_t.sf(abs(expected) * np.sqrt(108 / (1 - expected**2)), 108)
    assert len(network.edges) == 66
    assert np.allclose(network.edges["partial_correlation"], expected)
    assert np.allclose(network.edges["p_value"], p_values)
    assert np.allclose(network.edges["q_value"], false_discovery_control(p_values))
    assert np.allclose(network.edges["upper"], np.tanh(np.arctanh(expected) + 1.959964 / np.sqrt(107)))


def test_two_variables_match_simple_regression():
    values = np.random.default_rng(0).normal(size=(40, 2)) @ [[1, 1], [0, 1]]
    edge = Space(adjust="none").fit(values).network_.edges.iloc[0]
    assert (edge["lower"], edge["upper"]) == pytest.approx(tuple(pearsonr(*values.T).confidence_interval()))
    assert edge["p_value"] == pytest.approx(linregress(*values.T).pvalue)


def test_a_covariance_matrix_gives_the_same_tests():
    values = draw_one_factor(0, 300, 10)[0]
    actual = Space().fit_covariance(np.cov(values.T), 300).network_.edges
    pd.testing.assert_frame_equal(actual, Space(adjust="none").fit(values).network_.edges)


def test_intervals_cover_a_dense_network():
    is_covered = []
    for seed in range(3):
        values, expected = draw_one_factor(seed, 1000, 49)
        network = Space(fdr=1).fit(values).network_
        is_covered += list(pd.Series(expected[network.ends()]).between(network.edges["lower"], network.edges["upper"]))
    assert np.mean(is_covered) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("boundary", [5, 10])
def test_one_sample_at_either_end_of_the_transition_changes_little(boundary):
    covariance = simulate("hub", 100, 1000, seed=0).data.cov()
    below, above = (Space().fit_covariance(covariance, 100 * boundary + k).partial_correlation_ for k in (-1, 1))
    shared = (below != 0).multiply(above != 0)
    assert shared.nnz >= 0.97 * max(below.nnz, above.nnz)
    assert abs(below - above).multiply(shared).max() < 0.005


@pytest.mark.parametrize("n", [600, 750, 900])
@pytest.mark.slow
def test_the_transition_controls_the_fdr(n):
    false_count = edge_count = 0
    for draw in (simulate("hub", 100, n, seed=seed) for seed in range(6)):
        network = Space().fit(draw.data).network_
        false_count += np.count_nonzero(draw.precision.toarray()[network.ends()] == 0)
        edge_count += len(network.edges)
        assert network.run["edge_tests"]["exact_weight"] == pytest.approx((n - 500) / 500)
        assert len(network.edges) > 0.9 * len(draw.edges)
    assert false_count <= 0.05 * edge_count


NULL_TABLES = {
    "ordinal": lambda rng, n, p: np.digitize(rng.normal(size=(n, p)), [-0.5, 0.5, 1.2]),
    "rare binary": lambda rng, n, p: rng.random((n, p)) < 0.05,
    "heavy tails": lambda rng, n, p: rng.standard_t(3, (n, p)),
    "shared heavy tails": lambda rng, n, p: rng.normal(size=(n, p)) / np.sqrt(rng.chisquare(4, (n, 1))),
}


@pytest.mark.parametrize("n", [80, 140, 400])
@pytest.mark.parametrize("name", NULL_TABLES)
@pytest.mark.slow
def test_p_values_hold_on_tables_that_are_not_gaussian(name, n):
    tables = (NULL_TABLES[name](np.random.default_rng(seed), n, 20).astype(float) for seed in range(12))
    edges = pd.concat(Space(fdr=1, skip=["noisy-samples"]).fit(table).network_.edges for table in tables)
    assert (edges["p_value"] <= 0.05).mean() < 0.065
    assert (edges["q_value"] <= 0.05).sum() <= 3


@pytest.mark.parametrize("to_table", [np.asarray, scipy.sparse.csc_array])
def test_variance_ratios_are_the_fourth_moments_of_the_residuals(to_table, monkeypatch):
    monkeypatch.setattr(robust_errors, "CHUNK_ROWS", 128)
    values = (draw_one_factor(0, 500, 6)[0] > 1).astype(float)
    variables = build_variables(values).variables
    robust_errors.attach_variance_ratios(variables, to_table(values), values.mean(axis=0), values.std(axis=0))
    residuals = (values - values.mean(axis=0)) @ np.linalg.inv(np.cov(values.T))
    residuals /= residuals.std(axis=0)
    expected = (residuals**2).T @ residuals**2 / 500 / (1 + 2 * np.corrcoef(residuals.T) ** 2)
    upper = np.triu_indices(6, 1)
    actual = variables.pair_variance_ratios[upper]
    assert actual.min() == pytest.approx(expected[upper].mean(), rel=0.02)
    assert np.allclose(actual, np.maximum(expected[upper], actual.min()), rtol=1e-4)


def test_a_binary_chain_keeps_its_edges_in_any_row_order():
    rng, values = np.random.default_rng(0), np.zeros((1500, 12))
    for column in range(12):
        values[:, column] = rng.random(1500) < 0.1 + 0.4 * values[:, column - 1]
    network, reordered = (Space().fit(rows).network_ for rows in (values, values[np.argsort(values.sum(axis=1))]))
    i, j = network.ends()
    assert np.count_nonzero(j == i + 1) == 11 >= len(i) - 2
    pd.testing.assert_frame_equal(reordered.edges, network.edges, rtol=1e-3)


@pytest.mark.parametrize("parts", [["g1"], ["g1", "g5", "g9"]])
def test_collinear_pairs_are_not_tested_and_the_others_stay_exact(parts):
    table = simulate("ar2", 12, 600, seed=0).data
    with pytest.warns(DataWarning, match="linear combinations of each other: 'g1'"):
        actual = Space(fdr=1, adjust="none").fit(table.assign(total=table[parts].sum(axis=1)))
    expected = to_partial_correlations(table.cov()) + np.eye(12)
    is_collinear = np.append(table.columns.isin(parts), True)
    matrix, others = actual.partial_correlation_.toarray(), np.flatnonzero(~is_collinear)
    assert not matrix[np.ix_(is_collinear, is_collinear)].any()
    assert np.allclose(matrix[np.ix_(others, others)], expected[np.ix_(others, others)], atol=1e-4)
    assert matrix[is_collinear, 1].min() < -0.2


def test_rounded_percentages_get_a_warning():
    percentages = (100 * np.random.default_rng(0).dirichlet(np.full(8, 4), 400)).round(1)
    with pytest.warns(DataWarning, match="explain over 99.9% of the variance"):
        Space(adjust="none").fit(percentages)


def test_a_forbidden_pair_is_absent_even_at_fdr_1():
    table = simulate("ar2", 6, 200, seed=0).data
    model = Space(fdr=1, prior=Prior(forbidden=[("g1", "g2")])).fit(table)
    assert len(model.network_.edges) == 14
    assert model.partial_correlation_[0, 1] == 0


def test_the_limit_on_edges_changes_no_significant_edge(monkeypatch):
    table = simulate("ar2", 40, 800, seed=0).data
    expected = Space().fit(table).network_.edges
    monkeypatch.setattr(limits, "MIN_EDGE_LIMIT", 300)
    monkeypatch.setattr(limits, "compute_max_edges", lambda n, p: 300)
    pd.testing.assert_frame_equal(Space().fit(table).network_.edges, expected)
    with pytest.raises(TooLargeError, match="more than 300 edges"):
        Space(fdr=1).fit(table)
