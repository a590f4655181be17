"""Classification of cells as numbers, missing values, censored values or other text."""

import math
import re

import pyarrow as pa
import pyarrow.compute as pc

from parcornet.compute.arrays import Array
from parcornet.errors import InputError
from parcornet.io.layout.patterns import match_names

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "missing", "filtered",
           ".", "-", "--", "---", "?", "\u2013", "\u2014")  # fmt: skip
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_WITH_COMMA = re.compile(r"[-+\u2212]?[\d. \u00a0\u202f]*,\d+([eE][-+]?\d+)?")
_COMMA_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_WITH_POINT = re.compile(r"[-+\u2212]?[\d,]*\.\d+([eE][-+]?\d+)?")
_LIMIT = r"(l?lo[dq]|m?dl|rl|lor|(the )?(detection|quantification|quantitation) limit|limit of \w+|detection|range)"
_NOT_DETECTED = r"n\.?d\.?|not detected|non-?detect|undetected|undetermined|no c[tq]"
_CENSORED = (
    "(<=?|\u2264) ?"
    rf"([-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?|{_LIMIT})( ?\(.*\))?|below {_LIMIT}|b\.?d\.?l\.?|b(lq|ql|lo[dq])|"
    rf"oor ?<|{_NOT_DETECTED}"
)
_CENSORED_REGEX = re.compile(_CENSORED, re.IGNORECASE)
_GROUP_SEPARATOR = "[ \u00a0\u202f'\u2019]"
_GROUPED = rf"[1-9]\d{{0,2}}({_GROUP_SEPARATOR}\d{{3}})+([.,]\d+)?"
_NUMBER_IN_ANY_LOCALE = re.compile(
    rf"\s*[-+\u2212]?(\d[\d.,]*|{_GROUPED}|[.,]\d+)([eE][-+]?\d+)?\s*|\(\d[\d.,]*\)|\d[\d.,]*-"
)


def is_numeric_text(cell: str) -> bool:
    return _NUMBER_IN_ANY_LOCALE.fullmatch(cell) is not None


def is_censored(cell: str) -> bool:
    """Return whether the cell marks a value beyond a detection limit, such as ``<LOD`` or ``ND``."""
    return _CENSORED_REGEX.fullmatch(cell) is not None


def match_censored(cells: list[str]) -> Array:
    return match_names(cells, _CENSORED)


def match_not_detected(cells: list[str]) -> Array:
    """Return the mask of the cells that mark a censored value without its side, such as ``ND``."""
    return match_names(cells, _NOT_DETECTED)


def format_cells(values: Array, decimal: str = ".") -> list[str]:
    """Return the text that ``parse_cells`` would read as ``values``."""
    return [
        "" if math.isnan(value) else repr(value).removesuffix(".0").replace(".", decimal) for value in values.tolist()
    ]


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def find_decimal(cells: list[str], separator: str) -> str:
    """Return the decimal mark. Numbers such as 1,234 are ambiguous, unless ``separator`` is a semicolon."""
    commas = [cell for cell in cells if "," in cell and _WITH_COMMA.fullmatch(cell)]
    if not commas or len(commas) <= sum(_WITH_POINT.fullmatch(cell) is not None for cell in cells):
        return "."
    if separator != ";" and all(map(_COMMA_THOUSANDS.fullmatch, commas)):
        raise InputError(
            f"In {commas[0]!r} the comma could mark decimals or thousands. Say which mark is the decimal one: "
            "--decimal , or --decimal . (decimal= in Python)."
        )
    return ","


def parse_cells(cells: list[str], decimal: str) -> tuple[Array, Array]:
    """Return the cells' values, with NaN for non-numbers, and the mask of the non-missing non-numbers."""
    text = pc.replace_substring(pc.utf8_lower(pa.array(cells, pa.large_string())), "\u2212", "-")
    if pc.any(has_spaces := pc.match_substring_regex(text, f"^[-+]?{_GROUPED}$")).as_py():
        text = pc.if_else(has_spaces, pc.replace_substring_regex(text, _GROUP_SEPARATOR, ""), text)
    if pc.any(pc.or_(pc.ends_with(text, ")"), pc.ends_with(text, "-"))).as_py():  # Accounting notation for negatives.
        text = pc.replace_substring_regex(text, r"^\((\d[\d.,]*)\)$|^(\d[\d.,]*)-$", r"-\1\2")
    is_missing_cell = pc.is_in(text, pa.array(MISSING, pa.large_string()))
    # A thousands separator is accepted only where it cannot be a decimal mark: 1,234.5 or 1,234,567.
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    tail = rf"({group}\d{{3}})*({mark}\d+)?" if decimal == "." else rf"(({group}\d{{3}})+({mark}\d+)?|{mark}\d+)"
    is_grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d{{0,2}}{group}\d{{3}}{tail}$")
    text = pc.if_else(is_grouped, pc.replace_substring(text, group[-1], ""), text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    is_number = pc.match_substring_regex(text, _NUMBER)
    values = pc.if_else(is_number, text, None).cast(pa.float64())
    return values.to_numpy(zero_copy_only=False), ~pc.or_(is_number, is_missing_cell).to_numpy(zero_copy_only=False)
