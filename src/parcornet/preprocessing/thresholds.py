"""Every threshold of preprocessing, and the one rule that turns evidence into a weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np


def compute_weight(statistic: Any, threshold: float) -> Any:
    """Return 0 up to ``threshold``, rising linearly to 1 at twice that, so that results are continuous in the data."""
    return np.clip(np.nan_to_num(statistic) / threshold - 1, 0, 1)


@dataclass(frozen=True)
class Thresholds:
    """A field marked "ramp" is the threshold of ``compute_weight``."""

    significance_level: float = 0.05
    """Family-wise, for rare variables, duplicates and the annotations of factors."""
    min_z_score: float = 3.0
    """Ramp. For a statistic of the whole table, in standard errors."""
    min_variable_count: int = 25
    """Ramp. With fewer variables, what they have in common cannot be told from the network."""
    min_aspect_ratio: float = 0.1
    """Ramp on p / n. In a taller table the edge tests condition on all variables, and need no sparsity."""
    min_variance_inflation: float = 0.04
    """Ramp. The relative excess in the variance of null correlations that is worth a correction."""
    max_sampled_columns: int = 300
    """The columns from which the distribution of correlations is estimated."""

    min_code_enrichment: float = 5.0
    """How many times commoner a missing-value code must be than ordinary extreme values near it."""
    max_missing_fraction: float = 0.5
    """A variable with more missing values is excluded."""
    max_discrete_levels: int = 11
    """A variable with no more distinct values is ordinal, and an integer covariate is categorical."""

    min_relative_depth: float = 0.01
    """A sample with a smaller total, relative to the median, is excluded."""
    min_depth_sd: float = 0.05
    """Ramp. The standard deviation that log size factors give the median variable."""
    min_abundance_sd: float = 0.4
    """Ramp. The standard deviation of the variables' log means, which tells counts from ratings."""
    min_ceiling_count: int = 2
    """Ramp. The number of samples at a variable's maximum that shows a bounded scale."""
    min_integer_score: float = 0.8
    """The mean of cos(2 pi x) from which the ratios x of a sample's values to its smallest are taken as counts."""
    max_closure_cv: float = 0.002
    """Row totals with a smaller coefficient of variation are constant, so the table is compositional."""
    min_sign_consistency: float = 0.45
    """Ramp. The absolute sum of an eigenvector's signed squared loadings, which is 1 for a sum and 0 for a contrast."""
    samples_per_parameter: int = 25
    """Limits the terms of a depth spline or an autoregression."""
    max_parameter_count: int = 8
    """The most terms of a depth spline or an autoregression."""

    min_jarque_bera: float = 50.0
    """Ramp. The Jarque-Bera statistic at which a single variable gets normal scores."""
    min_excess_kurtosis: float = 1.0
    """A variable above this after the transform, or its squared skewness, is heavy-tailed."""

    min_subject_count: int = 10
    """Fewer subjects are not averaged. Half as many are not detected."""
    min_replicate_correlation: float = 0.5
    """The intraclass correlation from which a declared subject's rows are averaged."""
    min_class_size: int = 10
    """A row name that repeats this often on average is a class label, and not a subject."""
    min_variogram_slope: float = 0.3
    """Ramp. For 1 - v(1) / mean(v(3..6)), where v(k) is the mean squared difference at lag k."""
    min_unit_root_correlation: float = 0.85
    """A series with a higher lag-1 autocorrelation is differenced."""

    min_duplicate_correlation: float = 0.99
    """In a wide table. In a tall one, only exact duplicates are excluded."""

    max_factor_count: int = 100
    """The most principal components that are shrunk."""
    min_eigenvalue_excess: float = 0.25
    """Ramp. The largest broad factor's relative excess over the Marchenko-Pastur edge. Shrinkage leaves this excess."""
    min_factor_breadth: float = 0.167
    """Ramp. The fraction of the variables over which a factor is spread, if that is under ``min_variable_count``.
    Normal loadings on all variables give 1/3."""
    min_eigenvalue_gap: float = 1.25
    """Ramp. The ratio of consecutive eigenvalues that separates factors from the noise."""
    min_regulator_leverage: float = 0.15
    """Ramp. One variable's fraction of the information on a factor, at which it is that factor."""
    max_network_inflation: float = 0.5
    """The most that linked pairs are taken to add to the inflation of the median squared correlation."""
    min_conditional_inflation: float = 0.4
    """Ramp. The fraction of the excess variance of correlations that must remain given other variables."""
    regulator_ridge: float = 0.3
    """The ridge penalty on the regulators' correlation matrix."""

    max_imputation_neighbors: int = 30
    """The most predictors of a variable with missing values."""
    min_abundance_window: int = 21
    """The fewest variables of similar abundance against which a count's variance is judged."""

    def compute_width_weight(self, n_samples: int, n_variables: int) -> float:
        """Return 1 for a table with many variables and n <= 5 p, and 0 for few variables or n >= 10 p."""
        by_count = compute_weight(n_variables, self.min_variable_count)
        return float(by_count * compute_weight(n_variables / n_samples, self.min_aspect_ratio))
