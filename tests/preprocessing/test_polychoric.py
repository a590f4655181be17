import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from questionnaires import build_chains, draw_items, draw_latent_values
from scipy.optimize import minimize_scalar
from scipy.special import ndtri
from scipy.stats import multivariate_normal
from step_log import get_steps

from parcornet import DataWarning, GraphicalLasso, InputError, Space, TooLargeError, compare
from parcornet.preprocessing.polychoric import estimate_latent_correlations
from parcornet.preprocessing.standardize import standardize

pytestmark = pytest.mark.filterwarnings("ignore:The network is empty")
CHAINS = build_chains(10)


def estimate_pair(x, y):
    return estimate_latent_correlations(np.column_stack([x, y]).astype(float), np.ones(2, bool)).matrix[0, 1]


def maximize_reference_likelihood(table):
    h, k = (ndtri(np.cumsum([0, *table.sum(axis=axis)]) / table.sum()).clip(-8, 8) for axis in (1, 0))

    def compute_loss(r):
        corners = multivariate_normal([0, 0], [[1, r], [r, 1]]).cdf(np.dstack(np.meshgrid(h, k, indexing="ij")))
        return -np.vdot(table, np.log(np.diff(np.diff(corners, axis=0), axis=1).clip(1e-300)))

    return minimize_scalar(compute_loss, bounds=(-0.995, 0.995), method="bounded").x


def fit_latent_network(X, **arguments):
    return Space(correlation="polychoric").fit(X, **arguments).partial_correlation_.toarray()


@pytest.mark.parametrize("weight", [-0.6, 0.1, 0.93])
@pytest.mark.parametrize("scale", ["binary", "5-point"])
def test_estimate_maximizes_the_likelihood_of_the_complete_rows(scale, weight):
    X = draw_items(default_rng(0), build_chains(2, weight), 600, scale, 0.1)
    expected = maximize_reference_likelihood(pd.crosstab(X["q0"], X["q1"]).to_numpy())
    assert estimate_pair(X["q0"], X["q1"]) == pytest.approx(expected, abs=2e-4)


def test_median_splits_match_the_closed_form():
    x, y = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [40, 10, 10, 40], axis=0).T
    assert estimate_pair(x, y) == pytest.approx(np.cos(np.pi * 0.2), abs=1e-6)


def test_empty_cell_does_not_give_a_perfect_correlation():
    x, y = np.repeat([[0, 0], [0, 1], [1, 0]], [900, 50, 50], axis=0).T
    assert -0.5 < estimate_pair(x, y) < 0


def test_bfi_matches_psych_and_qgraph(public_data):
    X = pd.read_csv(public_data / "bfi/data.csv.gz").loc[:, "A1":"O5"].dropna()
    if not (path := public_data.parent / "reference/bfi-expected.csv").exists():
        pytest.skip("R's results are not beside the public data")
    expected = pd.read_csv(path)
    i, j = (X.columns.get_indexer(expected[end]) for end in ("source", "target"))
    matrix = standardize(Space(correlation="polychoric").prepare(X))[1].matrix
    np.testing.assert_allclose(matrix[i, j], expected["polychoric"], atol=1e-4)
    model = GraphicalLasso(criterion="ebic", gamma=0.5, adjust="none").fit(X)
    np.testing.assert_allclose(model.partial_correlation_.toarray()[i, j], expected["ebicglasso"], atol=1e-3)


@pytest.mark.parametrize(("scale", "missing_fraction"), [("binary", 0), ("5-point", 0.2), ("mixed", 0.1)])
def test_latent_network_is_recovered(scale, missing_fraction):
    tables = (draw_items(default_rng(seed), CHAINS, 1000, scale, missing_fraction) for seed in range(5))
    estimates = np.array([fit_latent_network(X) for X in tables])
    assert estimates[:, CHAINS > 0].mean() == pytest.approx(0.45, abs=0.03)
    assert np.count_nonzero(estimates[:, CHAINS == 0]) <= 0.15 * np.count_nonzero(estimates)


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "missing_fraction"), [("binary", 0), ("5-point", 0.2), ("mixed", 0.1)])
def test_null_p_values_are_uniform(scale, missing_fraction):
    z_scores = []
    for seed in range(60):
        X = draw_items(default_rng(seed), CHAINS, 3000, scale, missing_fraction)
        variables = standardize(Space(correlation="polychoric", adjust="none").prepare(X))[1]
        scales = np.sqrt(variables.precision.diagonal())
        statistics = variables.precision / np.outer(scales, scales) / np.sqrt(variables.pair_variance_ratios / 3000)
        z_scores.append(statistics[np.triu_indices(10, 2)])
    assert np.std(z_scores) == pytest.approx(1, abs=0.07)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The smallest eigenvalue")
