"""A covariance or correlation matrix as the input of a fit, instead of samples."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigvalsh
from scipy.linalg.lapack import dpotrf

from parcornet.core.dataset import MIN_SAMPLES, Dataset
from parcornet.errors import InputError, check_number, format_names
from parcornet.io.attrs import apply_attrs
from parcornet.io.converters import build_frame, check_unique_names
from parcornet.preprocessing.standardize import isolate_constants


def from_covariance(covariance: Any, n_samples: int) -> Dataset:
    """Validate an array, frame or Dataset that holds the matrix, and return it as correlations."""
    check_number("n_samples", n_samples, MIN_SAMPLES, integer=True)
    source = covariance if isinstance(covariance, Dataset) else None
    if source is not None:
        covariance = build_frame(source.dense_copy(), source.samples.index, source.names)
    named = isinstance(covariance, pd.DataFrame)
    frame = covariance if named else pd.DataFrame(np.atleast_2d(covariance)).add_prefix("x")
    names, p = frame.columns.map(str), frame.shape[1]
    if frame.shape[0] != p or p < 2:
        raise InputError(
            f"A covariance matrix must be square and at least 2 by 2, but this one is {frame.shape[0]:,} by {p:,}."
        )
    check_unique_names(names)
    if set(rows := frame.index.map(str)) == set(names):
        frame = frame.set_axis(rows).loc[names]
    matrix = (
        frame.apply(pd.to_numeric, errors="coerce").to_numpy(float)
        if object in set(frame.dtypes)
        else frame.to_numpy(float)
    )
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)  # One triangle is enough.
    if len(invalid := np.flatnonzero(~np.isfinite(matrix).all(axis=0))):
        raise InputError(f"The covariance matrix has missing or infinite entries for {format_names(names[invalid])}.")
    data = Dataset(matrix, pd.DataFrame(index=frame.index), pd.DataFrame(index=names), np.arange(p), named)
    if source is not None:
        data = replace(data, variables=source.variables.iloc[source.kept], source=source.source, steps=source.steps)
    else:
        data = apply_attrs(data, frame.attrs)
    variances = matrix.diagonal()
    if len(invalid := np.flatnonzero((variances < 0) | ((variances == 0) & matrix.any(axis=0)))):
        raise InputError(
            f"The covariance matrix is indefinite: there is no positive variance for {format_names(names[invalid])}."
        )

    kept = np.flatnonzero(variances > 0)
    scales = np.sqrt(variances[kept])
    correlation = matrix[np.ix_(kept, kept)] / np.outer(scales, scales)
    data = isolate_constants(data, variances == 0)
    asymmetry = abs(correlation - correlation.T)
    if asymmetry.max() > 1e-5:
        i, j = kept[list(np.unravel_index(asymmetry.argmax(), asymmetry.shape))]
        raise InputError(
            f"The covariance matrix is asymmetric: it has {matrix[i, j]:g} for {names[i]!r} with {names[j]!r}, "
            f"and {matrix[j, i]:g} in the transposed entry."
        )
    correlation = np.ascontiguousarray(correlation + correlation.T) / 2
    if dpotrf(correlation + 1e-10 * np.eye(len(kept)), overwrite_a=True)[1] != 0:
        min_eigenvalue = float(eigvalsh(correlation, subset_by_index=(0, 0))[0])
        # Rounding a singular matrix to three or four decimals gives a negative eigenvalue of about this size.
        if min_eigenvalue < -min(6e-4 * np.sqrt(len(kept)), 0.01):
            raise InputError(
                "The covariance matrix is indefinite: "
                f"as a correlation matrix its smallest eigenvalue is {min_eigenvalue:.3g}. "
                "No data set has such a matrix. Pairwise deletion of missing values and coarse "
                "rounding both cause this."
            )
        correlation /= 1 - min_eigenvalue
        if min_eigenvalue < -1e-4:
            text = (
                f"Shrank the correlations by {-min_eigenvalue:.2%}, since rounding had made them slightly indefinite."
            )
            data = data.append_step("shrink", text, caution=True, shrinkage=-min_eigenvalue)
    np.fill_diagonal(correlation, 1.0)
    data = replace(data, scales=scales)
    return replace(data, values=correlation, samples=pd.DataFrame(index=pd.RangeIndex(n_samples)), is_covariance=True)
