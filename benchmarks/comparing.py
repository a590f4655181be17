"""The power, false discovery rate, type I error and speed of comparisons between groups."""

from functools import partial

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
    run_in_subprocess,
    simulate_hub_data,
    time_function,
)
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import parcornet
from parcornet import Space, compare, simulate

_DISCOVERY_TITLES = ("any pair", "any node", "any module", "strength", "overall")
_MIN_EIGENVALUE = 0.02
_PENALTIES = {
    "FGL": [(sparsity, similarity) for similarity in (0.02, 0.05, 0.1) for sparsity in (0.155, 0.17, 0.185, 0.2)],
    "GGL": [
        (sparsity, total - 1.4 * sparsity) for sparsity in (0.01, 0.06, 0.12) for total in (0.25, 0.27, 0.29, 0.32)
    ],
}


def perturb_edges(edges, factor, rng):
    """Multiply a tenth of the edges by ``factor``, keeping positive definiteness. Return all edges and that tenth."""
    names = pd.Index(pd.unique(edges[["source", "target"]].to_numpy().ravel()))
    i, j, rho = names.get_indexer(edges["source"]), names.get_indexer(edges["target"]), edges["partial_correlation"]
    precision, changed_indices = np.eye(len(names)), []
    precision[i, j] = precision[j, i] = -rho
    min_eigenvalue = min(_MIN_EIGENVALUE, np.linalg.eigvalsh(precision)[0] / 2) * np.eye(len(names))
    for k in rng.permutation(len(edges)):
        precision[i[k], j[k]] = precision[j[k], i[k]] = -rho[k] * factor
        try:
            np.linalg.cholesky(precision - min_eigenvalue)
            changed_indices.append(k)
        except np.linalg.LinAlgError:
            precision[i[k], j[k]] = precision[j[k], i[k]] = -rho[k]
        if len(changed_indices) == round(len(edges) / 10):
            break
    perturbed = edges.assign(partial_correlation=rho * np.where(edges.index.isin(changed_indices), factor, 1))
    return perturbed[perturbed["partial_correlation"] != 0], edges.iloc[changed_indices]


def simulate_two_groups(data_directory, factor, sizes, seed):
    """Return the table, the labels, each group's true edges, and the edges that are changed in the second group."""
    edges = _read_true_edges(data_directory)
    perturbed, changed_edges = perturb_edges(edges, factor, np.random.default_rng(seed))
    return *_draw_two_groups(edges, perturbed, sizes, seed), (edges, perturbed), changed_edges


def _read_true_edges(data_directory):
    return read_authors_network(data_directory) if data_directory else simulate("hub", 500, 1).edges


def _draw_two_groups(edges, perturbed, sizes, seed):
    rng, names = np.random.default_rng([seed, 1]), pd.Index(pd.unique(edges[["source", "target"]].to_numpy().ravel()))
    tables = []
    for truth, n in zip((edges, perturbed), sizes, strict=True):
        precision = np.eye(500)
        i, j = names.get_indexer(truth["source"]), names.get_indexer(truth["target"])
        precision[i, j] = precision[j, i] = -truth["partial_correlation"]
        tables.append(np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=(500, n))).T)
    X = pd.DataFrame(np.vstack(tables), columns=[*names, *(f"isolated {k}" for k in range(500 - len(names)))])
    return X, np.repeat(["a", "b"], sizes)


def _to_pair_set(edges):
    return set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))


def _compute_f1(detected, true_edges):
    return 2 * len(detected & _to_pair_set(true_edges)) / (len(detected) + len(true_edges))


def _evaluate_comparison(data_directory, factor, sizes, seed):
    X, groups, truths, changed_edges = simulate_two_groups(data_directory, factor, sizes, seed)
    result = compare(X, groups, Space(n_jobs=1))
    detected, expected = _to_pair_set(result.edges), _to_pair_set(changed_edges)
    nodes, expected_nodes = set(result.rewired(500)["name"]), set().union(*expected)
    own_edges = [_to_pair_set(result.networks[name].edges) for name in "ab"]
    return (
        len(detected - expected) / max(len(detected), 1),
        len(detected & expected) / len(expected),
        len(nodes - expected_nodes) / max(len(nodes), 1),
        len(nodes & expected_nodes) / len(expected_nodes),
        result.p_value < 0.05,
        np.mean([len(own - _to_pair_set(edges)) / len(own) for own, edges in zip(own_edges, truths, strict=True)]),
        np.mean(list(map(_compute_f1, own_edges, truths))),
    )


