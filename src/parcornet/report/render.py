"""Rendering of a template and its data to one self-contained HTML file."""

import base64
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from parcornet.errors import format_count
from parcornet.io.writers.tables import as_arrow


def write_page(template: str, path: Path, data: dict[str, Any], **context: Any) -> None:
    """Render ``template``, a child of assets/base.html, with ``context``. Its scripts get ``data`` as JSON."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_asset), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template(template).render(
        data=data, read_asset=_read_asset, format_count=format_count, licences=_read_licences(), **context
    )
    path.write_text(page, "utf-8", errors="replace")


def encode_table(table: pd.DataFrame) -> dict[str, Any]:
    """Return the columns of ``table`` for ``decodeTable`` in common.js.

    Floats are encoded as base64 bytes. That is half the size of decimal text and exact, so that a filter on the page
    selects the same rows as on the saved table.
    """
    return {
        str(name): base64.b64encode(column.to_numpy("<f8", na_value=np.nan).tobytes()).decode()
        if column.dtype.kind == "f"
        else as_arrow(column).to_pylist()
        for name, column in table.items()
    }


def _read_asset(name: str) -> str:
    return (files("parcornet.report") / "assets" / name).read_text("utf-8")


def _read_licences() -> dict[str, list[str]]:
    """Return the bundled libraries by licence text. The licences require each copy to include that text."""
    _, *parts = re.split(r"^== (.+)$", _read_asset("vendor/LICENSES.txt"), flags=re.MULTILINE)
    libraries: dict[str, list[str]] = {}
    for library, text in zip(parts[::2], parts[1::2], strict=True):
        libraries.setdefault(" ".join(text.split()), []).append(library)
    return libraries
