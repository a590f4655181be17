"""Gene sets as a sparse membership matrix, and the matching of variables to their genes."""

from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from parcornet.compute.arrays import Array
from parcornet.core.names import to_name_list
from parcornet.core.variable_annotations import as_names
from parcornet.errors import InputError, format_names
from parcornet.io.readers.gene_sets import read_gene_sets

MIN_SET_SIZE = 3  # Smaller gene sets and node groups have no power, and would only add to the number of tests.

GeneSets = str | PathLike[str] | Mapping[str, Iterable[str]]


class GeneSetCollection(NamedTuple):
    """Gene sets, indexed once for any number of networks."""

    source: str
    names: pd.Index
    genes: pd.Index
    """In upper case."""
    members: csr_array
    """A row for each set, and a column for each gene."""


def load_gene_sets(gene_sets: GeneSets | GeneSetCollection) -> GeneSetCollection:
    """Index a GMT file or a mapping from set names to genes. A collection is returned unchanged."""
    if isinstance(gene_sets, GeneSetCollection):
        return gene_sets
    if isinstance(gene_sets, Mapping):
        source, sets = "", {name: to_name_list(genes) for name, genes in gene_sets.items()}
    else:
        source, sets = Path(gene_sets).name, read_gene_sets(Path(gene_sets))
    identifier_codes, identifiers = pd.factorize(np.fromiter(chain.from_iterable(sets.values()), object))
    gene_codes, genes = pd.factorize(pd.Index(identifiers, dtype=str).str.upper())
    rows = np.repeat(np.arange(len(sets)), list(map(len, sets.values())))
    members = build_indicator_matrix(rows, gene_codes[identifier_codes], (len(sets), len(genes)))
    return GeneSetCollection(source, pd.Index(list(map(str, sets))), genes, members)


def match_gene_column(variables: pd.DataFrame, gene_sets: GeneSetCollection) -> tuple[str, pd.Series, int]:
    """Return the column that holds the most genes of ``gene_sets``: its name, upper-case values and match count."""
    # Other numeric columns, such as the degree, would match Entrez identifiers by accident.
    columns = {
        str(name): as_names(column).str.upper()
        for name, column in variables.items()
        if column.dtype.kind not in "biuf" or "entrez" in str(name).lower()
    }
    match_counts = {name: genes[genes.isin(gene_sets.genes)].nunique() for name, genes in columns.items()}
    best_column = max(match_counts, key=match_counts.__getitem__)
    if match_counts[best_column] < MIN_SET_SIZE:
        raise InputError(
            f"The gene sets name genes such as {format_names(gene_sets.genes[:3])}, and the variables are "
            f"{format_names(variables['name'], 3)}. Too few match. Give annotations with the names that the sets use."
        )
    return best_column, columns[best_column], match_counts[best_column]


def build_indicator_matrix(rows: Array, columns: Array, shape: tuple[int, int]) -> csr_array:
    """Return a matrix with 1 at each (row, column), even if the pair is repeated."""
    return (csr_array((np.ones(len(rows)), (rows, columns)), shape=shape) > 0).astype(np.int64)
