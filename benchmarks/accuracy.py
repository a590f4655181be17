"""How well each rule, penalty and test finds known networks."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import (
    format_mean_and_error,
    map_seeds,
    print_header,
    print_row,
    read_authors_network,
    read_public_table,
    run_benchmarks,
)
from sklearn.base import clone

from parcornet import Concord, GraphicalLasso, Neighborhood, Prior, Space, evaluate, read_table, simulate
from parcornet.solvers.variables import Variables

ESTIMATORS = {"SPACE": Space, "Neighborhood": Neighborhood, "GraphicalLasso": GraphicalLasso, "Concord": Concord}


def build_star_edges(loadings):
    """A star for each row, whose leaves correlate with its centre as the row says."""
    odds, size = loadings / np.sqrt(1 - loadings**2), loadings.shape[1] + 1
    rho = odds / np.sqrt(1 + np.square(odds).sum(axis=1, keepdims=True))
    star, leaf = np.indices(rho.shape).reshape(2, -1)
    return pd.DataFrame({"source": size * star, "target": size * star + leaf + 1, "partial_correlation": rho.ravel()})


def build_factor_edges(rng):
    """Stars of 20 whose leaves correlate with the centre at 0.75 to 0.95, so that they look like factors."""
    return build_star_edges(rng.uniform(0.75, 0.95, (25, 19)) * rng.choice([-1, 1], (25, 19)))


def build_module_edges():
    """Fifty cliques of 8, within which all correlations are 0.5."""
    source, target = (8 * np.arange(50)[:, None] + end for end in np.triu_indices(8, 1))
    return pd.DataFrame({"source": source.ravel(), "target": target.ravel(), "partial_correlation": 0.125})


def build_smooth_edges(seed):
    """The uniform network with every variable near the mean of its neighbours: smallest eigenvalue 0.02."""
    edges = simulate("uniform", 500, 1, seed=seed).edges
    degree = pd.concat([edges["source"], edges["target"]]).value_counts()
    return edges.assign(partial_correlation=0.98 / np.sqrt(edges["source"].map(degree) * edges["target"].map(degree)))


def build_near_singular_edges(seed):
    draw = simulate("hub", 500, 1, seed=seed)
    stretch = 0.99 / (1 - np.linalg.eigvalsh(draw.precision.toarray())[0])
    return draw.edges.assign(partial_correlation=stretch * draw.edges["partial_correlation"])


def draw_network(network, n, seed, data_directory=None):
    edges = {
        "authors'": lambda: read_authors_network(data_directory),
        "factor-like": lambda: build_factor_edges(np.random.default_rng(seed)),
        "modules": build_module_edges,
        "smooth": lambda: build_smooth_edges(seed),
        "near-singular": lambda: build_near_singular_edges(seed),
        "noise": lambda: pd.DataFrame({"source": [], "target": []}),
    }
    return simulate(edges[network]() if network in edges else network, 500, n, seed=seed)


def _fit_penalised(model, X):
    """Return the penalised fit at the default penalty."""
    return clone(model).set_params(alpha=model.fit(X).alpha_).fit(X)


def _evaluate_models(models, fit, network, n, data_directory, seed):
    simulation = draw_network(network, n, seed, data_directory)
    return [evaluate(fit(model.set_params(n_jobs=1), simulation.data).network_, simulation) for model in models]


def _compare_models(options, models, cases, describe, fit=lambda model, X: model.fit(X)):
    print_header("network", "n", *models)
    for network, n in cases:
        if network != "authors'" or options.data:
            scores = map_seeds(
                partial(_evaluate_models, list(models.values()), fit, network, n, options.data),
                3 if options.quick else 20,
            )
            print_row(network, n, *(describe(pd.DataFrame(each)) for each in zip(*scores, strict=True)))


def _format_precision_and_recall(scores):
    if not scores["true_edges"].any():
        return f"{scores['detected'].mean():.1f} edges"
    return f"{scores['precision'].mean():.2f} / {scores['recall'].mean():.2f}"


def benchmark_criteria(options):
    """Precision / recall of SPACE under each way of choosing the network."""
    models = {
        "default": Space(),
        **{name: Space(criterion=name, gamma=0.25) for name in ("bic", "ebic", "cv", "stars")},
    }
    cases = [
        ("authors'", 100),
        ("authors'", 250),
        ("power-law", 250),
        ("ar2", 250),
        ("factor-like", 250),
        ("noise", 100),
    ]
    _compare_models(options, models, cases, _format_precision_and_recall)


def benchmark_estimators(options):
    """Precision / recall by default."""
    cases = [(network, 250) for network in ("hub", "power-law", "uniform", "ar2", "near-singular", "factor-like")]
    _compare_models(options, {name: kind() for name, kind in ESTIMATORS.items()}, cases, _format_precision_and_recall)


def benchmark_penalties(options):
    """Precision / recall / relative error of SPACE's penalised fit at the default penalty."""
    models = {shape: Space(penalty=shape) for shape in ("lasso", "adaptive", "mcp", "scad")}
    models["lasso, true hubs known"] = Space(
        prior=Prior(hubs=[f"g{100 * module + k}" for module in range(5) for k in (1, 2, 3)])
    )
    cases = [("hub", 100), ("hub", 250), ("hub", 1000), ("power-law", 250)]
    _compare_models(
        options,
        models,
        cases,
        lambda scores: f"{_format_precision_and_recall(scores)} / {scores['relative_error'].mean():.2f}",
        _fit_penalised,
    )


