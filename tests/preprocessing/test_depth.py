"""Size factors, count recovery and closure."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import realistic
import scipy.sparse
from numpy.random import default_rng
from step_log import fit_edges, get_steps
from typer.testing import CliRunner

from parcornet import Space, load, read_table, simulate
from parcornet.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


def test_size_factors_match_the_true_depths_despite_an_abundant_gene():
    rng = default_rng(0)
    depths, means = rng.lognormal(0, 0.5, 200), rng.lognormal(2, 1.5, 300)
    X = rng.poisson(depths[:, None] * means)
    X[:, 0] = rng.lognormal(9, 1, 200) * depths
    factors = Space().prepare(X).size_factors.factors
    assert np.std(np.log(factors / depths)) < 0.03 < 0.3 < np.std(np.log(X.sum(axis=1) / depths))


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "normalize",
    [realistic.normalize_rows, realistic.log_normalize, lambda X: np.log2(1 + 1e6 * realistic.normalize_rows(X))],
)
def test_normalised_counts_give_the_network_of_the_counts(normalize, container):
    counts = realistic.apply_nuisance("single cells", simulate("hub", 100, 1500, seed=0), default_rng(0)).to_numpy()
    expected = fit_edges(counts)
    assert len(expected) > 10
    assert fit_edges(container(normalize(counts))) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("settings", [{"skip": "depth"}, {"adjust": "none"}, {"transformation": "rank"}])
def test_explicit_settings_prevent_count_recovery(settings):
    X = realistic.log_normalize(realistic.draw_cells(default_rng(0), 200, 200))
    assert all("recovered_from" not in step["details"] for step in Space(**settings).prepare(X).steps)


@pytest.mark.parametrize(("scale", "decimals"), [(1, 1), (0.01, 3), (5, 0)])
def test_rounded_measurements_are_not_normalised_counts(scale, decimals):
    X = (scale * default_rng(0).lognormal(0, 1.2, (250, 100))).round(decimals) / 2
    assert all("recovered_from" not in step["details"] for step in Space().prepare(X).steps)


@pytest.mark.parametrize("name", ["tall counts", "15 proportions"])
def test_closure_leaves_no_bias_in_the_exact_partial_correlations(name):
    values = Space().prepare(realistic.MORE_NULLS[name](default_rng(0))).values
    precision = np.linalg.inv(np.corrcoef(values.T))
    scales = np.sqrt(precision.diagonal())
    z_scores = (-precision / scales / scales[:, None])[np.triu_indices(len(scales), 1)] * np.sqrt(len(values))
    assert abs(z_scores.mean()) < 0.2
    assert z_scores.std() < 1.25


@pytest.mark.parametrize("settings", [{}, {"transformation": "clr"}, {"transformation": "log-cpm"}])
def test_measurements_beside_counts_get_no_edge(settings):
    network = Space(**settings).fit(read_table(Path(__file__).parent / "cases/counts_with_metadata.csv")).network_
    nodes = network.nodes.set_index("name")
    assert network.run["steps"][0]["text"].endswith(": 'pH', 'temperature'.")
    assert nodes.loc[["pH", "temperature"], "degree"].tolist() == [0, 0]
    assert nodes["degree"].sum() > 10


@pytest.mark.parametrize("options", ["", "--transform log-cpm --adjust none", "--transform clr"])
def test_depth_is_estimated_before_variables_are_selected(options, tmp_path):
    X = realistic.draw_counts(default_rng(0), 0.3 * default_rng(1).normal(size=(400, 300)), 5, 0.6)
    pd.DataFrame(X).add_prefix("gene").rename_axis("sample").to_csv(tmp_path / "counts.csv")
    command = f"fit {tmp_path}/counts.csv -o {tmp_path}/out --include gene1,gene2,gene3,gene4 --no-report {options}"
    assert CliRunner().invoke(app, command.split()).exit_code == 0
    assert load(tmp_path / "out").edges.empty


def test_shallow_samples_are_dropped():
    X = realistic.NULLS["microbiome"](default_rng(0))
    X[3], X[7] = 0, np.eye(100)[0]
    assert get_steps(Space().prepare(X))["shallow-samples"]["details"]["samples"] == ["3", "7"]


def test_empty_sample_among_proportions_gives_no_edges():
    X = default_rng(0).dirichlet(np.ones(30), 100)
    X[3] = 0
    assert len(fit_edges(X)) == 0
