"""Helpers that the benchmark scripts share. Each script prints Markdown tables."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np

import parcornet

# From the tests: estimators with adjust="none", which is what the peers compute, and realistic simulated tables.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
unadjusted_estimators, realistic = import_module("unadjusted_estimators"), import_module("realistic")

warnings.simplefilter("ignore", parcornet.DataWarning)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Time imports with cached bytecode, as an installed package has.


def parse_arguments(description, parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument(
        "--data", type=Path, help="the directory of public data sets; without it those cases are skipped"
    )
    parser.add_argument("--quick", action="store_true", help="fewer and smaller cases")
    parser.add_argument("--figures", type=Path, default=Path("out/figures"), help="the output directory for figures")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")
    return options


def run_benchmarks(description, parts):
    """Run the parts that the command line names. ``parts`` maps each name to a function of the parsed options."""
    options = parse_arguments(description, parts)
    for name in options.parts or parts:
        started = time.perf_counter()
        print(f"\n## {name}\n", flush=True)
        parts[name](options)
        print(f"\n({time.perf_counter() - started:.0f} s)", flush=True)


def time_function(function, budget=2.0):
    """Return the minimum time over the calls that fit in ``budget`` seconds (at least one), and the result."""
    times = []
    while not times or (sum(times) < budget and len(times) < 200):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def run_in_subprocess(function, *args):
    """Return the function's result from a new process, and that process's peak memory in GiB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call_with_peak_memory, function, *args).result()


def _call_with_peak_memory(function, *args):
    return function(*args), get_peak_memory()


def time_command(*arguments, timeout=None):
    """Return the seconds and peak GiB of a Python process. Both are infinite if it is killed at ``timeout`` seconds."""
    # A small launcher process starts it, since a child's ru_maxrss starts at its parent's resident size.
    launcher = f"""
import os, resource, subprocess as s, sys, time
started = time.perf_counter()
child = s.Popen([sys.executable, *sys.argv[1:]], stdout=s.DEVNULL, stderr=s.DEVNULL, start_new_session=True)
try:
    assert child.wait({timeout}) == 0
    print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
except s.TimeoutExpired:
    os.killpg(child.pid, 9)  # Kill its workers too, since they would slow the next measurement.
    print("inf inf")
"""
    return tuple(map(float, subprocess.check_output([sys.executable, "-c", launcher, *map(str, arguments)]).split()))


def get_peak_memory():
    """Return this process's peak resident size in GiB, on Linux. ``ru_maxrss`` would include the parent's."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 2**20


def time_matrix_product(n, p):
    """Return the seconds for one float32 all-pairs product (2 n p^2 flops) at the peak BLAS rate on all cores."""
    size = min(p, 4096)
    a, b = np.random.default_rng(0).normal(size=(2, size, n)).astype(np.float32)
    out = np.empty((size, size), np.float32)
    return time_function(lambda: np.matmul(a, b.T, out=out), 2)[0] * (p / size) ** 2


@cache
def simulate_hub_data(n, p, seed=1):
    return parcornet.simulate("hub", p, n, seed=seed).data


@cache
def read_public_table(data_directory, name):
    """Return a data frame, or None if ``data_directory`` is None."""
    files = {
        "NKI": "nki/prognostic.csv.gz",
        "NKI, all genes": "nki/expression.csv.gz",
        "E. coli": "ecoli/expression.csv.gz",
        "Sachs": "sachs/data.csv.gz",
        "GSE14520": "as-saved/GSE14520-GPL571_series_matrix.txt.gz",
        "Golub": "as-saved/all_aml_train.gct",
    }
    return None if data_directory is None else parcornet.read_table(data_directory / files[name])


def read_authors_network(data_directory):
    """Return the true edges of the SPACE authors' simulation, or None if ``data_directory`` is None."""
    return None if data_directory is None else parcornet.read_edges(data_directory / "space-simulation/true-edges.csv")


def warm_up():
    """Load every kernel, so that no timing includes compilation."""
    for X in (simulate_hub_data(60, 200), simulate_hub_data(20, 6100)):
        for estimator in (parcornet.Space, parcornet.Neighborhood, parcornet.Concord, parcornet.GraphicalLasso):
            repr(estimator(n_edges=50).fit(X).network_)


def print_header(*titles):
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_duration(value):
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def save_figure(options, figure, name):
    options.figures.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.figures / f"{name}.png", dpi=110)
    plt.close(figure)


def map_seeds(function, repetitions):
    """Return ``function(seed)`` for each seed, using one process per core. Its estimators should use ``n_jobs=1``."""
    return joblib.Parallel(-1)(joblib.delayed(_call_without_warnings)(function, seed) for seed in range(repetitions))


def _call_without_warnings(function, seed):
    with warnings.catch_warnings(action="ignore", category=parcornet.DataWarning):
        return function(seed)


def format_mean_and_error(values, digits=3):
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}"
