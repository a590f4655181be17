"""Modules, their stability, associations and replication, regulators, and false positives under the null."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    format_duration,
    format_mean_and_error,
    print_header,
    print_row,
    run_benchmarks,
    simulate_hub_data,
    time_function,
    warm_up,
)
from planted import simulate_cohorts
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score, average_precision_score

import parcornet
from parcornet import Prior, Space, assess_replication
from parcornet.io.readers.gene_sets import read_gene_sets

GROUPS = {
    "E. coli operons": ("ecoli/expression.csv.gz", "ecoli/operons.csv.gz"),
    "tumour protein complexes": ("truths/cptac_ucec_protein/data.csv.gz", "truths/cptac_ucec_protein/groups.csv.gz"),
    "stock sectors": ("truths/sp500/data.csv.gz", "truths/sp500/groups.csv.gz"),
}
REGULATION = {
    "E. coli": ("ecoli/expression.csv.gz", "ecoli/edges.csv.gz"),
    "B. subtilis": ("truths/bsubtilis/data.csv.gz", "truths/bsubtilis/edges.csv.gz"),
}
RANKED_EDGES_PER_VARIABLE = 20  # For average precision, which needs a long ranking.
WGCNA_SCRIPT = """
suppressMessages(library(WGCNA))
arguments <- commandArgs(TRUE)
setwd(arguments[1])
tables <- lapply(c(A = "first.csv", B = "second.csv"), function(file) list(data = as.matrix(read.csv(file))))
if (file.exists("modules.csv")) {
  seconds <- system.time(result <- modulePreservation(
    tables, list(A = read.csv("modules.csv")$module), referenceNetworks = 1, nPermutations = as.integer(arguments[2]),
    maxModuleSize = as.integer(arguments[3]), maxGoldModuleSize = as.integer(arguments[3]),
    randomSeed = 1, verbose = 0, savePermutedStatistics = FALSE
  ))
  scores <- result$preservation$Z[[1]][[2]]
  write.csv(data.frame(module = rownames(scores), z = scores$Zsummary.pres, seconds = sum(seconds[1:2])), "out.csv")
} else {
  write.csv(sapply(tables, function(table) blockwiseModules(table$data, numericLabels = TRUE)$colors), "out.csv")
}
"""


def read_with_truth(data_directory, files):
    """Return the table and its ground truth, both restricted to the variables that they have in common."""
    X, truth = pd.read_csv(data_directory / files[0], index_col=0), pd.read_csv(data_directory / files[1])
    truth_names = truth[["name"] if "group" in truth else ["source", "target"]]
    X = X.loc[:, X.columns.isin(truth_names.to_numpy().ravel()) & (X.std() > 0)]
    return X, truth[truth_names.isin(list(X.columns)).all(axis=1)].drop_duplicates(list(truth.columns[:2]))


def compute_best_match_f1(truth, nodes, levels):
    """Return the F1 of the best-matching module, averaged over the known groups with at least 3 members."""
    truth = truth[truth.groupby("group")["name"].transform("size") >= 3]
    indices = pd.factorize(truth["group"])[0], pd.Index(nodes["name"]).get_indexer(truth["name"])
    true_members = csr_array((np.ones(len(truth)), indices), shape=(truth["group"].nunique(), len(nodes)))
    detected_members = np.hstack([np.eye(nodes[level].max() + 1)[nodes[level], 1:] for level in levels])
    return (
        (2 * (true_members @ detected_members) / (true_members.sum(axis=1)[:, None] + detected_members.sum(axis=0)))
        .max(axis=1)
        .mean()
    )


def benchmark_modules(options):
    warm_up()
    print_header("known groups", "table", "modules", "submodules", "F1, modules", "F1, both levels", "fit and modules")
    for name, files in GROUPS.items() if options.data else ():
        X, truth = read_with_truth(options.data, files)
        elapsed, nodes = time_function(lambda X=X: Space().fit(X).network_.nodes)
        scores = (
            f"{compute_best_match_f1(truth, nodes, levels):.2f}" for levels in (["module"], ["module", "submodule"])
        )
        print_row(
            name, "{} x {:,}".format(*X.shape), *nodes[["module", "submodule"]].max(), *scores, format_duration(elapsed)
        )


def split_samples(X, seed):
    order = np.random.default_rng(seed).permutation(len(X))
    return X.iloc[order[: len(X) // 2]], X.iloc[order[len(X) // 2 :]]


def run_wgcna(first, second, modules=None, permutation_count=0, max_module_size=1000):
    """Return the Zsummary of ``modules`` with the processor time or, without ``modules``, each table's own modules."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for stem, table in (("first", first), ("second", second), ("modules", modules)):
            if table is not None:
                table.to_csv(directory / f"{stem}.csv", index=False)
        (script := directory / "run.R").write_text(WGCNA_SCRIPT)
        arguments = script, directory, str(permutation_count), str(max_module_size)
        subprocess.run(["Rscript", *arguments], check=True, capture_output=True)
        return pd.read_csv(directory / "out.csv", index_col=0)


