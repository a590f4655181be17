import numpy as np
import pytest
from dense_reference import get_partial_correlations, to_unit_columns
from sklearn.model_selection import GridSearchCV

from parcornet import GraphicalLasso, InputError, Space, simulate

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture(scope="module")
def halves():
    X = simulate("hub", 100, 300, seed=0).data
    return X.iloc[:150], X.iloc[150:]


def test_score_is_the_variance_explained_in_other_samples(halves):
    model, test = GraphicalLasso(0.2, adjust="none").fit(halves[0]), to_unit_columns(halves[1])
    K = model.precision_.toarray()
    expected = 1 - np.square(test @ K / np.diag(K)).sum(axis=0).mean()
    for table in (halves[1], halves[1].iloc[:, ::-1], halves[1].to_numpy()):
        assert model.score(table) == pytest.approx(expected)


def test_a_tested_network_is_scored_by_its_own_edges(halves):
    model, (train, test) = Space(adjust="none").fit(halves[0]), map(to_unit_columns, halves)
    left = [
        test[:, i] - test[:, linked] @ np.linalg.lstsq(train[:, linked], train[:, i])[0]
        for i, linked in enumerate(get_partial_correlations(model) != 0)
    ]
    assert model.score(halves[1]) == pytest.approx(1 - np.square(left).sum(axis=1).mean())


def test_constant_columns_do_not_upset_the_score(halves):
    model = Space(0.5).fit(halves[0].assign(g50=1.0))
    assert model.score(halves[1].assign(g90=1.0)) == pytest.approx(Space(0.5).fit(halves[0]).score(halves[1]), abs=0.02)


def test_other_variables_are_refused(halves):
    with pytest.raises(InputError, match="'other'"):
        Space(0.5).fit(halves[0]).score(halves[1].rename(columns={"g5": "other"}))


def test_grid_search_avoids_both_ends(halves, estimator):
    search = GridSearchCV(estimator(tol=1e-3), {"alpha": [0.02, 0.25, 1.5]}, cv=2)
    assert search.fit(halves[0].iloc[:, :50]).best_params_ == {"alpha": 0.25}


@pytest.mark.parametrize("given", ["samples", "covariance"])
def test_scales_put_the_precision_in_the_datas_units(given):
    X = simulate("ar2", 6, 500, seed=0).data * 10.0 ** np.arange(6) + 7
    S, model = X.cov(ddof=0), GraphicalLasso(1e-5, adjust="none")
    model = model.fit(X) if given == "samples" else model.fit_covariance(S, 500)
    product = model.precision_.toarray() / np.outer(model.scale_, model.scale_) @ S.to_numpy()
    assert np.allclose(np.diag(product), 1, atol=1e-3)
    assert np.allclose(model.mean_, X.mean()) if given == "samples" else model.mean_ is None
