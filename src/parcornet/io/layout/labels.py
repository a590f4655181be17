"""Classification of a table's headings and names, as those of samples, of variables or of identifiers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.io.layout import patterns

END_NAME_COUNT = 10  # Counters and annotations are sought among this many names at each end.
_SUFFIX = r"s?[ _.-]?(ids?|names?|symbols?|no|number|code|barcode)?"
_SAMPLE_TERMS = (
    "sample|patient|subject|participant|respondent|individual|donor|mouse|animal|cell|barcode|specimen|case|"
    "iid|(response|record)(?=[ _]?id)|observation|obs|date|time|timestamp"
)
_VARIABLE_TERMS = (
    "gene|probe|probe[ _]?set|id_ref|symbol|feature|transcript|protein|peptide|metabolite|compound|mirna|otu|asv|taxon|"
    "taxa|taxonomy|lineage|clade|gene[ _]family|pathway|analyte|(pg.)?protein[ .]?(group|accession)|"
    "m/?z|cpg|locus|variable|ensembl|ensembl[ _]gene|entrez|entrez[ _]gene|hugo|hgnc|uniprot|refseq|tracking"
)
_SAMPLE_HEADING = re.compile(rf"({_SAMPLE_TERMS}){_SUFFIX}", re.IGNORECASE)
_VARIABLE_HEADING = re.compile(rf"({_VARIABLE_TERMS}){_SUFFIX}", re.IGNORECASE)
# "MouseID" and "visit_id" are identifiers; the genes BID and ID1 are not.
_GENERIC_ID_HEADING = re.compile(r"(?i:|index|name|row|rownames|no\.?|unnamed: 0|(.*[ _.-])?id)|.*[a-z]I[Dd]")
_LONG_VARIABLES = re.compile(rf"(assay|ticker|item|question|parameter|marker|species|molecule){_SUFFIX}", re.IGNORECASE)

_SAMPLE_NAME = re.compile(
    r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}|"
    r"GSM\d+.*|[SED]R[RXS]\d+.*|TCGA[-.].+|GTEX[-.].+|.*[ACGT]{14,}([-_.]\d+)?|"
    r"(?i:(sample|patient|subject|participant|donor|mouse|cell)[ _.-]?\d+.*)"
)
_VARIABLE_NAME = re.compile(
    r"ENS[A-Z]*[GTP]\d{6,}.*|.+_at|ILMN_\d+|[NX][MRP]_\d+.*|cg\d{8}|A_\d+_P\d+|FBgn\d+|WBGene\d+|AT[1-5]G\d{5}.*|"
    r"[dk]__[A-Z].*|"
    r"[a-z]{3}-(miR|let)-.+|Y[A-P][LR]\d{3}[WC].*|"
    r"(?i:(gene|probe|feature|protein|compound|metabolite|otu|asv)[ _.-]?\d+)"
)
_SEQUENCE_VARIANT = re.compile(r"[ACGT]{50,}")  # DADA2 names its variables so. A cell's barcode is shorter.
# Large gene families and well-known genes. Any list of gene symbols contains several.
_GENE_SYMBOL = (
    r"(RP[LS]|ZNF|ZFP|TMEM|CXCL|CCL|KRT|MMP|CDK|LINC|S100A)\d+[A-Z]?\d?|(SLC|COL)\d+A\d+|C\d+ORF\d+|HLA-[A-Z]+\d?|"
    r"ACTB|GAPDH|TP53|EGFR|MYC|BRCA[12]|ESR1|ERBB2|PTEN|KRAS|TNF|IL6|VEGFA|STAT[1-6]|A2M|A1BG"
)


def is_identifier_heading(heading: str) -> bool:
    """Return whether a column with this heading identifies the rows."""
    return bool(classify_heading(heading) or _GENERIC_ID_HEADING.fullmatch(heading))


def is_ambiguous_heading(heading: str) -> bool:
    """Return whether an identifier heading may also name a measurement, as "protein" does in a table of foods."""
    return bool(re.fullmatch(r"(protein|peptide|metabolite|compound|gene|feature|time|case|cell)s?", heading, re.I))


def is_long_variable_heading(heading: str) -> bool:
    """Return whether, in long form, a column with this heading holds the variables' names."""
    return classify_heading(heading) > 0 or bool(_LONG_VARIABLES.fullmatch(heading))


def is_integer_array(values: Array) -> bool:
    return all(np.isfinite(part).all() and (part % 1 == 0).all() for part in (values[:100], values))


def has_same_names(rows: pd.Index, columns: pd.Index) -> bool:
    """Return whether both axes have the same names, as in a correlation matrix. Sequential numbers do not count.

    A triangular matrix may lack one row or column, and R rewrites the punctuation in column names.
    """
    if abs(len(rows) - len(columns)) > 1 or min(len(rows), len(columns)) < 3:
        return False
    column_keys, row_keys = ({re.sub(r"^X(?=\d)|[\W_]", "", str(name)) for name in axis} for axis in (columns, rows))
    is_numbered = column_keys <= {str(k) for k in range(len(columns) + 1)}
    return not is_numbered and len(column_keys & row_keys) >= max(len(rows), len(columns)) - 1


def classify_heading(heading: str) -> int:
    """Return 1 if the heading names variables, -1 if it names samples, and otherwise 0."""
    return bool(_VARIABLE_HEADING.fullmatch(heading)) - bool(_SAMPLE_HEADING.fullmatch(heading))


def classify_names(names: Sequence[str]) -> int:
    """Return 1 for typical names of variables, -1 for those of samples, and otherwise 0."""
    subset = names[:: max(1, len(names) // 2000)]

    def is_typical(pattern: re.Pattern[str]) -> bool:
        checked_names = subset[:: max(1, len(subset) // 200)]
        return 2 * sum(pattern.fullmatch(name) is not None for name in checked_names) > len(checked_names)

    if is_typical(_SEQUENCE_VARIANT):
        return 1
    if is_typical(_SAMPLE_NAME):
        return -1
    if patterns.match_names([*names[:END_NAME_COUNT], *names[-END_NAME_COUNT:]], patterns.COUNTERS).sum() > 1:
        return 1
    return int(
        is_typical(_VARIABLE_NAME) or patterns.match_names(subset, _GENE_SYMBOL).sum() >= max(3, len(subset) // 100)
    )
