import numpy as np
import pytest
from groups import N_VARIABLES, NAMES, simulate_groups
from scipy.linalg import block_diag

from parcornet import compare

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
RING_SIZE = 10


def build_rings(*values):
    """Return a precision matrix of six cycles, each with one of ``values`` as its partial correlation(s)."""
    steps = [np.roll(np.eye(RING_SIZE), 1, axis=1) * value for value in values]
    return np.eye(N_VARIABLES) - block_diag(*(step + step.T for step in steps))


def compare_rings(values, n, seed=0):
    return compare(simulate_groups(seed, a=(build_rings(*[0.42] * 6), n), b=(build_rings(*values), n)), "arm")


@pytest.mark.parametrize(
    ("value", "expected"), [(0.28, "weaker"), (np.tile([0.54, 0.3], RING_SIZE // 2), "rewired")], ids=["all", "mixed"]
)
def test_module_test_detects_many_small_changes(value, expected):
    result = compare_rings([value, *[0.42] * 5], 400)
    top, nodes = result.modules.iloc[0], result.nodes
    members = nodes["name"][nodes["module"] == top["number"]]
    assert (set(members), top["size"]) == (set(NAMES[:RING_SIZE]), RING_SIZE)
    assert (top["change"], top["group"], top["relative_to"]) == (expected, "b", "a")
    assert (result.modules["q_value"] <= 0.01).tolist() == [True] + [False] * 5
    assert top["b_strength"] - top["a_strength"] == pytest.approx(RING_SIZE * (np.mean(value) - 0.42), abs=0.4)


def test_strength_test_detects_a_weakening_that_no_pair_shows():
    result = compare_rings([0.37] * 6, 200)
    assert result.edges.empty
    assert result.p_value < 0.01
    assert result.strength_p_value < 0.01
    assert result.strength["b"] - result.strength["a"] == pytest.approx(-0.05 * N_VARIABLES, abs=1.5)


@pytest.mark.slow
def test_strength_p_values_are_uniform_under_the_null():
    p_values = np.array([compare_rings([0.42] * 6, 100, seed).strength_p_value for seed in range(30)])
    assert 0.38 < p_values.mean() < 0.66
    assert np.count_nonzero(p_values <= 0.05) <= 4


def test_noise_has_no_modules_and_no_strength():
    result = compare(simulate_groups(a=(np.eye(N_VARIABLES), 50), b=(np.eye(N_VARIABLES), 50)), "arm")
    assert result.modules.empty
    assert {"number", "size", "q_value"} <= set(result.modules)
    assert result.p_value > 0.05
