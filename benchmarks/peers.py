"""Speed relative to other packages on PyPI, in one run. Each row also shows how much the results differ."""

import multiprocessing
import warnings

import numpy as np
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

TIMEOUT = 20  # Seconds per peer.


def _iter_tables(options, cases):
    for name, *rest in cases:
        X = simulate_hub_data(*name) if isinstance(name, tuple) else read_public_table(options.data, name)
        if X is not None and not (options.quick and X.shape[1] > 2000):
            yield (f"{'hub' if isinstance(name, tuple) else name}, {len(X):,} x {X.shape[1]:,}", X, *rest)


def benchmark_space(options):
    from space_graph import SPACE

    warm_up()
    cases = [((200, 1000), 0.52), ("NKI", 0.8), ("E. coli", 1.3), ("E. coli", 0.5), ("Sachs", 0.8), ("Sachs", 0.05)]
    print_header("data", "alpha", "edges", "parcornet", "space-graph", "ratio", "largest difference")
    for name, X, alpha in _iter_tables(options, cases):
        own_time, model = time_function(lambda X=X, alpha=alpha: unadjusted_estimators.Space(alpha).fit(X))
        peer_time, peer = time_function(
            lambda X=X, alpha=alpha: SPACE(alpha, weight="degree", max_outer_iter=3).fit(X.to_numpy())
        )
        difference = abs(peer.partial_correlation_ - np.eye(X.shape[1]) - model.partial_correlation_).max()
        print_row(
            name,
            alpha,
            f"{model.partial_correlation_.nnz // 2:,}",
            format_duration(own_time),
            format_duration(peer_time),
            f"{peer_time / own_time:.0f}",
            f"{difference:.0e}",
        )


def benchmark_choice(options):
    """The cost of the default penalty search with its tests, of ``network_`` and of subsampling, in single fits."""
    warm_up()
    print_header(
        "data", "alpha", "one fit", "default choice, in fits", "network_, fraction of that", "100 subsamples, in fits"
    )
    for name, X in _iter_tables(options, [((200, 1000),), ("NKI",), ("E. coli",)]):
        default_time, model = time_function(lambda X=X: unadjusted_estimators.Space().fit(X))
        single_time = time_function(lambda X=X, alpha=model.alpha_: unadjusted_estimators.Space(alpha).fit(X))[0]
        network_time = time_function(lambda X=X: unadjusted_estimators.Space().fit(X).network_.edges)[0]
        resampling_time = time_function(
            lambda X=X, alpha=model.alpha_: unadjusted_estimators.Space(alpha, n_subsamples=100).fit(X), 4
        )[0]
        print_row(
            name,
            model.alpha_,
            format_duration(single_time),
            f"{default_time / single_time:.1f}",
            f"{network_time / default_time - 1:.0%}",
            f"{resampling_time / single_time - 1:.0f}",
        )


# Each peer takes the data and the penalties, largest first, and returns the adjacency matrix at the last one.


def _to_unit_columns(X):
    X = X - X.mean(axis=0)
    return np.asfortranarray(X / np.linalg.norm(X, axis=0))


def _apply_and_rule(coefficients):
    return coefficients * coefficients.T > 0


def fit_pyhuge_mb(X, alphas):
    import pyhuge

    return pyhuge.huge(X, lambda_=alphas, method="mb", sym="and", verbose=False).path[-1]


def _fit_nodewise(X, regress):
    X, p = _to_unit_columns(X), X.shape[1]
    coefficients = np.zeros((p, p))
    for i in range(p):
        y, X[:, i] = X[:, i].copy(), 0
        coefficients[i], X[:, i] = regress(X, y), y
    return _apply_and_rule(coefficients)


def fit_sklearn_mb(X, alphas):
    from sklearn.linear_model import lasso_path

    scaled = np.array(alphas) / len(X)
    return _fit_nodewise(X, lambda X, y: lasso_path(X, y, alphas=scaled, tol=1e-6, precompute=False)[1][:, -1])


def fit_skglm_mb(X, alphas):
    from skglm import Lasso

    scaled = np.array(alphas) / len(X)
    return _fit_nodewise(X, lambda X, y: Lasso(fit_intercept=False, tol=1e-6 / len(X)).path(X, y, scaled)[1][:, -1])


def fit_pyhuge_glasso(X, alphas):
    import pyhuge

    return pyhuge.huge(X, lambda_=alphas, method="glasso", verbose=False).path[-1]


def fit_sklearn_glasso(X, alphas):
    from sklearn.covariance import graphical_lasso

    correlation = np.corrcoef(X.T)
    return [graphical_lasso(correlation, alpha)[1] for alpha in alphas][-1] * (1 - np.eye(X.shape[1]))


def _fit_gconcord(X, alphas, algorithm):
    import gconcord

    correlation = np.corrcoef(X.T)
    settings = {"algorithm": algorithm, "max_iterations": 2000}
    omega = [gconcord.concord(correlation, alpha / 2, **settings)["omega"] for alpha in alphas][-1]
    return (omega.toarray() if hasattr(omega, "toarray") else omega) * (1 - np.eye(X.shape[1]))


def fit_gconcord_ista(X, alphas):
    return _fit_gconcord(X, alphas, "ista")


def fit_gconcord_coordinate(X, alphas):
    return _fit_gconcord(X, alphas, "coordinate_blas")


