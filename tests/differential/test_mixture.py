import numpy as np
import pytest
from scipy.special import ndtr

from parcornet.differential.mixture import count_expected_false
from parcornet.inference.fdr import compute_q_values


def draw_z_scores(changed_count, rng):
    """Of 3,000 pairs, 300 are edges, and the second group lacks ``changed_count`` of those."""
    sizes, is_changed = np.append(rng.uniform(5, 12, 300), np.zeros(2700)), np.arange(3000) < changed_count
    pooled_z, difference_z = rng.normal(size=(2, 3000)) + np.array([1 - is_changed / 2, is_changed / -2]) * sizes
    return pooled_z, difference_z, is_changed


def test_ranking_controls_the_fdr_and_has_more_power_than_benjamini_hochberg():
    rng, counts = np.random.default_rng(0), np.zeros(3)
    for _ in range(15):
        pooled_z, difference_z, is_changed = draw_z_scores(40, rng)
        false_counts = count_expected_false(pooled_z, difference_z, abs(pooled_z) > 2, 3000, 0.5)
        is_selected = compute_q_values(false_counts, 1) <= 0.1
        is_reference = compute_q_values(2 * ndtr(-abs(difference_z))) <= 0.1
        counts += [is_selected.sum(), is_selected[is_changed].sum(), is_reference[is_changed].sum()]
    assert 1 - counts[1] / counts[0] < 0.13  # Two standard errors above the level.
    assert counts[1] > 1.15 * counts[2]


@pytest.mark.slow
def test_adaptive_ranking_keeps_the_type_one_error_rate():
    rng = np.random.default_rng(3)
    tables = (draw_z_scores(0, rng)[:2] for _ in range(150))
    rejections = [count_expected_false(*scores, np.ones(3000, bool), 3000, 0.3).min() < 0.2 for scores in tables]
    assert 0.08 < np.mean(rejections) < 0.28
