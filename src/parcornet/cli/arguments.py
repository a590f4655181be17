"""Argument types and helpers that the commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

COMMON = "Options"  # Typer's default panel, which it shows first.
PANELS = _, PENALTY, READING, PREPROCESSING, ANNOTATION, PRIOR, MODEL, RUNNING = (
    COMMON,
    "More: the size of the network",
    "More: reading the file",
    "More: preparing the data",
    "More: names and modules",
    "More: prior knowledge",
    "More: the estimator",
    "More: running",
)

ResultDirectory = Annotated[
    Path, typer.Argument(metavar="DIR", help="A directory that parcornet wrote.", show_default=False)
]
OutputDirectory = Annotated[
    Path, typer.Option("-o", "--out", metavar="DIR", help="The directory for the results.", show_default=False)
]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Expand each dataclass parameter of ``command`` into its fields, so that commands can share option groups."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: entry.annotation for name, entry in declared.items() if is_dataclass(entry.annotation)
    }

    @functools.wraps(command)
    def run_command(**values: Any) -> None:
        for name, group in groups.items():
            values[f"{name} group"] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**{name.removesuffix(" group"): value for name, value in values.items()})

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, entry in declared.items()
        for parameter in (inspect.signature(groups[name]).parameters.values() if name in groups else [entry])
    ]
    parameters.sort(key=lambda entry: PANELS.index(entry.annotation.__metadata__[0].rich_help_panel or COMMON))
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def create_option(panel: str, help_text: str, *flags: str, metavar: str = " ") -> Any:
    """Return a Typer option in the help panel ``panel``. ``metavar`` names its value, and a flag has none."""
    return typer.Option(
        *flags, help=help_text, rich_help_panel=panel, metavar=metavar, show_default=False, case_sensitive=False
    )


def drop_unset_options(**options: Any) -> dict[str, Any]:
    """Return the options that are not None, so that defaults are defined only in the library."""
    return {name: value for name, value in options.items() if value is not None}


def parse_names(items: list[str] | None) -> list[str]:
    """Return the names in ``items``, each of which is a file of names or a comma-separated list."""
    from parcornet.io.readers.metadata import read_names

    lists = (read_names(item) if len(item) < 250 and Path(item).is_file() else item.split(",") for item in items or ())
    return [name.strip() for entry in lists for name in entry if name.strip()]