def fit_gconcord_high_dim(X, alphas):
    import gconcord

    X = _to_unit_columns(X) * np.sqrt(len(X))
    settings = {"algorithm": "coordinate_high_dim", "max_iterations": 2000}
    omega = [gconcord.concord(data=X, lambda_param=alpha / 2, **settings)["omega"] for alpha in alphas][-1]
    return (omega.toarray() if hasattr(omega, "toarray") else omega) * (1 - np.eye(X.shape[1]))


def _time_peer(peer, X, alphas, connection):
    warnings.simplefilter("ignore")
    try:
        peer(X[:, :30], [0.9])
        connection.send("ready")
        elapsed, adjacency = time_function(lambda: peer(X, alphas), 1)
        connection.send((elapsed, int((adjacency != 0).sum()) // 2))
    except (FloatingPointError, RuntimeError):
        connection.send(None)


def _run_peer(peer, X, alphas, timeout):
    """Return the seconds and the edge count, or None if the peer fails or exceeds ``timeout`` seconds."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(False)
    process = context.Process(target=_time_peer, args=(peer, X.to_numpy(), alphas, sender))
    process.start()
    result = receiver.recv() if receiver.poll(120) and receiver.recv() and receiver.poll(timeout) else None
    process.kill()
    return result


def _compare_with_peers(options, estimator, peers, cases):
    warm_up()
    print_header(
        "data",
        "penalties",
        "edges",
        "parcornet",
        "fastest peer",
        "its time",
        "its edges",
        "ratio",
        "ratio at its edge count",
    )
    for name, X, alpha in _iter_tables(options, cases):
        alpha_max = estimator(n_edges=0).fit(X).alpha_
        for alphas in ([alpha], list(np.geomspace(alpha_max, alpha, 20))):
            own_time, path = time_function(lambda X=X, alphas=alphas: estimator().path(X, alphas))
            results, timeout = {}, TIMEOUT
            for peer in peers:
                result = _run_peer(peer, X, alphas, timeout)
                if not result and len(alphas) > 1:  # Peers are ordered by speed, so the rest would time out too.
                    break
                if result:
                    results[peer.__name__], timeout = result, min(timeout, 1.5 + 1.2 * result[0])
            leading_cells = (
                name,
                f"{alpha}" if len(alphas) == 1 else f"20, to {alpha}",
                f"{len(path[-1].edges):,}",
                format_duration(own_time),
            )
            if not results:
                print_row(*leading_cells, "none finished", f"> {TIMEOUT} s", "", f"> {TIMEOUT / own_time:.0f}", "")
                continue
            best = min(results, key=results.get)
            peer_time, edges = results[best]
            matched = np.array(alphas) * estimator(n_edges=edges).fit(X).alpha_ / alpha
            matched_time = time_function(lambda X=X, matched=matched: estimator().path(X, matched))[0]
            print_row(
                *leading_cells,
                best.removeprefix("fit_").replace("_", " "),
                format_duration(peer_time),
                f"{edges:,}",
                f"{peer_time / own_time:.1f}",
                f"{peer_time / matched_time:.1f}",
            )


def benchmark_neighborhood(options):
    cases = [((200, 1000), 0.24), ((200, 5000), 0.28), ("NKI", 0.3), ("E. coli", 0.3)]
    _compare_with_peers(
        options, unadjusted_estimators.Neighborhood, [fit_pyhuge_mb, fit_sklearn_mb, fit_skglm_mb], cases
    )


def benchmark_glasso(options):
    cases = [((200, 1000), 0.27), ((200, 5000), 0.3), ("NKI", 0.5), ("E. coli", 0.6)]
    _compare_with_peers(options, unadjusted_estimators.GraphicalLasso, [fit_pyhuge_glasso, fit_sklearn_glasso], cases)


def benchmark_concord(options):
    cases = [((200, 1000), 0.52), ((200, 5000), 0.6), ("NKI", 0.8), ("E. coli", 0.8)]
    _compare_with_peers(
        options,
        unadjusted_estimators.Concord,
        [fit_gconcord_high_dim, fit_gconcord_coordinate, fit_gconcord_ista],
        cases,
    )


def benchmark_stars(options):
    """Twenty subsamples of the same size, on the same penalties."""
    import pyhuge

    from parcornet.selection.resampling import build_stars_grid

    warm_up()
    print_header("data", "penalties", "parcornet", "pyhuge", "ratio")
    for name, X in _iter_tables(options, [((200, 1000),), ("NKI",)]):
        own_time, model = time_function(lambda X=X: unadjusted_estimators.Neighborhood(criterion="stars").fit(X))
        alphas = build_stars_grid(list(model.path_.alphas))

        def run_peer(X=X, alphas=alphas):
            path = pyhuge.huge(X.to_numpy(), lambda_=alphas, method="mb", sym="and", verbose=False)
            return pyhuge.huge_select(path, criterion="stars", stars_thresh=0.05, rep_num=20, verbose=False)

        peer_time = time_function(run_peer)[0]
        print_row(
            name, len(alphas), format_duration(own_time), format_duration(peer_time), f"{peer_time / own_time:.1f}"
        )


if __name__ == "__main__":
    parts = {
        "space": benchmark_space,
        "choice": benchmark_choice,
        "neighborhood": benchmark_neighborhood,
        "glasso": benchmark_glasso,
        "concord": benchmark_concord,
        "stars": benchmark_stars,
    }
    run_benchmarks(__doc__, parts)
