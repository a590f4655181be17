"""Case-insensitive patterns for the names of rows and columns that are not measurements."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parcornet.compute.arrays import Array

SUMMARIES = r"((grand|row|column|sub)[ _-]?)?(totals?|sums?|means?|averages?|medians?):?"
POSSIBLE_SUMMARIES = (
    r"(avg|s\.?d\.?|std?[ ._]?(dev|err)?\.?|standard (deviation|error)|s\.?e\.?m?\.?|"
    r"var(iance)?|%? ?(cv|rsd) ?(%|\(%\))?|"
    r"min(imum)?|max(imum)?|range|iqr|n|count|\d\d%|(total|mean|average|sum)[ _].+|.+[ _](total|mean|average|sum)):?"
)
"""The values must confirm these: MAX is also a gene, SD a state, and total protein a measurement."""

COUNTERS = (
    r"__[a-z_]+|no_feature|too_low_aqual|not_aligned|alignment_not_unique|"  # HTSeq
    r"N_(unmapped|multimapping|nofeature|ambiguous)|"  # STAR
    r"unmapped|(unintegrated|ungrouped)(\|.*)?"  # HUMAnN
)
"""Counts of reads that were assigned to no variable."""

LINEAGE = r"taxonomy|(consensus[ _]?)?lineage"
RANKS = r"kingdom|domain|phylum|class|order|family|genus"
VARIABLE_ROW_MARKERS = (
    rf"{LINEAGE}|gene[ _.]?(names?|symbols?|biotype)|(pg\.)?genes|basemean|log2foldchange|chr(om(osome)?)?|"
    r"(row|average|precursor)?[ ._]?m[/.]?z"
)
"""Column names that imply that the rows are variables."""

LIMITS = r"((plate|max) ?)?lod|[lu]?loq|lowest quantifiable level|missing ?(data )?freq\.?"
"""The rows of Olink's footer."""

VARIABLE_ANNOTATIONS = rf"{VARIABLE_ROW_MARKERS}|{LIMITS}|start|end|strand|length|id|log2?fc|padj|fdr"
"""Names among the samples that are annotations of the variables, whatever their values."""

QUANTITY_WORDS = (
    r"npx|(max)?lfq|quantity|abundances?|area|intensit(y|ies)|concentration|expression|counts?|tpm|[fr]pkm|cpm|ibaq|"
    r"signal|beta|height|ratio|c[tq]|value|result|close"
)
"""Words for a measured amount, in order of preference for the values of a table in long form."""

STATISTIC_WORDS = (
    rf"{QUANTITY_WORDS}|normali[sz]ed|norm|scaled|mean|average|median|stdev|stat|score|prob(ability)?|[pq]val(ue)?|"
    r"fdr|fc|fold|error|se|conf|coverage|length|mass|weight|rt|retention|charge|position|number|peptides|psms?|"
    r"sequences|spectral|razor|unique|id|taxid|entrez|rank"
)
"""A name with one of these words may be a statistic or a measure. It takes other evidence to decide."""

GROUPINGS = r"(class(es)?|labels?|groups?|batch|conditions?|factors?|treatment|diagnosis|sex|gender):?"
"""Names of a row of sample codes, in a table with variables in rows."""

SAMPLE_ANNOTATIONS = {
    # Qualtrics
    r"response_?id|duration \(in seconds\)": (
        r"(start|end|recorded)date|status|progress|"
        r"duration \(in seconds\)|finished|location(latitude|longitude|accuracy)|recipient.*|"
        r"external(data)?reference|ipaddress|"
        r"q_(recaptcha|total|relevantid).*|.*_(first click|last click|page submit|click count)"
    ),
    r"qc[ _]warning": r"plate[ _]?id|qc[ _](warning|deviation.*)|(inc|det|ext) ctrl.*",  # Olink
    r"no_feature": r"ambiguous",  # Early HTSeq
    r"imagenumber": r"imagenumber|objectnumber",  # CellProfiler
    r"numotus": r"label|numotus",  # mothur
    r"iid": r"fid|iid|pat|mat|sex|phenotype",  # PLINK
    r"record[ _]id|redcap_.*": r"redcap_.*|.*_complete",  # REDCap
}
"""Names among the variables that are annotations of the samples, in a file with a name that matches the key."""

