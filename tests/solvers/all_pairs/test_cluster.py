"""The pass over all pairs, and subsamples, on a cluster."""

import copy
import gc
import os
import pickle
import socket
import threading
import time

import pandas as pd
import psutil
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from typer.testing import CliRunner
from unadjusted_estimators import Space

import parcornet
from parcornet import InputError, compare, progress, simulate
from parcornet.cli import app
from parcornet.solvers import variables
from parcornet.solvers.all_pairs import cluster

IN_THIS_PROCESS = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as local, distributed.Client(local) as client:
        yield client


@pytest.mark.slow
def test_cluster_gives_the_same_network_and_cleans_up(client):
    X, stages = simulate("hub", 4000, 60, seed=0).data, []
    with progress.listening(lambda what, left: left is None and stages.append(what.split(", ")[-1])):
        model = Space(client=client).fit(X)
    pd.testing.assert_frame_equal(model.network_.edges, Space().fit(X).network_.edges, check_exact=True)

    def count_stored_keys():
        return [len(keys) for keys in client.has_what().values()]

    def wait_for_key_counts(counts):
        deadline = time.monotonic() + 10
        while count_stored_keys() != counts and time.monotonic() < deadline:
            time.sleep(0.05)
        return count_stored_keys() == counts

    assert stages.count("sending the data") == 1
    assert wait_for_key_counts([1, 1])
    del model
    gc.collect()
    assert wait_for_key_counts([0, 0])


@pytest.mark.slow
def test_subsamples_on_a_cluster(client, hub):
    remote, local_edges = (Space(n_subsamples=6, client=each).fit(hub.data).network_.edges for each in (client, None))
    pd.testing.assert_frame_equal(remote, local_edges)


@pytest.mark.parametrize(("stage", "delay"), [("sending the data", 0), ("checking all pairs", 0.02)])
@pytest.mark.slow
def test_result_is_unchanged_when_worker_dies(client, stage, delay):
    X, worker_process = (
        simulate("hub", 12_000, 100, seed=0).data,
        psutil.Process(next(iter(client.run(os.getpid).values()))),
    )
    timer = threading.Timer(delay, worker_process.kill)

    def kill_during_the_stage(what, _):
        if stage in what and timer.ident is None:
            timer.start()

    with progress.listening(kill_during_the_stage):
        actual = Space(0.85, client=client).fit(X).partial_correlation_
    worker_process.wait(10)
    assert (actual != Space(0.85).fit(X).partial_correlation_).nnz == 0


def test_adaptive_cluster_scales_up_from_zero():
    distributed, X = pytest.importorskip("distributed"), simulate("hub", 3100, 20, seed=0).data
    with distributed.LocalCluster(n_workers=0, **IN_THIS_PROCESS) as local, distributed.Client(local) as client:
        local.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        actual = Space(1.5, client=client).fit(X).partial_correlation_
    assert (actual != Space(1.5).fit(X).partial_correlation_).nnz == 0


def test_workers_that_keep_dying_are_an_error(client, monkeypatch):
    def raise_connection_error(*_, **__):
        raise OSError

    monkeypatch.setattr(client, "scatter", raise_connection_error)
    with pytest.raises(InputError, match="lost a worker 5 times"):
        Space(1.5, client=client).fit(simulate("hub", 3100, 20, seed=0).data)


def test_subsamples_report_waiting_for_worker(hub):
    distributed, stages = pytest.importorskip("distributed"), []
    with distributed.LocalCluster(n_workers=0, **IN_THIS_PROCESS) as local, distributed.Client(local) as client:

        def start_one_late(what, _):
            stages.append(what)
            if stages.count("resampling, waiting for a worker") == 2:
                local.scale(1)

        with progress.listening(start_one_late):
            remote = Space(n_subsamples=3, client=client).fit(hub.data).network_.edges
    pd.testing.assert_frame_equal(remote, Space(n_subsamples=3).fit(hub.data).network_.edges)


