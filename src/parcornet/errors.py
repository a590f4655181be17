"""Exception types, argument checks and formatting helpers for error messages."""

import importlib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """The data or the settings are invalid. The message names the cause and its location."""


class TooLargeError(InputError):
    """The job exceeds a documented limit, or would not fit in memory."""


class DataWarning(UserWarning):
    """A property of the data or the result that needs attention. It is also in the network's notes."""


class ResultWarning(UserWarning):
    """A result may be wrong: its fit did not converge, or its files were modified. The command prints these at once."""


class ModifiedFileWarning(DataWarning, ResultWarning):
    """A file of a saved result does not match its recorded checksum."""


def format_names(names: Iterable[object], limit: int = 5) -> str:
    """Return the first ``limit`` of ``names``, quoted and comma-separated, and the number omitted."""
    all_names = list(names)
    shown = ", ".join(repr(str(name)) for name in all_names[:limit])
    return shown if len(all_names) <= limit else f"{shown} and {len(all_names) - limit:,} more"


def format_count(number: int, noun: str) -> str:
    """Return ``number`` with ``noun``, pluralised: ``format_count(2, "edge")`` is "2 edges"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if not any(value is choice or (isinstance(value, str) and value == choice) for choice in choices):
        allowed = ", ".join(repr(choice) for choice in choices if choice is not None)
        raise InputError(f"{name} must be one of {allowed}, not {value!r}.")


def check_number(
    name: str,
    value: object,
    low: float,
    high: float = math.inf,
    *,
    integer: bool = False,
    exclude_low: bool = False,
    include_high: bool = False,
) -> None:
    """Raise InputError unless ``low <= value < high``. ``exclude_low`` and ``include_high`` change the ends."""
    has_valid_type = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    is_at_high = include_high and has_valid_type and value == high
    if not (has_valid_type and (low < value if exclude_low else low <= value) and (value < high or is_at_high)):  # type: ignore[operator]
        bounds = f"{'above' if exclude_low else 'of at least'} {low:g}"
        bounds += f" and {'at most' if include_high else 'under'} {high:g}" if high < math.inf else ""
        raise InputError(f"{name} must be a {'whole ' if integer else ''}number {bounds}, not {value!r}.")


def import_optional(module: str, name: str, purpose: str, package: str | None = None) -> Any:
    """Import ``module``, or raise InputError that names the extra ``name`` and the ``package`` to install."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"{purpose} needs the extra parcornet[{name}]. Install what it holds with: "
            f"pip install {package or module.replace('_', '-')}"
        ) from None
