"""Matrix Market files, named from the lists of features and barcodes beside them."""

import io
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from parcornet.core import limits
from parcornet.errors import InputError, format_names
from parcornet.io.layout.orientation import get_declared_orientation
from parcornet.io.layout.table import Orientation, Table, build_unnamed_axis
from parcornet.io.options import ReadOptions
from parcornet.io.readers import text
from parcornet.io.readers.count_formats import select_feature_type

_FEATURE_WORDS, _BARCODE_WORDS = {"features", "genes", "gene", "peaks"}, {"barcodes", "barcode", "cells", "cell"}
# The words by which the name of a list may differ from that of its matrix.
_LIST_WORDS = {"tsv", "txt", "csv", "gz", "names", "ids", "all"}
_MATRIX_WORDS = {"mtx", "gz", "matrix", "counts", "count", "raw", "umi", "sparse", "expression", "data"}


def find_matrix(directory: Path) -> Path:
    """Return the matrix file in an output directory, such as Cell Ranger's."""
    if len(matrices := sorted(directory.glob("*.mtx*"))) != 1:
        contents = f"several ({format_names(path.name for path in matrices)})" if matrices else "none"
        raise InputError(
            f"cannot be read: a directory must hold one 10x matrix.mtx, and this has {contents}. Name the file."
        )
    return matrices[0]


def read_matrix_market(path: Path, options: ReadOptions) -> Table:
    from scipy.io import mmread

    with text.open_bytes(path) as stream:
        # SciPy aborts the process on a corrupt file if it is given the stream itself.
        values = mmread(io.BytesIO(stream.read()), spmatrix=False)
    limits.require_memory(100.0 * sum(values.shape), "A matrix of so many rows and columns", "Is its size line right?")
    features, barcodes = _read_list(path, _FEATURE_WORDS), _read_list(path, _BARCODE_WORDS)

    def count_mismatches(feature_count: int, barcode_count: int) -> int:
        """A list that is one line too long may have a header, so it counts less."""
        pairs = ((features, feature_count), (barcodes, barcode_count))
        return sum({0: 0, 1: 1}.get(len(names) - count, 3) for names, count in pairs if names is not None)

    orientation = Orientation("rows", "10x writes Matrix Market files that way")
    if count_mismatches(*values.shape[::-1]) < count_mismatches(*values.shape):
        orientation = Orientation("columns", "the lists of names beside it have those lengths")
    orientation = get_declared_orientation(options.variables) or orientation
    values = values.T if orientation.variables_in == "rows" else values
    cells = build_unnamed_axis(values.shape[0])
    if barcodes is not None:
        cells = pd.DataFrame(index=pd.Index(_remove_header(barcodes, len(cells), "barcodes")[0], name="barcode"))
    if features is None:
        return Table(values, cells, build_unnamed_axis(values.shape[1]), orientation)
    features = _remove_header(features, values.shape[1], "features").rename(columns={0: "id", 1: "name"})
    is_10x = 2 in features and features[2].nunique() < 10
    features = features.rename(columns={2: "feature_type"}) if is_10x else features
    return select_feature_type(values, cells, features, orientation, options)


def _count_words(path: Path) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", path.name.lower()))


def _read_list(path: Path, role_words: set[str]) -> pd.DataFrame | None:
    """Read the sibling whose name is closest to that of the matrix, and adds one of ``role_words`` to it."""
    matrix_words, distances = _count_words(path), {}
    for sibling in sorted(path.parent.iterdir()):
        added, removed = _count_words(sibling) - matrix_words, matrix_words - _count_words(sibling)
        if added.keys() & role_words and added.keys() <= role_words | _LIST_WORDS and removed.keys() <= _MATRIX_WORDS:
            distances[sibling] = added.total() + removed.total()
    if not (files := [sibling for sibling in distances if sibling.is_file()]):
        return None
    with text.open_text(best := min(files, key=distances.__getitem__), None) as stream:
        separator = "," if "csv" in _count_words(best) else "\t"
        return pd.read_csv(stream, sep=separator, header=None, dtype=str, na_filter=False)


def _remove_header(names: pd.DataFrame, count: int, noun: str) -> pd.DataFrame:
    """Return the ``count`` rows of names, without a header or a column of row numbers."""
    has_header = len(names) == count + 1 and re.fullmatch(
        r"|x|V1|.*(gene|cell|barcode|feature|id|name)\D*", names.iat[0, 0], re.I
    )
    if len(names := names.iloc[1 if has_header else 0 :]) != count:
        raise InputError(f"The matrix has {count:,} {noun}, but the file of {noun} beside it lists {len(names):,}.")
    if has_header and names.shape[1] > 1 and names[0].str.isdigit().all():
        names = names.iloc[:, 1:]
    return names.set_axis(range(names.shape[1]), axis=1)
