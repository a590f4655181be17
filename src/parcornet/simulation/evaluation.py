"""Evaluation of an estimate against a known network."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from parcornet.core.names import get_indices, to_name_list
from parcornet.core.pairs import Pairs, encode_unordered
from parcornet.results.network import Network
from parcornet.simulation.simulate import Simulation


def evaluate(network: Network, truth: Simulation | pd.DataFrame, hubs: Iterable[str] | None = None) -> dict[str, Any]:
    """Compare a network with the true edges, matched by name and in either direction.

    Parameters
    ----------
    network : Network
        The estimate.
    truth : Simulation or pandas.DataFrame
        The true edges: ``source``, ``target`` and perhaps ``partial_correlation``. Each end must be a node.
    hubs : names, optional
        The true hubs. By default those of a hub simulation.

    Returns
    -------
    dict
        The counts ``detected``, ``correct`` and ``true_edges``, with ``precision``, ``recall``, ``fdr`` and ``f1``.
        True partial correlations add ``sign_agreement`` among the correct edges, ``error`` (the Euclidean distance over
        all pairs) and ``relative_error``. True hubs add their ``mean_hub_rank`` by degree. A ratio with a zero
        denominator is NaN, but an empty network's FDR is 0.

    References
    ----------
    Peng, Wang, Zhou and Zhu (2009). Partial correlation estimation by joint sparse regression models. Journal of the
    American Statistical Association 104, 735-746.

    Examples
    --------
    >>> from parcornet import Space, evaluate, simulate
    >>> truth = simulate("hub", p=100, n=250)
    >>> scores = evaluate(Space(n_edges=50).fit(truth.data).network_, truth)
    >>> scores["detected"], scores["precision"] > 0.9
    (50, True)
    """
    return _compute_scores(network, _get_true_pairs(truth, network.names), _get_true_hubs(truth, hubs))


def evaluate_path(
    path: Sequence[Network], truth: Simulation | pd.DataFrame, hubs: Iterable[str] | None = None
) -> pd.DataFrame:
    """Compare the network at each penalty of a path with the true edges.

    Parameters
    ----------
    path : Path or sequence of Network
        Networks on the same nodes.
    truth : Simulation or pandas.DataFrame
        The true edges: ``source``, ``target`` and perhaps ``partial_correlation``. Each end must be a node.
    hubs : names, optional
        The true hubs. By default those of a hub simulation.

    Returns
    -------
    pandas.DataFrame
        A row for each network: its ``alpha``, and the scores of ``evaluate``.

    Examples
    --------
    >>> from parcornet import Space, evaluate_path, simulate
    >>> truth = simulate("hub", p=100, n=250)
    >>> curve = evaluate_path(Space().path(truth.data, 5), truth)
    >>> list(curve.columns[:6])
    ['alpha', 'detected', 'correct', 'true_edges', 'precision', 'recall']
    """
    true, hubs = _get_true_pairs(truth, path[0].names), _get_true_hubs(truth, hubs)
    return pd.DataFrame({"alpha": network.run.get("alpha"), **_compute_scores(network, true, hubs)} for network in path)


def power_at_fdr(curve: pd.DataFrame, fdr: float = 0.05) -> float:
    """The recall along a path, where the fraction of false edges last rises through ``fdr``.

    Parameters
    ----------
    curve : pandas.DataFrame
        The table from ``evaluate_path``. Its columns ``detected``, ``correct`` and ``recall`` are used.
    fdr : float, default=0.05
        The fraction of the detected edges that may be false.

    Returns
    -------
    float
        The recall, interpolated between the penalties on either side. It is that of the densest network if that one
        is still within ``fdr``, and 0 if none is.

    References
    ----------
    Peng, Wang, Zhou and Zhu (2009). Partial correlation estimation by joint sparse regression models. Journal of the
    American Statistical Association 104, 735-746.

    Examples
    --------
    >>> import pandas as pd
    >>> from parcornet import power_at_fdr
    >>> curve = pd.DataFrame({"detected": [100, 200], "correct": [100, 180], "recall": [0.5, 0.9]})
    >>> round(power_at_fdr(curve, 0.05), 3)
    0.633
    """
    curve = curve.sort_values("detected", kind="stable")
    margin = (fdr * curve["detected"] - (curve["detected"] - curve["correct"])).to_numpy()
    recall, within = curve["recall"].to_numpy(), np.flatnonzero(margin >= 0)
    if not len(within) or (last := within[-1]) == len(curve) - 1:
        return float(recall[-1]) if len(within) else 0.0
    return float(recall[last] + (recall[last + 1] - recall[last]) * margin[last] / (margin[last] - margin[last + 1]))


def _get_true_hubs(truth: Simulation | pd.DataFrame, hubs: Iterable[str] | None) -> list[str]:
    return to_name_list(hubs if hubs is not None else truth.hubs if isinstance(truth, Simulation) else ())


def _get_true_pairs(truth: Simulation | pd.DataFrame, names: pd.Index) -> Pairs:
    edges = truth.edges if isinstance(truth, Simulation) else truth
    return _parse_edges(
        edges if "partial_correlation" in edges else edges.rename(columns={"value": "partial_correlation"}), names
    )


def _parse_edges(edges: pd.DataFrame, names: pd.Index) -> Pairs:
    """Convert an edge list to pairs, with NaN for unknown values. Self-loops, duplicates and zeros are dropped."""
    i, j = (
        get_indices(names, edges.iloc[:, k], "The true network")
        for k in get_indices(edges.columns, ["source", "target"], "An edge list")
    )
    values = pd.to_numeric(edges.get("partial_correlation", pd.Series(np.nan, edges.index)), errors="coerce").to_numpy(
        float
    )
    keys, first = np.unique(encode_unordered(i, j, len(names)), return_index=True)
    return Pairs(keys, values[first]).where((i != j)[first]).support()


def _compute_scores(network: Network, true: Pairs, hubs: list[str]) -> dict[str, Any]:
    def divide(numerator: float, denominator: float) -> float:
        return float(numerator / denominator) if denominator else np.nan

    found = _parse_edges(network.edges, network.names)
    at_true = found.get_values(true.keys)
    detected, correct, n_true = len(found.keys), int(np.count_nonzero(at_true)), len(true.keys)
    scores = {
        "detected": detected,
        "correct": correct,
        "true_edges": n_true,
        "precision": divide(correct, detected),
        "recall": divide(correct, n_true),
        "fdr": (detected - correct) / max(detected, 1),
        "f1": divide(2 * correct, detected + n_true),
    }
    if np.isfinite(true.values).all():
        error = float(np.sqrt(np.square(at_true - true.values).sum() + np.square(found.difference(true).values).sum()))
        scores |= {
            "sign_agreement": divide(int((at_true * true.values > 0).sum()), correct),
            "error": error,
            "relative_error": divide(error, float(np.linalg.norm(true.values))),
        }
    if hubs:
        ranks = network.nodes["degree"].rank(ascending=False).to_numpy()
        scores["mean_hub_rank"] = float(ranks[get_indices(network.names, hubs, "The list of hubs")].mean())
    return scores
