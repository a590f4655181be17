"""The direction of GraphML edges."""

import pytest
from planted import simulate_regulators

from parcornet import Prior, Space


def test_graphml_is_directed_only_with_regulators(tmp_path):
    networkx = pytest.importorskip("networkx")
    X, names, _ = simulate_regulators(n_targets=60)
    network = Space(prior=Prior(regulators=names)).fit(X).network_
    network.save(tmp_path, report=False)
    graph = networkx.read_graphml(tmp_path / "network.graphml")
    assert graph.is_directed()
    assert set(graph.edges) == set(zip(network.edges["source"], network.edges["target"], strict=True))
    assert {source for source, _ in graph.edges} <= set(names)
    Space().fit(X).network_.save(tmp_path, report=False)
    assert not networkx.read_graphml(tmp_path / "network.graphml").is_directed()
