import re
import warnings

import groups
import matplotlib.pyplot as plt
import pandas as pd
import pytest

import parcornet
from parcornet import plots

MARKUP = "</script><img src=x onerror=alert(1)> $a^$"


@pytest.fixture(scope="module")
def changed_comparison():
    X = groups.simulate_trial().rename(columns={"v10": MARKUP}).replace("case", f"={MARKUP}")
    return parcornet.compare(X, "arm", fdr=groups.STRICT_FDR)


@pytest.fixture(scope="module")
def null_comparison():
    return parcornet.compare(groups.simulate_groups(**dict.fromkeys("abc", (groups.build_chain(), 100))), "arm")


def test_page_filters_changes_and_shows_group_estimates(changed_comparison, open_report):
    page = open_report(changed_comparison)
    assert page.locator("#pairs tbody tr").count() == 4
    page.select_option("#change", "lost")
    assert "Showing 1 of 4" in page.inner_text("#graph-caption")
    page.click("#pairs tbody button")
    assert page.inner_text("#details-title") == f"{MARKUP} \u2013 v11"
    lower, upper = changed_comparison.pair(MARKUP, "v11").loc["control", ["lower", "upper"]]
    assert f"({lower:.2f} to {upper:.2f})" in page.inner_text("#side-by-side")
    assert page.locator("img").count() == 0


def test_search_works_without_differential_edges(null_comparison, open_report):
    page = open_report(null_comparison)
    assert "No difference between the networks was shown" in page.inner_text("#summary")
    page.fill("#search", "v7")
    assert page.locator("#side-by-side .group-estimate").count() == 3
    assert "No difference shown" in page.inner_text("#details-body")


def test_group_names_round_trip(changed_comparison, tmp_path):
    changed_comparison.save(tmp_path, report=False)
    loaded = parcornet.load(tmp_path)
    assert loaded.edges.equals(changed_comparison.edges)
    assert len(loaded.networks[f"={MARKUP}"].edges) == len(changed_comparison.networks[f"={MARKUP}"].edges) > 0


def test_group_nodes_round_trip_if_only_one_group_excludes_variables(count_comparison, tmp_path):
    count_comparison.save(tmp_path, report=False)
    for name, network in parcornet.load(tmp_path).networks.items():
        pd.testing.assert_frame_equal(network.nodes, count_comparison.networks[name].nodes)
        assert network.nodes["fitted"].all() == (name == "2")


def test_plots_draw_each_changed_pair(changed_comparison, null_comparison):
    graph_axes, interval_axes = plots.changes(changed_comparison), plots.side_by_side(changed_comparison)
    assert len(graph_axes.collections[0].get_segments()) == 4
    assert interval_axes.lines[1].get_xdata() == pytest.approx(changed_comparison.edges["control"].to_numpy())
    for ax in (graph_axes, interval_axes):
        ax.figure.canvas.draw()
    assert [plot(null_comparison).texts[0].get_text() for plot in (plots.changes, plots.side_by_side)] == [
        "No pair differs"
    ] * 2
    plt.close("all")


@pytest.fixture(scope="module")
def count_comparison():
    """Of counts, with numeric group names, pairs that cannot be tested, and overlapping gene sets."""
    X = groups.simulate_stimulated_counts().replace({"arm": {"control": "10", "stimulated": "2"}})
    X.loc[X["arm"] == "2", groups.NAMES[50:60:2]] = X.loc[X["arm"] == "2", groups.NAMES[50:60:2]].to_numpy()[::-1]
    gene_sets = {"first": groups.NAMES[49:], "second": groups.NAMES[48:59], "third": groups.NAMES[:10]}
    with warnings.catch_warnings(action="ignore"):
        return parcornet.compare(X, "arm").enrich(gene_sets)


def download_file(page, selector):
    with page.expect_download() as download:
        page.click(selector)
    return download.value.path()


def read_table_rows(page, table_id):
    """Return the text of every cell, on every page of the table."""
    return page.evaluate(
        """(id) => {
          const [container, rows] = [document.getElementById(id), []];
          const next = [...container.querySelectorAll(".actions button")].at(-1);
          for (;; next.click()) {
            for (const row of container.querySelectorAll("tbody tr")) rows.push([...row.cells].map((c) => c.innerText));
            if (next.getAttribute("aria-disabled") === "true") return rows;
          }
        }""",
        table_id,
    )


def format_estimate(value):
    return "" if pd.isna(value) else f"{value:.2f}".replace("-", "\u2212")


