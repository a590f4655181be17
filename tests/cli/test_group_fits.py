from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import parcornet
from parcornet.cli import app


@pytest.fixture
def run_fit(tmp_path, monkeypatch):
    """Return a function that fits 205 samples, of which the first 200 alternate between two labels."""
    monkeypatch.chdir(tmp_path)
    X = parcornet.simulate("ar2", 20, 205, seed=0).data

    def run_fit(labels, *arguments):
        X.assign(tissue=[*labels * 100, "rare", "rare", "rare", np.nan, np.nan]).to_csv("data.csv")
        return CliRunner().invoke(app, ["fit", "data.csv", *arguments])

    return run_fit


def test_each_network_equals_the_fit_with_where(run_fit):
    labels = ["B cells", "T cells"]
    result = run_fit(labels, "--by", "tissue", "-o", "out")
    assert result.exit_code == 0
    assert "Left out 2 samples with no tissue" in result.output
    run_fit(labels, "--where", "tissue=T cells", "-o", "expected", "--no-report")
    actual, expected = parcornet.load("out/T_cells"), parcornet.load("expected")
    pd.testing.assert_frame_equal(actual.edges, expected.edges)
    assert (actual.run["steps"], actual.run["data"]) == (expected.run["steps"], expected.run["data"])
    index = pd.read_csv("out/groups.csv", index_col="group")
    assert index["n_samples"].to_dict() == {"B cells": 100, "T cells": 100, "rare": 3}
    assert index.loc["T cells", "n_edges"] == len(expected.edges)
    assert "at least 10 samples" in index.loc["rare", "error"]
    page = Path("out/index.html").read_text("utf-8").partition("<footer>")[0]
    assert '<a href="T_cells/report.html">T cells</a>' in page
    assert "1 group could not be fitted" in page
    assert ">rare<" not in page


@pytest.mark.parametrize("labels", [["../<b>a", "=1+1"], ["a/b", "A b"], ["con", "x"]])
def test_labels_give_distinct_directories_and_stay_text(run_fit, labels):
    assert run_fit(labels, "--by", "tissue", "-o", "out").exit_code == 0
    subdirectories = [path.parent for path in Path().glob("**/run.json")]
    assert [path.parent for path in subdirectories] == [Path("out")] * 2
    assert len({path.name.casefold() for path in subdirectories} - {"con"}) == 2
    assert "<b>a" not in Path("out/index.html").read_text("utf-8")
    assert '"=1+1' not in Path("out/groups.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "g1"], "'g1' has 205 values"),
        (["--by", "tisue"], "tisue"),
        (["--by", "tissue", "--where", "tissue=rare"], "No group of 'tissue' could be fitted. A group needs"),
    ],
)
def test_invalid_grouping_writes_nothing(run_fit, arguments, message):
    result = run_fit(["a", "b"], *arguments, "-o", "out")
    assert (result.exit_code, Path("out").exists()) == (2, False)
    assert message in result.output


def test_a_users_file_stops_the_run_before_any_fit(run_fit):
    Path("out/b").mkdir(parents=True)
    Path("out/b/edges.csv").write_text("mine")
    assert run_fit(["a", "b"], "--by", "tissue", "-o", "out").exit_code == 2
    assert [path.name for path in Path("out").rglob("*")] == ["b", "edges.csv"]