def _format_fdr_and_power(scores):
    return format_mean_and_error(scores["fdr"]) + (
        f" / {scores['recall'].mean():.3f}" if scores["true_edges"].any() else ""
    )


def _evaluate_fdr_levels(network, n, data_directory, seed):
    simulation = draw_network(network, n, seed, data_directory)
    found = Space(fdr=0.1, n_jobs=1).fit(simulation.data).network_
    return [evaluate(replace(found, edges=found.edges[found.edges["q_value"] <= q]), simulation) for q in (0.05, 0.1)]


def benchmark_fdr(options):
    """Mean false discovery proportion / power."""
    networks = ("hub", "power-law", "uniform", "ar2", "near-singular", "smooth", "factor-like", "modules", "noise")
    print_header("network", "n", "fdr 0.05", "fdr 0.1")
    for network, n in product(("authors'", *networks) if options.data else networks, (50, 250, 1000)):
        draw_count = 10 if n == 1000 and network != "noise" else 50
        scores = map_seeds(partial(_evaluate_fdr_levels, network, n, options.data), 3 if options.quick else draw_count)
        print_row(network, n, *(_format_fdr_and_power(pd.DataFrame(each)) for each in zip(*scores, strict=True)))


def _evaluate_with_missing_values(network, p, n, fraction, seed):
    """Holes are missing at random: three times likelier where the first variable, which has none, is high."""
    simulation, rng = simulate(network, p, n, seed=seed), np.random.default_rng(seed)
    chances = fraction * np.where(simulation.data.iloc[:, [0]] > 0, 1.5, 0.5) * (np.arange(p) > 0)
    X = simulation.data.mask(rng.uniform(size=(n, p)) < chances)
    tables = [X, X.fillna(X.mean()), X.dropna()]
    return [len(table) > 3 and evaluate(Space(n_jobs=1).fit(table).network_, simulation) for table in tables]


def benchmark_missing(options):
    """False discovery proportion / power / relative error, at fdr 0.05."""
    print_header("network", "missing", "imputed (default)", "means filled in", "rows dropped")
    for network, p, n in (("hub", 500, 250), ("hub", 500, 1000), ("ar2", 500, 250), ("ar2", 25, 1000)):
        for fraction in (0.05, 0.2):
            scores = map_seeds(
                partial(_evaluate_with_missing_values, network, p, n, fraction), 3 if options.quick else 20
            )
            tables = [pd.DataFrame(filter(None, each)) for each in zip(*scores, strict=True)]
            cells = (
                f"{_format_fdr_and_power(t)} / {t['relative_error'].mean():.2f}" if len(t) > 1 else "no rows left"
                for t in tables
            )
            print_row(f"{network}, {n:,} x {p}", f"{fraction:.0%}", *cells)


