"""Values that earlier releases stored only in the text of a step."""

import json
import shutil
from pathlib import Path

import pytest

from parcornet import Space, load, read_dataset
from parcornet.io.writers.migrations import migrate_record

SAVED = Path(__file__).parents[1] / "saved"


def migrate_details(name, text, **details):
    step = {"name": name, "text": text, "caution": False, "details": details}
    record = migrate_record({"format_version": 2, "steps": [step]})
    assert record["steps"][0]["text"] == text
    assert migrate_record(record) == record
    return record["steps"][0]["details"]


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("as given", "declared"),
        ("going by their repeated names", "row names"),
        ("going by the column 'as given'", "annotation"),
        ("going by how their names begin", "row name stems"),
        ("going by how alike consecutive rows are", "similarity"),
    ],
)
def test_subject_source_is_parsed(phrase, expected):
    details = migrate_details("subjects", f"Each of 20 subjects has 4 rows, {phrase}.", n_subjects=20)
    assert details == {"n_subjects": 20, "source": expected}


@pytest.mark.parametrize(
    ("text", "samples", "expected"),
    [
        ("2 samples stood out: 'ann: 1.', \"o'b\".", ["ann: 1.", "o'b"], "2 samples stood out."),
        ("Left out 7 samples: 'a', 'b', 'c', 'd', 'e' and 2 more.", list("abcdefg"), "Left out 7 samples."),
        ("Left out 1 sample with no values.", ["a"], "Left out 1 sample with no values."),
    ],
)
def test_anonymous_text_omits_sample_names(text, samples, expected):
    assert migrate_details("any", text, samples=samples) == {"samples": samples, "anonymous_text": expected}


def test_released_comparison_and_its_networks_are_migrated(tmp_path):
    directory = shutil.copytree(SAVED / "format-2-comparison-options", tmp_path / "result")
    comparison = load(directory)
    for result in (comparison, *comparison.networks.values()):
        sources = {step["name"]: step["details"].get("source") for step in result.run["steps"]}
        assert sources["subjects"] == sources["pairing"] == "declared"
    comparison.save(directory, report=False)
    assert json.loads((directory / "run.json").read_text())["steps"] == comparison.run["steps"]


@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_current_steps_are_unchanged_by_loading(hub, tmp_path):
    table = hub.data.iloc[:, :20].copy()
    table.iloc[3] = None
    table.to_csv(tmp_path / "data.csv")
    network = Space().fit(read_dataset(tmp_path / "data.csv")).network_
    assert any(step["details"].get("action") == "empty-rows" for step in network.run["steps"])
    network.save(tmp_path / "result", report=False)
    assert load(tmp_path / "result").run["steps"] == network.run["steps"]
