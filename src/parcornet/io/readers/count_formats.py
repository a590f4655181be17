"""Formats for sparse counts: AnnData, 10x Genomics and BIOM. Matrices stay sparse."""

from pathlib import Path
from typing import Any

import pandas as pd
from scipy.sparse import csc_array

from parcornet.core.names import to_name_list
from parcornet.errors import InputError, format_names, import_optional
from parcornet.io.layout.orientation import get_declared_orientation
from parcornet.io.layout.table import Orientation, Table
from parcornet.io.options import ReadOptions
from parcornet.io.readers.raw_counts import build_raw_counts_step, find_raw_counts

_DEFAULT_FEATURE_TYPE = "Gene Expression"


def read_h5ad(path: Path, options: ReadOptions) -> Table:
    data = import_optional("anndata", "anndata", "Reading .h5ad").read_h5ad(path)
    if options.variables == "rows":
        raise InputError("An .h5ad file always has its variables in columns, so --variables rows does not apply.")
    layers = [name for name in data.layers if name] + ["raw"] * (data.raw is not None)
    if options.layer not in (None, "X", *layers):
        raise InputError(f"There is no layer {options.layer!r}. The layers are: {format_names(layers, 10) or 'none'}.")
    source = data.raw if options.layer == "raw" and "raw" not in data.layers else data
    values = data.layers.get(options.layer, source.X) if options.layer else source.X
    if options.layer is None and (counts := find_raw_counts(data)):
        options.steps.append(build_raw_counts_step(counts[0], "give --layer X (layer= in Python)"))
        values = counts[1]
    if values is None:
        raise InputError(f"The file has no X. Choose a layer with --layer: {format_names(layers, 10)}.")
    return Table(values, data.obs, source.var, Orientation("columns", "it is an AnnData file"))


def read_10x_h5(path: Path, options: ReadOptions) -> Table:
    """Cell Ranger 3 and later write one group, "matrix". Earlier versions write one for each genome."""
    with import_optional("h5py", "anndata", "Reading 10x .h5").File(path, "r") as file:
        if not (groups := [name for name, group in file.items() if hasattr(group, "keys") and "barcodes" in group]):
            raise InputError("This HDF5 file is not a 10x feature-barcode matrix. Save the table as .h5ad or Parquet.")
        group = file[options.select_sheet(groups, groups, "genome")]
        parts = {"id": "genes", "name": "gene_names"}
        if "features" in group:
            parts = {name: f"features/{name}" for name in ("id", "name", "feature_type", "genome")}
        features = pd.DataFrame({name: group[part].asstr("utf-8")[:] for name, part in parts.items() if part in group})
        values = csc_array((group["data"][:], group["indices"][:], group["indptr"][:]), shape=tuple(group["shape"][:]))
        cells = pd.DataFrame(index=pd.Index(group["barcodes"].asstr()[:], name="barcode"))
    return select_feature_type(values.T, cells, features, Orientation("rows", "it is a 10x file"), options)


def select_feature_type(
    values: Any, cells: pd.DataFrame, features: pd.DataFrame, orientation: Orientation, options: ReadOptions
) -> Table:
    """Keep one feature type, named by symbol. Antibodies, guides and peaks have other count scales than genes."""
    table = Table(
        values, cells, features.set_index("name" if "name" in features else "id").rename(columns=str), orientation
    )
    feature_types = features.get("feature_type", pd.Series(_DEFAULT_FEATURE_TYPE, features.index)).to_numpy(object)
    if (
        selected_type := options.layer
        or (_DEFAULT_FEATURE_TYPE if _DEFAULT_FEATURE_TYPE in feature_types else feature_types[0])
    ) not in feature_types:
        raise InputError(
            f"There are no features of type {selected_type!r}. The types are {format_names(pd.unique(feature_types))}."
        )
    if len(other_types := pd.unique(feature_types[feature_types != selected_type])):
        note = f"Kept the features of type {selected_type!r}. --layer chooses another: {format_names(other_types)}."
        options.add_note("feature-type", note, feature_type=str(selected_type), other_types=to_name_list(other_types))
    return table.T.select_rows(feature_types == selected_type).T


def read_biom(path: Path, options: ReadOptions) -> Table:
    table = import_optional("biom", "biom", "Reading BIOM files", package="biom-format").load_table(str(path))

    def get_annotations(axis: str) -> pd.DataFrame:
        entries = [dict(entry or {}) for entry in table.metadata(axis=axis) or ()] or None
        frame = pd.DataFrame(entries, pd.Index(table.ids(axis)).map(str))
        return frame.map(lambda cell: "; ".join(map(str, cell)) if isinstance(cell, list | tuple) else cell)

    orientation = get_declared_orientation(options.variables) or Orientation("rows", "it is a BIOM file")
    return Table(table.matrix_data, get_annotations("observation"), get_annotations("sample"), orientation).orient()
