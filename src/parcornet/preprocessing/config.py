"""The settings of preprocessing."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from parcornet.core.names import to_name_list
from parcornet.errors import InputError, check_choice
from parcornet.io.name_lists import resolve_names
from parcornet.preprocessing.thresholds import Thresholds

AUTOMATIC_STEPS = (
    "missing-codes", "detection-limit", "shallow-samples", "rare", "depth", "transform", "subjects", "serial",
    "duplicates", "noisy-samples", "factors", "dependence", "ties",
)  # fmt: skip
TRANSFORMATIONS = ("log", "rank", "log-cpm", "clr")


@dataclass(frozen=True)
class PreprocessingConfig:
    """The first seven fields are the estimator's settings of the same names."""

    adjust: str = "auto"
    skip: Iterable[str] = ()
    transformation: str | None = None
    missing: str = "impute"
    missing_codes: Iterable[float] = ()
    correlation: str = "pearson"
    level: str | None = None
    required_variables: tuple[str, ...] = ()
    """The ends of required edges, which are never excluded."""
    regulators: tuple[str, ...] = ()
    keeps_components: bool = False
    """Whether ``Dataset.input_summary`` gets the principal components that a covariance matrix needs."""
    thresholds: Thresholds = field(default_factory=Thresholds)

    def __post_init__(self) -> None:
        check_choice("adjust", self.adjust, ("auto", "none"))
        check_choice("transformation", self.transformation, (None, *TRANSFORMATIONS))
        check_choice("missing", self.missing, ("impute", "error"))
        check_choice("correlation", self.correlation, ("pearson", "polychoric"))
        check_choice("level", self.level, (None, "within", "between"))
        if self.level and self.correlation == "polychoric":
            raise InputError("level needs correlation='pearson', since subjects' means are not ordinal.")
        for name in self.skipped_steps:
            check_choice("Each step in skip", name, AUTOMATIC_STEPS)
        if np.asarray(self.missing_codes).dtype.kind not in "iuf":
            raise InputError(f"missing_codes must be numbers, not {self.missing_codes!r}.")

    @property
    def skipped_steps(self) -> list[str]:
        return to_name_list(self.skip)

    def resolve_names(self, variables: pd.DataFrame) -> "PreprocessingConfig":
        """Return a copy whose lists use the variables' own names, instead of those of an annotation."""
        required, regulators = (
            tuple(resolve_names(list(names), variables)) for names in (self.required_variables, self.regulators)
        )
        return replace(self, required_variables=required, regulators=regulators)

    def is_enabled(self, name: str) -> bool:
        """Return whether the automatic step of this name runs."""
        return self.adjust == "auto" and name not in self.skipped_steps

    @property
    def prefers_counts(self) -> bool:
        """Whether to read an AnnData's raw counts instead of X. They are useless unless they get normalised."""
        return self.is_enabled("depth") and self.transformation in (None, "log-cpm", "clr")
