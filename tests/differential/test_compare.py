from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from groups import (
    CHANGED,
    N_VARIABLES,
    NAMES,
    STRICT_FDR,
    build_chain,
    draw_counts,
    draw_samples,
    get_changes,
    simulate_groups,
    simulate_stimulated_counts,
    simulate_trial,
)
from scipy.sparse import csr_array

import parcornet
from parcornet import DataWarning, InputError, Prior, Space, compare
from parcornet.differential import difference_tests
from parcornet.report.comparison_summary import describe_global_test

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
EXPECTED_CHANGES = {pair: change for pair, (change, _) in CHANGED.items()}


@pytest.fixture(scope="module")
def result():
    return compare(simulate_trial(), "arm", fdr=STRICT_FDR)


def test_each_type_of_change_is_detected_and_classified(result):
    assert get_changes(result) == EXPECTED_CHANGES
    assert result.p_value < 1e-6
    assert list(result.edges)[:5] == ["source", "target", "control", "case", "q_value"]
    assert set(result.rewired(N_VARIABLES)["name"]) == {name for pair in CHANGED for name in pair}
    for pair, (_, value) in CHANGED.items():
        assert result.pair(*pair[::-1]).loc["case", "partial_correlation"] == pytest.approx(value, abs=0.08)


def test_intervals_cover_true_values(result):
    i, j = (NAMES.get_indexer(result.pairs[end]) for end in ("source", "target"))
    for name, precision in (("control", build_chain()), ("case", build_chain(CHANGED))):
        lower, upper = result.pairs[f"{name}_lower"], result.pairs[f"{name}_upper"]
        assert ((lower < -precision[i, j]) & (-precision[i, j] < upper)).mean() > 0.85
        assert (upper - lower).max() < 0.14


def test_group_networks_match_true_networks(result):
    for name, precision in (("control", build_chain()), ("case", build_chain(CHANGED))):
        estimated, expected = result.networks[name].to_sparse()[0].toarray(), np.eye(N_VARIABLES) - precision
        assert np.count_nonzero((estimated != 0) != (expected != 0)) <= 2 * 3
        assert abs(estimated - expected)[expected != 0].max() < 0.1
        assert result.networks[name].modules["size"].max() > 5


def test_changes_are_equal_for_every_estimator_and_route(estimator, route):
    assert get_changes(compare(simulate_trial(), "arm", estimator(), STRICT_FDR)) == EXPECTED_CHANGES


def test_result_is_invariant_to_units_order_threads_and_label_format(result):
    X = simulate_trial()
    arm, rng = X.pop("arm"), np.random.default_rng(0)
    X[arm == "case"] = X[arm == "case"] * rng.uniform(0.01, 100, N_VARIABLES) + rng.normal(0, 50, N_VARIABLES)
    transformed = compare(X.iloc[::-1, ::-1], arm, Space(n_jobs=1), STRICT_FDR)
    assert get_changes(transformed) == EXPECTED_CHANGES
    assert transformed.edges["q_value"].to_numpy() == pytest.approx(result.edges["q_value"].to_numpy(), rel=0.1)
    assert transformed.edges["case"].to_numpy() == pytest.approx(result.edges["case"].to_numpy())


def test_reference_sets_the_direction_of_changes():
    swapped = compare(simulate_trial(), "arm", reference="case")
    assert swapped.groups == ["case", "control"]
    assert list(map(get_changes(swapped).get, CHANGED)) == ["gained", "reversed", "stronger", "lost"]


def test_changed_group_is_identified_among_three():
    result = compare(
        simulate_groups(a=(build_chain(), 700), b=(build_chain(CHANGED), 900), c=(build_chain(), 400)),
        "arm",
        fdr=STRICT_FDR,
    )
    assert get_changes(result) == EXPECTED_CHANGES
    assert set(result.edges["group"]) == {"b"}


def test_forbidden_pair_is_not_tested():
    result = compare(simulate_trial(), "arm", Space(prior=Prior(forbidden=[("v40", "v50")])))
    assert ("v40", "v50") not in get_changes(result)
    assert ("v10", "v11") in get_changes(result)


def test_only_pairs_with_a_regulator_are_tested():
    result = compare(simulate_trial(), "arm", Space(prior=Prior(regulators=NAMES[1::2])), STRICT_FDR)
    assert result.pairs["source"].isin(NAMES[1::2]).all()
    assert (get_changes(result)["v10", "v11"], get_changes(result)["v20", "v21"]) == ("lost", "reversed")


def add_replicates(z, in_first_group, rng):
    order = rng.permutation(len(z))
    return (0.5 * z + np.repeat(z[::3], 3, axis=0))[order], in_first_group[order]


