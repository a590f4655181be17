"""The default on realistic tables: no edges under the null, and the true network under a nuisance."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import realistic
from numpy.random import default_rng
from realistic import MORE_NULLS, NUISANCES, NULLS
from step_log import get_steps

import parcornet
from parcornet import Space, evaluate, read_table, simulate

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
CASES = Path(__file__).parent / "cases"
ALL_NULLS = NULLS | MORE_NULLS


def count_edges(X, estimator=Space):
    return estimator().fit(X).partial_correlation_.nnz // 2


@pytest.mark.parametrize("name", ALL_NULLS)
@pytest.mark.slow
def test_null_tables_have_no_edges(name):
    assert np.mean([count_edges(ALL_NULLS[name](default_rng(seed))) for seed in range(2)]) <= 1


@pytest.mark.parametrize("estimator", ["Neighborhood", "Concord", "GraphicalLasso"])
@pytest.mark.parametrize("name", ["rare binary", "microbiome", "five factors", "price levels"])
def test_null_tables_have_no_edges_with_other_estimators(estimator, name):
    assert count_edges(NULLS[name](default_rng(0)), getattr(parcornet, estimator)) <= 2


@pytest.mark.parametrize("name", NUISANCES)
@pytest.mark.slow
def test_network_is_recovered_under_a_nuisance(name):
    simulation = simulate("hub", 1000 if name == "single cells" else 400, NUISANCES[name][0], seed=0)
    scores = evaluate(Space().fit(realistic.apply_nuisance(name, simulation, default_rng(0))).network_, simulation)
    assert scores["precision"] > (0.8 if name == "single cells" else 0.9)
    assert scores["recall"] > (0.5 if name == "single cells" else 0.62)


def test_network_is_recovered_from_unlabelled_replicates():
    simulation, rng = simulate("ar2", 60, 300, seed=0), default_rng(0)
    X = simulation.data.iloc[np.repeat(np.arange(300), 3)] + 0.3 * rng.normal(size=(900, 60))
    network = Space().fit(X.sample(frac=1, random_state=0, ignore_index=True)).network_
    scores = evaluate(network, simulation)
    assert 250 < get_steps(network)["dependence"]["details"]["effective_sample_size"] < 450
    assert scores["precision"] > 0.9
    assert scores["recall"] > 0.8


@pytest.mark.parametrize(
    ("kind", "p", "n"), [("hub", 500, 250), ("power-law", 300, 100), ("ar2", 200, 900), ("uniform", 30, 140)]
)
def test_gaussian_table_is_unchanged(kind, p, n):
    X = simulate(kind, p, n, seed=0).data + 10
    data = Space().prepare(X)
    assert data.steps == ()
    np.testing.assert_array_equal(data.values, X)
    assert Space().fit(X).network_.factors.shape == (p, 0)


@pytest.mark.parametrize(
    ("file", "max_edges", "step", "expected_text"),
    [
        ("otu_one_sample_stall.tsv", 0, "rare", "'ASV001'"),
        ("independent_price_levels.csv", 0, "serial", "first differences of 12 variables"),
        ("autocorrelated_regions.csv", 0, "serial", "AR(1)"),
        ("repeated_subjects.csv", 0, "subjects", "Each of 50 subjects has 3 rows"),
        ("survey_999_codes.csv", 1, "missing-codes", "Treated 999 as missing"),
        ("returns_minus_99_99.csv", 0, "missing-codes", "550 values"),
        ("one_outlier_sample.csv", 1, "noisy-samples", "'B08'"),
        ("duplicate_variable.csv", 7, "duplicates", "'roi04' stands for 'roi04_again'"),
        ("overlapping_metacells.csv", 0, "dependence", "genomic control"),
    ],
)
def test_each_step_is_reported_and_can_be_skipped(file, max_edges, step, expected_text):
    X = read_table(CASES / file)
    network = Space().fit(X).network_
    assert len(network.edges) <= max_edges
    assert any(expected_text in entry["text"] for entry in network.run["steps"] if entry["name"] == step)
    assert step not in get_steps(Space(skip=step).prepare(X))


def test_ranks_that_agree_by_chance_are_neither_duplicates_nor_edges():
    network = Space().fit(read_table(CASES / "same_ranks_called_identical.tsv")).network_
    assert "duplicates" not in get_steps(network)
    assert network.edges.empty


def test_repeated_row_names_of_classes_keep_all_rows():
    X = read_table(CASES / "stages_as_row_names.csv")
    network = Space().fit(X).network_
    centered = X - X.groupby(level=0).transform("mean")
    expected = Space().fit(centered.reset_index(drop=True)).network_.edges.nsmallest(5, "q_value")
    assert network.run["data"]["n_samples"] == 240
    assert sorted(network.edges["source"] + network.edges["target"]) == sorted(expected["source"] + expected["target"])


def test_halves_of_a_real_table_agree(public_data):
    X = pd.read_csv(public_data / "nki/prognostic.csv.gz", index_col=0)
    first, second = (Space().prepare(X.iloc[start::2]) for start in (0, 1))
    network = Space().fit_prepared(first).network_
    correlations = pd.DataFrame(second.values, columns=second.names).reindex(columns=network.names).corr()
    assert len(network.edges) > 500
    assert (correlations.to_numpy()[network.ends()] * network.edges["partial_correlation"] > 0).mean() > 0.9
