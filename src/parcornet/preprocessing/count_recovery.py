"""Counts from normalised values. In a sparse table, a sample's smallest positive value is one count.

Normalised values hide the depth but keep its effects: the zeros stay zero, and every other value is divided by a total
that a few abundant variables decide.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.thresholds import Thresholds

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "x": np.positive,
    "log(1 + x)": np.expm1,
    "log2(1 + x)": lambda values: np.expm1(np.log(2) * values),
    "log10(1 + x)": lambda values: np.expm1(np.log(10) * values),
}


def recover_counts(data: Dataset, config: PreprocessingConfig) -> Dataset:
    thresholds, (minima, _, is_integer) = config.thresholds, data.ranges
    if data.transformation or not config.prefers_counts or not data.complete or (minima < 0).any():
        return data
    if np.count_nonzero((minima == 0) & ~is_integer) < thresholds.min_variable_count:
        return data
    source = data.values if data.reference_values is None else data.reference_values
    table = csr_array(source, dtype=np.float64, copy=issparse(source))
    table.eliminate_zeros()
    if not (table.data > 0).all() or (transform := _identify_transform(table, thresholds)) is None:
        return data
    table.data = np.rint(_divide_by_row_minima(table, transform)[0])
    counts: Any = table if issparse(source) else table.toarray()
    if data.reference_values is None:
        data = replace(data, values=counts, size_factors=None)
    else:
        data = replace(data, values=counts[:, data.column_ids], reference_values=counts)
    return data.append_step("depth", method="count-recovery", recovered_from=transform)


@np.errstate(all="ignore")  # The wrong inverse may overflow.
def _identify_transform(table: csr_array, thresholds: Thresholds) -> str | None:
    """Return the transform whose inverse makes each row's values integer multiples of the smallest."""
    order = np.argsort(table.sum(axis=1), kind="stable")
    sample = table[order[:: -(-len(order) // thresholds.max_sampled_columns)]]
    for transform in _INVERSES:
        ratios, units = _divide_by_row_minima(sample, transform)
        # Rounding blurs large multiples, and a ratio of 1 is no evidence.
        informative = ratios[(ratios > 1 + 1e-3) & (ratios < thresholds.max_discrete_levels)]
        # Ratings and rounded measurements are multiples of a step too, but of the same few steps in every row.
        frequencies = np.unique(np.log(units).round(4), return_counts=True)[1] / len(units)
        is_rounded = 1 / (frequencies @ frequencies) < thresholds.max_discrete_levels and not np.allclose(
            units, 1, 1e-2
        )
        if is_rounded or len(informative) < thresholds.min_variable_count or not np.isfinite(ratios).all():
            continue
        if np.mean(np.cos(2 * np.pi * informative) * (informative > 1.5)) > thresholds.min_integer_score:
            return transform
    return None


def _divide_by_row_minima(table: csr_array, transform: str) -> tuple[Array, Array]:
    """Return the stored values after the inverse transform, over their row's minimum, and those minima."""
    values, lengths = _INVERSES[transform](table.data), np.diff(table.indptr)
    minima = np.minimum.reduceat(values, table.indptr[:-1][lengths > 0]) if len(values) else values
    return values / np.repeat(minima, lengths[lengths > 0]), minima
