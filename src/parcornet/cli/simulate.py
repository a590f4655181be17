"""parcornet simulate"""

from pathlib import Path
from typing import Annotated, Any

import typer

import parcornet
from parcornet.cli.console import handle_errors, print_message
from parcornet.errors import InputError, format_count


def simulate(
    out: Annotated[
        Path, typer.Option("-o", "--out", metavar="DIR", help="Gets data.csv and true-edges.csv.", show_default=False)
    ],
    network: Annotated[str, typer.Option(help="hub, power-law, uniform, ar2, or a file of edges.")] = "hub",
    degrees: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Wire at random to these degrees, one on each line.")
    ] = None,
    p: Annotated[int | None, typer.Option("-p", help="Variables (500).")] = None,
    n: Annotated[int, typer.Option("-n", help="Samples.")] = 250,
    seed: int = 0,
    min_eigenvalue: Annotated[float, typer.Option(help="How far from singular the network must be.")] = 0.06,
) -> None:
    """Draw samples from a known network."""
    with handle_errors():
        from parcornet.io.readers.metadata import read_names

        topology: Any = parcornet.read_edges(network) if Path(network).is_file() else network
        if degrees:
            lines = read_names(degrees)
            if invalid_lines := [line for line in lines if not line.isdecimal()]:
                raise InputError(f"{degrees}: {invalid_lines[0]!r} is not a whole number.")
            topology = [int(line) for line in lines]
        simulation = parcornet.simulate(topology, p, n, seed=seed, min_eigenvalue=min_eigenvalue)
        simulation.save(out)
        size = f"{format_count(n, 'sample')} by {format_count(simulation.data.shape[1], 'variable')}"
        print_message(
            f"Wrote data.csv ({size}) and true-edges.csv ({format_count(len(simulation.edges), 'edge')}) in {out}"
        )
