"""Annotations, modules and gene sets, from the input files to the saved result."""

import json

import numpy as np
import pandas as pd
import pytest
from planted import simulate_modules
from typer.testing import CliRunner

import parcornet
from parcornet.cli import app
from parcornet.preprocessing.collapse import collapse

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The variables are probes. The first gene has a second probe, with a larger variance."""
    monkeypatch.chdir(tmp_path)
    X, drivers = simulate_modules()
    genes = [*X.columns, "m0s0v0"]
    X["second_probe"] = 2 * X["m0s0v0"] + np.random.default_rng(0).normal(size=len(X))
    X.columns = [f"{k}_at" for k in range(len(genes))]
    X.rename_axis("sample").to_csv("data.csv")
    annotations = pd.DataFrame(
        {"Gene Symbol": genes, "ID": X.columns, "degree": "high", "kind": [name[0] for name in genes]}
    )
    annotations.iloc[::-1].drop(index=60).to_csv("probes.csv", index=False)
    drivers[["m1"]].rename_axis("sample").to_csv("samples.csv")
    lines = ["\t".join([f"SET{k}", "about", *(name for name in genes if name[:2] == f"m{k}")]) for k in range(3)]
    (tmp_path / "sets.gmt").write_text("\n".join(lines))
    return X, annotations


def run_fit(options):
    return CliRunner().invoke(app, f"fit data.csv -o out --no-report {options}".split())


def test_annotations_enrichment_and_scores_are_saved_and_loaded(study, tmp_path):
    result = run_fit(
        "--annotations probes.csv --colour kind --gene-sets sets.gmt --samples samples.csv --sample-scores"
    )
    assert result.exit_code == 0, result.output
    assert "SET1; m1s" in result.output and "follows m1" in result.output
    network = parcornet.load("out")
    assert network.run["display"] == {"label": "Gene Symbol", "colour": "kind"}
    assert network.labels[[0, 1, 60]].tolist() == ["m0s0v0 (0_at)", "m0s0v1", "60_at"]
    assert network.nodes["degree"].dtype.kind == "i" and network.nodes["degree_given"][0] == "high"
    assert network.edges["source_label"].tolist() == network.labels[network.ends()[0]].tolist()
    assert "1_at" in network.around("m0s0v1").names
    assert pd.read_csv("out/modules.csv", keep_default_na=False, na_values={"stability": ""}).equals(network.modules)

    X = parcornet.read_dataset("data.csv", samples="samples.csv")
    expected = (
        parcornet.Space(sample_scores=True).fit(X).network_.annotate("probes.csv", colour="kind").enrich("sets.gmt")
    )
    for table in ("edges", "modules", "enrichment", "associations", "scores"):
        assert len(getattr(expected, table))
        pd.testing.assert_frame_equal(getattr(network, table), getattr(expected, table))

    assert run_fit("").exit_code == 0
    assert not (tmp_path / "out/scores.csv").exists()
    assert not any("sample 1" in path.read_text() for path in (tmp_path / "out").iterdir())


def test_collapsing_keeps_the_most_variable_probe(study):
    X, annotations = study
    annotations.rename(columns={"Gene Symbol": "gene"}).to_csv("probes.csv", index=False)
    assert run_fit("--annotations probes.csv --collapse gene --regulators m0s0v0,m1s0v0").exit_code == 0
    network = parcornet.load("out")
    assert network.nodes.set_index("name").loc["m0s0v0", "collapsed_from"] == X.columns[-1]
    assert set(network.edges["source"]) == {"m0s0v0", "m1s0v0"}
    collapsed = collapse(X, annotations.set_index("ID")["Gene Symbol"])
    assert collapsed.columns.equals(network.names)
    assert collapsed["m0s0v0"].equals(X.iloc[:, -1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--annotations samples.csv", "No column of the annotations names the variables"),
        ("--annotations probes.csv --label symbol", "'Gene Symbol'"),
        ("--collapse gene", "There are none"),
        ("--gene-sets sets.gmt", "Too few match"),
        ("--gene-sets absent.gmt", "absent.gmt"),
    ],
)
def test_invalid_options_raise_before_the_fit(study, tmp_path, monkeypatch, options, message):
    monkeypatch.delattr("parcornet.estimators.base.NetworkEstimator.fit_prepared")
    result = run_fit(options)
    assert result.exit_code != 0 and message in result.output
    assert not (tmp_path / "out").exists()


def test_anndata_annotations_are_read_and_results_are_exported(study):
    anndata = pytest.importorskip("anndata")
    X, annotations = study
    adata = anndata.AnnData(X, var=annotations.set_index("ID").rename_axis(None))
    prior = parcornet.Prior(forbidden=[("1_at", "2_at")])
    network = parcornet.Space(prior=prior, sample_scores=True).fit(adata).network_.enrich("sets.gmt")
    network.to_anndata(adata, "net")
    adata.write_h5ad("exported.h5ad")
    reloaded, (i, j) = anndata.read_h5ad("exported.h5ad"), network.ends()
    assert network.labels[1] == "m0s0v1"
    assert np.array_equal(reloaded.var["net_submodule"], network.nodes["submodule"]) and "net_kind" not in reloaded.var
    assert np.array_equal(reloaded.varp["net_q_value"].toarray()[i, j], network.edges["q_value"])
    assert np.array_equal(reloaded.obsm["net_scores"], network.scores)
    assert reloaded.uns["net"]["params"]["adjust"] == "auto"
    assert json.loads(reloaded.uns["net"]["run"])["alpha"] == network.run["alpha"]
    assert reloaded.uns["net"]["enrichment"]["gene_set"].tolist() == network.enrichment["gene_set"].tolist()


def test_graphml_has_the_labels_and_the_settings(study):
    networkx = pytest.importorskip("networkx")
    assert run_fit("--annotations probes.csv --fdr 0.1").exit_code == 0
    graph, network = networkx.read_graphml("out/network.graphml"), parcornet.load("out")
    assert [node["label"] for node in graph.nodes.values()] == network.labels.tolist()
    assert [node["submodule"] for node in graph.nodes.values()] == network.nodes["submodule"].tolist()
    assert json.loads(graph.graph["settings"])["fdr"] == 0.1
