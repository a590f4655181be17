"""The loadings of modules, and each sample's score on each module and broad factor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.sparse.linalg import LinearOperator, eigsh

from parcornet.analysis.matching import get_inherited_settings, preprocess_matched_variables
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core import matrices
from parcornet.core.dataset import MIN_SAMPLES, Dataset
from parcornet.core.record import Run
from parcornet.errors import InputError, format_count
from parcornet.io.converters import as_frame, select_raw_counts, with_annotations
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.preprocessing.design import build_dataset
from parcornet.solvers.inner_products import InnerProducts

_MAX_DIRECT_SIZE = 48  # Above this many members, the Lanczos method is faster than a full eigendecomposition.
_BATCH_CELLS = 2**20


def compute_memberships(variables: InnerProducts, labels: Array, names: pd.Index) -> Array:
    """Return each variable's correlation with the first principal component of its group, or NaN if its label is 0.

    That component is the eigengene of Langfelder and Horvath (2007), and these are its loadings.
    """
    order = np.lexsort((names.to_numpy(str), labels))  # The first member breaks a tie between the signs.
    sizes, memberships = np.bincount(labels)[labels[order]] * (labels[order] > 0), np.full(len(labels), np.nan)
    for size in np.unique(sizes[sizes > 0]):
        groups = order[sizes == size].reshape(-1, size)
        memberships[groups] = compute_loadings(variables, groups)
    return memberships


def compute_loadings(variables: InnerProducts, groups: Array, tol: float = 0.0) -> Array:
    """Return the first principal component's loadings for each row of variable indices. Most of a row are positive."""
    matrix, size = variables.matrix, groups.shape[1]

    def gather(members: Array) -> Array:
        return matrix[members[..., None], members[..., None, :]] if variables.dense else matrix[members]

    def decompose_batch(batch: Array) -> Array:
        blocks = gather(batch)
        eigenvalues, vectors = np.linalg.eigh(blocks if variables.dense else blocks @ blocks.mT)
        return vectors[:, :, -1] * np.sqrt(eigenvalues[:, -1:])

    def decompose_by_lanczos(members: Array) -> Array:
        block = gather(members)
        product = block if variables.dense else LinearOperator((size, size), lambda v: block @ (v @ block), dtype=float)
        eigenvalue, vector = eigsh(product, 1, v0=np.random.default_rng(0).normal(size=size), ncv=10, tol=tol)
        return vector[:, 0] * np.sqrt(eigenvalue)

    if size > _MAX_DIRECT_SIZE:
        loadings = np.array(list(map(decompose_by_lanczos, groups)))
    else:
        batch_count = min(1 + groups.size * (size if variables.dense else matrix.shape[1]) // _BATCH_CELLS, len(groups))
        loadings = np.concatenate(threads.parallel_map(decompose_batch, np.array_split(groups, batch_count)))
    signs = np.sign(loadings)
    return (loadings * np.where(signs.sum(axis=1) + signs[:, 0] / 2 < 0, -1, 1)[:, None]).clip(-1, 1)


def compute_group_scores(standardized: Any, columns: Array, groups: Array, loadings: Array, group_count: int) -> Array:
    """Return samples by groups: the sum of the ``columns`` in each of ``groups``, weighted by their ``loadings``."""
    return standardized @ csc_array((loadings, (columns, groups)), shape=(standardized.shape[1], group_count))


def compute_sample_scores(
    standardized: Any, names: pd.Index, nodes: pd.DataFrame, levels: Sequence[str], factors: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return unscaled scores from the columns ``names``. A module with no member among them scores 0.

    The factors' scores are the least-squares fit to their loadings.
    """
    columns, tables = names.get_indexer(nodes["name"]), []
    for level in levels:
        labels, loadings = nodes[level].to_numpy(), nodes[f"{level}_membership"].to_numpy()
        is_used, count = (columns >= 0) & np.isfinite(loadings), int(labels.max())
        scores = compute_group_scores(standardized, columns[is_used], labels[is_used] - 1, loadings[is_used], count)
        tables.append(pd.DataFrame(scores, columns=[f"{level}_{number}" for number in range(1, count + 1)]))
    if factors is not None:
        weights = np.linalg.pinv(factors.reindex(names).fillna(0.0).to_numpy()).T
        tables.append(pd.DataFrame(standardized @ weights, columns=factors.columns))
    return pd.concat(tables, axis=1)


def score_table(
    nodes: pd.DataFrame, run: Run, X: Any, level: str, reference: Any, covariates: Any, match_by: str | None
) -> pd.DataFrame:
    """Return ``Network.compute_module_scores``. With ``reference``, the two tables are preprocessed as one."""
    config = PreprocessingConfig(**get_inherited_settings(run))
    items = covariates if isinstance(covariates, list | tuple) else [covariates]
    columns = [item for item in items if isinstance(item, str)]
    tables = [
        with_annotations(select_raw_counts(table) if config.prefers_counts else table, columns, "A covariate")
        for table in ([X] if reference is None else [X, reference])
    ]
    data, index = tables[0], tables[0].samples.index
    if reference is not None:
        frame = pd.concat([as_frame(table, columns) for table in tables], join="inner")
        data = with_annotations(frame, columns, "A covariate")
        data = replace(data, variables=tables[0].variables.loc[data.names], named=tables[0].named)
    elif len(index) < MIN_SAMPLES:
        raise InputError(
            f"A score is relative to other samples, and X has only {format_count(len(index), 'sample')}. "
            "Give reference=, such as the table that was fitted."
        )
    data = build_dataset(data, config, covariates)
    data = replace(data, samples=pd.DataFrame(index=pd.RangeIndex(len(data.samples))))  # Steps may drop samples.
    data = preprocess_matched_variables(nodes, data, config, match_by, whiten=False).data
    scores = _score_relative_to(data, nodes, level, data.samples.index >= (0 if reference is None else len(index)))
    return scores.reindex(range(len(index))).set_axis(index)


def _score_relative_to(data: Dataset, nodes: pd.DataFrame, level: str, is_reference: Array) -> pd.DataFrame:
    """Return scores with mean 0 and variance 1 in the samples of the mask ``is_reference``."""
    deviations = matrices.compute_moments(data.values if is_reference.all() else data.values[is_reference]).std
    scaled = matrices.scale_values(data.values, np.divide(1, deviations, out=0 * deviations, where=deviations > 0))
    scores = compute_sample_scores(scaled, data.names, nodes, [level]).set_axis(data.samples.index)
    return (scores - scores[is_reference].mean()) / scores[is_reference].std()
