"""End-to-end time: preprocessing, the penalty search, the fit, edge tests, hub ranks, modules and output files."""

import subprocess
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
from adjusting import read_with_known_links
from common import (
    format_duration,
    print_header,
    print_row,
    read_public_table,
    realistic,
    run_benchmarks,
    run_in_subprocess,
    save_figure,
    simulate_hub_data,
    time_command,
    time_matrix_product,
    warm_up,
)

from parcornet import Space, load

STAGES = {"preprocessing": "#88CCEE", "fit": "#332288", "network_": "#DDCC77", "saving": "#999999"}
TIMEOUT = 60  # Seconds per peer.

# Each is the body of PROGRAM: it reads the table from X, and assigns an adjacency matrix to A.
PEERS = {
    "pyhuge": "from pyhuge import *; A = huge_select(huge(huge_npn(X))).refit.toarray()",
    # It cannot choose a penalty, so it is given the one that parcornet chooses for the unadjusted table.
    "space-graph": "from space_graph import SPACE\n"
    "A = SPACE({alpha}, weight='degree', max_outer_iter=3).fit(X).partial_correlation_",
    "scikit-learn": "from sklearn.covariance import GraphicalLassoCV\n"
    "A = GraphicalLassoCV(n_jobs=-1).fit((X - X.mean(axis=0)) / X.std(axis=0)).precision_",
}
PROGRAM = """
import sys, numpy as np, pandas as pd
X = pd.read_csv(sys.argv[1], index_col=0).to_numpy(float)
{}
np.save(sys.argv[2], np.nonzero(np.triu(A, 1)))
"""


def benchmark_peers(options):
    """From a file to edges, in a new process, with each package's defaults. The ground truths are incomplete."""
    names = ["E. coli operons", "tumour protein complexes", "RNA-seq complexes", "single-cell complexes"]
    print_header("table", "package", "time", "edges", "fraction known", "parcornet's, at that many edges")
    for name in names[: 1 if options.quick else None] if options.data else ():
        X, is_known = read_with_known_links(options.data, name)
        with tempfile.TemporaryDirectory() as directory:
            X.to_csv(table := f"{directory}/table.csv")
            elapsed = min(time_command("-m", "parcornet", "fit", table, "-o", f"{directory}/out")[0] for _ in range(3))
            own_cells = _format_known_fraction(load(f"{directory}/out").edges, X, is_known)
            print_row(f"{name}, {len(X):,} x {X.shape[1]:,}", "parcornet", format_duration(elapsed), *own_cells, "")
            alpha = Space(adjust="none").fit(X).alpha_
            for peer, code in PEERS.items():
                print_row("", peer, *_run_peer(PROGRAM.format(code.format(alpha=alpha)), table, X, is_known))


def _run_peer(program, table, X, is_known):
    try:
        elapsed = time_command("-c", program, table, output_path := f"{table}.npy", timeout=TIMEOUT)[0]
    except subprocess.CalledProcessError:
        return "fails", "", "", ""
    if elapsed > TIMEOUT:
        return f"over {TIMEOUT} s", "", "", ""
    edges = pd.DataFrame(X.columns.to_numpy()[np.load(output_path).T], columns=["source", "target"])
    matched_edges = Space(n_edges=len(edges)).fit(X).network_.edges
    return (
        format_duration(elapsed),
        *_format_known_fraction(edges, X, is_known),
        _format_known_fraction(matched_edges, X, is_known)[1],
    )


def _format_known_fraction(edges, X, is_known):
    hits = is_known[X.columns.get_indexer(edges["source"]), X.columns.get_indexer(edges["target"])]
    return f"{len(edges):,}", f"{hits.mean():.2f}" if len(edges) else ""


def _load_table(source, data_directory):
    if isinstance(source, str):
        return read_public_table(data_directory, source)
    p, with_factors = source
    return (
        np.exp(simulate_hub_data(250, p) + realistic.draw_factors(np.random.default_rng(0), 250, p, 3, 0.6))
        if with_factors
        else simulate_hub_data(250, p)
    )