def time_processor(function):
    started = time.process_time()
    return function(), time.process_time() - started


def format_agreement(first, second):
    """Return the adjusted Rand index over all variables, and over those that both partitions assign."""
    is_assigned = (first > 0) & (second > 0)
    return [f"{adjusted_rand_score(first[mask], second[mask]):.2f}" for mask in (slice(None), is_assigned)]


def benchmark_stability(options):
    if not options.data:
        return
    nki = parcornet.read_table(options.data / "nki/expression.csv.gz")
    tables = {"NKI": nki} | {name: read_with_truth(options.data, files)[0] for name, files in GROUPS.items()}
    print_header("table", "modules", "adjusted Rand index between 3 seeds: mean", "minimum")
    for name, X in tables.items():
        partitions = [Space(random_state=seed).fit(X).network_.nodes["module"] for seed in range(3)]
        indices = [adjusted_rand_score(*pair) for pair in itertools.combinations(partitions, 2)]
        print_row(name, partitions[0].max(), f"{np.mean(indices):.2f}", f"{min(indices):.2f}")
    print()
    print_header("halves of NKI", "method", "adjusted Rand index: all genes", "genes in a module in both")
    for seed in range(2 if options.quick else 4):
        halves = split_samples(nki, seed)
        print_row(seed, "parcornet", *format_agreement(*(Space().fit(X).network_.nodes["module"] for X in halves)))
        if seed == 0 and shutil.which("Rscript") and not options.quick:
            print_row(seed, "WGCNA", *format_agreement(*run_wgcna(*halves).to_numpy().T))


def benchmark_planted(options):
    """Half of 20 planted modules are destroyed in the second table. Both tables have one strong factor."""
    print_header("samples", "loadings on the factor", "method", "planted", "sensitivity", "false discovery rate")
    for n, is_aligned in itertools.product((100,) if options.quick else (100, 50), (False, True)):
        counts = {}
        for seed in range(2 if options.quick else 5):
            first, second, truth = simulate_cohorts(n, is_aligned=is_aligned, seed=seed)
            network = Space().fit(first).network_
            labels, q_values = network.nodes["module"], assess_replication(network, second).modules["q_value"]
            calls = {"q <= 0.05": q_values.index[q_values <= 0.05] + 1}
            if n == 100 and seed == 0 and shutil.which("Rscript"):
                scores = run_wgcna(first, second, labels.to_frame(), 10, 100).query("module >= 1")
                calls |= {f"WGCNA, Zsummary > {z}": scores["module"][scores["z"] > z].astype(int) for z in (2, 10)}
            # A found module stands for the planted one, or for the unstructured variables, that most members are from.
            sources = truth["module"].groupby(labels.to_numpy()).agg(lambda members: members.mode()[0])
            preserved = set(truth["module"][truth["is_preserved"]])
            for method, numbers in calls.items():
                is_true = sources[numbers].isin(preserved)
                found_count = sources[numbers][is_true].nunique()
                counts[method] = counts.get(method, 0) + np.array(
                    [len(preserved), found_count, sum(~is_true), len(numbers)]
                )
        for method, (total, found, false, called) in counts.items():
            loadings = "alike within a module" if is_aligned else "independent"
            print_row(n, loadings, method, total, f"{found / total:.2f}", f"{false / max(called, 1):.2f}")


def read_cohorts(data_directory):
    """Yield the name and the two tables of each real replication."""
    yield "halves of NKI", *split_samples(parcornet.read_table(data_directory / "nki/expression.csv.gz"), 0)
    counts, samples = (
        pd.read_csv(data_directory / f"truths/lcl_counts/{name}.csv.gz", index_col=0) for name in ("data", "samples")
    )
    yield "two laboratories", *(table for _, table in counts.groupby(samples["study"]))


