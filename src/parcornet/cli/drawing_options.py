"""The options for how the page draws the network."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import parcornet
from parcornet.cli.arguments import ANNOTATION, create_option

if TYPE_CHECKING:
    import pandas as pd

    from parcornet.results.network import Network


@dataclass
class DrawingOptions:
    layout: Annotated[
        str | None, create_option(ANNOTATION, "force, circle, modules, or a file of name,x,y.", metavar="LAYOUT")
    ] = None
    edge_colours: Annotated[
        str | None,
        create_option(ANNOTATION, "For positive,negative edges.", "--edge-colours", "--edge-colors", metavar="COLOURS"),
    ] = None

    @cached_property
    def _style(self) -> dict[str, Any]:
        is_file = self.layout is not None and Path(self.layout).is_file()
        return {
            "layout": parcornet.read_annotations(str(self.layout)) if is_file else self.layout,
            "edge_colours": None if self.edge_colours is None else self.edge_colours.split(","),
        }

    def check_style(self, names: "pd.Index") -> None:
        """Validate the options before the fit."""
        from parcornet.report.style import build_style

        build_style(names, **self._style)

    def apply_style(self, network: "Network") -> "Network":
        return network.with_style(**self._style)
