"""The layout and the edge colours that a network's record holds, for its page and its plots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from parcornet.errors import InputError
from parcornet.report.colours import NEGATIVE, POSITIVE
from parcornet.report.positions import resolve_layout

if TYPE_CHECKING:
    from parcornet.results.network import Network


def build_style(names: pd.Index, layout: Any, edge_colours: Any, seed: int = 0) -> dict[str, Any]:
    """Validate the arguments that are not None, and return them in the form of ``run["style"]``."""
    style: dict[str, Any] = {}
    if layout is not None:
        layout = resolve_layout(layout, names, seed)
        style["layout"] = layout if isinstance(layout, str) else {name: [z.real, z.imag] for name, z in layout.items()}
    if edge_colours is not None:
        from matplotlib.colors import to_hex  # Slow to import, and a page does not otherwise need it.

        try:
            positive, negative = map(to_hex, [edge_colours] if isinstance(edge_colours, str) else edge_colours)
        except (TypeError, ValueError):
            raise InputError(
                f"edge_colours must be two colours, for positive and for negative edges, not {edge_colours!r}."
            ) from None
        style["edge_colours"] = [positive, negative]
    return style


def get_edge_colours(network: Network) -> list[str]:
    """Return the colours of positive and of negative edges."""
    return network.run.get("style", {}).get("edge_colours", [POSITIVE, NEGATIVE])


def get_layout(network: Network) -> str | pd.Series | None:
    layout = network.run.get("style", {}).get("layout")
    return None if layout is None else resolve_layout(layout, network.names)
