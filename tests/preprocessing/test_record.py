"""A Dataset carries its file and steps to the result. A frame carries only what its documented ``attrs`` hold."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from parcornet import InputError, Space, collapse, cox_screen, load, most_variable, read_dataset, read_table, transform
from parcornet.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture
def amounts(hub):
    return np.exp(hub.data.iloc[:, :40])


@pytest.fixture
def path(amounts, tmp_path):
    amounts.assign(site=np.resize(["a", "b"], 120), patient=np.arange(120) // 2).to_csv(tmp_path / "study.csv")
    return tmp_path / "study.csv"


@pytest.fixture
def probes_path(amounts, tmp_path):
    """Variables in rows, with two probes for each gene, and one missing annotation."""
    annotations = {"gene_name": [f"G{k // 2}" for k in range(40)], "length": [np.nan, *range(39)]}
    amounts.T.assign(**annotations).rename_axis("probe").to_csv(tmp_path / "probes.csv")
    return tmp_path / "probes.csv"


def fit_record(X, **arguments):
    return Space(0.9, adjust="none").fit(X, **arguments).network_.run


def get_step_names(run):
    return [step["details"].get("transformation", step["name"]) for step in run["steps"]]


def test_steps_are_recorded_in_order(path, amounts):
    data = read_dataset(path, keep="patient")
    assert get_step_names(fit_record(transform(most_variable(data, 30), "log"))) == ["read", "screen", "log"]
    survival = amounts[[]].assign(time=amounts["g1"], event=1)
    run = fit_record(cox_screen(transform(data, "log"), survival, top=30), covariates="site")
    assert get_step_names(run) == ["read", "log", "screen", "covariates"]
    assert all(step["text"] for step in run["steps"])
    assert run["data"]["source"] == "study.csv"
    assert json.loads(json.dumps(run)) == run


@pytest.mark.parametrize("arguments", ["", "--transform log --top-variable 30"])
def test_dataset_gives_the_result_of_the_command(path, tmp_path, arguments):
    command = f"fit -o {(tmp_path / 'out').as_posix()} --no-report --covariates g2 --where site=a {arguments}"
    assert CliRunner().invoke(app, [*command.split(), str(path)]).exit_code == 0
    data = read_dataset(path, keep="g2", where="site=a")
    data = most_variable(transform(data, "log"), 30) if arguments else data
    expected, actual = load(tmp_path / "out"), Space().fit(data, covariates="g2").network_
    for name in ("edges", "nodes"):
        pd.testing.assert_frame_equal(getattr(actual, name), getattr(expected, name))
    assert (actual.run["data"], actual.run["steps"]) == (expected.run["data"], expected.run["steps"])


def test_reader_steps_have_typed_details(path):
    data = read_dataset(path, keep="patient", exclude="g1", where="patient!=0")
    assert [(step["name"], step["details"]) for step in data.steps] == [
        ("read", {"action": "annotations", "names": ["site"]}),
        ("where", {"n_kept": 118, "n_before": 120, "conditions": ["patient!=0"]}),
        ("choose", {"n_kept": 39, "n_before": 40}),
    ]


def test_numeric_covariate_of_a_dataset_needs_keep(path):
    with pytest.raises(InputError, match="pass keep='g2' to read_dataset"):
        Space().fit(read_dataset(path), covariates="g2")


def test_sample_annotation_of_a_frame_needs_keep(path):
    with pytest.raises(InputError, match=r"names 'site'.*request it with keep="):
        Space().fit(read_table(path), covariates="site")


def test_frame_fits_like_a_new_frame_with_its_values(path):
    X = transform(read_table(path), "rank")
    actual, expected = (Space().fit(each).network_ for each in (X, pd.DataFrame(X.to_numpy(), X.index, X.columns)))
    pd.testing.assert_frame_equal(actual.edges, expected.edges)
    assert actual.run == expected.run


def test_variable_annotations_follow_a_frame_by_name(probes_path):
    X = read_table(probes_path)
    for frame in (X, X.copy(), np.log(X).iloc[10:, :9:-1], pickle.loads(pickle.dumps(X)), most_variable(X, 20)):
        nodes = Space(0.9).fit(frame).network_.annotate(label="gene_name").nodes.set_index("name")
        expected = read_dataset(probes_path).variables.loc[frame.columns]
        pd.testing.assert_frame_equal(nodes[expected.columns], expected, check_names=False, check_dtype=False)
    assert "gene_name" not in Space(0.9).fit(X.add_prefix("new_")).network_.nodes


def test_collapse_finds_the_annotation_in_a_frame_or_dataset(probes_path):
    frame, data = collapse(read_table(probes_path), "gene_name"), collapse(read_dataset(probes_path), "gene_name")
    assert list(frame) == list(data.names) == [f"G{k}" for k in range(20)]
    assert Space(0.9).fit(frame).network_.nodes["collapsed_from"].tolist() == data.variables["collapsed_from"].tolist()


def test_variability_follows_a_ranked_frame_by_name(hub):
    X = hub.data * np.random.default_rng(0).uniform(1, 9, 200)
    ranked = transform(X, "rank").copy().iloc[:, :9:-1]
    assert set(most_variable(ranked, 5)) == set(X[ranked.columns].var().nlargest(5).index)


def test_attrs_do_not_hinder_pandas(probes_path, tmp_path):
    X = transform(read_table(probes_path), "rank")
    assert json.loads(json.dumps(X.attrs, allow_nan=False)) == X.attrs
    assert X["g1"].attrs["variability"] is X.attrs["variability"]  # A copy for each column would take quadratic time.
    pd.concat([X, X]).to_parquet(tmp_path / "table.parquet")
    assert pd.read_parquet(tmp_path / "table.parquet").attrs == X.attrs


def test_covariance_dataset_keeps_its_source(amounts, tmp_path):
    amounts.corr().to_csv(tmp_path / "matrix.csv")
    network = Space().fit_covariance(read_dataset(tmp_path / "matrix.csv"), 120).network_
    assert network.run["data"]["source"] == "matrix.csv"
    pd.testing.assert_frame_equal(network.edges, Space().fit_covariance(amounts.corr(), 120).network_.edges)


def test_other_attrs_are_ignored(hub, tmp_path):
    X = hub.data.copy()
    X.attrs = {"source": "lab", "notes": 3, "variability": "high", "variable_annotations": {"a": 1}}
    Space().fit(X).network_.save(tmp_path, report=False)
    assert "source" not in load(tmp_path).run["data"]
