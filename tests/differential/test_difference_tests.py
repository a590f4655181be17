import numpy as np
import pytest
from groups import CHANGED, STRICT_FDR, build_chain, get_changes, simulate_groups

from parcornet import DataWarning, Space, compare, simulate

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


def test_edge_that_pooling_cancels_is_detected_and_confounds_no_neighbour():
    X = simulate_groups(a=(build_chain(), 1000), b=(build_chain({("v20", "v21"): CHANGED["v20", "v21"]}), 1000))
    assert get_changes(compare(X, "arm", fdr=STRICT_FDR)) == {("v20", "v21"): "reversed"}


def simulate_hidden_batch(seed, n=250):
    """Return a hub network's samples, of which a quarter, all in the second group, are shifted."""
    X = simulate("hub", 100, 2 * n, seed=seed).data
    X.iloc[n::2] += 0.7 * X.std().to_numpy() * np.random.default_rng(seed).normal(size=100)
    return X, np.repeat(["a", "b"], n)


def test_batch_in_one_group_is_removed_and_a_change_beside_it_is_detected():
    X, groups = simulate_hidden_batch(0)
    assert len(compare(X, groups, Space(skip=["factors"])).edges) > 0
    assert compare(X, groups).edges.empty
    X.iloc[250:, 0] *= -1  # g1 is a hub.
    with pytest.warns(DataWarning, match="removed 1 latent factor that the groups do not share"):
        changes = get_changes(compare(X, groups))
    assert sum("g1" in pair for pair in changes) >= max(0.8 * len(changes), 5)


def test_reversed_hub_is_not_taken_for_a_factor():
    X = simulate("hub", 100, 1000, seed=0).data
    X.iloc[500:, 0] *= -1
    assert compare(X, np.repeat(["a", "b"], 500)).run["n_group_factors"] == 0


@pytest.mark.slow
def test_batch_in_one_group_rarely_gives_a_false_pair():
    assert sum(len(compare(*simulate_hidden_batch(seed)).edges) > 0 for seed in range(1, 13)) <= 2
