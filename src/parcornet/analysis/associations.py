"""Tests of association between the samples' annotations and their scores on modules and factors.

Any set of variables follows a strong factor, or an outcome that selected the variables. So a module's association is a
finding only if it is significant, and also stronger than that of random sets of the same size.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import fdtrc, ndtr

from parcornet.analysis.sample_scores import compute_group_scores, compute_loadings
from parcornet.analysis.survival import SurvivalOutcome, iter_survival_outcomes
from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import Dataset
from parcornet.core.record import DEFAULT_FDR
from parcornet.core.result_schema import ASSOCIATION_DTYPES, create_empty_table
from parcornet.inference.fdr import compute_q_values
from parcornet.preprocessing import cox
from parcornet.preprocessing.subjects import build_averaging_matrix
from parcornet.preprocessing.thresholds import Thresholds
from parcornet.solvers.inner_products import InnerProducts

RANDOM_SET_COUNT = 99
_RANDOM_SET_LEVEL = 0.05
_SIZES_PER_DOUBLING = 2  # Groups of similar size share their random sets.
_MAX_SHARED_FRACTION = 0.05  # A module with more of the variables gets its own random sets, without its members.
_RANDOM_SET_TOLERANCE = 1e-2
_MIN_EVENT_COUNT = 5
_MIN_NAMED_LEVEL_SIZE = 5  # One of several levels with fewer samples could identify them, and pages show the level.
_SCORE_HEADING = re.compile(r"(.+_)?module_\d+")  # As ``to_anndata`` writes them.

TraitTest = Callable[[Array, str], pd.DataFrame]
"""From samples by scores to a row for each score: ``share``, ``p_value``, ``test``, ``level`` and ``effect``.

The second argument is one level to test against all others, or "" for the whole annotation.
"""


class RandomSets(NamedTuple):
    """The source of the scores of random sets."""

    variables: InnerProducts
    """They give the loadings, as they do for modules."""
    columns: Array
    """Each variable's column in ``standardized``."""
    standardized: Any
    nodes: pd.DataFrame
    """Each variable's ``name``, ``module`` and ``submodule``."""
    seed: int

    def compute_scores(self, size: int, excluded_module: int) -> Array:
        pool = np.argsort(self.nodes["name"].to_numpy(str))  # So that the sets do not depend on the column order.
        pool = pool[self.nodes["module"].to_numpy()[pool] != excluded_module]
        if not (size := min(size, len(pool))):
            return np.zeros((self.standardized.shape[0], RANDOM_SET_COUNT))
        rng = np.random.default_rng([self.seed, size])
        sets = np.array([rng.choice(pool, size, replace=False) for _ in range(RANDOM_SET_COUNT)])
        loadings, groups = compute_loadings(self.variables, sets, _RANDOM_SET_TOLERANCE), np.arange(sets.size) // size
        return compute_group_scores(self.standardized, self.columns[sets.ravel()], groups, loadings.ravel(), len(sets))


def compute_association_tests(scores: pd.DataFrame, data: Dataset, random_sets: RandomSets) -> pd.DataFrame:
    """Return a row for each pair of a score and a testable annotation. Significant groups meet ``random_sets``."""
    if scores.empty or not (tests := dict(_iter_trait_tests(data))):
        return create_empty_table(ASSOCIATION_DTYPES)
    kinds = [name.split("_")[0] for name in scores]
    groups = [name if kind == "factor" else name.split("_")[1] for name, kind in zip(scores, kinds, strict=True)]
    table = pd.concat(
        [test(scores.to_numpy(), "").assign(kind=kinds, of=groups, annotation=name) for name, test in tests.items()],
        ignore_index=True,
    )
    p_values_by_kind = table.groupby("kind")["p_value"]
    kind_count = p_values_by_kind.ngroups  # The FDR is divided equally among the kinds.
    table["q_value"] = p_values_by_kind.transform(lambda p: compute_q_values(p.to_numpy(), kind_count * len(p)))
    table["hazard_ratio"] = np.exp(table["effect"].where(table["test"] == "cox"))
    table["random_share"], table["random_p_value"] = _compare_with_random_sets(table, tests, random_sets)
    return table[list(ASSOCIATION_DTYPES)].astype(ASSOCIATION_DTYPES)


