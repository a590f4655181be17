"""The options for variable annotations and gene sets."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import parcornet
from parcornet.cli.arguments import ANNOTATION, COMMON, create_option

if TYPE_CHECKING:
    import pandas as pd

    from parcornet.analysis.gene_sets import GeneSetCollection
    from parcornet.core.dataset import Dataset
    from parcornet.estimators.base import NetworkEstimator
    from parcornet.results.comparison import Comparison
    from parcornet.results.network import Network

Result = TypeVar("Result", "Network", "Comparison")


@dataclass
class AnnotationOptions:
    annotations: Annotated[Path | None, create_option(COMMON, "A table of variable annotations.", metavar="FILE")] = (
        None
    )
    label: Annotated[str | None, create_option(ANNOTATION, "Call nodes by this annotation.", metavar="COLUMN")] = None
    colour: Annotated[
        str | None,
        create_option(ANNOTATION, "Colour nodes by this annotation.", "--colour", "--color", metavar="COLUMN"),
    ] = None
    collapse: Annotated[
        str | None, create_option(ANNOTATION, "Keep one probe for each value of this.", metavar="COLUMN")
    ] = None
    gene_sets: Annotated[
        Path | None, create_option(COMMON, "Test the findings against these sets.", metavar="FILE.gmt")
    ] = None

    @cached_property
    def _collection(self) -> "GeneSetCollection | None":
        from parcornet.analysis.gene_sets import load_gene_sets

        return load_gene_sets(self.gene_sets) if self.gene_sets else None

    @cached_property
    def _annotation_table(self) -> "pd.DataFrame | None":
        return parcornet.read_annotations(self.annotations) if self.annotations else None

    def annotate_dataset(self, table: "Dataset") -> "Dataset":
        """Join --annotations, and validate the options that ``annotate_result`` applies only after the fit."""
        from parcornet.analysis.gene_sets import match_gene_column
        from parcornet.core.result_schema import RESERVED_NODE_COLUMNS, rename_reserved_columns
        from parcornet.core.variable_annotations import merge_annotations, require_column

        if self._annotation_table is not None:
            table = replace(table, variables=merge_annotations(table.variables, self._annotation_table))
        annotations = rename_reserved_columns(table.variables)
        for flag, column in (("--label", self.label), ("--colour", self.colour)):
            if column not in (None, *RESERVED_NODE_COLUMNS, "collapsed_from"):
                require_column(annotations, column, flag)
        if self._collection:
            match_gene_column(annotations.assign(name=annotations.index), self._collection)
        return table

    def collapse_probes(self, table: "Dataset", model: "NetworkEstimator") -> "Dataset":
        from parcornet.preprocessing import collapse, pipeline

        if not self.collapse:
            return table
        table = pipeline.preprocess(table, model._build_config(), pipeline.CLEANING_STEPS)
        return collapse.collapse_variables(table, self.collapse)

    def annotate_result(self, result: Result) -> Result:
        """Apply --label, --colour and --gene-sets."""
        result = result.annotate(label=self.label, colour=self.colour)
        if self._annotation_table is not None:  # These are not from the data file, so the page may show them.
            for run in (result.run, *(network.run for network in getattr(result, "networks", {}).values())):
                record = run["data"]
                record["annotations"] = [name for name in record["annotations"] if name not in self._annotation_table]
        return result.enrich(self._collection) if self._collection else result