def _compute_coverage(network, n, data_directory, seed):
    simulation = draw_network(network, n, seed, data_directory)
    found = Space(n_jobs=1).fit(simulation.data).network_
    true, edges = -simulation.precision.toarray()[found.ends()], found.edges
    return ((edges["lower"] <= true) & (true <= edges["upper"]))[abs(true) >= 0.2].mean()


def benchmark_intervals(options):
    """How often the 95% interval holds the truth, among the default's true edges of at least 0.2."""
    print_header("network", "n = 250", "n = 1,000")
    for network in ("authors'", "hub", "power-law", "uniform", "ar2", "near-singular", "smooth", "factor-like"):
        if network != "authors'" or options.data:
            shares = (
                map_seeds(partial(_compute_coverage, network, n, options.data), 3 if options.quick else 10)
                for n in (250, 1000)
            )
            print_row(network, *(f"{np.mean(each):.3f}" for each in shares))
    coverage = np.mean(map_seeds(partial(_test_one_factor, 1000), 3 if options.quick else 10))
    print_row("one factor behind 49 items, all pairs", "", f"{coverage:.3f}")


def _test_one_factor(n, seed):
    rng = np.random.default_rng(seed)
    loadings = rng.uniform(0.4, 0.8, 49)
    covariance = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    precision = np.linalg.inv(covariance)
    found = Space(fdr=1, n_jobs=1).fit(rng.multivariate_normal(np.zeros(49), covariance, n)).network_
    expected = (-precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())))[found.ends()]
    return ((found.edges["lower"] <= expected) & (expected <= found.edges["upper"])).mean()


NULL_COLUMNS = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "skewed ordinal": lambda rng, shape: np.digitize(rng.normal(size=shape), [0.5, 1.2, 1.8]),
    "binary, 20% ones": lambda rng, shape: rng.random(shape) < 0.2,
    "binary, 5% ones": lambda rng, shape: rng.random(shape) < 0.05,
    "independent t(3)": lambda rng, shape: rng.standard_t(3, shape),
    "multivariate t(4)": lambda rng, shape: rng.normal(size=shape) / np.sqrt(rng.chisquare(4, (shape[0], 1))),
}


def _test_null_columns(name, n, seed):
    values = NULL_COLUMNS[name](np.random.default_rng(seed), (n, 20)).astype(float)
    edges = Space(fdr=1, n_jobs=1).fit(values).network_.edges
    return (edges["p_value"] <= 0.05).mean(), (edges["q_value"] <= 0.05).any()


def benchmark_calibration(options):
    """On 20 unrelated columns: the fraction of p-values under 0.05 / the fraction of tables with any edge."""
    sizes = 60, 150, 200, 1000
    print_header("columns", *(f"n = {n:,}" for n in sizes))
    for name in NULL_COLUMNS:
        results = (map_seeds(partial(_test_null_columns, name, n), 3 if options.quick else 100) for n in sizes)
        print_row(name, *("{:.3f} / {:.2f}".format(*np.mean(each, axis=0)) for each in results))


def _evaluate_stars(n_stars, size, seed):
    rng = np.random.default_rng(seed)
    simulation = simulate(build_star_edges(rng.uniform(0.5, 0.8, (n_stars, size))), 1000, 250, seed=seed)
    return evaluate(Space(n_jobs=1).fit(simulation.data).network_, simulation)


def benchmark_stars(options):
    """Precision / recall with measured regulators, each correlated with its targets at 0.5 to 0.8, at 250 x 1,000."""
    print_header("network", "precision / recall")
    for n_stars, size in ((10, 30), (5, 60), (1, 200)):
        scores = map_seeds(partial(_evaluate_stars, n_stars, size), 3 if options.quick else 20)
        print_row(f"{n_stars} of {size}", _format_precision_and_recall(pd.DataFrame(scores)))


