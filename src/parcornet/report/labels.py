"""Abbreviation of labels, so that they fit in a figure and stay unique."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from os.path import commonprefix

_PREFIX_LENGTH = 7


def abbreviate_labels(labels: Iterable[str], max_length: int = 24) -> list[str]:
    """Keep each long label's prefix, and the part where it first differs from the most similar label.

    A label whose abbreviation is not unique is returned whole.
    """
    labels = list(labels)
    long_labels = sorted({label for label in labels if len(label) >= max_length})
    common_lengths = [0, *(len(commonprefix(pair)) for pair in itertools.pairwise(long_labels)), 0]  # noqa: RUF071
    abbreviations = {
        label: _truncate_label(label, max(common_lengths[index : index + 2]), max_length)
        for index, label in enumerate(long_labels)
    }
    counts = Counter(abbreviations.values())
    unique = {label: abbreviation for label, abbreviation in abbreviations.items() if counts[abbreviation] == 1}
    return [unique.get(label, label) for label in labels]


def _truncate_label(label: str, common_length: int, max_length: int) -> str:
    """``common_length`` is the length of the longest prefix that ``label`` has in common with another label."""
    if len(label) > max_length and common_length > max_length - _PREFIX_LENGTH:
        word_start = len(re.sub(r"[^\W_]*$", "", label[:common_length]))  # Of the first word that differs.
        suffix = label[max(word_start, common_length - _PREFIX_LENGTH) :] or label[-_PREFIX_LENGTH:]
        label = f"{label[:_PREFIX_LENGTH]}…{suffix}"
    return label if len(label) <= max_length else f"{label[: max_length - 1]}…"
