"""The record of a run. It is JSON-serialisable, and every description of a run is generated from it."""

from typing import Any, Literal, TypedDict

DEFAULT_FDR = 0.05


class Step(TypedDict):
    """One reading or preprocessing operation."""

    name: str
    text: str
    """The operation and its reason, for display. Code reads ``details`` instead."""
    caution: bool
    """Whether ``text`` is also a note of the run, and is raised as a ``DataWarning``."""
    details: dict[str, Any]
    """Typed values. Names of samples are under ``samples``, which pages omit."""


class Source(TypedDict, total=False):
    """The file that the values were read from. It is empty if there is none, or if the values were modified."""

    source: str
    sha256: str
    variables_in: Literal["rows", "columns"]
    layout: str
    """A description of ``variables_in``, with the reason."""
    read_with: dict[str, Any]
    """The other arguments of ``read_table`` that determined which values were read."""


class DataRecord(Source, total=False):
    n_samples: int
    n_variables: int
    degrees_of_freedom: int
    """The effective sample size after preprocessing, minus 1."""
    covariance: bool
    """Present if the input was a covariance matrix instead of samples."""
    annotations: list[str]
    """The columns of ``nodes`` that came with the data. They may hold a sample that the reader set aside."""


class Convergence(TypedDict):
    converged: bool
    measure: str
    tol: float
    value: float
    sweeps: int


class EdgeTestRecord(TypedDict):
    """How pairs were tested and selected. Older results, which used another method, have none."""

    fdr: float | None
    """The false discovery rate that selected the edges, or None if the penalty did."""
    exact_weight: float
    """1 if pairs were conditioned on all other variables, 0 if on neighbours, or the weight of the former."""


class Evidence(TypedDict):
    """Summary statistics of the edge tests."""

    chosen_by: Literal["penalty", "tests"]
    expected_false: float
    """The expected number of false edges in the network."""
    n_trusted: int
    """The number of pairs with a q-value of at most 0.05, whether or not they are edges."""
    n_fitted: int
    """The number of edges of the penalised fit."""


class GeneSetRecord(TypedDict):
    """The gene sets of an enrichment analysis."""

    source: str
    """The file name, or "" if the sets were given as a mapping."""
    n_sets: int
    matched_by: str
    """The column of ``nodes`` that holds the gene identifiers."""
    n_matched: int


class Run(TypedDict, total=False):
    method: str
    data: DataRecord
    steps: list[Step]
    """In order of execution."""
    settings: dict[str, Any]
    changed_settings: list[str]
    notes: list[str]
    alpha: float
    alpha_reason: str
    convergence: Convergence
    edge_tests: EdgeTestRecord
    evidence: Evidence
    centrality_stability: dict[str, float]
    """The CS coefficient of each centrality."""
    details: dict[str, int]
    """Counts that are specific to the estimator."""
    display: dict[str, str]
    """The columns of ``nodes`` that give the ``label`` and the ``colour``, where they are set."""
    style: dict[str, Any]
    """The ``layout``, as a name or as [x, y] by node, and the two ``edge_colours``, where they are set."""
    gene_sets: GeneSetRecord
    command: str
    package_version: str


class GroupRecord(TypedDict):
    name: str
    column: str
    """The column of the group's partial correlations. It equals ``name`` unless that collides with another column."""
    n_samples: int


class StrengthRecord(TypedDict):
    """The test of global strength. Older results have none."""

    n_edges: int
    """The number of pooled edges that the sums run over."""
    by_group: dict[str, float]
    p_value: float


class ComparisonRun(Run, total=False):
    groups: list[GroupRecord]
    """The reference group is first."""
    group_column: str | None
    """The annotation that holds the group labels, or None if they were given without a name."""
    fdr: float
    p_value: float
    strength: StrengthRecord
    n_permutations: int
    n_group_factors: int
    """The number of latent factors that the groups did not share, and that were removed for the tests."""
    null_std: float
    """The factor by which the empirical null multiplied the standard errors."""
