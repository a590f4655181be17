"""Repeated measures: visits, replicates, or cells of one donor."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import betainc

from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import GROUP_COLUMN, Dataset, Imputed, SubjectSource
from parcornet.errors import InputError
from parcornet.preprocessing.column_sampling import sample_columns
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.regress import orthonormalize_columns
from parcornet.preprocessing.thresholds import Thresholds, compute_weight

SUBJECT_COLUMN = "the subjects"  # In a comparison, where a subject may be in several groups.
_SUBJECT_HEADING = re.compile(r"(subject|patient|participant|individual|donor|mouse|animal)s?[ _.-]?(id|no)?", re.I)
_REPLICATE_SUFFIX = r"(?i)[ _.-]+(r|rep|replicate|v|visit|t)?\d+$|(?<=\d)[ _.-]?[a-f]$"


def detect_subjects(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Take subjects from the labels. They have an effect only as far as their intraclass correlation is above 0."""
    if data.subjects is not None or data.is_time_series:
        return data
    index, (n, p) = data.samples.index, data.values.shape
    min_count = config.thresholds.min_subject_count // 2
    headings = [name for name in data.samples if _SUBJECT_HEADING.fullmatch(str(name))]
    candidates: list[tuple[Any, SubjectSource, float]] = [(index, "row names", min_count)]
    candidates += [(data.samples[name], "annotation", min_count) for name in headings]
    if index.inferred_type == "string" and n > p:  # A few stems with many rows each are classes, as in "control_17".
        candidates.append((index.str.replace(_REPLICATE_SUFFIX, "", regex=True), "row name stems", np.sqrt(n)))
    for labels, source, min_level_count in candidates:
        codes = pd.factorize(labels)[0]
        if codes.min() == 0 and min_level_count <= codes.max() + 1 < n:
            return replace(data, subjects=codes, subject_source=source)
    return data


def check_level(data: Dataset, config: PreprocessingConfig) -> Dataset:
    if config.level and data.subjects is None:
        raise InputError(f"level={config.level!r} needs subjects, or --subjects, to say which rows share a subject.")
    if config.level == "within" and data.cluster_codes.max() + 1 == len(data.samples):
        raise InputError("level='within' needs repeated measures, but each of the subjects has one row.")
    return data


