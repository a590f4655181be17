from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dense_reference import get_partial_correlations, to_unit_columns
from sklearn.linear_model import Lasso
from unadjusted_estimators import GraphicalLasso, Neighborhood, Space

from parcornet import read_table

REFERENCE = Path(__file__).parents[1] / "reference"


def read_cases(expected):
    return pd.read_csv(expected).groupby(["method", "alpha", "weights", "rounds", "ridge"], dropna=False)


def assert_matches_r(X, settings, edges):
    method, alpha, weights, rounds, ridge = settings
    if method == "space":
        weights = np.resize([0.5, 1.5], X.shape[1]) if weights == "alternating" else weights
        model = Space(alpha, weights=weights, rounds=int(rounds), ridge=ridge)
    else:
        model = Neighborhood(alpha, ridge=ridge) if method == "neighborhood" else GraphicalLasso(alpha)
    expected = np.zeros((X.shape[1],) * 2)
    expected[X.columns.get_indexer(edges["source"]), X.columns.get_indexer(edges["target"])] = edges[
        "partial_correlation"
    ]
    actual = get_partial_correlations(model.fit(X))
    mismatches = np.argwhere(np.triu(abs(actual - expected - expected.T) > 1e-3))
    if method == "neighborhood" and len(mismatches) == 1:
        # On the NKI table R has not converged for one pair, so scikit-learn supplies the expected value.
        (i, j), columns = mismatches[0], to_unit_columns(X)
        reference = Lasso(alpha / len(X), fit_intercept=False, tol=1e-14, max_iter=10**6)
        b = [reference.fit(columns * (X.columns != X.columns[a]), columns[:, a]).coef_[c] for a, c in ((i, j), (j, i))]
        expected[i, j], expected[j, i] = np.sign(b[0]) * np.sqrt(b[0] * b[1]), 0
        assert actual[i, j] == pytest.approx(expected[i, j], abs=1e-5)
    assert abs(actual - expected - expected.T).max() < (1e-4 if method == "space" else 1e-3), settings
    if method == "space":
        assert np.array_equal(actual != 0, expected + expected.T != 0), settings


@pytest.mark.parametrize(
    ("name", "settings", "edges"),
    [
        pytest.param(name, settings, edges, id=f"{name}-{'-'.join(map(str, settings))}")
        for name in ("correlated", "wide")
        for settings, edges in read_cases(REFERENCE / f"{name}-expected.csv.gz")
    ],
)
def test_small_tables_match_r(name, settings, edges, route):
    assert_matches_r(read_table(REFERENCE / f"{name}.csv"), settings, edges)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("space-simulation/data.csv.gz", "space-simulation/expected.csv.gz"),
        ("nki/prognostic.csv.gz", "nki/prognostic-expected.csv.gz"),
    ],
)
def test_public_tables_match_r(public_data, table, expected, route):
    X = read_table(public_data / table)
    for settings, edges in read_cases(public_data / expected):
        assert_matches_r(X, settings, edges)
