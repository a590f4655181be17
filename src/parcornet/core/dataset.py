"""A table of samples by variables, with its annotations and the results of the preprocessing steps so far."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from parcornet.compute.arrays import Array
from parcornet.core import limits, matrices
from parcornet.core.matrices import SparsePlusLowRank, to_dense
from parcornet.core.record import Source, Step

MIN_SAMPLES = 4
GROUP_COLUMN = "the groups compared"  # An annotation, so that the label follows its sample through every step.

SubjectSource = Literal["declared", "row names", "annotation", "row name stems"]


class Imputed(NamedTuple):
    missing_mask: Array
    variances: Array
    """The conditional variance of an imputed value, for each column."""


class SizeFactors(NamedTuple):
    """Each sample's sequencing depth or dilution, and the evidence that it is a nuisance."""

    factors: Array
    """With median 1."""
    totals: Array
    weight: float
    """The exponent of ``factors`` in the normalisation, from 0 to 1."""
    covariates: Array
    """Log-scale measures of depth, one in each column."""
    covariate_weight: float
    """The fraction of their effect that is regressed out, from 0 to 1."""
    variables: pd.DataFrame
    """By ``Dataset.column_ids``: ``is_abundance``, ``precision`` and ``noise_fraction``."""
    is_count: bool
    is_compositional: bool

    @property
    def divisors(self) -> Array:
        return np.where(self.factors > 0, self.factors, 1)

    def select_samples(self, rows: Array) -> "SizeFactors":
        return self._replace(factors=self.factors[rows], totals=self.totals[rows], covariates=self.covariates[rows])


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Immutable. A step returns a new one, and reads these fields but never ``steps``, which is only a log."""

    values: Any
    """Samples in rows: a CSR array, or a NumPy array that may be the caller's own and so is never written to."""
    samples: pd.DataFrame
    """Annotations, indexed by the samples' names."""
    variables: pd.DataFrame
    """Annotations, indexed by name. There is a row for each node of the result, fitted or not."""
    kept: Array
    """The rows of ``variables`` that ``values`` has columns for. The others will be isolated nodes."""
    named: bool = True
    """Whether the names are the user's, and not generated for an array."""
    source: Source = field(default_factory=lambda: Source())
    steps: tuple[Step, ...] = ()
    is_covariance: bool = False
    """Whether ``values`` is the correlation matrix of the samples, which are then unknown."""

    covariates: pd.DataFrame | None = None
    """To be regressed out. A row for each sample."""
    subjects: Array | None = None
    """An integer code for each sample."""
    subject_source: SubjectSource = "declared"
    is_time_series: bool = False
    """Whether the rows are known to be in time order within each subject and group."""

    reference_values: Any = None
    """The table before variables were selected by name, until the size factors have been estimated from it."""
    column_ids: Array | None = None
    """Each column's index in the table that gives the size factors. None means that it is this table."""
    size_factors: SizeFactors | None = None
    transformation: str | None = None
    """The last named transform that was applied."""
    variability: pd.Series | None = None
    """Each variable's variability before that transform, by name."""
    screen_annotations: tuple[str, ...] = ()
    """The samples' annotations that hold an outcome by which the variables were selected."""
    is_ranked: bool = False
    """Whether any variable has been moved to its normal scores."""
    serial_weight: float = 0.0
    """The evidence that the rows are a time series, from 0 to 1."""
    imputed: Imputed | None = None
    nuisance_design: Array | None = None
    """Orthonormal columns that span the covariates that were regressed out."""
    factors: pd.DataFrame | None = None
    """The loadings of the latent factors that were shrunk, by variable."""
    factor_directions: Array | None = None
    before_whitening: "Dataset | None" = None
    """This table before the steps that combine samples, if any of them changed it."""
    restore_factors: "Callable[[], Dataset] | None" = None
    """Returns this table as it was before its latent factors were shrunk. It is a function, to save a copy."""
    sample_size_loss: float = 0
    """The number of rows minus the effective sample size."""
    is_calibrated: bool = False
    """Whether the effective sample size has been measured on the candidate pairs."""
    is_heavy_tailed: bool = False
    """Whether null correlations must be judged by each variable's skewness and kurtosis."""
    ordinal_names: pd.Index | None = None
    """The ordinal variables, if the network is that of their latent variables."""
    input_summary: pd.DataFrame | None = None
    """The variables' means and scales before any automatic step, by name."""
    means: Array | None = None
    scales: Array | None = None
    """The means and standard deviations of the columns, set by ``standardize``."""

    def __repr__(self) -> str:
        return f"<Dataset of {len(self.samples):,} samples and {len(self.kept):,} variables>"

    @property
    def names(self) -> pd.Index:
        """Of the columns of ``values``."""
        all_names = self.variables.index
        return all_names if len(self.kept) == len(all_names) else all_names[self.kept]

    @property
    def effective_sample_size(self) -> int:
        return round(len(self.samples) - self.sample_size_loss)

    @property
    def group_codes(self) -> Array:
        """Each sample's group in a comparison. Outside one, all samples are in group 0."""
        if GROUP_COLUMN not in self.samples:
            return np.zeros(len(self.samples), np.int64)
        return self.samples[GROUP_COLUMN].cat.codes.to_numpy(np.int64)

    @property
    def group_rows(self) -> list[Array]:
        codes = self.group_codes
        group_count = len(self.samples[GROUP_COLUMN].cat.categories) if GROUP_COLUMN in self.samples else 1
        return [np.flatnonzero(codes == group) for group in range(group_count)]

    @property
    def cluster_codes(self) -> Array:
        """A code for each combination of subject and group."""
        subjects = 0 if self.subjects is None else self.subjects
        return pd.factorize(subjects * len(self.group_rows) + self.group_codes)[0]

    @cached_property
    def complete(self) -> bool:
        """Whether every value is finite."""
        if isinstance(self.values, SparsePlusLowRank):
            return True
        stored = self.values.data if issparse(self.values) else self.values
        with np.errstate(all="ignore"):
            return bool(np.isfinite(np.ones(len(stored), stored.dtype) @ stored).all() or np.isfinite(stored).all())

    @cached_property
    def ranges(self) -> matrices.Ranges:
        return matrices.compute_ranges(self.values)

    @cached_property
    def moments(self) -> matrices.Moments:
        return matrices.compute_moments(self.values)

    @property
    def notes(self) -> list[str]:
        return [step["text"] for step in self.steps if step["caution"]]

    def get_abundance_column(self, name: str) -> Array:
        """Return a column of ``size_factors.variables`` for the columns of ``values``."""
        assert self.size_factors is not None
        column = self.size_factors.variables[name].to_numpy()
        return column if self.column_ids is None else column[self.column_ids]

    def dense_copy(self) -> Array:
        n, p = self.values.shape
        limits.require_memory(
            24.0 * n * p, f"A dense copy of {n:,} samples by {p:,} variables", "Keep fewer variables."
        )
        return np.array(to_dense(self.values), np.float64, copy=isinstance(self.values, np.ndarray) or None)

    def append_step(self, name: str, text: str = "", *, caution: bool = False, **details: Any) -> Self:
        """Log a step. ``report/steps.py`` writes its ``text`` from ``details``, which then name a ``method``."""
        return replace(self, steps=(*self.steps, Step(name=name, text=text, caution=caution, details=details)))

    def with_values(self, values: Any) -> Self:
        return replace(self, values=values)

    def select_samples(self, rows: Array) -> Self:
        """Return the samples at these indices, in this order."""
        return replace(
            self,
            values=self.values[rows],
            samples=self.samples.iloc[rows],
            covariates=None if self.covariates is None else self.covariates.iloc[rows],
            subjects=None if self.subjects is None else self.subjects[rows],
            reference_values=None if self.reference_values is None else self.reference_values[rows],
            size_factors=self.size_factors and self.size_factors.select_samples(rows),
            nuisance_design=None if self.nuisance_design is None else self.nuisance_design[rows],
            imputed=self.imputed and self.imputed._replace(missing_mask=self.imputed.missing_mask[rows]),
        )

    def exclude_columns(self, mask: Array) -> Self:
        """Remove the masked columns. Their variables stay in the result, as isolated nodes."""
        columns = np.flatnonzero(~mask)
        return replace(
            self,
            values=self.values[:, columns],
            kept=self.kept[columns],
            column_ids=columns if self.column_ids is None else self.column_ids[columns],
            imputed=self.imputed and Imputed(self.imputed.missing_mask[:, columns], self.imputed.variances[columns]),
        )

    def select_variables(self, mask: Array) -> Self:
        """Keep only the masked columns. The other variables are not in the result."""
        subset = self.exclude_columns(~mask)
        return replace(subset, variables=self.variables.iloc[subset.kept], kept=np.arange(len(subset.kept)))
