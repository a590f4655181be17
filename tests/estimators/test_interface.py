"""How an estimator takes its arguments and returns its result."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parcornet import DataWarning, InputError, Space, progress
from parcornet.report.summary import summarize_network


def test_the_network_is_built_once_and_is_then_plain_data(hub):
    stages = []
    with progress.listening(lambda stage, _: stages.append(stage)):
        model = Space(0.7).fit(hub.data)
        assert not {"testing edges", "ranking hubs"} & set(stages)
        network = model.network_
        assert {"testing edges", "ranking hubs"} <= set(stages)
        stages.clear()
        assert model.network_ is network
        assert repr(network).startswith("<Network of 200 nodes")
        assert list(network.names) == list(hub.data)
    assert not stages
    assert {type(value) for value in vars(network).values()} == {pd.DataFrame, dict}
    assert not hasattr(Space(), "network_")


def test_covariates_in_place_of_y_are_never_ignored(hub):
    annotations = pd.DataFrame({"age": np.arange(120.0), "sex": np.resize([0, 1], 120)}, hub.data.index)
    for covariates in (annotations, annotations[["age"]], [annotations], "g1", ["g1", "g2"], annotations.to_numpy()):
        with pytest.raises(InputError, match=r"fit\(X, covariates=\.\.\.\)"):
            Space().fit(hub.data, covariates)
    with pytest.warns(DataWarning, match="not used"):
        Space().fit(hub.data, annotations["age"])


@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
@pytest.mark.parametrize("y", [np.arange(120), ["a", "b"] * 60, pd.Series(np.arange(120)), np.zeros((120, 1))])
def test_pipeline_y_is_accepted(hub, y):
    model = make_pipeline(StandardScaler(), Space(0.7)).fit(hub.data, y)[-1]
    assert abs(model.partial_correlation_ - Space(0.7).fit(hub.data).partial_correlation_).max() < 1e-6


def test_unknown_solver_details_do_not_change_the_summary(hub):
    network = Space().fit(hub.data).network_
    before = summarize_network(network)
    network.run["details"]["n_restarts"] = 2
    assert summarize_network(network) == before


def test_read_table_does_not_import_numba():
    script = "import sys, parcornet; parcornet.read_table, parcornet.progress.listening; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.slow
def test_command_does_not_import_scikit_learn(hub, tmp_path):
    hub.data.to_csv(tmp_path / "data.csv")
    command = [sys.executable, "-X", "importtime", "-m", "parcornet", "fit", "data.csv", "-o", "out"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "numba" in process.stderr
    assert not re.search(r"\| +sklearn\b", process.stderr)
