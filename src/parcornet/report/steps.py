"""A sentence for each preprocessing step, written from the typed values that the step recorded."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from parcornet.core.dataset import Dataset
from parcornet.core.record import Run, Step
from parcornet.errors import format_count, format_names

_SUBJECT_SOURCES = {
    "declared": "as given",
    "row names": "going by the repeated sample names",
    "annotation": "going by the annotation that names subjects",
    "row name stems": "going by the stems of the sample names",
}
# The steps with no ``method`` whose own text can name only variables: readers' notes, and those of older results.
_PUBLIC_TEXT_STEPS = (
    "absent-regulators", "choose", "coded-answers", "collapse", "constant", "controls", "counts", "covariates",
    "date-names", "decoys", "dependence", "depth", "detection-limit", "duplicates", "equal-detail", "error-cells",
    "factors", "feature-type", "impute", "missing-codes", "mostly-missing", "one-rank", "pairing", "rare", "regulators",
    "repeated-measurements", "repeated-names", "ridge", "screen", "section", "serial", "shrink", "subjects", "ties",
    "transform", "unnamed-lines", "unnamed-variables",
)  # fmt: skip
# For the other steps with no ``method``. Each function takes the step's details.
_ANONYMOUS_DESCRIPTIONS: dict[str, Callable[[dict[str, Any]], str]] = {
    "annotations": lambda details: f"Set aside {format_count(len(details['names']), 'column')} of annotation.",
    "non-data": lambda details: f"Set aside {format_count(len(details['names']), details['axis'])} as annotation.",
    "measure": lambda details: (
        f"Took {details['n_kept']:,} columns of one measure as the samples, and set aside the others."
    ),
    "empty-rows": lambda details: f"Left out {format_count(len(details['names']), 'row')} without measurements.",
    "where": lambda details: f"Kept {details['n_kept']:,} of {details['n_before']:,} samples, by their annotations.",
    "excluded-samples": lambda details: f"Left out {format_count(len(details['names']), 'sample')}, as chosen by name.",
    "lookalikes": lambda _: "Annotations that differ only by case, spaces or a full stop are taken as different.",
    "empty": lambda _: "Left out the samples with no values.",
    "groups": lambda _: "Left out the samples with no group.",
    "shallow-samples": lambda _: "Left out the samples with very low totals.",
    "noisy-samples": lambda _: "Gave less weight to noisier samples.",
}
_SCREEN_CRITERIA = {
    "variance": "the largest variance",
    "excess-variance": "the most variation for their abundance",
    "untransformed-variance": "the most variation before the transform",
    "cox-top": "the smallest Cox p-values",
    "cox-p": "a Cox p-value of at most {:g}",
    "cox-q": "a Cox q-value of at most {:g}",
}


def with_step_texts(data: Dataset) -> Dataset:
    """Return ``data`` with the ``text`` of every step filled in."""
    return replace(data, steps=tuple(step | {"text": describe_step(step)} for step in data.steps))


def describe_step(step: Step, *, include_samples: bool = True) -> str:
    """Return the step's sentence. With ``include_samples=False`` it names no sample.

    A step with no ``method``, such as a reader's note or one from an earlier release, has its own text.
    """
    if (describe := _DESCRIPTIONS.get(step["details"].get("method", ""))) is None:
        return step["text"] if include_samples else _describe_anonymously(step)
    details = {name: value for name, value in step["details"].items() if name != "method"}
    text, samples = describe(**details), details.get("samples")
    return f"{text}: {format_names(samples)}." if samples and include_samples else f"{text}."


def anonymize_steps(run: Run) -> list[Step]:
    """Return the run's steps with texts that name no sample, for the page."""
    return [step | {"text": describe_step(step, include_samples=False)} for step in run.get("steps", [])]


def _describe_anonymously(step: Step) -> str:
    """Return a sentence from the step's counts, or its own text if that kind of step can name only variables."""
    details = step["details"]
    kind = details.get("action", step["name"]) if step["name"] == "read" else step["name"]
    if "anonymous_text" in details:
        return str(details["anonymous_text"])
    if kind in _PUBLIC_TEXT_STEPS and not details.get("samples"):
        return step["text"]
    with suppress(KeyError):  # Older results lack some details.
        return _ANONYMOUS_DESCRIPTIONS[kind](details)
    return f"The step {kind!r} is described in run.json."


def _format_weight(weight: float) -> str:
    return f", with weight {weight:.2f}" if round(weight, 2) < 1 else ""


def _describe_missing_codes(codes: list[float], declared: bool, n_values: int, variables: list[str]) -> str:
    reason = "as declared" if declared else "since all other values lie far away"
    listing = " and ".join(f"{code:.10g}" for code in codes)
    return f"Treated {listing} as missing, {reason}: {format_count(n_values, 'value')} in {format_names(variables)}"


def _describe_censoring(n_values: int, left_censored: list[str], right_censored: list[str]) -> str:
    sides = {"below the minimum": left_censored, "above the maximum": right_censored}
    return (
        f"Treated {format_count(n_values, 'missing value')} as censored at a "
        "detection limit, going by correlated variables, "
        f"and set them {', and '.join(f'{side} in {format_names(names)}' for side, names in sides.items() if names)}"
    )