NUISANCES = {
    "none": lambda z, in_first_group, rng: z,
    "skew and shift": lambda z, in_first_group, rng: np.exp(
        z + np.outer(in_first_group, rng.normal(0, 2, N_VARIABLES))
    ),
    "heavy tails": lambda z, in_first_group, rng: (
        z / np.sqrt(np.where(in_first_group, rng.chisquare(3, len(z)) / 3, 1))[:, None]
    ),
    "depth": lambda z, in_first_group, rng: csr_array(draw_counts(z, 2 - 2.3 * in_first_group[:, None], rng)),
    "expression": lambda z, in_first_group, rng: draw_counts(
        z, 1 + np.outer(in_first_group, rng.normal(0, 1.5, N_VARIABLES)), rng
    ),
    "detection limit": lambda z, in_first_group, rng: np.maximum(z - 1.5 * in_first_group[:, None], -0.7) + 0.7,
    "missing values": lambda z, in_first_group, rng: np.where(
        rng.random(z.shape) < 0.3 * in_first_group[:, None], np.nan, z
    ),
    "unlabelled replicates": add_replicates,
}


@pytest.mark.parametrize("nuisance", NUISANCES)
@pytest.mark.slow
def test_nuisance_differences_give_no_discoveries(nuisance):
    results, in_first_group = [], np.arange(900) < 300
    for rng in map(np.random.default_rng, range(6)):
        data = NUISANCES[nuisance](draw_samples(build_chain(), 900, rng), in_first_group, rng)
        results.append(compare(*data) if isinstance(data, tuple) else compare(data, in_first_group))
    assert sum(len(result.edges) for result in results) <= 2
    assert np.median([result.p_value for result in results]) > 0.1


def test_unequal_depth_needs_thinning_but_group_networks_use_all_counts():
    rng, in_first_group = np.random.default_rng(0), np.arange(1200) < 600
    X = draw_counts(draw_samples(build_chain(), 1200, rng), 2 - 3 * in_first_group[:, None], rng)
    assert len(compare(X, in_first_group, Space(adjust="none")).edges) > 10
    result = compare(pd.DataFrame(X, columns=NAMES), in_first_group)
    deep_edges = result.networks["False"].edges
    assert len(deep_edges) >= 55
    # Poisson noise attenuates the estimates from the thinned counts, which are those in ``pairs``.
    true_edges = pd.DataFrame({"source": NAMES[:-1], "target": NAMES[1:]})
    full_depth, thinned = deep_edges.merge(true_edges), result.pairs.merge(true_edges)
    assert full_depth["refit_partial_correlation"].median() > 1.5 * thinned["False"].median()


def test_covariates_are_regressed_out_within_groups():
    X = simulate_groups(a=(build_chain(), 300), b=(build_chain(), 300)).assign(
        age=np.random.default_rng(1).normal(size=600)
    )
    X.loc[X["arm"] == "b", ["v5", "v25"]] += 2 * X.loc[X["arm"] == "b", ["age"]].to_numpy()
    assert ("v25", "v5") in get_changes(compare(X.drop(columns="age"), "arm"))
    assert compare(X, "arm", covariates="age").edges.empty


def test_paired_test_detects_a_change_that_the_unpaired_test_misses():
    rng, n = np.random.default_rng(0), 400
    before = draw_samples(build_chain(), n, rng)
    after = 0.98 * before + 0.2 * draw_samples(build_chain(), n, rng)
    after[:, 5] += 0.2 * after[:, 6]
    X, visit = pd.DataFrame(np.vstack([before, after]), columns=NAMES), np.repeat([1, 2], n)
    paired = compare(X.assign(who=np.tile(np.arange(n), 2)), visit, subjects="who")
    assert ("v5", "v6") in get_changes(paired)
    assert all({"v5", "v6"} & set(pair) for pair in get_changes(paired))
    assert compare(X, visit, Space(adjust="none")).edges.empty


def test_single_cooccurrence_of_rare_variables_is_not_significant():
    X = simulate_groups(a=(build_chain(), 200), b=(build_chain(), 200)).assign(x=0.0, y=0.0)
    X.loc["s0", ["x", "y"]] = X.loc["s200":"s207", "x"] = X.loc["s300":"s307", "y"] = 1.0
    assert compare(X, "arm").edges.empty


def test_variable_that_is_constant_or_missing_in_a_group_is_not_tested():
    X = simulate_trial(300)
    X[NAMES] += np.random.default_rng(1).normal(size=(600, 1))  # Factor shrinkage must leave v3 and v56 constant.
    X.loc[X["arm"] == "case", ["v3", "v56"]] = 7.0, np.nan
    result = compare(X, "arm")
    assert result.pair("v2", "v3")["partial_correlation"].isna().tolist() == [False, True]
    assert not result.nodes.set_index("name").loc[["v3", "v56"], ["n_changed", "case_degree"]].any(axis=None)


