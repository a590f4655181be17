"""The l1 penalty of each pair."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.compute.jit import inlined
from parcornet.core.pairs import Pairs, compute_row_starts, split_keys


def round_alpha(alpha: float, digits: int = 3) -> float:
    """Round to ``digits`` significant digits, so that users can retype alpha and rounding errors cannot shift it."""
    return float(f"{alpha:.{digits}g}")


class PenaltyRows(NamedTuple):
    """A penalty in the CSR layout that kernels read, one row at a time."""

    alpha: float
    min_penalty: float
    factors: Array
    starts: Array
    indices: Array
    multipliers: Array
    regulators: Array
    is_restricted: Array
    """A mask of the rows in which only regulators are candidates."""


@dataclass(frozen=True)
class Penalty:
    """Pair (i, j) costs ``alpha * node_factors[i] * node_factors[j]``, times its multiplier if it has one."""

    alpha: float
    node_factors: Array
    multipliers: Pairs
    """Keyed with ``i < j``. 0 requires an edge, and infinity forbids it."""
    regulators: Array | None = None
    """An optional mask. A pair is then a candidate only if it contains a regulator."""
    directed: bool = False
    """Whether (i, j) and (j, i) are separate coefficients. If so, the predictor j must be the regulator."""
    screened: bool = False
    """Whether a solver may consider only the pairs that earlier scans listed, which saves a scan of all pairs."""

    @classmethod
    def create_uniform(cls, p: int, alpha: float = 1.0) -> "Penalty":
        return cls(alpha, np.ones(p), Pairs.create_empty())

    @property
    def n_pairs(self) -> int:
        """The number of candidate pairs, from which expected false edges and q-values are computed."""
        return round(self.sum_pair_products(np.ones(len(self.node_factors))))

    @property
    def targets(self) -> Array:
        """A mask of the nodes that can link only to regulators."""
        return np.zeros(len(self.node_factors), bool) if self.regulators is None else ~self.regulators

    def sum_pair_products(self, values: Array) -> float:
        """Return the sum of ``values[i] * values[j]`` over the candidate pairs."""
        all_pairs, target_pairs = (
            (vector.sum() ** 2 - vector @ vector) / 2 for vector in (values, values[self.targets])
        )
        return float(all_pairs - target_pairs)

    def is_candidate(self, keys: Array) -> Array:
        """Return a mask of the ``keys`` that are candidates or on the diagonal."""
        (i, j), targets = split_keys(keys, len(self.node_factors)), self.targets
        return ~((targets[i] | self.directed) & targets[j]) | (i == j)

    def get_pair_factors(self, keys: Array) -> Array:
        """Return the product of each pair's node factors, and 0 on the unpenalised diagonal."""
        i, j = split_keys(keys, len(self.node_factors))
        return self.node_factors[i] * self.node_factors[j] * (i != j)

    def get_values(self, keys: Array) -> Array:
        """Return the penalties of the sorted ``keys``."""
        penalties = self.alpha * self.get_pair_factors(keys) * self.multipliers.get_values(keys, 1.0)
        return penalties if self.regulators is None else np.where(self.is_candidate(keys), penalties, np.inf)

    def select_nodes(self, nodes: Array) -> "Penalty":
        multipliers = self.multipliers.select_nodes(nodes, len(self.node_factors))
        regulators = None if self.regulators is None else self.regulators[nodes]
        return replace(self, node_factors=self.node_factors[nodes], multipliers=multipliers, regulators=regulators)

    def to_directed(self) -> "Penalty":
        """Return this penalty for a problem in which (i, j) and (j, i) are separate coefficients."""
        both, directed = (
            self.multipliers | self.multipliers.transpose(len(self.node_factors)),
            replace(self, directed=True),
        )
        return replace(directed, multipliers=both.where(directed.is_candidate(both.keys)))

    def to_rows(self, nodes: Array, min_penalty: float = 0.0) -> PenaltyRows:
        """Return the penalty among the sorted ``nodes``. Multipliers cannot reduce it below ``min_penalty``."""
        size, own = len(nodes), self.multipliers.select_nodes(nodes, len(self.node_factors))
        own |= own.transpose(size)
        multipliers = compute_row_starts(own.keys, size), own.keys % size, own.values
        targets = self.targets[nodes]
        is_restricted = targets | (self.directed and targets.any())
        return PenaltyRows(
            float(self.alpha), min_penalty, self.node_factors[nodes], *multipliers, ~targets, is_restricted
        )


@inlined
def fill_penalties(penalty: PenaltyRows, alpha: float, i: int, out: Array) -> None:
    own = alpha * penalty.factors[i]
    for j in range(len(out)):
        out[j] = own * penalty.factors[j]
    for entry in range(penalty.starts[i], penalty.starts[i + 1]):
        j = penalty.indices[entry]
        out[j] = max(out[j] * penalty.multipliers[entry], penalty.min_penalty)
    if penalty.is_restricted[i]:
        for j in range(len(out)):
            out[j] = out[j] if penalty.regulators[j] or j == i else np.inf
