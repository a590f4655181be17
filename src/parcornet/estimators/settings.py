"""The settings that the four estimators share: their validation, and their record."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from parcornet.analysis.modules import DEFAULT_MIN_MODULE_SIZE
from parcornet.core.dataset import Dataset
from parcornet.core.names import to_name_list
from parcornet.core.record import DEFAULT_FDR, DataRecord, Run
from parcornet.core.result_schema import rename_reserved_columns
from parcornet.errors import InputError, check_choice, check_number
from parcornet.estimators.prior import Prior
from parcornet.estimators.sklearn_protocol import SklearnProtocol
from parcornet.preprocessing.config import PreprocessingConfig
from parcornet.solvers.all_pairs.cluster import Cluster
from parcornet.solvers.all_pairs.gpu import Gpu
from parcornet.solvers.all_pairs.scan import Device
from parcornet.solvers.reweighting import SLOPES


@dataclass(repr=False, eq=False)
class Settings(SklearnProtocol):
    """docstrings.py describes each field."""

    alpha: float | None = None
    _: KW_ONLY
    n_edges: int | None = None
    criterion: str | None = None
    gamma: float = 0.5
    fdr: float | None = None
    penalty: str = "lasso"
    prior: Prior | None = None
    correlation: str = "pearson"
    level: str | None = None
    adjust: str = "auto"
    skip: Iterable[str] = ()
    transformation: str | None = None
    missing: str = "impute"
    missing_codes: Iterable[float] = ()
    sample_scores: bool = False
    module_resolution: float = 1.0
    min_module_size: int = DEFAULT_MIN_MODULE_SIZE
    n_subsamples: int = 0
    random_state: int | None = 0
    tol: float = 1e-6
    max_iter: int = 50_000
    n_jobs: int | None = None
    device: str = "cpu"
    client: Any = None

    method: ClassVar[str]
    _has_covariance: ClassVar[bool] = False

    def check_settings(self) -> None:
        """Raise ``InputError`` for a shared setting that cannot be used, without waiting for the data."""
        if len(given := [name for name in ("alpha", "n_edges", "criterion") if getattr(self, name) is not None]) > 1:
            raise InputError(f"{' and '.join(given)} each set the penalty. Give only one.")
        if given and self.fdr is not None:
            raise InputError(
                f"{given[0]} selects the edges by the penalty, and fdr by their q-values. Give only one. "
                "The q-values do not depend on the penalty."
            )
        if self.alpha is not None:
            check_number("alpha", self.alpha, 0, exclude_low=True)
        if self.fdr is not None:
            check_number("fdr", self.fdr, 0, 1, exclude_low=True, include_high=True)
        if self.n_jobs is not None and self.n_jobs != -1:
            check_number("n_jobs", self.n_jobs, 1, 257, integer=True)
        for name, minimum in (("n_edges", 0), ("random_state", 0), ("n_subsamples", 0), ("max_iter", 1)):
            if getattr(self, name) is not None or name in ("n_subsamples", "max_iter"):
                check_number(name, getattr(self, name), minimum, integer=True)
        check_number("module_resolution", self.module_resolution, 0, exclude_low=True)
        check_number("min_module_size", self.min_module_size, 2, integer=True)
        check_number("gamma", self.gamma, 0)
        check_number("tol", self.tol, 0, exclude_low=True)
        check_choice("criterion", self.criterion, (None, "bic", "ebic", "cv", "stars"))
        check_choice("penalty", self.penalty, ("lasso", *SLOPES))
        self._build_config()
        check_choice("device", self.device, ("cpu", "cuda"))
        if not isinstance(self.prior, Prior | None):
            raise InputError(f"prior must be a parcornet.Prior, not {type(self.prior).__name__}.")

    @property
    def selection_fdr(self) -> float | None:
        """The false discovery rate that selects the edges, or None if the penalty does."""
        if any(value is not None for value in (self.alpha, self.n_edges, self.criterion)):
            return None
        return DEFAULT_FDR if self.fdr is None else float(self.fdr)

    @property
    def _regulators(self) -> list[str]:
        regulators = getattr(self.prior, "regulators", None)
        return [] if regulators is None else to_name_list(regulators)

    def _build_config(self) -> PreprocessingConfig:
        required = (
            [end for edge in self.prior.summary()["required"] for end in edge] if isinstance(self.prior, Prior) else []
        )
        return PreprocessingConfig(
            self.adjust,
            self.skip,
            self.transformation,
            self.missing,
            self.missing_codes,
            self.correlation,
            self.level,
            tuple(required),
            tuple(self._regulators),
            keeps_components=self._has_covariance and self.adjust == "auto" and self.correlation == "pearson",
        )

    def _get_device(self) -> Device | None:
        if self.device == "cuda" and self.client is not None:
            raise InputError("Choose either the GPU or a cluster.")
        return Gpu.cuda() if self.device == "cuda" else Cluster(self.client) if self.client is not None else None

    def _describe_run(self, data: Dataset) -> Run:
        """Return the part of the record that does not depend on the penalty."""
        settings = self._get_json_settings()
        dimensions: DataRecord = {
            **data.source,  # type: ignore[typeddict-item]
            "n_samples": len(data.samples),
            "n_variables": len(data.variables),
            "degrees_of_freedom": data.effective_sample_size - 1,
            "annotations": list(rename_reserved_columns(data.variables)),
        }
        return {
            "method": self.method,
            "data": {**dimensions, "covariance": True} if data.is_covariance else dimensions,
            "steps": list(data.steps),
            "settings": settings,
            "changed_settings": [
                name for name, value in settings.items() if value != _to_json(getattr(type(self), name))
            ],
            "notes": data.notes,
        }

    def _get_json_settings(self) -> dict[str, Any]:
        return {field.name: _to_json(getattr(self, field.name)) for field in fields(self) if field.name != "client"}


def _to_json(value: Any) -> Any:
    if isinstance(value, Prior):
        return value.summary()
    if isinstance(value, pd.Series | dict):
        return {str(name): float(weight) for name, weight in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | Sequence | np.ndarray):  # Such as a set.
        value = sorted(value)
    return value if value is None or isinstance(value, str) else np.asarray(value).tolist()
