"""What adjust="auto" gains on realistic and real tables."""

from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse
from common import map_seeds, print_header, print_row, read_authors_network, realistic, run_benchmarks
from scipy.stats import norm, rankdata

from parcornet import Space, evaluate, simulate

NULLS = realistic.NULLS | realistic.MORE_NULLS


def _count_null_edges(name, seed):
    prepared = Space(n_jobs=1).prepare(NULLS[name](np.random.default_rng(seed)))
    return Space(n_jobs=1).fit_prepared(prepared).partial_correlation_.nnz // 2


def benchmark_nulls(options):
    """No two variables are linked, so every edge is false."""
    print_header("table", "mean edges", "draws with any")
    for name in NULLS:
        counts = np.array(map_seeds(partial(_count_null_edges, name), 3 if options.quick else 20))
        print_row(name, f"{counts.mean():.2f}", f"{(counts > 0).mean():.2f}")


def _evaluate_under_nuisance(name, edges, seed):
    simulation = simulate("hub" if edges is None else edges, 1000, realistic.NUISANCES[name][0], seed=seed)
    X = realistic.apply_nuisance(name, simulation, np.random.default_rng(seed))
    scores = evaluate(Space(n_jobs=1).fit(X).network_, simulation)
    return scores["precision"], scores["recall"]


def benchmark_networks(options):
    """Two copies of the authors' network under a nuisance, or without --data the hub network."""
    edges = read_authors_network(options.data)
    if edges is not None:
        edges = pd.concat([edges, edges.assign(source=edges["source"] + "b", target=edges["target"] + "b")])
    print_header("nuisance", "precision", "recall")
    for name in realistic.NUISANCES:
        means = np.mean(map_seeds(partial(_evaluate_under_nuisance, name, edges), 3 if options.quick else 10), axis=0)
        print_row(name, *(f"{mean:.2f}" for mean in means))


TRUTHS = {
    "E. coli operons": ("ecoli/expression", "ecoli/operons"),
    "E. coli regulation": ("ecoli/expression", "ecoli/edges"),
    **{
        name: (f"truths/{directory}/data", f"truths/{directory}/{truth}")
        for name, directory, truth in (
            ("B. subtilis regulation", "bsubtilis", "edges"),
            ("tumour protein complexes", "cptac_ucec_protein", "groups"),
            ("RNA-seq complexes", "lcl_counts", "groups"),
            ("single-cell complexes", "pbmc_counts", "groups"),
            ("glycan pathway", "igg_glycans", "edges"),
            ("stock sectors", "sp500", "groups"),
            ("DREAM4 1 (simulated)", "dream4_mf1", "edges"),
            ("DREAM4 3 (simulated)", "dream4_mf3", "edges"),
        )
    },
}


def read_with_known_links(directory, name):
    """Return a published table, restricted to the variables in its ground truth, and the mask of known links."""
    data, truth = (directory / f"{stem}.csv.gz" for stem in TRUTHS[name])
    X, truth = pd.read_csv(data, index_col=0, low_memory=False), pd.read_csv(truth)
    if "group" not in truth:  # An edge is a group of two.
        truth = truth[["source", "target"]].reset_index(names="group").melt("group", value_name="name")
    X = X.loc[:, X.columns.isin(truth["name"]) & (X.std() > 0)]
    truth = truth[truth["name"].isin(X.columns)]
    indices = X.columns.get_indexer(truth["name"]), pd.factorize(truth["group"])[0]
    members = scipy.sparse.csr_array((np.ones(len(truth)), indices))
    return X, (members @ members.T).toarray() > 0


def _select_by_correlation(X):
    """The baseline: counts divided by their totals, then the correlations of normal scores."""
    X = X.to_numpy(float)
    X = X / X.sum(axis=1, keepdims=True) if X.min() == 0 and (X.round() == X).all() else X
    correlations, (i, j) = np.corrcoef(norm.ppf((rankdata(X, axis=0) - 0.5) / len(X)).T), np.triu_indices(X.shape[1], 1)
    best = np.argsort(-abs(correlations[i, j]))[: X.shape[1]]
    return i[best], j[best]


def _select_by_space(X, adjust):
    return scipy.sparse.triu(Space(n_edges=X.shape[1], adjust=adjust).fit(X).partial_correlation_, 1).nonzero()


def benchmark_real_tables(options):
    """The fraction of each method's top p edges that are known links, and the geometric mean of the ratios."""
    methods = {
        "correlation": _select_by_correlation,
        **{adjust: partial(_select_by_space, adjust=adjust) for adjust in ("none", "auto")},
    }
    print_header("table", *methods)
    precisions = []
    for name in TRUTHS if options.data else ():
        X, is_known = read_with_known_links(options.data, name)
        precisions.append([is_known[method(X)].sum() / X.shape[1] for method in methods.values()])
        print_row(name, *(f"{precision:.3f}" for precision in precisions[-1]))
    if precisions:
        print_row(
            "score",
            *(f"{score:.2f}" for score in np.exp(np.log(precisions / np.array(precisions)[:, :1]).mean(axis=0))),
        )


if __name__ == "__main__":
    run_benchmarks(__doc__, {"nulls": benchmark_nulls, "networks": benchmark_networks, "real": benchmark_real_tables})
