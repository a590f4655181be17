"""Ordered answers in words, such as "Agree" or "3 - Often", and their integer codes."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from parcornet.errors import InputError, format_count, format_names
from parcornet.io.layout import numbers
from parcornet.io.layout.sheet import MIN_ITEMS, Sheet
from parcornet.io.options import ReadOptions

_MAX_LEVELS = 15
_MAX_LABEL_ROWS = 2  # Survey programs write the questions and their identifiers under the header.
_MIN_CODED_FRACTION = 0.9
_INSPECTED_CELLS = 200


def _build_bipolar_scale(negative: str, positive: str) -> list[str]:
    degrees = ["very strongly|completely|totally|extremely", "strongly|very|definitely", "", "mostly|moderately"]
    degrees += ["somewhat|partly|tend to|fairly", "slightly|mildly|a little"]

    def list_levels(word: str) -> list[str]:
        return [f"({degree}) {word}|{word} ({degree})" if degree else word for degree in degrees]

    return [*list_levels(negative), "neutral|undecided|neither( .*)?", *reversed(list_levels(positive))]


_BINARY_SCALE = ["no|false", "yes|true"]
_SCALES = [
    *(
        _build_bipolar_scale(prefix + word, word)
        for prefix, word in (
            ("dis", "agree"), ("(dis|un)", "satisfied"), ("un", "likely"), ("un", "important"), ("in", "accurate"),
            ("un", "favou?rabl[ey]"), ("un", "comfortable"), ("un", "characteristic"), ("un", "true"),
        )
    ),
    ["never", "almost never|very rarely|hardly ever", "rarely|seldom", "occasionally|sometimes", "fairly often",
     "often|frequently", "very often|very frequently|usually|most of the time", "almost always", "always"],
    ["none of the time", "a little of the time", "some of the time", "most of the time", "all of the time"],
    ["not at all", "several days", "more than half (of )?the days", "nearly every day"],
    ["not at all|very slightly or not at all", "a little( bit)?|slightly|not much", "somewhat|some|moderately",
     "quite a (bit|lot)", "a lot|very( much)?", "extremely|a great deal"],
    ["none|absent", "minimal|very mild", "mild", "moderate", "severe", "very severe|extreme"],
    ["very poor|very bad", "poor|bad", "fair|average", "good", "very good", "excellent"],
    ["very low", "low", "medium|moderate", "high", "very high"],
    _BINARY_SCALE,
]  # fmt: skip
_NO_ANSWER = re.compile(
    r"(i )?(don.?t|do not) know|not sure|unsure|no (opinion|answer|response)|not applicable|.*\(n/a\)|refused|"
    r"prefer not to (say|answer)"
)
_NUMBERED = re.compile(r"(-?\d\d?)(?: ?[-\u2013=:.)] ?| \(?)[^\W\d].*|[^\W\d].* \((-?\d\d?)\)|(-?\d\d?)")


class Item(NamedTuple):
    scale: int | None
    """The index in ``_SCALES``, or None if the answers carry their own numbers."""
    codes: dict[str, float]
    """By the cell's text. NaN is a refusal to answer, or an empty cell."""


def find_items(sheet: Sheet, header: list[str], options: ReadOptions) -> dict[int, Item]:
    """Return the columns whose answers are numbered or on a standard scale, by column index."""
    matches = {k: _match_scale(counts) for k, counts in _count_levels(sheet, header, options).items()}
    # On a scale that other columns follow closely, a partial match is an item too. Its other cells become errors.
    scales = {item.scale for item, fraction in matches.values() if fraction >= _MIN_CODED_FRACTION}
    items = {k: item for k, (item, fraction) in matches.items() if item.scale in scales and fraction > 0.5}
    binary_columns = [k for k, item in items.items() if item.scale == len(_SCALES) - 1]
    if len(binary_columns) <= len(sheet.numeric_columns):  # Beside many measurements, these describe the samples.
        items = {k: item for k, item in items.items() if k not in binary_columns}
    return items if len(items) >= MIN_ITEMS else {}


def _count_levels(sheet: Sheet, header: list[str], options: ReadOptions) -> dict[int, Counter[str]]:
    """Count the cells of each column that has words, few levels and no role given by an option."""
    reserved_names = {*options.requested_annotations, *options.excluded_names}
    # A scale may have words only at its ends, as in "1 - not at all", 2, 3, 4 and "5 - very".
    numbered_texts = set(filter(_NUMBERED.fullmatch, {text for _, _, text in sheet.text_cells}))
    mixed_columns = {sheet.numeric_columns[column] for _, column, text in sheet.text_cells if text in numbered_texts}
    counts: dict[int, Counter[str]] = {}
    if len(sheet.text_columns) + len(mixed_columns) < MIN_ITEMS:
        return counts
    for k in sorted({*sheet.text_columns, *mixed_columns}):
        if header[k] in reserved_names:
            continue
        cells = sheet.get_cells(k)
        if len(set(cells[_MAX_LABEL_ROWS:_INSPECTED_CELLS])) <= _MAX_LEVELS:
            counts[k] = Counter(cells)
    return counts


