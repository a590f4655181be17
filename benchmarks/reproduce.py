"""Every table and figure of the SPACE authors' talk, through parcornet's public interface."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import (
    format_duration,
    format_mean_and_error,
    map_seeds,
    print_header,
    print_row,
    read_authors_network,
    read_public_table,
    run_benchmarks,
    save_figure,
    simulate_hub_data,
    time_function,
    unadjusted_estimators,
    warm_up,
)

import parcornet
from parcornet import (
    evaluate,
    evaluate_path,
    plots,
    power_at_fdr,
    simulate,
)
from parcornet.analysis.hubs import sort_by_hub_rank

Space, Neighborhood = unadjusted_estimators.Space, unadjusted_estimators.Neighborhood
GraphicalLasso, Concord = unadjusted_estimators.GraphicalLasso, unadjusted_estimators.Concord

METHODS = {
    "space": Space(weights="equal", n_jobs=1),
    "space.sw": Space(weights="variance", n_jobs=1),
    "space.dew": Space(n_jobs=1),
    "MB": Neighborhood(n_jobs=1),
    "MB (or)": Neighborhood(rule="or", n_jobs=1),
    "glasso": GraphicalLasso(tol=1e-4, n_jobs=1),
}
TALK_POWER = {(500, 250): (0.784, 0.655, 0.844), (1000, 200): (0.656, 0.559, 0.707),
              (1000, 300): (0.790, 0.690, 0.856), (1000, 500): (0.894, 0.826, 0.963)}  # fmt: skip


def get_repetition_count(options):
    return 3 if options.quick else 50


def _count_updates(p, n_active, seed):
    """Correlation 0.5 throughout, coefficients that alternate and decay, and a signal-to-noise ratio of 3."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, p)) + rng.normal(size=(100, 1))
    signal = X @ ((-1) ** np.arange(p) * np.exp(-np.arange(p) / 10))
    y = signal + signal.std() / 3 * rng.normal(size=100)
    alpha = abs((X - X.mean(axis=0)).T @ y).max()
    while np.count_nonzero(parcornet.lasso(X, y, alpha, tol=1e-4).coefficients) < n_active:
        alpha *= 0.96
    return [
        parcornet.lasso(X, y, alpha, method=method, tol=1e-6).n_updates for method in ("shooting", "active-shooting")
    ]


def benchmark_shooting(options):
    print_header("p", "non-zero", "shooting", "active-shooting", "ratio", "talk")
    for p, n_active, talk in ((200, 14, 29600 / 4216), (500, 25, 154000 / 10570), (1000, 28, 291000 / 17029)):
        plain, active = np.mean(map_seeds(partial(_count_updates, p, n_active), get_repetition_count(options)), axis=0)
        print_row(p, n_active, f"{plain:,.0f}", f"{active:,.0f}", f"{plain / active:.1f}", f"{talk:.1f}")


def _compute_curve(model, simulation, hubs=None, alphas=None):
    return evaluate_path(model.path(simulation.data, alphas), simulation, hubs)


def _compute_curves(network, n, names, seed):
    """Return each method's curve on a common grid of edge counts. The true hubs are the 15 nodes of highest degree."""
    simulation = simulate(network, 500 if len(names) > 1 else 1000, n, seed=seed)
    hubs = pd.concat([simulation.edges["source"], simulation.edges["target"]]).value_counts().index[:15]
    detected = np.linspace(0.2, 1.2, 21) * len(simulation.edges)
    curves = (_compute_curve(METHODS[name], simulation, hubs).sort_values("detected") for name in names)
    return [
        [detected, *(np.interp(detected, curve["detected"], curve[y]) for y in ("correct", "mean_hub_rank"))]
        for curve in curves
    ]


