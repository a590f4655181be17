"""Argument parsing and printing. Commands import the library lazily, so that --help is fast."""

import os
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from parcornet import __version__
from parcornet.cli import compare, covariance, evaluate, fit, inspect, interpreter, replicate, report, simulate


class _Command(TyperCommand):
    """Recent versions of Typer show flags as ``--help <bool>``, and required arguments as ``{DATA}``."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}").upper() for piece in super().collect_usage_pieces(ctx)]


class _Group(TyperGroup, _Command):
    pass


app = typer.Typer(
    cls=_Group,
    help="Find the sparse network of partial correlations in a table, and its hubs.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    inspect.inspect,
    fit.fit,
    compare.compare,
    replicate.replicate,
    covariance.covariance,
    report.report,
    simulate.simulate,
    evaluate.evaluate,
):
    app.command(cls=_Command, no_args_is_help=True)(command)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"parcornet {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Arrow's own allocator reserves a gigabyte of address space, which counts against a job's `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    interpreter.pause_collection()
    app(prog_name="parcornet")