def _match_scale(counts: Counter[str]) -> tuple[Item, float]:
    """Return the best scale, and the fraction of the answers that it codes."""
    if len(counts) > 2 * _MAX_LEVELS:
        return Item(None, {}), 0.0
    keys = {cell: " ".join(cell.lower().removesuffix(".").split()) for cell in counts}
    missing = {cell: np.nan for cell, key in keys.items() if numbers.is_missing(key) or _NO_ANSWER.fullmatch(key)}
    numbered = {cell: float(match[match.lastindex or 0]) for cell in keys if (match := _NUMBERED.fullmatch(cell))}
    candidates = [] if all(map(numbers.is_numeric_text, numbered)) else [Item(None, numbered)]
    for index, scale in enumerate(_SCALES):
        codes = {cell: float(k) for cell in keys for k, level in enumerate(scale) if re.fullmatch(level, keys[cell])}
        candidates.append(Item(index, codes))
    best = max(candidates, key=lambda item: sum(counts[cell] for cell in item.codes))
    coded_count = sum(counts[cell] for cell in best.codes)
    other_count = sum(count for cell, count in counts.items() if cell not in best.codes and cell not in missing)
    level_count = len(set(best.codes.values()))
    # Two different answers with one code, such as "occasionally" and "sometimes", have no standard order.
    is_ordered = 1 < level_count == len({keys[cell] for cell in best.codes})
    fraction = coded_count / max(coded_count, coded_count + other_count - _MAX_LABEL_ROWS, 1)
    return best._replace(codes=missing | best.codes), fraction * is_ordered


def encode_items(sheet: Sheet, header: list[str], items: dict[int, Item], options: ReadOptions) -> None:
    """Replace these columns by their codes. The levels of a scale that any item uses are numbered from 1."""
    used_codes: dict[int | None, dict[float, str]] = {}
    for item in items.values():
        used_codes.setdefault(item.scale, {}).update(
            {code: text for text, code in item.codes.items() if not np.isnan(code)}
        )
    columns = {}
    for k, (scale, codes) in items.items():
        if scale is not None:
            ranks = {code: rank for rank, code in enumerate(sorted(used_codes[scale]), 1)}
            codes = {text: ranks.get(code, np.nan) for text, code in codes.items()}
        cells = sheet.get_cells(k)
        columns[k] = np.array([codes.get(cell, np.nan) for cell in cells]), [cell not in codes for cell in cells]
    sheet.set_numeric_columns(columns)
    scales = [[texts[code] for code in sorted(texts)] for scale, texts in used_codes.items() if scale is not None]
    rules = [f"from 1 in the order {' < '.join(scale)}" for scale in scales] + ["by their numbers"] * (
        None in used_codes
    )
    names = [header[k] for k in items]
    text = (
        f"Coded the answers in {format_count(len(names), 'column')} ({format_names(names, 3)}) {', and '.join(rules)}."
    )
    options.add_note("coded-answers", text, names=names, scales=scales)


def check_no_uncoded_items(sheet: Sheet, header: list[str], options: ReadOptions) -> None:
    """Raise if a large part of the columns have the same few words, since the others are then only the remainder."""
    if options.selected_names is not None or len(sheet.text_columns) < max(MIN_ITEMS, len(sheet.numeric_columns) / 2):
        return
    level_sets = {
        k: {cell for cell, count in counts.items() if count > 1 and not numbers.is_missing(cell)}
        for k, counts in _count_levels(sheet, header, options).items()
        if k in sheet.text_columns
    }
    column_counts = Counter(level for levels in level_sets.values() for level in levels)
    columns = [
        k
        for k, levels in level_sets.items()
        if len(levels) > 1 and 2 * sum(column_counts[level] >= MIN_ITEMS for level in levels) > len(levels)
    ]
    if len(columns) >= max(MIN_ITEMS, len(sheet.numeric_columns) / 2):
        raise InputError(
            f"{len(columns):,} columns ({format_names((header[k] for k in columns), 3)}) hold answers in words whose "
            f"order is not known: {format_names(sorted(level_sets[columns[0]]), 7)}. Replace the words by numbers, or "
            'number them as in "1 - never". To fit other columns without these, name them with --include.'
        )