def _describe_size_factors(
    n_variables: int, fold_range: float, is_compositional: bool, weight: float, not_divided: list[str]
) -> str:
    text = f"Divided each sample by its size factor (depth or dilution), estimated from {n_variables:,} variables"
    text += " that have a constant total" if is_compositional else f" and spanning a {fold_range:.1f}-fold range"
    exceptions = f". These variables are not proportional to it, and were not divided: {format_names(not_divided)}"
    return text + _format_weight(weight) + exceptions * bool(not_divided)


def _describe_normal_scores(n_variables: int, all_variables: bool, weight: float, automatic: bool) -> str:
    subject = "each variable" if all_variables else format_count(n_variables, "variable")
    return f"Replaced {subject} by rank-based normal scores{_format_weight(weight)}"


def _describe_named_transform(
    transformation: str, zeros: str | None = None, scale: float = 1e6, not_transformed: Any = ()
) -> str:
    suffixes = {
        "half-minimum": ", with zeros at half the variable's smallest value",
        "pseudocount": ", with a pseudocount and no trend with depth",
    }
    text = {
        "rank": "Replaced each variable by rank-based normal scores",
        "log": "Took log(1 + count)" if zeros == "plus-one" else "Took logarithms",
        "log-cpm": f"Took log(1 + counts per {'million' if scale == 1e6 else f'{scale:,.0f}, the median depth'})",
        "clr": "Took centred log-ratios",
    }[transformation] + suffixes.get(zeros or "", "")
    return text + f". These are not counts, and were left as they are: {format_names(not_transformed)}" * bool(
        not_transformed
    )


def _describe_subjects(n_subjects: int, row_counts: list[int], source: str, share: float, **action: Any) -> str:
    rows = f"{row_counts[0]} rows" if row_counts[0] == row_counts[1] else "{} to {} rows".format(*row_counts)
    result = {
        "average": "each one's rows were averaged, so the network is that between subjects",
        "center": "each one's means were subtracted, so the network is that within subjects",
        "random-intercept": "their means were shrunk as in a random-intercept model, so the network is that within "
        "subjects, pooled with the subjects' means",
        "design-effect": f"the effective sample size is {action.get('effective_sample_size', 0):,}",
    }[action["adjustment"]]
    return f"Each of {format_count(n_subjects, 'subject')} has {rows}, {_SUBJECT_SOURCES[source]}. " + (
        f"The intraclass correlation is {share:.2f}, and {result}"
        if action["adjustment"] != "center"
        else result.capitalize()
    )


def _describe_polychoric(n_ordinal: int, continuous: list[str], n_missing: int) -> str:
    return (
        f"Estimated polychoric correlations for {format_count(n_ordinal, 'ordinal variable')}"
        + f", and polyserial ones with the continuous {format_names(continuous)}" * bool(continuous)
        + f". With {format_count(n_missing, 'missing value')}, each pair uses its complete rows" * bool(n_missing)
    )


def _describe_duplicates(fitted_as: dict[str, str], min_correlation: float) -> str:
    examples = ", ".join(f"{kept!r} stands for {duplicate!r}" for duplicate, kept in list(fitted_as.items())[:3])
    return (
        f"Left out {format_count(len(fitted_as), 'duplicate variable')} (|r| >= {min_correlation:.3f}): {examples}"
        + f", and {len(fitted_as) - 3:,} more" * (len(fitted_as) > 3)
    )


def _describe_factors(factors: list[dict[str, Any]], n_components: int, weight: float) -> str:
    return (
        f"Shrank {format_count(n_components, 'principal component')} towards the Marchenko-Pastur edge"
        f"{_format_weight(weight)}. They hold {format_count(len(factors), 'broad factor')}, with "
        f"{sum(factor['share'] for factor in factors):.0%} of the variance"
    )


def _describe_heavy_tails(n_variables: int, has_imputed: bool) -> str:
    variables = format_count(n_variables, "zero-inflated or heavy-tailed variable")
    clauses = [f"used a Poisson null distribution for {variables}"] * (n_variables > 1)
    text = " and ".join(clauses + ["raised the penalty of variables with imputed values"] * has_imputed)
    return text[0].upper() + text[1:]


def _describe_pairing(n_paired: int, n_subjects: int, source: str) -> str:
    return (
        f"Paired the tests, since {n_paired:,} of {n_subjects:,} subjects are in several groups, "
        f"{_SUBJECT_SOURCES[source]}"
    )


