"""Conversion of frames, arrays and AnnData to a Dataset, and of a Dataset to a frame."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from parcornet.compute.arrays import Array
from parcornet.core.dataset import MIN_SAMPLES, Dataset
from parcornet.core.names import get_indices, join_annotations
from parcornet.errors import InputError, format_count, format_names
from parcornet.io.attrs import apply_attrs, build_attrs
from parcornet.io.detection_limits import fill_undetected_cells
from parcornet.io.excluded_variables import exclude_artifacts
from parcornet.io.layout import labels, numbers
from parcornet.io.layout.annotations import check_numeric_typos, record_similar_levels
from parcornet.io.readers.raw_counts import build_raw_counts_step, find_raw_counts


def as_dataset(X: Any, covariates: Any = None) -> Dataset:
    """Accepts a Dataset, pandas and polars frames, AnnData, scipy.sparse and anything that NumPy takes.

    ``covariates`` are frames indexed by sample name, names of columns of ``X`` or of its samples' annotations, and
    arrays with a row for each sample.
    """
    is_single = isinstance(covariates, str | pd.Series | pd.DataFrame | np.ndarray | pd.Categorical)
    items = [] if covariates is None else [covariates] if is_single else list(covariates)
    column_names = [str(item) for item in items if np.ndim(item) == 0]
    data = with_annotations(X, column_names, "A covariate")
    frames = [_align_covariates(item, data) for item in items if np.ndim(item)] + [data.samples[column_names]] * bool(
        column_names
    )
    if frames:
        for frame in frames:
            for _, column in frame.items():
                check_numeric_typos(column)
        data = replace(data, covariates=pd.concat([frame.reset_index(drop=True) for frame in frames], axis=1))
        data = record_similar_levels(data, data.covariates)

    if labels.has_same_names(data.samples.index, data.variables.index):
        raise InputError(
            "The rows have the same names as the columns, so this is a square matrix of pairs, not a table of samples. "
            "If it holds covariances or correlations, use fit_covariance(matrix, n_samples), or --covariance N_SAMPLES "
            "on the command line."
        )
    data = exclude_artifacts(data)
    n, p = data.values.shape
    if n < MIN_SAMPLES or p < 2:
        raise InputError(
            f"A network needs at least {MIN_SAMPLES} samples and 2 variables, "
            f"but the table has {format_count(n, 'sample')} "
            f"(rows) and {p:,} feature(s) (columns): {format_names(data.names) or 'none'}."
        )
    return data


def _align_covariates(item: Any, data: Dataset) -> pd.DataFrame:
    """Join covariates by sample name. An array has no names, and is taken in the order of the samples."""
    if isinstance(item, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(item)
        if data.named or not frame.index.equals(data.samples.index):
            return join_annotations(frame, data.samples.index if data.named else None, "table of covariates")
        return frame
    frame = pd.DataFrame(item).infer_objects().add_prefix("covariate ")
    if len(frame) != len(data.samples):
        raise InputError(
            f"The covariates have {format_count(len(frame), 'row')}, and the data "
            f"{format_count(len(data.samples), 'sample')}."
        )
    return frame


def with_annotations(X: Any, annotations: list[str], argument: str) -> Dataset:
    """Return ``X`` as a Dataset in which these names are sample annotations. Error messages start with ``argument``."""
    if hasattr(X, "to_pandas") and hasattr(X, "schema"):
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        return _from_frame(X, annotations, argument)
    if hasattr(X, "var_names") and hasattr(X, "X"):
        X = _from_anndata(X)
    if isinstance(X, Dataset):
        if numeric := [name for name in annotations if name not in X.samples and name in X.variables.index]:
            raise InputError(
                f"{argument} names {numeric[0]!r}, which is a variable and not an annotation of the samples. "
                f"For a file, pass keep={numeric[0]!r} to read_dataset."
            )
        if annotations:
            get_indices(X.samples.columns, annotations, argument)
        return X
    if annotations:
        raise InputError(f"{argument} can be named only for a data frame or an AnnData, whose samples have names.")
    n, p = (values := _to_matrix(X)).shape
    names = pd.Index([f"x{k}" for k in range(p)], dtype=object)
    return Dataset(values, pd.DataFrame(index=pd.RangeIndex(n)), pd.DataFrame(index=names), np.arange(p), named=False)


def select_raw_counts(X: Any) -> Any:
    """Return an AnnData's raw counts as a Dataset if its X is not counts, and otherwise ``X`` itself."""
    if not (hasattr(X, "var_names") and (counts := find_raw_counts(X))):
        return X
    check_unique_names(X.var_names)
    step = build_raw_counts_step(counts[0], "pass adata.to_df()")
    return Dataset(_to_matrix(counts[1]), X.obs, X.var, np.arange(X.n_vars), steps=(step,))


