"""The plots and the layout, with the network's tables as the reference."""

import itertools
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy.sparse import diags_array
from scipy.spatial.distance import pdist

from parcornet import InputError, Space, evaluate_path, plots
from parcornet.report import scene
from parcornet.report.colours import POSITIVE
from parcornet.report.labels import abbreviate_labels
from parcornet.report.layout import compute_layout


@pytest.fixture(scope="module")
def network(hub):
    return Space().fit(hub.data).network_


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_significant_edges_are_drawn_first_and_coloured_by_sign(network):
    network = replace(network, edges=network.edges.assign(q_value=np.resize([0.5, 0.01], len(network.edges))))
    lines = plots.network(network, max_edges=40).collections[0]
    positions = scene.build_scene(network, 40).nodes.set_index("name")[["x", "y"]]
    expected = {
        positions.loc[[edge.source, edge.target]].to_numpy().tobytes(): edge.partial_correlation > 0
        for edge in network.edges.iloc[1:80:2].itertuples()
    }
    drawn = zip(lines.get_segments(), lines.get_colors(), strict=True)
    assert {segment.tobytes(): to_hex(colour) == POSITIVE.lower() for segment, colour in drawn} == expected


def test_neighbours_are_labelled_with_their_own_values(network):
    matrix, names = network.to_sparse()
    row = pd.Series(matrix.toarray()[names.get_loc("g2")], names)
    labels = {text.get_text() for text in plots.neighborhood(network, "g2").texts}
    assert labels == {"g2", *(f"{name}  {value:+.2f}" for name, value in row[row != 0].items())}


def test_heat_map_labels_match_its_cells(network):
    ax, (matrix, names) = plots.heat_map(network), network.to_sparse()
    rows, columns = (
        names.get_indexer([tick.get_text() for tick in axis.get_ticklabels()]) for axis in (ax.yaxis, ax.xaxis)
    )
    assert np.array_equal(ax.images[0].get_array().filled(0), matrix.toarray()[np.ix_(rows, columns)])
    assert sum(ax.images[0].get_clim()) == 0  # White is zero.


def test_degree_plot_shows_the_survival_function(network):
    degrees = network.nodes["degree"][network.nodes["degree"] > 0]
    observed = plots.degree_distribution(network).lines[0].get_xydata()
    assert observed == pytest.approx(np.array([(k, (degrees >= k).mean()) for k in np.unique(degrees)]))


@pytest.mark.parametrize("fdr", [None, 1e-4])
def test_path_marker_is_at_the_selected_alpha_and_edge_count(hub, fdr):
    network = Space(fdr=fdr).fit(hub.data).network_
    assert plots.path(network).lines[1].get_xydata().tolist() == [[network.run["alpha"], len(network.edges)]]


def test_layout_keeps_adjacent_nodes_close_and_modules_separate():
    chain, modules = diags_array([1.0, 1.0], offsets=[1, -1], shape=(300, 300)).tocsr(), 1 + np.arange(300) // 20
    positions = compute_layout(chain, modules)
    distances, is_same_module = pdist(np.column_stack([positions.real, positions.imag])), pdist(modules[:, None]) == 0
    assert abs(np.diff(positions))[np.diff(modules) == 0].mean() < distances[is_same_module].mean() / 2
    assert distances[~is_same_module].min() > 1


def test_plots_draw_on_the_given_axes(hub):
    special_name = "_$\\x$"  # Matplotlib's syntax for a hidden legend entry and for mathtext.
    network, path = Space().fit(hub.data.rename(columns={"g1": special_name})).network_, Space().path(hub.data, 5)
    calls = [(plots.network, network), (plots.network, path[3]), (plots.neighborhood, network, special_name),
             (plots.path, network), (plots.path, path), (plots.hub_ranks, network), (plots.hub_ranks, path),
             (plots.degree_distribution, network), (plots.heat_map, network), (plots.modules, network),
             (plots.intervals, network), (plots.recovery, {"SPACE": evaluate_path(path, hub)})]  # fmt: skip
    for plot, *arguments in calls:
        figure, ax = plt.subplots()
        assert plot(*arguments, ax=ax) is ax
        assert ax.has_data()
        figure.canvas.draw()


