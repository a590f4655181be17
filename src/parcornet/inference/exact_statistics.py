"""Sample partial correlations given all the other variables, from the inverse of the correlation matrix."""

from functools import singledispatch

import numpy as np

from parcornet.compute.arrays import Array
from parcornet.core.pairs import split_keys
from parcornet.inference.statistics import PairStatistics
from parcornet.solvers.conditioning import MIN_PIVOT
from parcornet.solvers.variables import Variables

_SAMPLES_PER_VARIABLE = (5, 10)  # Over this range of n / p, the weight of the exact statistic rises from 0 to 1.


@singledispatch
def get_equivalent_sample_size(variables: Variables) -> float:
    """Return the number of samples at which Pearson's partial correlations would be as precise as these."""
    return variables.n_samples


def compute_exact_weight(variables: Variables) -> float:
    """With regulators it is 0, since then no pair may be conditioned on a target."""
    if variables.regulators is not None:
        return 0.0
    return float(np.interp(get_equivalent_sample_size(variables) / variables.p, _SAMPLES_PER_VARIABLE, (0, 1)))


def find_collinear_variables(variables: Variables) -> Array:
    """Return a mask of the variables that are linear combinations of others, and so have no residual to correlate."""
    return 1 / variables.precision.diagonal() < np.sqrt(MIN_PIVOT)


def compute_partial_correlation_matrix(variables: Variables) -> Array:
    """Its diagonal is -1."""
    inverse_scales = variables.precision.diagonal() ** -0.5
    matrix = variables.precision * inverse_scales
    matrix *= -inverse_scales[:, None]
    return matrix


def compute_exact_statistics(variables: Variables, keys: Array) -> PairStatistics:
    precision, (i, j) = variables.precision, split_keys(keys, variables.p)
    inverse_scales = precision.diagonal() ** -0.5
    correlations = (-precision[i, j] * inverse_scales[i] * inverse_scales[j]).clip(-1, 1)
    sample_counts = np.full(len(keys), float(variables.n_samples))
    if variables.imputed_values:  # An imputed value is no evidence on the pairs of its own variable.
        observed = (~variables.imputed_values.missing_mask).astype(np.float32)
        sample_counts *= (observed @ observed.T)[i, j].astype(float) / observed.shape[1]
    df = sample_counts - variables.p
    variance_ratios = variables.pair_variance_ratios
    error_ratios = np.ones(len(keys)) if variance_ratios is None else np.sqrt(variance_ratios[i, j])
    correlations[df < 1] = np.nan
    return PairStatistics(correlations, np.maximum(df, 1), error_ratios, np.ones(len(keys)), np.zeros(len(keys)))


def screen_exact_pairs(variables: Variables, max_count: int) -> Array:
    """Return the keys of all pairs, or of the ``max_count`` with the largest absolute partial correlations."""
    is_upper = np.arange(variables.p)[:, None] < np.arange(variables.p)
    keys = np.flatnonzero(is_upper)
    if len(keys) <= max_count:
        return keys
    magnitudes = abs(compute_partial_correlation_matrix(variables)[is_upper])
    return keys[magnitudes >= np.partition(magnitudes, -max_count)[-max_count]]
