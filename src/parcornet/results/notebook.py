"""The display of a result in a notebook."""

import html

import pandas as pd


def format_html_preview(title: str, notes: list[str], edges: pd.DataFrame) -> str:
    paragraphs = "".join(f"<p>{html.escape(line)}</p>" for line in [title, *notes])
    return paragraphs + edges.head(5).to_html(index=False, float_format="{:.3g}".format)
