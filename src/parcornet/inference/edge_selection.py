"""The edges of a network, selected by false discovery rate or by the penalty."""

import numpy as np

from parcornet.core import limits
from parcornet.core.pairs import Pairs
from parcornet.errors import TooLargeError
from parcornet.inference.edge_tests import EdgeTests
from parcornet.solvers.variables import Variables


def select_edges(variables: Variables, tests: EdgeTests, fdr: float, required: Pairs) -> Pairs:
    """Return the pairs with a q-value of at most ``fdr`` and the ``required`` ones, with their unshrunk estimates.

    A required pair that could not be tested keeps its value in ``required``.
    """
    keys = (Pairs.from_keys(tests.get_significant_keys(fdr)) | required).keys
    if len(keys) > limits.MIN_EDGE_LIMIT and len(keys) > (
        max_edges := limits.compute_max_edges(variables.n_samples, variables.p)
    ):
        raise TooLargeError(
            f"At fdr={fdr:g} the network would have more than {max_edges:,} edges, the limit for this table. "
            "Lower fdr, or give n_edges."
        )
    estimates = tests.take_pairs(keys).statistics.compute_estimates()
    return Pairs(keys, np.where(np.isnan(estimates), required.get_values(keys), estimates))
