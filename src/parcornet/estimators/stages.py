"""The stages of a fit between preprocessing and the network, each from typed values to typed values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcornet.core.dataset import Dataset
from parcornet.core.nodes import NodeMapping
from parcornet.core.pairs import Pairs
from parcornet.core.record import Run
from parcornet.errors import format_count, format_names
from parcornet.estimators.settings import Settings
from parcornet.inference import edge_selection, edge_tests
from parcornet.inference.edge_tests import EdgeTests
from parcornet.inference.exact_statistics import compute_exact_weight, find_collinear_variables
from parcornet.selection import criteria, resampling
from parcornet.selection.criteria import PenalizedFit
from parcornet.selection.path import PathFitter
from parcornet.solvers.base import Fit

_MAX_VARIANCE_INFLATION = 1000  # Above this a variable is reported as nearly collinear.
_MAX_UNUSED_EDGES = 2000


class PreprocessedData(NamedTuple):
    """What the later stages need of a table. It holds the samples only if they are needed again."""

    fitter: PathFitter
    """With the standardised variables, the solver and the penalty."""
    nodes: NodeMapping
    run: Run
    """The part of the record that does not depend on the penalty."""
    annotations: pd.DataFrame
    """Of the nodes."""
    named: bool
    input_summary: pd.DataFrame
    """The nodes' means and scales in the data's units, and what else a covariance matrix needs."""
    factors: pd.DataFrame | None
    resampler: resampling.Resampler | None
    scored_samples: Dataset | None
    """The table from which the samples' scores on modules and factors are computed."""
    with_factors: "PreprocessedData | None" = None
    """The same table with its latent factors left in, for ``hub_rank_with_factors``."""


def select_alpha(data: PreprocessedData, settings: Settings, *, allow_exact: bool = True) -> PenalizedFit:
    fitter = data.fitter
    if settings.alpha is not None:
        return PenalizedFit(fitter.fit_exact(float(settings.alpha)), "given")
    if settings.n_edges is not None:
        return criteria.select_by_edge_count(fitter, int(settings.n_edges))
    if settings.criterion in ("bic", "ebic"):
        return criteria.select_by_ebic(fitter, settings.gamma if settings.criterion == "ebic" else 0)
    if settings.criterion is not None:
        assert data.resampler is not None
        select = resampling.select_by_stars if settings.criterion == "stars" else resampling.select_by_cross_validation
        return select(fitter, data.resampler)
    # Exact tests do not use the fit, which then only sets attributes such as alpha_. A dense one would be slow.
    is_exact = allow_exact and compute_exact_weight(fitter.variables) == 1
    return criteria.select_by_default(fitter, max(_MAX_UNUSED_EDGES, fitter.variables.p) if is_exact else np.inf)


def compute_edge_tests(data: PreprocessedData, fit: Fit, fdr: float | None, *, allow_exact: bool = True) -> EdgeTests:
    """The default penalty always supplies the conditioning sets, since a sparser fit would omit confounders.

    ``fit`` is at that penalty unless ``fdr`` is None.
    """
    fitter = data.fitter
    return edge_tests.compute_edge_tests(
        fitter.variables,
        fitter.penalty,
        lambda: criteria.estimate_default_edges(fitter) if fdr is None else fit.edges,
        (fit.edges | criteria.get_required_pairs(fitter.penalty)).keys,
        allow_exact=allow_exact,
    )


def select_edges(data: PreprocessedData, fit: Fit, tests: EdgeTests | None, fdr: float | None) -> Pairs:
    """Return the pairs at this false discovery rate, or without one the edges of ``fit``."""
    fitted = get_partial_correlations(fit)
    if fdr is None or tests is None:
        return fitted
    required = criteria.get_required_pairs(data.fitter.penalty).keys
    return edge_selection.select_edges(data.fitter.variables, tests, fdr, Pairs(required, fitted.get_values(required)))


def get_partial_correlations(fit: Fit) -> Pairs:
    """Regression methods do not bound their estimates, which can exceed 1 on collinear data."""
    return Pairs(fit.edges.keys, fit.edges.values.clip(-1, 1))


def iter_warnings(data: PreprocessedData, penalized: PenalizedFit, edges: Pairs, settings: Settings) -> Iterator[str]:
    fitter, fit, fdr = data.fitter, penalized.fit, settings.selection_fdr
    if penalized.warning:
        yield penalized.warning
    if compute_exact_weight(fitter.variables):
        yield from _describe_collinearity(data)
    if fdr is None and (clipped_count := int((abs(fit.edges.values) > 1 + 1e-9).sum())):
        yield (
            f"Set {format_count(clipped_count, 'partial correlation')} past 1 in magnitude to 1. "
            "Some variables are nearly collinear."
        )
    if len(edges.keys) or settings.n_edges == 0:
        return
    if fdr is not None:
        reason = f"no pair reaches a false discovery rate of {fdr:g}"
    elif settings.alpha is not None:
        reason = f"alpha={fit.alpha:g} is too large. The first edge enters at about {fitter.alpha_max:g}"
    else:
        reason = f"no edge improves the criterion {settings.criterion!r}"
    yield f"The network is empty: {reason}. Ask for a number of edges to see the best candidates."


def _describe_collinearity(data: PreprocessedData) -> Iterator[str]:
    variables, names = data.fitter.variables, data.nodes.names[data.nodes.kept]
    advice = "Drop a total or a duplicate, or give transformation='clr' for parts of a whole."
    if (is_collinear := find_collinear_variables(variables)).any():
        yield (
            f"These variables are linear combinations of each other: {format_names(names[is_collinear])}. "
            f"Pairs of them have no partial correlation given all other variables, and were not tested. {advice}"
        )
    elif (is_inflated := variables.precision.diagonal() > _MAX_VARIANCE_INFLATION).any():
        yield (
            f"The other variables explain over {1 - 1 / _MAX_VARIANCE_INFLATION:.1%} of the variance of "
            f"{format_names(names[is_inflated])}. Their partial correlations may reflect only that constraint. {advice}"
        )
