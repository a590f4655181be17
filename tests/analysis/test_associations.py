"""Associations of modules and factors with the samples' annotations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import simulate_cohorts, simulate_modules
from scipy import stats

from parcornet import InputError, Space, cox_regressions, cox_screen, load, plots
from parcornet.analysis.survival import iter_survival_outcomes
from parcornet.io.converters import as_dataset
from parcornet.report.scene import get_factors

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture(scope="module")
def fitted_modules():
    X, drivers = simulate_modules()
    return X, drivers, Space(sample_scores=True).fit(X).network_


def build_anndata(X, **annotations):
    anndata = pytest.importorskip("anndata")
    return anndata.AnnData(X, obs=pd.DataFrame(annotations, X.index))


def test_only_the_true_association_is_significant(fitted_modules):
    X, drivers, _ = fitted_modules
    annotations = {
        "treated": np.where(drivers["m1"] > 0, "yes", "no"),
        "day": np.random.default_rng(1).normal(size=len(X)),
    }
    network = Space().fit(build_anndata(X, **annotations)).network_
    modules = network.modules[network.modules["level"] == "module"]
    associated = modules[modules["follows"] != ""]
    assert associated["central"].str.startswith("m1").tolist() == [True]
    assert set(network.associations["annotation"]) == {"treated"}
    assert network.scores.empty


def test_repeated_measures_give_no_false_associations():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    X = simulate_modules(n=60)[0].iloc[subjects].reset_index(drop=True).rename(index=str)
    annotations = {f"trait {k}": rng.choice(["a", "b"], 60)[subjects] for k in range(5)}
    adata = build_anndata(X + 0.3 * rng.normal(size=X.shape), subject=subjects.astype(str), **annotations)
    network = Space().fit(adata, subjects="subject").network_
    assert len(network.modules) > 3
    assert not network.associations["annotation"].str.startswith("trait").any()


def test_autocorrelation_gives_no_false_associations():
    X = simulate_modules(n=600)[0].ewm(alpha=0.1).mean().iloc[50:]
    network = Space().fit(build_anndata(X, half=np.repeat(["early", "late"], len(X) // 2))).network_
    assert len(network.modules) > 3
    assert network.associations.empty


def annotate_samples(X, **annotations):
    return replace(as_dataset(X), samples=pd.DataFrame(annotations, X.index))


@pytest.fixture(scope="module")
def study():
    """Return the network and the annotations. Each module drives one trait, and the survival times are censored."""
    (X, drivers), rng = simulate_modules(n_noise=100), np.random.default_rng(1)
    death, censoring = rng.exponential(np.exp(-drivers["m0"])), rng.exponential(2, len(X))
    data = annotate_samples(
        X,
        time=np.minimum(death, censoring),
        event=(death <= censoring).astype(int),
        age=np.where(np.arange(len(X)) < 10, np.nan, 50 - 8 * drivers["m1"] + 5 * rng.normal(size=len(X))),
        tissue=np.where(drivers["m2"] > 0.5, "liver", rng.choice(["brain", "skin"], len(X))),
    )
    return Space(sample_scores=True).fit(data).network_, data.samples


def get_association(network, member):
    number = network.nodes.set_index("name").loc[member, "module"]
    (row,) = network.associations.query(f"kind == 'module' and of == '{number}'").to_dict("records")
    return row, network.scores[f"module_{number}"]


def test_survival_gets_a_hazard_ratio_and_its_columns_are_not_tested_alone(study):
    network, samples = study
    row, scores = get_association(network, "m0s0v0")
    expected = cox_regressions(pd.DataFrame({"score": stats.zscore(scores), "other": scores}), samples)
    assert row["annotation"] == "survival"
    assert row["hazard_ratio"] == pytest.approx(np.exp(expected.loc["score", "coefficient"]))
    assert row["hazard_ratio"] > 1.5
    assert set(network.module_traits["annotation"]) == {"survival", "age", "tissue"}


def test_effects_match_scipy(study):
    network, samples = study
    (row, scores), age = get_association(network, "m1s0v0"), samples["age"].dropna()
    assert row["effect"] == pytest.approx(stats.pearsonr(age.rank(), scores[age.index]).statistic)
    assert row["effect"] < -0.5
    (row, scores), is_liver = get_association(network, "m2s0v0"), samples["tissue"] == "liver"
    assert row["level"] == "liver"
    assert row["effect"] == pytest.approx((scores[is_liver].mean() - scores[~is_liver].mean()) / scores.std(ddof=0))
    anova = stats.f_oneway(*(group for _, group in scores.groupby(samples["tissue"])))
    assert anova.pvalue <= row["q_value"] < 100 * anova.pvalue


def test_heat_map_stars_the_associations_of_a_loaded_network(study, tmp_path):
    network = study[0]
    network.save(tmp_path, report=False)
    pd.testing.assert_frame_equal(load(tmp_path).module_traits, network.module_traits)
    texts = [text.get_text() for text in plots.module_traits(load(tmp_path)).texts]
    assert len(texts) == len(network.module_traits)
    assert sum("*" in text for text in texts) == (network.associations["kind"] == "module").sum() == 3
    with pytest.raises(InputError, match="no tests of modules"):
        plots.module_traits(replace(network, module_traits=network.module_traits[:0]))


def test_strong_factor_does_not_make_its_trait_a_finding_of_every_module():
    X, _, truth = simulate_cohorts(n=150, module_count=8, noise_count=200)
    own_signal = X.loc[:, truth["module"] == 1].mean(axis=1)
    factor = X.loc[:, truth["module"] == 0].mean(axis=1)
    own_signal -= factor * factor.cov(own_signal) / factor.var()
    network = Space().fit(annotate_samples(X, status=factor > 0, response=own_signal)).network_
    tests, findings = network.module_traits, network.associations.query("kind == 'module'")
    assert (tests.query("annotation == 'status'")["q_value"] <= 0.05).sum() >= 8
    assert "status" not in set(findings["annotation"])
    number = network.nodes["module"][(truth["module"] == 1).to_numpy()].mode()[0]
    assert str(number) in set(findings.query("annotation == 'response'")["of"])
    factor_rows = network.associations.query("of == 'factor_1'")
    assert get_factors(network)[0]["follows"] == dict(zip(factor_rows["annotation"], factor_rows["share"], strict=True))
    assert "status" in set(factor_rows["annotation"])


def test_outcome_that_selected_the_variables_is_not_tested():
    X, rng = simulate_cohorts(module_count=15, noise_count=100)[0], np.random.default_rng(0)
    survival = pd.DataFrame({"time": rng.exponential(size=len(X)), "event": rng.integers(2, size=len(X))})
    copies = {"follow_up": 365 * survival["time"], "vital": survival["event"].map({0: "alive", 1: "dead"})}
    data = annotate_samples(X, **survival, **copies, age=rng.normal(size=len(X)))
    network = Space().fit(cox_screen(data, survival, top=150)).network_
    assert set(network.module_traits["annotation"]) == {"age"}


@pytest.mark.parametrize(
    ("time", "event", "values", "expected"),
    [
        ("Time", "Status", [0, 1, None], ["survival"]),
        ("os_months", "os_event", ["dead", "Alive", None], ["os survival"]),
        ("OS.time", "OS", [True, False, True], ["OS survival"]),
        ("time", "status", ["healthy", "ill", "ill"], []),
        ("os_time", "pfs_event", [0, 1, 1], []),
    ],
)
def test_survival_columns_are_paired_by_heading(time, event, values, expected):
    outcomes = iter_survival_outcomes(pd.DataFrame({time: np.arange(12.0), event: values * 4}))
    assert [outcome.name for outcome in outcomes] == expected


def test_time_course_is_not_a_survival_outcome():
    assert not list(iter_survival_outcomes(pd.DataFrame({"time": [0, 6, 24] * 10, "status": [0, 1] * 15})))


def test_level_with_few_samples_is_not_named(fitted_modules):
    X, drivers, _ = fitted_modules
    donors = [f"donor {rank // 4}" for rank in drivers["m0"].rank().astype(int)]
    network = Space(skip="subjects").fit(annotate_samples(X, donor=donors)).network_
    assert "donor (" in " ".join(network.modules["follows"])
    assert set(network.associations["level"]) == {""}
