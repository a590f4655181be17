"""Labels, colours, modules, gene sets and regulators, on the page and in the plots."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from parcornet import Prior, Space, plots
from parcornet.report import summary

GENE_SET_NAME = "<b>SET</b>"


@pytest.fixture(scope="module")
def network(hub):
    """A network with upper-case labels, whose module 2 equals a gene set."""
    network = Space().fit(hub.data).network_
    annotations = pd.DataFrame(
        {"symbol": network.names.str.replace("g", "GENE"), "x": ["odd", "even"] * 100}, network.names
    )
    sets = {GENE_SET_NAME: network.names[network.nodes["module"] == 2]}
    return network.annotate(annotations, label="symbol", colour="x").enrich(sets)


def test_labels_and_colours_come_from_the_annotations(open_report, network):
    page = open_report(network)
    top_hub = network.hubs(1).iloc[0]
    assert page.text_content("#hubs td button") == page.text_content("#summary button") == top_hub["symbol"]
    assert page.locator("#legend .chips").last.inner_text().split() == ["x", "even", "odd"]
    page.select_option("#colour", label="Module")
    assert f"2 {GENE_SET_NAME}" in page.text_content("#legend")
    for query in (top_hub["name"], top_hub["symbol"].lower()):
        page.click("#reset")
        page.fill("#search", query)
        assert page.text_content("#details-title") == top_hub["symbol"]
    assert top_hub["x"] in page.text_content("#details-body")


def test_selecting_a_module_filters_graph_members_and_gene_sets(open_report, network):
    page, members = open_report(network), network.names[network.nodes["module"] == 2]
    page.click("#modules >> text='Module 2'")
    is_internal = network.edges["source"].isin(members) & network.edges["target"].isin(members)
    assert f"Showing {is_internal.sum()} of {len(is_internal)} edges: those within module 2." in page.text_content(
        "#graph-caption"
    )
    assert set(page.evaluate("graph.getMarkers().map(({ node }) => node.name)")) <= set(members)
    assert GENE_SET_NAME in page.text_content("#details-body")
    assert page.locator("#gene-sets td").all_text_contents()[:2] == ["module 2", GENE_SET_NAME]
    with page.expect_download() as download:
        page.click("#members >> text=Save CSV")
    assert set(pd.read_csv(download.value.path())["name"]) == set(members)

    page.fill("#search", network.names[network.nodes["module"] == 1][0])  # A node of another module clears the filter.
    assert f"Showing {len(is_internal)} of" in page.text_content("#graph-caption")


def test_edge_direction_is_attributed_to_the_regulator_list(open_report, hub):
    network = Space(prior=Prior(regulators=["g1", "g2", "g3"])).fit(hub.data).network_
    page = open_report(network)
    assert all("comes from the list" in page.text_content(part) for part in ("#summary", "p:has(+ #edges)", "#methods"))
    assert page.text_content("#edges th") == "Regulator"
    assert set(page.locator("#edges td:first-child").all_text_contents()) <= {"g1", "g2", "g3"}


def test_the_plots_and_the_summary_use_the_labels(network):
    axes = [plots.network(network), plots.neighborhood(network, "GENE2"), plots.heat_map(network),
             plots.hub_ranks(network), plots.intervals(network, names="GENE2"), plots.modules(network)]  # fmt: skip
    for ax in axes:
        tokens = {word.strip(",") for text in ax.findobj(plt.Text) for word in text.get_text().split()}
        assert tokens & set(network.labels)
        assert not tokens & set(network.names)
    assert GENE_SET_NAME in [text.get_text() for text in axes[-1].texts]
    plt.close("all")
    tokens = set(" ".join(summary.summarize_network(network)).replace(",", " ").split())
    assert network.hubs(1)["symbol"].item() in tokens
    assert not tokens & set(network.names)


def test_summary_lists_each_factor_once_by_label(batch_network):
    network = batch_network.annotate(pd.Series(batch_network.names.str.upper(), batch_network.names, name="symbol"))
    (line,) = [line for line in "\n".join(summary.summarize_network(network)).splitlines() if "factor_1" in line]
    assert f"led by {batch_network.factors['factor_1'].abs().idxmax().upper()}," in line
    assert "follows batch" in line