@pytest.mark.parametrize("name", [pytest.param("changed_comparison", marks=pytest.mark.slow), "count_comparison"])
def test_page_tables_equal_the_saved_tables(name, request, open_report, tmp_path):
    comparison = request.getfixturevalue(name)
    page = open_report(comparison)

    def check_export(table_id, file_name):
        exported = pd.read_csv(download_file(page, f"#{table_id} .actions > button"))
        pd.testing.assert_frame_equal(exported, pd.read_csv(tmp_path / file_name), check_dtype=False)

    check_export("pairs", "edges.csv")
    assert len(read_table_rows(page, "nodes")) == len(comparison.rewired(groups.N_VARIABLES)) < groups.N_VARIABLES
    page.select_option("#change", "lost")
    assert "filtered to those lost in" in page.inner_text("#pairs-caption")
    page.select_option("#listed", "all")
    page.select_option("#variables", "all")
    for table_id in ("pairs", "nodes", "modules"):
        check_export(table_id, f"{table_id}.csv")

    columns = [*comparison.estimate_columns[::3], "difference"]
    expected = comparison.pairs[columns].map(format_estimate).to_numpy().tolist()
    assert [row[2:5] for row in read_table_rows(page, "pairs")] == expected
    strengths = comparison.modules.filter(like="_strength").map(format_estimate).to_numpy().tolist()
    assert [row[-4:-2] for row in read_table_rows(page, "modules")] == strengths
    if "gene_sets" in comparison.run:
        check_export("gene-sets", "enrichment.csv")
        assert comparison.enrichment["of"].duplicated().any()


def test_panel_agrees_with_the_saved_group_networks(count_comparison, open_report, tmp_path):
    page = open_report(count_comparison)
    panels = page.evaluate(
        """() => pairs.map((pair) => {
          state.set({ selected: pair.source, pair });
          const captions = [...document.querySelectorAll(".group-estimate .caption")];
          return [`${pair.source.name} ${pair.target.name}`, captions.map((caption) => caption.textContent)];
        })"""
    )
    actual = {
        (group, pair): text.split()[-1]
        for pair, texts in panels
        for group, text in zip(count_comparison.groups, texts, strict=True)
        if "no edge" not in text
    }
    edges = pd.read_csv(tmp_path / "group_edges.csv", dtype={"group": str})
    keys = zip(edges["group"], edges["source"] + " " + edges["target"], strict=True)
    assert actual == dict(zip(keys, edges["partial_correlation"].map(format_estimate), strict=True))

    page.fill("#search", "v1")
    degrees = pd.read_csv(tmp_path / "group_nodes.csv").query("name == 'v1'")["degree"].tolist()
    assert [int(count) for count in re.findall(r"(\d+) edges? in", page.inner_text("#search-status"))] == degrees
    assert "Not compared: detected in one group only" in page.inner_text("#details-body")


def test_module_link_lists_its_members(count_comparison, open_report):
    page = open_report(count_comparison)
    page.click("#modules tbody button")
    nodes = count_comparison.nodes
    expected = nodes["name"][nodes["module"] == count_comparison.modules["number"][0]]
    assert [row[0] for row in read_table_rows(page, "nodes")] == expected.tolist()


def test_click_on_a_line_selects_its_pair_and_the_saved_picture_names_the_direction(count_comparison, open_report):
    page = open_report(count_comparison)
    page.select_option("#change", "lost")
    markers = page.evaluate("graph.getMarkers().map(({ node, x, y }) => ({ name: node.name, x, y }))")
    page.click("#graph", position=pd.DataFrame(markers).set_index("name").loc[["v10", "v11"]].mean().to_dict())
    assert page.inner_text("#details-title") == "v10 \u2013 v11"
    assert page.inner_text("#details-body").startswith("Lost in group 2, relative to group 10")
    picture = " ".join(re.findall(r">([^<]+)</text>", download_file(page, "#save-svg").read_text("utf-8")))
    for text in ("arm: in group 2, relative to group 10", "filtered to those lost in group 2", "2 minus group 10"):
        assert text in picture


def test_long_group_names_do_not_clip_the_estimates(changed_comparison, open_report):
    page = open_report(changed_comparison)
    page.click("#pairs tbody button")
    panel = page.locator("#details").bounding_box()
    boxes = [estimate.bounding_box() for estimate in page.locator(".estimate").all()]
    assert [box["x"] + box["width"] <= panel["x"] + panel["width"] for box in boxes] == [True, True]
