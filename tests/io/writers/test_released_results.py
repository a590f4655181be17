"""A result that a release saved loads without loss in every later release."""

import html
import json
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from typer.testing import CliRunner

from parcornet import Comparison, InputError, load, plots
from parcornet.cli import app
from parcornet.report.summary import summarize_network
from parcornet.results.loading import rebuild_report

SAVED = Path(__file__).parents[1] / "saved-by-0.1.0"
RESULTS = [SAVED, *sorted(SAVED.parent.glob("saved/format-*"))]


@pytest.mark.parametrize("saved_again", [False, True])
def test_format_1_loads_without_loss(saved_again, tmp_path):
    network, record = load(SAVED), json.loads((SAVED / "run.json").read_text())
    if saved_again:
        network.save(tmp_path)
        network = load(tmp_path)
    for name in ("edges", "nodes"):
        expected = pd.read_csv(SAVED / f"{name}.csv", engine="pyarrow").replace("'=g2", "=g2")
        pd.testing.assert_frame_equal(getattr(network, name), expected, check_dtype=False, check_exact=True)
    assert {"=g2", "007"} <= set(network.names)
    assert network.path.to_dict("list") == record["path"]
    assert network.hub_path.to_dict("split") == record["hub_path"]
    assert record.pop("data").items() <= network.run["data"].items()
    for key in record.keys() - {"format", "format_version", "files", "n_edges", "power_law", "path", "hub_path"}:
        assert network.run[key] == record[key]
    assert [step["name"] for step in network.run["steps"]] == ["read", "transform", "screen", "impute", "covariates"]


def test_format_1_summary_and_report_describe_its_steps(tmp_path):
    rebuild_report(directory := shutil.copytree(SAVED, tmp_path / "result"))
    assert "Regressed out batch (2 categories)." in (directory / "report.html").read_text("utf-8")
    assert "Kept 36 of 40 variables, those with the largest variance." in summarize_network(load(directory))
    pd.testing.assert_frame_equal(load(directory).edges, load(SAVED).edges)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("format-1-no-covariates", "The edges are those of the penalised fit."),
        ("format-2-penalised-default", "The edges are those of the penalised fit."),
        ("format-2-hybrid-default", "other edges with a local false discovery rate under 0.75"),
        ("format-2-edge-count-and-fdr", "The edges are the pairs with q ≤ 0.1,"),
    ],
)
def test_older_results_are_described_as_they_were_made(name, expected, tmp_path):
    directory = shutil.copytree(SAVED.parent / "saved" / name, tmp_path / "result")
    network = load(directory)
    rebuild_report(directory)
    assert expected in (directory / "report.html").read_text("utf-8")
    summary = "\n".join(summarize_network(network))
    assert f"Network: {len(network.edges)} edges" in summary
    assert ("not shrunk" in summary) == ("penalised fit." not in expected)
    assert "all other variables" not in summary
    assert network.run["data"]["degrees_of_freedom"] == network.run["data"]["n_samples"] - 1
    assert plots.network(network).collections
    plt.close("all")
    network.save(tmp_path / "copy")
    pd.testing.assert_frame_equal(load(tmp_path / "copy").edges, network.edges)


def test_an_older_annotation_is_not_taken_for_a_new_result_column(tmp_path):
    network = load(SAVED.parent / "saved/format-2-penalised-default")
    expected_hubs = network.hubs()["name"].tolist()
    network.nodes["hub_score"], network.run["display"] = -network.nodes["degree"], {"colour": "hub_score"}
    network.save(tmp_path, report=False)
    record = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(record | {"format_version": 2}))
    loaded = load(tmp_path)
    assert loaded.nodes["hub_score_given"].equals(network.nodes["hub_score"])
    assert loaded.run["display"] == {"colour": "hub_score_given"}
    assert loaded.hubs()["name"].tolist() == expected_hubs


def test_format_1_is_replaced_only_if_unmodified(tmp_path):
    load(SAVED).save(shutil.copytree(SAVED, tmp_path / "untouched"), report=False)
    assert json.loads((tmp_path / "untouched/run.json").read_text())["format_version"] == 3
    directory = shutil.copytree(SAVED, tmp_path / "result")
    (directory / "nodes.csv").write_text("name,height,weight\nann,1,2\n")
    with pytest.raises(InputError, match=r"holds 'nodes\.csv', which"):
        load(SAVED).save(directory)


def test_format_1_with_truncated_edges_raises(tmp_path):
    directory = shutil.copytree(SAVED, tmp_path / "result")
    (directory / "edges.csv").write_text("".join((SAVED / "edges.csv").read_text().splitlines(True)[:3]))
    with pytest.raises(InputError, match="has 2 rows"):
        load(directory)
    with pytest.raises(InputError, match=r"holds 'edges\.csv', which"):
        load(SAVED).save(directory)


@pytest.mark.filterwarnings("error::parcornet.DataWarning")
@pytest.mark.parametrize("source", RESULTS, ids=lambda path: path.name)
def test_saving_a_released_result_again_loses_nothing(source, tmp_path):
    directory = shutil.copytree(source, tmp_path / "result")
    load(directory).save(directory)
    for path in source.glob("*.csv"):
        expected, actual = pd.read_csv(path), pd.read_csv(directory / path.name)
        pd.testing.assert_frame_equal(actual[expected.columns], expected, check_exact=True)
    expected, actual = (json.loads((each / "run.json").read_text()) for each in (source, directory))
    for run in (actual, *actual.get("networks", {}).values()):
        for step in run.get("steps", ()):  # The migration adds these details, which no released result has.
            step["details"].pop("source", None)
            step["details"].pop("anonymous_text", None)
    assert expected.pop("data").items() <= actual["data"].items()
    if expected.get("power_law"):  # Saving computes it again.
        assert actual["power_law"] == pytest.approx(expected.pop("power_law"), rel=1e-12)
    for key in expected.keys() - {"format_version", "files", "checksums", "columns"}:
        assert actual[key] == expected[key], key


@pytest.mark.parametrize("source", RESULTS, ids=lambda path: path.name)
def test_report_command_accepts_a_released_result(source, tmp_path):
    directory = shutil.copytree(source, tmp_path / "result")
    outcome = CliRunner().invoke(app, ["report", str(directory)])
    assert outcome.exit_code == 0, outcome.output
    page, result = (directory / "report.html").read_text("utf-8"), load(directory)
    assert all(json.dumps(name) in page for name in result.edges["source"])
    assert all(
        html.escape(step["text"].split(":")[0], quote=False)[:20] in page for step in result.run.get("steps", ())
    )


@pytest.mark.parametrize("source", RESULTS, ids=lambda path: path.name)
def test_released_result_can_be_plotted(source):
    result = load(source)
    if isinstance(result, Comparison):
        functions = [plots.changes, plots.side_by_side]
    else:
        functions = [plots.network, plots.heat_map, plots.path, plots.hub_ranks, plots.degree_distribution]
        functions += [plots.intervals, plots.modules] * ("module" in result.nodes)
        functions += [plots.factors] * bool(result.factors.size)
    for plot in functions:
        assert any(axes.has_data() for axes in plot(result).figure.axes), plot.__name__
        plt.close("all")
