import groups
import pandas as pd
import pytest
from typer.testing import CliRunner

import parcornet
from parcornet.cli import app


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    groups.simulate_trial().rename_axis("sample").to_csv("trial.csv")
    return lambda command: CliRunner().invoke(app, command.split())


def test_a_comparison_is_saved_loaded_and_reported(run_command, tmp_path):
    result = run_command("compare trial.csv --groups arm --fdr 0.001 --no-report -o out")
    assert "4 pairs differ at a false discovery rate of 0.001: 1 gained, 1 lost" in result.output
    assert "1 reversed in case, relative to control." in result.output
    assert "Groups by 'arm': case (1,000 samples) against control (1,000 samples), the reference." in result.output
    assert "A difference is case minus control." in result.output
    loaded, expected = parcornet.load("out"), parcornet.compare(groups.simulate_trial(), "arm", fdr=0.001)
    assert isinstance(loaded, parcornet.Comparison)
    assert loaded.p_value == pytest.approx(expected.p_value)
    assert [*loaded.strength, loaded.strength_p_value] == pytest.approx([*expected.strength, expected.strength_p_value])
    for name in ("edges", "nodes", "pairs", "modules"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(expected, name))
    for name, network in expected.networks.items():
        pd.testing.assert_frame_equal(loaded.networks[name].edges, network.edges)
        pd.testing.assert_frame_equal(loaded.networks[name].nodes, network.nodes)
    loaded.networks["case"].save("case")
    assert len(parcornet.load("case").edges) == len(expected.networks["case"].edges)

    assert run_command("report out").exit_code == 0
    assert "The networks differ" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "holds a comparison" in run_command("evaluate out case/edges.csv").output
    graph = pytest.importorskip("networkx").read_graphml("out/network.graphml")
    assert graph.edges["v10", "v11"]["change"] == "lost"


def test_groups_are_read_from_a_sample_table(run_command):
    table = pd.read_csv("trial.csv", index_col=0)
    table.pop("arm").map({"control": 1, "case": 0}).iloc[::-1].to_csv("samples.csv")
    table.to_csv("values.csv")
    result = run_command("compare values.csv --samples samples.csv --groups arm --reference 1 --transform rank -o out")
    assert "group 0 (1,000 samples) against group 1" in result.output
    assert groups.get_changes(parcornet.load("out"))["v10", "v11"] == "lost"


def test_labels_appear_in_summary_tables_and_report(run_command, tmp_path):
    annotations = pd.DataFrame(
        {"display_name": ["TP53", "MDM2"], "score": [1, 2]}, pd.Index(["v10", "v11"], name="probe")
    )
    annotations.to_csv("probes.csv")
    assert (
        "TP53 - MDM2: lost in case"
        in run_command("compare trial.csv --groups arm --annotations probes.csv --label display_name -o out").output
    )
    loaded = parcornet.load("out")
    assert loaded.nodes.set_index("name").loc["v11", "score_given"] == 2
    assert "TP53" in loaded.edges["source_label"].tolist()
    assert loaded.networks["case"].labels[10] == "TP53"
    assert "MDM2" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [("--groups arms", "Did you mean 'arm'"), ("--groups arm --where arm=case", "only 'case'"),
     ("--groups arm --covariance 50", "needs the samples"), ("--groups arm --fdr 2", "fdr must be")],
)  # fmt: skip
def test_invalid_options_give_one_message_and_no_directory(run_command, tmp_path, options, message):
    result = run_command(f"compare trial.csv {options} -o out")
    assert (result.exit_code, message in result.output, (tmp_path / "out").exists()) == (2, True, False), result.output


def test_probes_are_collapsed_coloured_and_tested_against_gene_sets(run_command, tmp_path):
    table = groups.simulate_groups(control=(groups.build_chain(), 500), case=(groups.build_chain(), 500))
    table.loc[table["arm"] == "case", ["v1", "v3", "v5", "v7"]] *= -1
    table.assign(second_probe=0.5 * table["v1"]).rename_axis("sample").to_csv("probes.csv")
    genes = pd.Series(
        [f"G{k}" for k in (*range(groups.N_VARIABLES), 1)], pd.Index([*groups.NAMES, "second_probe"], name="probe")
    )
    pd.DataFrame({"gene": genes, "site": ["nucleus", "cytosol"] * 30 + ["cytosol"]}).to_csv("annotations.csv")
    sets = (
        f"from {start}\t\t" + "\t".join(genes.iloc[start : start + 10]) for start in range(0, groups.N_VARIABLES, 10)
    )
    (tmp_path / "sets.gmt").write_text("\n".join(sets))
    options = "--annotations annotations.csv --collapse gene --colour site --gene-sets sets.gmt"
    result = run_command(f"compare probes.csv --groups arm --fdr {groups.STRICT_FDR} {options} -o out")
    assert "Collapsed 61 variables to 60" in result.output
    assert "Set aside" not in result.output
    loaded, page = parcornet.load("out"), (tmp_path / "out/report.html").read_text("utf-8")
    assert loaded.enrichment[["of", "gene_set"]].to_numpy().tolist() == [
        ["rewired", "from 0"],
        ["reversed in case", "from 0"],
    ]
    assert "rewired, from 0" in result.output
    assert "rewired, from 0" in page
    assert all(any(network.modules["title"]) for network in loaded.networks.values())
    assert loaded.modules["title"].str.startswith("from").any()
    legend_texts = [text.get_text() for text in parcornet.plots.changes(loaded).get_legend().get_texts()]
    assert legend_texts == ["reversed in case", "cytosol", "nucleus"]


def test_identical_groups_give_no_enrichment(run_command):
    comparison = parcornet.compare(
        groups.simulate_groups(a=(groups.build_chain(), 200), b=(groups.build_chain(), 200)), "arm"
    )
    comparison.enrich({"first": groups.NAMES[:10]}).save("out")
    assert parcornet.load("out").enrichment.empty
