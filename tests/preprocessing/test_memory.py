"""Steps overwrite their own copies, to save memory, and never the caller's table."""

import tracemalloc

import numpy as np
import pytest

from parcornet import Space
from parcornet.io.converters import as_dataset
from parcornet.preprocessing.pipeline import OwnedDataset


def draw_skewed_table(p, order):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(200, p)) + rng.normal(size=(200, 3)) @ rng.normal(size=(3, p))) / 3
    return np.array(np.exp(values * rng.uniform(0.5, 2, (200, 1))), order=order)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("skip", [(), ("depth", "transform")])
def test_input_is_not_modified(order, has_missing, skip):
    X = draw_skewed_table(300, order)
    X[::7, ::11] *= np.nan if has_missing else 1
    X.flags.writeable = False
    assert Space(skip=skip).prepare(X).factors is not None


def test_peak_memory_is_under_four_copies():
    model = Space(skip=["depth"], n_jobs=1)
    tracemalloc.start()
    try:
        data = model.prepare(OwnedDataset(as_dataset(draw_skewed_table(20_000, "F"))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert {"transform", "noisy-samples", "factors"} <= {step["name"] for step in data.steps}
    assert peak < 3.7 * data.values.nbytes
