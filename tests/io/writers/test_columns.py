"""Columns that users add to a network are preserved by every output format."""

import csv

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from parcornet import DataWarning, Space, load

TEXTS = ["=1+1", "", "NA", "007", "'x", 'a "b", <c>', None]


def with_columns(table):
    def repeat_values(values, dtype=None):
        return pd.Series([values[k % len(values)] for k in range(len(table))], dtype=dtype)

    return table.assign(
        **{
            "text": repeat_values([*TEXTS[:-1], np.nan]),
            "string": repeat_values(TEXTS, "string"),
            'odd, "heading" <&>': repeat_values([1, -2]),
            "=heading": repeat_values([2**62, 1]),
            "flag": repeat_values([True, False]),
            "maybe": repeat_values([True, None, False], "boolean"),
            "whole": repeat_values([2**53 + 1, None], "Int64"),
            "single": repeat_values([0.1, np.nan], "float32"),
            "stage": repeat_values(["low", None, "-high"], pd.CategoricalDtype(["low", "mid", "-high"], ordered=True)),
            "batch": repeat_values([3, 1], "category"),
            "day": pd.to_datetime(repeat_values(["2020-01-02", None])),
        }
    )


@pytest.fixture
def network(hub):
    network = Space().fit(hub.data).network_
    network.nodes, network.edges = with_columns(network.nodes), with_columns(network.edges)
    return network


def test_columns_round_trip_through_csv(network, tmp_path):
    network.save(tmp_path)
    for name in ("nodes", "edges"):
        loaded, saved = (getattr(each, name) for each in (load(tmp_path), network))
        pd.testing.assert_frame_equal(
            loaded.fillna({"text": "missing"}), saved.fillna({"text": "missing"}), check_exact=True
        )


def test_no_cell_is_a_formula(network, tmp_path):
    network.save(tmp_path, report=False)
    with (tmp_path / "nodes.csv").open(encoding="utf-8", newline="") as stream:
        assert not [cell for row in csv.reader(stream) for cell in row if cell.startswith(("=", "-h"))]


def test_graphml_preserves_column_types(network, tmp_path):
    network.save(tmp_path, report=False)
    graph = nx.read_graphml(tmp_path / "network.graphml")
    expected = {"text": "=1+1", 'odd, "heading" <&>': 1, "=heading": 2**62, "flag": True, "stage": "low"}
    assert expected.items() <= graph.nodes["g1"].items()
    assert expected.items() <= graph.edges[tuple(network.edges.iloc[0, :2])].items()
    assert graph.nodes["g6"]["text"] == TEXTS[5]
    assert not {"whole", "single", "stage", "maybe"} & graph.nodes["g2"].keys()


def test_columns_round_trip_through_h5ad(network, hub, tmp_path):
    anndata = pytest.importorskip("anndata")
    network.to_anndata(adata := anndata.AnnData(hub.data.assign(unfitted=0.0)), "net")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    stored = anndata.read_h5ad(tmp_path / "cells.h5ad").var
    assert stored.loc["g1", ["net_text", "net_flag", "net_stage"]].tolist() == ["=1+1", True, "low"]
    assert stored.loc["unfitted"].isna().all()


def test_a_column_added_to_the_file_by_hand_loads(hub, tmp_path):
    Space().fit(hub.data).network_.save(tmp_path, report=False)
    pd.read_csv(tmp_path / "nodes.csv").assign(pathway="x", count=2).to_csv(tmp_path / "nodes.csv", index=False)
    with pytest.warns(DataWarning, match="has been changed"):
        assert load(tmp_path).nodes.loc[0, ["pathway", "count"]].tolist() == ["x", 2]
