import csv
import errno
import json
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import networkx as nx
import pandas as pd
import pytest
from unadjusted_estimators import Space

from parcornet import DataWarning, InputError, load
from parcornet.io.writers.directories import write_files
from parcornet.results.loading import rebuild_report

SPECIAL_NAMES = [
    "=1+1",
    "+x",
    "-",
    "@a",
    "'quoted",
    'say "hi", twice',
    "<b>&amp;</b>",
    "two\nlines",
    "NA",
    "007",
    " pad ",
    "\u03b1",
]


@pytest.fixture
def network(correlated):
    return Space(n_subsamples=3).fit(correlated.set_axis([*SPECIAL_NAMES, *correlated.columns[12:]], axis=1)).network_


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_result_round_trips(network, tmp_path):
    network.save(tmp_path)
    loaded = load(tmp_path)
    assert sorted(read_files(tmp_path)) == sorted(json.loads((tmp_path / "run.json").read_text())["files"])
    for table in ("edges", "nodes", "path", "hub_path"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(network, table), check_exact=True)
    assert loaded.run == {**network.run, "package_version": loaded.run["package_version"]}
    assert loaded.edges["partial_correlation"].abs().is_monotonic_decreasing


def test_names_stay_text(network, tmp_path):
    network.save(tmp_path)
    with (tmp_path / "nodes.csv").open(encoding="utf-8", newline="") as stream:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(stream))
    graph, expected = nx.read_graphml(tmp_path / "network.graphml"), network.to_networkx()
    assert list(graph) == list(network.names)
    assert all(graph.nodes[name]["degree"] == graph.degree[name] for name in graph)
    assert all(attributes.items() <= graph.edges[a, b].items() for a, b, attributes in expected.edges(data=True))


def test_around(network):
    graph = network.to_networkx()
    for steps in (1, 2):
        part = network.around("v20", steps).to_networkx()
        assert nx.utils.edges_equal(part.edges, nx.ego_graph(graph, "v20", steps).edges)


