import numpy as np
import pytest
from numpy.random import default_rng
from questionnaires import build_chains, draw_diary
from scipy.sparse import csr_array
from step_log import get_steps

from parcornet import InputError, Space

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
CHAIN = build_chains(5)


def fit_level(X, level, **arguments):
    return Space(level=level, fdr=1, adjust="none").fit(X, subjects="subject", **arguments)


def compute_partial_correlations(table, k=5):
    precision = np.linalg.inv(table.cov())[:k, :k]
    return np.eye(k) - precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))


@pytest.mark.parametrize("covariates", [[], ["stress"]])
def test_levels_match_centred_rows_and_means(covariates):
    rng = default_rng(0)
    X = draw_diary(rng, build_chains(6, length=6), -build_chains(6, length=6), 0.5).rename(columns={"q5": "stress"})
    X = X.sample(frac=0.8, random_state=0)[[*X.columns[:5], *covariates, "subject"]]
    groups = X.groupby("subject")
    for level, table, df in (("within", X - groups.transform("mean"), 1500), ("between", groups.mean(), 99)):
        model = fit_level(X, level, covariates=covariates)
        expected = compute_partial_correlations(table.drop(columns="subject", errors="ignore"))
        np.testing.assert_allclose(model.partial_correlation_.toarray(), expected, atol=1e-8)
        assert model.network_.run["data"]["degrees_of_freedom"] == df - len(covariates)
        assert f"{level} subjects" in get_steps(model.network_)["subjects"]["text"]


@pytest.mark.parametrize("intraclass_correlation", [0.44, 0.54])
def test_contradicting_levels_stop_the_fit(intraclass_correlation):
    X = draw_diary(default_rng(0), CHAIN, -CHAIN, intraclass_correlation)
    with pytest.raises(InputError, match=r"\+0\.\d\d within subjects, and -0\.\d\d between.*level='within'"):
        Space().fit(X, subjects="subject")


@pytest.mark.parametrize(("intraclass_correlation", "level"), [(0.3, "within"), (0.7, "between")])
def test_default_names_its_level(intraclass_correlation, level):
    data = Space().prepare(draw_diary(default_rng(0), CHAIN, CHAIN, intraclass_correlation), subjects="subject")
    assert f"that {level} subjects" in get_steps(data)["subjects"]["text"]


def test_levels_that_do_not_contradict_seldom_stop_the_fit():
    stop_count = 0
    for seed in range(60):
        try:
            Space(adjust="none").prepare(
                draw_diary(default_rng(seed), CHAIN, 0 * CHAIN, 0.8, 40, 10), subjects="subject"
            )
        except InputError:
            stop_count += 1
    assert stop_count <= 3


@pytest.mark.parametrize(("level", "sign"), [("within", 1), ("between", -1)])
def test_missing_values_do_not_mix_the_levels(level, sign):
    X = draw_diary(rng := default_rng(0), CHAIN, -CHAIN, 0.7, 300, 10)
    expected = fit_level(X, level).partial_correlation_.diagonal(1)
    X.iloc[:, :5] = X.iloc[:, :5].mask(rng.random((len(X), 5)) < 0.2)
    np.testing.assert_allclose(fit_level(X, level).partial_correlation_.diagonal(1), expected, atol=0.05)
    assert (sign * expected > 0.3).all()


def test_subject_level_variable_is_constant_within_subjects():
    X = draw_diary(default_rng(0), CHAIN, CHAIN, 0.5).assign(age=lambda table: 20.1 + table["subject"] / 7)
    assert get_steps(fit_level(X, "within").network_)["constant"]["details"]["variables"] == ["age"]


@pytest.mark.parametrize("level", ["within", "between", None])
def test_sparse_and_dense_tables_agree(level):
    X = draw_diary(default_rng(0), CHAIN, CHAIN, 0.4)
    subjects, values = X.pop("subject").to_numpy(), X.to_numpy().clip(0)
    dense, sparse = (Space(level=level).fit(table, subjects=subjects) for table in (values, csr_array(values)))
    np.testing.assert_allclose(sparse.partial_correlation_.toarray(), dense.partial_correlation_.toarray(), atol=1e-6)


def test_level_needs_repeated_measures():
    X = draw_diary(default_rng(0), CHAIN, CHAIN, 0.5, 30, 1)
    with pytest.raises(InputError, match="needs subjects"):
        Space(level="between").fit(X)
    with pytest.raises(InputError, match="one row"):
        fit_level(X, "within")
