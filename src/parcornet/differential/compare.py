"""The public ``compare`` function, which runs the steps of a comparison in order."""

from typing import Any

from parcornet.compute import threads
from parcornet.core.record import DEFAULT_FDR
from parcornet.differential.difference_tests import compute_difference_tests
from parcornet.differential.group_networks import fit_group_networks
from parcornet.differential.groups import get_column_name, read_groups
from parcornet.differential.pooled_fit import fit_pooled
from parcornet.differential.preprocessing import equalize_depth, filter_data, list_untested_reasons, preprocess_groups
from parcornet.differential.results import build_comparison
from parcornet.differential.set_tests import compute_set_tests
from parcornet.errors import InputError, check_number
from parcornet.estimators.base import NetworkEstimator, warn_notes
from parcornet.estimators.methods import Space
from parcornet.results.comparison import Comparison


def compare(
    X: Any,
    groups: Any,
    estimator: NetworkEstimator | None = None,
    fdr: float = DEFAULT_FDR,
    *,
    covariates: Any = None,
    subjects: Any = None,
    time: Any = None,
    reference: Any = None,
) -> Comparison:
    """Find the partial correlations that differ between groups of samples, at a given false discovery rate.

    Differences in means, variances, depth or group size do not count as differences in the network.

    Parameters
    ----------
    X : data frame, array, sparse matrix or AnnData of shape (n_samples, n_variables)
    groups : the name of a column of ``X``, a Series indexed by sample name, or a label for each sample
        Two or more groups, of at least 10 samples each. Samples with no label are excluded.
    estimator : Space, Neighborhood, GraphicalLasso or Concord, optional
        By default, ``Space()``. It is fitted to the pooled samples and to each group. Its settings control
        preprocessing, and its ``random_state`` the thinning of counts and the permutations.
    fdr : float, default 0.05
        The false discovery rate at which pairs, nodes and modules are reported to differ. No q-value depends on it.
    covariates : names of columns of ``X``, frames indexed by sample name, or a list of both, optional
        Regressed out of every variable, within each group.
    subjects : the name of a column of ``X``, or a Series indexed by sample name, optional
        Each sample's subject. The tests are paired if subjects have samples in several groups.
    time : the name of a column of ``X``, or a Series indexed by sample name, optional
        Declares that the rows of each group, or of each subject in it, are a time series in this order.
    reference : one of the groups, optional
        With two groups, edges are gained or lost relative to this one. By default it is a group with the name of a
        control (such as ``control``, ``normal`` or ``WT``), or else the first in sorted or categorical order.

    Returns
    -------
    Comparison

    References
    ----------
    Barndorff-Nielsen (1986), Inference on full or partial parameters based on the standardized signed log likelihood
    ratio. Biometrika 73, 307-322.

    van Borkulo et al. (2022), Comparing network structures on three aspects: a permutation test. Psychological
    Methods, doi:10.1037/met0000476.

    Examples
    --------
    >>> import pandas as pd, parcornet
    >>> X = parcornet.simulate("ar2", p=20, n=800).data.assign(arm=["control", "treated"] * 400)
    >>> X.loc[X["arm"] == "treated", "g1"] *= -1
    >>> result = parcornet.compare(X, "arm")
    >>> result.edges[["source", "target", "change"]]
      source target    change
    0     g1     g2  reversed
    1     g1     g3  reversed
    >>> result.p_value < 0.001
    True
    """
    model = Space() if estimator is None else estimator
    check_settings(model, fdr)
    config = model._build_config()
    with threads.limit_threads(model.n_jobs):
        data = read_groups(X, config, groups, covariates, subjects, time, reference)
        filtered = filter_data(data, config)
        equalized = equalize_depth(filtered, config, model.random_state or 0)
        pooled = fit_pooled(model, preprocess_groups(equalized, config))
        networks = fit_group_networks(model, data)
        detection_masks = [network.is_detected for network in networks.values()]
        reasons = list_untested_reasons(detection_masks, filtered, equalized, pooled.grouped.data)
        tests = compute_difference_tests(pooled, networks, reasons == "", config)
        set_tests = compute_set_tests(pooled, tests)
        result = build_comparison(pooled, tests, set_tests, networks, reasons, fdr, get_column_name(groups))
        result = result.annotate(data.variables.rename_axis(None))
    warn_notes(result.run, stacklevel=3)
    return result


def check_settings(model: Any, fdr: float = DEFAULT_FDR) -> None:
    """Raise ``InputError`` for an estimator or ``fdr`` that a comparison cannot use, before any data are read."""
    check_number("fdr", fdr, 0, 1, exclude_low=True)
    if not isinstance(model, NetworkEstimator):
        raise InputError(f"estimator must be a parcornet estimator, such as Space(), not {model!r}.")
    model.check_settings()
    model._get_device()
    if model.correlation != "pearson":
        raise InputError(f"A comparison uses Pearson correlations, but correlation is {model.correlation!r}.")
    if model.n_subsamples:
        raise InputError(
            f"A comparison takes no subsamples, but n_subsamples is {model.n_subsamples}. "
            "Its q-values and confidence intervals give the uncertainty."
        )
