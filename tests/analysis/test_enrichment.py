import numpy as np
import pandas as pd
import pytest
from planted import simulate_modules
from scipy.stats import false_discovery_control, fisher_exact

from parcornet import InputError, Space

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")


@pytest.fixture(scope="module")
def network():
    X = simulate_modules()[0]
    return Space().fit(X.assign(**{f"constant{k}": 1.0 for k in range(40)})).network_


def build_gene_sets(names):
    return {prefix: [name for name in names if name.startswith(prefix)] for prefix in ("m0", "m1", "m2", "noise")}


def test_q_values_match_fisher_test_with_fitted_background(network):
    sets, nodes = build_gene_sets(network.names), network.nodes[network.nodes["fitted"]]
    enrichment = network.enrich({name: [*genes, "constant0", "absent"] for name, genes in sets.items()}).enrichment
    p_values = {
        (str(number), name): fisher_exact(
            pd.crosstab(nodes["module"] == number, nodes["name"].isin(genes)), alternative="greater"
        ).pvalue
        for number, size in nodes["module"].value_counts().items()
        for name, genes in sets.items()
        if number and size >= 3
    }
    n_kinds = 3 + bool(network.factors.size)
    expected = pd.Series(n_kinds * false_discovery_control(list(p_values.values())), list(p_values))
    actual = enrichment[enrichment["kind"] == "module"]
    assert len(actual) == 3
    assert np.allclose(
        np.log(actual["q_value"]), np.log(expected[list(zip(actual["of"], actual["gene_set"], strict=True))])
    )
    assert set(actual["set_size"]) == {18}
    assert (actual["members"].str.split(", ").str.len() == actual["overlap"]).all()


def test_modules_and_hubs_get_their_true_gene_sets(network):
    enriched = network.enrich(build_gene_sets(network.names))
    titled = enriched.modules[enriched.modules["title"] != ""]
    assert len(titled) >= 9
    assert (titled["central"].str[:2] == titled["title"]).all()
    hubs = enriched.enrichment[enriched.enrichment["kind"] == "hub"]
    assert len(hubs) and (hubs["of"].str[:2] == hubs["gene_set"]).all()
    assert network.enrichment.empty


def test_permuted_gene_names_give_no_enrichment(network):
    rng, sets = np.random.default_rng(0), build_gene_sets(network.names)
    permutations = (pd.Series(rng.permutation(network.names), network.names) for _ in range(20))
    enrichment = [
        network.enrich({name: mapping[genes] for name, genes in sets.items()}).enrichment for mapping in permutations
    ]
    assert sum(len(table) > 0 for table in enrichment) <= 1


def test_probes_of_one_gene_count_once(network):
    genes = pd.Series(network.names.where(~network.names.str.startswith("m"), network.names.str[:4]), network.names)
    enriched = network.annotate(genes.rename("symbol")).enrich({"set": ["M0S0", "M1S0", "M2S0", "noise1"]})
    assert enriched.run["gene_sets"] == {"source": "", "n_sets": 1, "matched_by": "symbol", "n_matched": 4}
    assert enriched.enrichment.empty


def test_invalid_gene_sets_and_subnetworks_raise(network, tmp_path):
    with pytest.raises(InputError, match=r"'TP53'.*'m0s0v0'.*Too few match"):
        network.enrich({"set": ["TP53", "MYC", "EGFR"]})
    with pytest.raises(InputError, match="whole network"):
        network.around("m0s0v0").enrich(build_gene_sets(network.names))
    (tmp_path / "sets.gmt").write_text("name,gene\nset,TP53\n")
    with pytest.raises(InputError, match=r"sets.gmt: line 1 has no tabs"):
        network.enrich(tmp_path / "sets.gmt")
