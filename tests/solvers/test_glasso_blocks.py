import re

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from unadjusted_estimators import GraphicalLasso

from parcornet import TooLargeError
from parcornet.core import limits
from parcornet.core.pairs import Pairs
from parcornet.core.penalty import Penalty
from parcornet.solvers import glasso_blocks
from parcornet.solvers.moments import build_variables


@pytest.fixture
def groups():
    """Each variable is closer to the 59 others of its group than to any outside, so no pass lists the links between."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(40, 6)) + rng.normal(size=(40, 1))
    return np.repeat(centres, 60, axis=1) + rng.uniform(0.1, 1, 360) * rng.normal(size=(40, 360))


@pytest.mark.parametrize("alpha", [0.1, 0.6, 0.66, 0.72, 0.8, 0.95])
def test_components_are_those_of_the_thresholded_correlations(groups, route, alpha):
    rng, p = np.random.default_rng(1), groups.shape[1]
    keys = np.flatnonzero(np.triu(rng.uniform(size=(p, p)) < 1e-3, 1))
    multipliers, factors = Pairs(keys, rng.choice([0.8, 2, np.inf], len(keys))), rng.uniform(0.9, 1.2, p)
    thresholds = alpha * np.outer(factors, factors)
    thresholds.flat[keys] *= multipliers.values
    expected = connected_components(np.triu(abs(np.corrcoef(groups.T)) > thresholds), directed=False)[1]
    actual = glasso_blocks.find_components(build_variables(groups).variables, Penalty(alpha, factors, multipliers))
    assert np.array_equal(actual[:, None] == actual, expected[:, None] == expected)


@pytest.fixture(params=["size", "memory"])
def small_limit(request, monkeypatch):
    if request.param == "size":
        monkeypatch.setattr(glasso_blocks, "MAX_BLOCK_SIZE", 50)
        monkeypatch.setattr(glasso_blocks, "MAX_SEARCH_BLOCK_SIZE", 30)
    else:
        monkeypatch.setattr(glasso_blocks, "_BYTES_PER_ENTRY", 100_000)
        monkeypatch.setattr(limits, "get_available_memory", lambda: 2**29)


@pytest.mark.parametrize("too_dense", [{"alpha": 0.3}, {"n_edges": 6000}])
def test_error_suggests_feasible_settings(groups, small_limit, too_dense):
    with pytest.raises(TooLargeError, match="dense block") as error:
        GraphicalLasso(**too_dense).fit(groups)
    alpha, n_edges = re.search(r"Use alpha=([\d.]+) or more, ask for at most (\d+) edges", str(error.value)).groups()
    assert len(GraphicalLasso(float(alpha)).fit(groups).network_.edges) >= int(n_edges)
    assert len(GraphicalLasso(n_edges=int(n_edges)).fit(groups).network_.edges) == int(n_edges)


def test_searches_respect_block_size_limit(groups, monkeypatch):
    monkeypatch.setattr(glasso_blocks, "MAX_BLOCK_SIZE", 15)
    monkeypatch.setattr(glasso_blocks, "MAX_SEARCH_BLOCK_SIZE", 15)
    assert "dense blocks" in GraphicalLasso().fit(groups).network_.run["alpha_reason"]
    monkeypatch.setattr(glasso_blocks, "MAX_BLOCK_SIZE", 200)
    monkeypatch.setattr(glasso_blocks, "MAX_SEARCH_BLOCK_SIZE", 200)
    densest = GraphicalLasso().path(groups)[-1].to_sparse()[0]
    assert 15 < np.bincount(connected_components(densest)[1]).max() <= 200
