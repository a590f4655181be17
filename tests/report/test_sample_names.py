"""report.html contains no sample's name, whichever step or note recorded it."""

import base64
import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from parcornet import Space, compare, load, read_dataset, read_table
from parcornet.cli import app
from parcornet.report.privacy import redact_command
from parcornet.report.steps import describe_step

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
PREFIX = "GSM77"
SAVED_RESULTS = sorted(path.parent for path in (Path(__file__).parents[1] / "io/saved").glob("*/run.json"))


def render_page(result, directory):
    result.save(directory)
    return (directory / "report.html").read_text("utf-8")


def assert_pages_are_anonymous(result, directory):
    """Check the page of ``result``, and that of its saved and loaded copy."""
    for page in (
        render_page(result, directory / "fresh"),
        render_page(load(directory / "fresh"), directory / "loaded"),
    ):
        assert re.findall(f".{{0,60}}{PREFIX}", page, re.IGNORECASE) == []


def get_steps_with_sample_names(result):
    return {step["details"].get("action", step["name"]) for step in result.run["steps"] if PREFIX in step["text"]}


def build_result(table, is_comparison, groups=None):
    return compare(table, groups) if is_comparison else Space().fit(table).network_


@pytest.fixture
def table(hub):
    return hub.data.iloc[:, :100].set_axis([f"{PREFIX}{index:03}" for index in range(len(hub.data))])


@pytest.mark.parametrize("is_comparison", [False, True])
@pytest.mark.parametrize("step_name", ["empty", "shallow-samples", "noisy-samples"])
def test_preprocessing_steps_are_anonymous(table, tmp_path, step_name, is_comparison):
    if step_name == "shallow-samples":
        table[:] = np.random.default_rng(0).poisson(50 * np.exp(table / 2))
        table.iloc[3] //= 100
    else:
        table.iloc[3] *= np.nan if step_name == "empty" else 4
    result = build_result(table, is_comparison, [None, *["a"] * 59, *["b"] * 60])
    assert get_steps_with_sample_names(result) >= {step_name, *["groups"] * is_comparison}
    assert_pages_are_anonymous(result, tmp_path)


@pytest.mark.parametrize("is_comparison", [False, True])
def test_reader_notes_and_orientation_are_anonymous(table, tmp_path, is_comparison):
    table.iloc[3] = np.nan
    table = table.add_prefix("x").assign(arm=["a", "b"] * 60, alias=[table.index[1].lower(), *table.index[1:]])
    table.to_csv(tmp_path / "table.csv")
    result = build_result(read_dataset(tmp_path / "table.csv", keep="alias"), is_comparison, "arm")
    assert get_steps_with_sample_names(result) >= {"empty-rows", "lookalikes"}
    assert PREFIX in result.run["data"]["layout"]
    assert_pages_are_anonymous(result, tmp_path)


@pytest.mark.parametrize("is_comparison", [False, True])
def test_other_measures_of_the_samples_are_omitted(table, tmp_path, is_comparison):
    amounts = np.exp(table.iloc[:, :20].T)
    measures = [amounts.add_prefix("LFQ intensity "), (2 * amounts).add_prefix("Intensity ")]
    text_columns = {"Gene names": amounts.index.str.upper(), f"Identification type {table.index[0]}": "By MS/MS"}
    pd.concat(measures, axis=1).assign(**text_columns).rename_axis("Protein IDs").to_csv(tmp_path / "proteins.csv")
    result = build_result(read_dataset(tmp_path / "proteins.csv"), is_comparison, ["a", "b"] * 60)
    assert "measure" in get_steps_with_sample_names(result)
    assert_pages_are_anonymous(result, tmp_path)
    assert '"G2"' in (tmp_path / "fresh/report.html").read_text("utf-8")


@pytest.mark.parametrize("directory", SAVED_RESULTS, ids=lambda directory: directory.name)
def test_steps_of_earlier_releases_are_anonymous(directory, tmp_path):
    """The fixtures name no sample, so steps of each kind that 380c0b8 recorded are appended."""
    result = load(directory)
    step_details = [
        *((name, {"samples": [PREFIX]}) for name in ("empty", "shallow-samples", "noisy-samples", "unknown")),
        *((name, {}) for name in ("groups", "lookalikes", "read")),
        ("read", {"anonymous_text": "Left out 1 row without measurements."}),
    ]
    steps = [
        {"name": name, "text": f"Step {name} affected: {PREFIX!r}.", "caution": True, "details": details}
        for name, details in step_details
    ]
    notes = [*result.notes, *(step["text"] for step in steps)]
    result = replace(result, run={**result.run, "steps": [*result.run["steps"], *steps], "notes": notes})
    assert_pages_are_anonymous(result, tmp_path)
    assert "Left out 1 row without measurements." in (tmp_path / "loaded/report.html").read_text("utf-8")


def test_anonymous_sentence_keeps_the_sample_count():
    step = {"name": "empty", "text": "", "caution": True, "details": {"method": "empty", "samples": ["a", "b"]}}
    assert describe_step(step) == "Left out 2 samples with no values: 'a', 'b'."
    assert describe_step(step, include_samples=False) == "Left out 2 samples with no values."


