"""The transforms that users can name, and choosing the most variable."""

import numpy as np
import pandas as pd
import pytest
import realistic
from scipy import stats

from parcornet import InputError, Space, most_variable, transform
from parcornet.solvers.tails import to_gaussian_deviate

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    return pd.DataFrame(realistic.draw_counts(rng, 1.5 * rng.normal(size=(80, 30)), 2, 0.5)).add_prefix("g")


def test_transforms_match_their_formulas(counts):
    x, totals = counts.to_numpy(float), counts.to_numpy().sum(axis=1, keepdims=True)
    assert np.allclose(transform(counts, "log"), np.log(1 + x))
    assert np.allclose(transform(counts + 1, "log"), np.log(1 + x))
    assert np.allclose(transform(counts, "log-cpm"), np.log(1 + np.median(totals) * x / totals))
    assert np.allclose(transform(1e5 * counts + 1, "log-cpm"), np.log(1 + 1e6 * (x + 1e-5) / (totals + 30e-5)))
    assert np.allclose(transform(counts + 1, "clr"), np.log(x + 1) - np.log(x + 1).mean(axis=1, keepdims=True))
    assert np.allclose(transform(counts, "clr").sum(axis=1), 0)
    incomplete = counts.mask(np.eye(80, 30, dtype=bool))
    assert np.allclose(transform(counts, "rank"), stats.norm.ppf(stats.rankdata(x, axis=0) / 81))
    assert np.allclose(transform(incomplete, "rank"), stats.norm.ppf(incomplete.rank() / 80), equal_nan=True)


def test_one_zero_does_not_flatten_the_logarithm_of_small_values(hub):
    X = 1e-3 * np.exp(hub.data)
    X.iloc[0, 0] = 0
    assert (transform(X, "log").corrwith(hub.data) > 0.9).all()


@pytest.mark.parametrize("transformation", ["log-cpm", "clr"])
@pytest.mark.parametrize(
    ("name", "adjust"), [("single cells", "auto"), ("single cells", "none"), ("microbiome", "auto")]
)
def test_depth_does_not_come_in_through_the_zeros(name, transformation, adjust):
    model = Space(transformation=transformation, adjust=adjust).fit(realistic.NULLS[name](np.random.default_rng(0)))
    assert len(model.network_.edges) <= 2
    assert sum(step["name"] == "transform" for step in model.network_.run["steps"]) == 1


def test_negative_values_are_named(hub):
    for name in ("log", "log-cpm", "clr"):
        with pytest.raises(InputError, match="negative ones in 'g1'"):
            Space(transformation=name).fit(hub.data)


def test_the_most_variable_are_judged_before_ranks(hub):
    X = hub.data * np.random.default_rng(0).uniform(1, 9, 200)
    assert set(most_variable(transform(X, "rank"), 20)) == set(X.var().nlargest(20).index)


@pytest.mark.parametrize("transformation", [None, "rank", "log-cpm"])
def test_the_most_variable_counts_are_not_the_most_abundant(transformation):
    rng = np.random.default_rng(0)
    log_sds, log_means = np.where(np.arange(600) < 40, 1.0, 0.15), rng.uniform(0.5, 8, 600)
    X = pd.DataFrame(realistic.draw_counts(rng, log_sds * rng.normal(size=(100, 600)), log_means, 0.5)).add_prefix("g")
    selected = most_variable(transform(X, transformation) if transformation else X, 40)
    assert selected.columns.isin(X.columns[:40]).mean() > 0.9


@pytest.mark.parametrize(("n", "k", "overlap"), [(500, 15, 5), (100, 6, 4), (4000, 100, 12)])
def test_the_tail_for_rare_variables_is_near_fishers_exact_one(n, k, overlap):
    rate = k / n
    z = np.sqrt(n) * (overlap / n - rate**2) / (rate * (1 - rate))
    skewness = (1 - 2 * rate) ** 2 / (rate * (1 - rate)) / np.sqrt(n)
    exact = stats.norm.isf(stats.hypergeom.sf(overlap - 1, n, k, k))
    assert z > exact + 1.5
    assert to_gaussian_deviate(np.array(z), np.array(skewness)) == pytest.approx(exact, abs=0.5)
