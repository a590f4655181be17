"""The public preprocessing functions. Each returns a Dataset if given one, and otherwise a frame."""

from typing import Any

import pandas as pd

from parcornet.core.names import to_name_list
from parcornet.io.converters import as_dataset, to_input_type, with_annotations
from parcornet.preprocessing import cox, screens, transforms
from parcornet.preprocessing.thresholds import Thresholds


def most_variable(X: Any, k: int, *, keep: Any = ()) -> Any:
    """Keep the variables with the largest variance.

    Variance depends on units and on scale, so ``transform`` raw counts first.

    Parameters
    ----------
    X : pandas.DataFrame, Dataset, AnnData or array of shape (n_samples, n_variables)
    k : int
        How many to keep.
    keep : names, default ()
        Columns, or annotations of the samples, to return unchanged beside the variables.

    Returns
    -------
    pandas.DataFrame, or Dataset if ``X`` is one
        The selected variables, in their original order.

    Examples
    --------
    >>> import pandas as pd, parcornet
    >>> X = pd.DataFrame({"a": [1, 5, 9, 2], "b": [3, 3, 4, 3], "c": [0, 20, 5, 9]})
    >>> list(parcornet.most_variable(X, 2))
    ['a', 'c']
    """
    data = with_annotations(X, keep := to_name_list(keep), "keep")
    return to_input_type(screens.select_most_variable(data, k, Thresholds()), X, keep)


def transform(X: Any, transformation: str, *, keep: Any = ()) -> Any:
    """Transform a table as an estimator's ``transformation`` would, so as to screen on that scale.

    Parameters
    ----------
    X : pandas.DataFrame, Dataset, AnnData or array of shape (n_samples, n_variables)
    transformation : {"log", "rank", "log-cpm", "clr"}
        Logarithms, rank-based normal scores, log counts per million, or centred log-ratios.
    keep : names, default ()
        Columns, or annotations of the samples, to return unchanged beside the variables.

    Returns
    -------
    pandas.DataFrame, or Dataset if ``X`` is one
        For counts and for ranks, a frame's ``attrs["variability"]`` has each variable's variability before the
        transform, by which ``most_variable`` and ``collapse`` then select.

    Examples
    --------
    >>> import pandas as pd, parcornet
    >>> X = pd.DataFrame({"a": [1, 10, 100, 1000], "b": [2, 1, 4, 8], "site": list("xxyy")})
    >>> parcornet.transform(X, "log", keep="site").round(2)
          a     b site
    0  0.00  0.69    x
    1  2.30  0.00    x
    2  4.61  1.39    y
    3  6.91  2.08    y
    """
    data = with_annotations(X, keep := to_name_list(keep), "keep")
    return to_input_type(transforms.apply_transform(data, transformation, Thresholds()), X, keep)


def cox_screen(
    X: Any,
    survival: pd.DataFrame,
    *,
    p_value: float | None = None,
    fdr: float | None = None,
    top: int | None = None,
    keep: Any = (),
) -> Any:
    """Keep the variables that ``cox_regressions`` associates with survival. Give exactly one cutoff.

    Parameters
    ----------
    X : pandas.DataFrame, Dataset or AnnData of shape (n_samples, n_variables)
    survival : pandas.DataFrame
        A row for each sample, by name, with ``time`` and ``event`` (1 for the event, 0 if censored).
    p_value : float, optional
        Keep the variables with a p-value under this.
    fdr : float, optional
        Keep those that Benjamini-Hochberg finds at this false discovery rate.
    top : int, optional
        Keep this many, with the smallest p-values.
    keep : names, default ()
        Columns, or annotations of the samples, to return unchanged beside the variables.

    Returns
    -------
    pandas.DataFrame, or Dataset if ``X`` is one
        The selected variables, in their original order.

    Examples
    --------
    >>> import numpy as np, parcornet
    >>> X = parcornet.simulate("ar2", p=20, n=200).data
    >>> time = np.random.default_rng(0).exponential(np.exp(-X["g7"]))
    >>> survival = X[[]].assign(time=time, event=1)
    >>> "g7" in parcornet.cox_screen(X, survival, top=2)
    True
    """
    data = with_annotations(X, keep := to_name_list(keep), "keep")
    return to_input_type(screens.select_by_survival(data, survival, p_value, fdr, top), X, keep)


def cox_regressions(X: Any, survival: pd.DataFrame) -> pd.DataFrame:
    """A univariate Cox regression for each column, with Efron's handling of ties and Wald tests.

    A sample that lacks a variable is left out of that variable's regression.

    Parameters
    ----------
    X : pandas.DataFrame, Dataset or AnnData of shape (n_samples, n_variables)
    survival : pandas.DataFrame
        A row for each sample, by name, with ``time`` and ``event`` (1 for the event, 0 if censored).

    Returns
    -------
    pandas.DataFrame
        For each variable, the log hazard ratio for one unit, its z, the p-value and the Benjamini-Hochberg q-value.

    References
    ----------
    Cox (1972), Regression models and life-tables. Journal of the Royal Statistical Society B 34, 187-220.

    Efron (1977), The efficiency of Cox's likelihood function for censored data. JASA 72, 557-565.

    Examples
    --------
    >>> import numpy as np, parcornet
    >>> X = parcornet.simulate("ar2", p=20, n=200).data
    >>> time = np.random.default_rng(0).exponential(np.exp(-X["g7"]))
    >>> survival = X[[]].assign(time=time, event=1)
    >>> parcornet.cox_regressions(X, survival)["p_value"].idxmin()
    'g7'
    """
    return cox.fit_regressions(as_dataset(X), survival)
