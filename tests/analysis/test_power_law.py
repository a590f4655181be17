import numpy as np
import pytest
from scipy.stats import zipf

from parcornet.analysis.power_law import fit_power_law


def test_ks_distance_includes_unobserved_degrees():
    degrees = np.repeat([1, 2, 30, 31], [30, 5, 8, 2])
    law, support = fit_power_law(degrees), np.arange(1, 200)
    observed = (degrees <= support[:, None]).mean(axis=1)
    assert law.min_degree == 1
    assert law.distance == pytest.approx(abs(zipf.cdf(support, law.exponent) - observed).max())


@pytest.mark.parametrize(("counts", "is_fitted"), [([5, 3, 2], True), ([5, 3, 1], False), ([30, 20, 0], False)])
def test_fit_needs_ten_connected_nodes_and_three_distinct_degrees(counts, is_fitted):
    assert (fit_power_law(np.repeat([0, 1, 2, 3], [50, *counts])) is not None) == is_fitted
