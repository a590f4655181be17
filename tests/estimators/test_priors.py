"""Prior knowledge, other penalties, and covariance matrices in place of data."""

import numpy as np
import pandas as pd
import pytest
from dense_reference import (
    compute_concord_violation,
    compute_glasso_violation,
    compute_space_violation,
    get_partial_correlations,
)
from unadjusted_estimators import Concord, GraphicalLasso, Space

from parcornet import InputError, Prior, evaluate, simulate


def test_required_and_forbidden_edges(hub, estimator, route):
    strongest = tuple(estimator().fit(hub.data).network_.edges.iloc[0, :2])
    model = estimator(prior=Prior(required=[("g150", "g7")], forbidden=[strongest[::-1]])).fit(hub.data)
    pairs = set(zip(model.network_.edges["source"], model.network_.edges["target"], strict=True))
    assert ("g7", "g150") in pairs
    assert strongest not in pairs


def test_optimality_under_every_kind_of_prior(correlated, route):
    rng = np.random.default_rng(0)
    i, j = np.array(np.triu_indices(90, 1))[:, rng.choice(4005, 300, replace=False)]
    values = rng.choice([0, 0.3, 2, np.inf], 300, p=[0.05, 0.35, 0.3, 0.3])
    prior = Prior(
        multipliers=pd.DataFrame({"a": correlated.columns[i], "b": correlated.columns[j], "m": values}),
        hubs=["v1", "v5"],
        hub_factor=0.5,
    )
    factors = np.where(correlated.columns.isin(["v1", "v5"]), 0.5, 1)
    penalty = 0.6 * np.outer(factors, factors)
    penalty[i, j] = penalty[j, i] = penalty[i, j] * values
    assert (
        compute_space_violation(
            lambda rounds: Space(0.6, rounds=rounds, prior=prior).fit(correlated), correlated, penalty
        )
        < 2e-6
    )
    assert (
        compute_concord_violation(correlated, Concord(0.6, prior=prior).fit(correlated).precision_.toarray(), penalty)
        < 2e-6
    )
    assert (
        compute_glasso_violation(
            correlated, GraphicalLasso(0.6, prior=prior).fit(correlated).precision_.toarray(), penalty
        )
        < 1e-4
    )


def test_known_hubs_get_more_edges(hub, estimator):
    without_prior, with_prior = (
        estimator(n_edges=150, prior=prior).fit(hub.data).network_ for prior in (None, Prior(hubs=hub.hubs))
    )
    assert evaluate(with_prior, hub)["mean_hub_rank"] < evaluate(without_prior, hub)["mean_hub_rank"]


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (Prior(required=[("v1", "V22x")]), "'V22x'.*Did you mean 'v22'"),
        (Prior(required=[("v1", "v2")], forbidden=[("v2", "v1")]), "two different penalties"),
        (Prior(multipliers=[("v1", "v2", -1)]), "at least 0"),
        (Prior(required=("v1", "v2")), "a source and a target"),
    ],
)
def test_invalid_prior_raises(correlated, prior, message):
    with pytest.raises(InputError, match=message):
        Space(prior=prior).fit(correlated)


@pytest.mark.slow
def test_other_penalties_shrink_less(estimator, route):
    draw, errors = simulate("hub", 500, 400, seed=0), {}
    for penalty in ("lasso", "adaptive", "mcp", "scad"):
        # The fit at the default penalty, since the default network may have refitted values.
        alpha = estimator(penalty=penalty).fit(draw.data).alpha_
        errors[penalty] = evaluate(estimator(alpha, penalty=penalty).fit(draw.data).network_, draw)["error"]
    for penalty in ("adaptive", "mcp", "scad"):
        assert errors[penalty] < errors["lasso"], penalty


def test_covariance_gives_the_same_network(correlated, unadjusted_estimator):
    expected, actual = (
        unadjusted_estimator().fit(correlated),
        unadjusted_estimator().fit_covariance(correlated.cov().iloc[::-1], 60),
    )
    assert actual.alpha_ == expected.alpha_
    pd.testing.assert_frame_equal(actual.network_.edges, expected.network_.edges, atol=1e-4)


def test_rounded_singular_matrix_is_accepted(correlated):
    assert (
        abs(
            get_partial_correlations(Space(0.9, weights="equal").fit_covariance(correlated.corr().round(5), 60))
            - get_partial_correlations(Space(0.9, weights="equal").fit(correlated))
        ).max()
        < 2e-3
    )


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]], "indefinite"),
        ([[1, 0.5], [0.2, 1]], "asymmetric"),
        ([[1, 0, 0], [0, 1, 0]], "square"),
    ],
)
def test_invalid_covariance_raises(matrix, message):
    with pytest.raises(InputError, match=message):
        Space().fit_covariance(matrix, 50)


def test_more_required_edges_than_the_default_would_allow(hub):
    required = [(f"g{k}", f"g{k + step}") for k in range(1, 190) for step in (1, 2, 3, 4)]
    assert len(Space(prior=Prior(required=required)).fit(hub.data).network_.edges) >= len(required)
