import numpy as np
import pytest
from scipy.stats import false_discovery_control, norm

from parcornet.core.penalty import Penalty
from parcornet.inference.fdr import average_local_fdr, compute_local_fdr, compute_q_values, estimate_null_count
from parcornet.inference.weights import estimate_degree_weights


@pytest.fixture(scope="module")
def mixture():
    """A tenth of the z-scores have a mean of 3. Returns the p-values, the null mask and the true local FDRs."""
    rng = np.random.default_rng(0)
    is_null = rng.uniform(size=200_000) < 0.9
    z = rng.normal(size=len(is_null)) + 3 * ~is_null
    return norm.sf(z), is_null, 0.9 * norm.pdf(z) / (0.9 * norm.pdf(z) + 0.1 * norm.pdf(z - 3))


def test_q_values_match_scipy():
    p_values = np.random.default_rng(0).uniform(size=50) ** 4
    assert np.allclose(compute_q_values(p_values, 80), false_discovery_control(np.append(p_values, np.ones(30)))[:50])


def test_local_fdr_is_the_posterior_probability_of_the_null(mixture):
    p_values, is_null, expected = mixture
    assert estimate_null_count(p_values, len(is_null)) == pytest.approx(is_null.sum(), rel=0.01)
    assert abs(compute_local_fdr(p_values, is_null.sum()) - expected).mean() < 0.02


def test_unlisted_tests_count_as_null(mixture):
    p_values, is_null, expected = mixture
    is_listed = p_values < 0.01
    assert estimate_null_count(p_values[is_listed], len(is_null)) == len(is_null)
    assert abs(compute_local_fdr(p_values[is_listed], is_null.sum()) - expected[is_listed]).mean() < 0.02


def test_the_mean_local_fdr_is_the_false_discovery_proportion(mixture):
    _, is_null, local_fdr = mixture
    assert is_null[average_local_fdr(local_fdr) <= 0.1].mean() == pytest.approx(0.1, abs=0.01)


def test_degree_weights_favour_the_degrees_with_borderline_edges_and_average_1():
    i, j = np.triu_indices(200, 1)
    is_edge = (i < 4) & (j >= 20) & (j < 100) & (j % 4 == i)
    is_borderline = (i < 4) & (j >= 100) & (j % 4 == i)
    local_fdr = np.select([is_edge, is_borderline], [0, 0.5], 1)
    weights = estimate_degree_weights(Penalty.create_uniform(200), i * 200 + j, local_fdr, is_edge)
    assert weights[~is_edge].mean() == pytest.approx(1, abs=0.02)
    assert weights[is_borderline].min() > 10
