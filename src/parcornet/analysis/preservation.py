"""Module preservation: whether a module's members are more correlated in another table than random sets are.

The statistic is the mean squared correlation. It ignores signs, so a strong factor raises it in a module as in a random
set. A signed statistic would not be fair: a module's signs can follow the factor's, which a random set's do not.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core.record import DEFAULT_FDR
from parcornet.inference.fdr import compute_q_values
from parcornet.solvers.inner_products import InnerProducts

MAX_TESTED_MEMBERS = 100  # The cost of a random set grows with the square of this.
_MAX_POOL_SIZE = 2000  # Random sets are drawn from a random pool, whose correlation matrix is computed once.
_BATCH_SIZE, _BATCHES_PER_ROUND, _MAX_ROUNDS = 100, 10, 50


def compute_preservation(
    variables: InnerProducts, modules: Sequence[Array], order: Array, seed: int
) -> tuple[dict[str, Array], int]:
    """Return the columns of the tests, and the number of random sets. A module lists its most central member first.

    A module with under 2 members, or with every variable, cannot be tested and gets NaN. Random sets are drawn from
    ``order``, which lists all variables in a way that does not depend on the order of the columns.
    """
    sizes = np.array([min(len(members), MAX_TESTED_MEMBERS) for members in modules], int)
    tested = np.flatnonzero((sizes >= 2) & (sizes < variables.p))
    names = "density", "random_density", "z_score", "p_value", "q_value"
    columns = {name: np.full(len(modules), np.nan) for name in names}
    if not len(tested):
        return columns, 0
    sizes, pair_counts = sizes[tested], sizes[tested] * (sizes[tested] - 1) / 2
    submatrices = (
        variables.get_correlation_submatrix(np.sort(modules[k][:MAX_TESTED_MEMBERS])) for k in tested.tolist()
    )
    densities = np.array([np.square(np.tril(submatrix, -1)).sum() for submatrix in submatrices]) / pair_counts
    rounds, exceedance_counts = [], np.zeros(len(tested))
    for sums in _iter_cumulative_sums(variables, order, int(sizes.max()), seed):
        rounds.append(sums)
        # A random set can be the module itself, which must count despite rounding.
        exceedance_counts += (sums[:, sizes - 1] / pair_counts >= densities * (1 - 1e-5)).sum(axis=0)
        q_values = compute_q_values(p_values := (1 + exceedance_counts) / (1 + len(rounds) * len(sums)))
        # Draw more only while their number keeps a module that no random set has reached from significance.
        if not (q_values[exceedance_counts == 0] > DEFAULT_FDR).any():
            break
    null_sums = np.concatenate(rounds)
    means = null_sums.mean(axis=0)[sizes - 1] / pair_counts
    deviations = np.maximum(null_sums.std(axis=0)[sizes - 1] / pair_counts, 1e-12)
    results = densities, means, (densities - means) / deviations, p_values, q_values
    for name, values in zip(names, results, strict=True):
        columns[name][tested] = values
    return columns, len(null_sums)


def _iter_cumulative_sums(variables: InnerProducts, order: Array, max_size: int, seed: int) -> Iterator[Array]:
    """Yield batches of random orderings. Column k is the sum of squared correlations of the first k + 1 variables."""
    rng = np.random.default_rng(seed)
    pool, positions = np.unique(rng.permutation(order)[:_MAX_POOL_SIZE], return_inverse=True)
    squares = np.square(variables.get_correlation_submatrix(pool), dtype=np.float32).ravel()
    rows, columns = np.tril_indices(max_size, -1)
    row_starts = np.searchsorted(rows, np.arange(1, max_size))

    def sum_batch(batch_rng: np.random.Generator) -> Array:
        sums = np.zeros((_BATCH_SIZE, max_size))
        for row_sums in sums:
            members = batch_rng.choice(positions, max_size, replace=False)
            row_sums[1:] = np.add.reduceat(squares.take((members * len(pool))[rows] + members[columns]), row_starts)
        return sums.cumsum(axis=1)

    for _ in range(_MAX_ROUNDS):
        yield np.concatenate(threads.parallel_map(sum_batch, rng.spawn(_BATCHES_PER_ROUND)))
