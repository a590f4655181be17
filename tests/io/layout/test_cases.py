"""Small invented files in the layouts of real exports, each with its known content."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from parcornet import InputError, Prior, Space, load, read_dataset, read_table
from parcornet.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
CASES = Path(__file__).parents[1] / "cases"


@pytest.mark.parametrize(
    ("name", "shape", "sample", "variable", "value"),
    [
        ("samples_across_corner.csv", (14, 120), "Lab_5100", "glycic acid", 17317),
        ("fragpipe_three_intensities.tsv", (6, 120), "run1", "sp|Z00000|PR0_TEST", 574091),
        ("tmt_statistics_as_samples.tsv", (36, 60), "T01", "Abc0", 23.022),
        ("msdial_statistics_as_samples.txt", (8, 60), "inj1", "0", 28257),
        ("diann_sequence_counts.tsv", (12, 60), r"D:\raw\s0.raw", "P10000", 390396.8),
        ("spectronaut_two_measures.tsv", (12, 60), "[1] s0.raw", "P10000", 226990.8),
        ("proteome_discoverer_r_headers.txt", (12, 60), "F0 Sample", "GEN0", 458685.4),
        ("maxquant_sites.txt", (12, 40), "s0", "P10000", 651386.1),
        ("plink_genotypes.raw", (60, 40), "I0", "rs0_A", 2),
        ("answers_in_words.csv", (200, 10), "R001", "Q1", 3),
        ("control_probes_as_nodes.csv", (48, 50), "lane1", "GEN1", 187),
        ("code_row_above_dates.csv", (150, 12), "1/1/2000", "SERA", 100.43),
        ("animal_codes_as_nodes.csv", (150, 8), "500-1", "weight_g", 27.7),
        ("short_header_trailing_tab.txt", (16, 30), "lane01", "ACTB", 285),
        ("sectioned_mwtab.txt", (12, 20), "L01", "compound 1", 4539),
    ],
)
def test_shape_and_first_cell(name, shape, sample, variable, value):
    frame = read_table(CASES / name)
    assert (frame.shape, frame.index[0], frame.columns[0], frame.iloc[0, 0]) == (shape, sample, variable, value)


def test_kallisto_matrix_has_cells_in_rows():
    data = read_dataset(CASES / "kallisto/cells_x_genes.mtx")
    assert (data.values.shape, data.values[2, 0]) == ((200, 50), 2)
    assert (data.samples.index[0], data.names[0]) == ("AAACCTGAGAAACC0-1", "ENSG00000000000")


def test_r_dates_and_times_are_annotations():
    pytest.importorskip("rdata")
    data = read_dataset(CASES / "dates.rds")
    assert (list(data.names), list(data.samples.index)) == (
        [f"v{k}" for k in range(1, 7)],
        [f"sample{k}" for k in range(1, 31)],
    )
    assert data.samples.loc["sample1", ["date", "t"]].tolist() == ["2020-04-11", "2020-01-03 19:21:06"]


def test_haven_missing_codes_are_missing():
    pytest.importorskip("rdata")
    frame = read_table(CASES / "haven.rds")
    assert (frame.shape, frame["v2"].isna().iloc[0], frame["v2"].max()) == ((30, 6), True, 5)


def test_long_form_advice_names_the_amounts():
    with pytest.raises(InputError, match='--long "Replicate,Peptide,Area" '):
        read_table(CASES / "long_advice_wrong_column.csv")


def test_stacked_tables_need_a_choice():
    with pytest.raises(InputError, match=r"holds 4 tables.*--table 1.*lines 103 to 111, 8 rows.*Yearly returns"):
        read_table(CASES / "stacked_tables.csv", variables="columns")
    first, third = (read_table(CASES / "stacked_tables.csv", table=number) for number in (1, 3))
    assert (first.shape, first.loc["201001", "IndA"], third.loc["201001", "IndA"]) == ((96, 8), 7.27, 180)
    with pytest.raises(InputError, match="table is 5, but the file has 4 tables"):
        read_table(CASES / "stacked_tables.csv", table=5)


@pytest.mark.parametrize(
    ("arguments", "shape", "edge_count"),
    [
        ("fragpipe_three_intensities.tsv", (6, 120), 0),
        ("tmt_statistics_as_samples.tsv", (36, 60), 0),
        ("msdial_statistics_as_samples.txt", (8, 60), 0),
        ("control_probes_as_nodes.csv", (48, 64), 0),
        ("code_row_above_dates.csv", (150, 12), 3),
        ("animal_codes_as_nodes.csv", (150, 8), 2),
        ("answers_in_words.csv", (200, 10), 3),
        ("long_advice_wrong_column.csv --long Replicate,Peptide,Area", (30, 10), 3),
        ("unnamed_rows.tsv --covariates unnamed_rows.confounds.tsv", (150, 10), 2),
    ],
)
def test_command_finds_the_planted_edges(arguments, shape, edge_count, tmp_path, monkeypatch):
    monkeypatch.chdir(CASES)
    result = CliRunner().invoke(app, ["fit", *arguments.split(), "-o", str(tmp_path), "--no-report"])
    assert result.exit_code == 0, result.output
    network = load(tmp_path)
    assert f"Read {shape[0]} samples" in result.output
    assert (len(network.nodes), len(network.edges)) == (shape[1], edge_count)
    if "answers" in arguments:
        assert sorted(network.edges["source"] + network.edges["target"]) == ["Q1Q2", "Q3Q4", "Q5Q6"]
    assert ("Regressed out csf" in result.output) == ("--covariates" in arguments)


def test_regulators_by_symbol_give_the_network_of_a_table_named_by_symbol(tmp_path):
    path, list_path = CASES / "regulators_by_symbol.tsv", CASES / "regulators_by_symbol.list.txt"
    arguments = ["fit", str(path), "--regulators", str(list_path), "-o", str(tmp_path), "--no-report"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    network = load(tmp_path)
    edges = (network.edges["source_label"] + " " + network.edges["target_label"]).tolist()
    assert sorted(edges[:6]) == [f"Reg{letter} Tgt{k}" for k, letter in enumerate("abcdef")]
    by_symbol = pd.read_csv(path, sep="\t", index_col="gene_name").drop(columns="gene_id").T
    expected = Space(prior=Prior(regulators=list_path.read_text().split())).fit(by_symbol).network_.edges
    assert (edges, network.nodes["regulator"].sum()) == ((expected["source"] + " " + expected["target"]).tolist(), 6)
