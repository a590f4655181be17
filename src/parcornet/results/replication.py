"""`Replication`: how a network holds in an independent table."""

from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, cast

import pandas as pd

from parcornet.core.record import Run
from parcornet.io.writers import directories, saved
from parcornet.report.replication import describe_edges, summarize_results, write_report
from parcornet.results.notebook import format_html_preview

KIND = "replication"
_REQUIRED_COLUMNS = {
    "edges": ["source", "target", "partial_correlation", "replication_partial_correlation", "p_value", "q_value"],
    "modules": ["number", "size", "z_score", "q_value", "central", "title"],
    "nodes": ["name", "label", "hub_rank", "replication_hub_rank"],
}
FILES = (*(f"{name}.csv" for name in _REQUIRED_COLUMNS), "report.html", saved.RECORD_NAME)


class ReplicationRun(Run, total=False):
    """The fields of ``Run`` describe the second table."""

    discovery: dict[str, Any]
    """The ``source``, ``n_samples`` and ``n_variables`` of the table that the network was fitted on."""
    node_key: str
    table_key: str
    """The columns by which nodes were matched to the second table's variables, each "name" or an annotation."""
    n_permutations: int
    module_statistic: Literal["correlation", "partial correlation"]
    """What ``density`` is the mean square of."""


@dataclass(eq=False, repr=False)
class Replication:
    """The result of ``assess_replication``. What could not be tested has NaN.

    Attributes
    ----------
    edges : pandas.DataFrame
        The network's ``source``, ``target`` and ``partial_correlation``. Then ``replication_partial_correlation``, with
        its 95% interval from ``replication_lower`` to ``replication_upper``, and the one-sided ``p_value`` and
        ``q_value`` for having the same sign.
    modules : pandas.DataFrame
        Each module's ``number`` and ``size``. ``density`` is the mean squared correlation of its ``n_tested`` members
        in the second table. ``z_score``, ``p_value`` and ``q_value`` compare that with random sets of the same size.
    nodes : pandas.DataFrame
        Each node's ``replication_name`` in the second table, and its ``hub_rank`` and ``replication_hub_rank`` among
        the tested nodes.
    run : dict
        The second table's description and preprocessing steps, the settings, the matching and notes.

    Examples
    --------
    >>> import parcornet
    >>> X = parcornet.simulate("hub", p=100, n=600).data
    >>> result = parcornet.assess_replication(parcornet.Space().fit(X[:300]).network_, X[300:])
    >>> result.hub_correlation > 0.3
    True
    """

    edges: pd.DataFrame
    modules: pd.DataFrame
    nodes: pd.DataFrame
    run: ReplicationRun

    @property
    def notes(self) -> list[str]:
        """The warnings about the second table."""
        return self.run.get("notes", [])

    @property
    def hub_correlation(self) -> float:
        """Spearman's correlation of the hub scores in the two tables. It is NaN if either has no variation."""
        ranks = self.nodes[["hub_rank", "replication_hub_rank"]]
        return float(ranks.corr().to_numpy()[0, 1])

    def save(self, folder: str | PathLike[str], *, report: bool = True) -> None:
        """Write edges.csv, modules.csv, nodes.csv, run.json and report.html atomically.

        Parameters
        ----------
        folder : path
            An earlier result in it is replaced, but never a file whose content parcornet did not write.
        report : bool, default True
            Whether to write report.html.
        """
        save_replication(self, Path(folder), report=report)

    def __repr__(self) -> str:
        return f"<Replication: {describe_edges(self).split('. ')[0].removesuffix('.')}>"

    def _repr_html_(self) -> str:
        return format_html_preview("Replication", [*summarize_results(self), *self.notes], self.edges)


def save_replication(result: Replication, directory: Path, *, report: bool) -> list[str]:
    """Write the result's files, and return their names."""
    frames = {name: getattr(result, name) for name in _REQUIRED_COLUMNS}
    outputs: dict[str, directories.Writer] = {"report.html": partial(write_report, result)} if report else {}
    return saved.write_result(directory, KIND, frames, outputs, dict(result.run))


def as_replication(record: directories.Record, frames: saved.Tables) -> Replication:
    for name, columns in _REQUIRED_COLUMNS.items():
        if missing_columns := [column for column in columns if column not in frames[name]]:
            raise ValueError(f"{name}.csv lacks {missing_columns[0]}")
    run = cast(ReplicationRun, {name: value for name, value in record.items() if name != "kind"})
    return Replication(frames["edges"], frames["modules"], frames["nodes"], run)
