"""parcornet fit --by: one network for each group of samples, and their index."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parcornet.cli.console import print_message
from parcornet.compute.arrays import Array
from parcornet.core.dataset import Dataset
from parcornet.core.record import Source
from parcornet.differential.groups import MAX_GROUP_COUNT, MIN_GROUP_SIZE, format_label
from parcornet.errors import InputError, format_count
from parcornet.io.conditions import append_where_step
from parcornet.io.writers import directories, saved, tables
from parcornet.report.render import write_page
from parcornet.results.network import Network, save_network

INDEX_FILES = ("groups.csv", "index.html", "index.json")
_MAX_DIRECTORY_NAME_LENGTH, _MAX_HUBS = 40, 8


def fit_groups(
    data: Dataset, column: str, fit: Callable[[Dataset], Network], output_directory: Path, *, report: bool
) -> None:
    """Save each group's network in a subdirectory. A group that cannot be fitted does not stop the others."""
    labels = data.samples[column]
    codes, levels = pd.factorize(labels.mask(labels.astype(str) == ""), sort=True)
    names = list(map(format_label, levels))
    if not 0 < len(names) <= MAX_GROUP_COUNT:
        raise InputError(
            f"--by takes 1 to {MAX_GROUP_COUNT} groups, but {column!r} has {format_count(len(names), 'value')}."
        )
    subdirectories = _choose_directory_names(names)
    for subdirectory in subdirectories:
        directories.check_destination(output_directory / subdirectory, saved.FILES)
    if unlabelled_count := int((codes < 0).sum()):
        print_message(f"Note: Left out {format_count(unlabelled_count, 'sample')} with no {column}.")

    rows: list[dict[str, Any]] = []
    for code, (name, subdirectory) in enumerate(zip(names, subdirectories, strict=True)):
        indices = np.flatnonzero(codes == code)
        rows.append({"group": name, "n_samples": len(indices)})
        print_message(f"\n{column} = {name}: {format_count(len(indices), 'sample')}")
        try:
            network = fit(_select_group(data, indices, column, name))
        except InputError as error:
            rows[-1]["error"] = str(error)
            print_message(f"Not fitted. {error}")
            continue
        save_network(network, output_directory / subdirectory, report=report)
        rows[-1] |= {"directory": subdirectory, **_summarize_network(network)}
    index = pd.DataFrame(rows, columns=["group", "n_samples", "n_edges", "n_modules", "hubs", "directory", "error"])
    if index["directory"].isna().all():
        raise InputError(f"No group of {column!r} could be fitted. {index['error'][index['n_samples'].idxmax()]}")
    _write_index(index.convert_dtypes(), output_directory, column, data.source.get("source"), report)


def _choose_directory_names(names: list[str]) -> list[str]:
    """Return names that are valid and distinct on every file system. They are numbered only if they must be."""
    slugs = [re.sub(r"[^\w+-]+", "_", name)[:_MAX_DIRECTORY_NAME_LENGTH] for name in names]
    is_distinct = len({slug.casefold() for slug in slugs}) == len(slugs)
    if is_distinct and not any(re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", slug, re.IGNORECASE) for slug in slugs):
        return slugs
    return [f"{number}-{slug}" for number, slug in enumerate(slugs, 1)]


def _select_group(data: Dataset, indices: Array, column: str, name: str) -> Dataset:
    """Return the Dataset that ``--where`` would give."""
    if len(indices) < MIN_GROUP_SIZE:
        raise InputError(f"A group needs at least {MIN_GROUP_SIZE} samples.")
    condition, read_with = f"{column}={name}", data.source.get("read_with", {})
    source: Source = {**data.source, "read_with": {**read_with, "where": [*read_with.get("where", ()), condition]}}
    return append_where_step(replace(data.select_samples(indices), source=source), [condition], len(data.samples))


def _summarize_network(network: Network) -> dict[str, Any]:
    hubs = network.labels[network.names.get_indexer(network.standing_out()["name"])]
    hub_text = ", ".join(hubs[:_MAX_HUBS]) + f" and {len(hubs) - _MAX_HUBS:,} more" * (len(hubs) > _MAX_HUBS)
    return {"n_edges": len(network.edges), "n_modules": network.nodes["module"].max(), "hubs": hub_text}


def _write_index(index: pd.DataFrame, directory: Path, column: str, source: str | None, report: bool) -> None:
    """The page omits the groups that were not fitted, since their names and errors may be those of samples."""
    fitted = index[index["directory"].notna()]
    context = {"groups": fitted, "unfitted_count": len(index) - len(fitted), "column": column, "source": source}
    writers: dict[str, directories.Writer] = {"groups.csv": partial(tables.write_csv, index)}
    if report:
        writers["index.html"] = partial(write_page, "index/page.html", data={}, **context)
    file_names = directories.write_files(directory, writers, INDEX_FILES[-1], {"kind": "index", "by": column})
    print_message(f"\nWrote {format_count(len(fitted), 'network')}, with {', '.join(file_names)}, in {directory}")