def benchmark_screened(options):
    """FDR / power on tables large enough for screened fits, and without screening."""
    n, p, rng = 250, 15_000, np.random.default_rng(0)
    networks = {name: name for name in ("hub", "power-law", "ar2")}
    networks |= {
        f"stars of {size}": build_star_edges(rng.uniform(0.5, 0.8, (10_000 // size, size))) for size in (20, 200)
    }
    print_header("network", "default", "without screening", "ranks' correlation")
    for name, network in networks.items():
        simulation = simulate(network, p, n, seed=0)
        results = _fit_screened_and_exact(Space(), simulation.data)
        cells = ["{fdr:.3f} / {recall:.3f}".format(**evaluate(each, simulation)) for each in results]
        screened, exact = _fit_screened_and_exact(Space(0.7), simulation.data)
        print_row(name, *cells, f"{screened.nodes['mean_rank'].corr(exact.nodes['mean_rank']):.4f}")


def _fit_screened_and_exact(model, X):
    screened = model.fit(X).network_
    with patch.object(Variables, "is_scan_expensive", False):
        return screened, model.fit(X).network_


def compute_sign_agreement(network, other):
    """The fraction of the edges that keep their sign in the ``other`` samples, given both ends' neighbours."""
    linked, kept = network.to_sparse()[0], []
    values = other[network.names].to_numpy()
    for i, j, value in zip(*network.ends(), network.edges["partial_correlation"], strict=True):
        given = np.setdiff1d(linked[[i, j]].indices, [i, j])
        design, ends = np.column_stack([np.ones(len(values)), values[:, given]]), values[:, [i, j]]
        first, second = (ends - design @ np.linalg.lstsq(design, ends)[0]).T
        kept.append(first @ second * value > 0)
    return np.mean(kept)


def _evaluate_halves(X, seed):
    order = np.random.default_rng(seed).permutation(len(X))
    first, second = X.iloc[order[::2]], X.iloc[order[1::2]]
    model = Space(n_jobs=1).fit(first)
    prepared = model.prepare(second)
    adjusted = pd.DataFrame(prepared.dense_copy(), columns=prepared.names).reindex(columns=X.columns, fill_value=0.0)
    network, penalised = model.network_, Space(model.alpha_, n_jobs=1).fit(first).network_
    return {
        "edges": len(network.edges),
        "expected false": network.run["evidence"]["expected_false"] / len(network.edges),
        "signs kept": compute_sign_agreement(network, adjusted),
        "signs kept, other half as given": compute_sign_agreement(network, second),
        "penalised fit: edges": len(penalised.edges),
        "its signs kept": compute_sign_agreement(penalised, adjusted),
    }


def benchmark_halves(options):
    """Fit a random half of a real table by default, and refit its edges in the other half. Chance keeps half."""
    tables = {"example": read_table(Path(__file__).parents[1] / "examples/pbmc.csv.gz")}
    if options.data:
        proteins = read_table(options.data / "truths/cptac_ucec_protein/data.csv.gz")
        tables |= {
            "NKI": read_public_table(options.data, "NKI"),
            "proteins": proteins[proteins.var().nlargest(2000).index],
        }
    means = pd.DataFrame(
        {
            name: pd.DataFrame(map_seeds(partial(_evaluate_halves, X), 2 if options.quick else 10)).mean()
            for name, X in tables.items()
        }
    )
    print_header("table", *means.index)
    for name, column in means.items():
        print_row(name, *(f"{value:,.0f}" if value > 1 else f"{value:.2f}" for value in column))


if __name__ == "__main__":
    parts = {name.removeprefix("benchmark_"): part for name, part in globals().items() if name.startswith("benchmark_")}
    run_benchmarks(__doc__, parts)
