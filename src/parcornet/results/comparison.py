"""`Comparison`: the result of comparing the networks of groups."""

from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parcornet import progress
from parcornet.analysis.enrichment import NodeGroups, build_change_groups, compute_enrichment
from parcornet.analysis.gene_sets import GeneSetCollection, GeneSets, build_indicator_matrix, load_gene_sets
from parcornet.core.names import get_indices
from parcornet.core.record import ComparisonRun, Run
from parcornet.core.result_schema import (
    CHANGE_TYPES,
    ENRICHMENT_DTYPES,
    RESERVED_NODE_COLUMNS,
    create_empty_table,
    rename_reserved_columns,
)
from parcornet.core.variable_annotations import as_names
from parcornet.errors import InputError, check_number, format_count
from parcornet.io.writers import directories, saved_comparison
from parcornet.io.writers.graphml import write_graphml
from parcornet.report import comparison_page
from parcornet.results.network import Network
from parcornet.results.notebook import format_html_preview

_MODULE_DTYPES = {"number": int, "size": int, "q_value": float, "change": str}  # For a result with no module tests.


@dataclass(eq=False, repr=False)
class Comparison:
    """The differences between the networks of two or more groups.

    Attributes
    ----------
    edges : pandas.DataFrame
        The pairs that differ, by q-value: ``source``, ``target``, a partial correlation under each group's name,
        ``q_value``, ``change``, ``group``, ``relative_to``, ``difference``, each group's 95% interval as
        ``NAME_lower`` and ``NAME_upper``, and its value in ``networks`` as ``NAME_edge``. ``change`` (gained, lost,
        stronger, weaker or reversed) happens in ``group``, and ``difference`` is ``group`` minus ``relative_to``.
    nodes : pandas.DataFrame
        Every variable, most rewired first: ``name``, ``score``, ``q_value``, ``n_changed``, the count of each kind of
        change, its ``module``, ``untested_reason``, and its degree in each group as ``NAME_degree``.
    pairs : pandas.DataFrame
        As ``edges``, for every pair that differs or is an edge in some group. ``change`` is empty unless it is
        significant. A pair that could not be compared has no ``q_value``, and an ``untested_reason``.
    modules : pandas.DataFrame
        The modules of the pooled samples, by ``q_value`` for "no link within this module differs": ``number``,
        ``size``, ``change`` (stronger, weaker or rewired), ``group``, ``relative_to``, ``n_edges``, ``n_changed``,
        ``NAME_strength``, the ``central`` members, and after ``enrich`` the top gene set as ``title``.
    networks : dict
        Each group's ``Network``, by its name. Its estimates and p-values come from that group's samples alone.
    enrichment : pandas.DataFrame
        After ``enrich``, the gene sets of the rewired nodes and of each kind of change. As ``Network.enrichment``.
    run : dict
        The data's description, the preprocessing steps, the settings, the groups and the notes.

    Examples
    --------
    >>> import parcornet
    >>> X = parcornet.simulate("ar2", p=20, n=800).data
    >>> result = parcornet.compare(X, ["a", "b"] * 400)
    >>> len(result.edges), list(result.networks)
    (0, ['a', 'b'])
    >>> result.pair("g1", "g2").shape
    (2, 3)
    """

    edges: pd.DataFrame
    nodes: pd.DataFrame
    run: ComparisonRun
    pairs: pd.DataFrame
    networks: dict[str, Network]
    enrichment: pd.DataFrame = field(default_factory=lambda: create_empty_table(ENRICHMENT_DTYPES))
    modules: pd.DataFrame = field(default_factory=lambda: create_empty_table(_MODULE_DTYPES))

    @property
    def p_value(self) -> float:
        """The p-value of the null hypothesis that all groups have the same network."""
        return self.run["p_value"]

    @property
    def strength(self) -> pd.Series:
        """Each group's global strength: the sum of its partial correlations, signed as in the pooled network."""
        return pd.Series(self.run["strength"]["by_group"] if "strength" in self.run else {}, dtype=float)

    @property
    def strength_p_value(self) -> float:
        """The p-value of the null hypothesis that all groups have the same global strength."""
        return self.run["strength"]["p_value"] if "strength" in self.run else np.nan

    @property
    def groups(self) -> list[str]:
        """The group names, the reference first."""
        return [group["name"] for group in self.run["groups"]]

    @property
    def notes(self) -> list[str]:
        """The warnings about the data and the tests."""
        return self.run.get("notes", [])

    @property
    def labels(self) -> pd.Series:
        """Each variable's display name, indexed by its name."""
        reference = self._reference_network
        return pd.Series(reference.labels, reference.names)

    @property
    def colour_by(self) -> pd.Series | None:
        """The annotation that colours the nodes, indexed by their names, or None if none is set."""
        reference = self._reference_network
        column = reference.run.get("display", {}).get("colour")
        return None if column is None else reference.nodes[column].set_axis(reference.names)

    @property
    def estimate_columns(self) -> list[str]:
        """The column names of each group's partial correlation, and of its lower and upper confidence limits."""
        return [f"{group['column']}{suffix}" for group in self.run["groups"] for suffix in ("", "_lower", "_upper")]

    @property
    def _reference_network(self) -> Network:
        """All groups' networks have the same nodes, annotations and display settings as this one."""
        return self.networks[self.groups[0]]

    def as_network(self, pairs: pd.DataFrame | None = None) -> Network:
        """The union of the groups' edges as one graph, for drawing and export.

        Parameters
        ----------
        pairs : pandas.DataFrame, optional
            Rows of ``pairs``; by default all.

        Returns
        -------
        Network
            Its ``partial_correlation`` is that of the group where its magnitude is largest.
        """
        pairs = self.pairs if pairs is None else pairs
        values = pairs[self.estimate_columns[::3]].fillna(0).to_numpy(float)
        strongest = values[np.arange(len(values)), abs(values).argmax(axis=1)]
        degree = pd.concat([pairs["source"], pairs["target"]]).value_counts().reindex(self.nodes["name"], fill_value=0)
        nodes = self.nodes.assign(degree=degree.to_numpy(), label=self.labels[self.nodes["name"]].array)
        run: Run = self.run.copy()
        run["display"] = {"label": "label"}
        return Network(pairs.assign(partial_correlation=strongest), nodes, run)

    def rewired(self, k: int = 10) -> pd.DataFrame:
        """The most rewired nodes.

        Parameters
        ----------
        k : int, default 10
            The maximum number of rows.

        Returns
        -------
        pandas.DataFrame
            The rows of ``nodes`` whose q-value is at most the comparison's false discovery rate.
        """
        check_number("k", k, 0, integer=True)
        return self.nodes[self.nodes["q_value"] <= self.run["fdr"]].head(k)

    def pair(self, source: str, target: str) -> pd.DataFrame:
        """One pair's estimates in each group.

        Parameters
        ----------
        source, target : str
            The two variables, in either order. They must have an edge in some group.

        Returns
        -------
        pandas.DataFrame
            For each group, ``partial_correlation`` and its 95% interval from ``lower`` to ``upper``.
        """
        endpoints = [str(source), str(target)]
        get_indices(pd.Index(self.nodes["name"]), endpoints, "The pair")  # Raises if a name is unknown.
        rows = self.pairs[self.pairs["source"].isin(endpoints) & self.pairs["target"].isin(endpoints)]
        if rows.empty:
            raise InputError(f"{source!r} and {target!r} are linked in no group.")
        values = rows[self.estimate_columns].to_numpy(float).reshape(-1, 3)
        return pd.DataFrame(values, pd.Index(self.groups, name="group"), ["partial_correlation", "lower", "upper"])

    def annotate(self, annotations: Any = None, *, label: str | None = None, colour: str | None = None) -> "Comparison":
        """A copy with more columns in ``nodes``, and in those of the groups' networks, or with another label or colour.

        Parameters
        ----------
        annotations : path, pandas.DataFrame or Series, optional
            A row for each variable, joined on whichever column or index holds their names. Rows may be missing.
        label : name, optional
            The annotation that has the labels. By default it is one named like ``gene_name`` or ``symbol``.
        colour : name, optional
            The annotation to colour nodes by. By default, colour shows which are rewired.

        Returns
        -------
        Comparison
        """
        networks = {
            name: network.annotate(annotations, label=label, colour=colour) for name, network in self.networks.items()
        }
        reference = networks[self.groups[0]]
        degree_columns = (f"{group['column']}_degree" for group in self.run["groups"])
        # Older results lack these two, and may have an annotation under either name.
        recent_columns = ("module", "untested_reason") * ("strength" in self.run)
        reserved_columns = ["name", "score", "q_value", "n_changed", *CHANGE_TYPES, *recent_columns, *degree_columns]
        # The step "duplicates" writes fitted_as, which holds for one group only.
        table = reference.nodes.set_index("name").drop(columns=[*RESERVED_NODE_COLUMNS, "fitted_as"], errors="ignore")
        nodes = self.nodes[reserved_columns].join(rename_reserved_columns(table, reserved_columns), on="name")
        result = replace(self, nodes=nodes, networks=networks)
        if len(self.modules):
            result.modules = self.modules.assign(central=result._list_central_members())
        if "label" in reference.run["display"]:
            labels = result.labels
            result.edges, result.pairs = (
                pairs.assign(source_label=labels[pairs["source"]].array, target_label=labels[pairs["target"]].array)
                for pairs in (self.edges, self.pairs)
            )
        return result

    def _list_central_members(self) -> list[str]:
        """Return, for each row of ``modules``, the labels of the members with the strongest edges within it."""
        modules = self.as_network().modules.set_index("number")
        return modules.loc[self.modules["number"], "central"].tolist()

    def enrich(self, gene_sets: GeneSets | GeneSetCollection) -> "Comparison":
        """A copy whose ``enrichment`` lists the gene sets of the rewired nodes, and of the endpoints of each change.

        The background is the genes that have an edge in some group. Each module gets its top gene set as its
        ``title``, and each group's network is enriched too.

        Parameters
        ----------
        gene_sets : path or dict
            A GMT file, or each set's genes by its name.

        Returns
        -------
        Comparison

        Examples
        --------
        >>> import parcornet
        >>> X = parcornet.simulate("ar2", p=100, n=800).data
        >>> X.iloc[400:, :8:2] *= -1
        >>> result = parcornet.compare(X, ["a"] * 400 + ["b"] * 400)
        >>> result.enrich({"first ten": [f"g{k}" for k in range(1, 11)]}).enrichment["of"].tolist()
        ['rewired', 'reversed in b']
        """
        collection = load_gene_sets(gene_sets)
        networks = {name: network.enrich(collection) for name, network in self.networks.items()}
        reference, run = networks[self.groups[0]], self.run.copy()
        run["gene_sets"] = record = reference.run["gene_sets"]
        # Only a connected variable can be rewired. Against all variables, every co-expressed set would be enriched.
        is_connected = reference.names.isin(self.pairs[["source", "target"]].to_numpy().ravel())
        all_genes = as_names(reference.nodes[record["matched_by"]].reset_index(drop=True)).str.upper()
        genes, p = all_genes[is_connected], len(reference.nodes)
        groups = build_change_groups(reference.names, self.rewired(p)["name"], self.edges)
        enrichment, modules = compute_enrichment([groups], p, genes, collection), self.modules
        if len(modules):
            numbers = self.nodes.set_index("name")["module"][reference.names].to_numpy()
            members = build_indicator_matrix(numbers, np.arange(p), (numbers.max() + 1, p))[modules["number"]]
            family = NodeGroups("module", modules["number"].astype(str).tolist(), members)
            top_sets = compute_enrichment([family], p, all_genes[numbers > 0], collection).drop_duplicates("of")
            titles = top_sets.set_index("of")["gene_set"].reindex(family.names, fill_value="")
            modules = modules.assign(title=titles.to_numpy(object))
        return replace(self, networks=networks, run=run, enrichment=enrichment, modules=modules)

    def save(self, folder: str | PathLike[str], *, report: bool = True) -> None:
        """Write the tables as CSV, run.json, network.graphml and report.html atomically.

        Parameters
        ----------
        folder : path
            It is created if necessary. Only an earlier result is ever replaced.
        report : bool, default True
            Whether to write report.html.
        """
        save_comparison(self, Path(folder), report=report)

    def __repr__(self) -> str:
        differences = f"{format_count(len(self.edges), 'pair')} differ{'s' * (len(self.edges) == 1)}"
        return f"<Comparison of {', '.join(self.groups)}: {differences}, p = {self.p_value:.2g}>"

    def _repr_html_(self) -> str:
        return format_html_preview(repr(self)[1:-1], self.notes, self.edges)


def save_comparison(comparison: Comparison, directory: Path, *, report: bool) -> list[str]:
    """Write the comparison's files, and return their names."""
    writers: dict[str, directories.Writer] = {"network.graphml": partial(write_graphml, comparison.as_network())}
    if report:
        writers["report.html"] = partial(comparison_page.write_report, comparison)
    with progress.track_stage("writing"):
        return saved_comparison.write_comparison(comparison, directory, writers)
