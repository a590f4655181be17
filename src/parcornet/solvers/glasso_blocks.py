"""The graphical lasso's dense blocks, and the penalties at which they fit the limits on size and memory.

The problem splits exactly into the connected components of ``|S_ij| > alpha`` (Witten, Friedman and Simon, 2011).
"""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core import limits
from parcornet.core.pairs import split_keys
from parcornet.core.penalty import Penalty, round_alpha
from parcornet.errors import TooLargeError
from parcornet.solvers.descent.components import label_components, merge_components
from parcornet.solvers.variables import Variables

MAX_BLOCK_SIZE = 15_000
MAX_SEARCH_BLOCK_SIZE = 6000  # A fit then takes seconds. Searches for a penalty go no further.
_BYTES_PER_ENTRY = 44  # For each entry of a block: S, W, the coefficients, and two warm starts.
_STRIP_ROWS = 256  # Rows of S that are formed at once.
_GRID_SIZE = 200  # Grid points for the smallest affordable alpha, from 0 to the alpha of the empty network.


def find_components(variables: Variables, penalty: Penalty) -> Array:
    """Return each variable's block label. The correlation scan lists most links, and bounds the others."""
    labels, (_, upper_bounds, error) = _find_listed_components(variables, penalty), variables.correlation_scan
    factors = penalty.node_factors
    uncertain_nodes = np.flatnonzero(upper_bounds + 2 * error.max() > penalty.alpha * factors * factors.min())
    columns = variables.matrix if variables.dense else variables.matrix[uncertain_nodes]
    for top in range(0, len(uncertain_nodes), _STRIP_ROWS):
        rows, others = uncertain_nodes[top : top + _STRIP_ROWS], uncertain_nodes[top:]
        strip = columns[rows][:, others] if variables.dense else columns[top : top + _STRIP_ROWS] @ columns[top:].T
        a, b = np.nonzero((abs(strip) > penalty.alpha * factors.min() ** 2) & (labels[rows, None] != labels[others]))
        keys = rows[a] * variables.p + others[b]
        linked = (a < b) & (abs(strip[a, b]) > penalty.get_values(keys))
        merge_components(rows[a[linked]], others[b[linked]], labels)
    return labels


def _find_listed_components(variables: Variables, penalty: Penalty) -> Array:
    """Return the components of the links that the correlation scan listed or that have a multiplier."""
    p, (listed, _, error) = variables.p, variables.correlation_scan
    candidates = listed.where(listed.values + 2 * error.max() > penalty.alpha * penalty.node_factors.min() ** 2)
    keys = (candidates | penalty.multipliers).keys
    sizes = abs(variables.compute_correlations(keys).values)
    return label_components(*split_keys(keys[sizes > penalty.get_values(keys)], p), p)


def find_min_search_alpha(variables: Variables, penalty: Penalty) -> float:
    """Return the smallest alpha at which no block exceeds ``MAX_SEARCH_BLOCK_SIZE`` or half the free memory."""
    required_bytes = 2 * _BYTES_PER_ENTRY * variables.p**2
    free_bytes = limits.get_available_memory() if required_bytes > 2**27 else required_bytes
    if variables.p <= MAX_SEARCH_BLOCK_SIZE and required_bytes <= free_bytes:
        return 0.0
    top = 1.01 / penalty.node_factors.min() ** 2
    alphas = [round_alpha(top * step / _GRID_SIZE) for step in range(1, _GRID_SIZE + 1)]

    def is_affordable(alpha: float) -> bool:
        # The first is cheap, and suffices to reject an alpha.
        for find in (_find_listed_components, find_components):
            sizes = np.bincount(find(variables, replace(penalty, alpha=alpha)))
            if sizes.max() > MAX_SEARCH_BLOCK_SIZE or 2 * _BYTES_PER_ENTRY * (sizes @ sizes) > free_bytes:
                return False
        return True

    return alphas[bisect_left(alphas, True, hi=_GRID_SIZE - 1, key=is_affordable)]


def find_checked_components(variables: Variables, penalty: Penalty) -> Array:
    """Return ``find_components``, or raise TooLargeError if a block exceeds the limit on size or memory."""
    for find in (_find_listed_components, find_components):
        sizes = np.bincount(labels := find(variables, penalty))
        description = (
            f"At alpha={penalty.alpha:.3g} the graphical lasso has a dense block of at least {sizes.max():,} variables"
        )
        try:
            if sizes.max() > MAX_BLOCK_SIZE:
                raise TooLargeError(f"{description}, past the limit of {MAX_BLOCK_SIZE:,}.")
            limits.require_memory(_BYTES_PER_ENTRY * float(sizes @ sizes), f"{description}. It", "")
        except TooLargeError as error:
            raise TooLargeError(f"{str(error).rstrip()} {_format_advice(variables, penalty)}") from None
    return labels


def _format_advice(variables: Variables, penalty: Penalty) -> str:
    alpha = find_min_search_alpha(variables, penalty)
    labels = find_components(variables, replace(penalty, alpha=alpha))
    n_edges = len(labels) - len(np.unique(labels))  # The edge count of a spanning forest of the blocks.
    return (
        f"Use alpha={alpha:g} or more, ask for at most {n_edges:,} edges, or use SPACE, Neighborhood or Concord, "
        "which need no dense matrix."
    )
