"""Ratings have a common trait that resembles a depth, a factor or a time trend, and is the network itself."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from step_log import fit_edges, get_steps

from parcornet import Space, read_table

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


def draw_ratings(n, p, seed=0, thresholds=(-2, -1, 0, 1, 2)):
    rng = default_rng(seed)
    latent = rng.normal(size=(n, 1)) + rng.normal(size=(n, p)) + rng.uniform(-0.7, 0.7, p)
    return pd.DataFrame(1 + np.digitize(latent, thresholds)).add_prefix("item")


@pytest.mark.parametrize("seed", range(3))
def test_sorting_does_not_change_the_network(seed):
    X = draw_ratings(2000, 5, seed)
    expected = fit_edges(X)
    assert len(expected) == 10
    assert min(expected.values()) > 0
    for order in (X.sum(axis=1), X.iloc[:, :3].sum(axis=1), 10 * X["item0"] + X["item1"]):
        assert fit_edges(X.iloc[np.argsort(order, kind="stable")]) == pytest.approx(expected)


@pytest.mark.parametrize(("n", "p"), [(2000, 7), (2000, 90), (200, 90)])
def test_rating_scale_is_not_a_depth_in_any_units(n, p):
    X = draw_ratings(n, p)
    expected = Space().prepare(X)
    for rescaled in (X - 1, (X - 1) * 20, (X - 1) / 5):
        actual = Space().prepare(rescaled)
        assert "depth" not in get_steps(actual)
        np.testing.assert_allclose(np.corrcoef(actual.values.T), np.corrcoef(expected.values.T), atol=1e-9)


def test_sliders_keep_their_positive_ring():
    network = Space().fit(read_table(Path(__file__).parent / "cases/sliders_as_depth.csv")).network_
    i, j = network.ends()
    assert "depth" not in get_steps(network)
    assert (network.edges["partial_correlation"] > 0).all()
    assert np.count_nonzero(np.isin(j - i, [1, 2, 10, 11])) == 24 >= 0.9 * len(i)


@pytest.mark.parametrize("p", [26, 90])
def test_symptom_inventory_keeps_respondents_without_symptoms(p):
    X = draw_ratings(3000, p, thresholds=(1.5, 2.5)) - 1
    data = Space().prepare(X)
    assert (X.sum(axis=1) == 0).any()
    assert len(data.samples) == 3000
    assert not {"depth", "factors", "dependence"} & get_steps(data).keys()


def test_rare_symptoms_gain_edges_with_sample_size():
    X = draw_ratings(6000, 12, thresholds=(1.5, 2.5))
    small, large = fit_edges(X[:1000]), fit_edges(X)
    assert 0 < len(small) < len(large)
    assert len(large) > 55
    assert min(large.values()) > 0


def test_scales_of_a_tall_questionnaire_are_its_network():
    rng = default_rng(0)
    traits = np.repeat(rng.normal(size=(800, 6)), 10, axis=1) + 0.5 * rng.normal(size=(800, 1))
    answers = np.digitize(traits + rng.normal(size=(800, 60)), [-1.5, -0.5, 0.5, 1.5])
    for items in (answers, answers[:, :20]):
        network = Space().fit(items).network_
        i, j = network.ends()
        assert not {"depth", "factors", "dependence"} & get_steps(network).keys()
        assert len(i) > items.shape[1]
        assert (i // 10 == j // 10).mean() > 0.9
