"""Browser tests of the network page, with the network's tables as the reference."""

import io
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from parcornet import DataWarning, Space, load, simulate
from parcornet.report import page as page_module
from parcornet.report import scene

MARKUP = '</script><img src=x onerror="window.hacked=1">'
NAMES = {"g1": MARKUP, "g3": "=1+1", "g4": "ADHFE1", "g150": "DHFR", "g5": "bell\a β"}
MOBILE_DEVICE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def network(hub):
    return Space(n_edges=260, n_subsamples=3).fit(hub.data.rename(columns=NAMES)).network_


def download_file(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path().read_bytes()


def download_table(page, table):
    return pd.read_csv(io.BytesIO(download_file(page, f"{table} >> text=Save CSV")), float_precision="round_trip")


def download_svg(page):
    """Return the text elements and the edge count of the exported SVG."""
    svg = ElementTree.fromstring(download_file(page, "#save-svg"))
    groups = [group for group in svg.iter(f"{SVG}g") if group.get("stroke") in ("#D55E00", "#0072B2")]
    return [text.text for text in svg.iter(f"{SVG}text")], sum(map(len, groups)) - 2  # The legend has two lines.


def get_column_texts(page, table, number):
    return page.locator(f"{table} tbody td:nth-child({number})").all_text_contents()


def get_node_positions(page):
    return page.evaluate("Object.fromEntries(graph.getMarkers().map(({ node, x, y }) => [node.name, { x, y }]))")


def test_filters_apply_to_caption_graph_and_tables(open_report, network):
    page, edges = open_report(network), network.edges
    # One ulp above an edge's strength, so that any rounding would include that edge.
    min_strength = float(np.nextafter(abs(edges["partial_correlation"].iloc[60]), 1))
    page.click("#edges th >> text=/^q$/")
    page.fill("#min-strength", repr(min_strength))
    page.select_option("#q", "0.01")
    expected_edges = edges[(edges["partial_correlation"].abs() >= min_strength) & (edges["q_value"] <= 0.01)]
    caption = (
        f"Showing {len(expected_edges)} of {len(edges)} edges: those with strength ≥ {min_strength} and with q ≤ 0.01."
    )
    assert caption in page.text_content("#graph-caption")

    degrees = pd.concat([expected_edges["source"], expected_edges["target"]]).value_counts()
    assert set(get_node_positions(page)) == set(degrees.index)
    assert get_column_texts(page, "#hubs", 2) == degrees.head(10).astype(str).tolist()
    table, expected = download_table(page, "#edges"), expected_edges.sort_values("q_value", kind="stable")
    assert table.select_dtypes("number").values.tolist() == expected.select_dtypes("number").values.tolist()
    assert table["source"].tolist() == expected["source"].replace("=1+1", "'=1+1").tolist()
    texts, n_lines = download_svg(page)
    assert n_lines == len(expected_edges)
    assert caption in " ".join(texts)
    assert {"positive", "negative", "Module", "1"} <= set(texts)

    page.click("#reset")
    assert f"Showing {len(edges)} of {len(edges)} edges." in page.text_content("#graph-caption")
    assert [page.input_value(control) for control in ("#min-strength", "#strength", "#q")] == ["0", "0", "1"]
    hubs = download_table(page, "#hubs")
    assert hubs["name"].str.lstrip("'").tolist() == network.hubs(999).query("degree > 0")["name"].tolist()
    assert "'=1+1" in set(hubs["name"])


def test_controls_match_state_after_back_navigation(open_report, network):
    page = open_report(network)
    page.select_option("#q", "0.05")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#q") == "0.05") == ("q ≤ 0.05" in page.text_content("#graph-caption"))


def test_search_finds_every_node_and_keeps_links_clickable(open_report, network):
    page, degrees = open_report(network), network.nodes.set_index("name")["degree"]
    page.fill("#min-strength", "0.9")
    page.fill("#search", "dhf")
    assert page.locator("#matches button").all_text_contents() == ["DHFR", "ADHFE1"]
    page.fill("#search", "G2")
    assert f"The filters hide {degrees['g2']}" in page.text_content("#details")
    assert len(download_table(page, "#neighbours")) == degrees["g2"]
    assert list(get_node_positions(page)) == ["g2"]
    assert "g2" in download_svg(page)[0]

    page.focus("#search")
    page.keyboard.type(" ")
    neighbour = page.get_attribute("#neighbours td button", "title")
    page.click("#neighbours td button")
    assert page.text_content("#details-title") == neighbour
    page.fill("#search", degrees.idxmin())
    assert "has no edges" in page.text_content("#search-status")

    page.fill("#search", MARKUP)
    assert page.text_content("#details-title") == MARKUP
    assert page.locator("img").count() == 0
    assert "<img" not in network._repr_html_()


def test_graph_handles_click_scroll_zoom_resize_and_export(open_report, network):
    page = open_report(network)
    page.click("#graph", position=get_node_positions(page)["g2"])
    assert page.text_content("#details-title") == "g2"

    before, scroll_y = get_node_positions(page), page.evaluate("scrollY")
    page.mouse.wheel(0, 30)
    page.wait_for_function("top => scrollY > top", arg=scroll_y)
    assert get_node_positions(page) == before
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.wait_for_function("n => graph.getMarkers().length < n", arg=len(before))
    page.keyboard.up("Control")

    zoom = "d3.zoomTransform(getElement('graph')).k"
    initial_scale = page.evaluate(zoom)
    page.set_viewport_size({"width": 1000, "height": 600})
    page.wait_for_function("() => getElement('graph').width === getElement('graph').clientWidth")
    assert page.evaluate(zoom) == initial_scale
    image = imread(io.BytesIO(download_file(page, "#save-png")))
    assert image.shape[1] == 3600
    assert image[..., :3].std() > 0.02


def test_keyboard_sorting_pagination_and_selection_keep_focus(open_report, network):
    page = open_report(network)
    for button in ("#hubs th >> text=Degree", "#hubs >> text=Next", "#hubs >> text=Previous"):
        page.press(button, "Enter")
        assert page.locator(button).evaluate("button => button === document.activeElement")
    assert get_column_texts(page, "#hubs", 2)[0] == str(network.nodes["degree"].max())
    name = page.get_attribute("#hubs td button", "title")
    page.press("#hubs td button", "Enter")
    assert page.evaluate("document.activeElement.textContent") == name
    assert page.get_by_role("slider", name="strength").count() == 1


def test_large_ranks_are_not_truncated_and_methods_are_copied(open_report, network):
    nodes = network.nodes.assign(hub_rank=1003, rank_low=12, rank_high=10_456)
    page = open_report(replace(network, nodes=nodes), permissions=["clipboard-read", "clipboard-write"])
    assert get_column_texts(page, "#hubs", 3)[0] == "1,003 (12\xa0to\xa010,456)"
    page.click("#copy")
    page.wait_for_selector("#copied >> text=Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert "n = 120 samples" in copied
    assert re.search(r"\n\[\d\] Peng, Wang", copied)


def test_mobile_layout_has_no_overflow_and_handles_touch(open_report, network):
    page = open_report(replace(network, edges=network.edges.assign(q_value=6e-36)), **MOBILE_DEVICE)
    page.fill("#search", "no such name")
    assert abs(page.locator("#search-status").bounding_box()["y"] - page.locator("#search").bounding_box()["y"]) < 60
    page.fill("#search", MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert get_column_texts(page, "#edges", 5)[0] == get_column_texts(page, "#neighbours", 3)[0] == "6e-36"
    is_clipped = "cell => cell.getBoundingClientRect().right > 348 || cell.scrollWidth > cell.clientWidth"
    assert page.locator("td").evaluate_all(f"cells => cells.filter({is_clipped}).map(cell => cell.textContent)") == []

    page.click("#reset")
    page.locator("#graph").scroll_into_view_if_needed()
    before, scroll_y, box = get_node_positions(page), page.evaluate("scrollY"), page.locator("#graph").bounding_box()
    touch = page.context.new_cdp_session(page)

    def send_swipe(*touch_x_positions):
        for step, kind in enumerate(["touchStart", *["touchMove"] * 4]):
            points = [{"x": x, "y": box["y"] + 200 - 25 * step} for x in touch_x_positions]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    send_swipe(100, 200)
    assert (after := get_node_positions(page)) != before
    assert page.evaluate("scrollY") == scroll_y
    send_swipe(100)
    page.wait_for_function("top => scrollY > top", arg=scroll_y)
    assert get_node_positions(page) == after


def test_edge_limits_are_reported_and_keep_significant_edges(open_report, network, monkeypatch):
    monkeypatch.setattr(scene, "MAX_DRAWN_EDGES", 20)
    monkeypatch.setattr(page_module, "MAX_EMBEDDED_EDGES", 100)
    is_significant = np.arange(len(network.edges)) >= len(network.edges) - 20  # The weakest edges.
    page = open_report(replace(network, edges=network.edges.assign(q_value=np.where(is_significant, 0.01, 0.5))))
    caption = page.text_content("#graph-caption")
    assert all(part in caption for part in (f"of {len(network.edges)} edges", "holds only 100", "room for 20"))
    assert set(get_node_positions(page)) == set(network.edges[is_significant][["source", "target"]].values.ravel())

    embedded_edges = network.edges.head(80)
    undrawn_name = next(name for name in embedded_edges["target"] if name not in get_node_positions(page))
    page.fill("#search", undrawn_name)
    assert (
        len(get_column_texts(page, "#neighbours", 1))
        == (embedded_edges[["source", "target"]] == undrawn_name).values.sum()
    )
    assert undrawn_name in get_node_positions(page)


def test_small_network_has_unique_labels_on_all_nodes(open_report, hub):
    table = hub.data.iloc[:, :50].add_prefix("How often in the last two weeks have you felt ")
    texts, _ = download_svg(open_report(Space(n_edges=12).fit(table).network_))
    assert {f"How oft…{name}" for name in hub.data.columns[:50]} <= set(texts)


@pytest.mark.parametrize("n_edges", [0, 1])
def test_networks_with_zero_or_one_edge_render(open_report, hub, n_edges):
    network = Space(n_edges=n_edges).fit(hub.data).network_
    assert ("1 edge, " if n_edges else "No edges") in open_report(network).text_content("#summary")


def test_page_omits_columns_that_the_result_lacks(open_report, hub):
    format_1_network = load(Path(__file__).parents[1] / "io/saved-by-0.1.0")
    for network in (format_1_network, Space().path(hub.data, 4)[2]):
        page = open_report(network)
        assert f"Showing {len(network.edges)} of" in page.text_content("#graph-caption")
        assert list(download_table(page, "#edges")) == list(network.edges)
        assert "95% interval" not in page.inner_text("main")
        assert ("q-value" in page.inner_text("main")) == (network is format_1_network)


def test_factor_table_shows_variance_fraction_and_annotation(open_report, batch_network):
    page = open_report(batch_network)
    assert get_column_texts(page, "#factors", 2)[0] == f"{np.square(batch_network.factors['factor_1']).mean():.0%}"
    assert get_column_texts(page, "#factors", 3)[0].startswith("batch (")


def test_hub_chart_and_table_match_the_saved_hubs(open_report, network):
    page, hubs = open_report(network), network.hubs(10)
    intervals = page.evaluate("Chart.getChart('ranks').data.datasets.map(series => series.data.map(point => point.x))")
    assert intervals == hubs[["rank_low", "hub_rank", "rank_high"]].values.tolist()
    is_marked = [text.endswith("*") for text in get_column_texts(page, "#hubs", 1)]
    assert any(is_marked)
    assert is_marked == hubs["name"].isin(network.standing_out()["name"]).tolist()


def test_penalty_path_is_omitted_if_exact_tests_selected_the_edges(open_report):
    network = Space().fit(simulate("ar2", p=20, n=400).data).network_
    assert len(network.path) > 1
    assert open_report(network).locator("figure h2").all_text_contents() == ["Hub ranks", "Degrees"]


def test_only_excluded_variables_are_described_as_not_fitted(open_report, hub):
    table = hub.data.iloc[:, :30].assign(flat=1.0, copy=hub.data["g3"])
    table.loc[table.index[0], "g2"] = np.nan
    with pytest.warns(DataWarning):
        page = open_report(Space().fit(table).network_)
    for name, is_excluded in {"flat": True, "copy": True, "g2": False}.items():
        page.fill("#search", name)
        assert page.text_content("#details-title") == name
        assert ("It was not fitted." in page.text_content("#details-body")) == is_excluded
