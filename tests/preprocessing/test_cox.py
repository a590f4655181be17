import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from parcornet import cox_regressions


@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e12])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("outlier_sample", ["first event", "last event"])
def test_regression_converges_with_an_extreme_outlier(outlier, sign, outlier_sample):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    time = rng.exponential(np.exp(-0.6 * x))
    x[time.argmin() if outlier_sample == "first event" else time.argmax()] = (
        outlier if outlier_sample == "first event" else -outlier
    )

    def compute_loss(beta):
        return sum(logsumexp(beta * (x[time >= t] - value)) for t, value in zip(time, x, strict=True))

    beta = minimize_scalar(compute_loss, bounds=(0.1, 3), method="bounded").x
    information = (compute_loss(beta + 1e-3) - 2 * compute_loss(beta) + compute_loss(beta - 1e-3)) / 1e-6
    X = pd.DataFrame({"outlier": sign * x, "other": rng.normal(size=100)}, [f"s{k}" for k in range(100)])
    result = cox_regressions(X, pd.DataFrame({"time": time, "event": 1}, X.index)).loc["outlier"]
    assert (result["coefficient"], result["z"]) == pytest.approx(sign * beta * np.sqrt([1, information]), rel=1e-3)
