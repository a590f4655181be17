"""The optional methods of a solver."""

import numpy as np

from parcornet.core.penalty import Penalty
from parcornet.solvers import glasso_blocks
from parcornet.solvers.base import compute_min_search_alpha, fit_path
from parcornet.solvers.glasso import GlassoSolver
from parcornet.solvers.moments import build_variables
from parcornet.solvers.neighborhood import NeighborhoodSolver
from parcornet.solvers.reweighting import ReweightedSolver
from parcornet.solvers.space import SpaceSolver


def test_fit_path_matches_separate_fits(correlated):
    variables, solver, alphas = build_variables(correlated.to_numpy()).variables, NeighborhoodSolver(), [0.5, 0.2]
    penalty = Penalty.create_uniform(variables.p)
    for alpha, fit in zip(alphas, fit_path(solver, variables, penalty, alphas), strict=True):
        expected = solver.fit(variables, Penalty.create_uniform(variables.p, alpha)).edges
        np.testing.assert_array_equal(fit.edges.keys, expected.keys)
        np.testing.assert_allclose(fit.edges.values, expected.values, atol=1e-9)
    assert fit_path(SpaceSolver(), variables, penalty, alphas) is None
    assert fit_path(ReweightedSolver(solver, "mcp"), variables, penalty, alphas) is None


def test_min_search_alpha_is_delegated_through_reweighting(correlated, monkeypatch):
    monkeypatch.setattr(glasso_blocks, "MAX_SEARCH_BLOCK_SIZE", 10)
    variables = build_variables(correlated.to_numpy()).variables
    plain, reweighted, unlimited = (
        compute_min_search_alpha(solver, variables, Penalty.create_uniform(variables.p))
        for solver in (GlassoSolver(), ReweightedSolver(GlassoSolver(), "mcp"), ReweightedSolver(SpaceSolver(), "mcp"))
    )
    assert plain == reweighted > unlimited == 0