def test_labels_may_be_numeric_missing_or_reserved_column_names():
    X = simulate_groups(a=(build_chain(), 40), b=(build_chain(), 40)).drop(columns="arm")
    with pytest.warns(DataWarning, match="Left out 2 samples with no group: 's0', 's1'"):
        assert compare(X, [np.nan] * 2 + [2.0, 1.0] * 39).groups == ["1", "2"]
    assert list(compare(X, ["source", "b"] * 40).edges)[:4] == ["source", "target", "b (group)", "source (group)"]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"] * 76 + ["rare"] * 4, {}, "at least 10 samples, but 'rare' has 4 samples"),
        (["a"] * 80, {}, "at least 2 groups, but the samples have only 'a'"),
        (["a", "b"], {}, "one label for each of the 80 samples"),
        ("v1", {}, "80 labels"),
        ("vv1", {}, "groups names 'vv1', which is not in the table"),
        (["a", "b"] * 40, {"reference": "c"}, "'c' is not one of the groups"),
        (["a", "b"] * 40, {"fdr": 5}, "fdr must be"),
        (["a", "b"] * 40, {"estimator": "space"}, "estimator must be"),
        (["a", "b"] * 40, {"estimator": Space(n_subsamples=5)}, "no subsamples"),
        (["a"] * 68 + ["b"] * 12, {"covariates": list(NAMES[:7])}, "'b' has 5 independent samples"),
    ],
)
def test_invalid_input_raises_input_error(labels, options, message):
    with pytest.raises(InputError, match=message):
        compare(simulate_groups(a=(build_chain(), 80)).drop(columns="arm"), labels, **options)


@pytest.mark.slow
def test_random_splits_of_real_tumours_give_no_discoveries(public_data):
    X = parcornet.read_table(public_data / "nki/prognostic.csv.gz")
    splits = [np.random.default_rng(seed).permutation(len(X)) < len(X) / 4 for seed in range(4)]
    assert sum(len(compare(X, split).edges) > 0 for split in splits) <= 1


def test_group_networks_have_the_node_measures_of_a_fit():
    changed = build_chain({pair: CHANGED[pair] for pair in [("v10", "v11"), ("v20", "v21")]})
    X = simulate_groups(control=(build_chain(), 2000), case=(changed, 2000)).assign(flat=1.0)
    with pytest.warns(DataWarning):
        networks, fit = compare(X, "arm").networks, Space().fit(X.drop(columns="arm")).network_
    for name, precision in (("control", build_chain()), ("case", changed)):
        nodes = networks[name].nodes
        assert list(nodes) == list(fit.nodes)
        explained = 1 - 1 / np.linalg.inv(precision).diagonal()
        np.testing.assert_allclose(nodes["predictability"], [*explained, 0], atol=0.07)
        np.testing.assert_allclose(nodes["expected_influence"], [*(1 - precision.sum(axis=1)), 0], atol=0.12)
        crossing = abs(networks[name].to_sparse()[0].toarray()) * np.not_equal.outer(*[nodes["module"].to_numpy()] * 2)
        np.testing.assert_allclose(nodes["bridge_strength"], crossing.sum(axis=1))


def test_normalized_counts_are_recovered_and_thinned():
    rng, in_first_group = np.random.default_rng(0), np.arange(600) < 300
    counts = draw_counts(draw_samples(build_chain(), 600, rng), 0.5 - 1.2 * in_first_group[:, None], rng)
    normalized = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    actual, expected = compare(normalized, in_first_group), compare(counts, in_first_group)
    assert {"count-recovery", "thinning"} <= {step["details"].get("method") for step in actual.run["steps"]}
    pd.testing.assert_frame_equal(actual.pairs, expected.pairs)


def test_group_records_have_their_own_sample_counts():
    result = compare(simulate_groups(a=(build_chain(), 100), b=(build_chain(), 60)), "arm")
    assert (result.run["data"]["n_samples"], result.notes) == (160, [])
    for name, n in (("a", 100), ("b", 60)):
        network = result.networks[name]
        assert (network.run["data"]["n_samples"], network.run["data"]["degrees_of_freedom"]) == (n, n - 1)


def test_empirical_null_inflates_errors_of_dependent_samples(monkeypatch):
    X = np.repeat(draw_samples(build_chain(), 200, np.random.default_rng(0)), 3, axis=0)

    def compute_median_width():
        pairs = compare(X, np.repeat(["a", "b"], 300), Space(adjust="none")).pairs
        return (pairs["a_upper"] - pairs["a_lower"]).median()

    with pytest.warns(DataWarning, match="times the null standard deviation"):
        inflated = compute_median_width()
    monkeypatch.setattr(difference_tests, "_MIN_NULL_PAIR_COUNT", np.inf)
    assert inflated > 1.15 * compute_median_width()  # The warning starts at this factor.