@pytest.mark.parametrize("n_edges", [0, 1])
def test_networks_with_zero_or_one_edge_render(hub, n_edges):
    network = Space(n_edges=n_edges).fit(hub.data).network_
    for name in ("network", "path", "hub_ranks", "degree_distribution", "heat_map", "factors", "modules", "intervals"):
        getattr(plots, name)(network).figure.canvas.draw()
    assert ("No edges" in [text.get_text() for text in plots.network(network).texts]) == (n_edges == 0)


def test_layouts_are_seeded_and_labels_do_not_overlap(network):
    pd.testing.assert_frame_equal(scene.build_scene(network).nodes, scene.build_scene(network).nodes)
    assert not np.allclose(scene.build_scene(network).nodes["x"], scene.build_scene(network, seed=1).nodes["x"])
    boxes = [text.get_window_extent() for text in plots.network(network, labels=50).texts if text.get_text()]
    assert len(boxes) > 20
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_nodes_do_not_overlap(network):
    assert pdist(scene.build_scene(network).nodes[["x", "y"]]).min() > 0.6


def test_small_network_labels_every_node(hub):
    network = Space(n_edges=12).fit(hub.data.iloc[:, :50]).network_
    assert (network.nodes["degree"] == 0).any()
    assert {text.get_text() for text in plots.network(network).texts} - {""} == set(network.names)


def test_legend_colours_are_unique_and_match_the_nodes(network):
    network = replace(network, nodes=network.nodes.assign(kind=[f"k{k % 20}" if k % 9 else None for k in range(200)]))
    ax, kinds = (
        plots.network(network, colour="kind"),
        network.nodes["kind"].iloc[scene.build_scene(network).nodes.index],
    )
    legend = ax.get_legend()
    colour_by_text = {
        text.get_text(): to_hex(line.get_color()) for text, line in zip(legend.texts, legend.get_lines(), strict=True)
    }
    assert len(set(colour_by_text.values())) == len(colour_by_text) == 2 + 12 + 2
    expected = [colour_by_text.get(kind, colour_by_text["others"]) for kind in kinds.fillna("not given")]
    assert [to_hex(colour) for colour in ax.collections[1].get_facecolors()[::-1]] == expected


def test_numeric_annotations_are_coloured_by_quintile(network):
    drawn = scene.build_scene(network)
    codes = drawn.map_colours(network, "strength").codes
    assert np.ptp(np.bincount(codes)) <= 2
    assert (np.diff(codes[np.argsort(network.nodes["strength"].to_numpy()[drawn.nodes.index])]) >= 0).all()


def test_module_argument_restricts_the_plot(network):
    nodes = network.nodes
    members = nodes["name"][nodes["module"] == 2]
    is_internal = network.edges["source"].isin(members) & network.edges["target"].isin(members)
    assert len(plots.network(network, module=2).collections[0].get_segments()) == is_internal.sum()
    assert plots.modules(network).patches[1].get_width() == len(members)
    with pytest.raises(InputError, match="no module 999"):
        plots.network(network, module=999)


def test_intervals_are_those_of_the_named_edges(network):
    incident_edges = network.edges[(network.edges[["source", "target"]] == "g2").any(axis=1)]
    ax = plots.intervals(network, names="g2", top=99)
    assert [segment[:, 0].tolist() for segment in ax.collections[0].get_segments()] == incident_edges[
        ["lower", "upper"]
    ].values.tolist()
    assert [tick.get_text().split()[::2] for tick in ax.get_yticklabels()] == incident_edges[
        ["source", "target"]
    ].values.tolist()


def test_factor_bar_shows_variance_fraction_and_annotation(batch_network):
    factor, ax = scene.get_factors(batch_network)[0], plots.factors(batch_network, top=1)
    total_width, explained_width = (bar.get_width() for bar in ax.patches)
    assert (total_width, explained_width / total_width) == pytest.approx((factor["share"], factor["follows"]["batch"]))
    assert ax.texts[0].get_text().startswith("follows batch")


def test_abbreviations_are_unique_and_keep_the_differing_part():
    stem = "k__Bacteria;p__Firmicutes;c__Clostridia;"
    assert abbreviate_labels([f"{stem}g__Blautia", f"{stem}g__Dorea", "TP53"]) == [
        "k__Bact…Blautia",
        "k__Bact…Dorea",
        "TP53",
    ]
    rng = np.random.default_rng(0)
    names = list({"".join(rng.choice(["a" * 11, "b", " ", "cd"], rng.integers(1, 12))) for _ in range(2000)})
    assert len(set(abbreviate_labels(names))) == len(names)
