"""The time of every feature in Python and on the command line, and of data shapes that were not used for tuning."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import (
    format_duration,
    get_peak_memory,
    print_header,
    print_row,
    run_benchmarks,
    run_in_subprocess,
    simulate_hub_data,
    time_command,
    time_function,
    unadjusted_estimators,
    warm_up,
)

import parcornet
from parcornet import Concord, GraphicalLasso, Neighborhood, Prior, Space, compare

ROOT = Path(__file__).parents[1]


def _make_fit_job(model, **columns):
    return lambda X, annotations: (
        model.fit(X, **{name: annotations[column] for name, column in columns.items()}).network_
    )


def _make_gene_sets(names):
    return {f"set {start}": list(names[start : start + 25]) for start in range(0, len(names), 10)}


REGULATORS = [f"g{k}" for k in range(1, 21)]

# Each feature as a function of the table and its sample annotations, and as command-line arguments.
FEATURES = {
    "default": (_make_fit_job(Space()), "fit"),
    "alpha": (_make_fit_job(Space(0.7)), "fit --alpha 0.7"),
    "edge count": (_make_fit_job(Space(n_edges=40)), "fit --edges 40"),
    "ebic": (_make_fit_job(Space(criterion="ebic")), "fit --criterion ebic"),
    "cv": (_make_fit_job(Space(criterion="cv")), "fit --criterion cv"),
    "stars": (_make_fit_job(Neighborhood(criterion="stars")), "fit --method neighborhood --criterion stars"),
    "fdr 0.1": (_make_fit_job(Space(fdr=0.1)), "fit --fdr 0.1"),
    "20 subsamples": (_make_fit_job(Space(n_subsamples=20)), "fit --subsamples 20"),
    "neighborhood": (_make_fit_job(Neighborhood()), "fit --method neighborhood"),
    "concord": (_make_fit_job(Concord()), "fit --method concord"),
    "glasso": (_make_fit_job(GraphicalLasso()), "fit --method glasso"),
    "mcp": (_make_fit_job(Space(penalty="mcp")), "fit --penalty mcp"),
    "known hubs": (_make_fit_job(Space(prior=Prior(hubs=["g1", "g2"]))), "fit --hubs g1,g2"),
    "20 regulators": (
        _make_fit_job(Space(prior=Prior(regulators=REGULATORS))),
        f"fit --regulators {','.join(REGULATORS)}",
    ),
    "covariate": (_make_fit_job(Space(), covariates="age"), "fit --samples {directory}/samples.csv --covariates age"),
    "subjects": (_make_fit_job(Space(), subjects="donor"), "fit --samples {directory}/samples.csv --subjects donor"),
    "5% missing": (_make_fit_job(Space()), "fit"),
    "sample scores": (_make_fit_job(Space(sample_scores=True)), "fit --sample-scores"),
    "gene sets": (
        lambda X, _: Space().fit(X).network_.enrich(_make_gene_sets(X.columns)),
        "fit --gene-sets {directory}/sets.gmt",
    ),
    "two groups": (
        lambda X, annotations: compare(X, annotations["arm"]),
        "compare --samples {directory}/samples.csv --groups arm",
    ),
}


def benchmark_features(options):
    """The time until ``network_`` in Python at three sizes, and of the command at the largest."""
    warm_up()
    shapes, rng = [(40, 50), (200, 1000), (200, 10_000)][: 2 if options.quick else 3], np.random.default_rng(0)
    print_header("feature", *(f"{n} x {p:,}" for n, p in shapes), "command", "its peak GiB")
    with tempfile.TemporaryDirectory() as directory:
        for name, (job, arguments) in FEATURES.items():
            times = []
            for n, p in shapes:
                X = simulate_hub_data(n, p).mask(rng.uniform(size=(n, p)) < 0.05 * (name == "5% missing"))
                row_indices = np.arange(n)
                annotations = pd.DataFrame(
                    {"age": rng.uniform(20, 80, n), "donor": row_indices // 2, "arm": row_indices % 2}, X.index
                )
                if not times:
                    job(X, annotations)  # Compile any kernels that the warm-up did not load.
                times.append(time_function(partial(job, X, annotations), 0.5)[0])
            X.round(5).to_csv(f"{directory}/data.csv")
            annotations.to_csv(f"{directory}/samples.csv")
            sets = ("\t".join([title, "", *genes]) for title, genes in _make_gene_sets(X.columns).items())
            Path(directory, "sets.gmt").write_text("\n".join(sets))
            subcommand, *flags = arguments.format(directory=directory).split()
            command_time, peak = time_command(
                "-m", "parcornet", subcommand, f"{directory}/data.csv", "-o", f"{directory}/{name}", *flags
            )
            print_row(name, *map(format_duration, (*times, command_time)), f"{peak:.2f}")


def _simulate_shape(name, p):
    rng, n = np.random.default_rng(0), {"tall": 10 * p, "very wide": 20}.get(name, 150)
    X = rng.normal(size=(n, {"tall": p // 10, "very wide": 5 * p}.get(name, p)))
    if name == "one giant hub":
        X[:, 1:] += X[:, :1]
    elif name == "dense blocks":
        X += 2 * np.repeat(rng.normal(size=(n, p // 100)), 100, axis=1)
    elif name == "near-duplicates":
        X = np.repeat(X[:, : p // 4], 4, axis=1) + 1e-3 * X
    else:
        X[:, 1::2] += 2 * X[:, ::2]
    return X


def _time_shape(name, p):
    warm_up()
    X = _simulate_shape(name, p)
    return X.shape, [
        time_function(lambda estimator=estimator: estimator().fit(X).network_, 0.5)[0]
        for estimator in (Space, Neighborhood, Concord)
    ]


def benchmark_shapes(options):
    """The time until ``network_``, with default settings."""
    print_header("shape", "size", "Space", "Neighborhood", "Concord", "peak GiB")
    for name in ("tall", "very wide", "one giant hub", "dense blocks", "near-duplicates"):
        ((n, p), times), peak = run_in_subprocess(_time_shape, name, 1000 if options.quick else 10_000)
        print_row(name, f"{n:,} x {p:,}", *map(format_duration, times), f"{peak:.2f}")


def benchmark_collinear(options):
    """Default settings with ``adjust="none"``, so that duplicates and latent factors reach the solver."""
    warm_up()
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(100, 5000))
    tables = {
        "300 exact copies": np.hstack([noise[:, :700], np.repeat(noise[:, :1], 300, axis=1)]),
        "two groups of near-copies": np.repeat(rng.normal(size=(100, 2)), 100, axis=1) + 0.01 * noise[:, :200],
        "counts seen in one sample": parcornet.read_table(ROOT / "tests/preprocessing/cases/otu_one_sample_stall.tsv"),
        "one giant factor": 3 * rng.normal(size=(100, 1)) + noise,
    }
    print_header("table", "size", "time", "converged")
    for name, X in tables.items():
        model = unadjusted_estimators.Space().fit(X)  # Compile any kernels that the warm-up did not load.
        elapsed = time_function(lambda X=X, model=model: model.fit(X).network_)[0]
        print_row(name, f"{len(X)} x {X.shape[1]:,}", format_duration(elapsed), "yes" if model.converged_ else "no")


def _time_reader(reader, path):
    import polars
    import pyarrow.csv

    column_count = len(path.open().readline().split(","))
    readers = {
        "parcornet": parcornet.read_table,
        "polars": polars.read_csv,
        "pyarrow": lambda path: pyarrow.csv.read_csv(
            path, pyarrow.csv.ReadOptions(block_size=2**20 if column_count < 999 else 2**26)
        ),
        "numpy": lambda path: np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, column_count)),
    }
    initial_memory = psutil.Process().memory_info().rss / 2**30
    first_time = time_function(lambda: readers[reader](path).shape, 0)[0]
    memory_growth = get_peak_memory() - initial_memory
    return first_time if first_time > 3 else time_function(lambda: readers[reader](path).shape, 2)[0], memory_growth


def benchmark_files(options):
    n, p = (100, 10_000) if options.quick else (300, 60_000)
    X = (8 + simulate_hub_data(n, p)).round(4)
    print_header(
        f"{n} x {p:,} CSV", "read_table", "polars", "pyarrow", "NumPy", "ratio to the fastest", "peak memory / matrix"
    )
    with tempfile.TemporaryDirectory() as directory:
        for name, table in (("samples in rows", X), ("genes in rows", X.T.rename_axis("gene"))):
            table.to_csv(path := Path(directory, "table.csv"))
            own_time, memory_growth = run_in_subprocess(_time_reader, "parcornet", path)[0]
            peer_times = [
                run_in_subprocess(_time_reader, reader, path)[0][0] for reader in ("polars", "pyarrow", "numpy")
            ]
            print_row(
                name,
                *map(format_duration, (own_time, *peer_times)),
                f"{own_time / min(peer_times):.2f}",
                f"{memory_growth * 2**30 / X.size / 8:.1f}",
            )

        p = 100_000 if options.quick else 1_000_000
        elapsed, simulation = time_function(lambda: parcornet.simulate("hub", p, 250))
        degrees = pd.concat([simulation.edges["source"], simulation.edges["target"]]).value_counts()
        nodes = degrees.rename_axis("name").reset_index(name="degree")
        network = parcornet.Network(simulation.edges.assign(q_value=0.01234567), nodes, {"alpha": 1})
        print(
            f"\nSimulating 250 x {p:,}: {format_duration(elapsed)}. Saving its "
            f"{len(simulation.edges):,} edges as CSV and GraphML: ",
            end="",
        )
        print(format_duration(time_function(lambda: network.save(f"{directory}/out", report=False))[0]))


def benchmark_command(options):
    import_time = min(time_command("-c", "import pandas, numba, sklearn.base")[0] for _ in range(5))
    print(f"Importing pandas, numba and sklearn.base: {format_duration(import_time)}")
    print(f"parcornet --help: {format_duration(min(time_command('-m', 'parcornet', '--help')[0] for _ in range(3)))}\n")
    print_header("data", "command", "times those imports", "of which the report")
    with tempfile.TemporaryDirectory() as directory:
        parcornet.simulate("hub", 2000 if options.quick else 20_000, 250).save(directory)
        tables = {
            "example": ROOT / "examples/pbmc.csv.gz",
            "hub, 250 x 20,000": f"{directory}/data.csv",
        }
        tables |= {"NKI": options.data / "nki/prognostic.csv.gz"} if options.data else {}
        for name, path in tables.items():
            with_report, without_report = (
                min(
                    time_command("-m", "parcornet", "fit", path, "-o", f"{directory}/{len(flags)}", *flags)[0]
                    for _ in range(3)
                )
                for flags in ([], ["--no-report"])
            )
            print_row(
                name,
                format_duration(with_report),
                f"{with_report / import_time:.1f}",
                f"{format_duration(with_report - without_report)} ({with_report / without_report - 1:.0%})",
            )
        os.environ["NUMBA_CACHE_DIR"] = f"{directory}/cache"
        first, second = (
            time_command("-m", "parcornet", "fit", tables["example"], "-o", f"{directory}/0")[0] for _ in range(2)
        )
        del os.environ["NUMBA_CACHE_DIR"]
        print(f"\nCompilation in the first command: {format_duration(first - second)}")


if __name__ == "__main__":
    parts = {
        "features": benchmark_features,
        "shapes": benchmark_shapes,
        "collinear": benchmark_collinear,
        "files": benchmark_files,
        "command": benchmark_command,
    }
    run_benchmarks(__doc__, parts)