def center_incomplete_subjects(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Centre before imputation, which would otherwise mix the two levels in its regressions."""
    if config.level != "within" or data.complete:
        return data
    values = pd.DataFrame(data.dense_copy())
    centred = (values - values.groupby(data.cluster_codes).transform("mean")).to_numpy()
    return data.with_values(centred * ~(abs(centred) <= matrices.ROUNDING_TOLERANCE * data.moments.std))


def adjust_repeated_measures(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Keep the declared level. Without one, average replicates, and whiten other subjects and classes."""
    if data.subjects is None:
        return data
    thresholds, clusters = config.thresholds, data.cluster_codes
    if GROUP_COLUMN in data.samples:
        data = replace(data, samples=data.samples.assign(**{SUBJECT_COLUMN: pd.Categorical(data.subjects)}))
    sizes = np.bincount(clusters)
    is_class = data.subject_source == "row names" and sizes.mean() >= thresholds.min_class_size
    if len(sizes) == len(clusters) or not (data.subject_source == "declared" or is_class):
        return data

    between, within = compute_variance_components(data.values, clusters)
    icc = float(np.median(compute_intraclass_correlations(between, within)))
    means = matrices.combine_samples(build_averaging_matrix(clusters), data.values)
    if config.level == "within":
        centred = _center_clusters(data, clusters, matrices.to_dense(means))
        return _record_subjects(_regress_design(centred, len(sizes) - 1), data, icc, "center")
    if config.level == "between":
        design = None if data.nuisance_design is None else build_averaging_matrix(clusters) @ data.nuisance_design
        averaged = replace(_average_rows(data, clusters, means), nuisance_design=design)
        return _record_subjects(_regress_design(averaged, 0), data, icc, "average")
    if not is_class:
        _check_levels_agree(data, thresholds)
    if not is_class and icc >= thresholds.min_replicate_correlation and len(sizes) >= thresholds.min_subject_count:
        return _record_subjects(_average_rows(data, clusters, means), data, icc, "average")
    # Generalised least squares subtracts this fraction of each cluster's mean, which leaves the rows uncorrelated.
    variances = within + sizes[:, None] * between.clip(0)
    fractions = 1 - np.sqrt(np.divide(within, variances, out=np.ones_like(variances), where=variances > 0))
    means = matrices.to_dense(means)
    offsets = fractions * (means - sizes @ means / len(clusters))
    whitened = data.with_values(matrices.subtract_product(data.values, _build_indicator_matrix(clusters).T, offsets))
    return _record_subjects(whitened, data, icc, "random-intercept")


def _center_clusters(data: Dataset, clusters: Array, means: Array) -> Dataset:
    indicators, design = _build_indicator_matrix(clusters).T, data.nuisance_design
    values = matrices.subtract_product(data.values, indicators, means)
    # A variable that is constant within each cluster must become constant, and not rounding noise.
    is_varying = matrices.compute_moments(values).std > matrices.ROUNDING_TOLERANCE * data.moments.std
    if design is not None:
        design = design - indicators @ (build_averaging_matrix(clusters) @ design)
    return replace(data, values=matrices.scale_values(values, 1.0 * is_varying, overwrite=True), nuisance_design=design)


def _regress_design(data: Dataset, mean_count: int) -> Dataset:
    """Regress on the covariates again, since their slopes at one level need not be the pooled ones."""
    if data.nuisance_design is None:
        return replace(data, sample_size_loss=mean_count)
    basis = orthonormalize_columns(data.nuisance_design)
    values = matrices.subtract_product(data.values, basis, basis.T @ data.values)
    return replace(data, values=values, nuisance_design=basis, sample_size_loss=mean_count + basis.shape[1])


def _check_levels_agree(data: Dataset, thresholds: Thresholds) -> None:
    """Raise ``InputError`` if a pair is significant at both levels, with opposite signs.

    The two tests are independent, so the second has a Bonferroni correction only for the pairs that pass the first.
    """
    clusters, standardized = data.cluster_codes, matrices.standardize_columns(data.values)
    columns = np.sort(sample_columns(standardized, thresholds.max_sampled_columns))
    values, cluster_count = standardized[:, columns], int(clusters.max()) + 1
    means = matrices.to_dense(matrices.combine_samples(build_averaging_matrix(clusters), values))
    between = np.cov(means.T) * (cluster_count - 1) if cluster_count > 1 else np.zeros((len(columns),) * 2)
    within = matrices.compute_gram_matrix(values) - means.T * np.bincount(clusters) @ means
    varying = np.flatnonzero(np.minimum(within.diagonal(), between.diagonal()) > 1e-6)
    degrees_of_freedom = np.array([[data.effective_sample_size - cluster_count - 1], [cluster_count - 2]])
    if (p := len(varying)) < 2 or degrees_of_freedom.min() < 1:
        return
    products, (i, j) = np.array([within, between])[:, varying[:, None], varying], np.triu_indices(p, 1)
    if is_partial := degrees_of_freedom.min() >= 2 * p:
        products, degrees_of_freedom = -np.linalg.pinv(products, hermitian=True), degrees_of_freedom - (p - 2)
    correlations = products[:, i, j] / np.sqrt(products[:, i, i] * products[:, j, j])
    p_values = betainc(degrees_of_freedom / 2, 0.5, (1 - correlations**2).clip(0))
    is_significant = p_values[0] <= thresholds.significance_level / len(i)
    is_reversed = is_significant & (correlations.prod(axis=0) < 0)
    is_reversed &= p_values[1] * is_significant.sum() <= thresholds.significance_level
    if is_reversed.any():
        k, names = np.argmin(np.where(is_reversed, p_values[1], np.inf)), data.names[columns[varying]]
        raise InputError(
            f"The two levels contradict each other: the {'partial ' * int(is_partial)}correlation of {names[i[k]]!r} "
            f"and {names[j[k]]!r} is {correlations[0, k]:+.2f} within subjects, and {correlations[1, k]:+.2f} between "
            "them. Choose one with level='within' or level='between', or with --level."
        )


def apply_design_effect(data: Dataset, config: PreprocessingConfig) -> Dataset:
    """Divide the effective sample size by the design effect of detected subjects. No estimate changes."""
    if data.subjects is None or data.subject_source == "declared":
        return data
    design_effect, icc = compute_design_effect(data.values, data.cluster_codes)
    design_effect = 1 + (design_effect - 1) * compute_weight(
        design_effect - 1, config.thresholds.min_variance_inflation
    )
    if design_effect == 1:
        return data
    size = data.effective_sample_size / design_effect
    return _record_subjects(replace(data, sample_size_loss=len(data.samples) - size), data, icc, "design-effect")


def compute_design_effect(values: Any, clusters: Array) -> tuple[float, float]:
    """Return the variance inflation of a null correlation, 1 + (m - 1) icc^2, and the mean intraclass correlation."""
    sizes = np.bincount(clusters)
    if len(sizes) == len(clusters):
        return 1.0, 0.0
    icc = max(float(compute_intraclass_correlations(*compute_variance_components(values, clusters)).mean()), 0.0)
    return 1 + float(sizes[clusters].mean() - 1) * icc**2, icc


def compute_variance_components(values: Any, clusters: Array) -> tuple[Array, Array]:
    """Return each variable's between-cluster and within-cluster variance, by one-way analysis of variance."""
    sizes, n, averaging = np.bincount(clusters), len(clusters), build_averaging_matrix(clusters)

    def compute_block(block: Array) -> tuple[Array, Array]:
        block -= block.mean(axis=1, keepdims=True)
        explained = sizes @ np.square(averaging @ block.T)
        within = np.maximum(np.vecdot(block, block) - explained, 0) / (n - len(sizes))
        return np.nan_to_num((explained - (len(sizes) - 1) * within) / (n - sizes @ sizes / n)), within

    between, within = matrices.compute_column_statistics(compute_block, values)
    return between, within


def compute_intraclass_correlations(between: Array, within: Array) -> Array:
    """Return them for the variables that are not constant."""
    is_varying = between + within > 0
    return between[is_varying] / (between + within)[is_varying] if is_varying.any() else np.zeros(1)


def _build_indicator_matrix(clusters: Array) -> csr_array:
    return csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))


