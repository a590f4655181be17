import numpy as np
import pytest
from sklearn.linear_model import lasso_path

from parcornet import Neighborhood, simulate


def compute_held_out_errors(X, alphas):
    errors = np.zeros(len(alphas))
    for fold in np.array_split(np.random.default_rng(0).permutation(len(X)), 5):
        train_rows = np.delete(X, fold, axis=0)
        train, test = ((rows - train_rows.mean(axis=0)) / train_rows.std(axis=0) for rows in (train_rows, X[fold]))
        for i in range(X.shape[1]):
            slopes = lasso_path(np.delete(train, i, axis=1), train[:, i], alphas=alphas)[1]
            errors += np.square(test[:, [i]] - np.delete(test, i, axis=1) @ slopes).sum(axis=0)
    return errors


@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_cross_validation_minimizes_held_out_error():
    is_densest = []
    for seed in range(5):
        X = simulate("uniform", 8, 100, seed=seed).data.to_numpy()
        model = Neighborhood(criterion="cv", adjust="none").fit(X)
        alphas = model.path_.alphas
        assert model.alpha_ == alphas[compute_held_out_errors(X, alphas).argmin()]
        is_densest.append(model.alpha_ == alphas[-1])
    assert not all(is_densest)
