import pandas as pd
import pytest

from parcornet import Network, Space, load


@pytest.fixture
def network(hub):
    return Space().fit(hub.data).network_


def test_derived_values_reflect_in_place_changes_after_save(network, tmp_path):
    network.save(tmp_path, report=False)
    network.nodes.loc[network.nodes["module"] > 1, "module"] = 0
    network.edges.loc[0, "target"] = network.nodes.loc[199, "name"]
    assert network.ends()[1][0] == 199
    network.save(tmp_path, report=False)
    assert (pd.read_csv(tmp_path / "modules.csv")["level"] == "module").sum() == 1
    assert load(tmp_path).edges.equals(network.edges)


def test_save_looks_up_edge_endpoints_once(network, tmp_path, monkeypatch):
    get_indexer, lookups = pd.Index.get_indexer, []

    def record_lookup(index, target, *args, **kwargs):
        lookups.append(getattr(target, "name", None))
        return get_indexer(index, target, *args, **kwargs)

    monkeypatch.setattr(pd.Index, "get_indexer", record_lookup)
    network.save(tmp_path)
    assert lookups.count("source") == 1


@pytest.mark.parametrize(("degree", "expected"), [(6, []), (7, ["centre"])])
def test_standing_out_applies_bonferroni_correction(degree, expected):
    """Among 50 connected nodes, the corrected p-value is 0.11 for degree 6, and 0.02 for degree 7."""
    degrees = [degree, *[1] * 37, *[2] * 12, 0]
    nodes = pd.DataFrame({"name": ["centre", *map(str, range(50))], "degree": degrees})
    assert Network(pd.DataFrame(), nodes, {}).standing_out()["name"].tolist() == expected
