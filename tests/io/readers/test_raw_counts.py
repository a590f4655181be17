"""An AnnData's raw counts are fitted instead of a normalised X."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from typer.testing import CliRunner

from parcornet import DataWarning, Space, compare, load, read_dataset, read_table
from parcornet.cli import app

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")

rng = np.random.default_rng(0)
LOG_MEANS = 2 + 0.6 * np.repeat(rng.normal(size=(120, 15)), 2, axis=1) + 0.4 * rng.normal(size=(120, 1))
COUNTS = pd.DataFrame(rng.poisson(np.exp(LOG_MEANS)), [f"cell{k}" for k in range(120)], dtype=float).add_prefix("g")
SCALED = (np.log1p(COUNTS) - np.log1p(COUNTS).mean()) / np.log1p(COUNTS).std()


def build_anndata(layer="counts", counts=COUNTS, to_matrix=np.asarray):
    adata = anndata.AnnData(SCALED, obs=COUNTS[[]].assign(arm=pd.Categorical(["a", "b"] * 60)))
    if layer == ".raw":  # With other genes too, in another order.
        extended = counts.assign(other=1.0).iloc[:, ::-1]
        adata.raw = anndata.AnnData(to_matrix(extended.to_numpy()), var=pd.DataFrame(index=extended.columns))
    else:
        adata.layers[layer] = to_matrix(counts.to_numpy())
    return adata


def get_count_layers(result):
    return [step["details"]["layer"] for step in result.run["steps"] if step["name"] == "counts"]


@pytest.fixture
def path(tmp_path):
    build_anndata().write_h5ad(tmp_path / "cells.h5ad")
    return tmp_path / "cells.h5ad"


@pytest.mark.parametrize("layer", ["counts", "raw_counts", "raw", ".raw"])
@pytest.mark.parametrize("to_matrix", [np.asarray, csr_matrix])
def test_raw_counts_are_used_in_memory_backed_and_from_a_file(tmp_path, layer, to_matrix):
    (adata := build_anndata(layer, to_matrix=to_matrix)).write_h5ad(path := tmp_path / "cells.h5ad")
    location = r"in \.raw" if layer == ".raw" else f"in the layer '{layer}'"
    with pytest.warns(DataWarning, match=f"raw counts {location} instead of X"):
        np.testing.assert_array_equal(read_table(path), COUNTS)
    expected = Space().fit(COUNTS).network_.edges
    assert len(expected) > 5
    for X in (adata, anndata.read_h5ad(path, backed="r")):
        with pytest.warns(DataWarning, match=f"raw counts {location} instead of X"):
            pd.testing.assert_frame_equal(Space().fit(X).network_.edges, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("layer", "values"), [("unspliced", COUNTS), ("counts", COUNTS / 3), ("counts", -COUNTS), (".raw", COUNTS / 3)]
)
def test_other_layers_are_not_raw_counts(layer, values):
    assert get_count_layers(Space().fit(build_anndata(layer, values)).network_) == []


def test_raw_without_all_the_variables_is_not_used():
    assert get_count_layers(Space().fit(build_anndata(".raw", COUNTS.iloc[:, 1:])).network_) == []


@pytest.mark.parametrize("missing_count", [0, 1])
def test_counts_in_x_are_kept(missing_count):
    adata = build_anndata()
    adata.X = 2 * COUNTS.to_numpy()
    adata.X[0, :missing_count] = np.nan
    assert get_count_layers(Space().fit(adata).network_) == []


@pytest.mark.parametrize(
    ("arguments", "settings", "expected"),
    [
        ("", {}, ["counts"]),
        ("--transform log-cpm", {"transformation": "log-cpm"}, ["counts"]),
        ("--transform rank", {"transformation": "rank"}, []),
        ("--adjust none", {"adjust": "none"}, []),
        ("--skip depth", {"skip": ["depth"]}, []),
    ],
)
def test_command_and_python_select_the_same_layer(path, tmp_path, arguments, settings, expected):
    result = CliRunner().invoke(app, ["fit", str(path), "-o", str(tmp_path / "out"), "--no-report", *arguments.split()])
    saved, fitted = load(tmp_path / "out"), Space(**settings).fit(build_anndata()).network_
    assert get_count_layers(saved) == get_count_layers(fitted) == expected
    assert ("--layer X" in result.output) == bool(expected)
    pd.testing.assert_frame_equal(saved.edges, fitted.edges)


def test_layer_x_selects_x(path, tmp_path):
    np.testing.assert_array_equal(read_table(path, layer="X"), SCALED)
    CliRunner().invoke(app, ["fit", str(path), "-o", str(tmp_path / "out"), "--no-report", "--layer", "X"])
    pd.testing.assert_frame_equal(load(tmp_path / "out").edges, Space().fit(SCALED).network_.edges)


@pytest.mark.parametrize(("arguments", "expected"), [([], COUNTS), (["--adjust", "none"], SCALED)])
def test_recorded_options_reproduce_the_values(path, tmp_path, arguments, expected):
    CliRunner().invoke(app, ["fit", str(path), "-o", str(tmp_path / "out"), "--no-report", *arguments])
    options = load(tmp_path / "out").run["data"].get("read_with", {})
    np.testing.assert_array_equal(read_table(path, **options), expected)


def test_comparison_uses_raw_counts(path):
    assert get_count_layers(compare(build_anndata(), "arm")) == ["counts"]
    assert get_count_layers(compare(read_dataset(path), "arm")) == ["counts"]
