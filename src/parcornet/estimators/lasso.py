"""The lasso with one response."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_X_y

from parcornet.errors import check_choice, check_number
from parcornet.solvers.lasso import solve_by_shooting


class LassoResult(NamedTuple):
    coefficients: Any
    """A Series if ``X`` was a data frame, and otherwise an array."""
    intercept: float
    n_updates: int
    """Coordinate updates, whether or not they moved the coefficient."""
    violation: float


def lasso(
    X: Any,
    y: Any,
    alpha: float,
    *,
    method: str = "active-shooting",
    intercept: bool = True,
    tol: float = 1e-8,
    max_iter: int = 100_000,
) -> LassoResult:
    """Minimise ``1/2 |y - intercept - X b|^2 + alpha |b|_1``. The columns of ``X`` are used in their own units.

    Parameters
    ----------
    X : data frame or array of shape (n_samples, n_variables)
        The predictors, with no missing values.
    y : vector of shape (n_samples,)
        The response, in the order of the rows of ``X``.
    alpha : float
        The penalty. scikit-learn's ``Lasso`` gives the same answer with ``alpha / n_samples``.
    method : {"active-shooting", "shooting"}, default="active-shooting"
        Shooting sweeps over every coefficient each time. Active-shooting lets the non-zero ones settle in between,
        and reaches the same optimum in fewer updates.
    intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    tol : float, default=1e-8
        The largest violation of the optimality conditions, as a share of the smallest ``alpha`` that gives ``b = 0``.
    max_iter : int, default=100_000
        The most sweeps. A fit that needs more raises a ``ConvergenceWarning``.

    Returns
    -------
    LassoResult
        A named tuple: the ``coefficients`` (a Series if ``X`` is a data frame), the ``intercept``, the number of
        coordinate updates ``n_updates``, and the largest ``violation`` of the optimality conditions, in alpha's units.

    References
    ----------
    Fu (1998). Penalized regressions: the bridge versus the lasso. Journal of Computational and Graphical Statistics 7,
    397-416.

    Peng, Wang, Zhou and Zhu (2009). Partial correlation estimation by joint sparse regression models. Journal of the
    American Statistical Association 104, 735-746.

    Examples
    --------
    >>> from parcornet import lasso
    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> fit = lasso(X, [8.25, 7.75, 2.25, 1.75], alpha=2)  # Least squares gives 5 + 3 x1 + 0.25 x2.
    >>> fit.intercept, fit.coefficients.tolist()
    (5.0, [2.5, 0.0])
    """
    check_number("alpha", alpha, 0)
    check_number("tol", tol, 0, exclude_low=True)
    check_number("max_iter", max_iter, 1, integer=True)
    check_choice("method", method, ("active-shooting", "shooting"))
    values, response = check_X_y(X, y, dtype=np.float64, y_numeric=True)
    means, mean = values.mean(axis=0) * intercept, float(response.mean()) * intercept
    columns, response = np.ascontiguousarray((values - means).T), response.astype(float) - mean
    bound = tol * float(abs(columns @ response).max())
    b, updates, violation = solve_by_shooting(
        columns, response, float(alpha), method == "active-shooting", bound, max_iter
    )
    if violation > bound:
        message = f"The lasso has not converged: optimality is violated by {violation:.2g}, and tol allows {bound:.2g}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return LassoResult(
        pd.Series(b, X.columns) if isinstance(X, pd.DataFrame) else b, mean - float(means @ b), updates, violation
    )
