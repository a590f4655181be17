"""Sample tables, conditions, covariates and edge lists."""

import numpy as np
import pandas as pd
import pytest

from parcornet import InputError, Prior, Space, read_annotations, read_dataset, read_edges
from parcornet.cli.input_options import InputOptions
from parcornet.io.converters import as_dataset

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(24, 4)).round(3), pd.Index([f"GSM{k}" for k in range(24)]), list("abcd"))
ANNOTATIONS = pd.DataFrame(
    {
        "sample": [f"lab{k}" for k in range(24)],
        "accession": X.index,
        "age": rng.uniform(20, 80, 24).round(1),
        "stage": [1, 2, 3] * 8,
        "sex": ["F", "M", "f", "M."] * 6,
        "code": [*np.arange(23) + 0.5, "lost"],
    }
)


@pytest.fixture
def samples_path(write_file):
    return write_file(ANNOTATIONS[::-1].to_csv(index=False), "samples.csv")


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("type!=QC", range(4, 24)),
        ("stage=2", range(1, 24, 3)),
        (["stage = 1.0, 3", "type=QC"], [0, 2, 3]),
        ("dose=5", range(0, 24, 2)),
        ("accession!=GSM0,GSM1", range(2, 24)),
    ],
)
def test_where(read_text, samples_path, where, rows):
    content = X.assign(type=["QC"] * 4 + ["study"] * 20, dose=[5, 10] * 12).to_csv()
    frame = read_text(content, where=where, samples=samples_path, exclude="dose")
    pd.testing.assert_frame_equal(frame, X.iloc[list(rows)], check_names=False)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("stage", "COLUMN=VALUE"),
        ("stag=1", "Did you mean 'stage'"),
        ("sex!=m", "No sample has 'm'.*'F', 'M'"),
        (["stage=1", "stage=2"], "No sample is left"),
    ],
)
def test_invalid_condition_raises(read_text, samples_path, where, message):
    with pytest.raises(InputError, match=message):
        read_text(X.to_csv(), where=where, samples=samples_path)


def test_excluded_samples_are_not_validated(read_text, samples_path):
    content = X.assign(type="study").to_csv() + "pool,failed,1,2,3,QC\n"
    assert len(read_text(content, samples=samples_path, where="type!=QC")) == 24
    with pytest.raises(InputError, match="lacks 1 sample of the data: 'pool'"):
        read_text(content, samples=samples_path)


def test_the_command_names_covariates_of_either_table(write_file, samples_path):
    path = str(write_file(X.assign(site=["x", "y"] * 12).to_csv()))
    for options in (
        InputOptions(samples=samples_path, covariates=["age,site"]),
        InputOptions(covariates=[str(samples_path), "age,site"]),
    ):
        data, covariates = options.read_input(path, ["sample"], prefers_counts=True)
        assert covariates == ["age", "site"]
        assert data.samples[["age", "stage", "sample"]].to_dict("list") == ANNOTATIONS[
            ["age", "stage", "sample"]
        ].to_dict("list")
    data, covariates = InputOptions(covariates=[str(samples_path)], where=["stage=1"]).read_input(
        path, ["sex"], prefers_counts=True
    )
    assert covariates == ["age", "code"]
    assert any("'F' and 'f'; 'M' and 'M.'" in note for note in data.notes)


def test_python_joins_on_the_column_that_matches(samples_path):
    table, model = read_annotations(samples_path), Space(adjust="none")
    expected = model.prepare(X, covariates=ANNOTATIONS.set_index("accession")[["age"]]).values
    np.testing.assert_array_equal(model.prepare(X, covariates=table[["accession", "age"]]).values, expected)
    for array in (ANNOTATIONS["age"].to_numpy(), ANNOTATIONS[["age"]].to_numpy()):
        np.testing.assert_allclose(model.prepare(X.to_numpy(), covariates=array).values, expected)
    with pytest.raises(InputError, match="have 5 rows, and the data 24"):
        model.prepare(X.to_numpy(), covariates=np.ones(5))
    with pytest.raises(InputError, match="'code', row 'GSM23': 'lost' is not a number"):
        model.prepare(X, covariates=table)
    assert "'F' and 'f'" in model.prepare(X, covariates=table[["accession", "sex"]]).notes[0]


def test_a_qiime_mapping_file(write_file):
    table = read_annotations(
        write_file("#SampleID\tph\tplot\n#q2:types\tnumeric\tcategorical\n# a note\n#1\t6.5\t01\nb\t7\t02\n")
    )
    assert table.to_dict("index") == {"#1": {"ph": 6.5, "plot": "01"}, "b": {"ph": 7, "plot": "02"}}


@pytest.mark.parametrize(
    ("content", "pairs"),
    [
        ("a,b\nb,c,0.5\nc,d,2\n", ["ab", "bc", "cd"]),
        ("# known links, from a paper\n#a,b\nb,c\n", [("#a", "b"), "bc"]),
        ("a\tb\n# of visits\tb\n", ["ab", ("# of visits", "b")]),
        ("a,b\nTotal,c\n", ["ab", ("Total", "c")]),
        ("gene1,gene2\ngene2,gene3\n", [("gene1", "gene2"), ("gene2", "gene3")]),
        ("Links\n\nGene_A,Gene_B\na,b\n", ["ab"]),
        ("#node1\tnode2\tscore\na\tb\t0.9\n", ["ab"]),
        ("bait,prey,score\na,b,0.9\nTotal,,0.9\n", ["ab"]),
    ],
)
def test_edge_lists_lose_no_line(write_file, content, pairs):
    edges = read_edges(write_file(content))
    assert list(zip(edges["source"], edges["target"], strict=True)) == [tuple(pair) for pair in pairs]


def test_saved_edges_can_be_a_prior(correlated, tmp_path):
    names = ["=a", "-b", "'c", "5'UTR", "#d", "# e", "Total", "NA", "007", "f, g"]
    data = correlated.iloc[:, :10].set_axis(names, axis=1)
    network = Space(n_edges=30).fit(data).network_
    network.save(tmp_path, report=False)
    edges = read_edges(tmp_path / "edges.csv")
    assert edges[["source", "target"]].to_numpy().tolist() == network.edges[["source", "target"]].to_numpy().tolist()
    assert {*edges["source"], *edges["target"]} == set(names)
    new_edges = Space(n_edges=5, prior=Prior(forbidden=edges)).fit(data).network_.edges
    assert len(new_edges) > 0
    assert new_edges.merge(edges, on=["source", "target"]).empty


def test_samples_without_names_keep_their_numbers(read_text):
    frame = read_text(X.assign(arm=["x", "y"] * 12).to_csv(index=False), where="arm=y")
    assert list(frame.index) == list(range(1, 24, 2))


def test_a_categorical_covariate_is_taken_as_declared():
    assert as_dataset(X, pd.Series(ANNOTATIONS["code"].astype(str).array, X.index, "category")).covariates.shape == (
        24,
        1,
    )


def test_similar_levels_are_reported_once(write_file):
    data = read_dataset(write_file(X.assign(sex=ANNOTATIONS["sex"].array).to_csv()), keep="sex")
    details = [step["details"] for step in as_dataset(data, "sex").steps]
    assert details == [{"column": "sex", "levels": [["F", "f"], ["M", "M."]]}]


def test_empty_rows_are_recorded_by_name(write_file):
    data = read_dataset(write_file(X.to_csv() + "GSM99,,,,\n"))
    (details,) = (step["details"] for step in data.steps)
    assert (details["action"], details["names"]) == ("empty-rows", ["GSM99"])