def benchmark_replication(options):
    print_header("tables", "names", "edges", "replicated", "modules", "preserved", "hub correlation")
    for name, first, second in read_cohorts(options.data) if options.data else ():
        network, rng = Space().fit(first).network_, np.random.default_rng(0)
        shuffled = [second.set_axis(rng.permutation(second.columns), axis=1) for _ in range(2 if options.quick else 10)]
        for label, tables in (("true", [second]), (f"shuffled, mean of {len(shuffled)}", shuffled)):
            results, cells = [assess_replication(network, table) for table in tables], []
            for table in ("edges", "modules"):
                q_values = pd.concat([getattr(result, table)["q_value"] for result in results]).dropna()
                cells += f"{len(q_values) // len(results):,}", f"{(q_values <= 0.05).mean():.1%}"
            print_row(name, label, *cells, f"{np.mean([result.hub_correlation for result in results]):.2f}")


def benchmark_replication_speed(options):
    """Processor time on one core. WGCNA's default of 100 permutations is extrapolated from 2 and 6."""
    if not options.data:
        return
    _, first, second = next(read_cohorts(options.data))
    network = Space().fit(first).network_
    seconds = min(time_processor(lambda: assess_replication(network, second, Space(n_jobs=1)))[1] for _ in range(3))
    print_header("halves of NKI", "processor time", "ratio")
    print_row("assess_replication", format_duration(seconds), 1)
    if shutil.which("Rscript"):
        modules = Space(min_module_size=30).fit(first).network_.nodes[["module"]]  # WGCNA expects no small modules.
        short, long = (run_wgcna(first, second, modules, count)["seconds"].iloc[0] for count in (2, 6))
        total = short + 98 * (long - short) / 4
        print_row(
            f"modulePreservation, {(long - short) / 4:.1f} s a permutation", f"{total:.0f} s", f"{total / seconds:.0f}"
        )


def benchmark_replication_scale(options):
    """Processor time on one core, on hub networks. The command's includes starting, reading and the report."""
    warm_up()
    print_header("each table", "fit", "assess_replication", "compute_module_scores", "parcornet replicate")
    for p in (200, 2000 if options.quick else 20_000):
        first, second = split_samples(simulate_hub_data(500, p), 0)
        network, fit_time = time_processor(lambda first=first: Space(n_jobs=1).fit(first).network_)
        jobs = (
            partial(assess_replication, network, second, Space(n_jobs=1)),
            partial(network.compute_module_scores, second),
        )
        times = [time_processor(job)[1] for job in jobs]
        with tempfile.TemporaryDirectory() as directory:
            network.save(f"{directory}/first", report=False)
            second.round(5).to_csv(f"{directory}/second.csv")
            command = [
                sys.executable,
                "-m",
                "parcornet",
                "replicate",
                "first",
                "second.csv",
                "-o",
                "out",
                "--jobs",
                "1",
            ]
            started = sum(os.times()[2:4])
            subprocess.run(command, cwd=directory, check=True, capture_output=True)
            times.append(sum(os.times()[2:4]) - started)
        print_row(f"250 x {p:,}", *map(format_duration, (fit_time, *times)))


def benchmark_associations(options):
    """The modules of NKI against its annotations, and after a Cox screen on shuffled survival."""
    if not options.data:
        return
    data = parcornet.read_dataset(options.data / "nki/expression.csv.gz")
    samples = parcornet.read_annotations(options.data / "nki/survival.csv").loc[data.samples.index]
    shuffled = samples[["time", "event"]].sample(frac=1, random_state=0).set_axis(samples.index)
    screened = parcornet.cox_screen(replace(data, samples=shuffled), shuffled, top=500)
    tables = {
        "all genes": replace(data, samples=samples),
        "Cox screen on shuffled survival": screened,
        "the same, with the screen not recorded": replace(screened, screen_annotations=()),
    }
    print_header("table", "annotation", "modules", "significant", "and beyond random sets")
    for name, table in tables.items():
        network = Space().fit(table).network_
        findings = network.associations.query("kind == 'module'")["annotation"]
        for annotation, tests in network.module_traits.groupby("annotation"):
            print_row(name, annotation, len(tests), (tests["q_value"] <= 0.05).sum(), (findings == annotation).sum())
        if network.module_traits.empty:
            print_row(name, "none is tested", network.nodes["module"].max(), 0, 0)


def score_ranking(edges, truth, names):
    """Return precision at 300, and average precision over all pairs with a regulator. Unranked pairs tie last."""
    known = {frozenset(pair) for pair in zip(truth["source"], truth["target"], strict=True) if pair[0] != pair[1]}
    ranked = dict.fromkeys(map(frozenset, zip(edges["source"], edges["target"], strict=True)))
    hits, regulator_count = np.array([pair in known for pair in ranked]), truth["source"].nunique()
    unranked_count = (
        regulator_count * (len(names) - regulator_count) + regulator_count * (regulator_count - 1) // 2 - len(hits)
    )
    labels = np.r_[hits, np.arange(unranked_count) < len(known) - hits.sum()]
    precision = average_precision_score(labels, np.r_[np.arange(len(hits), 0, -1), np.zeros(unranked_count)])
    return f"{hits[:300].sum() / 300:.2f}", f"{precision:.3f}"