def test_other_files_are_never_replaced(network, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    network.save(tmp_path, report=False)
    (tmp_path / "report.html").write_text("mine too")
    before = read_files(tmp_path)
    with pytest.raises(InputError, match=r"'report\.html', which parcornet did not write"):
        network.save(tmp_path)
    assert read_files(tmp_path) == before
    assert before["notes.txt"] == b"mine"


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_failed_save_preserves_the_old_result(network, tmp_path, monkeypatch, failure):
    def raise_failure(*_):
        raise failure

    network.save(tmp_path)
    before = read_files(tmp_path)
    monkeypatch.setattr("parcornet.results.network.write_report", raise_failure)
    with pytest.raises(type(failure)):
        network.around("v20").save(tmp_path)
    assert read_files(tmp_path) == before


def test_load_completes_an_interrupted_move(network, tmp_path):
    network.save(tmp_path)
    script = """
import os, sys, parcornet
replace = os.replace
os.replace = lambda source, target: source == target or (replace(source, target), os._exit(9))
parcornet.load(sys.argv[1]).around("v20").save(sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == 9
    pd.testing.assert_frame_equal(load(tmp_path).edges, network.around("v20").edges)
    assert sorted(os.listdir(tmp_path)) == sorted(json.loads((tmp_path / "run.json").read_text())["files"])


@pytest.mark.slow
def test_concurrent_saves_never_mix(network, tmp_path):
    parts = [network.around(name) for name in network.hubs(4)["name"]]
    with ThreadPoolExecutor(4) as pool:
        for attempt in range(10):
            directory = tmp_path / str(attempt)
            list(pool.map(lambda part, directory=directory: part.save(directory, report=False), parts))
            loaded = load(directory)
            assert any(
                loaded.edges.equals(part.edges) and loaded.nodes.equals(part.nodes) and loaded.notes == part.notes
                for part in parts
            )


def test_newer_format_or_corrupt_file_raises(network, tmp_path):
    network.save(tmp_path)
    (tmp_path / "nodes.csv").write_text("name,degree\nv20,3\n")
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps({**record, "format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        load(tmp_path)


def test_a_network_from_a_path_describes_itself(correlated, tmp_path):
    Space(fdr=0.1, rounds=2).path(correlated, [0.9])[0].save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "parcornet.Space(alpha=0.9, adjust=&#39;none&#39;, rounds=2).fit(X)" in page
    assert "false discovery rate of" not in page


def test_save_and_load_expand_the_home_directory(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    network = Space().fit(hub.data).network_
    network.save("~/result")
    assert (tmp_path / "result/run.json").exists()
    assert len(load("~/result").edges) == len(network.edges) > 0


@pytest.mark.parametrize("name", ["nodes.csv", "edges.csv", "network.graphml", "report.html", "run.json"])
def test_a_file_that_was_changed_is_never_replaced(network, tmp_path, name):
    network.save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"v", b"w", 3).replace(b"alpha", b"mine"))
    before = read_files(tmp_path)
    with pytest.raises(InputError, match=f"'{name}', which parcornet did not write"):
        network.save(tmp_path)
    assert read_files(tmp_path) == before


def test_new_report_keeps_old_checksums(network, tmp_path):
    network.save(tmp_path, report=False)
    (tmp_path / "nodes.csv").write_text((tmp_path / "nodes.csv").read_text("utf-8") + "\n", "utf-8")
    with pytest.warns(DataWarning, match=r"nodes\.csv has been changed"):
        rebuild_report(tmp_path)
    with pytest.raises(InputError, match=r"holds 'nodes\.csv', which"):
        network.save(tmp_path)


def test_obsolete_files_are_removed_unless_modified(network, tmp_path):
    network.factors = pd.DataFrame({"factor1": 0.5}, network.names)
    network.save(tmp_path)
    pd.testing.assert_frame_equal(load(tmp_path).factors, network.factors)
    (tmp_path / "report.html").write_text("mine")
    network.factors = network.factors[[]]
    network.save(tmp_path, report=False)
    assert sorted(read_files(tmp_path)) == [
        "case_dropping.csv",
        "centrality_differences.csv",
        "edges.csv",
        "modules.csv",
        "network.graphml",
        "nodes.csv",
        "report.html",
        "run.json",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_symbolic_link_is_not_followed(network, tmp_path):
    network.save(tmp_path / "result", report=False)
    network.around("v20").save(tmp_path / "other", report=False)
    (tmp_path / "result/.parcornet-ready").symlink_to(tmp_path / "other")
    before = read_files(tmp_path / "other")
    assert len(load(tmp_path / "result").edges) == len(network.edges)
    with pytest.raises(InputError, match="parcornet-ready"):
        network.save(tmp_path / "result")
    assert read_files(tmp_path / "other") == before


@pytest.mark.parametrize("opened_late", [False, True])
def test_locked_file_never_mixes_two_results(network, tmp_path, monkeypatch, opened_late):
    def replace_unless_locked(source, target, replace=os.replace):
        if target.name == "edges.csv" and not (opened_late and source == target):
            raise PermissionError(errno.EACCES, "in use")
        replace(source, target)

    network.save(tmp_path, report=False)
    expected = network.around("v20") if opened_late else network
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_unless_locked)
        with pytest.raises(InputError, match=r"edges\.csv cannot be replaced. Is it open"):
            network.around("v20").save(tmp_path, report=False)
        loaded = load(tmp_path)
    assert loaded.edges.equals(expected.edges)
    assert loaded.nodes.equals(expected.nodes)
    (tmp_path / "edges.csv").write_text("saved from the spreadsheet")
    with suppress(InputError):
        load(tmp_path)
    assert (tmp_path / "edges.csv").read_text() == "saved from the spreadsheet"


def test_truncated_table_raises(hub, tmp_path):
    Space().fit(hub.data).network_.save(tmp_path, report=False)
    (tmp_path / "edges.csv").write_text("".join((tmp_path / "edges.csv").read_text().splitlines(True)[:10]))
    with pytest.raises(InputError, match=r"edges\.csv has 9 rows, but was saved with"):
        load(tmp_path)


def test_directory_with_an_output_name_is_not_replaced(network, tmp_path):
    network.save(tmp_path, report=False)
    (tmp_path / "edges.csv").unlink()
    (tmp_path / "edges.csv").mkdir()
    with pytest.raises(InputError, match=r"holds 'edges\.csv'"):
        network.save(tmp_path)


def test_converted_line_ends_are_no_modification(network, tmp_path):
    network.save(tmp_path)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    with warnings.catch_warnings(action="error", category=DataWarning):
        rebuild_report(tmp_path)
        assert load(tmp_path).edges["partial_correlation"].equals(network.edges["partial_correlation"])


def test_table_saved_with_semicolons_names_the_cause(network, tmp_path):
    network.save(tmp_path, report=False)
    pd.read_csv(tmp_path / "edges.csv").to_csv(tmp_path / "edges.csv", sep=";", decimal=",", index=False)
    with pytest.raises(InputError, match=r"edges\.csv is separated by ';' instead of commas"):
        load(tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="modes are POSIX")
def test_staging_directory_has_default_permissions(tmp_path):
    """On Windows, files keep the access list of the directory in which they were created."""
    (reference := tmp_path / "reference").mkdir()
    writers = {"mode.txt": lambda path: path.write_text(str(path.parents[1].stat().st_mode))}
    write_files(tmp_path, writers, "run.json", {})
    assert int((tmp_path / "mode.txt").read_text()) == reference.stat().st_mode
