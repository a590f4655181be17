import groups
import numpy as np
import pytest

from parcornet.core.pairs import Pairs, encode_unordered
from parcornet.differential.conditioning_sets import find_conditioning_sets
from parcornet.differential.influence import Samples, estimate_partial_correlations
from parcornet.inference.conditioning_sets import fit_least_squares
from parcornet.solvers.moments import build_variables

# A star of 12 nodes, with one edge between two leaves.
PRECISION = np.eye(12)
PRECISION[0, 1:] = PRECISION[1:, 0] = -0.27
PRECISION[1, 2] = PRECISION[2, 1] = 0.3
ROWS, COLUMNS = np.nonzero(np.triu(PRECISION, 1))
GRAPH = Pairs(encode_unordered(ROWS, COLUMNS, len(PRECISION)), -PRECISION[ROWS, COLUMNS])


def estimate_edges(values):
    standardized = build_variables(values)
    variables, n = standardized.variables, len(values)
    columns = np.ascontiguousarray(((values - standardized.means) / standardized.lengths).T)
    sets = find_conditioning_sets([variables], variables, GRAPH, GRAPH.keys)
    samples = Samples(columns, variables.matrix, True, np.empty((0, n), bool), float(n))
    return estimate_partial_correlations(samples, fit_least_squares(variables, GRAPH), sets, np.arange(len(ROWS)))


def test_estimates_are_unbiased_with_calibrated_standard_errors():
    rng = np.random.default_rng(0)
    tables = [groups.draw_samples(PRECISION, 200, rng) for _ in range(300)]
    values, errors = np.swapaxes([estimate_edges(table)[:2] for table in tables], 0, 1)
    assert values.mean(axis=0) == pytest.approx(GRAPH.values, abs=0.012)
    assert errors.mean(axis=0) == pytest.approx(values.std(axis=0), rel=0.15)
    inverses = np.linalg.inv([np.cov(table.T) for table in tables])
    assert values[:, 5].var() < 0.5 * np.var(inverses[:, 0, 6] / np.sqrt(inverses[:, 0, 0] * inverses[:, 6, 6]))


def test_influence_matches_leave_one_out_difference():
    values = groups.draw_samples(PRECISION, 3000, np.random.default_rng(1))
    full, reduced = estimate_edges(values), estimate_edges(values[1:])
    assert full.influences[:, 0] == pytest.approx(full.values - reduced.values, abs=2e-5)
