"""Lists of variables that use another identifier than the table, such as gene symbols beside Ensembl IDs."""

import re
from collections.abc import Iterable

import pandas as pd

from parcornet.io.layout import labels

_LIST_HEADING = re.compile(r"x|v1|tfs?|(transcription[ _.]factor|regulator|hub|target)s?", re.IGNORECASE)


def find_aliases(requested_names: Iterable[str], variables: pd.DataFrame) -> dict[str, list[str]]:
    """Return the variables of each requested name that the index lacks, by the annotation that has most of those.

    Only an annotation with mostly distinct values counts. One value may still stand for several probes.
    """
    if variables.columns.empty or not len(unknown := pd.Index(requested_names).difference(variables.index)):
        return {}
    columns = (column.dropna().convert_dtypes() for _, column in variables.items() if column.dtype.kind in "iufO")
    candidates = [column.astype(str) for column in columns if 3 * column.nunique() > len(column)]
    matches = max((column[column.isin(unknown)] for column in candidates), key=pd.Series.nunique, default=None)
    return (
        {} if matches is None else {str(alias): list(names) for alias, names in matches.groupby(matches).groups.items()}
    )


def resolve_names(requested_names: list[str], variables: pd.DataFrame, known_names: Iterable[str] = ()) -> list[str]:
    """Replace aliases by the variables' names, and drop a first entry that is a heading and names nothing.

    ``known_names`` are left as they are.
    """
    known_names = set(known_names)
    aliases = find_aliases([name for name in requested_names if name not in known_names], variables)
    names = [name for requested in requested_names for name in aliases.get(requested, [requested])]
    if len(names) > 1 and names[0] not in variables.index and names[0] not in known_names:
        return names[bool(labels.is_identifier_heading(names[0]) or _LIST_HEADING.fullmatch(names[0])) :]
    return names
