"""The accuracy, reproducibility and cost of hub ranks, beside the degree and WGCNA's connectivity."""

import time
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import (
    format_duration,
    map_seeds,
    print_header,
    print_row,
    read_authors_network,
    read_public_table,
    run_benchmarks,
    simulate_hub_data,
    warm_up,
)
from scipy.special import ndtri
from scipy.stats import rankdata

import parcornet
from parcornet import Space
from parcornet.estimators import network_builder

REAL_TABLES = {
    "NKI": "nki/prognostic.csv.gz",
    "tumour proteins": "truths/cptac_ucec_protein/data.csv.gz",
    "RNA-seq counts": "truths/lcl_counts/data.csv.gz",
    "single cells": "truths/pbmc_counts/data.csv.gz",
}
METHODS = ("`hub_rank`", "`mean_rank`", "connectivity")


def rank_nodes(X):
    """Return the default network, and the nodes' ranks by each of ``METHODS``."""
    network = Space(n_jobs=1).fit(X).network_
    normal_scores = ndtri(X.rank() / (X.count() + 1)).fillna(0)
    with np.errstate(invalid="ignore"):
        connectivity = (np.nan_to_num(np.corrcoef(normal_scores.T)) ** 6).sum(axis=0)
    keys = network.nodes["hub_rank"], network.nodes["mean_rank"], -connectivity
    return network, np.array([rankdata(key) for key in keys])


def benchmark_accuracy(options):
    if (edges := read_authors_network(options.data)) is None:
        return
    print_header("mean rank of the 15 true hubs", *METHODS)
    for n, factor_count in ((250, 0), (100, 0), (250, 3)):

        def score(seed, n=n, factor_count=factor_count):
            X, rng = parcornet.simulate(edges, 500, n, seed=seed).data, np.random.default_rng(seed)
            X += rng.normal(size=(n, factor_count)) @ rng.normal(size=(factor_count, 500)) * 0.6 / np.sqrt(3)
            true_hubs = pd.concat([edges["source"], edges["target"]]).value_counts().index[:15]
            return rank_nodes(X)[1][:, X.columns.get_indexer(true_hubs)].mean(axis=1)

        mean_ranks = np.mean(map_seeds(score, 2 if options.quick else 10), axis=0)
        print_row(f"n = {n}" + ", three factors" * bool(factor_count), *mean_ranks.round(1))


def benchmark_halves(options):
    if options.data is None:
        return
    print_header("top 20 shared", *METHODS, "interval coverage, top 20", "stand out", "of those, in the other's top 5%")
    for name, path in REAL_TABLES.items():
        X = pd.read_csv(options.data / path, index_col=0, low_memory=False)
        X = X[X.var().nlargest(1500).index]

        def compare_halves(seed, X=X):
            rng = np.random.default_rng(seed)
            is_first, tie_breaks = rng.permutation(len(X)) % 2 == 0, rng.random(X.shape[1]) / 10
            networks, ranks = zip(rank_nodes(X[is_first]), rank_nodes(X[~is_first]), strict=True)
            is_top = rankdata(np.array(ranks) + tie_breaks, axis=2) <= 20
            coverage, prominent_ranks = [], []
            for network, other in (networks, networks[::-1]):
                hubs, other_ranks = network.hubs(20).set_index("name"), other.nodes.set_index("name")["hub_rank"]
                coverage.append(other_ranks[hubs.index].between(hubs["rank_low"], hubs["rank_high"]).mean())
                prominent_ranks += list(other_ranks[network.standing_out()["name"]])
            replicated_count = np.count_nonzero(np.array(prominent_ranks) <= 0.05 * X.shape[1])
            return *is_top.all(axis=0).sum(axis=1), np.mean(coverage), len(prominent_ranks), replicated_count

        results = np.array(map_seeds(compare_halves, 2 if options.quick else 10))
        (prominent_count, replicated_count), means = results[:, -2:].sum(axis=0), results.mean(axis=0)
        cells = f"{means[3]:.2f}", f"{means[4] / 2:.1f}", f"{replicated_count:.0f} of {prominent_count:.0f}"
        print_row(name, *means[:3].round(1), *cells)


def benchmark_nulls(options):
    print_header("network without hubs, 500 variables", "samples", "draws with a hub that stands out")
    for kind in ("uniform", "ar2"):
        for n in (250, 5000):

            def has_hub(seed, kind=kind, n=n):
                X = parcornet.simulate(kind, 500, n, seed=seed).data
                return len(Space(n_jobs=1).fit(X).network_.standing_out()) > 0

            results = map_seeds(has_hub, 4 if options.quick else 20)
            print_row(kind, f"{n:,}", f"{sum(results)} of {len(results)}")


def benchmark_cost(options):
    """Time the hub scores and intervals within the default job, from the table to the saved result."""
    warm_up()
    compute, durations = network_builder.compute_hub_columns, []

    def compute_timed(*arguments):
        started, columns = time.perf_counter(), compute(*arguments)
        durations.append(time.perf_counter() - started)
        return columns

    network_builder.compute_hub_columns = compute_timed
    tables = {name: read_public_table(options.data, name) for name in ("NKI", "NKI, all genes")}
    tables["hub network"] = simulate_hub_data(250, 10_000 if options.quick else 60_000)
    print_header("table", "size", "job", "hubs", "fraction")
    for name, X in tables.items():
        if X is not None:
            durations.clear()
            started = time.perf_counter()
            with TemporaryDirectory() as directory:
                Space().fit(X).network_.save(directory)
            total = time.perf_counter() - started
            cells = format_duration(total), format_duration(sum(durations)), f"{sum(durations) / total:.2f}"
            print_row(name, f"{len(X)} x {X.shape[1]:,}", *cells)
    network_builder.compute_hub_columns = compute


if __name__ == "__main__":
    parts = {"accuracy": benchmark_accuracy, "halves": benchmark_halves, "nulls": benchmark_nulls}
    run_benchmarks(__doc__, parts | {"cost": benchmark_cost})
