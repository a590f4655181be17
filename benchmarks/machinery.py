"""The speed-up of each hand-written intrinsic over plain code, in whole fits on one thread."""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import numpy as np
from common import (
    format_duration,
    print_header,
    print_row,
    read_public_table,
    run_benchmarks,
    simulate_hub_data,
    unadjusted_estimators,
)

from parcornet.compute import simd
from parcornet.compute.jit import inlined
from parcornet.compute.simd import LANES
from parcornet.solvers.all_pairs import integer_products

# Plain loops that replace the intrinsics of compute/simd.py.


@inlined
def add_lanes(target, offset, source, start, factor):
    for k in range(np.uint64(LANES)):
        target.flat[np.uint64(offset) + k] += factor * source.flat[np.uint64(start) + k]


@inlined
def add_transposed(target, offset, width, source, start, source_width):
    for a in range(LANES):
        for b in range(LANES):
            target.flat[np.uint64(offset + a * width + b)] += source.flat[np.uint64(start + b * source_width + a)]


@inlined
def prefetch_panel(source, start):
    pass


# Each replacement, with the table and the alpha of the Space fit that depends on it most.
CASES = [
    (add_lanes, "NKI", 0.3),
    (add_transposed, (200, 1000), 0.52),
    (prefetch_panel, (200, 3000), 0.55),
]
N_REPEATS = 15


def _disable_intrinsic(name):
    """Replace an intrinsic in every module. Kernels resolve it at compile time, so the cache must be empty."""
    unadjusted_estimators.Space()  # Imports the solvers.
    intrinsic = getattr(simd, name)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("parcornet.") and vars(module).get(name) is intrinsic:
            setattr(module, name, globals()[name])


def _time_fit(X, alpha):
    started = time.process_time()
    unadjusted_estimators.Space(alpha, n_jobs=1).fit(X)
    return time.process_time() - started


def benchmark_intrinsics(options):
    """Disable each intrinsic in a child process, whose fits alternate with this one's. Reports the minimum times."""
    _time_fit(simulate_hub_data(60, 200), 0.5)  # This process must have its kernels before the cache is moved.
    print_header("switched off", "data", "alpha", "with", "without", "ratio")
    for plain, table, alpha in CASES:
        X = simulate_hub_data(*table) if isinstance(table, tuple) else read_public_table(options.data, table)
        if X is None:
            continue
        with (
            tempfile.TemporaryDirectory() as cache,
            patch.dict(os.environ, NUMBA_CACHE_DIR=cache),
            ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), _disable_intrinsic, (plain.__name__,)
            ) as child,
        ):
            times = [(_time_fit(X, alpha), child.submit(_time_fit, X, alpha).result()) for _ in range(N_REPEATS)]
        enabled, disabled = np.min(times, axis=0)
        name = f"{'hub' if isinstance(table, tuple) else table}, {len(X):,} x {X.shape[1]:,}"
        print_row(
            plain.__name__,
            name,
            alpha,
            format_duration(enabled),
            format_duration(disabled),
            f"{disabled / enabled:.2f}",
        )


def benchmark_integers(options):
    """Time a fit with each integer width as the smallest that a scan may use, and with float32 BLAS alone."""
    X, bits = simulate_hub_data(250, 10_000 if options.quick else 30_000), integer_products.BITS
    choices, times = [bits[k:] for k in range(len(bits) + 1)], []
    for allowed in choices * 2:
        with patch.object(integer_products, "BITS", allowed):
            times.append(_time_fit(X, 0.6))
    print_header("numbers", f"hub, 250 x {X.shape[1]:,}")
    for allowed, elapsed in zip(choices, np.reshape(times, (2, -1)).min(axis=0), strict=True):
        print_row(f"{allowed[0]}-bit integers" if allowed else "float32", format_duration(elapsed))


if __name__ == "__main__":
    run_benchmarks(__doc__, {"vectors": benchmark_intrinsics, "integers": benchmark_integers})