def _time_stages(source, data_directory, alpha):
    """Time the stages of the fastest of a few jobs. The matrix product is interleaved, so that both see equal load."""
    warm_up()
    X, stage_times, product_times = _load_table(source, data_directory), [], []
    while len(stage_times) < (2 if X.shape[1] > 50_000 else 3):
        model, timestamps = Space(alpha), [time.perf_counter()]
        with tempfile.TemporaryDirectory() as output_directory:
            result = X
            for stage in (
                model.prepare,
                model.fit_prepared,
                lambda fitted: fitted.network_,
                lambda network: network.save(output_directory),
            ):
                result = stage(result)
                timestamps.append(time.perf_counter())
        stage_times.append(np.diff(timestamps))
        product_times.append(time_matrix_product(*X.shape))
    return X.shape, len(model.network_.edges), min(stage_times, key=sum), min(product_times)


def _format_source(source):
    return source if isinstance(source, str) else "hub, skewed, 3 factors" if source[1] else "hub"


def benchmark_default(options):
    """In Python, from a data frame to the saved result with its report."""
    sources = ["NKI", "NKI, all genes", "GSE14520"] if options.data else []
    sources += [(20_000, False)] if options.quick else [(20_000, False), (100_000, False), (100_000, True)]
    print_header("table", "size", "edges", "time", "products", "peak GiB", "preprocessing")
    percentages = {}
    for source in sources:
        ((n, p), edges, times, product_time), peak = run_in_subprocess(_time_stages, source, options.data, None)
        total = times.sum()
        print_row(
            _format_source(source),
            f"{n} x {p:,}",
            f"{edges:,}",
            format_duration(total),
            f"{total / product_time:.1f}",
            f"{peak:.2f}",
            f"{times[0] / total:.0%}",
        )
        percentages[f"{_format_source(source)}, {n} x {p:,}"] = 100 * times / total
    figure, ax = plt.subplots(figsize=(8, 3), layout="constrained")
    pd.DataFrame(percentages, list(STAGES)).T[::-1].plot.barh(stacked=True, color=STAGES, width=0.7, ax=ax)
    ax.set(xlim=(0, 100), xlabel="Fraction of the whole job (%)")
    ax.legend(frameon=False, ncols=len(STAGES), loc="lower center", bbox_to_anchor=(0.5, 1))
    save_figure(options, figure, "whole-job")


def benchmark_given_alpha(options):
    """The cost of ``network_``: the default fit for the conditioning sets, the edge tests, hub ranks and modules."""
    cases = [("NKI, all genes", 0.6)] * bool(options.data) + [((20_000, False), 0.6), ((100_000, False), 0.65)]
    print_header("table", "size", "alpha", "fit", "network_", "added")
    for source, alpha in cases[: -1 if options.quick else None]:
        (n, p), _, (preprocessing_time, fit_time, network_time, _), _ = run_in_subprocess(
            _time_stages, source, options.data, alpha
        )[0]
        print_row(
            _format_source(source),
            f"{n} x {p:,}",
            alpha,
            format_duration(preprocessing_time + fit_time),
            format_duration(network_time),
            f"{network_time / (preprocessing_time + fit_time):.0%}",
        )


def _write_array(p, path):
    """Write a table in the layout of a methylation array: probes in rows, with values between 0 and 1."""
    X = simulate_hub_data(250, p)
    beta_values = (1 / (1 + np.exp(-X.to_numpy()))).round(5)
    pyarrow.csv.write_csv(
        pyarrow.table({"probe": X.columns, **{f"s{k}": sample for k, sample in enumerate(beta_values)}}), path
    )


def benchmark_array(options):
    """One run of the command, from the file to the report."""
    warm_up()
    p = 45_000 if options.quick else 450_000
    with tempfile.TemporaryDirectory() as directory:
        run_in_subprocess(_write_array, p, path := Path(directory, "array.csv"))
        first_product_time = time_matrix_product(250, p)
        elapsed, peak = time_command("-m", "parcornet", "fit", path, "-o", f"{directory}/out")
        product_time, edges = min(first_product_time, time_matrix_product(250, p)), len(load(f"{directory}/out").edges)
        print_header("size", "file", "edges", "time", "products", "peak GiB")
        print_row(
            f"250 x {p:,}",
            f"{path.stat().st_size / 1e9:.1f} GB",
            f"{edges:,}",
            format_duration(elapsed),
            f"{elapsed / product_time:.2f}",
            f"{peak:.2f}",
        )


if __name__ == "__main__":
    parts = {
        "peers": benchmark_peers,
        "default": benchmark_default,
        "given-alpha": benchmark_given_alpha,
        "array": benchmark_array,
    }
    run_benchmarks(__doc__, parts)
