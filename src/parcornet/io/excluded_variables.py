"""Variables that would only give false edges. They are not fitted, and stay in the result as isolated nodes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from parcornet.core.dataset import Dataset
from parcornet.errors import format_count, format_names
from parcornet.io.layout import patterns
from parcornet.io.layout.patterns import match_names

_RANKS = {
    "k": "kingdom",
    "d": "domain",
    "p": "phylum",
    "c": "class",
    "o": "order",
    "f": "family",
    "g": "genus",
    "s": "species",
}
_TRUE_FLAGS = ["True", "TRUE", "true", True, 1]
_NCOUNTER_CONTROL_COUNT = 12  # Every panel has six positive controls, and at least six negative ones.
_CONTROL_CLASSES = r"positive|negative|spike-?in"
_CHILD_NAME = r".+[|;] ?([a-z]__.*|unclassified)"
_SEPARATOR = re.compile("[|;]")
_LAST_PART = re.compile(r"[|;] ?[^|;]*$")


def exclude_artifacts(data: Dataset) -> Dataset:
    return exclude_decoys(_select_one_rank(data))


def _select_one_rank(data: Dataset) -> Dataset:
    """MetaPhlAn lists each clade with its subclades, and HUMAnN each pathway with its contributions by species."""
    names = data.names
    if not _SEPARATOR.search("".join(names.tolist())) or not (is_child := match_names(names, _CHILD_NAME)).any():
        return data
    if 2 * pd.Index([_LAST_PART.sub("", name) for name in names[is_child]]).isin(names).sum() <= is_child.sum():
        return data
    kept, rank = ~is_child, None
    if match_names(names[is_child], r"[a-z]__.*").all():
        ranks = names.str.extract(r"([a-z])__[^|;]*$", expand=False)
        lowest = next((rank for rank in reversed(_RANKS) if rank in ranks), ranks[is_child][0])
        kept, rank = np.asarray(ranks == lowest), _RANKS.get(lowest, lowest)
    description = f"at the rank of {rank}" if rank else "totals, without their shares by species"
    text = (
        f"The variables are nested, each a sum of those below it. Fitted only the {kept.sum():,} {description}. "
        "To fit others, choose them with --include."
    )
    return data.exclude_columns(~kept).append_step("one-rank", text, caution=True, n_kept=int(kept.sum()), rank=rank)


def get_decoy_flags(variables: pd.DataFrame) -> pd.DataFrame:
    """Return the annotations that mark decoys and contaminants, as MaxQuant does with "+"."""
    return variables.loc[:, match_names(variables.columns, patterns.DECOY_FLAGS)]


def exclude_controls(data: Dataset, protected_names: list[str]) -> Dataset:
    """Exclude the control probes, spike-ins and decoys that a file marks by name or by nCounter's probe class.

    ``protected_names`` stay, and lose their decoy flags.
    """
    names, annotations = data.names, data.variables.iloc[data.kept]
    mask, is_ncounter = match_names(names, patterns.CONTROL_NAMES), match_names(names, patterns.NCOUNTER_CONTROL_NAMES)
    mask |= is_ncounter & (is_ncounter.sum() >= _NCOUNTER_CONTROL_COUNT)
    for _, column in annotations.loc[:, patterns.match_words(annotations.columns, "(code)?class|type")].items():
        # Without endogenous probes, "positive" and "negative" may be ionisation modes.
        if match_names(cells := column.astype(str).tolist(), r"endogenous\d*").any():
            mask |= match_names(cells, _CONTROL_CLASSES)
    if protected_names:
        mask &= ~names.isin(protected_names)
        flags, is_protected = get_decoy_flags(data.variables), data.variables.index.isin(protected_names)
        data = replace(data, variables=data.variables.assign(**{key: flags[key].mask(is_protected) for key in flags}))
    if not 0 < mask.sum() < len(mask) - 1:  # A table of controls alone is a study of them.
        return data
    count = format_count(int(mask.sum()), "variable")
    text = f"Left out {count} marked as control, spike-in, decoy or contaminant: {format_names(names[mask])}."
    return data.exclude_columns(mask).append_step("controls", text, caution=True, variables=names[mask].tolist())


def exclude_decoys(data: Dataset) -> Dataset:
    if data.variables.columns.empty:
        return data
    flags = get_decoy_flags(data.variables)
    # A questionnaire's items may be marked True under "reverse", so only "+" counts there.
    is_flagged = flags.isin(["+"]) | (flags.isin(_TRUE_FLAGS) & ~match_names(flags.columns, "reverse"))
    if not (is_decoy := is_flagged.any(axis=1).to_numpy()[data.kept]).any():
        return data
    names = data.names[is_decoy]
    text = f"Left out {format_count(len(names), 'variable')} flagged as decoy or contaminant: {format_names(names)}."
    return data.exclude_columns(is_decoy).append_step("decoys", text, caution=True, variables=names.tolist())
