"""Module loadings, and the scores of fitted and of new samples."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import simulate_modules
from scipy.sparse import csr_array

from parcornet import InputError, Space, load
from parcornet.analysis.sample_scores import compute_loadings
from parcornet.solvers.inner_products import InnerProducts

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture(scope="module")
def fitted_modules():
    X, drivers = simulate_modules()
    return X, drivers, Space(sample_scores=True).fit(X).network_


def test_module_score_is_the_first_principal_component(fitted_modules):
    X, drivers, network = fitted_modules
    number = network.nodes.set_index("name").loc["m0s0v0", "module"]
    members = X.loc[:, (network.nodes["module"] == number).to_numpy()]
    component = np.linalg.svd((members - members.mean()) / members.std(), full_matrices=False)[0][:, 0]
    assert abs(np.corrcoef(component, network.scores[f"module_{number}"])[0, 1]) > 0.9999
    assert network.scores[f"module_{number}"].corr(drivers["m0"]) > 0.7


def test_sparse_and_dense_tables_give_the_same_scores():
    rng = np.random.default_rng(0)
    X = (np.repeat(rng.normal(size=(300, 2)), 70, axis=1) + rng.normal(size=(300, 140))).clip(0)
    dense, sparse = (Space(adjust="none", sample_scores=True).fit(table).network_ for table in (X, csr_array(X)))
    assert dense.modules["size"].max() == 70
    assert np.allclose(dense.scores, sparse.scores, atol=1e-6)


@pytest.mark.parametrize("size", [2, 7, 70])
@pytest.mark.parametrize("is_dense", [True, False])
def test_loadings_match_singular_vectors(correlated, size, is_dense):
    columns = ((correlated - correlated.mean()) / correlated.std() / np.sqrt(len(correlated) - 1)).to_numpy().T
    variables = InnerProducts(len(correlated), columns, columns @ columns.T if is_dense else None)
    groups = np.array([np.random.default_rng(seed).permutation(len(columns))[:size] for seed in range(3)])
    for members, loadings in zip(groups, compute_loadings(variables, groups), strict=True):
        expected = columns[members] @ np.linalg.svd(columns[members])[2][0]
        assert np.allclose(loadings, expected * np.sign(expected @ loadings))
        assert np.sign(loadings).sum() >= 0


def test_membership_is_the_correlation_with_the_score_and_orders_the_central_members(fitted_modules):
    X, _, network = fitted_modules
    nodes = network.nodes.set_index("name")
    assert nodes["module_membership"].isna().equals(nodes["module"] == 0)
    for row in network.modules.to_dict("records"):
        members = nodes.index[nodes[row["level"]] == row["number"]]
        expected = X[members].corrwith(network.scores[f"{row['level']}_{row['number']}"])
        assert np.allclose(nodes.loc[members, f"{row['level']}_membership"], expected)
        central = row["central"].split(", ")
        assert np.allclose(expected[central].abs(), expected.abs().nlargest(len(central)))


def test_loaded_network_reproduces_the_fitted_scores(fitted_modules, tmp_path):
    X, _, network = fitted_modules
    network.save(tmp_path, report=False)
    for level in ("module", "submodule"):
        scores = load(tmp_path).compute_module_scores(X.iloc[:, ::-1], level=level)
        assert scores.index.equals(X.index)
        assert np.allclose(scores, network.scores.filter(regex=f"^{level}_"))


def test_counts_from_another_platform_recover_the_drivers(fitted_modules):
    numbers, rng = fitted_modules[2].nodes.set_index("name")["module"], np.random.default_rng(0)
    X, drivers = simulate_modules(n_noise=200, seed=1)
    X = X.drop(columns=[name for name in X if name.startswith("m2") or name.endswith("v3")])
    depths = np.exp(rng.normal(size=(len(X), 1)))
    counts = pd.DataFrame(rng.poisson(depths * np.exp(4 + X / 2)), X.index, X.columns)
    scores = fitted_modules[2].compute_module_scores(counts)
    for module in ("m0", "m1"):
        assert scores[f"module_{numbers[f'{module}s0v0']}"].corr(drivers[module]) > 0.75


def test_module_without_measured_members_has_no_score(fitted_modules):
    X, _, network = fitted_modules
    scores = network.compute_module_scores(X.loc[:, (network.nodes["module"] != 1).to_numpy()])
    assert scores.isna().all().tolist() == [True] + [False] * (scores.shape[1] - 1)


def test_single_sample_is_scored_against_a_reference(fitted_modules):
    X, _, network = fitted_modules
    scores = network.compute_module_scores(X.iloc[[7]], reference=X)
    assert scores.index.tolist() == ["sample 7"]
    assert np.allclose(scores, network.scores.loc[scores.index, scores.columns])
    with pytest.raises(InputError, match=r"only 1 sample.*reference="):
        network.compute_module_scores(X.iloc[[7]])


def test_unmatched_tables_and_networks_without_loadings_raise(fitted_modules):
    X, _, network = fitted_modules
    with pytest.raises(InputError, match="shares 0 of the network's variables"):
        network.compute_module_scores(X.add_prefix("other "))
    with pytest.raises(InputError, match="no variable names"):
        network.compute_module_scores(X.to_numpy()[:, :10])
    with pytest.raises(InputError, match="no module loadings"):
        replace(network, nodes=network.nodes.drop(columns="module_membership")).compute_module_scores(X)


def test_anndata_gets_module_scores_in_obs(fitted_modules):
    X, _, network = fitted_modules
    adata = pytest.importorskip("anndata").AnnData(X, obs=pd.DataFrame({"site": "a"}, X.index))
    Space(module_resolution=3).fit(adata).network_.to_anndata(adata)
    refitted = Space().fit(adata).network_
    assert refitted.associations.empty  # The earlier scores are no annotations.
    refitted.to_anndata(adata)
    expected = network.scores.filter(regex="^module_")
    assert list(adata.obs) == ["site", *expected]
    assert np.allclose(adata.obs[expected.columns], expected)