def _average_curves(options, network, n, names):
    means = np.mean(map_seeds(partial(_compute_curves, network, n, names), get_repetition_count(options)), axis=0)
    return {
        name: pd.DataFrame(mean.T, columns=["detected", "correct", "mean_hub_rank"])
        for name, mean in zip(names, means, strict=True)
    }


def benchmark_curves(options):
    """The precision and the true hubs' mean rank (8 at best), at the true number of edges."""
    names = [name for name in METHODS if name != "MB (or)"]
    figure, axes = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
    print_header("network", *names)
    for k, network in enumerate(("hub", "power-law", "uniform", "ar2")):
        mean_curves = _average_curves(options, network, 250, names)
        plots.recovery(mean_curves, axes[k % 2, 0 if k < 2 else 2]).set_title(f"{network} network")
        if k < 2:
            plots.recovery(mean_curves, axes[k, 1], y="mean_hub_rank").set_title(f"{network} network")
        at_true_count = [curve.iloc[16] for curve in mean_curves.values()]
        print_row(
            network,
            *(
                f"{point['correct'] / point['detected']:.3f}" + f" / {point['mean_hub_rank']:.1f}" * (k < 2)
                for point in at_true_count
            ),
        )
    save_figure(options, figure, "recovery")

    figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
    example = simulate("hub", 500, 1)
    nodes = (
        pd.concat([example.edges["source"], example.edges["target"]])
        .value_counts()
        .rename_axis("name")
        .reset_index(name="degree")
    )
    plots.network(parcornet.Network(example.edges, nodes, {}), axes[0], labels=0).set_title("A hub network")
    axes[1].hist(example.edges["partial_correlation"], 40, color="#332288")
    axes[1].set(xlabel="Its partial correlations", ylabel="Edges")
    by_size = {f"n = {n}": _average_curves(options, "hub", n, ["space.dew"])["space.dew"] for n in (200, 300, 500)}
    plots.recovery(by_size, axes[2]).set_title("space.dew, p = 1,000")
    save_figure(options, figure, "hub-network")


def _compute_power(model, simulation):
    """A coarse path brackets the penalty at which the FDR crosses 0.05, and a fine path refines it."""
    alphas = (1 + isinstance(model, parcornet.Space)) * np.geomspace(11.5, 2.7, 11) / np.sqrt(len(simulation.data))
    coarse = _compute_curve(model, simulation, (), alphas)
    last = min(np.flatnonzero(coarse["fdr"] <= 0.05).max(initial=0), len(alphas) - 2)
    fine = _compute_curve(model, simulation, (), np.geomspace(alphas[last], alphas[last + 1], 5)[1:-1])
    return power_at_fdr(pd.concat([coarse, fine]), 0.05)


def _compute_powers(network, p, n, min_eigenvalue, names, seed):
    simulation = simulate(network, p, n, seed=seed, min_eigenvalue=min_eigenvalue)
    return [
        *(_compute_power(METHODS[name], simulation) for name in names),
        np.linalg.eigvalsh(simulation.precision.toarray())[0],
    ]


