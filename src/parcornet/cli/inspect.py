"""parcornet inspect"""

from typing import TYPE_CHECKING

from parcornet.cli.arguments import with_option_groups
from parcornet.cli.console import handle_errors, print_message
from parcornet.cli.input_options import DataFile, InputOptions
from parcornet.errors import format_names

if TYPE_CHECKING:
    from parcornet.core.dataset import Dataset
    from parcornet.core.record import Step

_CORNER_SIZE, _MAX_CELL_WIDTH, _MAX_LISTED_NAMES = 5, 18, 12
# By the step's ``action``, or else its name.
_OVERRIDES = {
    "annotations": "a column of text cannot be fitted, but --covariates, --where and --label can use it",
    "non-data": "--restore NAMES reads them as data",
    "decoys": "--restore NAMES fits them",
    "controls": "--restore NAMES fits them",
    "measure": "--measure NAME takes another measure, and --measure all every column",
    "section": "--table N reads another table",
    "coded-answers": "--exclude NAMES leaves these columns uncoded",
    "repeated-names": "--repeated mean averages them, and --repeated error stops",
    "feature-type": "--layer TYPE takes another type",
    "counts": "--layer X takes X",
    "one-rank": "--include NAMES fits others",
}


@with_option_groups
def inspect(data: DataFile, input_options: InputOptions) -> None:
    """Show how DATA is read, what is set aside, and the option that changes each decision. Nothing is fitted."""
    with handle_errors():
        table, _ = input_options.read_input(data, [], prefers_counts=True)
        other_axis = "columns" if table.source["variables_in"] == "rows" else "rows"
        lines = [f"  To change: --variables {other_axis} transposes, and --exclude NAMES leaves some out.", ""]
        lines += [*_format_corner(table), ""]
        for noun, annotations in (("samples", table.samples), ("variables", table.variables)):
            if len(annotations.columns):
                lines.append(f"Annotations of the {noun}: {format_names(annotations.columns, _MAX_LISTED_NAMES)}")
        lines += [line for step in table.steps for line in _format_step(step)] or ["Nothing was set aside."]
        print_message("\n".join(lines))


def _format_corner(table: "Dataset") -> list[str]:
    from parcornet.core.matrices import to_dense

    def truncate_name(name: object) -> str:
        text, half = str(name), _MAX_CELL_WIDTH // 2 - 1
        return text if len(text) <= _MAX_CELL_WIDTH else f"{text[:half]}..{text[-half:]}"

    values = to_dense(table.values[:_CORNER_SIZE, :_CORNER_SIZE])
    rows = [["", *map(truncate_name, table.names[:_CORNER_SIZE])]]
    for name, row in zip(table.samples.index, values, strict=False):
        rows.append([truncate_name(name), *(f"{value:.6g}".replace("nan", "NA") for value in row)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows]


def _format_step(step: "Step") -> list[str]:
    details = step["details"]
    override = _OVERRIDES.get(details.get("action", step["name"]))
    if alternatives := details.get("alternatives"):
        override = f"{override}. The others are {format_names(alternatives, _MAX_LISTED_NAMES)}"
    return [step["text"], *([f"  To change: {override}."] if override else [])]
