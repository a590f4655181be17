"""Text cells that mark censored values, in files and frames."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from parcornet import DataWarning, InputError, Space, load, read_dataset, read_table
from parcornet.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::parcornet.DataWarning")

CT_PATH = Path(__file__).parent / "cases/ct_not_detected.csv"
CT_EDGES = {frozenset({f"Gene{k} Ct", f"Gene{k + 1} Ct"}) for k in (1, 3, 5, 7)}
CT_TEXT = pd.read_csv(CT_PATH, index_col=0)
CT_OBSERVED = CT_TEXT.apply(pd.to_numeric, errors="coerce")


def get_edge_set(network):
    return set(map(frozenset, network.edges[["source", "target"]].to_numpy()))


@pytest.mark.parametrize("marker", ["<LOD", "< LOQ", "<0.1", "BDL", "ND", "n.d."])
def test_left_censored_cells_are_filled_below_the_minimum(read_text, marker):
    values = np.random.default_rng(0).lognormal(size=(12, 6)).round(3)
    X = pd.DataFrame(values, pd.Index([f"s{k}" for k in range(12)], name="sample"), list("abcdef"))
    X["c"] -= 5
    rows = np.arange(12)
    mask = pd.DataFrame(False, X.index, X.columns).assign(a=rows < 9, b=rows == 0, c=rows == 4)
    marked, observed = X.astype(object).mask(mask, marker), X.mask(mask)
    fill_values = observed.min() / 2
    fill_values["c"] = observed["c"].min() - np.ptp(observed["c"].dropna()) / 100
    expected = observed.fillna(fill_values)
    for content in (marked.to_csv(), marked.T.rename_axis("metabolite").to_csv(), marked.to_csv(index=False)):
        with pytest.warns(DataWarning, match="11 values below the detection limit"):
            np.testing.assert_allclose(read_text(content), expected)
    data = Space(adjust="none").prepare(marked)
    assert data.steps[0]["details"] == {"n_values": 11, "left_censored": ["a", "b", "c"], "right_censored": []}
    np.testing.assert_allclose(data.values, expected)


@pytest.mark.parametrize("marker", ["ND", "Undetermined", "No Ct"])
@pytest.mark.parametrize("variables", ["columns", "rows"])
def test_undetected_ct_values_are_filled_above_the_maximum(read_text, marker, variables):
    table = CT_TEXT.replace("ND", marker)
    with pytest.warns(DataWarning, match=f"{CT_OBSERVED.isna().sum().sum()} values not detected to just above"):
        frame = read_text((table if variables == "columns" else table.T).to_csv(), variables=variables)
    minima, maxima = CT_OBSERVED.min(), CT_OBSERVED.max()
    np.testing.assert_allclose(frame, CT_OBSERVED.fillna(maxima + (maxima - minima) / 100))


def test_undetected_concentrations_are_filled_below_the_minimum(read_text):
    observed = 2 ** (36 - CT_OBSERVED)
    frame = read_text(observed.to_csv(na_rep="ND"))
    np.testing.assert_allclose(frame, observed.fillna(observed.min() / 2))


def test_explicit_lower_limit_overrides_the_evidence(read_text):
    frame = read_text(CT_TEXT.replace("ND", "<LOD").to_csv())
    np.testing.assert_allclose(frame, CT_OBSERVED.fillna(CT_OBSERVED.min() / 2))


def test_python_and_command_find_the_true_ct_edges(tmp_path):
    for X in (CT_TEXT, read_table(CT_PATH), read_dataset(CT_PATH)):
        assert get_edge_set(Space().fit(X).network_) == CT_EDGES
    result = CliRunner().invoke(app, ["fit", str(CT_PATH), "-o", str(tmp_path), "--no-report"])
    assert "just above the variable's largest measured value" in result.output
    assert get_edge_set(network := load(tmp_path)) == CT_EDGES
    assert network.run["steps"][0]["details"]["right_censored"] == list(CT_TEXT.columns[CT_OBSERVED.isna().any()])


def test_variable_that_is_never_detected_is_not_fitted(write_file):
    table = CT_TEXT.assign(absent="ND")
    for X in (table, read_dataset(write_file(table.to_csv()))):
        network = Space().fit(X).network_
        assert get_edge_set(network) == CT_EDGES
        # The variable has no measured value, so none of its cells can be filled.
        assert network.run["steps"][0]["details"]["n_values"] == CT_OBSERVED.isna().sum().sum()


def test_infinite_value_beside_undetected_cells_is_located():
    table = CT_TEXT.copy()
    table.iloc[0, 1] = "inf"
    with pytest.raises(InputError, match=r"(?=.*S001)(?=.*Gene2 Ct)"):
        Space().fit(table)
