"""Ordinal items, centralities and covariances, against psych, qgraph and scikit-learn. Times are processor times."""

import subprocess
import tempfile
import time
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from common import format_duration, print_header, print_row, run_benchmarks, time_command, time_function
from scipy.stats import multivariate_normal
from sklearn.covariance import GraphicalLassoCV, LedoitWolf

from parcornet import GraphicalLasso, Space
from parcornet.preprocessing.standardize import standardize

questionnaires = import_module("questionnaires")  # From the tests, which ``common`` puts on the path.

R_SCRIPT = """
options(mc.cores = 1)
X <- read.csv("items.csv")
run <- function(name, f) {
    seconds <- replicate(3, sum(system.time(result <<- suppressWarnings(f()))[1:2]))
    write.csv(result, paste0(name, ".csv"), row.names = FALSE)
    cat(min(seconds), "")
}
run("polychoric", function() psych::polychoric(X, correct = 0, smooth = FALSE, global = FALSE, progress = FALSE)$rho)
run("ebic", function() qgraph::EBICglasso(cor(X), nrow(X), gamma = 0.5))
"""


def measure_processor_time(function, repetitions=3):
    times = []
    for _ in range(repetitions):
        started, result = time.process_time(), function()
        times.append(time.process_time() - started)
    return min(times), result


def compare_with_r(options):
    """The complete rows of bfi's 25 items. It needs Rscript, with psych and qgraph."""
    if options.data is None:
        return
    X = pd.read_csv(options.data / "bfi/data.csv.gz").loc[:, "A1":"O5"].dropna()
    with tempfile.TemporaryDirectory() as directory:
        X.to_csv(Path(directory, "items.csv"), index=False)
        output = subprocess.check_output(["Rscript", "-e", R_SCRIPT], cwd=directory, stderr=subprocess.DEVNULL)
        polychoric, ebic = (pd.read_csv(Path(directory, f"{name}.csv")).to_numpy() for name in ("polychoric", "ebic"))
    psych_seconds, qgraph_seconds = map(float, output.split())
    print_header("job", "R", "parcornet", "ratio", "largest difference")

    def print_job(name, r_seconds, function, expected=None):
        seconds, result = measure_processor_time(function, 2 if expected is None else 5)
        difference = "" if expected is None else f"{abs(result - expected).max():.0e}"
        print_row(
            name, format_duration(r_seconds), format_duration(seconds), f"{r_seconds / seconds:.3g} x", difference
        )

    latent = Space(correlation="polychoric", n_jobs=1)
    print_job("polychoric matrix", psych_seconds, lambda: standardize(latent.prepare(X))[1].matrix, polychoric)
    model = GraphicalLasso(criterion="ebic", adjust="none", n_jobs=1)
    print_job("EBICglasso", qgraph_seconds, lambda: model.fit(X).partial_correlation_.toarray(), ebic)
    repr(model.network_)  # Loads the kernels.
    for name, estimator, r_seconds in (
        ("EBIC", model, qgraph_seconds),
        ("default", Space(n_jobs=1), qgraph_seconds),
    ):
        estimator.set_params(n_subsamples=100 if options.quick else 1000)
        title = f"{estimator.n_subsamples:,} subsamples, {name}"
        print_job(title, estimator.n_subsamples * r_seconds, lambda estimator=estimator: estimator.fit(X).network_)


