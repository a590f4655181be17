"""The options that configure preprocessing and the screens of variables."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import parcornet
from parcornet.cli.arguments import COMMON, PREPROCESSING, create_option, drop_unset_options, parse_names
from parcornet.errors import InputError

if TYPE_CHECKING:
    from parcornet.core.dataset import Dataset
    from parcornet.estimators.base import NetworkEstimator


@dataclass
class PreprocessingOptions:
    adjust: Annotated[
        Literal["auto", "none"] | None,
        create_option(
            PREPROCESSING, "auto (default) makes the table fit the model; none takes it as given.", metavar="HOW"
        ),
    ] = None
    skip: Annotated[list[str] | None, create_option(PREPROCESSING, "Steps of auto to switch off.", metavar="STEPS")] = (
        None
    )
    subjects: Annotated[str | None, create_option(COMMON, "Says which samples share a subject.", metavar="COLUMN")] = (
        None
    )
    level: Annotated[
        Literal["within", "between"] | None,
        create_option(PREPROCESSING, "The network within or between subjects.", metavar="LEVEL"),
    ] = None
    correlation: Annotated[
        Literal["pearson", "polychoric"] | None,
        create_option(PREPROCESSING, "pearson (default), or polychoric for ordinal items.", metavar="KIND"),
    ] = None
    time: Annotated[
        str | None, create_option(COMMON, "The rows are a time series, in this order.", metavar="COLUMN")
    ] = None
    missing_codes: Annotated[
        list[str] | None, create_option(PREPROCESSING, "Numbers that mean missing, such as 999,-99.", metavar="CODES")
    ] = None
    transform: Annotated[
        Literal["log", "rank", "log-cpm", "clr"] | None,
        create_option(PREPROCESSING, "log, rank, log-cpm or clr, in place of auto's.", metavar="T"),
    ] = None
    missing: Annotated[
        Literal["impute", "error"] | None,
        create_option(PREPROCESSING, "Missing values: impute (default) or error.", metavar="HOW"),
    ] = None
    top_variable: Annotated[int | None, create_option(PREPROCESSING, "Keep the K most variable.", metavar="K")] = None
    survival: Annotated[
        Path | None, create_option(PREPROCESSING, "Screen by Cox regression on time and event:", metavar="FILE")
    ] = None
    cox_p: Annotated[float | None, create_option(PREPROCESSING, "to this p-value,", metavar="P")] = None
    cox_fdr: Annotated[float | None, create_option(PREPROCESSING, "to this false discovery rate,", metavar="Q")] = None
    cox_top: Annotated[int | None, create_option(PREPROCESSING, "or to the top K.", metavar="K")] = None

    def get_estimator_settings(self) -> dict[str, Any]:
        """Validate the options, and return those that are arguments of the estimator."""
        if self.survival is None and drop_unset_options(p=self.cox_p, fdr=self.cox_fdr, top=self.cox_top):
            raise InputError("The Cox screen needs --survival.")
        try:
            codes = self.missing_codes and tuple(map(float, parse_names(self.missing_codes)))
        except ValueError:
            raise InputError(f"--missing-codes takes numbers, not {','.join(self.missing_codes or ())!r}.") from None
        skip = self.skip and tuple(name.lower() for name in parse_names(self.skip))
        if self.level and self.subjects is None:
            raise InputError("--level needs --subjects, to say which rows share a subject.")
        return drop_unset_options(
            adjust=self.adjust,
            skip=skip,
            missing_codes=codes,
            missing=self.missing,
            level=self.level,
            correlation=self.correlation,
        )

    @property
    def design_columns(self) -> list[str]:
        """The columns that are sample annotations, not variables."""
        return [name for name in (self.subjects, self.time) if name]

    def should_read_counts(self, model: "NetworkEstimator") -> bool:
        return replace(model._build_config(), transformation=self.transform).prefers_counts

    def transform_and_screen(self, table: "Dataset", model: "NetworkEstimator") -> "Dataset":
        """Apply --transform, --top-variable and --survival, in that order."""
        from parcornet.preprocessing import pipeline, screens, transforms

        config = model._build_config()
        if self.transform or self.top_variable is not None or self.survival:
            table = pipeline.preprocess(table, config, pipeline.CLEANING_STEPS)
        if self.transform:
            table = transforms.apply_transform(table, self.transform, config.thresholds)
        if self.top_variable is not None:
            table = screens.select_most_variable(table, self.top_variable, config.thresholds)
        if self.survival:
            survival = parcornet.read_annotations(self.survival)
            table = screens.select_by_survival(table, survival, self.cox_p, self.cox_fdr, self.cox_top)
        return table