def test_q_values_and_verdict_do_not_depend_on_fdr():
    X = simulate_groups(a=(build_chain(), 60), b=(build_chain(CHANGED), 60))
    strict, lenient = (compare(X, "arm", fdr=fdr) for fdr in (0.01, 0.9))
    assert len(lenient.edges) > len(strict.edges)
    assert describe_global_test(strict) == describe_global_test(lenient)
    for name, key in (("pairs", ["source", "target"]), ("nodes", "name"), ("modules", "number")):
        expected, actual = (getattr(each, name).set_index(key)["q_value"] for each in (strict, lenient))
        pd.testing.assert_series_equal(actual[expected.index], expected)
        assert actual.min() >= lenient.p_value


@pytest.mark.parametrize(("p_value", "expected"), [(0.21, "No difference"), (0.04, "The networks differ")])
def test_verdict_is_at_five_percent(result, p_value, expected):
    for fdr in (0.01, 0.25):
        assert expected in describe_global_test(replace(result, run=result.run | {"p_value": p_value, "fdr": fdr}))


@pytest.mark.parametrize("group_names", ["ab", "abc"])
def test_change_types_agree_with_the_reported_intervals(group_names):
    precisions = [build_chain(), build_chain(CHANGED), build_chain()]
    X = simulate_groups(**{name: (precision, 150) for name, precision in zip(group_names, precisions, strict=False)})
    edges = compare(X, "arm", fdr=0.9).edges
    assert {"gained", "lost", "weaker"} <= set(edges["change"])
    for row in edges.to_dict("records"):
        is_nonzero = {name: row[f"{name}_lower"] > 0 or row[f"{name}_upper"] < 0 for name in group_names}
        sides = is_nonzero.pop(row["group"]), any(is_nonzero.values())
        assert (row["change"] == "gained", row["change"] == "lost") == (sides == (True, False), sides == (False, True))
        assert row["difference"] == pytest.approx(row[row["group"]] - np.mean([row[name] for name in is_nonzero]))
        assert row["relative_to"] == ("a" if group_names == "ab" else "the other groups")


def test_random_state_controls_thinning():
    rng, in_first_group = np.random.default_rng(0), np.arange(200) < 100
    X = draw_counts(draw_samples(build_chain(), 200, rng), 3 - 1.5 * in_first_group[:, None], rng)
    first, repeated, other = (compare(X, in_first_group, Space(random_state=seed)) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.pairs, repeated.pairs)
    estimates = first.pairs.merge(other.pairs, on=["source", "target"])
    assert (estimates["False_x"] - estimates["False_y"]).abs().median() > 0.01
    assert first.networks["False"].edges.equals(other.networks["False"].edges)


def test_every_group_edge_is_listed_and_untested_pairs_give_the_reason():
    result = compare(simulate_stimulated_counts(), "arm")
    pairs, nodes = result.pairs.set_index(["source", "target"]), result.nodes.set_index("name")
    for name, network in result.networks.items():
        expected = network.edges.set_index(["source", "target"])["partial_correlation"]
        assert pairs[f"{name}_edge"].dropna().to_dict() == expected.to_dict()
    assert (pairs["q_value"].isna() == (pairs["untested_reason"] != "")).all()
    assert pairs.loc[("v1", "v2"), "untested_reason"] == "detected in one group only"
    assert pairs.loc[("v1", "v2"), "stimulated_lower"] > 0
    assert nodes.loc["v1", "untested_reason"] == "detected in one group only"
    assert np.isnan(nodes.loc["v1", "q_value"])
    assert not any("v1" in step["details"].get("variables", ()) for step in result.run["steps"])


def test_replicates_in_consecutive_rows_are_not_a_time_series(public_data):
    result = compare(parcornet.read_dataset(public_data / "as-saved/Data_Cortex_Nuclear.xlsx"), "Genotype")
    for run in (result.run, *(network.run for network in result.networks.values())):
        assert "serial" not in {step["name"] for step in run["steps"]}
    assert sum(group["n_samples"] for group in result.run["groups"]) == 1080


@pytest.mark.slow
def test_small_groups_keep_the_type_one_error_rate():
    tables = (draw_samples(build_chain(), 24, rng) for rng in map(np.random.default_rng, range(40)))
    assert sum(compare(X, ["a", "b"] * 12).p_value <= 0.05 for X in tables) <= 4