def _from_anndata(adata: Any) -> Dataset:
    """Also accepts ``adata.raw``, which has no ``obs`` of its own. A backed matrix is read from its file."""
    check_unique_names(adata.var_names)
    if (values := adata.X) is None:
        raise InputError("The AnnData has no X. Put one of its layers there.")
    values = values.to_memory() if hasattr(values, "to_memory") else values
    obs = adata.obs if hasattr(adata, "obs") else adata._adata.obs
    return Dataset(_to_matrix(values), obs, adata.var, np.arange(adata.n_vars))


def _from_frame(input_frame: pd.DataFrame, annotations: list[str], argument: str) -> Dataset:
    """Each of ``annotations`` is a column or a level of the index."""
    frame = pd.DataFrame(input_frame, copy=False)  # Without attrs, which pandas would copy for every column.
    frame = frame if frame.columns.inferred_type == "string" else frame.set_axis(frame.columns.map(str), axis=1)
    check_unique_names(frame.columns)
    samples = pd.DataFrame(index=frame.index)
    if annotations:
        is_annotation = frame.columns.isin(annotations)
        samples, frame = frame.loc[:, is_annotation], frame.loc[:, ~is_annotation]
    levels = [name for name in frame.index.names if name in annotations and name not in samples]
    if levels:
        samples = samples.assign(**{name: frame.index.get_level_values(name) for name in levels})
    values, censored_cells = _extract_values(frame)
    data = Dataset(values, samples, pd.DataFrame(index=frame.columns), np.arange(frame.shape[1]))
    data = apply_attrs(fill_undetected_cells(data, *censored_cells), input_frame.attrs)
    if not set(annotations) <= set(data.samples):
        try:
            get_indices(frame.columns.append(data.samples.columns).unique(), annotations, argument)
        except InputError as error:
            raise InputError(f"{error} To have a sample annotation in a frame, request it with keep=.") from None
    return data


def as_frame(data: Dataset, annotations: list[str]) -> pd.DataFrame:
    """Return the values, followed by these annotations of the samples as columns."""
    frame = build_frame(data.values, data.samples.index, data.names)
    if annotations:
        frame = pd.concat([frame, data.samples[annotations]], axis=1)
    frame.attrs = build_attrs(data)
    return frame


def to_input_type(data: Dataset, X: Any, annotations: list[str]) -> Any:
    """Return ``data`` itself if the input ``X`` was a Dataset, and otherwise as a frame."""
    return data if isinstance(X, Dataset) else as_frame(data, annotations)


def build_frame(values: Any, samples: pd.Index, names: pd.Index) -> pd.DataFrame:
    """A sparse matrix stays sparse."""
    if not issparse(values):
        return pd.DataFrame(values, samples, names, copy=False)
    values = values.tocsc()
    columns = {k: pd.arrays.SparseArray.from_spmatrix(values[:, k : k + 1]) for k in range(len(names))}
    return pd.DataFrame(columns, copy=False).set_axis(names, axis=1).set_axis(samples)


def check_unique_names(names: pd.Index) -> None:
    if names.has_duplicates:
        raise InputError(
            f"Variable names repeat: {format_names(names[names.duplicated()].unique())}. Rename or merge them."
        )


def _to_matrix(X: Any) -> Any:
    from sklearn.utils import check_array  # Slow to import, and not needed to read a file.

    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    values = check_array(X, accept_sparse="csr", dtype=(np.float64, np.float32), ensure_all_finite=False)
    return csr_array(values) if issparse(values) else values


def _extract_values(frame: pd.DataFrame) -> tuple[Any, tuple[Array, ...]]:
    """Return the values, and the rows, columns and texts of the censored cells."""
    dtypes, censored_cells = frame.dtypes.unique().tolist(), (np.empty(0, int),) * 3
    if dtypes and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return csr_array(frame.sparse.to_coo()), censored_cells
    if any(dtype.kind not in "biuf" for dtype in dtypes):
        unparsed, frame = frame, frame.apply(_parse_column)
        # _parse_column raises for any other text.
        mask = (frame.isna() & unparsed.notna()).to_numpy(bool)
        censored_cells = (*mask.nonzero(), unparsed.to_numpy()[mask])
    is_numpy = all(isinstance(dtype, np.dtype) for dtype in dtypes)
    return frame.to_numpy(np.float64) if is_numpy else frame.to_numpy(np.float64, na_value=np.nan), censored_cells


def _parse_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column
    if column.dtype.kind in "cmM":
        raise InputError(f"Column {column.name!r} holds {column.dtype}, not real numbers. Drop it.")
    values = pd.to_numeric(column.astype(object), errors="coerce")
    for row in np.flatnonzero(values.isna() & column.notna()):
        if not numbers.is_censored(str(column.iloc[row]).strip()):
            raise InputError(
                f"Column {column.name!r}, row {column.index[row]!r}: {column.iloc[row]!r} is not a number. "
                "Correct it, drop the column, or name it as a covariate."
            )
    return values