# By the step's ``method``. Each function takes the step's other details.
_DESCRIPTIONS: dict[str, Callable[..., str]] = {
    "missing-codes": _describe_missing_codes,
    "censoring": _describe_censoring,
    "size-factors": _describe_size_factors,
    "normal-scores": _describe_normal_scores,
    "named-transform": _describe_named_transform,
    "repeated-measures": _describe_subjects,
    "duplicates": _describe_duplicates,
    "spectral-shrinkage": _describe_factors,
    "heavy-tails": _describe_heavy_tails,
    "pairing": _describe_pairing,
    "polychoric": _describe_polychoric,
    "eigenvalue-floor": lambda min_eigenvalue: (
        f"The smallest eigenvalue of the polychoric matrix was {min_eigenvalue:.2g}. Raised those under 1 / sqrt(n) "
        "to that value, which weakens the correlations. There may be too few samples for so many items"
    ),
    "time": lambda column: "Ordered the samples by time, as given",
    "empty": lambda samples: f"Left out {format_count(len(samples), 'sample')} with no values",
    "no-group": lambda samples: f"Left out {format_count(len(samples), 'sample')} with no group",
    "mostly-missing": lambda variables: (
        f"Left out {format_count(len(variables), 'variable')} missing in most samples: {format_names(variables)}"
    ),
    "shallow-samples": lambda samples, fraction: (
        f"Left out {format_count(len(samples), 'sample')} with under {fraction:.0%} of the median total"
    ),
    "rare": lambda variables, least_samples: (
        f"Left out {format_count(len(variables), 'near-constant variable')}, "
        f"with fewer than {least_samples} samples that "
        f"differ from the commonest value: {format_names(variables)}"
    ),
    "constant": lambda variables: (
        f"Kept {format_count(len(variables), 'constant variable')} with no edges: {format_names(variables)}"
    ),
    "screen": lambda n_kept, n_before, criterion, cutoff: (
        f"Kept {n_kept:,} of {n_before:,} variables, those with {_SCREEN_CRITERIA[criterion].format(cutoff)}"
    ),
    "count-recovery": lambda recovered_from: (
        f"Recovered the counts from values of the form {recovered_from}, where x is a count over the sample's depth"
    ),
    "depth-regression": lambda weight, within_groups: (
        f"Removed each variable's trend with log depth{' within each group' * within_groups}, from its mean and its "
        f"variance{_format_weight(weight)}"
    ),
    "closure": lambda n_constraints: "Corrected the negative bias that normalisation gives the correlations (closure)",
    "regression": lambda covariates, within_groups: (
        f"Regressed out {', '.join(f'{name} ({kind})' for name, kind in covariates.items())}"
        + " within each group" * within_groups
    ),
    "imputation": lambda n_values, fraction, variables: (
        f"Imputed {format_count(n_values, 'missing value')} ({fraction:.1%}) from the other variables, "
        f"in {format_count(len(variables), 'variable')}: {format_names(variables)}"
    ),
    "differencing": lambda variables, correlation: (
        f"Took first differences of {format_count(len(variables), 'variable')} with a median lag-1 autocorrelation of "
        f"{correlation:.2f}, on the log scale where all values are positive"
    ),
    "autoregression": lambda lags, weight: (
        f"Removed a quadratic trend and an AR({lags}) model from each variable{_format_weight(weight)}, since "
        "successive rows are correlated"
    ),
    "sample-weights": lambda samples, weight, max_ratio: (
        f"Weighted the samples by their inverse variances{_format_weight(weight)}. The largest variance is "
        f"{max_ratio:.1f} times the median"
        + f", and there are {format_count(len(samples), 'outlier')}"
        * (len(samples) > 1)
    ),
    "genomic-control": lambda previous_sample_size, effective_sample_size, inflation: (
        f"Lowered the effective sample size from {previous_sample_size:,} to {effective_sample_size:,}, since the "
        f"median squared correlation is {inflation:.1f} times that of independent samples (genomic control)"
    ),
    "regulator-ridge": lambda n_regulators, effective_sample_size: (
        f"Estimated those factors from the {n_regulators:,} regulators alone, and shrank them as ridge regression on "
        f"the regulators does. The effective sample size is {effective_sample_size:,}"
    ),
    "absent-regulators": lambda variables: (
        f"Passed over {format_count(len(variables), 'regulator')} not among "
        f"the fitted variables: {format_names(variables)}"
    ),
    "regulators": lambda n_regulators, n_pairs: (
        f"With {format_count(n_regulators, 'regulator')}, looked only at the "
        f"{format_count(n_pairs, 'pair')} that hold one. Each "
        "edge lists its regulator first. That direction comes from the list, not from the data, and between two "
        "regulators there is none"
    ),
    "few-subjects": lambda n_subjects: (
        f"One group has only {format_count(n_subjects, 'subject')}, so the tests count rows as independent. "
        "A difference holds for these subjects, and may not for others"
    ),
    "thinning": lambda n_variables, depth_ratio: (
        f"For the tests, thinned the counts of {format_count(n_variables, 'variable')} "
        "to the level of the group with the "
        f"fewest, since low counts weaken links. The groups differ {depth_ratio:.1f}-fold in depth"
    ),
    "equal-censoring": lambda n_variables: (
        f"For the tests, censored {format_count(n_variables, 'variable')} as "
        "often in each group as in the one that detects "
        "it least, since undetected values weaken links"
    ),
}
