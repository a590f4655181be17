"""Each group's network: a fit to its samples alone, and the other groups' edges that replicate in those samples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.dataset import GROUP_COLUMN, Dataset
from parcornet.core.pairs import Pairs
from parcornet.differential.groups import get_group_names
from parcornet.errors import InputError, format_count
from parcornet.estimators import stages
from parcornet.estimators.base import NetworkEstimator
from parcornet.estimators.network_builder import FitResult, build_network
from parcornet.inference.edge_tests import compute_edge_tests
from parcornet.inference.fdr import compute_local_fdr, compute_q_values
from parcornet.preprocessing import pipeline
from parcornet.results.network import Network


class GroupNetwork(NamedTuple):
    network: Network
    edges: Pairs
    """The edges of ``network``, with keys over all nodes."""
    correlations: Pairs
    """Those of all pairs that its edge tests listed, with keys over all nodes."""
    is_detected: Array
    """A mask of the nodes that are not constant, rare or mostly missing in this group."""


def fit_group_networks(model: NetworkEstimator, data: Dataset) -> dict[str, GroupNetwork]:
    """``data`` is from ``read_groups``. Each group is preprocessed by itself, so no value comes from another group."""
    fits, detection_masks = {}, {}
    for name, rows in zip(get_group_names(data), data.group_rows, strict=True):
        try:
            fits[name], detection_masks[name] = _fit_group(model, data.select_samples(rows))
        except InputError as error:
            raise type(error)(f"In the group {name!r}: {error}") from None
    separate_keys = {name: fit.data.nodes.expand_pairs(fit.edges).keys for name, fit in fits.items()}

    groups = {}
    for name, is_detected in detection_masks.items():
        candidate_keys = np.unique(np.concatenate([keys for other, keys in separate_keys.items() if other != name]))
        fit = _add_replicated_edges(fits.pop(name), candidate_keys)
        assert fit.tests is not None
        correlations, nodes = Pairs(fit.tests.keys, np.nan_to_num(fit.tests.statistics.correlations)), fit.data.nodes
        groups[name] = GroupNetwork(
            build_network(fit), nodes.expand_pairs(fit.edges), nodes.expand_pairs(correlations), is_detected
        )
    return _keep_saved_parts(groups)


def _keep_saved_parts(groups: dict[str, GroupNetwork]) -> dict[str, GroupNetwork]:
    """Reduce each network to what a saved comparison holds: its edges, its record, and nodes with common columns."""
    nodes = pd.concat({name: group.network.nodes for name, group in groups.items()})
    if "fitted" in nodes:  # A network in which every variable was fitted lacks this column.
        nodes["fitted"] = nodes["fitted"].ne(False)
    return {
        name: group._replace(
            network=Network(group.network.edges, nodes.loc[name].reset_index(drop=True), group.network.run)
        )
        for name, group in groups.items()
    }


def merge_group_edges(groups: Mapping[str, GroupNetwork]) -> Pairs:
    """Return the union of the groups' edges, each with its largest absolute partial correlation."""
    keys = np.unique(np.concatenate([group.edges.keys for group in groups.values()]))
    return Pairs(keys, np.max([abs(group.edges.get_values(keys)) for group in groups.values()], axis=0))


def _fit_group(model: NetworkEstimator, data: Dataset) -> tuple[FitResult, Array]:
    """Return the fit to one group's samples, and the mask of the nodes that are detected in them."""
    config, fdr = model._build_config(), model.selection_fdr
    data = replace(data, samples=data.samples.drop(columns=GROUP_COLUMN))
    data = pipeline.preprocess(data, config, (*pipeline.CLEANING_STEPS, *pipeline.FILTER_STEPS))
    is_detected = np.isin(np.arange(len(data.variables)), data.kept[data.ranges.maximum > data.ranges.minimum])
    data = pipeline.preprocess(data, config, (*pipeline.NORMALIZATION_STEPS, *pipeline.WHITENING_STEPS))
    preprocessed = model._standardize(data)[1]
    choice = stages.select_alpha(preprocessed, model)
    tests = stages.compute_edge_tests(preprocessed, choice.fit, fdr)
    edges = stages.select_edges(preprocessed, choice.fit, tests, fdr)
    run = preprocessed.run | {"alpha": choice.fit.alpha, "alpha_reason": choice.reason}
    return FitResult(preprocessed, choice.fit, fdr, tests, edges, None, run), is_detected


def _add_replicated_edges(result: FitResult, candidate_keys: Array) -> FitResult:
    """Apply the Benjamini-Hochberg procedure to this group's p-values at ``candidate_keys``, as a second family.

    The candidates are chosen from other samples, so the multiplicity is their count. The threshold falls with the
    fraction of them that replicate. Edges that a penalty selected are left as they are.
    """
    fitter, nodes = result.data.fitter, result.data.nodes
    keys = Pairs.from_keys(candidate_keys).select_nodes(nodes.kept, len(nodes.names)).keys
    if result.fdr is None or result.tests is None or not len(keys):
        return result
    requested_keys = np.union1d(keys, result.tests.keys)
    tests = compute_edge_tests(fitter.variables, fitter.penalty, lambda: result.fit.edges, requested_keys)
    indices = np.searchsorted(tests.keys, keys)
    p_values = tests.p_values[indices]
    tests.q_values[indices] = np.minimum(tests.q_values[indices], compute_q_values(p_values))
    tests.local_fdr[indices] = np.minimum(tests.local_fdr[indices], compute_local_fdr(p_values, len(keys)))
    note = (
        f"A second family of tests had {format_count(len(keys), 'pair')} that other groups link, with this group's "
        "p-values and the Benjamini-Hochberg procedure. Each has the smaller of its two q-values."
    )
    return result._replace(
        tests=tests,
        edges=stages.select_edges(result.data, result.fit, tests, result.fdr),
        run=result.run | {"notes": [*result.run["notes"], note]},
    )
