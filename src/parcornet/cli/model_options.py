"""The options that configure the estimator."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import parcornet
from parcornet.cli.arguments import (
    COMMON,
    MODEL,
    PENALTY,
    PRIOR,
    RUNNING,
    create_option,
    drop_unset_options,
    parse_names,
)
from parcornet.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from parcornet.estimators.base import NetworkEstimator


@dataclass
class ModelOptions:
    method: Annotated[
        Literal["space", "neighborhood", "glasso", "concord"],
        create_option(MODEL, "space (default), neighborhood, glasso or concord.", metavar="M"),
    ] = "space"
    weights: Annotated[
        str | None, create_option(MODEL, "SPACE: degree (default), equal, variance, or a file.", metavar="W")
    ] = None
    sigma: Annotated[Path | None, create_option(MODEL, "SPACE: fix sigma to these values.", metavar="FILE")] = None
    rounds: Annotated[int | None, create_option(MODEL, "SPACE: rounds (3).", metavar="N")] = None
    ridge: Annotated[float | None, create_option(MODEL, "SPACE, neighborhood: ridge penalty (0).", metavar="R")] = None
    rule: Annotated[
        Literal["and", "or"] | None, create_option(MODEL, "Neighborhood: and (default), or.", metavar="R")
    ] = None
    penalty: Annotated[
        Literal["lasso", "adaptive", "mcp", "scad"] | None,
        create_option(MODEL, "lasso (default), adaptive, mcp or scad.", metavar="P"),
    ] = None
    alpha: Annotated[float | None, create_option(PENALTY, "The penalty; larger gives fewer edges.", metavar="A")] = None
    edges: Annotated[int | None, create_option(COMMON, "The penalised fit with this many edges.", metavar="K")] = None
    criterion: Annotated[
        Literal["bic", "ebic", "cv", "stars"] | None,
        create_option(PENALTY, "Choose by bic, ebic, cv or stars.", metavar="C"),
    ] = None
    gamma: Annotated[float | None, create_option(PENALTY, "EBIC's gamma (0.5).", metavar="G")] = None
    fdr: Annotated[float | None, create_option(COMMON, "Keep the pairs at this FDR (0.05).", metavar="Q")] = None
    subsamples: Annotated[
        int | None, create_option(PENALTY, "Refit N halves, for the stability of edges and centralities.", metavar="N")
    ] = None
    required: Annotated[Path | None, create_option(PRIOR, "Edges to keep: source,target.", metavar="FILE")] = None
    forbidden: Annotated[Path | None, create_option(PRIOR, "Edges to rule out.", metavar="FILE")] = None
    multipliers: Annotated[
        Path | None, create_option(PRIOR, "Pairs' penalties: source,target,multiplier.", metavar="FILE")
    ] = None
    hubs: Annotated[list[str] | None, create_option(PRIOR, "Known hubs, penalised less.", metavar="NAMES")] = None
    hub_factor: Annotated[float | None, create_option(PRIOR, "By this factor (0.85).", metavar="F")] = None
    regulators: Annotated[
        list[str] | None, create_option(PRIOR, "Only pairs with one of these, as the source.", metavar="NAMES")
    ] = None
    jobs: Annotated[int | None, create_option(RUNNING, "Cores to use (all).", metavar="N")] = None
    device: Annotated[Literal["cpu", "cuda"] | None, create_option(RUNNING, "cpu (default) or cuda.", metavar="D")] = (
        None
    )
    scheduler: Annotated[str | None, create_option(RUNNING, "Use this Dask cluster.", metavar="ADDRESS")] = None
    seed: Annotated[int | None, create_option(RUNNING, "Seed for resampling and modules (0).", metavar="S")] = None
    tol: Annotated[float | None, create_option(RUNNING, "Tolerance on optimality.", metavar="T")] = None
    max_iter: Annotated[int | None, create_option(RUNNING, "The most sweeps.", metavar="N")] = None

    def build_estimator(self, **other_settings: Any) -> "NetworkEstimator":
        """Validate the options, and return an unfitted estimator."""
        from parcornet.estimators.methods import METHODS

        if sum(choice is not None for choice in (self.alpha, self.edges, self.criterion)) > 1:
            raise InputError("--alpha, --edges and --criterion each set the penalty. Give only one.")
        if self.fdr is not None and (
            flags := drop_unset_options(alpha=self.alpha, edges=self.edges, criterion=self.criterion)
        ):
            raise InputError(
                f"--{next(iter(flags))} selects the edges by the penalty, and --fdr by their q-values. Give only one."
            )
        method_settings = drop_unset_options(
            weights=self.weights, sigma=self.sigma, rounds=self.rounds, ridge=self.ridge, rule=self.rule
        )
        if unsupported := [name for name in method_settings if not hasattr(METHODS[self.method], name)]:
            raise InputError(f"--{unsupported[0]} does not apply to --method {self.method}.")
        for name in method_settings.keys() & {"weights", "sigma"}:
            if method_settings[name] not in ("degree", "equal", "variance"):
                method_settings[name] = _read_variable_values(name, method_settings[name])
        model = METHODS[self.method](
            **method_settings,
            **other_settings,
            **drop_unset_options(
                alpha=self.alpha, n_edges=self.edges, criterion=self.criterion, gamma=self.gamma, fdr=self.fdr
            ),
            **drop_unset_options(
                penalty=self.penalty, prior=self._build_prior(), n_subsamples=self.subsamples, random_state=self.seed
            ),
            **drop_unset_options(n_jobs=self.jobs, device=self.device, tol=self.tol, max_iter=self.max_iter),
        )
        model.check_settings()
        return model

    def acquire_resources(self, model: "NetworkEstimator", stack: ExitStack) -> None:
        """Set the thread limit and connect to any cluster, until ``stack`` closes."""
        from parcornet.compute import threads
        from parcornet.solvers.all_pairs import cluster

        stack.enter_context(threads.limit_threads(self.jobs))
        if self.scheduler is not None:
            logging.disable()  # Dask logs, with a traceback, each failure that the command reports in one line.
            stack.callback(logging.disable, logging.NOTSET)
            model.client = stack.enter_context(cluster.connect(self.scheduler))
        model._get_device()  # Raises if the device is unavailable, before the table is read.

    def _build_prior(self) -> Any:
        files = drop_unset_options(required=self.required, forbidden=self.forbidden, multipliers=self.multipliers)
        if not files and not self.hubs and self.regulators is None:
            return None
        edge_lists = {name: parcornet.read_edges(path) for name, path in files.items()}
        return parcornet.Prior(
            **edge_lists,
            hubs=parse_names(self.hubs),
            **drop_unset_options(
                hub_factor=self.hub_factor, regulators=self.regulators and parse_names(self.regulators)
            ),
        )


def _read_variable_values(option: str, path: str | Path) -> "pd.Series":
    """Read the file given for ``option``, which has one number for each variable name."""
    if not Path(path).is_file():
        choices = "degree, equal, variance or " if option == "weights" else ""
        raise InputError(f"--{option} takes {choices}a file of names and numbers, and there is no file {str(path)!r}.")
    table = parcornet.read_annotations(path)
    if table.shape[1] != 1:
        raise InputError(f"{path} must have a header and two columns: the variable's name and its number.")
    return table.iloc[:, 0]
