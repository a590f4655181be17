"""The steps from a file to a Dataset: read, join the sample tables, select samples and variables, and validate."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from parcornet.compute import heap, threads
from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.core.names import get_indices, join_annotations, set_best_index, to_name_list
from parcornet.core.record import Source, Step
from parcornet.errors import InputError, format_count, format_names
from parcornet.io.conditions import Condition, append_where_step
from parcornet.io.detection_limits import fill_undetected_cells
from parcornet.io.excluded_variables import exclude_controls
from parcornet.io.layout import labels
from parcornet.io.layout.annotations import infer_dtypes, record_similar_levels
from parcornet.io.layout.non_data import separate_non_data
from parcornet.io.layout.table import Table
from parcornet.io.name_lists import resolve_names
from parcornet.io.options import ReadOptions
from parcornet.io.readers import dispatch
from parcornet.io.readers.text import open_raw


def load_dataset(
    path: dispatch.Source,
    options: ReadOptions,
    include: Iterable[str] | None = None,
    exclude: Iterable[str] = (),
    keep: Iterable[str] = (),
    sample_tables: Sequence[pd.DataFrame] = (),
    where: Iterable[str] = (),
) -> Dataset:
    """See ``read_table``. A column that ``keep`` or ``where`` names is an annotation, even if it is numeric."""
    exclude, include = to_name_list(exclude), None if include is None else to_name_list(include)
    conditions = [Condition(text) for text in to_name_list(where)]
    annotation_names = list(dict.fromkeys([*to_name_list(keep), *(condition.column for condition in conditions)]))
    options = replace(
        options, requested_annotations=annotation_names, selected_names=include, excluded_names=exclude, steps=[]
    )
    with dispatch.open_source(path) as source, threads.submit_background(_hash_source, source) as get_checksum:
        table = _ensure_variable_names(dispatch.read_source(source, options), options)
        _check_names(table, list(options.restore), "restore")
        table = separate_non_data(table, options)
        sample_tables = [_align_unnamed_table(sample_table, table.rows.index) for sample_table in sample_tables]
        table = _join_annotations(table, sample_tables, annotation_names)
        other_names = [*table.rows.columns, *map(str, table.rows.index)] if exclude else list(table.rows.columns)
        exclude = resolve_names(exclude, table.columns, other_names)
        include = include and resolve_names(include, table.columns, other_names)
        _check_names(table, exclude, "exclude")
        if include:
            get_indices(table.columns.index.append(table.rows.columns).unique(), include, "include")
        table = _exclude_samples(table, exclude, options)
        all_samples = table.rows
        if conditions:  # Unnamed samples keep their row numbers, by which other tables may refer to them.
            mask = _match_conditions(conditions, all_samples)
            table = replace(table.select_rows(mask), rows=all_samples[mask])
        for sample_table in sample_tables:  # Raises if it lacks a selected sample.
            join_annotations(sample_table, table.rows.index, "sample table")
        data = _build_dataset(table, _match_variables(table.columns.index, include, exclude), options)
        orientation, read_with = table.orientation, options.get_changed_options()
        record = Source(
            source=Path(path).name,
            sha256=get_checksum(),
            variables_in=orientation.variables_in,
            layout=str(orientation),
        )
        if conditions:
            read_with["where"] = texts = [condition.text for condition in conditions]
            data = append_where_step(data, texts, len(all_samples))
        if read_with:
            record["read_with"] = read_with
        data = record_similar_levels(replace(data, source=record), all_samples[annotation_names])
        heap.release_free_memory(data.values.size)
        data = _deduplicate_names(_select_variables(data, include, exclude), options.repeated)
        return exclude_controls(data, [*options.restore, *(include or ())])


def _check_names(table: Table, names: list[str], argument: str) -> None:
    """Raise unless each of ``names`` is that of a row, a column or an annotation."""
    if names:
        indices = (table.columns.index, table.rows.columns, table.rows.index.map(str), table.columns.columns)
        get_indices(pd.Index([name for index in indices for name in index], dtype=object).unique(), names, argument)


def _exclude_samples(table: Table, exclude: list[str], options: ReadOptions) -> Table:
    """A name that is both a sample's and a variable's refers to the variable."""
    mask = table.rows.index.isin(pd.Index(exclude, dtype=object).difference(table.columns.index) if exclude else [])
    if mask.any():
        names = to_name_list(table.rows.index[mask])
        text = f"Left out {format_count(len(names), 'sample')}, as chosen by name: {format_names(names)}."
        options.steps.append(Step(name="excluded-samples", text=text, caution=False, details={"names": names}))
    return table.select_rows(~mask)


def _align_unnamed_table(sample_table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Index ``sample_table`` by row number if neither it nor the data has names, so that they join by order."""
    index = sample_table.index
    has_names = index.is_unique or labels.is_identifier_heading(str(index.name or ""))
    if not isinstance(samples, pd.RangeIndex) or (has_names and not isinstance(index, pd.RangeIndex)):
        return sample_table
    if len(index) != len(samples):
        raise InputError(
            f"Neither table names its samples, so they are joined by order. But the data has {len(samples):,} "
            f"samples, and the sample table {format_count(len(index), 'row')}."
        )
    return sample_table if isinstance(index, pd.RangeIndex) else sample_table.reset_index()