def benchmark_power(options):
    """A tenth of the edges change in the second group."""
    print_header(
        "change", "samples", "pairs: FDR", "power", "nodes: FDR", "power", "p < 0.05", "own networks: FDR", "F1"
    )
    for factor, sizes in [(0, (250, 250)), (-1, (250, 250)), (0, (400, 100)), (0, (100, 400))]:
        scores = map_seeds(partial(_evaluate_comparison, options.data, factor, sizes), 3 if options.quick else 20)
        print_row("reversed" if factor else "removed", "{} and {}".format(*sizes), *np.mean(scores, axis=0).round(3))


def _compare_weakened_module(data_directory, kind, n, seed):
    """Return whether the module test and any pair test detect the change, and the same for the other modules."""
    if kind == "cliques":  # 20 cliques of 10, with correlations of 0.5.
        ends = [(f"v{10 * k + i}", f"v{10 * k + j}") for k in range(20) for i in range(10) for j in range(i)]
        edges = pd.DataFrame(ends, columns=["source", "target"]).assign(partial_correlation=0.1)
    else:
        edges = _read_true_edges(data_directory)
    codes, names = pd.factorize(edges[["source", "target"]].to_numpy().ravel())
    components = connected_components(coo_array((np.ones(len(edges)), codes.reshape(-1, 2).T), (len(names),) * 2))[1]
    members = names[components == np.argsort(-np.bincount(components), kind="stable")[seed % 5]]
    factors = np.where(edges["source"].isin(members), 2 / 3, 1)
    weakened = edges.assign(partial_correlation=edges["partial_correlation"] * factors)
    result = compare(*_draw_two_groups(edges, weakened, (n, n), seed), Space(n_jobs=1))
    fractions = result.nodes["name"].isin(members).groupby(result.nodes["module"]).mean()
    detected = fractions[result.modules["number"][result.modules["q_value"] <= 0.05]]
    has_true_pair = (result.edges["source"].isin(members) & result.edges["target"].isin(members)).any()
    return (
        (detected > 0.5).any(),
        has_true_pair,
        (detected == 0).sum() / max(len(detected), 1),
        result.strength_p_value <= 0.05,
    )


def benchmark_modules(options):
    """All edges of one connected component weaken by a third in the second group."""
    print_header("network", "samples per group", "module test: power", "any pair: power", "modules: FDR", "strength")
    for kind, n in [("authors'", 100), ("cliques", 250)]:
        scores = map_seeds(partial(_compare_weakened_module, options.data, kind, n), 5 if options.quick else 20)
        print_row(kind, n, *np.mean(scores, axis=0).round(3))


def _detect_any_difference(X, groups):
    """Return whether there is a significant pair, node, module, difference in strength, and overall difference."""
    result = compare(X, groups, Space(n_jobs=1))
    has_module = (result.modules["q_value"] <= 0.05).any()
    return (
        len(result.edges) > 0,
        len(result.rewired()) > 0,
        has_module,
        result.strength_p_value <= 0.05,
        result.p_value <= 0.05,
    )


def _compare_hidden_batch(p, n, shift, fraction, seed):
    X, rng = simulate("hub", p, 2 * n, seed=seed).data.to_numpy(copy=True), np.random.default_rng([seed, 1])
    X[n:] += np.outer(np.arange(n) % 2, shift * X.std(axis=0) * rng.normal(size=p) * (rng.random(p) < fraction))
    return _detect_any_difference(X, np.repeat(["a", "b"], n))