def is_finding(tests: pd.DataFrame) -> pd.Series:
    """A factor has no random sets, and needs only its q-value."""
    return (tests["q_value"] <= DEFAULT_FDR) & ~(tests["random_p_value"] > _RANDOM_SET_LEVEL)


def _compare_with_random_sets(table: pd.DataFrame, tests: dict[str, TraitTest], source: RandomSets) -> Array:
    """Return two rows: the median share of each test's random sets, and its Monte Carlo p-value among them.

    Groups are compared at the module's own level. Random sets follow some cell type as closely as a marker module does,
    but not the same one.
    """
    rows, nodes = table[(table["kind"] != "factor") & (table["q_value"] <= DEFAULT_FDR)], source.nodes
    module_fractions = nodes["module"].value_counts(normalize=True)
    set_keys = {}
    for level in rows["kind"].unique():
        for number, size, module in nodes.groupby(level)["module"].agg(["size", "first"]).itertuples():
            rounded_size = round(2 ** (np.ceil(_SIZES_PER_DOUBLING * np.log2(size)) / _SIZES_PER_DOUBLING))
            excluded_module = module if module_fractions[module] > _MAX_SHARED_FRACTION else -1
            set_keys[level, str(number)] = rounded_size, excluded_module
    keys = np.array([set_keys[group] for group in zip(rows["kind"], rows["of"], strict=True)]).reshape(-1, 2)
    result = np.full((2, len(table)), np.nan)
    for (size, excluded_module), same_sets in rows.groupby(list(keys.T)):
        scores = source.compute_scores(size, excluded_module)
        for (annotation, level), group in same_sets.groupby(["annotation", "level"]):
            random_tests = tests[str(annotation)](scores, str(level))
            statistic = "effect" if level else "share"  # A module's own share is that of all the levels.
            observed, null = group[statistic].abs().to_numpy(), random_tests[statistic].abs().to_numpy()
            result[0, group.index] = random_tests["share"].median()
            result[1, group.index] = (1 + (null >= observed[:, None]).sum(axis=1)) / (1 + len(null))
    return result


def _iter_trait_tests(data: Dataset) -> Iterator[tuple[str, TraitTest]]:
    """Omit what selected the variables or was computed from them, since its association would be circular."""
    annotations = data.samples.rename(columns=str)
    excluded = set(data.screen_annotations)
    for outcome in () if data.is_time_series else iter_survival_outcomes(annotations):
        subjects = _select_subjects(pd.Series(outcome.time), data.subjects)
        if data.subjects is not None and not subjects:  # The times are those of a subject's visits.
            continue
        rows, means = subjects or (slice(None), None)
        outcome = outcome._replace(time=outcome.time[rows], event=outcome.event[rows])
        if np.nansum(outcome.event) >= _MIN_EVENT_COUNT and set(outcome.columns).isdisjoint(data.screen_annotations):
            yield outcome.name, partial(_test_survival, outcome=outcome, means=means)
        excluded.update(outcome.columns)
    for name, annotation in annotations.items():
        if name not in excluded and not _SCORE_HEADING.fullmatch(str(name)):
            subjects = _select_subjects(annotation, data.subjects)
            known = (annotation.iloc[subjects[0]] if subjects else annotation).dropna()
            if known.nunique() > 1 and len(known) > 2 and (_is_numeric(known) or 2 * known.nunique() <= len(known)):
                yield str(name), partial(_test_annotation, annotation=annotation, data=data)


def _is_numeric(annotation: pd.Series) -> bool:
    return annotation.dtype.kind in "iuf" and annotation.nunique() >= Thresholds.max_discrete_levels


def _select_subjects(annotation: pd.Series, subjects: Array | None) -> tuple[Array, csr_array] | None:
    """If ``annotation`` is constant within subjects, return each one's first row and the matrix that averages it."""
    if subjects is None or annotation.groupby(subjects).nunique().max() > 1:
        return None
    _, first_indices, codes = np.unique(subjects, return_index=True, return_inverse=True)
    return first_indices, build_averaging_matrix(codes)


