"""Columns that repeat one set of sample names under several prefixes or suffixes, such as Intensity and iBAQ.

A factorial design, such as P1_tumour and P1_normal, has names of the same form. So the affixes count as measures only
if they have words for quantities, or if their values have different scales or are rescaled copies.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from parcornet.compute.arrays import Array
from parcornet.core.names import to_name_list
from parcornet.errors import InputError, format_names
from parcornet.io.layout import patterns, profiles
from parcornet.io.layout.patterns import match_names, to_words
from parcornet.io.layout.table import Table, select_evenly
from parcornet.io.options import ReadOptions

ALL_MEASURES = "all"
_MAX_COLUMNS = 20_000  # A wider table holds cells, which have one measure.
_MAX_UNSCREENED_COLUMNS = 200
_MAX_NAME_LENGTH = 300
_SEPARATOR = re.compile(r"[\s._:,;|/-]+")
_MULTIPLICITY = r"___\d"  # MaxQuant's suffix for the number of modifications.
_REPLICATE = r"(r|rep|replicate)?[ ._-]?\d+|[a-z]"
_MIN_LOG_SCALE_GAP = 0.5  # Between every column of one affix and every column of another.
_MIN_COPY_CORRELATION = 0.9999
_UNRANKED = len(patterns.PREFERRED_MEASURES) + 1


class _Affix(NamedTuple):
    text: str
    is_prefix: bool

    @property
    def label(self) -> str:
        return self.text.strip(" ._:,;|/-")


class _Grid(NamedTuple):
    """Every stem occurs with every affix."""

    stems: list[str]
    indices: dict[_Affix, Array]
    """The row of each stem, by affix."""

    @property
    def size(self) -> int:
        return len(self.stems) * len(self.indices)


def select_measure(table: Table, options: ReadOptions) -> Table:
    """Keep the rows of one measure, and name them by their stems. ``table`` has the file's columns as its rows."""
    if options.measure == ALL_MEASURES or issparse(table.values) or table.rows.index.inferred_type != "string":
        return table
    names = table.rows.index.tolist()
    if options.measure is None and len(names) > _MAX_UNSCREENED_COLUMNS and not _screen_for_measures(table):
        return table
    kept, stems, requested, alternatives = np.arange(len(names)), names, options.measure, []
    # Affixes can be nested, as in "Intensity s1___2".
    while choice := _choose_measure(table, kept, stems, requested):
        grid, affix = choice
        alternatives += [other.label for other in grid.indices if other != affix and other.label]
        kept, stems, requested = kept[grid.indices[affix]], grid.stems, None
    if stems is names:
        return table
    is_total = _find_totals(stems)
    kept, stems = kept[~is_total], list(itertools.compress(stems, ~is_total))
    is_kept = np.isin(np.arange(len(names)), kept)
    is_restored = ~is_kept & table.rows.index.isin(options.restore)
    if len(others := table.rows.index[~is_kept & ~is_restored]):
        text = (
            f"Took the {len(kept):,} columns like {names[kept[0]]!r} as the samples, "
            f"and set aside the others: {format_names(others)}."
        )
        details = {"example": names[kept[0]], "names": to_name_list(others), "alternatives": alternatives}
        options.add_note("measure", text, n_kept=len(kept), **details)
    renamed = np.array(names, object)
    renamed[kept] = stems
    table = table.move_to_annotations(~is_kept & ~is_restored)
    return replace(table, rows=table.rows.set_axis(renamed[is_kept | is_restored].tolist()))


def _screen_for_measures(table: Table) -> bool:
    """Screen a subset of the rows for words or differences in scale, since the search for affixes is slow."""
    rows = np.random.default_rng(0).choice(len(table.rows), profiles.MAX_PROFILE_COUNT)  # Even steps could alias.
    if any(map(patterns.find_statistic_words, table.rows.index[rows])):
        return True
    return bool(np.ptp(np.quantile(np.nan_to_num(_compute_scales(table, rows)), [0.1, 0.9])) > _MIN_LOG_SCALE_GAP)


def _find_totals(names: list[str]) -> Array:
    """Return the mask of the names that all others extend. MaxQuant sums channel "1" over "1 a" and "1 b"."""
    mask = np.zeros(len(names), bool)
    for grid in _iter_grids(names):
        if len(grid.indices) > 2 and grid.size == len(names):
            mask[grid.indices.get(_Affix("", False), [])] = True
    return mask


def has_measures(names: list[str]) -> bool:
    """Return whether most of ``names`` repeat at least four stems under affixes with words for measures."""
    if not patterns.match_words(select_evenly(np.array(names), 100), patterns.STATISTIC_WORDS).any():
        return False
    return any(
        len(grid.stems) > 3 and 2 * grid.size > len(names) and _has_measure_words(grid) for grid in _iter_grids(names)
    )


