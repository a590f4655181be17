"""`Network`: the result of a fit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from parcornet import progress
from parcornet.analysis.covariance import CovarianceModel
from parcornet.analysis.enrichment import compute_enrichment, iter_network_groups
from parcornet.analysis.gene_sets import GeneSetCollection, GeneSets, load_gene_sets, match_gene_column
from parcornet.analysis.hubs import select_prominent_hubs, select_top_hubs
from parcornet.analysis.module_table import build_module_table
from parcornet.analysis.power_law import PowerLaw, fit_power_law
from parcornet.analysis.sample_scores import score_table
from parcornet.core.names import get_indices, to_name_list
from parcornet.core.record import GeneSetRecord, Run
from parcornet.core.result_schema import (
    ASSOCIATION_DTYPES,
    ENRICHMENT_DTYPES,
    MODULE_LEVELS,
    create_empty_table,
    rename_reserved_columns,
)
from parcornet.core.symmetric import build_symmetric_matrix
from parcornet.core.variable_annotations import as_names, detect_label_column, merge_annotations, require_column
from parcornet.errors import InputError, check_choice, check_number, format_count, format_names
from parcornet.io.readers.metadata import read_annotations
from parcornet.io.writers import directories, exports, saved
from parcornet.io.writers.graphml import write_graphml
from parcornet.report.page import write_report
from parcornet.report.style import build_style
from parcornet.results.notebook import format_html_preview

T = TypeVar("T")


def _cache_while_saving(method: Callable[["Network"], T]) -> Callable[["Network"], T]:
    """Memoise ``method`` on the copy that ``save_network`` makes. Elsewhere, users may modify the tables in place."""

    @wraps(method)
    def get_value(network: "Network") -> T:
        if network._cache is None:
            return method(network)
        if method not in network._cache:
            network._cache[method] = method(network)
        return network._cache[method]

    return get_value


@dataclass(eq=False, repr=False)
class Network:
    """A named, signed network, with the record of its run.

    Attributes
    ----------
    edges : pandas.DataFrame
        ``source``, ``target``, ``partial_correlation``, the unshrunk ``refit_partial_correlation`` with its 95%
        interval from ``lower`` to ``upper``, ``p_value`` and ``q_value``, strongest first. With subsamples, also
        ``frequency``. The two estimates differ only if a penalty selected the edges. An untested pair has NaN.
    nodes : pandas.DataFrame
        ``name``, ``degree``, ``strength``, ``hub_score``, and ``hub_rank`` with its 90% prediction interval from
        ``rank_low`` to ``rank_high``. Where broad factors were shrunk, those three again with the suffix
        ``_with_factors``. Then the rank by degree, ``mean_rank`` and ``rank_sd``.
        Then ``module`` and ``submodule``, with their loadings ``module_membership`` and ``submodule_membership``,
        ``module_stability``, ``expected_influence``, ``predictability``,
        ``bridge_strength``, and the variables' annotations. The rows are in the order of the data; ``hubs`` sorts them.
    enrichment : pandas.DataFrame
        The gene sets of modules, factors and hubs. It has no rows before ``enrich``.
    associations : pandas.DataFrame
        The sample annotations that are associated with modules and factors, with effect sizes and q-values. A module
        is listed only if it explains more than random sets of its size.
    module_traits : pandas.DataFrame
        The same columns for every pair of a module and a sample annotation, significant or not.
    scores : pandas.DataFrame
        Each sample's score on each module and factor. It is empty without the estimator's ``sample_scores``.
    factors : pandas.DataFrame
        Loadings, with a row for each variable and a column for each broad factor. Each is the variable's correlation
        with the factor.
    centrality_differences : pandas.DataFrame
        With subsamples, a test for each pair of nodes of the difference in ``strength`` and in ``expected_influence``.
        Both then have 95% limits in ``nodes``, such as ``strength_low`` and ``strength_high``.
    case_dropping : pandas.DataFrame
        With subsamples, how those centralities correlate with the ones after dropping a fraction of the samples: the
        5th, 50th and 95th percentiles. ``run["centrality_stability"]`` has the CS coefficients.
    covariance_model : pandas.DataFrame
        For the graphical lasso, the means, scales and principal components that ``compute_covariance`` uses.
    run : dict
        The data's description, the preprocessing steps, the settings, the selected penalty, convergence and notes.
    path : pandas.DataFrame
        The penalties that were fitted, largest first, with their edge counts and scores.
    hub_path : pandas.DataFrame
        The degree ranks of the top hubs (columns) in the networks (rows) that ``mean_rank`` averages. Those are
        indexed by the fraction of the edges kept, or by the penalty if that selected the edges.

    Examples
    --------
    >>> import parcornet
    >>> simulation = parcornet.simulate("hub", p=100, n=250)
    >>> network = parcornet.Space().fit(simulation.data).network_
    >>> network.hubs(1)["name"].item() in simulation.hubs
    True
    >>> list(network.edges)[:3]
    ['source', 'target', 'partial_correlation']
    """

    edges: pd.DataFrame
    nodes: pd.DataFrame
    run: Run
    path: pd.DataFrame = field(default_factory=pd.DataFrame)
    hub_path: pd.DataFrame = field(default_factory=pd.DataFrame)
    factors: pd.DataFrame = field(default_factory=pd.DataFrame)
    enrichment: pd.DataFrame = field(default_factory=lambda: create_empty_table(ENRICHMENT_DTYPES))
    associations: pd.DataFrame = field(default_factory=lambda: create_empty_table(ASSOCIATION_DTYPES))
    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    centrality_differences: pd.DataFrame = field(default_factory=pd.DataFrame)
    case_dropping: pd.DataFrame = field(default_factory=pd.DataFrame)
    covariance_model: pd.DataFrame = field(default_factory=pd.DataFrame)
    module_traits: pd.DataFrame = field(default_factory=lambda: create_empty_table(ASSOCIATION_DTYPES))
    _cache: dict[Callable[..., Any], Any] | None = field(default=None, init=False)

    @property
    def notes(self) -> list[str]:
        """The warnings about the data and the fit."""
        return self.run.get("notes", [])

    @property
    @_cache_while_saving
    def names(self) -> pd.Index:
        """The node names, in the order of the data."""
        return pd.Index(self.nodes["name"])

    @property
    def labels(self) -> pd.Index:
        """Each node's display name: its label, or else its name. A duplicate label has the name appended."""
        if (column := self.run.get("display", {}).get("label")) not in self.nodes:
            return self.names
        names = self.nodes["name"].astype("string")
        labels = as_names(self.nodes[column]).fillna(names)
        is_ambiguous = labels.duplicated(keep=False) & (labels != names)
        return pd.Index(labels.mask(is_ambiguous, labels + " (" + names + ")").tolist(), name="name")

    @property
    @_cache_while_saving
    def modules(self) -> pd.DataFrame:
        """A row for each module and submodule: its size, central members, annotations, gene set and stability."""
        values = self.edges["partial_correlation"].to_numpy()
        return build_module_table(self.nodes, self.labels, self.ends(), values, self.associations, self.enrichment)

    @_cache_while_saving
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The row indices in ``nodes`` of each edge's source and target."""
        names = self.names
        return names.get_indexer(self.edges["source"]), names.get_indexer(self.edges["target"])

    def hubs(self, k: int = 10) -> pd.DataFrame:
        """The ``k`` nodes with the highest ``hub_score``. ``standing_out`` says which would be found again.

        Parameters
        ----------
        k : int, default 10

        Returns
        -------
        pandas.DataFrame
            Rows of ``nodes``, by ``hub_rank``. It is empty if the network has no edges.

        Examples
        --------
        >>> from parcornet import Space, simulate
        >>> network = Space().fit(simulate("hub", p=100, n=400, seed=0).data).network_
        >>> sorted(network.hubs(3)["name"])
        ['g1', 'g2', 'g3']
        """
        check_number("k", k, 0, integer=True)
        return select_top_hubs(self.nodes, k).reset_index(drop=True)

    def standing_out(self) -> pd.DataFrame:
        """The hubs that a new study of the same size would find again, top hub first.

        Each has ``rank_high`` within the top 5% of the nodes, and at least one edge more than the mean. None is
        returned unless some degree is significantly higher than in a random graph.

        Returns
        -------
        pandas.DataFrame
            Rows of ``nodes``. It is empty if the network has no hubs.

        Examples
        --------
        >>> from parcornet import Space, simulate
        >>> chain = simulate("ar2", p=50, n=300, seed=0)
        >>> Space().fit(chain.data).network_.standing_out().empty
        True
        """
        return select_prominent_hubs(self.nodes)

    def power_law(self) -> PowerLaw | None:
        """A power law fitted to the degrees.

        Returns
        -------
        PowerLaw or None
            None if under 10 nodes have an edge, or if those have under 3 distinct degrees.

        References
        ----------
        Clauset, Shalizi and Newman (2009). Power-law distributions in empirical data. SIAM Review 51, 661-703.

        Examples
        --------
        >>> from parcornet import Space, simulate
        >>> network = Space().fit(simulate("hub", p=100, n=400, seed=0).data).network_
        >>> 1.5 < network.power_law().exponent < 4
        True
        """
        return fit_power_law(self.nodes["degree"].to_numpy())

    def around(self, names: str | Iterable[str], steps: int = 1) -> Self:
        """The subgraph induced by ``names`` and the nodes within ``steps`` edges of them.

        The nodes keep the degrees and ranks that they have in the whole network.

        Parameters
        ----------
        names : a name or label, or several
        steps : int, default 1

        Returns
        -------
        Network

        Examples
        --------
        >>> from parcornet import Space, simulate
        >>> network = Space().fit(simulate("hub", p=100, n=400, seed=0).data).network_
        >>> len(network.around(["g1", "g2"], steps=0).nodes)
        2
        """
        check_number("steps", steps, 0, integer=True)
        aliases = dict(zip(self.labels, self.names, strict=True)) | dict(zip(self.names, self.names, strict=True))
        centres = get_indices(self.names, [aliases.get(name, name) for name in to_name_list(names)], "The selection")
        is_selected = np.zeros(len(self.names), bool)
        is_selected[centres] = True
        i, j = self.ends()
        for _ in range(steps):
            is_incident = is_selected[i] | is_selected[j]
            is_selected[i[is_incident]] = is_selected[j[is_incident]] = True
        note = (
            f"This is the part of a larger network within {format_count(steps, 'step')} "
            f"of {format_names(self.labels[centres])}."
        )
        edges, nodes = self.edges[is_selected[i] & is_selected[j]], self.nodes[is_selected]
        run: Run = {**self.run, "notes": [*self.notes, note]}
        run.pop("evidence", None)  # Its counts describe the whole network.
        return replace(
            self,
            edges=edges.reset_index(drop=True),
            nodes=nodes.reset_index(drop=True),
            run=run,
            factors=self.factors[self.factors.index.isin(nodes["name"])],
            covariance_model=pd.DataFrame(),
        )

    def annotate(self, annotations: Any = None, *, label: str | None = None, colour: str | None = None) -> "Network":
        """A copy with more columns in ``nodes``, or with another label or colour.

        Parameters
        ----------
        annotations : path, pandas.DataFrame or Series, optional
            A row for each variable, joined on whichever column or index holds their names. Rows may be missing.
        label : name, optional
            The column of ``nodes`` that has the labels. By default it is one named like ``gene_name`` or ``symbol``.
        colour : name, optional
            The column that colours the nodes, instead of their modules.

        Returns
        -------
        Network

        Examples
        --------
        >>> import pandas as pd, parcornet
        >>> network = parcornet.Space().fit(parcornet.simulate("ar2", p=20).data).network_
        >>> network.annotate(pd.Series({"g1": "TP53"}, name="symbol")).labels[:2].tolist()
        ['TP53', 'g2']
        """
        nodes, display = self.nodes, dict(self.run.get("display", {}))
        table = pd.DataFrame(read_annotations(annotations) if isinstance(annotations, str | PathLike) else annotations)
        if table.shape[1]:
            table = rename_reserved_columns(merge_annotations(pd.DataFrame(index=self.names), table))
            nodes = nodes.assign(**{str(name): column.array for name, column in table.items()})
            label = label or display.get("label") or detect_label_column(table)
        for role, column in (("label", label), ("colour", colour)):
            if column is not None:
                require_column(nodes, column, f"The {role}")
                display[role] = column
        network = replace(self, nodes=nodes, run={**self.run, "display": display})
        if "label" in display:
            labels, (i, j) = network.labels, network.ends()
            network.edges = network.edges.assign(source_label=labels[i], target_label=labels[j])
        return network

    def with_style(self, *, layout: Any = None, edge_colours: Any = None, seed: int = 0) -> "Network":
        """A copy whose page and plots use this layout and these edge colours. They are saved with it.

        Parameters
        ----------
        layout : "force", "circle", "modules", coordinates, or a list of networks, optional
            Coordinates are a frame or a dict by node name, or an array in the order of ``nodes``. A list gives the
            force-directed layout of the networks' mean, which is the same for each of them.
        edge_colours : two Matplotlib colours, optional
            Those of positive and of negative edges.
        seed : int, default 0
            The random seed of the layout of a list.

        Returns
        -------
        Network

        Examples
        --------
        >>> import parcornet
        >>> network = parcornet.Space().fit(parcornet.simulate("ar2", p=20).data).network_
        >>> network.with_style(layout="circle", edge_colours=("green", "red")).run["style"]
        {'layout': 'circle', 'edge_colours': ['#008000', '#ff0000']}
        """
        style = self.run.get("style", {}) | build_style(self.names, layout, edge_colours, seed)
        return replace(self, run={**self.run, "style": style} if style else self.run)

    def enrich(self, gene_sets: GeneSets | GeneSetCollection) -> "Network":
        """A copy whose ``enrichment`` lists the gene sets of each module, broad factor and hub's neighbourhood.

        Each is tested by Fisher's exact test against the genes that were fitted, and listed if its q-value is at most
        0.05. Genes are matched, ignoring case, in the column of ``nodes`` that holds the most of them.

        Parameters
        ----------
        gene_sets : path or dict
            A GMT file, or each set's genes by its name.

        Returns
        -------
        Network

        Examples
        --------
        >>> import parcornet
        >>> network = parcornet.Space().fit(parcornet.simulate("ar2", p=100, n=400).data).network_
        >>> enriched = network.enrich({"first twenty": [f"g{k}" for k in range(1, 21)]})
        >>> set(enriched.modules["title"]) == {"first twenty", ""}
        True
        """
        collection = load_gene_sets(gene_sets)
        if len(self.nodes) < self.run.get("data", {}).get("n_variables", 0):
            raise InputError(
                "Gene sets are tested against all the fitted variables. Test the whole network, not a part."
            )
        nodes = self.nodes.reset_index(drop=True)
        fitted_nodes = nodes[nodes["fitted"]] if "fitted" in nodes else nodes
        column, genes, match_count = match_gene_column(fitted_nodes, collection)
        record = GeneSetRecord(
            source=collection.source, n_sets=len(collection.names), matched_by=column, n_matched=match_count
        )
        groups = iter_network_groups(nodes, self.factors, self.to_sparse()[0])
        enrichment = compute_enrichment(groups, len(nodes), genes, collection)
        return replace(self, enrichment=enrichment, run={**self.run, "gene_sets": record})

    def compute_module_scores(
        self,
        X: Any,
        *,
        reference: Any = None,
        covariates: Any = None,
        level: str = "module",
        match_by: str | None = None,
    ) -> pd.DataFrame:
        """Score any samples on the modules, with the loadings in ``nodes``.

        ``X`` is normalised by itself, so it may be from another platform, and may lack some variables.

        Parameters
        ----------
        X : data frame, array, sparse matrix or AnnData
            Samples in rows.
        reference : as ``X``, optional
            Samples from the same platform, such as those that were fitted. Scores are then relative to these instead
            of to ``X``, which may be a single sample.
        covariates : as for ``fit``, optional
        level : {"module", "submodule"}, default "module"
        match_by : name, optional
            The annotation of the nodes or of the variables of ``X`` by which to match them. By default, the names or
            the annotations that match the most.

        Returns
        -------
        pandas.DataFrame
            Samples by ``module_1``, ``module_2`` and so on, with mean 0 and variance 1. A module with no member in
            ``X`` has NaN, and so has a sample that preprocessing drops.

        Examples
        --------
        >>> import parcornet
        >>> X = parcornet.simulate("hub", p=100, n=300).data
        >>> network = parcornet.Space().fit(X[:250]).network_
        >>> network.compute_module_scores(X[250:])["module_1"].shape
        (50,)
        """
        check_choice("level", level, MODULE_LEVELS)
        if f"{level}_membership" not in self.nodes:
            raise InputError(
                "This network has no module loadings: it is from a path, a comparison or an earlier release. "
                "Fit it again."
            )
        return score_table(self.nodes, self.run, X, level, reference, covariates, match_by)

    def to_sparse(self, column: str = "partial_correlation") -> tuple[csr_array, pd.Index]:
        """A column of ``edges`` as a symmetric sparse matrix.

        Parameters
        ----------
        column : str, default "partial_correlation"

        Returns
        -------
        matrix : scipy.sparse.csr_array
        names : pandas.Index
            The node of each row and column.

        Examples
        --------
        >>> from parcornet import Space, simulate
        >>> network = Space().fit(simulate("hub", p=100, n=400, seed=0).data).network_
        >>> matrix, names = network.to_sparse("q_value")
        >>> matrix.shape, names[0]
        ((100, 100), 'g1')
        """
        return build_symmetric_matrix(*self.ends(), self.edges[column].to_numpy(), len(self.names)), self.names

    def compute_covariance(self) -> pd.DataFrame:
        """The ``covariance_`` of the ``GraphicalLasso`` that made this network, also after ``load``.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> from parcornet import GraphicalLasso, simulate
        >>> GraphicalLasso().fit(simulate("ar2", p=20).data).network_.compute_covariance().shape
        (20, 20)
        """
        return pd.DataFrame(self._build_covariance_model().matrix, self.names, self.names)

    def compute_mahalanobis(self, X: Any) -> np.ndarray:
        """Each sample's squared Mahalanobis distance, as ``GraphicalLasso.mahalanobis`` gives it, also after ``load``.

        Parameters
        ----------
        X : data frame, array, sparse matrix or AnnData

        Returns
        -------
        array
        """
        return self._build_covariance_model().compute_mahalanobis(X)

    def _build_covariance_model(self) -> CovarianceModel:
        if self.covariance_model.empty:
            raise InputError("Only a whole network from GraphicalLasso, or --method glasso, has a covariance matrix.")
        return CovarianceModel(self.to_sparse()[0], self.covariance_model.loc[self.names], self.run)

    def to_networkx(self) -> Any:
        """A ``networkx.Graph`` with every column of ``nodes`` and ``edges`` as attributes.

        Returns
        -------
        networkx.Graph
        """
        return exports.to_networkx(self)

    def to_anndata(self, adata: Any, key: str = "partial_correlation") -> None:
        """Store the matrix in ``adata.varp[key]`` and the nodes' columns in ``adata.var``, matched by name.

        The other numeric edge columns go to ``varp`` too, such as ``{key}_q_value``. The loadings go to ``varm``,
        any stored scores to ``obsm``, and the settings (``params``), the JSON record and the module tables to
        ``uns[key]``. Every sample's module scores go to ``obs``, as ``module_1`` and so on.

        Parameters
        ----------
        adata : AnnData
            Modified in place. It must have every node among its variables.
        key : str, default "partial_correlation"
            Also the prefix of the new columns. In ``obs`` the default is left out.
        """
        exports.to_anndata(self, adata, key)

    def save(self, folder: str | PathLike[str], *, report: bool = True) -> None:
        """Write edges.csv, nodes.csv, run.json, network.graphml and report.html atomically.

        Parameters
        ----------
        folder : path
            An earlier result in it is replaced, but never a file whose content parcornet did not write.
        report : bool, default True
            Whether to write report.html.
        """
        save_network(self, Path(folder), report=report)

    def __repr__(self) -> str:
        hubs = ", ".join(self.labels[self.names.get_indexer(self.standing_out()["name"].head(5))])
        size = f"{format_count(len(self.nodes), 'node')}, {format_count(len(self.edges), 'edge')}"
        return f"<Network of {size}{f'; top hubs: {hubs}' if hubs else ''}>"

    def _repr_html_(self) -> str:
        return format_html_preview(repr(self)[1:-1], self.notes, self.edges)


def save_network(network: Network, directory: Path, *, report: bool) -> list[str]:
    """Write the network's files, and return their names."""
    network = replace(network)
    network._cache = {}  # Several writers need the same derived values, which are slow to compute for a large network.
    writers: dict[str, directories.Writer] = {"network.graphml": partial(write_graphml, network)}
    if report:
        writers["report.html"] = partial(write_report, network)
    with progress.track_stage("writing"):
        return saved.write_network(network, directory, writers)
