"""The ordered list of steps that serves fits, comparisons, regulators and the command."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from parcornet import progress
from parcornet.compute import heap
from parcornet.core.dataset import Dataset
from parcornet.preprocessing import (
    count_recovery,
    duplicates,
    filters,
    imputation,
    input_summary,
    latent_factors,
    latent_variables,
    missing,
    normalize,
    regress,
    regulators,
    serial,
    size_factors,
    subjects,
    transforms,
    validation,
    whiten,
)
from parcornet.preprocessing.config import PreprocessingConfig


class PipelineStep(NamedTuple):
    function: Callable[[Dataset, PreprocessingConfig], Dataset]
    name: str | None = None
    """The name in ``skip`` of an automatic step. A step with no name applies what the user declared."""


# Which cells are measurements. A named transform or a screen comes after these.
CLEANING_STEPS = (
    PipelineStep(validation.check_values),
    PipelineStep(missing.mask_declared_codes),
    PipelineStep(missing.mask_detected_codes, "missing-codes"),
    PipelineStep(validation.check_missing_policy),
    PipelineStep(missing.fill_censored_values, "detection-limit"),
)
FILTER_STEPS = (
    PipelineStep(count_recovery.recover_counts, "depth"),
    PipelineStep(size_factors.attach_size_factors),
    PipelineStep(filters.drop_mostly_missing),
    PipelineStep(filters.drop_shallow_samples, "shallow-samples"),
    PipelineStep(filters.exclude_rare_variables, "rare"),
)
NORMALIZATION_STEPS = (
    PipelineStep(subjects.check_level),
    PipelineStep(serial.detect_date_index, "serial"),
    PipelineStep(subjects.detect_subjects, "subjects"),
    PipelineStep(transforms.apply_configured_transform),
    PipelineStep(input_summary.attach_transformed_summary),
    PipelineStep(serial.difference_unit_roots),
    PipelineStep(normalize.divide_by_size_factors, "depth"),
    PipelineStep(normalize.normalize_marginals, "transform"),
    PipelineStep(normalize.standardize_within_groups),
    PipelineStep(subjects.center_incomplete_subjects),
    PipelineStep(imputation.impute_missing_values),
    PipelineStep(regress.regress_covariates),
    PipelineStep(normalize.standardize_within_groups),
)
WHITENING_STEPS = (
    PipelineStep(subjects.adjust_repeated_measures),
    PipelineStep(serial.whiten_autoregression),
    PipelineStep(duplicates.exclude_duplicates, "duplicates"),
    PipelineStep(whiten.weight_samples, "noisy-samples"),
    PipelineStep(latent_factors.shrink_latent_factors, "factors"),
    PipelineStep(regulators.shrink_regulator_factors, "factors"),
    PipelineStep(subjects.apply_design_effect),
    PipelineStep(whiten.estimate_effective_sample_size, "dependence"),
    PipelineStep(normalize.flag_heavy_tails, "ties"),
)
_INPUT_STEPS = (*CLEANING_STEPS, PipelineStep(input_summary.attach_raw_summary))
STEPS = (*_INPUT_STEPS, *FILTER_STEPS, *NORMALIZATION_STEPS, *WHITENING_STEPS)
# The steps that leave an item's categories as they are.
POLYCHORIC_STEPS = (
    PipelineStep(latent_variables.check_ordinal_design),
    *_INPUT_STEPS,
    PipelineStep(filters.drop_mostly_missing),
    PipelineStep(filters.exclude_rare_variables, "rare"),
    PipelineStep(subjects.detect_subjects, "subjects"),
    PipelineStep(transforms.apply_configured_transform),
    PipelineStep(normalize.normalize_marginals, "transform"),
    PipelineStep(latent_variables.mark_ordinal_items),
    PipelineStep(duplicates.exclude_duplicates, "duplicates"),
    PipelineStep(subjects.apply_design_effect),
)


class OwnedDataset:
    """Passes a Dataset without keeping a reference, so that its memory is freed once a step replaces its values."""

    def __init__(self, data: Dataset) -> None:
        self.steps, self.names, self.take = data.steps, data.variables.index, [data].pop


def preprocess(data: Dataset, config: PreprocessingConfig, steps: Sequence[PipelineStep] = STEPS) -> Dataset:
    """Run ``steps``, which are ``STEPS``, a consecutive part of them, or ``POLYCHORIC_STEPS``."""
    before_whitening, config = None, config.resolve_names(data.variables)
    with progress.track_stage("preparing the data"):
        for step in steps:
            if step is WHITENING_STEPS[0]:
                before_whitening = data
            if step.name is None or (config.is_enabled(step.name) and len(data.kept) > 1):
                data = step.function(data, config)
    heap.release_free_memory(math.prod(data.values.shape))
    if before_whitening is None or data.values is before_whitening.values:
        return data
    return replace(data, before_whitening=before_whitening)
