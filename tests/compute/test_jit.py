"""The cache of compiled kernels: its location, invalidation and concurrent writes."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest

import parcornet
from parcornet.compute import jit

PACKAGE = Path(parcornet.__file__).parent
LASSO = "import parcornet; print(parcornet.lasso([[1.0], [-1.0]], [3.0, -3.0], 2.0).coefficients[0])"


def run_python(script, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False)


def install_package(directory):
    """As pip does, this replaces the sources and leaves the cache."""
    for source in directory.rglob("*.py"):
        source.unlink()
    shutil.copytree(PACKAGE, directory / "parcornet", ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)


def replace_soft_threshold(path):
    """Moves the lasso's answer from 2 to 2.5. The kernel that inlines this is in another file."""
    source = path.read_text()
    assert "abs(value) - threshold" in source
    path.write_text(source.replace("abs(value) - threshold", "abs(value) - threshold / 2"))


@pytest.mark.slow
def test_editing_inlined_helper_invalidates_cache(tmp_path):
    install_package(tmp_path)
    first, second = (run_python(LASSO, PYTHONPATH=str(tmp_path)) for _ in range(2))
    assert (first.stdout, "compiling" in first.stderr) == ("2.0\n", True)
    assert (second.stdout, "compiling" in second.stderr) == ("2.0\n", False)
    replace_soft_threshold(tmp_path / "parcornet/solvers/descent/coordinates.py")
    assert run_python(LASSO, PYTHONPATH=str(tmp_path)).stdout == "2.5\n"


@pytest.mark.slow
def test_upgrade_from_first_release_invalidates_cache(tmp_path):
    command = ["git", "-C", PACKAGE.parent, "archive", "-o", tmp_path / "old.tar", "9303876", "parcornet"]
    if not shutil.which("git") or subprocess.run(command, capture_output=True, check=False).returncode:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "-xf", "old.tar"], cwd=tmp_path, check=True)
    replace_soft_threshold(tmp_path / "parcornet/solvers/coordinates.py")
    assert run_python(LASSO, PYTHONPATH=str(tmp_path)).stdout == "2.5\n"
    assert list(tmp_path.rglob("lasso.*.nbi"))
    install_package(tmp_path)
    assert run_python(LASSO, PYTHONPATH=str(tmp_path)).stdout == "2.0\n"


@pytest.mark.slow
def test_disabled_jit_allows_import_and_raises_on_fit():
    script = "import parcornet as p; [getattr(p, name) for name in p.__all__]; print('imported'); " + LASSO
    result = run_python(script, NUMBA_DISABLE_JIT="1")
    assert result.stdout == "imported\n"
    assert "Unset NUMBA_DISABLE_JIT" in result.stderr.splitlines()[-1]


STANDARDIZE = """
import numpy as np
from parcornet.solvers.moments import standardize_rows
{setup}
for dtype in {dtypes!r}:
    standardize_rows(table := np.array([[1, 1, 3, 3]], dtype), np.empty(1), np.empty(1))
    print(table)
"""
# Both processes start compiling together, and each takes a second to write a file.
SLOW_WRITES = """
import os, pathlib, time
replace, directory = os.replace, pathlib.Path(os.environ["NUMBA_CACHE_DIR"])
os.replace = lambda *paths: time.sleep(1) or replace(*paths)
(directory / f"{os.getpid()}.ready").touch()
deadline = time.monotonic() + 30
while len(list(directory.glob("*.ready"))) < 2 and time.monotonic() < deadline:
    time.sleep(0.01)
"""


@pytest.mark.slow
def test_concurrent_processes_cache_different_signatures(tmp_path):
    def run_standardize(dtypes, setup=""):
        return run_python(STANDARDIZE.format(setup=setup, dtypes=dtypes), NUMBA_CACHE_DIR=str(tmp_path))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_standardize, "fd", [SLOW_WRITES] * 2))
    assert len(list(tmp_path.rglob("*.nbc"))) == 2
    result = run_standardize("fd")
    assert (result.stdout, result.stderr) == ("[[-0.5 -0.5  0.5  0.5]]\n" * 2, "")


@pytest.mark.parametrize("cache_directory", ["", "custom"])
@pytest.mark.slow
def test_cache_location_of_user_functions_is_unchanged(tmp_path, cache_directory):
    (tmp_path / "script.py").write_text("import numba\n@numba.njit(cache=True)\ndef get_one(): return 1")
    script = f"import sys; sys.path.append({str(tmp_path)!r}); import script; print(script.get_one.stats.cache_path)"
    location = str(tmp_path / cache_directory) if cache_directory else ""
    expected = run_python(script, NUMBA_CACHE_DIR=location).stdout
    assert expected.startswith(str(tmp_path))
    assert run_python(f"import parcornet.core.pairs; {script}", NUMBA_CACHE_DIR=location).stdout == expected


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME")
@pytest.mark.parametrize("has_user_cache", [True, False])
@pytest.mark.slow
def test_unwritable_package_directory_falls_back_to_user_cache_or_none(tmp_path, has_user_cache):
    install_package(tmp_path)
    # A file of that name blocks the directory even for root, who ignores permissions.
    for package in tmp_path.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    if not has_user_cache:
        (tmp_path / "cache").touch()
    result = run_python(LASSO, PYTHONPATH=str(tmp_path), XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert result.stdout == "2.0\n"
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nbi")] == ["cache"] * has_user_cache


def test_other_libraries_can_compile_generated_functions():
    names = {}
    exec("def doubled(x): return 2 * x", names)
    names["doubled"].__module__ = None
    with jit.call_on_first_compilation(lambda: 1 / 0):
        assert numba.njit(names["doubled"])(2) == 4
