"""The samples split by group, and each group's nodewise regressions on one common graph."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs
from parcornet.differential.conditioning_sets import find_conditioning_sets
from parcornet.differential.influence import Estimates, Samples, estimate_partial_correlations
from parcornet.differential.permutation import Contrast
from parcornet.differential.preprocessing import GroupedData
from parcornet.inference.conditioning_sets import fit_least_squares
from parcornet.solvers.variables import Variables

_MAX_BATCH_CELLS, _MIN_BATCH_PAIRS = 2**20, 64  # For the influence matrix of one batch of pairs.

Result = TypeVar("Result")


class GroupDesign(NamedTuple):
    pooled_samples: Samples
    pooled_variables: Variables
    group_samples: list[Samples]
    group_variables: list[Variables]
    contrasts: dict[int, Contrast]
    """By the index of the group that is compared with the rest. Two groups need only one contrast."""
    group_fractions: Array
    """Of the effective sample size."""
    group_codes: Array
    """Each sample's group."""

    def get_design_effect(self, contrast: Contrast) -> float:
        """Return the variance inflation that permuting rows ignores: their count over the effective sample size."""
        return len(self.group_codes) / self.pooled_samples.effective_sample_size if contrast.unit_matrix is None else 1


class GroupRegressions(NamedTuple):
    design: GroupDesign
    graph: Pairs
    pooled_residuals: csr_array
    group_residuals: list[csr_array]


def build_design(pooled: Variables, grouped: GroupedData, *, reuse_columns: bool = True) -> GroupDesign:
    """With ``reuse_columns=False``, ``pooled`` is rebuilt, for values that have changed since it was standardised."""
    values, codes, sizes = grouped.data.values, grouped.data.group_codes, grouped.effective_sample_sizes
    observed_mask = ~pooled.imputed_values.missing_mask if pooled.imputed_values else np.empty((0, len(values)), bool)

    def extract_unit_columns(row_mask: Array) -> Array:
        columns = np.ascontiguousarray(values.T.compress(row_mask, axis=1))
        return columns / np.sqrt(np.maximum(np.vecdot(columns, columns), 1e-300))[:, None]

    def build_samples(row_mask: Array, variables: Variables, size: float) -> Samples:
        columns = extract_unit_columns(row_mask) if variables.columns is None else variables.columns
        is_observed = np.ascontiguousarray(observed_mask[:, row_mask])
        return Samples(columns, variables.matrix, variables.dense, is_observed, float(size))

    def build_variables(row_mask: Array, size: float) -> Variables:
        return replace(
            Variables.from_columns(extract_unit_columns(row_mask), round(size)), regulators=pooled.regulators
        )

    pooled_size = sizes.sum() - len(sizes) + 1
    pooled = pooled if reuse_columns else build_variables(codes >= 0, pooled_size)
    group_variables = [build_variables(codes == group, size) for group, size in enumerate(sizes)]
    group_samples = [build_samples(codes == group, group_variables[group], size) for group, size in enumerate(sizes)]
    contrast_groups = [1] if len(sizes) == 2 else range(len(sizes))
    contrasts = {group: Contrast.from_mask(codes == group, grouped.units) for group in contrast_groups}
    pooled_samples = build_samples(codes >= 0, pooled, pooled_size)
    return GroupDesign(pooled_samples, pooled, group_samples, group_variables, contrasts, sizes / sizes.sum(), codes)


def fit_regressions(design: GroupDesign, graph: Pairs) -> GroupRegressions:
    pooled, *by_group = (
        fit_least_squares(_limit_neighbours(design, variables), graph)
        for variables in (design.pooled_variables, *design.group_variables)
    )
    return GroupRegressions(design, graph, pooled, by_group)


def _limit_neighbours(design: GroupDesign, variables: Variables) -> Variables:
    """Apply the smallest group's limit on neighbours per node, so that all groups estimate the same parameters."""
    min_size = min(group.n_samples for group in (design.pooled_variables, *design.group_variables))
    return replace(variables, n_samples=min_size, skewness_kurtosis=None)


def map_pair_batches(
    function: Callable[[Array, Estimates, list[Estimates]], Result], regressions: GroupRegressions, keys: Array
) -> Iterator[Result]:
    """Yield ``function(indices, pooled_estimates, group_estimates)`` for batches of ``keys``, run in parallel."""
    design, samples = regressions.design, regressions.design.pooled_samples
    datasets, limiting = [design.pooled_variables, *design.group_variables], design.pooled_variables
    sets = find_conditioning_sets(datasets, _limit_neighbours(design, limiting), regressions.graph, keys)

    def process_batch(indices: Array) -> Result:
        by_group = [
            estimate_partial_correlations(group_samples, residuals, sets, indices)
            for group_samples, residuals in zip(design.group_samples, regressions.group_residuals, strict=True)
        ]
        return function(
            indices, estimate_partial_correlations(samples, regressions.pooled_residuals, sets, indices), by_group
        )

    batch_count = 1 + len(keys) // max(_MAX_BATCH_CELLS // samples.columns.shape[1], _MIN_BATCH_PAIRS)
    return threads.parallel_imap(process_batch, np.array_split(np.arange(len(keys)), batch_count))