def build_averaging_matrix(clusters: Array) -> csr_array:
    return csr_array(_build_indicator_matrix(clusters) / np.bincount(clusters)[:, None])


def _average_rows(data: Dataset, clusters: Array, means: Any) -> Dataset:
    """An annotation stays if it is constant within each cluster."""
    first_rows = data.select_samples(np.unique(clusters, return_index=True)[1])
    is_constant = [
        pd.Series(pd.factorize(column)[0]).groupby(clusters).nunique().max() == 1 for _, column in data.samples.items()
    ]
    if imputed := data.imputed:
        # An imputed value lies closer to the overall mean than its subject's other values do.
        observed = pd.DataFrame(matrices.to_dense(data.values)).mask(imputed.missing_mask)
        means = observed.groupby(clusters).mean().fillna(pd.DataFrame(means)).to_numpy()
        imputed = Imputed(_build_indicator_matrix(clusters) @ ~imputed.missing_mask == 0, imputed.variances)
    # A covariate costs only the part of a degree of freedom that lies between the clusters.
    design = data.nuisance_design
    if design is not None:
        design = build_averaging_matrix(clusters) @ design * np.sqrt(np.bincount(clusters))[:, None]
    return replace(
        first_rows,
        values=means,
        samples=first_rows.samples.loc[:, is_constant],
        subjects=None,
        is_time_series=False,
        serial_weight=0.0,
        imputed=imputed,
        nuisance_design=design,
        sample_size_loss=0 if design is None else float(np.square(design).sum()),
    )


def _record_subjects(result: Dataset, data: Dataset, icc: float, adjustment: str) -> Dataset:
    sizes = np.bincount(data.cluster_codes)
    return result.append_step(
        "subjects",
        method="repeated-measures",
        adjustment=adjustment,
        source=data.subject_source,
        n_subjects=len(sizes),
        row_counts=[int(sizes.min()), int(sizes.max())],
        share=max(icc, 0.0),
        effective_sample_size=result.effective_sample_size,
    )