PREFERRED_MEASURES = (
    "(max)?lfq( intensity)?",  # MaxQuant, FragPipe, AlphaPept
    "reporter intensity corrected",  # MaxQuant
    "ratio h l normalized",
    "razor intensity",  # FragPipe
    "abundances normalized|normalized abundance",  # Proteome Discoverer, Progenesis
    "pg quantity",  # Spectronaut
    "intensity",
    "abundance",
    "(peak )?area",  # MZmine, Skyline
)
"""In order, for files with several columns for each sample. They match the result of ``to_words``."""

DECOY_FLAGS = r"reverse|decoy|(potential[ .])?contaminant|only[ .]identified[ .]by[ .]site"  # MaxQuant
CONTROL_NAMES = (
    r"ERCC[-_.]\d{5}|AFFX-.+|NegControl(Probe|Codeword)_\d+|NegPrb\d+|"  # Spike-ins, Affymetrix, Xenium, CosMx
    r"(REV|CON)__.+|(rev|contam)_(sp|tr)\|.+"  # MaxQuant, FragPipe
)
NCOUNTER_CONTROL_NAMES = r"(POS_[A-F]|NEG_[A-H])( ?\([\d.]+\))?"

_STATISTIC_WORD = re.compile(rf"\b({STATISTIC_WORDS})\b|intensity|abundance")  # Also in REFERENCEINTENSITY.
_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def to_words(name: str) -> str:
    """Return ``name`` in lower case, with one space at each separator or change to upper case."""
    return _WORD_BOUNDARY.sub(" ", name.replace("MaxLFQ", "maxlfq").replace("iBAQ", "ibaq")).strip().lower()


def match_words(names: Iterable[str], pattern: str) -> Array:
    """Return the mask of the names with a word that matches ``pattern``."""
    return match_names([to_words(name) for name in names], f"(.* )?({pattern})( .*)?")


def find_statistic_words(name: str) -> str:
    return " ".join(match[0] for match in _STATISTIC_WORD.finditer(to_words(name)))


def rank_quantity(name: str) -> int | None:
    """Return the index in ``QUANTITY_WORDS`` of the first that ``name`` has, or None. A score is no quantity."""
    words = re.sub(r".*\b([pq] value|score|error)\b.*", "", to_words(name))
    alternatives = re.split(r"\|(?![^(]*\))", QUANTITY_WORDS)
    return next((rank for rank, word in enumerate(alternatives) if re.search(rf"\b({word})\b", words)), None)


def to_templates(names: Sequence[str] | pd.Index) -> pd.Series:
    """Return the names with 0 for each run of digits."""
    texts = pa.array(names, pa.large_string())
    return pd.Series(pc.replace_substring_regex(texts, r"\d+", "0").to_numpy(zero_copy_only=False))


def match_name_patterns(names: Sequence[str] | pd.Index) -> Array:
    """Return the mask of the names that differ from another only in their digits, as T01 does from T02."""
    return to_templates(names).duplicated(keep=False).to_numpy() & match_names(names, r".*\d.*")


def match_names(names: Sequence[str] | pd.Index, pattern: str) -> Array:
    """Return the mask of the names that match ``pattern`` in full. Arrow is fast for millions of names."""
    if not len(names):
        return np.zeros(0, bool)
    if isinstance(names, pd.Index) and names.inferred_type != "string":
        names = [str(name) for name in names]
    matches = pc.match_substring_regex(pa.array(names, pa.large_string()), f"^({pattern})$", ignore_case=True)
    return matches.fill_null(False).to_numpy(zero_copy_only=False)
