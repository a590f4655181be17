"""parcornet covariance"""

from pathlib import Path
from typing import Annotated

import typer

import parcornet
from parcornet.cli.arguments import ResultDirectory
from parcornet.cli.console import handle_errors, print_message
from parcornet.errors import InputError


def covariance(
    directory: ResultDirectory,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The CSV file, which must not exist.")],
    distances: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="Write the squared Mahalanobis distances of these samples instead."),
    ] = None,
) -> None:
    """Write the covariance matrix of a result of --method glasso."""
    with handle_errors():
        import pandas as pd

        from parcornet.io.writers.tables import write_csv

        if out.exists():
            raise InputError(f"{out} exists. Give -o the path of a new file.")
        if not isinstance(network := parcornet.load(directory), parcornet.Network):
            raise InputError(f"{directory} holds no single network. Write one with parcornet fit --method glasso.")
        if distances is None:
            table = network.compute_covariance().reset_index(allow_duplicates=True)
        else:
            data = parcornet.read_dataset(distances)
            table = pd.DataFrame({"sample": data.samples.index, "mahalanobis": network.compute_mahalanobis(data)})
        write_csv(table, out)
        print_message(f"Wrote {out}")
