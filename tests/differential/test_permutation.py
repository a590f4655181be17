import numpy as np
import pytest
from scipy.special import ndtr

from parcornet.differential.permutation import Contrast, compute_permuted_sums


def test_saddlepoint_tail_matches_permutation_tail_for_skewed_terms():
    rng, in_group = np.random.default_rng(2), np.arange(120) < 30
    influences = rng.exponential(size=120) ** 2
    contrast = Contrast.from_mask(in_group, np.arange(120))
    (terms,), (std,) = contrast.compute_terms(influences[None] - influences.mean())
    permuted = rng.permuted(np.tile(terms / std, (100_000, 1)), axis=1)
    sums = permuted[:, in_group].sum(axis=1)
    index = np.argsort(-sums)[300]
    assert ndtr(-contrast.compute_z_scores(permuted[[index]])[0]) == pytest.approx(0.003, rel=0.5)
    assert ndtr(-sums[index]) < 0.0015  # The normal approximation underestimates this tail.


def test_permuted_sums_match_explicit_permutations():
    rng, in_group = np.random.default_rng(4), np.arange(2500) < 700
    contrast, terms = Contrast.from_mask(in_group, np.arange(2500)), rng.normal(size=(3, 2500))
    permutations = contrast.draw_permutations(60, 0)
    labels = permutations.reshape(-1, 2500)
    assert len(np.unique(labels, axis=0)) >= 60
    assert ((labels > 0).sum(axis=1) == 700).all()
    np.testing.assert_allclose(compute_permuted_sums(permutations, terms), terms @ labels.T, atol=1e-3)
