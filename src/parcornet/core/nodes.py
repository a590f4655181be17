"""Maps solver indices, which cover only the fitted variables, to node indices, which cover every variable."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, expand_keys


class NodeMapping(NamedTuple):
    names: pd.Index
    """The names of all nodes."""
    kept: Array
    """The node index of each solver variable."""
    regulators: Array | None = None
    """A mask of the nodes."""

    def expand_pairs(self, pairs: Pairs) -> Pairs:
        return Pairs(expand_keys(pairs.keys, self.kept, len(self.names)), pairs.values)

    def expand_values(self, values: Array, fill_value: float) -> Array:
        expanded = np.full(len(self.names), fill_value, values.dtype)
        expanded[self.kept] = values
        return expanded
