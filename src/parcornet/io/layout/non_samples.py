"""Rows among the samples that do not behave like them: statistics of the variables, and rows of codes.

The evidence is the name (outside the samples' pattern, or with a word such as "score") and the values (constant, of
another scale, or uncorrelated with samples that correlate with each other). A name in the pattern is always a sample's,
so a failed sample is left to preprocessing.
"""

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from parcornet.compute.arrays import Array
from parcornet.io.layout import patterns, profiles
from parcornet.io.layout.patterns import match_names
from parcornet.io.layout.table import Table, select_evenly

_MAX_END_ROWS = 60  # Only this many rows at each end are candidates.
_MAX_BULK_SAMPLES = 1000  # More are cells, whose barcodes form no series and whose values vary widely.
_MIN_REFERENCE_ROWS = 3
_MIN_REFERENCE_CORRELATION = 0.5


def find_non_samples(samples: Table, known: Array) -> Array:
    """Return the mask of such rows. ``known`` marks those that are already set aside."""
    mask, remaining = np.zeros(len(known), bool), np.flatnonzero(~known)
    # Sparse formats keep their annotations apart from the matrix.
    if (
        issparse(samples.values)
        or isinstance(samples.rows.index, pd.RangeIndex)
        or len(remaining) <= _MIN_REFERENCE_ROWS
    ):
        return mask
    ends = np.r_[remaining[:_MAX_END_ROWS], remaining[-_MAX_END_ROWS:]]
    rows = np.union1d(ends, select_evenly(remaining, profiles.MAX_PROFILE_COUNT))
    names = samples.rows.index[rows].map(str)
    is_serial, has_digit = patterns.match_name_patterns(names), match_names(names, r".*\d.*")
    if len(remaining) > _MAX_BULK_SAMPLES and has_digit.all():
        return mask
    has_word = np.zeros(len(rows), bool)
    if has_variable_rows := samples.orientation.variables_in == "rows":
        words = pd.Series([patterns.find_statistic_words(name) for name in names])
        # A word in most of the names is part of the samples' names.
        has_word = ((words != "") & (2 * words.map(words.value_counts()) <= len(rows))).to_numpy(copy=True)
        # A header of several rows may mark a column as a summary, above the name of its group.
        for _, cells in samples.rows.iloc[rows].select_dtypes(object).items():
            has_word |= match_names(cells.astype(str).tolist(), f"{patterns.SUMMARIES}|stdev") & ~is_serial
    if not (has_word | ~is_serial).any() or not (has_variable_rows or is_serial.mean() > 0.9):
        return mask

    values = samples.get_dense_block(rows, profiles.MAX_PROFILE_LENGTH)
    is_constant = profiles.count_levels(values) < 2
    is_reference = ~has_word & ~is_constant
    if has_pattern := (is_reference & is_serial).sum() >= max(_MIN_REFERENCE_ROWS, is_reference.sum() / 3):
        is_reference &= is_serial
    if is_reference.sum() < _MIN_REFERENCE_ROWS:  # A table of results, or of one sample, has only statistics.
        mask[rows] = (has_word | is_constant) & ~is_serial & ((has_word & ~is_serial).sum() > 2)
        return mask
    difference_counts = _count_differences(values, is_reference) + is_constant
    is_statistic = has_word & ((difference_counts > 0) | (has_pattern & ~is_serial))
    # A name with a digit is more likely a sample's, so it takes two differences.
    is_unlike = ~is_serial & (difference_counts > has_digit)
    if len(sample_indices := np.flatnonzero(is_reference & ~is_unlike)):
        is_unlike[sample_indices[0] : sample_indices[-1]] = False  # Annotations stand before or after the samples.
        mask[rows] = is_statistic | is_unlike
        # Where the samples' names form a series, other words beyond an annotation are annotations too.
        separators, first, last = np.flatnonzero(mask | known), rows[sample_indices[0]], rows[sample_indices[-1]]
        is_beyond = (rows < separators[separators < first].max(initial=0)) | (
            rows > separators[separators > last].min(initial=len(mask))
        )
        mask[rows] |= is_beyond & ~has_digit & has_pattern & has_variable_rows
    return mask


def _count_differences(values: Array, is_reference: Array) -> Array:
    """Count the ways in which each row differs from the reference rows: scale, correlation and being codes."""
    scales = profiles.compute_log_scales(values)
    low, high = np.quantile(scales[is_reference], [0.25, 0.75])
    counts = ((scales < low - profiles.MIN_LOG_SCALE_GAP) | (scales > high + profiles.MIN_LOG_SCALE_GAP)).astype(int)
    if (np.nan_to_num(values[is_reference]) % 1 != 0).any(axis=1).mean() > 0.9:
        counts += profiles.match_integer_codes(values)
    if values.shape[1] >= profiles.MIN_PROFILE_LENGTH:
        scores = profiles.compute_rank_scores(values)
        # Each reference row is left out of the sum that it is compared with.
        others = scores[is_reference].sum(axis=0) - scores * is_reference[:, None]
        correlations = (scores * others).sum(axis=1) / np.linalg.norm(others, axis=1).clip(1e-12)
        if (typical := np.quantile(correlations[is_reference], 0.25)) >= _MIN_REFERENCE_CORRELATION:
            counts += correlations < typical / 2
    return counts
