"""Data on which plain coordinate descent is slow. ``max_iter`` acts as a timeout: reaching it fails the test."""

from pathlib import Path

import numpy as np
import pytest
from dense_reference import (
    compute_concord_violation,
    compute_space_violation,
    evaluate_space_round,
    get_partial_correlations,
)
from unadjusted_estimators import Concord, Neighborhood, Space

from parcornet import read_table
from parcornet.core import limits
from parcornet.solvers import active_shooting
from parcornet.solvers.descent import shooting

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def build_near_duplicates(noise):
    """Two groups of 40, and 40 unrelated variables."""
    rng = np.random.default_rng(0)
    groups = np.repeat(rng.normal(size=(60, 2)), 40, axis=1) + noise * rng.normal(size=(60, 80))
    return np.column_stack([groups, rng.normal(size=(60, 40))])


@pytest.mark.parametrize("noise", [1e-1, 2e-2, 1e-3, 1e-5, 0])
@pytest.mark.parametrize("alpha", [1.8, 0.7])
def test_near_duplicates_converge_in_few_sweeps(noise, alpha, route):
    X = build_near_duplicates(noise)
    assert compute_space_violation(lambda rounds: Space(alpha, rounds=rounds, max_iter=3000).fit(X), X, alpha) < 2e-6
    assert compute_concord_violation(X, Concord(alpha, max_iter=3000).fit(X).precision_.toarray(), alpha) < 2e-6
    assert Neighborhood(alpha / 2, max_iter=3000).fit(X).converged_


def test_exact_copies_get_a_sparse_optimum(route):
    """Every pair in a group ties, but a vertex of the optimal set has no more edges than nodes."""
    assert 40 <= np.count_nonzero(np.triu(get_partial_correlations(Space(1.8).fit(build_near_duplicates(0))))) <= 80


def test_taxa_seen_in_one_sample():
    X = read_table(Path(__file__).parents[2] / "preprocessing/cases/otu_one_sample_stall.tsv")
    assert Space(max_iter=5000).fit(X).converged_


def test_pairs_just_under_the_penalty_are_not_swept(monkeypatch):
    rng, sizes = np.random.default_rng(0), []
    X = 10 * rng.normal(size=(60, 1)) + rng.normal(size=(60, 600))
    build, solve = shooting.arrange, active_shooting.descend
    monkeypatch.setattr(shooting, "arrange", lambda *args: sizes.append(len(args[1].keys)) or build(*args))
    monkeypatch.setattr(active_shooting, "descend", lambda *args: sizes.clear() or solve(*args))
    rho, ones = get_partial_correlations(Space(1.8, rounds=1).fit(X)), np.ones(600)
    assert evaluate_space_round(X, rho, ones, ones, 1.8)[0] < 2e-6
    assert sizes[-1] < 2 * np.count_nonzero(np.triu(rho))


def test_working_set_stays_small_under_very_strong_factor(route, monkeypatch):
    rng, sizes = np.random.default_rng(0), []
    X = 30 * rng.normal(size=(100, 1)) + rng.normal(size=(100, 1500))
    monkeypatch.setattr(limits, "check_growth", lambda n_pairs, *_: sizes.append(n_pairs))
    assert Space(1.9, rounds=1).fit(X).converged_
    assert max(sizes) < 80_000  # Of over a million pairs.


@pytest.mark.parametrize("kind", [Space, Concord])
def test_result_is_identical_on_any_thread_count(kind):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(200, 30)), 40, axis=1) + 0.5 * rng.normal(size=(200, 1200))
    one, *others = (kind(0.9, n_jobs=n_jobs).fit(X) for n_jobs in (1, 2, 3))
    for other in others:
        assert np.array_equal(get_partial_correlations(one), get_partial_correlations(other))
        assert one.n_iter_ == other.n_iter_
