"""parcornet evaluate"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import parcornet
from parcornet.cli.arguments import ResultDirectory
from parcornet.cli.console import handle_errors, print_message, show_progress
from parcornet.errors import InputError

if TYPE_CHECKING:
    from parcornet.core.record import Run

# By step name, with the description for the error message.
_UNREPEATABLE_STEPS = {"covariates": "covariates", "screen": "a screen", "collapse": "--collapse"}


def evaluate(
    directory: ResultDirectory,
    true_edges: Annotated[
        Path, typer.Argument(help="source, target and perhaps partial_correlation.", show_default=False)
    ],
    hubs: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Also give the mean rank of these true hubs.")
    ] = None,
    path: Annotated[
        str | None, typer.Option(metavar="DATA", help="Also score the same method along a path on DATA.")
    ] = None,
    samples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The fit's table of sample annotations, for --path.")
    ] = None,
    fdr: Annotated[float, typer.Option(help="Give the path's power at this true FDR.")] = 0.05,
) -> None:
    """Score a saved result against a known network."""
    with handle_errors():
        network, truth = parcornet.load(directory), parcornet.read_edges(true_edges)
        if isinstance(network, parcornet.Replication):
            raise InputError(f"{directory} holds a replication, and not a network from fit.")
        if isinstance(network, parcornet.Comparison):
            raise InputError(f"{directory} holds a comparison, and only one network can be scored.")
        true_hubs = hubs.split(",") if hubs else None
        for name, value in parcornet.evaluate(network, truth, true_hubs).items():
            print_message(f"{name:<16}{value:>10}" if isinstance(value, int) else f"{name:<16}{value:>10.4f}")
        if path:
            with show_progress():
                curve = parcornet.evaluate_path(_fit_path(network, path, samples), truth, true_hubs)
            columns = curve.columns.intersection(["alpha", "detected", "correct", "fdr", "recall", "mean_hub_rank"])
            print_message(f"\n{curve[columns].to_string(index=False, float_format='{:.3f}'.format)}")
            print_message(f"\nPower at an FDR of {fdr:g}: {parcornet.power_at_fdr(curve, fdr):.3f}")


def _fit_path(network: "parcornet.Network", data_file: str, samples_file: Path | None) -> "parcornet.Path":
    """Fit a path with the recorded settings of ``network``, on ``data_file`` as the recorded fit read it."""
    from parcornet.estimators.methods import METHODS

    run = network.run
    if input_name := next(_iter_unrepeatable_inputs(run), None):
        raise InputError(f"--path cannot repeat {input_name}. Use evaluate_path in Python.")
    details = {step["name"]: step["details"] for step in run["steps"]}
    time_column = details.get("time", {}).get("column")
    data = parcornet.read_dataset(
        data_file,
        variables=run["data"].get("variables_in", "columns"),
        include=network.names,
        keep=time_column or (),
        samples=samples_file,
        **run["data"].get("read_with", {}),
    )
    model = METHODS[run["method"]](**run["settings"])
    model.transformation = details.get("transform", {}).get("transformation")
    return model.path(data, time=time_column)


def _iter_unrepeatable_inputs(run: "Run") -> Iterator[str]:
    """Yield each input of the fit that its record is not sufficient to repeat."""
    for step in run["steps"]:
        name, details = step["name"], step["details"]
        if name in _UNREPEATABLE_STEPS:
            yield _UNREPEATABLE_STEPS[name]
        elif name == "subjects" and details.get("source") == "declared":
            yield "--subjects"
        elif name == "time" and details["column"] is None:
            yield "a time that was not given as a column name"
    if run["settings"]["prior"]:
        yield "a prior"
    if run["data"].get("covariance"):
        yield "--covariance"
    if sum(step["name"] == "transform" for step in run["steps"]) > 1:
        yield "two transforms"