def _hash_source(source: Path | bytes) -> str:
    with open_raw(source) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def _ensure_variable_names(table: Table, options: ReadOptions) -> Table:
    """Generate names for a table without any. In a table with names, drop the variables that lack one."""
    if 0 in table.values.shape:
        raise InputError("The file has no rows of numbers.")
    if isinstance(names := table.columns.index, pd.RangeIndex):
        return replace(table, columns=table.columns.set_axis(pd.Index([f"x{k}" for k in range(len(names))])))
    is_unnamed = names.isin(["", "---"])
    if is_unnamed.all():
        raise InputError("None of the variables has a name. If the first row is data, give --header no.")
    if unnamed_count := int(is_unnamed.sum()):
        text = f"Left out {format_count(unnamed_count, 'variable')} with no name."
        options.add_note("unnamed-variables", text, n_variables=unnamed_count)
    return table.T.select_rows(~is_unnamed).T


def _join_annotations(table: Table, sample_tables: Sequence[pd.DataFrame], annotation_names: list[str]) -> Table:
    """Add the columns in ``annotation_names``, and those of ``sample_tables``, to the annotations of the samples."""
    names = table.columns.index
    table = table.T.move_to_annotations(names.isin(annotation_names)).T
    annotations, index = table.rows, table.rows.index
    if index.name in annotation_names:
        annotations = _with_index_as_column(annotations)
    for extra in sample_tables:
        extra = _with_index_as_column(set_best_index(_with_index_as_column(extra), index))
        if not extra.index.equals(index.astype(str)):  # A missing sample is an error only if ``where`` selects it.
            extra = extra[~extra.index.duplicated()].reindex(index.astype(str))
        annotations = pd.concat(
            [annotations.drop(columns=extra.columns, errors="ignore"), extra.set_axis(index)], axis=1
        )
    if not set(annotation_names) <= set(annotations := infer_dtypes(annotations)):
        get_indices(annotations.columns.append(names).unique(), annotation_names, "An option")
    return replace(table, rows=annotations)


def _with_index_as_column(frame: pd.DataFrame) -> pd.DataFrame:
    name = frame.index.name
    return frame if not name or name in frame else frame.assign(**{str(name): frame.index})


def _match_conditions(conditions: list[Condition], samples: pd.DataFrame) -> Array:
    mask = np.ones(len(samples), bool)
    for condition in conditions:
        if not (mask := mask & condition.match_samples(samples)).any():
            raise InputError(f"No sample is left where {condition.text}.")
    return mask


def _match_variables(names: pd.Index, include: list[str] | None, exclude: list[str]) -> Array:
    return (include is None or names.isin(include)) & ~names.isin(exclude)


def _build_dataset(table: Table, is_selected: Array, options: ReadOptions) -> Dataset:
    """Raise for a text cell in a selected variable, unless it marks a censored value."""
    cells = table.text_cells.select(is_selected[table.text_cells.column])
    if len(invalid := np.flatnonzero(~cells.is_censored)):
        cell = cells.select(invalid[cells.line[invalid].argmin()])
        axes = [(table.rows.index, cell.row), (table.columns.index, cell.column)]
        (rows, row), (columns, column) = axes[:: -1 if table.orientation.variables_in == "rows" else 1]
        location = f"Line {cell.line}" + ("" if isinstance(rows, pd.RangeIndex) else f" (row {rows[row]!r})")
        suffix = f" {format_count(len(invalid) - 1, 'other cell')} cannot be read either." if len(invalid) > 1 else ""
        raise InputError(
            f"{location}, column {columns[column]!r}: {cell.text!r} is not a number. "
            f"Correct it, leave the cell empty, or --exclude the variable.{suffix}"
        )
    values = (csr_array(table.values) if issparse(table.values) else table.values).astype(np.float64, copy=False)
    variables = infer_dtypes(table.columns).rename_axis(None)
    data = Dataset(values, table.rows, variables, np.arange(len(variables)), steps=tuple(options.steps))
    return fill_undetected_cells(data, cells.row, cells.column, cells.text)


def _select_variables(data: Dataset, include: list[str] | None, exclude: list[str]) -> Dataset:
    if (mask := _match_variables(data.names, include, exclude)).all():
        return data
    text = f"Kept {mask.sum():,} of {len(mask):,} variables, as chosen by name."
    selected = replace(data.select_variables(mask), reference_values=data.values)  # Size factors use all variables.
    return selected.append_step("choose", text, n_kept=int(mask.sum()), n_before=len(mask))


def _deduplicate_names(data: Dataset, repeated: str) -> Dataset:
    if not (names := data.names).has_duplicates:
        return data
    indices = np.flatnonzero(names.duplicated(keep=False))
    repeated_names = names[indices].unique().tolist()
    if repeated == "error":
        raise InputError(f"Variable names repeat: {format_names(repeated_names)}.")
    description = f"{format_count(len(repeated_names), 'repeated name')}: {format_names(repeated_names)}"
    columns = data.values[:, indices]
    duplicates = pd.DataFrame((columns.toarray() if issparse(columns) else columns).T, index=indices)
    groups, mask = names[indices].to_numpy(), ~names.duplicated(keep=False)
    if repeated == "mean":
        values = data.dense_copy()
        values[:, indices] = duplicates.groupby(groups).transform("mean").to_numpy().T
        data, mask, text = data.with_values(values), ~names.duplicated(), f"Averaged the variables of {description}."
    else:
        with np.errstate(invalid="ignore"):
            mask[duplicates.var(axis=1).fillna(-1).groupby(groups).idxmax()] = True
        text = f"Kept only the most variable one for each of {description}."
    details = {"action": "repeated-names", "rule": repeated, "names": repeated_names}
    return data.select_variables(mask).append_step("read", text, caution=True, **details)