@pytest.mark.parametrize(("scale", "n"), [("rare binary", 1000), ("binary", 300)])
def test_fdr_holds_with_little_information(scale, n):
    truth = build_chains(20)
    is_edge = np.array([fit_latent_network(draw_items(default_rng(seed), truth, n, scale)) for seed in range(15)]) != 0
    assert is_edge[:, truth == 0].sum() <= 0.08 * is_edge.sum()
    assert is_edge[:, truth > 0].mean() > 0.7


def test_result_depends_only_on_the_order_of_the_categories():
    X = draw_items(default_rng(0), CHAINS, 800, "5-point", 0.05)
    recoded = np.exp(X).assign(q0=6 - X["q0"]).sample(frac=1, random_state=0).iloc[:, ::-1]
    signs = np.where(np.arange(10) == 0, -1, 1)
    actual = fit_latent_network(recoded)[::-1, ::-1] * np.outer(signs, signs)
    np.testing.assert_allclose(actual, fit_latent_network(X), atol=1e-4)


def test_covariate_is_removed_from_the_latent_variables():
    rng = default_rng(0)
    group = rng.integers(2, size=3000)
    X = (draw_latent_values(rng, np.zeros((4, 4)), 3000).add(group, axis=0) > 0.5).astype(int)
    assert np.count_nonzero(fit_latent_network(X)) == 12
    assert not fit_latent_network(X.assign(group=group), covariates="group").any()


def test_indefinite_matrix_is_smoothed_with_a_note():
    with pytest.warns(DataWarning, match="smallest eigenvalue"):
        model = GraphicalLasso(0.2, correlation="polychoric").fit(
            draw_items(default_rng(0), build_chains(30), 60, "binary")
        )
    assert get_steps(model.network_)["smoothing"]["details"]["min_eigenvalue"] < 0
    assert model.converged_


def test_constant_duplicate_and_never_coobserved_items():
    X = draw_items(default_rng(0), CHAINS, 1000, "5-point").assign(flat=3, copy=lambda table: table["q1"])
    X.loc[:499, "q0"], X.loc[500:, "q9"] = np.nan, np.nan
    with pytest.warns(DataWarning):
        estimates = fit_latent_network(X)
    np.testing.assert_array_equal(estimates[:10, :10] > 0.3, CHAINS > 0)
    assert not estimates[10:].any()
    assert estimates[0, 9] == 0


def test_subsample_gets_the_latent_network_of_its_own_rows():
    X, rows = draw_items(default_rng(0), CHAINS, 2000, "binary", 0.05), np.arange(0, 2000, 2)
    model = Space(correlation="polychoric", n_subsamples=1)
    resampler = model._standardize(model.prepare(X))[1].resampler
    (edges,) = resampler.select_significant_edges(rows, [model.fit(X.iloc[rows]).alpha_], 0.05)
    expected = np.triu(model.partial_correlation_.toarray()).ravel()
    np.testing.assert_array_equal(edges.keys, np.flatnonzero(expected))
    np.testing.assert_allclose(edges.values, expected[edges.keys], atol=1e-3)


@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_cross_validation_keeps_the_latent_weights():
    X = draw_items(default_rng(0), CHAINS[:5, :5], 2000, "binary", 0.05)
    model = pickle.loads(pickle.dumps(GraphicalLasso(correlation="polychoric", criterion="cv").fit(X)))
    assert model.partial_correlation_.diagonal(1).mean() == pytest.approx(0.45, abs=0.06)


def test_unsupported_designs_are_refused():
    X, model = draw_items(default_rng(0), CHAINS, 100, "binary"), Space(correlation="polychoric")
    for call, message in [
        (lambda: model.fit(X, subjects=np.arange(100) // 2), "no subjects or time"),
        (lambda: model.fit(X, time=np.arange(100)), "no subjects or time"),
        (lambda: model.fit_covariance(X.corr(), 100), "need the samples"),
        (lambda: model.fit(default_rng(0).normal(size=(50, 3))), "needs ordinal variables"),
        (lambda: compare(X, np.arange(100) % 2, model), "Pearson"),
        (lambda: Space(correlation="spearman").fit(X), "correlation"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(TooLargeError, match="at most 1,000 variables"):
        model.fit(np.zeros((10, 1001)))
