"""The child process that compiles kernels on a cold cache."""

import subprocess
from contextlib import ExitStack

import pytest

from parcornet.cli import jit_warmup
from parcornet.compute import jit, threads


@pytest.fixture
def children(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    return started


def trigger_compilation():
    def return_one():
        return 1

    return_one.__module__ = jit.__name__
    jit.inlined(return_one).compile(())


@pytest.mark.parametrize(("jobs", "compilations", "expected"), [(2, 0, 0), (1, 1, 0), (2, 2, 1)])
def test_child_starts_once_on_cache_miss_and_exits_with_command(children, jobs, compilations, expected):
    with threads.limit_threads(jobs), ExitStack() as stack:
        jit_warmup.schedule_warmup(stack)
        for _ in range(compilations):
            trigger_compilation()
    assert [child.returncode is not None for child in children] == [True] * expected


def test_child_succeeds_and_imports_nothing_from_working_directory(children, tmp_path, monkeypatch):
    (tmp_path / "pandas.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    with threads.limit_threads(2), ExitStack() as stack:
        jit_warmup.schedule_warmup(stack)
        trigger_compilation()
        assert children[0].wait() == 0
    assert [path.name for path in tmp_path.iterdir()] == ["pandas.py"]