def benchmark_batches(options):
    """Half of the second group is shifted, by a normal multiple of each variable's standard deviation."""
    print_header("variables", "samples per group", "shift", "fraction of variables", *_DISCOVERY_TITLES)
    for case in [(100, 100, 1, 1), (100, 250, 1, 1), (100, 250, 0.5, 1), (1000, 150, 1, 1), (100, 500, 1, 1),
                 (100, 250, 1.5, 0.3)]:  # fmt: skip
        detections = map_seeds(partial(_compare_hidden_batch, *case), 5 if options.quick else 20)
        print_row(*case, *np.mean(detections, axis=0).round(3))


def _compare_small_groups(X, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(10, 16, 2)
    subset = X.iloc[rng.choice(len(X), sizes.sum(), replace=False), rng.choice(X.shape[1], 200, replace=False)]
    return _detect_any_difference(subset, np.repeat(["a", "b"], sizes))


def benchmark_small_groups(options):
    """The type I error with 10 to 15 random samples in each group, and 200 random variables."""
    print_header("table", *_DISCOVERY_TITLES)
    tables = {"simulated": simulate("hub", 200, 2000).data}
    if options.data:
        tables["NKI"] = read_public_table(options.data, "NKI")
        tables["lymphoblast counts"] = parcornet.read_table(options.data / "truths/lcl_counts/data.csv.gz")
    for name, X in tables.items():
        detections = map_seeds(partial(_compare_small_groups, X), 20 if options.quick else 135)
        print_row(name, *np.mean(detections, axis=0).round(3))


def _count_shuffled_edges(X, groups, seed):
    X, rng, is_normal = X.copy(), np.random.default_rng(seed), (groups == "normal").to_numpy()
    shuffled = X.columns[rng.choice(X.shape[1], 200, replace=False)]
    X.loc[is_normal, shuffled] = rng.permuted(X.loc[is_normal, shuffled].to_numpy(), axis=0)
    networks = compare(X, groups, Space(n_jobs=1)).networks
    normal, tumour = (networks[name].edges[["source", "target"]].isin(list(shuffled)) for name in ("normal", "tumor"))
    return tumour.all(axis=1).sum(), normal.all(axis=1).sum(), normal.any(axis=1).sum(), len(normal)


def benchmark_shuffled(options):
    """Each of 200 proteins is permuted among the normal samples, so all of its edges there are false."""
    print_header("proteins", "tumour: edges among the 200", "normal: among them", "with an end in them", "all edges")
    if options.data:
        directory = options.data / "truths/cptac_ucec_protein"
        X = parcornet.read_table(directory / "data.csv.gz")
        groups = pd.read_csv(directory / "samples.csv.gz", index_col=0)["group"][X.index]
        for p in (400, 1000):
            counts = map_seeds(
                partial(_count_shuffled_edges, parcornet.most_variable(X, p), groups), 2 if options.quick else 10
            )
            print_row(p, *np.mean(counts, axis=0).round(1))


def _read_null_table(data_directory, name):
    if name == "NKI":
        return read_public_table(data_directory, "NKI")
    if name == "bfi":
        return pd.read_csv(data_directory / "bfi/data.csv.gz", index_col=0).iloc[:, :25]
    files = {"lymphoblast counts": "truths/lcl_counts/data.csv.gz", "single cells": "raw/kang_counts.h5ad"}
    # A Dataset keeps the sample annotations, from which subjects are detected.
    return parcornet.read_dataset(data_directory / files[name])


def _compare_random_split(X, fraction, seed):
    n = len(X if isinstance(X, pd.DataFrame) else X.samples)
    return _detect_any_difference(X, np.random.default_rng(seed).permutation(n) < fraction * n)


def benchmark_splits(options):
    """The type I error: the fraction of random splits of a real table that give each kind of discovery."""
    print_header("table", "split", *_DISCOVERY_TITLES)
    for name in ("NKI", "bfi", "lymphoblast counts", "single cells") if options.data else ():
        X = _read_null_table(options.data, name)
        for split, fraction in (("1:1", 0.5), ("1:3", 0.25)):
            detections = map_seeds(partial(_compare_random_split, X, fraction), 3 if options.quick else 40)
            print_row(name, split, *np.mean(detections, axis=0).round(3))


def _tune_joint_lasso(X, groups, truths):
    """Return GGLasso's best mean F1 over a grid of penalties, for its fused and its group penalty."""
    from gglasso.solver.admm_solver import ADMM_MGL

    covariances = np.array([X[groups == name].corr() for name in "ab"])
    best = {}
    for kind, grid in _PENALTIES.items():
        initial = np.array([np.eye(X.shape[1])] * 2)
        for sparsity, similarity in grid:
            solution = ADMM_MGL(covariances, sparsity, similarity, kind, initial, tol=1e-5, rtol=1e-3)[0]
            initial = solution["Omega"]
            index_pairs = (np.argwhere(np.triu(abs(precision) > 1e-8, 1)) for precision in solution["Theta"])
            detected = [set(map(frozenset, X.columns.to_numpy()[pairs])) for pairs in index_pairs]
            best[kind] = max(
                best.get(kind, (0,)), (np.mean(list(map(_compute_f1, detected, truths))).round(3), sparsity, similarity)
            )
    return ["{} at {:.2f}, {:.2f}".format(*result) for result in best.values()]


def benchmark_own_networks(options):
    """F1 of each group's network, with a tenth of the edges removed in one. It needs GGLasso, from PyPI."""
    print_header("samples", "draw", "compare", "separate fits", "GGLasso, fused", "GGLasso, group")
    for seed in range(1 if options.quick else 3):
        X, groups, truths, _ = simulate_two_groups(options.data, 0, (250, 250), seed)
        joint = compare(X, groups).networks.values()
        separate = [Space().fit(X[groups == name]).network_ for name in "ab"]
        scores = [
            list(map(_compute_f1, (_to_pair_set(network.edges) for network in networks), truths))
            for networks in (joint, separate)
        ]
        print_row("250 and 250", seed, *np.mean(scores, axis=1).round(3), *_tune_joint_lasso(X, groups, truths))


def _time_wide_table():
    X, groups = simulate_hub_data(250, 20_000), np.arange(250) % 2
    compare(X.iloc[:, :3500], groups)
    return time_function(lambda: Space().fit(X).network_, 10)[0], time_function(lambda: compare(X, groups), 10)[0]


def benchmark_speed(options):
    """Relative to a whole default fit, and to a permutation test with scikit-learn's graphical lasso."""
    from sklearn.covariance import GraphicalLasso

    print_header("table", "compare", "baseline", "its time", "ratio", "peak memory")
    (fit_time, wide_time), memory = run_in_subprocess(_time_wide_table)
    print_row(
        "2 x 125 x 20,000",
        format_duration(wide_time),
        "a fit",
        format_duration(fit_time),
        f"{wide_time / fit_time:.2f}",
        f"{memory:.2f} GiB",
    )
    if options.data:
        X, gender = (
            _read_null_table(options.data, "bfi"),
            pd.read_csv(options.data / "bfi/data.csv.gz", index_col=0)["gender"],
        )
        compare_time, complete, rng = (
            time_function(lambda: compare(X, gender), 5)[0],
            X.dropna(),
            np.random.default_rng(0),
        )
        standardized = ((complete - complete.mean()) / complete.std()).to_numpy()

        def fit_ten_permutations():
            permutations = [rng.permutation(gender[complete.index]) for _ in range(10)]
            return [
                GraphicalLasso(0.05).fit(standardized[labels == label]) for labels in permutations for label in (1, 2)
            ]

        permutation_time = 100 * time_function(fit_ten_permutations, 5)[0]
        print_row(
            "bfi",
            format_duration(compare_time),
            "1,000 permutations",
            format_duration(permutation_time),
            f"1 / {permutation_time / compare_time:.0f}",
            "",
        )


if __name__ == "__main__":
    parts = {
        "power": benchmark_power,
        "modules": benchmark_modules,
        "small_groups": benchmark_small_groups,
        "batches": benchmark_batches,
        "shuffled": benchmark_shuffled,
        "splits": benchmark_splits,
        "own_networks": benchmark_own_networks,
        "speed": benchmark_speed,
    }
    run_benchmarks(__doc__, parts)
