"""Fits restricted to pairs that include a regulator."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from planted import simulate_regulators
from sklearn.linear_model import Lasso

from parcornet import Concord, DataWarning, GraphicalLasso, InputError, Neighborhood, Prior, Space
from parcornet.preprocessing.regulators import whiten_by_ridge
from parcornet.solvers import variables
from parcornet.solvers.all_pairs import tiles
from parcornet.solvers.all_pairs.gpu import Gpu

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture(params=["with S in memory", "from the columns, in several tiles"])
def scan_mode(request, monkeypatch):
    if request.param != "with S in memory":
        monkeypatch.setattr(variables, "MAX_DENSE", 0)
        monkeypatch.setattr(tiles, "_TILE_SIZE", 64)


def get_signs(edges):
    pairs = zip(edges["source"], edges["target"], strict=True)
    return dict(zip(pairs, np.sign(edges["partial_correlation"]), strict=True))


def test_each_target_has_its_own_lasso(scan_mode):
    X, names, _ = simulate_regulators(n=60, n_targets=100, n_regulators=70)
    found = get_signs(Space(0.25, prior=Prior(regulators=names), adjust="none").fit(X).network_.edges)
    Z, expected = (X - X.mean()) / X.std(ddof=0), {}
    for target in X.columns.difference(names):
        slopes = Lasso(0.25, tol=1e-10).fit(Z[names].to_numpy(), Z[target].to_numpy()).coef_
        expected |= {(names[k], target): np.sign(slopes[k]) for k in np.flatnonzero(slopes)}
    assert len(expected) > 100
    assert {pair: sign for pair, sign in found.items() if pair[1] not in names} == expected


@pytest.mark.parametrize("estimator", [Concord, GraphicalLasso])
def test_a_precision_matrix_is_that_with_the_other_pairs_forbidden(estimator, scan_mode):
    X, names, _ = simulate_regulators(n=60, n_targets=90, n_regulators=70)
    priors = Prior(regulators=names), Prior(forbidden=list(combinations(X.columns[:90], 2)))
    alpha = 0.3 if estimator is GraphicalLasso else 0.6
    restricted, reference = (estimator(alpha, prior=prior, adjust="none").fit(X).precision_ for prior in priors)
    assert restricted.nnz > 400
    assert abs(restricted - reference).max() < 1e-4


@pytest.mark.parametrize(("n_regulators", "batch"), [(10, 0.0), (60, 0.0), (60, 0.5)])
def test_the_default_finds_signed_targets(n_regulators, batch):
    X, names, truth = simulate_regulators(n_regulators=n_regulators, batch=batch)
    network = Space(prior=Prior(regulators=names)).fit(X).network_
    true_count = len(get_signs(network.edges).items() & truth.items())
    assert true_count > 0.9 * max(len(truth), len(network.edges))
    assert network.names[network.nodes["regulator"]].tolist() == names
    assert "direction comes from the list" in network.run["steps"][-1]["text"]
    assert network.run["method"] == "neighborhood"


@pytest.mark.parametrize(("n", "batch"), [(250, 0.0), (250, 0.5), (1500, 0.5)])
def test_null_tables_give_no_edges(n, batch):
    tables = (simulate_regulators(n, 300, 60, batch, effect=0, seed=seed)[:2] for seed in range(4))
    assert sum(len(Space(prior=Prior(regulators=names)).fit(X).network_.edges) for X, names in tables) <= 1


def test_multiple_testing_counts_only_candidate_pairs():
    X, names, _ = simulate_regulators(n_targets=600, n_regulators=3, effect=0.22)
    models = [Neighborhood(rule="or", prior=prior).fit(X) for prior in (Prior(regulators=names), None)]
    assert models[0].alpha_ < 0.9 * models[1].alpha_
    assert models[0].network_.run["steps"][-1]["details"]["n_pairs"] == 3 * 600 + 3
    significant_counts = [model.network_.run["evidence"]["n_trusted"] for model in models]
    assert significant_counts[0] > 1.3 * significant_counts[1]


@pytest.mark.parametrize("n", [40, 200])
def test_products_after_the_ridge_step_are_ridge_coefficients(n):
    X, names, _ = simulate_regulators(n=n, n_targets=60, n_regulators=60, batch=1.0)
    Z = (X - X.mean()) / X.std(ddof=0)
    values = whiten_by_ridge(Z.to_numpy(), Z[names].to_numpy(), ridge=0.3)
    slopes = np.linalg.solve(Z[names].corr() + 0.3 * np.eye(60), Z[names].T @ Z.iloc[:, :60])
    ratios = values[:, 60:].T @ values[:, :60] / slopes
    assert np.allclose(ratios, ratios[0, 0])


def test_column_order_paths_and_subsamples_keep_the_regulator_first():
    X, names, _ = simulate_regulators(n=100, n_targets=80)
    model = Space(n_edges=30, prior=Prior(regulators=iter(names)), n_subsamples=3)
    edges = model.fit(X).network_.edges
    assert edges["frequency"].mean() > 0.5
    assert get_signs(edges) == get_signs(model.fit(X.iloc[:, ::-1]).network_.edges)
    assert model.path(X, 4)[-1].edges["source"].isin(names).all()
    assert get_signs(Space(n_edges=30, prior=model.prior).fit_covariance(X.cov(), 100).network_.edges) == get_signs(
        edges
    )


def test_required_and_forbidden_edges_apply_with_regulators(scan_mode):
    X, names, truth = simulate_regulators(n=100, n_targets=80)
    prior = Prior(regulators=names, required=[("t79", "tf3")], forbidden=[next(iter(truth)), ("t1", "t2")])
    found = get_signs(Space(0.3, prior=prior).fit(X).network_.edges)
    assert ("tf3", "t79") in found
    assert next(iter(truth)) not in found


def test_invalid_regulator_lists_raise():
    X = simulate_regulators(n=50, n_targets=20)[0].assign(flat=1.0)
    with pytest.warns(DataWarning, match="Passed over 1 regulator .*'TP53'"):
        Space(prior=Prior(regulators=pd.Series(["tf0", "TP53"]))).fit(X)
    for settings, message in [
        ({"prior": Prior(regulators=["TF0"])}, "Did you mean 'tf0'"),
        ({"prior": Prior(regulators=[])}, "empty"),
        ({"prior": Prior(regulators="flat")}, "None of the regulators can be fitted"),
        ({"prior": Prior(regulators="tf0", required=[("t1", "t2")])}, "neither is a regulator"),
        ({"prior": Prior(regulators="tf0"), "rounds": 2}, "rounds does not apply"),
        ({"prior": Prior(regulators="tf0"), "n_edges": 30}, "29 pairs with a regulator"),
    ]:
        with pytest.raises(InputError, match=message):
            Space(**settings).fit(X)


@pytest.mark.parametrize("estimator", [Space, Concord])
def test_the_device_gives_the_same_edges(estimator, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(variables, "MAX_DENSE", 0)
    monkeypatch.setattr(Gpu, "cuda", lambda: Gpu("cpu", lambda: 2**30))
    X, names, _ = simulate_regulators(n=60, n_targets=200, n_regulators=70)
    models = (estimator(n_edges=400, prior=Prior(regulators=names), device=device) for device in ("cpu", "cuda"))
    pd.testing.assert_frame_equal(*(model.fit(X).network_.edges for model in models), atol=1e-5)


def test_precision_on_ecoli_with_separated_and_unseparated_factors(public_data):
    X, truth = (pd.read_csv(public_data / f"ecoli/{name}.csv.gz") for name in ("expression", "edges"))
    edges = Space(prior=Prior(regulators=truth["source"].unique())).fit(X.select_dtypes("number")).network_.edges
    known, found = (set(map(frozenset, table[["source", "target"]].to_numpy())) for table in (truth, edges))
    assert len(found & known) > max(150, 0.4 * len(found))
