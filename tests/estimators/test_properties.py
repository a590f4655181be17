"""Invariances of the estimators, and their handling of degenerate and invalid input."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from dense_reference import get_partial_correlations
from sklearn.utils.estimator_checks import parametrize_with_checks
from unadjusted_estimators import Concord, GraphicalLasso, Neighborhood, Space

from parcornet import DataWarning, InputError, TooLargeError
from parcornet.core import limits


@parametrize_with_checks([cls(adjust="auto") for cls in (Space, Neighborhood, Concord, GraphicalLasso)])
@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_result_is_invariant_to_units_and_order(correlated, estimator, route):
    rng = np.random.default_rng(0)
    changed = (correlated + 100) * 10.0 ** rng.uniform(-9, 9, 90)
    changed = changed.iloc[rng.permutation(60), rng.permutation(90)]
    a, b = estimator().fit(correlated), estimator().fit(changed)
    inverse_order = changed.columns.get_indexer(correlated.columns)
    assert a.alpha_ == b.alpha_
    assert (
        abs(get_partial_correlations(a) - get_partial_correlations(b)[np.ix_(inverse_order, inverse_order)]).max()
        < 1e-4
    )
    q_a, q_b = (model.network_.to_sparse("q_value")[0].toarray() for model in (a, b))
    assert abs(q_a - q_b[np.ix_(inverse_order, inverse_order)]).max() < 1e-6


@pytest.mark.slow
def test_result_is_invariant_to_thread_count(estimator, route):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 30)) @ (rng.uniform(size=(30, 1300)) < 0.04) + 0.7 * rng.normal(size=(40, 1300))
    serial, parallel = (estimator(n_edges=1500, n_jobs=n_jobs).fit(X).network_ for n_jobs in (1, 3))
    pd.testing.assert_frame_equal(serial.edges, parallel.edges, check_exact=True)
    pd.testing.assert_frame_equal(serial.nodes, parallel.nodes, check_exact=True)


@pytest.mark.parametrize("shape", [(40, 60), (5000, 30)])
@pytest.mark.parametrize("density", [0.5, 0.02])
@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_result_is_invariant_to_container_type(shape, density):
    X = scipy.sparse.random_array(shape, density=density, rng=0).toarray()
    expected = get_partial_correlations(Space(0.02 if shape[0] > 100 else 0.7, ridge=0.1).fit(X))
    assert expected.any()
    for container in (
        scipy.sparse.csc_matrix(X),
        scipy.sparse.csr_array(X),
        pl.DataFrame(X),
        pd.DataFrame(X),
        np.asfortranarray(X),
    ):
        assert (
            abs(
                get_partial_correlations(Space(0.02 if shape[0] > 100 else 0.7, ridge=0.1).fit(container)) - expected
            ).max()
            < 1e-6
        )


def simulate_degenerate_table(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([4, 5, 9, 30, 140]), rng.choice([3, 7, 64, 65, 129])
    X = rng.normal(size=(n, p)) + rng.choice([0, 0, 3]) * rng.normal(size=(n, 1))
    for column in rng.choice(np.arange(2, p), max(1, p // 3), replace=False):
        a, b = X[:, rng.integers(p)], X[:, rng.integers(p)]
        X[:, column] = [a, -a, a + b, a + 1e-7 * b, np.full(n, 0.3), a > 0, np.eye(n)[0], 1e9 + b][rng.integers(8)]
    X[rng.uniform(size=X.shape) < rng.choice([0, 0, 0.05])] = np.nan
    return X * 10.0 ** rng.uniform(-9, 9, p)


@pytest.mark.parametrize("seed", range(14))
@pytest.mark.slow
def test_degenerate_tables_fit(seed, estimator, route):
    settings = [{}, {"alpha": 0.3}, {"n_edges": 2}, {"criterion": "ebic"}, {"fdr": 0.1}][seed % 5]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        model = estimator(**settings).fit(simulate_degenerate_table(seed))
    matrix, network = get_partial_correlations(model), model.network_
    assert np.array_equal(matrix, matrix.T)
    assert not matrix.diagonal().any()
    is_tested = network.edges["q_value"].notna()
    assert is_tested.all() or network.run["evidence"]["chosen_by"] == "penalty"
    assert (network.edges[is_tested].select_dtypes("number").abs() <= 1).all(axis=None)
    assert abs(matrix).max() <= 1
    numbers, module_columns = network.nodes.select_dtypes("number"), list(network.nodes.filter(like="module_"))
    assert np.isfinite(numbers.drop(columns=module_columns)).all(axis=None)
    assert np.isfinite(numbers[module_columns]).eq(numbers["module"] > 0, axis=0).all(axis=None)
    assert network.nodes["degree"].sum() == 2 * len(network.edges) == np.count_nonzero(matrix)


@pytest.mark.parametrize(("adjust", "alpha", "tolerance"), [("none", 0.5, 0), ("auto", 0.3, 1e-4)])
def test_constant_column_is_an_isolated_node(correlated, estimator, adjust, alpha, tolerance):
    model = estimator(alpha, adjust=adjust)
    expected = get_partial_correlations(model.fit(correlated))
    with pytest.warns(DataWarning, match="constant.*'flat'"):
        model.fit(correlated.assign(flat=[0.3, 0.1 + 0.2] * 30)[["flat", *correlated]])
    assert model.network_.nodes.loc[0, ["name", "degree"]].tolist() == ["flat", 0]
    assert expected.any()
    assert abs(get_partial_correlations(model)[1:, 1:] - expected).max() <= tolerance


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda X: X.assign(v3=X["v3"].mask(X.index == "s7", np.inf)), "infinite values in 'v3', first in sample 's7'"),
        (lambda X: X.assign(v3=X["v3"].mask(X.index == "s7")), "missing .* in 'v3', first in sample 's7'"),
        (
            lambda X: X.assign(v3=X["v3"].astype(object).mask(X.index == "s7", "low")),
            "'v3', row 's7': 'low' is not a number",
        ),
        (lambda X: X.rename(columns={"v3": "v4"}), "names repeat: 'v4'"),
        (lambda X: X.head(2), "at least 4 samples.*'v0'"),
        (lambda X: X.corr(), "square.*fit_covariance"),
        (lambda X: X.corr().to_numpy(), "symmetric.*fit_covariance"),
        (lambda X: X * 0, "constant"),
    ],
)
def test_invalid_table_raises(correlated, corrupt, message):
    with pytest.raises(InputError, match=message):
        Space(missing="error").fit(corrupt(correlated))


@pytest.mark.parametrize(
    "settings",
    [{"alpha": 0}, {"alpha": np.nan}, {"alpha": 1, "n_edges": 3}, {"n_edges": 2.5}, {"n_edges": 10**6},
     {"criterion": "aic"}, {"weights": "hub"}, {"weights": [1, 2]},
     {"sigma": np.zeros(90)}, {"rounds": 0}, {"ridge": -1}, {"fdr": 5}, {"n_jobs": 0}],
)  # fmt: skip
def test_invalid_setting_raises(correlated, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Space(**settings).fit(correlated)


def test_a_tiny_penalty_is_refused_with_one_that_works():
    X = np.random.default_rng(0).normal(size=(150, 12_000))
    with pytest.raises(TooLargeError, match="Try alpha=") as error:
        Space(0.001).fit(X)
    suggested = float(str(error.value).split("Try alpha=")[1].split(",")[0])
    assert 0 < Space(suggested).fit(X).partial_correlation_.nnz < 100_000


def test_too_little_memory_is_refused_before_starting(monkeypatch):
    monkeypatch.setattr(limits, "get_available_memory", lambda: 2**26)
    with pytest.raises(TooLargeError, match="50 samples by 40,000 variables needs about"):
        Space().fit(np.random.default_rng(0).normal(size=(50, 40_000)))


def test_input_is_not_modified_or_pickled():
    X = np.random.default_rng(0).normal(size=(400, 500))
    X[:, 1] += X[:, 0]
    before = X.copy()
    model = Space().fit(X)
    assert np.array_equal(X, before)
    saved = pickle.dumps(model)
    assert len(saved) < X.nbytes / 10
    pd.testing.assert_frame_equal(pickle.loads(saved).network_.edges, model.network_.edges)