def _choose_measure(table: Table, rows: Array, names: list[str], requested: str | None) -> tuple[_Grid, _Affix] | None:
    """``names`` are the current names of ``rows``."""
    grids = sorted(_iter_grids(names), key=lambda grid: (-grid.size, -len(grid.stems)))
    ranks = {affix: _rank_affix(affix) for grid in grids for affix in grid.indices}
    choices = [(grid, affix) for grid in grids for affix in grid.indices]
    if requested is not None:
        if matches := [
            choice for choice in choices if choice[1].text and to_words(choice[1].text) == to_words(requested)
        ]:
            return matches[0]
        raise InputError(f"measure is {requested!r}, but no columns start or end with it: {format_names(names, 8)}.")

    def compute_scale(grid: _Grid, affix: _Affix) -> float:
        """Amounts are usually larger than scores and counts, so the message lists them first."""
        return float(np.nan_to_num(_compute_scales(table, rows[grid.indices[affix][:10]])).mean())

    preferred = [choice for choice in choices if ranks[choice[1]] < _UNRANKED - 1 and choice[0].size > 2]
    for grid, affix in sorted(preferred, key=lambda choice: ranks[choice[1]]):
        if _has_measure_words(grid) or _is_only_measure(table, rows, grid.indices[affix]):
            return grid, affix
    for grid in grids:
        if len(grid.indices) < 2 or 2 * grid.size <= len(names):
            continue
        if _has_measure_words(grid) or _has_distinct_values(table, rows, grid):
            if ranks[affix := min(grid.indices, key=ranks.__getitem__)] < _UNRANKED:
                return grid, affix
            labels = [affix.label for affix in sorted(grid.indices, key=lambda affix: -compute_scale(grid, affix))]
            raise InputError(
                f"The columns repeat {len(grid.stems):,} sample names ({format_names(grid.stems, 2)}) under several "
                f'measures: {format_names(labels, 12)}. Choose one, as with --measure "{labels[0]}" (measure= in '
                f"Python). If every column is a sample, give --measure {ALL_MEASURES}."
            )
    return None


def _iter_grids(names: list[str]) -> Iterator[_Grid]:
    """Yield, for each set of stems that some affix has, the grid of all the affixes that have them."""
    if len(names) > _MAX_COLUMNS:
        return
    rows: dict[_Affix, dict[str, int]] = defaultdict(dict)
    for row, name in enumerate(names):
        for match in _SEPARATOR.finditer(name if len(name) <= _MAX_NAME_LENGTH else ""):
            if match.start() > 0 and match.end() < len(name):
                rows[_Affix(name[: match.end()], True)].setdefault(name[match.end() :], row)
                rows[_Affix(name[match.start() :], False)].setdefault(name[: match.start()], row)
    rows = {affix: stems for affix, stems in rows.items() if len(stems) > 1}
    stem_sets = {(affix.is_prefix, frozenset(stems)): list(stems) for affix, stems in reversed(rows.items())}
    rows |= {_Affix("", is_prefix): {name: row for row, name in enumerate(names)} for is_prefix in (True, False)}
    affixes_by_stem = defaultdict(list)
    for affix, stems in rows.items():
        for stem in stems:
            affixes_by_stem[affix.is_prefix, stem].append(affix)
    for (is_prefix, stem_set), stem_list in reversed(stem_sets.items()):
        candidates = min((affixes_by_stem[is_prefix, stem] for stem in stem_list), key=len)
        affixes = [affix for affix in candidates if rows[affix].keys() >= stem_set]
        yield _Grid(stem_list, {affix: np.array([rows[affix][stem] for stem in stem_list]) for affix in affixes})


def _rank_affix(affix: _Affix) -> int:
    """The columns without an affix come after the preferred measures, and before all others."""
    words, preferences = to_words(affix.text), (*patterns.PREFERRED_MEASURES, "")
    return next((rank for rank, pattern in enumerate(preferences) if re.fullmatch(pattern, words)), _UNRANKED)


def _has_measure_words(grid: _Grid) -> bool:
    """Return whether two affixes name measures with different words. "wt counts" and "ko counts" do not."""
    texts = [affix.text for affix in grid.indices]
    words = {text if re.fullmatch(_MULTIPLICITY, text) else patterns.find_statistic_words(text) for text in texts}
    return len(words - {""}) + ("" in texts) > 1


def _compute_scales(table: Table, rows: Array) -> Array:
    return profiles.compute_log_scales(table.get_dense_block(rows, profiles.MAX_PROFILE_LENGTH))


def _is_only_measure(table: Table, rows: Array, indices: Array) -> bool:
    """Return whether there are other rows, and they are not further samples: few of them have the same scale."""
    if len(indices) == len(rows):
        return len(rows) < len(table.rows)
    inside, outside = (
        _compute_scales(table, select_evenly(part, profiles.MAX_PROFILE_COUNT))
        for part in (rows[indices], np.delete(rows, indices))
    )
    is_alike = np.abs(outside - np.median(np.nan_to_num(inside))) < profiles.MIN_LOG_SCALE_GAP
    return bool(is_alike.sum() < min(len(inside) / 2, 3))


def _has_distinct_values(table: Table, rows: Array, grid: _Grid) -> bool:
    """Return whether the affixes differ in scale, or one is a monotone function of the first for every stem."""
    if (
        len(grid.stems) < 3
        or len(grid.indices) > profiles.MAX_PROFILE_COUNT
        or match_names(grid.stems, _REPLICATE).all()
    ):
        return False
    blocks = [
        table.get_dense_block(rows[indices[:10]], profiles.MAX_PROFILE_LENGTH) for indices in grid.indices.values()
    ]
    scales = np.nan_to_num([profiles.compute_log_scales(block) for block in blocks])
    gap = scales.min(axis=1).max() - scales.max(axis=1).min()
    if gap > max(_MIN_LOG_SCALE_GAP, np.median(np.ptp(scales, axis=1))) and len(blocks) <= len(grid.stems):
        return True
    first, *others = map(profiles.compute_rank_scores, blocks)
    is_copy = [(first * scores).sum(axis=1).min() > _MIN_COPY_CORRELATION for scores in others]
    return first.shape[1] >= profiles.MIN_PROFILE_LENGTH and any(is_copy)