def measure_latent_networks(options):
    """Chains of five items with latent partial correlations of 0.45, and independent items."""
    print_header(
        "items", "n", "p", "missing", "Pearson's bias", "bias", "FDR", "recall", "coverage", "null tables with an edge"
    )
    cases = [(scale, 1000, 20, 0) for scale in questionnaires.SCALES]
    cases += [
        ("5-point", 1000, 20, 0.2),
        ("binary", 300, 20, 0),
        ("5-point", 300, 20, 0),
        ("binary", 400, 100, 0),
        ("5-point", 300, 100, 0),
    ]
    for scale, n, p, missing_fraction in cases:
        truth, rows = questionnaires.build_chains(p), []
        for seed in range((10 if options.quick else 50) * 20 // p):
            rng = np.random.default_rng(seed)
            X, null = (
                questionnaires.draw_items(rng, matrix, n, scale, missing_fraction) for matrix in (truth, 0 * truth)
            )
            model = Space(correlation="polychoric", n_jobs=1)
            null_count = model.fit(null).partial_correlation_.nnz
            estimates, network = model.fit(X).partial_correlation_.toarray(), model.network_
            pearson = Space(n_jobs=1).fit(X).partial_correlation_.toarray()
            is_true = truth[network.ends()] > 0
            is_covered = (network.edges["lower"] <= 0.45) & (network.edges["upper"] >= 0.45)
            biases = [
                (matrix - truth)[truth * matrix != 0].mean() if matrix[truth > 0].any() else np.nan
                for matrix in (pearson, estimates)
            ]
            recall = is_true.sum() / (truth > 0).sum() * 2
            rows.append(
                (*biases, (~is_true).sum() / max(len(is_true), 1), recall, is_covered[is_true].mean(), null_count > 0)
            )
        print_row(
            scale, f"{n:,}", p, f"{missing_fraction:.0%}", *(f"{value:.3f}" for value in np.nanmean(rows, axis=0))
        )


def measure_centrality_errors(options):
    """A ring of 12 variables, in which all nodes have the same centrality."""
    ring = 0.3 * (np.roll(np.eye(12), 1, axis=0) + np.roll(np.eye(12), -1, axis=0))
    print_header(
        "selection",
        "n",
        "standard error / true",
        "coverage of the mean estimate",
        "of the true strength",
        "p <= 0.05",
        "any q <= 0.05",
    )
    for name, model in (("FDR", Space()), ("EBIC", GraphicalLasso(criterion="ebic"))):
        for n in (250, 1000):
            model.set_params(n_subsamples=50, n_jobs=1)
            tables = (
                questionnaires.draw_latent_values(np.random.default_rng(seed), ring, n)
                for seed in range(10 if options.quick else 30)
            )
            networks = [model.fit(X).network_ for X in tables]
            nodes = pd.concat(network.nodes for network in networks)
            tests = [network.centrality_differences.query("measure == 'strength'") for network in networks]
            coverages = [
                ((nodes["strength_low"] <= value) & (value <= nodes["strength_high"])).mean()
                for value in (nodes["strength"].mean(), 0.6)
            ]
            ratio = (nodes["strength_high"] - nodes["strength"]).mean() / 2.01 / nodes["strength"].std()
            rates = np.mean(
                [((table["p_value"] <= 0.05).mean(), (table["q_value"] <= 0.05).any()) for table in tests], axis=0
            )
            print_row(name, f"{n:,}", *(f"{value:.2f}" for value in (ratio, *coverages, *rates)))


def compare_covariances(options):
    """100 random stocks, with 500 days to fit and the next 250 to test. Log-likelihoods are for each day."""
    if options.data is None:
        return
    returns = pd.read_csv(options.data / "truths/sp500/data.csv.gz", index_col=0)
    print_header(
        "stocks",
        "over Ledoit-Wolf",
        "draws above it",
        "over GraphicalLassoCV",
        "draws above it",
        "portfolio volatility / sample's",
    )
    for name, table in (("without splits", returns.loc[:, returns.abs().max() < 0.3]), ("all", returns)):
        rows = []
        for seed in range(3 if options.quick else 10):
            rng = np.random.default_rng(seed)
            values = table.sample(100, axis=1, random_state=rng).to_numpy()[rng.integers(len(table) - 750) :]
            train, test, scales = values[:500], values[500:750], values[:500].std(axis=0)
            matrices = [GraphicalLasso().fit(train).covariance_, LedoitWolf().fit(train).covariance_]
            if table is not returns:  # It takes many minutes, so it runs on one table only.
                with warnings.catch_warnings(action="ignore"):
                    matrices.append(GraphicalLassoCV().fit(train / scales).covariance_ * np.outer(scales, scales))
            own, *peers = (multivariate_normal(train.mean(axis=0), matrix).logpdf(test).mean() for matrix in matrices)
            rows.append((*(own - np.array(peers)), np.sqrt(matrices[0].sum()) / train.sum(axis=1).std()))
        *gains, volatility = np.transpose(rows)
        cells = [cell for gain in gains for cell in (f"{gain.mean():+.1f}", f"{(gain > 0).sum()} of {len(gain)}")]
        print_row(name, *cells, *[""] * (4 - len(cells)), f"{volatility.mean():.2f}")


def time_features(options):
    """Elapsed times, until ``network_`` in Python, and from a file to the page with the command."""
    print_header("feature", "rows x variables", "Python", "command")
    rng = np.random.default_rng(0)
    for n, p in ((500, 10), (5000, 200)):
        chains = questionnaires.build_chains(p)
        items = questionnaires.draw_items(rng, chains, n, "5-point", 0.02)
        diary = questionnaires.draw_diary(rng, chains, chains, 0.5, n // 20)
        for name, table, model, flags in (
            ("polychoric", items, Space(correlation="polychoric"), "--correlation polychoric"),
            ("within subjects", diary, Space(level="within"), "--subjects subject --level within"),
            ("100 subsamples", items, Space(n_subsamples=100), "--subsamples 100 --layout force"),
            ("glasso, with its covariance", items, GraphicalLasso(), "--method glasso"),
        ):

            def fit_network(model=model, table=table):
                network = model.fit(table, subjects="subject" if model.level else None).network_
                return network.compute_covariance() if isinstance(model, GraphicalLasso) else network

            with tempfile.TemporaryDirectory() as directory:
                table.rename_axis("sample").to_csv(path := Path(directory, "data.csv"))
                seconds = time_function(fit_network)[0]
                command = time_command("-m", "parcornet", "fit", path, "-o", path.with_name("out"), *flags.split())[0]
            print_row(name, f"{n:,} x {p}", format_duration(seconds), format_duration(command))


if __name__ == "__main__":
    run_benchmarks(
        __doc__,
        {
            "r": compare_with_r,
            "latent": measure_latent_networks,
            "centrality": measure_centrality_errors,
            "covariance": compare_covariances,
            "features": time_features,
        },
    )
