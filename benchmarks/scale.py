"""Tall tables, threads, a cluster and a GPU."""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from operator import matmul

import numpy as np
import scipy.sparse
from common import (
    format_duration,
    print_header,
    print_row,
    read_public_table,
    run_benchmarks,
    simulate_hub_data,
    time_function,
    unadjusted_estimators,
    warm_up,
)

import parcornet


def benchmark_tall(options):
    warm_up()
    n, p = (10_000, 1000) if options.quick else (50_000, 2000)
    dense = np.ascontiguousarray(simulate_hub_data(n, p).to_numpy())
    print_header("data", "X'X", "fit on S", "fit", "(fit - fit on S) / X'X")
    for name, X in (("dense", dense), ("sparse, 10% stored", scipy.sparse.csr_array(dense * (dense > 1.55)))):
        covariance = np.cov(dense if X is dense else X.toarray(), rowvar=False)
        covariance_time = time_function(
            lambda covariance=covariance: unadjusted_estimators.Space(0.1).fit_covariance(covariance, n)
        )[0]
        elapsed, *product_times = _time_interleaved(
            [partial(unadjusted_estimators.Space(0.1).fit, X), *(partial(matmul, M.T, M) for M in (dense, X))], 3
        )
        product_time = min(product_times)
        print_row(
            f"{n:,} x {p:,}, {name}",
            format_duration(product_time),
            format_duration(covariance_time),
            format_duration(elapsed),
            f"{(elapsed - covariance_time) / product_time:.2f}",
        )


def _time_interleaved(functions, round_count):
    """Return each function's minimum time. Interleaving exposes all of them to the same changes in machine load."""
    return np.min([[time_function(function, 0)[0] for function in functions] for _ in range(round_count)], axis=0)


def benchmark_threads(options):
    """Coordinate descent dominates on the real tables, and the pass over all pairs on the hub network."""
    warm_up()
    tables = {
        name: read_public_table(options.data, name)
        for name in ("E. coli", "NKI, all genes", "GSE14520")
        if options.data
    }
    print_header("data", "one thread", "two", "speed-up")
    for name, X in {**tables, "hub": simulate_hub_data(250, 20_000)}.items():
        one_thread, two_threads = _time_interleaved(
            [partial(unadjusted_estimators.Space(n_jobs=n_jobs).fit, X) for n_jobs in (1, 2)], 3
        )
        print_row(
            f"{name}, {len(X)} x {X.shape[1]:,}",
            format_duration(one_thread),
            format_duration(two_threads),
            f"{one_thread / two_threads:.2f}",
        )


def benchmark_cluster(options):
    from distributed import Client, LocalCluster

    warm_up()
    X, models = simulate_hub_data(250, 10_000 if options.quick else 30_000), []
    with ExitStack() as stack:
        for workers in (1, 2):
            local = LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
            client = stack.enter_context(Client(stack.enter_context(local)))
            models.append(
                unadjusted_estimators.Space(1.5, client=client).fit(simulate_hub_data(20, 6100)).set_params(alpha=0.62)
            )
        models += [unadjusted_estimators.Space(0.62, n_jobs=n_jobs) for n_jobs in (1, 2)]
        times = _time_interleaved([partial(model.fit, X) for model in models], 2 if options.quick else 3)
    print_header("on", "one", "two", "speed-up", "edges")
    for name, k in (("one-thread workers", 0), ("threads, with no cluster", 2)):
        edges = " and ".join(f"{model.partial_correlation_.nnz // 2:,}" for model in models[k : k + 2])
        print_row(
            name, format_duration(times[k]), format_duration(times[k + 1]), f"{times[k] / times[k + 1]:.2f}", edges
        )


def benchmark_gpu(options):
    """Checks that the edges equal the CPU's at 40,000 variables, then times the whole default job at a million."""
    try:
        unadjusted_estimators.Space(1.5, device="cuda").fit(simulate_hub_data(20, 6100))
    except parcornet.InputError as error:
        print(f"Skipped: {error}")
        return
    on_cpu, on_gpu = (
        unadjusted_estimators.Space(0.62, device=device).fit(simulate_hub_data(250, 40_000)).partial_correlation_
        for device in ("cpu", "cuda")
    )
    mismatch_count, max_difference = ((on_cpu != 0) != (on_gpu != 0)).nnz // 2, abs(on_cpu - on_gpu).max()
    print(f"At p = 40,000: {mismatch_count} edges differ, and values by {max_difference:.1e}.")
    X = simulate_hub_data(250, 200_000 if options.quick else 1_000_000)
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        (model := parcornet.Space(device="cuda").fit(X)).network_.save(directory)
    elapsed = time.perf_counter() - started
    print(f"{X.shape[1]:,} variables: {format_duration(elapsed)}, {model.partial_correlation_.nnz // 2:,} edges.")


if __name__ == "__main__":
    parts = {"tall": benchmark_tall, "threads": benchmark_threads, "cluster": benchmark_cluster, "gpu": benchmark_gpu}
    run_benchmarks(__doc__, parts)
