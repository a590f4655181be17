"""Each pair's conditioning set. All groups use the same sets, so that they estimate the same parameters."""

from typing import NamedTuple

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.compute.jit import kernel
from parcornet.core.pairs import Pairs, split_keys
from parcornet.inference.local_statistics import Graph, is_confounder
from parcornet.solvers.conditioning import build_neighbour_lists, get_correlation
from parcornet.solvers.variables import Variables


class ConditioningSets(NamedTuple):
    """Pair k is ``(i[k], j[k])``, and is conditioned on ``members[starts[k] : starts[k + 1]]``."""

    i: Array
    j: Array
    starts: Array
    members: Array


def find_conditioning_sets(
    datasets: list[Variables], limiting: Variables, edges: Pairs, keys: Array
) -> ConditioningSets:
    """For each pair in ``keys``, select the neighbours in ``edges`` that may confound it in any of the ``datasets``.

    The sample size of ``limiting`` caps the number of neighbours per node.
    """
    p, (i, j) = limiting.p, split_keys(keys, limiting.p)
    graph = Graph(*build_neighbour_lists(limiting, edges), np.empty(0, np.int64))
    degrees = np.diff(graph.starts)
    starts = np.append(0, np.cumsum(degrees[i] + degrees[j]))
    members = np.full(starts[-1], -1)
    for variables in datasets:

        def mark_range(start: int, stop: int, variables: Variables = variables) -> None:
            rows, columns, marks, out = i[start:stop], j[start:stop], np.full(p, -1), members[starts[start] :]
            _mark_confounders(variables.matrix, variables.dense, variables.n_samples, graph, rows, columns, marks, out)

        threads.split_range(mark_range, len(keys), 4 * len(members) * variables.product_cost)
    return ConditioningSets(i, j, np.append(0, np.cumsum(members >= 0))[starts], members[members >= 0])


@kernel
def _mark_confounders(
    matrix: Array, dense: bool, n: int, graph: Graph, rows: Array, columns: Array, marks: Array, members: Array
) -> None:
    """``members`` has one slot per neighbour of each endpoint. Write each confounder's index into its slot."""
    slot = 0
    for pair in range(len(rows)):
        correlation = get_correlation(matrix, dense, rows[pair], columns[pair])
        for side in range(2):
            node, other = (columns[pair], rows[pair]) if side else (rows[pair], columns[pair])
            mark = 2 * pair + side
            for k in graph.neighbours[graph.starts[other] : graph.starts[other + 1]]:
                marks[k] = mark if k != node else -1
            for k in graph.neighbours[graph.starts[node] : graph.starts[node + 1]]:
                if marks[k] == mark:  # A common neighbour is listed only once.
                    members[slot] = -1 if side else k
                elif k != other and is_confounder(matrix, dense, n, graph, marks, mark, node, k, other, correlation):
                    members[slot] = k
                slot += 1
