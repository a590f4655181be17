import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from questionnaires import build_chains, draw_diary, draw_items
from typer.testing import CliRunner

from parcornet import GraphicalLasso, Space, load
from parcornet.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
CHAIN = build_chains(5)


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(arguments, exit_code=0):
    result = CliRunner().invoke(app, arguments.split())
    assert result.exit_code == exit_code, result.output
    return " ".join(result.output.split())


def write_table(table):
    table.rename(index="s{}".format).rename_axis("sample").to_csv("data.csv")
    return table


def test_polychoric_network_with_subsamples_and_a_style():
    X = write_table(draw_items(default_rng(0), CHAIN, 500, "5-point", 0.05))
    pd.DataFrame({"name": X.columns, "y": 0, "x": range(5)}).to_csv("layout.csv", index=False)
    options = "--correlation polychoric --subsamples 10 --layout layout.csv --edge-colours green,red"
    assert "CS coefficient" in run_command(f"fit data.csv -o out {options}")
    saved, expected = load("out"), Space(correlation="polychoric", n_subsamples=10).fit(X).network_
    for name in ("edges", "centrality_differences", "case_dropping"):
        pd.testing.assert_frame_equal(getattr(saved, name), getattr(expected, name))
    assert saved.run["style"]["layout"]["q3"] == [3, 0]
    assert saved.run["style"]["edge_colours"] == ["#008000", "#ff0000"]
    assert "layout must be" in run_command("fit data.csv -o other --layout spring", 2)


def test_levels():
    write_table(draw_diary(default_rng(0), CHAIN, -CHAIN, 0.5))
    assert "contradict" in run_command("fit data.csv -o out --subjects subject", 2)
    assert "needs --subjects" in run_command("fit data.csv -o out --level within", 2)
    for level, sign in (("within", 1), ("between", -1)):
        assert f"that {level} subjects" in run_command(f"fit data.csv -o out --subjects subject --level {level}")
        assert np.sign(load("out").edges["partial_correlation"].head(3)).tolist() == [sign] * 3


def test_covariance_and_distances():
    X = write_table(draw_items(default_rng(0), CHAIN, 300, "mixed"))
    model = GraphicalLasso().fit(X)
    run_command("fit data.csv -o out --method glasso --no-report")
    run_command("covariance out -o matrix.csv")
    np.testing.assert_allclose(pd.read_csv("matrix.csv", index_col=0).loc[X.columns, X.columns], model.covariance_)
    run_command("covariance out -o distances.csv --distances data.csv")
    np.testing.assert_allclose(pd.read_csv("distances.csv")["mahalanobis"], model.mahalanobis(X))
    assert "exists" in run_command("covariance out -o data.csv", 2)
    run_command("fit data.csv -o out --no-report")
    assert "GraphicalLasso" in run_command("covariance out -o other.csv", 2)
