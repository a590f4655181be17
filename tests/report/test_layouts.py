import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.random import default_rng
from questionnaires import build_chains, draw_latent_values
from scipy.spatial.distance import pdist

from parcornet import InputError, Space, load, plots, simulate
from parcornet.report import scene


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def networks():
    tables = (
        draw_latent_values(default_rng(seed), build_chains(10), 300).assign(q0=lambda X: -X["q0"]) for seed in (0, 1)
    )
    return [Space(n_subsamples=10).fit(X).network_ for X in tables]


def get_label_positions(ax):
    return pd.DataFrame({text.get_text(): text.xy for text in ax.texts if text.get_text()}, ["x", "y"]).T.sort_index()


def test_small_networks_default_to_the_force_layout_with_every_label():
    network = Space().fit(simulate("hub", 100, 250, seed=0).data).network_
    positions = get_label_positions(plots.network(network))
    assert set(positions.index) == set(network.names)
    forced = scene.build_scene(network.with_style(layout="force")).nodes.set_index("name")
    np.testing.assert_allclose(positions, forced.loc[positions.index, ["x", "y"]])
    lengths = np.hypot(
        *(positions.loc[network.edges["source"]].to_numpy() - positions.loc[network.edges["target"]].to_numpy()).T
    )
    assert lengths.mean() < pdist(positions).mean() / 3


def test_circle_follows_the_order_of_the_data(networks):
    positions = get_label_positions(plots.network(networks[0], layout="circle")).to_numpy() @ [1, 1j]
    np.testing.assert_allclose(positions[1:] / positions[:-1], np.exp(-2j * np.pi / 10))


@pytest.mark.parametrize(
    "convert", [lambda table: table[::-1], pd.DataFrame.to_numpy, lambda table: table.T.to_dict("list")]
)
def test_given_coordinates_are_drawn_as_given(networks, convert):
    expected = pd.DataFrame(100 * default_rng(0).random((10, 2)), networks[0].names, ["x", "y"])
    np.testing.assert_allclose(get_label_positions(plots.network(networks[0], layout=convert(expected))), expected)


def test_shared_layout_is_the_same_for_each_network(networks):
    first, second = (plots.network(network, layout=networks) for network in networks)
    pd.testing.assert_frame_equal(get_label_positions(first), get_label_positions(second))
    assert first.get_xlim() == second.get_xlim()


def test_style_is_saved_and_reaches_the_page_and_the_plots(networks, tmp_path):
    styled = networks[0].with_style(layout=networks, edge_colours=("#00aa00", "red"))
    styled.save(tmp_path)
    assert '"positive":"#00aa00"' in (tmp_path / "report.html").read_text("utf-8")
    ax = plots.network(load(tmp_path))
    assert (
        [to_hex(colour) for colour in ax.collections[0].get_colors()].count("#ff0000")
        == (styled.edges["partial_correlation"] < 0).sum()
        > 0
    )
    pd.testing.assert_frame_equal(get_label_positions(ax), get_label_positions(plots.network(styled)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layout": "spring"}, "layout"),
        ({"layout": {"q0": (0, 0)}}, "no finite coordinates for 'q1'"),
        ({"layout": np.zeros((10, 3))}, "two coordinates"),
        ({"layout": 3}, "two coordinates"),
        ({"edge_colours": "red"}, "two colours"),
        ({"edge_colours": ("red", "</script>")}, "two colours"),
    ],
)
def test_invalid_style_is_refused(networks, arguments, message):
    with pytest.raises(InputError, match=message):
        plots.network(networks[0], **arguments)


def test_centrality_plots_show_the_tables(networks):
    ax, nodes = plots.centrality(networks[0], measure="expected_influence"), networks[0].nodes.set_index("name")
    rows = nodes.loc[[label.get_text() for label in ax.get_yticklabels()]]
    assert rows["expected_influence"].is_monotonic_decreasing
    limits = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(limits, rows[["expected_influence_low", "expected_influence_high"]])
    medians = networks[0].case_dropping.query("measure == 'strength'")["median"]
    np.testing.assert_allclose(plots.case_dropping(networks[0]).lines[0].get_ydata(), medians)
