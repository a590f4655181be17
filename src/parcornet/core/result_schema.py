"""The column names and dtypes of a result's tables."""

from collections.abc import Collection, Mapping

import pandas as pd

MODULE_LEVELS = ("module", "submodule")
CHANGE_TYPES = ("gained", "lost", "stronger", "weaker", "reversed")

# The columns of ``Network.nodes`` that a fit computes. All others are annotations.
RESERVED_NODE_COLUMNS = (
    "name", "degree", "strength", "hub_score", "hub_rank", "rank_low", "rank_high", "hub_rank_with_factors",
    "rank_low_with_factors", "rank_high_with_factors", "mean_rank", "rank_sd", "module", "submodule",
    "module_membership", "submodule_membership", "module_stability",
    "expected_influence", "predictability", "bridge_strength", "regulator", "fitted", "variable_number",
    "strength_low", "strength_high", "expected_influence_low", "expected_influence_high",
)  # fmt: skip
# The columns of ``Comparison.pairs`` that are not named after a group.
_RESERVED_PAIR_COLUMNS = (
    "source", "target", "change", "group", "difference", "q_value", "partial_correlation", "source_label",
    "target_label", "relative_to", "untested_reason",
)  # fmt: skip

# These tables may have no rows, so their dtypes cannot be inferred.
MODULE_DTYPES = {
    "level": str, "number": int, "parent": int, "size": int, "central": str, "follows": str, "title": str,
    "stability": float,
}  # fmt: skip
ASSOCIATION_DTYPES = {
    "kind": str, "of": str, "annotation": str, "share": float, "q_value": float, "test": str, "level": str,
    "effect": float, "hazard_ratio": float, "random_share": float, "random_p_value": float,
}  # fmt: skip
ENRICHMENT_DTYPES = {
    "kind": str, "of": str, "gene_set": str, "overlap": int, "set_size": int, "fold": float, "q_value": float,
    "members": str,
}  # fmt: skip


def create_empty_table(dtypes: Mapping[str, type]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in dtypes.items()})


def rename_reserved_columns(
    annotations: pd.DataFrame, reserved_columns: Collection[str] = RESERVED_NODE_COLUMNS
) -> pd.DataFrame:
    """Append "_given" to each column name in ``reserved_columns``, so that no annotation overwrites a result."""
    return annotations.rename(columns=lambda name: f"{name}_given" if name in reserved_columns else str(name))


def get_group_columns(group_names: list[str]) -> list[str]:
    """Return the column of each group's estimates: its name, with " (group)" appended to all if any name collides."""
    derived_columns = (f"{name}_{suffix}" for name in group_names for suffix in ("lower", "upper", "degree", "edge"))
    has_collision = not {*_RESERVED_PAIR_COLUMNS, *derived_columns}.isdisjoint(group_names)
    return [f"{name} (group)" for name in group_names] if has_collision else group_names