def test_format_1_note_on_dropped_rows_is_anonymous(tmp_path):
    directory = shutil.copytree(SAVED_RESULTS[0].with_name("format-1-no-covariates"), tmp_path / "format-1")
    record = json.loads((directory / "run.json").read_text("utf-8"))
    record["notes"] = [f"Left out 1 row without measurements: {PREFIX!r}."]
    (directory / "run.json").write_text(json.dumps(record), "utf-8")
    assert load(directory).notes == record["notes"]
    assert_pages_are_anonymous(load(directory), tmp_path)


MARKED_VALUE = 7654.3219


def assert_page_has_no_marks(path):
    """Floats are embedded as base64, so those strings are decoded too."""
    page = path.read_text("utf-8")
    assert re.findall(f".{{0,60}}(?:{PREFIX}|{MARKED_VALUE})", page, re.IGNORECASE) == []
    for encoded in re.findall(r'"((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)"', page):
        assert np.float64(MARKED_VALUE).tobytes() not in base64.b64decode(encoded)


@pytest.fixture
def marked_directory(table, tmp_path):
    """Genes in rows, with one sample that is mostly text and one with the name of a statistic. Both are set aside."""
    (directory := tmp_path / f"{PREFIX}-home").mkdir()
    genes = table.iloc[:, :20].T.rename_axis("gene").assign(description="kinase", Total=MARKED_VALUE)
    genes[table.index[0]] = [MARKED_VALUE] * 3 + ["failed"] * 17
    genes.to_csv(directory / "genes.csv")
    samples = pd.DataFrame({"arm": ["a", "b"] * 60, "age": range(120)}, table.index.rename("sample"))
    samples.assign(arm=samples["arm"].mask(samples["age"] == 7)).to_csv(directory / "samples.csv")
    pd.Series("membrane", genes.index, name="compartment").to_csv(directory / "annotations.csv")
    return directory


@pytest.mark.parametrize("command", ["fit", "fit --by arm", "compare --groups arm", "replicate"])
def test_command_pages_omit_marked_names_values_and_directories(marked_directory, monkeypatch, command):
    output_directory, path = marked_directory / f"{PREFIX}-output", marked_directory / "genes.csv"
    if command == "replicate":
        Space().fit(read_dataset(path)).network_.save(marked_directory / f"{PREFIX}-discovery", report=False)
        command = f"replicate {marked_directory / PREFIX}-discovery"
    arguments = [
        *command.split(" ", 1 if command.startswith("replicate") else -1),
        *(str(path), f"--out={output_directory}", "--where", f"sample!={PREFIX}005", "--exclude", f"{PREFIX}006"),
        *("--samples", str(marked_directory / "samples.csv"), "--covariates", "age"),
        *("--annotations", str(marked_directory / "annotations.csv")),
    ]
    monkeypatch.setattr(sys, "argv", ["parcornet", *arguments])
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    for page_path in (page_paths := sorted(output_directory.rglob("*.html"))):
        assert_page_has_no_marks(page_path)
    assert len(page_paths) == (3 if "--by" in command else 1)
    report_path = page_paths[-2 if "--by" in command else 0]
    assert CliRunner().invoke(app, ["report", str(report_path.parent)]).exit_code == 0
    assert_page_has_no_marks(report_path)
    page = report_path.read_text("utf-8")
    assert "--samples samples.csv --covariates age" in page
    if not command.startswith("replicate"):  # Its page shows no annotations.
        assert ("kinase" in page, "membrane" in page) == (True, True)
        assert str(MARKED_VALUE) in report_path.with_name("nodes.csv").read_text("utf-8")


@pytest.mark.parametrize("is_comparison", [False, True])
@pytest.mark.parametrize("reader", [read_table, read_dataset])
def test_python_pages_omit_samples_that_were_set_aside(marked_directory, reader, is_comparison):
    result = build_result(reader(marked_directory / "genes.csv"), is_comparison, ["a", "b"] * 59 + ["a"])
    assert MARKED_VALUE in result.nodes["Total"].tolist()
    result.annotate(marked_directory / "annotations.csv").save(marked_directory / "result")
    assert_page_has_no_marks(marked_directory / "result/report.html")
    assert "membrane" in (marked_directory / "result/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("fit --no-report /home/ann/a.csv -o/home/ann --fdr=0.1", "fit --no-report a.csv -o DIR --fdr 0.1"),
        (r"fit 'C:\ann\a.csv' --gene-sets 'C:\ann\go.gmt'", "fit a.csv --gene-sets go.gmt"),
        ("fit a.csv --where id=P1,P2 --include 1045", "fit a.csv --where id=... --include ..."),
        ("fit a.csv --scheduler tcp://node7 --unknown P1", "fit a.csv --scheduler ... --unknown ..."),
        ("fit a.csv --missing-codes -99", "fit a.csv --missing-codes -99"),
    ],
)
def test_command_keeps_only_public_values(command, expected):
    assert redact_command(f"parcornet {command}", "a.csv") == f"parcornet {expected}"
