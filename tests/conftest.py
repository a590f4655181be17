import os
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import unadjusted_estimators

import parcornet
from parcornet.solvers import variables
from parcornet.solvers.all_pairs import integer_products, tiles

matplotlib.use("Agg")
ROOT = Path(__file__).parent.parent
os.environ["PYTHONPATH"] = str(ROOT / "src")  # For the processes that tests start.


@pytest.fixture(scope="session")
def public_data():
    """The directory of public data sets, which are not part of the project."""
    directory = Path(os.environ.get("PARCORNET_DATA", ""))
    if not (directory / "nki").is_dir():
        pytest.skip("the public data sets are missing; set PARCORNET_DATA")
    return directory.resolve()


@pytest.fixture(
    params=["dense", "tiled", *(pytest.param(name, marks=pytest.mark.slow) for name in ("tiled int8", "tiled float32"))]
)
def route(request, monkeypatch):
    """Run a test with S in memory, and again as if p were too large for that, on each kind of processor."""
    if request.param != "dense":
        monkeypatch.setattr(variables, "MAX_DENSE", 0)
    if request.param == "tiled int8":
        if 8 not in integer_products.BITS:
            pytest.skip("on this processor it is the plain tiled route")
        monkeypatch.setattr(tiles, "_MIN_PAIRS_PER_NODE_FOR_INT8", 0)
    if request.param == "tiled float32":
        monkeypatch.setattr(integer_products, "BITS", ())
    return request.param


@pytest.fixture(params=["Space", "Neighborhood", "Concord", "GraphicalLasso"])
def estimator(request):
    """Each estimator class, with the shipped defaults."""
    return getattr(parcornet, request.param)


@pytest.fixture
def unadjusted_estimator(estimator):
    return getattr(unadjusted_estimators, estimator.__name__)


@pytest.fixture(scope="session")
def hub():
    return parcornet.simulate("hub", 200, 120, seed=1)


@pytest.fixture
def correlated():
    """Wide and strongly correlated, like expression data."""
    rng = np.random.default_rng(2)
    values = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 90)) + rng.normal(size=(60, 90))
    return pd.DataFrame(values, [f"s{k}" for k in range(60)], [f"v{k}" for k in range(90)])
