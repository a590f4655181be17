"""Data from a known network."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, triu

from parcornet.core import limits
from parcornet.core.names import get_indices
from parcornet.errors import InputError, check_choice, check_number, format_names
from parcornet.io.writers import directories, tables
from parcornet.simulation import graphs, precision, sampling

NETWORKS = ("hub", "power-law", "uniform", "ar2")


@dataclass(frozen=True)
class Simulation:
    """Samples, and the truth behind them, as ``simulate`` returns them.

    Attributes
    ----------
    data : pandas.DataFrame of shape (n, p)
    edges : pandas.DataFrame
        ``source``, ``target`` and the true ``partial_correlation``.
    precision : scipy.sparse.csr_array of shape (p, p)
        The concentration matrix, with a unit diagonal.
    hubs : list of str
        The nodes that were wired as hubs. Only the hub network has any.

    Examples
    --------
    >>> import os, tempfile, parcornet
    >>> parcornet.simulate("ar2", p=10, n=50).save(directory := tempfile.mkdtemp())
    >>> sorted(os.listdir(directory))
    ['data.csv', 'simulation.json', 'true-edges.csv']
    """

    data: pd.DataFrame
    edges: pd.DataFrame
    precision: csr_array
    hubs: list[str]

    def save(self, folder: str | PathLike[str]) -> None:
        """Write data.csv and true-edges.csv, both or neither, and a simulation.json that marks them as simulated.

        Parameters
        ----------
        folder : path
            An earlier simulation in it is replaced, but never a file whose content parcornet did not write.
        """
        writers: dict[str, directories.Writer] = {
            "data.csv": lambda path: tables.write_matrix(self.data, path),
            "true-edges.csv": lambda path: tables.write_csv(self.edges, path),
        }
        directories.write_files(Path(folder), writers, "simulation.json", {"hubs": self.hubs})


def simulate(
    network: str | Sequence[int] | pd.DataFrame = "hub",
    p: int | None = None,
    n: int = 250,
    *,
    seed: int | None = 0,
    min_eigenvalue: float = 0.06,
) -> Simulation:
    """Draw Gaussian samples from a sparse network.

    Parameters
    ----------
    network : "hub", "power-law", "uniform", "ar2", a sequence of degrees, or a frame of edges, default "hub"
        Edges have ``source`` and ``target``. If they have a ``partial_correlation`` too, it is used as it stands.
    p : int, optional
        The number of variables: 500 by default for a named network. For edges, it adds isolated nodes.
    n : int, default 250
        The number of samples.
    seed : int or None, default 0
        One seed gives one network, whatever ``n`` is.
    min_eigenvalue : float, default 0.06
        The lower bound on the smallest eigenvalue of a randomly drawn concentration matrix. Modules of the hub and
        power-law networks are redrawn until they reach it, and a network of your own is weakened evenly.

    Returns
    -------
    Simulation

    References
    ----------
    Peng, Wang, Zhou and Zhu (2009), Partial correlation estimation by joint sparse regression models. JASA 104,
    735-746.

    Examples
    --------
    >>> import parcornet
    >>> drawn = parcornet.simulate("hub", p=100, n=60)
    >>> drawn.data.shape, drawn.hubs
    ((60, 100), ['g1', 'g2', 'g3'])
    """
    check_number("n", n, 1, integer=True)
    check_number("min_eigenvalue", min_eigenvalue, 0, 1, exclude_low=True)
    for name, value, minimum in (("p", p, 2), ("seed", seed, 0)):
        if value is not None:
            check_number(name, value, minimum, integer=True)
    limits.require_memory(
        (9.0 * n + 500) * (p or 500), f"Drawing {n:,} samples of {p or 500:,} variables", "Ask for fewer."
    )
    # Separate streams, so that one seed gives one network whatever n is.
    graph_rng, sample_rng = np.random.default_rng(seed).spawn(2)
    hubs: list[int] = []
    if isinstance(network, pd.DataFrame):
        names, matrix = _from_edges(network, p, min_eigenvalue, graph_rng)
    else:
        if isinstance(network, str):
            matrix = _draw_named_network(network, p or 500, min_eigenvalue, graph_rng)
            for start in range(0, p or 500, precision.MODULE_SIZE) if network == "hub" else ():
                hubs += range(start, start + graphs.count_hubs(min(precision.MODULE_SIZE, (p or 500) - start)))
        else:
            matrix = _from_degrees(np.asarray(network), p, min_eigenvalue, graph_rng)
        names = pd.Index([f"g{k}" for k in range(1, matrix.shape[0] + 1)])
    upper = triu(matrix, 1, format="csr").tocoo()
    edges = pd.DataFrame({"source": names[upper.row], "target": names[upper.col], "partial_correlation": -upper.data})
    samples = pd.Index([f"sample{k}" for k in range(1, n + 1)], name="sample")
    return Simulation(
        pd.DataFrame(sampling.draw_samples(matrix, n, sample_rng).T, samples, names, copy=False),
        edges,
        matrix,
        list(names[hubs]),
    )


def _draw_named_network(network: str, p: int, min_eigenvalue: float, rng: np.random.Generator) -> csr_array:
    check_choice("network", network, NETWORKS)
    if network in ("uniform", "ar2"):
        return precision.draw_uniform(p, rng) if network == "uniform" else precision.build_ar2(p)
    return precision.draw_modular(
        graphs.draw_hub_module if network == "hub" else graphs.draw_power_law_module, p, min_eigenvalue, rng
    )


def _with_drawn_values(endpoints: Any, p: int, min_eigenvalue: float, rng: np.random.Generator) -> csr_array:
    return precision.shrink_to_min_eigenvalue(
        precision.from_edges(endpoints, precision.draw_edge_values(endpoints, p, rng), p), min_eigenvalue
    )


def _from_degrees(degrees: np.ndarray, p: int | None, min_eigenvalue: float, rng: np.random.Generator) -> csr_array:
    if degrees.ndim != 1 or degrees.dtype.kind not in "iu" or len(degrees) < 2 or p not in (None, len(degrees)):
        raise InputError("A degree sequence needs one whole number for each of the p variables.")
    return _with_drawn_values(
        graphs.draw_configuration_model(degrees.astype(np.int64), rng), len(degrees), min_eigenvalue, rng
    )


def _from_edges(
    edges: pd.DataFrame, p: int | None, min_eigenvalue: float, rng: np.random.Generator
) -> tuple[pd.Index, csr_array]:
    endpoint_names = (
        edges.iloc[:, get_indices(edges.columns, ["source", "target"], "An edge list")].to_numpy(object).astype(str)
    )
    codes, linked = pd.factorize(endpoint_names.ravel())
    if (p := p or len(linked)) < max(len(linked), 2):
        raise InputError(
            f"The edges name {len(linked):,} variables, but p is {p:,}. It must be that many, and at least 2."
        )
    names, endpoints = (
        pd.Index([*linked, *(f"isolated{k}" for k in range(1, p - len(linked) + 1))]),
        codes.reshape(-1, 2),
    )
    column = next((name for name in ("partial_correlation", "value") if name in edges), None)
    if column is None:
        return names, _with_drawn_values(graphs.simplify_edges(endpoints, p), p, min_eigenvalue, rng)
    values = pd.to_numeric(edges[column], errors="coerce").to_numpy(float)
    is_invalid = (
        pd.DataFrame(np.sort(endpoints)).duplicated().to_numpy()
        | (endpoints[:, 0] == endpoints[:, 1])
        | ~(abs(values) < 1)
    )
    if is_invalid.any():
        raise InputError(
            "Each edge needs two different ends, one row, and a value between -1 and 1: "
            f"see {format_names(map(' - '.join, endpoint_names[is_invalid]))}."
        )
    matrix = precision.from_edges(endpoints, -values, p)
    if (smallest := precision.compute_min_eigenvalue(matrix)) <= 1e-8:
        raise InputError(
            f"No distribution has these partial correlations: their matrix has the eigenvalue {smallest:.3g}."
        )
    return names, matrix