def test_in_process_worker_does_not_deadlock(hub, monkeypatch):
    monkeypatch.setattr(variables, "MAX_DENSE", 0)
    ports = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    distributed = pytest.importorskip("distributed")
    with distributed.Client(n_workers=1, threads_per_worker=1, processes=False, **ports) as client:
        remote = Space(n_subsamples=2, client=client).fit(hub.data).network_.edges
    pd.testing.assert_frame_equal(remote, Space(n_subsamples=2).fit(hub.data).network_.edges)


@pytest.mark.slow
def test_copies_share_client_and_pickle_drops_it(client, hub):
    model = Space(0.5, n_subsamples=2, client=client).fit(hub.data)
    for duplicate in (clone(model), copy.copy(model), copy.deepcopy(model)):
        assert duplicate.get_params() == model.get_params()
    assert not hasattr(clone(model), "alpha_")
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.client, model.client) == (None, client)
    for duplicate in (loaded, copy.deepcopy(model)):
        pd.testing.assert_frame_equal(duplicate.network_.edges, model.network_.edges)
    search = GridSearchCV(model, {"alpha": [0.4, 1.2]}, cv=2, error_score="raise").fit(hub.data)
    assert (search.best_params_, search.best_estimator_.client) == ({"alpha": 0.4}, client)


def run_command(command, address, tmp_path):
    """The table does not exist, since a cluster is refused before it would be read."""
    result = CliRunner().invoke(
        app, [*command.split(), "none.csv", "-o", str(tmp_path / "out"), "--scheduler", address]
    )
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1)
    return result.output


@pytest.mark.parametrize(
    ("setup_code", "message"),
    [
        ("sys.modules['parcornet'] = None", "cannot import parcornet"),
        ("ours.__version__ = '0.1.0'", "has parcornet 0.1.0"),
    ],
)
def test_a_worker_needs_this_version_of_parcornet(client, hub, tmp_path, setup_code, message):
    client.wait_for_workers(2)
    worker = min(client.nthreads())
    client.run(exec, f"import sys, parcornet as ours; sys.ours = ours; {setup_code}", {}, workers=[worker])
    try:
        for job in (lambda model: model.fit(hub.data), lambda model: compare(hub.data, ["a", "b"] * 60, model)):
            with pytest.raises(InputError, match=f"The worker at {worker} {message}. Install parcornet"):
                job(Space(client=client))
        for command in ("fit", "compare --groups arm"):
            assert message in run_command(command, client.scheduler.address, tmp_path)
    finally:
        cleanup_code = f"sys.modules['parcornet'] = sys.ours; sys.ours.__version__ = {parcornet.__version__!r}"
        client.run(exec, f"import sys; {cleanup_code}", {}, workers=[worker])


def test_a_worker_needs_the_dask_of_its_scheduler(client, hub, monkeypatch):
    actual = client.get_versions()
    actual["scheduler"]["packages"]["distributed"] = "2024.8.0"
    monkeypatch.setattr(client, "get_versions", lambda: actual)
    with pytest.raises(InputError, match=r"and its scheduler 2024\.8\.0"):
        Space(client=client).fit(hub.data)


def test_version_differences_are_reported_on_failure(client, monkeypatch):
    with pytest.raises(ZeroDivisionError):
        list(cluster.Cluster(client).parallel_imap((1).__floordiv__, [0]))
    actual = client.get_versions(packages=["scipy"])
    actual["client"]["packages"]["pandas"] = "1.0"
    monkeypatch.setattr(client, "get_versions", lambda **_: actual)
    with pytest.raises(
        InputError, match=rf"ZeroDivisionError.*a worker has pandas {pd.__version__}, not 1\.0\. Install"
    ):
        list(cluster.Cluster(client).parallel_imap((1).__floordiv__, [0]))


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:abc", "tpc://127.0.0.1:1", "127.0.0.1:99999"])
def test_a_malformed_address_is_refused(address, hub, tmp_path):
    pytest.importorskip("distributed")
    for command in ("fit", "compare --groups arm"):
        assert "takes an address such as" in run_command(command, address, tmp_path)
    with pytest.raises(InputError, match=r"client must be a distributed\.Client"):
        Space(client=address).fit(hub.data)


def test_an_address_with_no_scheduler_is_refused(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answered" in run_command("fit", f"127.0.0.1:{ours.getsockname()[1]}", tmp_path)
