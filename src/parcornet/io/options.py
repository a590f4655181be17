"""The options for reading a file, and the log of the readers' decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from parcornet.core.record import Step
from parcornet.errors import InputError, check_choice, check_number, format_names


@dataclass(frozen=True)
class ReadOptions:
    """See ``read_table`` for the fields that it shares."""

    variables: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    layer: str | None = None
    long: Sequence[str] | None = None
    repeated: str = "most-variable"
    table: int | None = None
    measure: str | None = None
    restore: Sequence[str] = ()
    selected_names: Sequence[str] | None = None
    """The names in ``include``."""
    excluded_names: Sequence[str] = ()
    requested_annotations: Sequence[str] = ()
    """Columns that another option names. Treating them as annotations needs no note."""
    steps: list[Step] = field(default_factory=list)
    """The output of ``add_note``."""

    def __post_init__(self) -> None:
        check_choice("variables", self.variables, (None, "columns", "rows"))
        check_choice("repeated", self.repeated, ("most-variable", "mean", "error"))
        check_choice("decimal", self.decimal, (None, ".", ","))
        if self.table is not None:
            check_number("table", self.table, 1, integer=True)
        if self.long is not None and (len(self.long) != 3 or len(set(self.long)) != 3):
            raise InputError(f"long takes three columns (sample, variable and value), not {format_names(self.long)}.")

    @property
    def protected_names(self) -> list[str]:
        """The rows and columns that are data, whatever the readers would infer."""
        return [*self.restore, *(self.selected_names or ())]

    def add_note(self, action: str, text: str, **details: Any) -> None:
        """Record a step named "read". ``action`` says which kind, and ``details`` hold the values in ``text``."""
        self.steps.append(Step(name="read", text=text, caution=True, details={"action": action, **details}))

    def get_changed_options(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, as arguments of ``read_table``."""
        names = ("header", "decimal", "encoding", "sheet", "layer", "long", "repeated", "table", "measure", "restore")
        return {name: getattr(self, name) for name in names if getattr(self, name) != getattr(ReadOptions, name)}

    def select_sheet(self, names: list[str], table_names: list[str], noun: str) -> str:
        """Return the sheet or object among ``names`` to read. The default is the only one in ``table_names``."""
        if self.sheet is None:
            if len(table_names) > 1:
                raise InputError(
                    f"Several {noun}s hold a table: {format_names(table_names, 10)}. "
                    "Choose one with --sheet (sheet= in Python)."
                )
            return (table_names or names)[0]
        if self.sheet in names:
            return str(self.sheet)
        if not str(self.sheet).isdigit() or not 1 <= int(self.sheet) <= len(names):
            raise InputError(
                f"There is no {noun} {self.sheet!r}. The {noun}s, counted from 1, are {format_names(names, 10)}."
            )
        return names[int(self.sheet) - 1]