def benchmark_power(options):
    names, authors = ("MB", "MB (or)", "glasso", "space.dew"), read_authors_network(options.data)
    print_header("p", "n", "network", *names)
    for (p, n), (mb, glasso, dew) in TALK_POWER.items():
        print_row(p, n, "*talk*", f"*{mb:.3f}*", "", f"*{glasso:.3f}*", f"*{dew:.3f}*")
        networks = {"fresh draws": "hub"}
        if authors is not None:
            copies = (
                authors.assign(source=authors["source"] + tag, target=authors["target"] + tag)
                for tag in "ab"[: p // 500]
            )
            networks = {"authors'" + ", twice" * (p > 500): pd.concat(copies), **networks}
        for label, network in networks.items():
            powers = np.array(
                map_seeds(partial(_compute_powers, network, p, n, 0.06, names), get_repetition_count(options))
            )
            print_row("", "", label, *(format_mean_and_error(column) for column in powers.T[:-1]))


def _compute_power_with_diagonal(network, n, seed):
    """Penalising the diagonal too is the same as adding alpha to the diagonal of S."""
    simulation, rows = simulate(network, 1000, n, seed=seed), []
    correlation = pd.DataFrame(np.corrcoef(simulation.data.T), simulation.data.columns, simulation.data.columns)
    for alpha in np.geomspace(6.5, 3.2, 12) / np.sqrt(n):
        model = GraphicalLasso(alpha / (1 + alpha), tol=1e-4, n_jobs=1)
        rows.append(evaluate(model.fit_covariance(correlation + alpha * np.eye(1000), n).path_[0], simulation))
    return power_at_fdr(pd.DataFrame(rows), 0.05)


def benchmark_diagonal(options):
    """The graphical lasso's power on fresh draws with the diagonal penalised, as R's glasso does by default."""
    print_header("p", "n", "diagonal penalised", "talk")
    for n in (200, 300):
        powers = map_seeds(partial(_compute_power_with_diagonal, "hub", n), get_repetition_count(options))
        print_row(1000, n, format_mean_and_error(powers), TALK_POWER[1000, n][1])


def benchmark_conditioning(options):
    """Power at p = 1,000 and n = 300, by the lower bound on the precision matrix's eigenvalues."""
    print_header("min_eigenvalue", "smallest drawn", "MB", "space.dew")
    for min_eigenvalue in (0.005, 0.02, 0.06, 0.1, 0.13):
        mb, dew, smallest = np.array(
            map_seeds(
                partial(_compute_powers, "hub", 1000, 300, min_eigenvalue, ("MB", "space.dew")),
                get_repetition_count(options),
            )
        ).T
        print_row(min_eigenvalue, f"{smallest.mean():.3f}", format_mean_and_error(mb), format_mean_and_error(dew))


def benchmark_cost(options):
    warm_up()
    largest = 4000 if options.quick else 32_000
    series = {"p": [(200, p) for p in (500, 1000, 2000, 4000, 8000, 16_000, 32_000) if p <= largest],
              "n": [(n, largest // 4) for n in (100, 200, 400, 800)]}  # fmt: skip
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.3), layout="constrained")
    print_header("n", "p", "edges", "fit")
    for ax, (name, shapes) in zip(axes, series.items(), strict=True):
        times = []
        for n, p in shapes:
            model, X = Space(2 * np.sqrt(2 * np.log(p) / n)), simulate_hub_data(n, p)
            times.append(time_function(lambda model=model, X=X: model.fit(X), 1)[0])
            print_row(n, f"{p:,}", f"{model.partial_correlation_.nnz // 2:,}", format_duration(times[-1]))
        sizes, order = np.array(shapes)[:, int(name == "p")], 1 + (name == "p")
        ax.loglog(
            sizes,
            times,
            "o-",
            color="#332288",
            label=f"measured, slope {np.polyfit(np.log(sizes), np.log(times), 1)[0]:.2f}",
        )
        ax.loglog(sizes, times[-1] * (sizes / sizes[-1]) ** order, "--", color="0.5", label=f"$np^2$, slope {order}")
        ax.set(xlabel=name, ylabel="Seconds")
        ax.set_xticks(sizes, [f"{size:,}" for size in sizes], size=8)
        ax.set_xticks([], minor=True)
        ax.legend(frameon=False)
    save_figure(options, figure, "cost")


def _measure_recovery(n, p, seed):
    """Consistency requires alpha to tend to 0 more slowly than 1 / sqrt(n)."""
    simulation = simulate("hub", p, n, seed=seed)
    scores = evaluate(Space(3.5 * n ** (-1 / 3), n_jobs=1).fit(simulation.data).path_[0], simulation)
    return scores["relative_error"], scores["f1"] == 1 and scores["sign_agreement"] == 1


def benchmark_consistency(options):
    print_header("n", "p", "relative error", "exact sign recovery")
    for n, p in ((250, 100), (1000, 200), (4000, 300), (16_000, 400), (64_000, 500))[: 3 if options.quick else None]:
        errors, exact = np.array(map_seeds(partial(_measure_recovery, n, p), get_repetition_count(options))).T
        print_row(f"{n:,}", p, format_mean_and_error(errors), f"{exact.mean():.2f}")


def benchmark_breast_cancer(options):
    if (X := read_public_table(options.data, "NKI, all genes")) is None:
        return
    survival = parcornet.read_annotations(options.data / "nki/survival.csv")
    elapsed, X = time_function(lambda: parcornet.cox_screen(X, survival, top=1217))
    network = Space(n_edges=629).fit(X).network_
    law, order = network.power_law(), pd.Index(sort_by_hub_rank(network.nodes.drop(columns="hub_rank"))["name"])
    print(
        f"Cox screen: {format_duration(elapsed)}. {len(network.edges)} edges, "
        f"{(network.nodes['degree'] == 0).sum()} isolated genes."
    )
    print(f"{law}\nTop hubs: {', '.join(order[:11])}")
    genes = ["KNSL6", "BUB1", "STK12", "RAD54L", "HNF3A"]
    print({gene: order.get_loc(gene) + 1 for gene in genes})
    ranks = parcornet.Space().fit(X).network_.nodes.set_index("name")["hub_rank_with_factors"]
    print(f"Default hub_rank_with_factors: {ranks[genes].to_dict()}")
    figure = plt.figure(figsize=(12, 7), layout="constrained")
    axes = figure.subplot_mosaic("AAB;AAC")
    plots.hub_ranks(network, axes["B"])
    plots.degree_distribution(network, axes["C"])
    figure.draw_without_rendering()
    plots.network(network, axes["A"], labels=11)
    save_figure(options, figure, "breast-cancer")


def benchmark_known_networks(options):
    """Precision among the strongest K edges of the default fit."""
    estimators = {"SPACE": Space, "Neighborhood": Neighborhood, "GraphicalLasso": GraphicalLasso, "Concord": Concord}
    print_header("data", "K", "correlation", *estimators, "chance")
    for name, directory, cutoffs, transformation in (
        ("E. coli", "ecoli", (100, 500, 1000), None),
        ("Sachs", "sachs", (10, 20), "log"),
    ):
        if (X := read_public_table(options.data, name)) is None:
            return
        X = parcornet.transform(X, transformation) if transformation else X
        truth = parcornet.read_edges(options.data / directory / "edges.csv.gz")
        true_pairs = {
            frozenset(pair) for pair in zip(truth["source"], truth["target"], strict=True) if pair[0] != pair[1]
        }
        i, j = np.triu_indices(X.shape[1], 1)
        order = np.argsort(-abs(np.corrcoef(X.T)[i, j]))[:1000]
        rankings = [zip(X.columns[i[order]], X.columns[j[order]], strict=True)]
        rankings += [
            estimator().fit(X).network_.edges[["source", "target"]].to_numpy() for estimator in estimators.values()
        ]
        hits = [[frozenset(pair) in true_pairs for pair in ranking] for ranking in rankings]
        for cutoff in cutoffs:
            print_row(
                name,
                cutoff,
                *(f"{np.mean(is_true[:cutoff]):.3f}" for is_true in hits),
                f"{len(true_pairs) / len(i):.3f}",
            )


if __name__ == "__main__":
    parts = {
        "shooting": benchmark_shooting,
        "curves": benchmark_curves,
        "power": benchmark_power,
        "diagonal": benchmark_diagonal,
        "conditioning": benchmark_conditioning,
        "cost": benchmark_cost,
        "consistency": benchmark_consistency,
        "breast-cancer": benchmark_breast_cancer,
        "known-networks": benchmark_known_networks,
    }
    run_benchmarks(__doc__, parts)