def benchmark_regulators(options):
    warm_up()
    print_header("table", "network", "edges", "precision of 300", "average precision", "time")
    for name, files in REGULATION.items() if options.data else ():
        X, truth = read_with_truth(options.data, files)
        prior = Prior(regulators=truth["source"].unique())
        for label, n_edges in (
            ("default", None),
            (f"{RANKED_EDGES_PER_VARIABLE} edges for each gene", RANKED_EDGES_PER_VARIABLE * X.shape[1]),
        ):
            model = Space(prior=prior, n_edges=n_edges)
            elapsed, edges = time_function(lambda X=X, model=model: model.fit(X).network_.edges, 1)
            print_row(name, label, f"{len(edges):,}", *score_ranking(edges, truth, X.columns), format_duration(elapsed))


def benchmark_speed(options):
    """Also reports processor time, which varies less on a loaded machine."""
    warm_up()
    X = simulate_hub_data(250, 5000 if options.quick else 20_000)
    ranked = parcornet.Neighborhood(0.3).fit(X).network_.nodes.nlargest(X.shape[1] * 3 // 40, "degree")["name"]
    print_header("250 x " + f"{X.shape[1]:,}", "edges", "time", "processor time")
    for label, prior in (("all pairs", None), (f"{len(ranked):,} regulators", Prior(regulators=ranked))):
        started = time.process_time()
        elapsed, network = time_function(lambda prior=prior: Space(prior=prior).fit(X).network_, 0.01)
        print_row(
            label, f"{len(network.edges):,}", format_duration(elapsed), format_duration(time.process_time() - started)
        )


def benchmark_predictability(options):
    """The error against the least-squares R^2 of the same neighbours in 20,000 new samples."""
    print_header("table", "edges", "mean error", "mean error of the plain R2")
    for label, kind, n, n_edges in (("hub", "hub", 250, None), ("hub", "hub", 100, 600), ("noise", None, 100, 600)):
        rng = np.random.default_rng(0)
        X = parcornet.simulate(kind, 300, n + 20_000).data.to_numpy() if kind else rng.normal(size=(n + 20_000, 300))
        network = Space(n_edges=n_edges).fit(X[:n]).network_
        adjacency, r_squared = network.to_sparse()[0], []
        for S in (np.corrcoef(X[n:].T), np.corrcoef(X[:n].T)):
            neighbours = enumerate(np.split(adjacency.indices, adjacency.indptr[1:-1]))
            r_squared.append(np.array([S[i, k] @ np.linalg.solve(S[np.ix_(k, k)], S[i, k]) for i, k in neighbours]))
        errors = (network.nodes["predictability"] - r_squared[0], r_squared[1] - r_squared[0])
        print_row(f"{label}, {n} x 300", len(network.edges), *(format_mean_and_error(error) for error in errors))


def benchmark_shuffled(options):
    """Hallmark sets in the breast cancer study, with the true gene names and with permuted ones."""
    if not options.data:
        return
    X = parcornet.read_table(options.data / "nki/expression.csv.gz")
    network, sets = Space().fit(X).network_, options.data / "raw/hallmark.gmt.gz"
    print_header("names", "tables", "with any enrichment", "enriched groups")
    print_row("true", 1, 1, len(network.enrich(sets).enrichment.drop_duplicates(["kind", "of"])))
    enrichment_counts, rng = [], np.random.default_rng(0)
    for _ in range(10 if options.quick else 100):
        names = dict(zip(network.names, rng.permutation(network.names), strict=True))
        renamed = {name: [names.get(gene, gene) for gene in genes] for name, genes in read_gene_sets(sets).items()}
        enrichment_counts.append(len(network.enrich(renamed).enrichment))
    print_row("shuffled", len(enrichment_counts), np.count_nonzero(enrichment_counts), sum(enrichment_counts))


if __name__ == "__main__":
    parts = {
        "modules": benchmark_modules,
        "stability": benchmark_stability,
        "associations": benchmark_associations,
        "planted": benchmark_planted,
        "replication": benchmark_replication,
        "replication-speed": benchmark_replication_speed,
        "replication-scale": benchmark_replication_scale,
        "regulators": benchmark_regulators,
        "speed": benchmark_speed,
        "predictability": benchmark_predictability,
        "shuffled": benchmark_shuffled,
    }
    run_benchmarks(__doc__, parts)
