"""Preprocessing for a comparison: the shared steps, and each group's effective sample size.

Location, scale and covariates are removed within each group. Every decision, and every step that estimates
correlations, uses the pooled table, since separate estimates would create differences.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from parcornet.compute.arrays import Array
from parcornet.core import limits, matrices
from parcornet.core.dataset import Dataset
from parcornet.differential import groups
from parcornet.differential.downsampling import downsample_groups
from parcornet.preprocessing import pipeline, subjects
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.normalize import standardize_within_groups

_BYTES_PER_CELL = 64.0  # Dense copies: the input, preprocessed, pooled and by group, and each step's temporaries.
_MIN_UNFILTERED_COUNT = 16  # The filter of near-constant variables requires at most this many non-modal values.
_MIN_EFFECTIVE_SIZE = 6  # The smallest size at which ``influence.py`` estimates a correlation.
_MIN_SUBJECT_COUNT = 8  # In each group, for subjects and not rows to be the units of the permutation.


class GroupedData(NamedTuple):
    data: Dataset
    """Each variable has mean 0 and variance 1 in each group, unless it is constant there."""
    effective_sample_sizes: Array
    units: Array
    """Each sample's permutation unit: its subject's code, or else its row index."""


def filter_data(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Run the cleaning and filter steps on the result of ``read_groups``, and check that dense copies fit in memory."""
    n = len(data.samples)

    def check_memory(p: int) -> None:
        limits.require_memory(
            _BYTES_PER_CELL * n * p, f"Comparing {n:,} samples by {p:,} variables", "Keep fewer variables."
        )

    if issparse(data.values):  # The filters are slow, and keep at least the variables with this many entries.
        check_memory(int(np.count_nonzero(np.bincount(data.values.indices) >= _MIN_UNFILTERED_COUNT)))
    data = pipeline.preprocess(data, config, (*pipeline.CLEANING_STEPS, *pipeline.FILTER_STEPS))
    check_memory(len(data.kept))
    return data


def equalize_depth(data: Dataset, config: PreprocessingConfig, seed: int) -> Dataset:
    """Downsample the groups and filter again. Return ``data`` itself if no group was downsampled."""
    downsampled = downsample_groups(data, seed) if config.is_enabled("depth") else data
    if downsampled is data:
        return data
    # The step "rare" is not logged here: it would describe the user's values by counts that only the tests use.
    *logged_steps, rare_step = pipeline.FILTER_STEPS
    filtered = pipeline.preprocess(downsampled, config, logged_steps)
    return replace(pipeline.preprocess(filtered, config, [rare_step]), steps=filtered.steps)


def preprocess_groups(data: Dataset, config: PreprocessingConfig) -> GroupedData:
    """Run the normalisation and whitening steps on the result of ``filter_data``."""
    groups.check_group_sizes(data, np.bincount(data.group_codes, minlength=len(data.group_rows)), "usable sample")
    data = pipeline.preprocess(data.with_values(data.dense_copy()), config, pipeline.NORMALIZATION_STEPS)
    is_varying = pd.DataFrame([data.values[rows].any(axis=0) for rows in data.group_rows], columns=data.kept)
    data = pipeline.preprocess(data, config, pipeline.WHITENING_STEPS)
    # Where a variable was constant, it now holds only what whitening mixed in from other groups.
    data = data.with_values(data.values * is_varying[data.kept].to_numpy()[data.group_codes])
    data = replace(standardize_within_groups(data), before_whitening=None)

    leverages = 0 if data.nuisance_design is None else np.square(data.nuisance_design).sum(axis=1)
    sizes = np.bincount(data.group_codes, np.ones(len(data.samples)) - leverages, len(data.group_rows))
    sizes = sizes * data.effective_sample_size / max(sizes.sum(), 1)
    groups.check_group_sizes(data, sizes.round(), "independent sample", _MIN_EFFECTIVE_SIZE)
    data, units = _assign_units(replace(data, sample_size_loss=data.sample_size_loss + len(sizes) - 1))
    return GroupedData(data, sizes, units)


def list_untested_reasons(
    detection_masks: list[Array], filtered: Dataset, equalized: Dataset, fitted: Dataset
) -> Array:
    """Return why each node cannot be compared, or "" if it can.

    ``detection_masks`` has a mask of the nodes for each group. The datasets are successive stages of the pooled table.
    """
    nodes, group_counts = np.arange(len(filtered.variables)), np.sum(detection_masks, axis=0)
    ranges = (matrices.compute_ranges(equalized.values[rows]) for rows in equalized.group_rows)
    is_varying = [each.maximum > each.minimum for each in ranges]
    conditions = {
        "constant, rare or missing in every group": group_counts == 0,
        "detected in one group only": group_counts == 1,
        "rare or missing in the pooled samples": ~np.isin(nodes, filtered.kept),
        "too rare at equal depth": ~np.isin(nodes, equalized.kept[np.sum(is_varying, axis=0) > 1]),
        "a duplicate, or constant after adjustment": ~np.isin(nodes, fitted.kept),
    }
    return np.select(list(conditions.values()), list(conditions), "")


def _assign_units(data: Dataset) -> tuple[Dataset, Array]:
    rows = np.arange(len(data.samples))
    if subjects.SUBJECT_COLUMN not in data.samples:
        return data, rows
    units = pd.factorize(data.samples[subjects.SUBJECT_COLUMN])[0]
    is_member = pd.crosstab(units, data.group_codes).to_numpy() > 0
    if (min_count := is_member.sum(axis=0).min()) < _MIN_SUBJECT_COUNT:
        return data.append_step("pairing", caution=True, method="few-subjects", n_subjects=int(min_count)), rows
    if not (paired_count := int(np.count_nonzero(is_member.sum(axis=1) > 1))):
        return data, units
    # The dependence within each group is already in the effective sample size.
    clusters = pd.factorize(units * is_member.shape[1] + data.group_codes)[0]
    across, within = (subjects.compute_design_effect(data.values, codes)[0] for codes in (units, clusters))
    data = replace(data, sample_size_loss=len(units) - data.effective_sample_size / max(across / within, 1))
    return data.append_step(
        "pairing", method="pairing", n_paired=paired_count, n_subjects=len(is_member), source=data.subject_source
    ), units