def _test_survival(scores: Array, _: str, outcome: SurvivalOutcome, means: csr_array | None) -> pd.DataFrame:
    """The effect is the log hazard ratio for one standard deviation. The share is z^2 / (z^2 + events)."""
    is_known = np.isfinite(outcome.event)
    values = matrices.standardize_columns((scores if means is None else means @ scores)[is_known])
    coefficients, z = cox.fit_columns(values, outcome.time[is_known], outcome.event[is_known] == 1)
    shares = z**2 / (z**2 + np.nansum(outcome.event))
    return pd.DataFrame(
        {"share": shares, "p_value": 2 * ndtr(-abs(z)), "test": "cox", "level": "", "effect": coefficients}
    )


def _test_annotation(scores: Array, level: str, annotation: pd.Series, data: Dataset) -> pd.DataFrame:
    """Test the subjects' means if ``annotation`` is constant within subjects, and otherwise deviations from them."""
    if level:
        codes, levels = pd.factorize(annotation)
        annotation = pd.Series(np.where(codes < 0, np.nan, codes == levels.map(str).tolist().index(level)))
    if subjects := _select_subjects(annotation, data.subjects):
        table = _compute_f_tests(subjects[1] @ scores, annotation.iloc[subjects[0]])
    elif data.subjects is not None:
        codes = pd.factorize(data.subjects)[0]
        table = _compute_f_tests(scores - (build_averaging_matrix(codes) @ scores)[codes], annotation)
    else:
        table = _compute_f_tests(scores, annotation)
    if data.serial_weight:  # A log p-value is about proportional to the squared test statistic.
        table["p_value"] **= 1 / _compute_bartlett_factor(scores, annotation)
    return table


def _compute_f_tests(scores: Array, annotation: pd.Series) -> pd.DataFrame:
    """The share is the adjusted R^2 on a number's ranks, or on groups.

    The effect is the correlation with those ranks, or the difference of one level's mean from that of the other
    samples, in standard deviations. That level is the last of two, or the one of several that differs the most.
    """
    values, annotation = matrices.standardize_columns(scores[annotation.notna().to_numpy()]), annotation.dropna()
    n = len(annotation)
    if _is_numeric(annotation):
        ranks = annotation.rank().to_numpy(float) - (n + 1) / 2
        effects = ranks @ values / np.sqrt(n * (ranks @ ranks))
        r_squared, term_count, description = effects**2, 1, {"test": "correlation", "level": ""}
    else:
        codes, levels = pd.factorize(annotation, sort=True)
        fractions, means = np.bincount(codes)[:, None] / n, build_averaging_matrix(codes) @ values
        differences = means / (1 - fractions)
        chosen = (fractions * means * differences).argmax(axis=0) if len(levels) > 2 else np.ones(len(means.T), int)
        effects, r_squared = differences[chosen, np.arange(len(chosen))], (fractions * means**2).sum(axis=0)
        names = np.where((np.bincount(codes) >= _MIN_NAMED_LEVEL_SIZE) | (len(levels) == 2), levels.map(str), "")
        term_count, description = len(levels) - 1, {"test": "groups", "level": names[chosen]}
    residual, df = np.maximum(1 - r_squared, 1e-12), n - term_count - 1
    p_values = fdtrc(term_count, df, (1 / residual - 1) * df / term_count)
    shares = np.maximum(1 - residual * (n - 1) / df, 0)
    return pd.DataFrame({"share": shares, "p_value": p_values, **description, "effect": effects})


def _compute_bartlett_factor(values: Array, annotation: pd.Series) -> Array:
    """Return the variance inflation of each column's correlation with ``annotation``, if both are AR(1) series."""
    series = matrices.standardize_columns(
        np.column_stack([annotation.astype("category").cat.codes.to_numpy(float), values])
    )
    autocorrelations = (series[1:] * series[:-1]).mean(axis=0).clip(0, 0.99)
    products = autocorrelations[0] * autocorrelations[1:]
    return (1 + products) / (1 - products)
