"""The tables and the record of a ``Comparison``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.core.pairs import Pairs, expand_keys, split_keys
from parcornet.core.record import ComparisonRun, GroupRecord, StrengthRecord
from parcornet.core.result_schema import CHANGE_TYPES, get_group_columns
from parcornet.differential.changes import classify_changes, compute_differences
from parcornet.differential.difference_tests import DifferenceTests
from parcornet.differential.group_networks import GroupNetwork, merge_group_edges
from parcornet.differential.groups import get_group_names
from parcornet.differential.pooled_fit import PooledFit
from parcornet.differential.set_tests import SetTests
from parcornet.errors import format_count
from parcornet.results.comparison import Comparison
from parcornet.results.network import Network

_MAX_UNREPORTED_NULL_STD = 1.15
_NO_ESTIMATE_REASON = "too few independent values"


def build_comparison(
    pooled: PooledFit,
    tests: DifferenceTests,
    set_tests: SetTests,
    groups: Mapping[str, GroupNetwork],
    untested_reasons: Array,
    fdr: float,
    group_column: str | None,
) -> Comparison:
    """``untested_reasons`` has a text for each node that was not compared, and "" for the others."""
    run = _build_run(pooled, tests, set_tests, fdr, group_column)
    networks = {name: group.network for name, group in groups.items()}
    # The test of the whole network is a gatekeeper at every level, so no pair can contradict it.
    tests = tests._replace(q_values=tests.q_values.clip(set_tests.p_value))
    pairs = _build_pair_table(pooled, tests, merge_group_edges(groups), untested_reasons, run)
    pairs = _join_group_edges(pairs, networks, run["groups"])
    edges = pairs[pairs["change"] != ""]
    nodes = _build_node_table(pooled, set_tests, edges, untested_reasons, fdr)
    for group in run["groups"]:
        nodes[f"{group['column']}_degree"] = networks[group["name"]].nodes["degree"]
    modules = _build_module_table(pooled, tests, set_tests, run)
    return Comparison(edges, nodes.reset_index(drop=True), run, pairs, networks, modules=modules)


def _build_run(
    pooled: PooledFit, tests: DifferenceTests, set_tests: SetTests, fdr: float, group_column: str | None
) -> ComparisonRun:
    data, strength, notes = pooled.grouped.data, set_tests.strength, list(pooled.run["notes"])
    names = get_group_names(data)
    if tests.factor_count:
        notes.append(
            f"For the tests, removed {format_count(tests.factor_count, 'latent factor')} that the groups do not "
            "share. A batch in one group gives such a factor, and so does a broad programme."
        )
    if tests.null_std > _MAX_UNREPORTED_NULL_STD:
        notes.append(
            f"The differences of non-edges have {tests.null_std:.1f} times the null standard deviation, so all "
            "standard errors were multiplied by that factor. Some samples may be replicates."
        )
    return {
        **pooled.run,
        "notes": notes,
        "groups": [
            GroupRecord(name=name, column=column, n_samples=len(rows))
            for name, column, rows in zip(names, get_group_columns(names), data.group_rows, strict=True)
        ],
        "group_column": group_column,
        "fdr": float(fdr),
        "p_value": set_tests.p_value,
        "strength": StrengthRecord(
            n_edges=int(strength.edge_counts[0]),
            by_group=dict(zip(names, strength.strengths[0].tolist(), strict=True)),
            p_value=float(strength.p_values[0]),
        ),
        "n_permutations": set_tests.n_permutations,
        "n_group_factors": tests.factor_count,
        "null_std": tests.null_std,
    }


def _get_direction_columns(groups: list[GroupRecord], indices: Array) -> dict[str, Any]:
    """Return the columns that name the group at ``indices``, and what it is compared with."""
    return {
        "group": np.array([group["name"] for group in groups], object)[indices],
        "relative_to": groups[0]["name"] if len(groups) == 2 else "the other groups",
    }


def _build_pair_table(
    pooled: PooledFit, tests: DifferenceTests, group_edges: Pairs, node_reasons: Array, run: ComparisonRun
) -> pd.DataFrame:
    """Return a row for each pair that differs or is in ``group_edges``, smallest q-value first."""
    nodes, groups, statistics = pooled.nodes, run["groups"], tests.statistics
    differences = compute_differences(tests.regressions.design, statistics.values, statistics.z_scores)
    lower, upper = statistics.compute_intervals()
    columns: dict[str, Any] = {
        **{group["column"]: statistics.values[:, index] for index, group in enumerate(groups)},
        "q_value": tests.q_values,
        "change": np.where(tests.q_values <= run["fdr"], classify_changes(statistics, differences), "").astype(object),
        **_get_direction_columns(groups, differences.groups),
        "difference": differences.group_values - differences.rest_values,
    }
    for index, group in enumerate(groups):
        columns |= {f"{group['column']}_lower": lower[:, index], f"{group['column']}_upper": upper[:, index]}
    table = pd.DataFrame(columns, expand_keys(tests.keys, nodes.kept, len(nodes.names)))
    table = table.iloc[np.lexsort((-abs(statistics.z_scores).max(axis=1).round(9), tests.q_values))]
    table = table[table["q_value"].notna() & ((table["change"] != "") | table.index.isin(group_edges.keys))]
    keys = np.append(table.index, np.setdiff1d(group_edges.keys, table.index))
    table = table.reindex(keys).reset_index(drop=True)
    for name in ("change", "group", "relative_to"):
        table[name] = table[name].fillna("")

    i, j = split_keys(keys, len(nodes.names))
    if nodes.regulators is not None:
        i, j = np.where(nodes.regulators[i], [i, j], [j, i])
    conditions = [table["q_value"].notna().to_numpy(), node_reasons[i] != "", node_reasons[j] != ""]
    reasons = np.select(conditions, ["", node_reasons[i], node_reasons[j]], _NO_ESTIMATE_REASON).astype(object)
    endpoints = pd.DataFrame({"source": nodes.names.take(i), "target": nodes.names.take(j)})
    return pd.concat([endpoints, table], axis=1).assign(untested_reason=reasons)


def _join_group_edges(pairs: pd.DataFrame, networks: dict[str, Network], groups: list[GroupRecord]) -> pd.DataFrame:
    """Return ``pairs`` with each group's ``NAME_edge``: the pair's value in its network, or NaN if it is no edge there.

    An untested pair takes its missing estimates and intervals from those edges.
    """
    pairs, is_untested = pairs.copy(), pairs["untested_reason"] != ""
    for group in groups:
        column = group["column"]
        edges = pairs[["source", "target"]].merge(networks[group["name"]].edges, "left", ["source", "target"])
        pairs[f"{column}_edge"] = edges["partial_correlation"].to_numpy()
        for suffix, edge_column in (("", "refit_partial_correlation"), ("_lower", "lower"), ("_upper", "upper")):
            values = pairs[column + suffix]
            pairs[column + suffix] = values.mask(values.isna() & is_untested, edges[edge_column])
    return pairs


def _build_node_table(
    pooled: PooledFit, set_tests: SetTests, edges: pd.DataFrame, untested_reasons: Array, fdr: float
) -> pd.DataFrame:
    """Return the nodes, most rewired first, indexed by their index in the data."""
    nodes = pooled.nodes

    def count_changes(pairs: pd.DataFrame) -> Array:
        endpoints = nodes.names.get_indexer(pairs[["source", "target"]].to_numpy().ravel())
        return np.bincount(endpoints, minlength=len(nodes.names))

    table = pd.DataFrame(
        {
            "name": nodes.names,
            "score": nodes.expand_values(set_tests.node_scores, 0.0),
            "q_value": np.where(untested_reasons == "", nodes.expand_values(set_tests.node_q_values, np.nan), np.nan),
            "n_changed": count_changes(edges),
            **{change: count_changes(edges[edges["change"] == change]) for change in CHANGE_TYPES},
            "module": nodes.expand_values(pooled.modules, 0),
            "untested_reason": untested_reasons.astype(object),
        }
    )
    # One strong change gives a node a q-value near 0, so significant nodes are ordered by their number of changes.
    return table.iloc[np.lexsort((-table["score"].round(6), -table["n_changed"], table["q_value"].clip(lower=fdr)))]


def _build_module_table(
    pooled: PooledFit, tests: DifferenceTests, set_tests: SetTests, run: ComparisonRun
) -> pd.DataFrame:
    """Return a row for each module of the pooled fit, smallest q-value first."""
    modules, q_values, fdr = pooled.modules, set_tests.module_q_values, run["fdr"]
    edge_counts, strengths, z_scores, strength_p_values = (column[1:] for column in set_tests.strength)
    differences = compute_differences(tests.regressions.design, strengths, z_scores)
    # A module has a direction only if its strength differs at the level that its q-value had to reach.
    has_direction = strength_p_values <= fdr * np.count_nonzero(q_values <= fdr) / max(len(q_values), 1)
    conditions = [q_values > fdr, ~has_direction, differences.group_values > differences.rest_values]
    i, j = split_keys(tests.keys[tests.q_values <= fdr], len(modules))
    table = pd.DataFrame(
        {
            "number": 1 + np.arange(len(q_values)),
            "size": np.bincount(modules)[1:],
            "q_value": q_values,
            "change": np.select(conditions, ["", "rewired", "stronger"], "weaker").astype(object),
            **_get_direction_columns(run["groups"], differences.groups),
            "n_edges": edge_counts,
            "n_changed": np.bincount(modules[i][modules[i] == modules[j]], minlength=1 + len(q_values))[1:],
            **{f"{group['column']}_strength": strengths[:, index] for index, group in enumerate(run["groups"])},
            "central": "",
            "title": "",
        }
    )
    return table.sort_values("q_value", kind="stable", ignore_index=True)
