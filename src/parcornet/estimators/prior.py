"""Prior knowledge about the network."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.names import get_indices, to_name_list
from parcornet.core.pairs import Pairs, encode_unordered, split_keys
from parcornet.core.penalty import Penalty
from parcornet.errors import InputError, check_number
from parcornet.io.name_lists import find_aliases, resolve_names


@dataclass(frozen=True, eq=False)
class Prior:
    """Prior knowledge, by name. An edge list is a sequence of tuples, or a frame whose first columns are the same.

    Parameters
    ----------
    required : edge list of (source, target), optional
        Edges that are not penalised, and so are always present.
    forbidden : edge list of (source, target), optional
        Edges that are never present.
    multipliers : edge list of (source, target, multiplier), optional
        Each pair's penalty is multiplied by this: under 1 favours the edge, and over 1 discourages it.
    hubs : names, optional
        Known hubs, such as transcription factors.
    hub_factor : float, default 0.85
        An edge's penalty is multiplied by this for each of its ends that is a known hub.
    regulators : names, optional
        Only pairs that hold one of these can be edges, and the regulator is the source. That direction comes from this
        list, not from the data. Names that the table lacks are passed over, with a note.

    Notes
    -----
    A name that the table lacks is looked up in the variables' annotations, such as ``gene_name``.
    Multipliers and hubs also weight the edge tests, so they count when ``fdr`` selects the edges.

    Examples
    --------
    >>> from parcornet import Prior, Space, simulate
    >>> X = simulate("hub", p=100, n=200, seed=0).data
    >>> model = Space(prior=Prior(required=[("g50", "g60")], hubs=["g1"])).fit(X)
    >>> "g60" in model.network_.around("g50").names
    True
    """

    required: Any = ()
    forbidden: Any = ()
    multipliers: Any = ()
    hubs: Iterable[str] = ()
    hub_factor: float = 0.85
    regulators: Iterable[str] | None = None

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if isinstance(value, Iterator):  # An iterator can be read only once.
                object.__setattr__(self, name, list(value))

    def _resolve_names(self, variables: pd.DataFrame) -> "Prior":
        """Return the prior in the variables' own names, where it uses those of an annotation such as ``gene_name``."""

        def resolve_edges(edges: Any, width: int) -> list[tuple[Any, ...]]:
            rows = _get_rows(edges, width)
            aliases = find_aliases([str(end) for row in rows for end in row[:2]], variables)
            return [
                (*ends, *row[2:])
                for row in rows
                for ends in itertools.product(*(aliases.get(str(end), [end]) for end in row[:2]))
            ]

        return replace(
            self,
            required=resolve_edges(self.required, 2),
            forbidden=resolve_edges(self.forbidden, 2),
            multipliers=resolve_edges(self.multipliers, 3),
            hubs=resolve_names(to_name_list(self.hubs), variables),
            regulators=None if self.regulators is None else resolve_names(to_name_list(self.regulators), variables),
        )

    def penalty(self, names: pd.Index) -> Penalty:
        """Return the prior as solvers take it.

        Parameters
        ----------
        names : pandas.Index
            Of the variables, in order.

        Returns
        -------
        Penalty
            At an alpha of 1.
        """
        check_number("hub_factor", self.hub_factor, 0, exclude_low=True)
        factors = np.ones(len(names))
        factors[get_indices(names, self.hubs, "The list of hubs")] = self.hub_factor
        lists = [
            _parse_pairs(names, self.required, "The list of required edges", 0.0),
            _parse_pairs(names, self.forbidden, "The list of forbidden edges", np.inf),
            _parse_pairs(names, self.multipliers, "The list of multipliers", None),
        ]
        pairs = Pairs.from_unsorted(*(np.concatenate(parts) for parts in zip(*lists, strict=True)))
        repeated = np.diff(pairs.keys, prepend=-1) == 0
        if len(conflicts := pairs.keys[repeated & (pairs.values != np.roll(pairs.values, 1))]):
            i, j = split_keys(conflicts[:1], len(names))
            raise InputError(f"The prior gives the pair {names[i[0]]!r} and {names[j[0]]!r} two different penalties.")
        penalty = Penalty(1.0, factors, pairs.where(~repeated), self._find_regulators(names))
        allowed = penalty.is_candidate(penalty.multipliers.keys)
        if len(invalid := penalty.multipliers.keys[~allowed & (penalty.multipliers.values == 0)]):
            i, j = split_keys(invalid[:1], len(names))
            raise InputError(
                f"The prior requires the edge of {names[i[0]]!r} and {names[j[0]]!r}, but neither is a regulator."
            )
        return replace(penalty, multipliers=penalty.multipliers.where(allowed))

    def _find_regulators(self, names: pd.Index) -> Array | None:
        if self.regulators is None:
            return None
        if not (regulators := to_name_list(self.regulators)):
            raise InputError("The list of regulators is empty.")
        if not (is_regulator := names.isin(regulators)).any():
            get_indices(names, regulators, "The list of regulators")
        return is_regulator

    def summary(self) -> dict[str, Any]:
        """Return the prior as run.json records it."""
        lists = {
            name: _get_rows(getattr(self, name), 3 if name == "multipliers" else 2)
            for name in ("required", "forbidden", "multipliers")
        }
        texts = {name: [[str(cell) for cell in row] for row in rows] for name, rows in lists.items()}
        regulators = {} if self.regulators is None else {"regulators": to_name_list(self.regulators)}
        return {**texts, "hubs": to_name_list(self.hubs), "hub_factor": self.hub_factor, **regulators}


def _get_rows(edges: Any, width: int) -> list[tuple[Any, ...]]:
    rows = edges.itertuples(index=False) if isinstance(edges, pd.DataFrame) else edges
    return [(row,) if isinstance(row, str) else tuple(row)[:width] for row in rows]


def _parse_pairs(names: pd.Index, edges: Any, description: str, multiplier: float | None) -> Pairs:
    width = 3 if multiplier is None else 2
    rows = _get_rows(edges, width)
    if short_rows := [row for row in rows if len(row) < width]:
        raise InputError(
            f"{description} needs a "
            f"source{', a target and a multiplier' if width == 3 else ' and a target'}, not {short_rows[0]!r}."
        )
    i, j = (get_indices(names, [row[end] for row in rows], description) for end in (0, 1))
    values = pd.to_numeric([row[2] if multiplier is None else multiplier for row in rows], errors="coerce").astype(
        float
    )
    if (is_invalid := (i == j) | ~(values >= 0)).any():
        raise InputError(
            f"{description} has {rows[int(np.argmax(is_invalid))]!r}. "
            "The ends must differ, and a multiplier must be at least 0."
        )
    return Pairs(encode_unordered(i, j, len(names)), values)
