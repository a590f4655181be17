"""The networks at a series of penalties."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
import pandas as pd

from parcornet.core.nodes import NodeMapping
from parcornet.core.pairs import count_degrees
from parcornet.core.record import Run
from parcornet.estimators.stages import get_partial_correlations
from parcornet.results.network import Network
from parcornet.results.tables import build_edge_table, build_node_table
from parcornet.selection.path import PathFitter
from parcornet.solvers.base import Fit

_SELECTION_SETTINGS = {"alpha": None, "n_edges": None, "criterion": None, "fdr": None, "n_subsamples": 0}


class Path(Sequence[Network]):
    """The networks at a series of penalties, largest first. Each equals the single fit at its penalty.

    ``path[k]`` is a ``Network`` with its edges and degrees, and ``path.table`` has one row for each. An estimator's
    ``path`` method makes one.

    Parameters
    ----------
    fitter, fits, nodes, gamma, run
        Supplied by the estimator.

    Attributes
    ----------
    alphas : array
        The penalties.
    names : pandas.Index
        Of the variables.

    Examples
    --------
    >>> from parcornet import Space, simulate
    >>> path = Space().path(simulate("hub", p=100, n=200, seed=0).data, 5)
    >>> len(path), len(path[0].edges), path.degrees().shape
    (5, 0, (5, 100))
    """

    def __init__(self, fitter: PathFitter, fits: list[Fit], nodes: NodeMapping, gamma: float, run: Run) -> None:
        self.alphas = np.array([fit.alpha for fit in fits])
        self.names = nodes.names
        # Each network is the plain fit at its penalty, whatever the estimator's own selection settings are.
        changed = [name for name in run["changed_settings"] if name not in _SELECTION_SETTINGS]
        self._run: Run = {
            **run,
            "settings": run["settings"] | _SELECTION_SETTINGS,
            "changed_settings": ["alpha", *changed],
        }
        self._edges = [nodes.expand_pairs(get_partial_correlations(fit)) for fit in fits]
        self._regulators = nodes.regulators
        self._fitter, self._fits, self._gamma = fitter, fits, gamma

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each penalty: its edges, highest degree, edges expected by chance, BIC, EBIC and optimality measure."""
        return self._fitter.build_table(self._gamma, self._fits)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the computed table, and never the samples."""
        return {**vars(self), "table": self.table, "_fitter": None, "_fits": None}

    def __len__(self) -> int:
        return len(self._edges)

    @overload
    def __getitem__(self, index: int) -> Network: ...
    @overload
    def __getitem__(self, index: slice) -> list[Network]: ...
    def __getitem__(self, index: int | slice) -> Network | list[Network]:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        edges, alpha = self._edges[index], float(self.alphas[index])
        run: Run = {**self._run, "alpha": alpha, "settings": {**self._run["settings"], "alpha": alpha}}
        table = build_edge_table(self.names, edges, {}, self._regulators)
        return Network(table, build_node_table(self.names, edges, {}), run, self.table)

    def degrees(self) -> pd.DataFrame:
        """Each variable's degree (columns) at each penalty (rows)."""
        counts = [count_degrees(edges.keys, len(self.names)) for edges in self._edges]
        return pd.DataFrame(np.array(counts), pd.Index(self.alphas, name="alpha"), self.names)

    def ranks(self) -> pd.DataFrame:
        """Each variable's degree rank (columns) at each penalty (rows). Rank 1 has the most edges."""
        return self.degrees().rank(axis=1, ascending=False)

    def __repr__(self) -> str:
        return f"Path of {len(self)} networks\n{self.table}"
