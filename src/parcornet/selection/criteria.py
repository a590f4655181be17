"""Criteria that select the penalty from fits to the full sample."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from parcornet.core.pairs import Pairs
from parcornet.core.penalty import Penalty, round_alpha
from parcornet.errors import InputError, TooLargeError, format_count
from parcornet.selection import scores
from parcornet.selection.path import GRID_STEP, PathFitter
from parcornet.solvers.base import Fit
from parcornet.solvers.conditioning import compute_refitted_rss

_MAX_NULL_FRACTION = 0.02  # The expected fraction of null edges at the default penalty.
_MIN_NULL_COUNT = 0.05  # The expected number that is always allowed, so one null table in twenty gets an edge.

_MAX_FIT_COUNT = 30
_ALPHA_TOLERANCE = 0.025  # Relative. Penalties this close give nearly the same network.
# If all correlations are similar, the whole path lies above this fraction of alpha_max, and needs a finer tolerance.
_NARROW_PATH_FRACTION, _NARROW_PATH_TOLERANCE = 0.85, 0.0003
_SATURATION_FRACTION = 0.8  # Of alpha_max. Without a dominant factor there are few edges above it.
_MARGIN = 1.01  # A trial penalty is put just on the sparse side of a boundary, where the search can stop.
_TARGET_SIZE_FRACTION, _MIN_SIZE_FRACTION = 0.96, 0.9  # Of the supported edge count: the aim, and what is accepted.
_MIN_STEP_RATIO = 0.5  # Between consecutive penalties, since a dense fit is slow.
_DECREASE_RATIO, _INCREASE_RATIO = 0.7, 1.3  # The steps where the fits so far allow no extrapolation.
_MAX_SIZE_RATIO = 0.8  # Only fits with fewer edges than this, relative to the selected one, are compared with it.


class PenalizedFit(NamedTuple):
    fit: Fit
    reason: str
    """Completes the sentence "The penalty was ..."."""
    warning: str | None = None


def get_required_pairs(penalty: Penalty) -> Pairs:
    return penalty.multipliers.where(penalty.multipliers.values == 0)


def select_by_default(fitter: PathFitter, max_edges: float = np.inf) -> PenalizedFit:
    """Search among screened fits and make the selected one exact, until the search ends on an exact fit."""
    while (selected := _search_default_alpha(fitter, max_edges)).fit is not fitter.fit_exact(selected.fit.alpha):
        pass
    return selected


def estimate_default_alpha(fitter: PathFitter) -> float:
    return _search_default_alpha(fitter).fit.alpha


def estimate_default_edges(fitter: PathFitter) -> Pairs:
    """Return the edges at the default penalty. On a large table a few may be missing. ``fitter`` gains no fits."""
    return _search_default_alpha(PathFitter(fitter.solver, fitter.variables, fitter.penalty)).fit.edges


def _search_default_alpha(fitter: PathFitter, max_edges: float = np.inf) -> PenalizedFit:
    """Find the smallest penalty with at most 2% null edges, and no more edges than the sample size supports.

    Each fit predicts both boundaries well, so this takes about three fits, all on the sparse side or near it.
    """
    max_size = min(scores.compute_supported_edge_count(fitter.variables), fitter.max_edges / 2, max_edges)
    is_capped, max_size = max_size == max_edges, max_size + len(get_required_pairs(fitter.penalty).keys)
    null_alpha = fitter.estimate_null_alpha(_MAX_NULL_FRACTION * fitter.variables.p / 2)
    # The residuals of near-duplicates shrink with the penalty, so the null boundary alone would never stop the search.
    min_alpha = max(null_alpha / 2, fitter.alpha_min)
    fits: list[Fit] = []
    bracket_widths: list[float] = []
    alpha, low, best = round_alpha(max(null_alpha, _estimate_initial_alpha(fitter), _MARGIN * min_alpha)), 0.0, None
    for _ in range(_MAX_FIT_COUNT):
        # 1. Fit, and predict both boundaries from the fit.
        fits.append(fit := fitter.fit_screened(alpha))
        null_boundary = max(solve_null_boundary(fitter, fit), min_alpha)
        target_size = _TARGET_SIZE_FRACTION * max_size
        size_boundary = _extrapolate_alpha(fitter, fits, target_size) if max_size < fitter.n_pairs else 0.0

        # 2. Narrow the bracket. Stop at a fit that meets both conditions and is close to one boundary.
        if null_boundary <= alpha and fit.n_edges <= max_size:
            best, is_limited_by_size = fit, size_boundary > null_boundary
            if alpha <= (1 + _ALPHA_TOLERANCE) * null_boundary or fit.n_edges >= _MIN_SIZE_FRACTION * max_size:
                break
        else:
            low = alpha
        is_narrow = size_boundary > null_boundary and low > _NARROW_PATH_FRACTION * fitter.alpha_max
        tolerance, digits = (_NARROW_PATH_TOLERANCE, 5) if is_narrow else (_ALPHA_TOLERANCE, 3)
        if best and best.alpha <= (1 + tolerance) * low:
            break

        # 3. Move to the stricter boundary, within the bracket.
        trial = max(_MARGIN * null_boundary, size_boundary, _MIN_STEP_RATIO * alpha)
        high = best.alpha if best else np.inf
        bracket_widths.append(high - low if low else np.inf)
        if len(bracket_widths) > 1 and bracket_widths[-1] > bracket_widths[-2] / 2:  # Predictions oscillate: bisect.
            trial = high
        alpha = _clip_to_bracket(trial, low, high, tolerance / 3, digits)
    if best is None:
        raise InputError("No penalty that was tried gives a sparse network. Give alpha or n_edges.")

    if (sparser := _select_by_refitted_bic(fitter, [fit for fit in fits if fit.alpha >= best.alpha], best)) is not best:
        return PenalizedFit(sparser, "chosen where further edges stop explaining anything")
    if is_limited_by_size and is_capped:
        return PenalizedFit(best, f"chosen to give at most {max_edges:,.0f} edges")
    if is_limited_by_size:
        n = fitter.variables.n_samples
        return PenalizedFit(best, f"chosen so that the mean degree is what {n:,} samples can support")
    if null_boundary == fitter.solver_alpha_min:
        return PenalizedFit(best, "chosen as the least at which the graphical lasso's dense blocks stay affordable")
    return PenalizedFit(best, "chosen just above the level of chance correlations")


def _estimate_initial_alpha(fitter: PathFitter) -> float:
    """Return a penalty at which about half the variables have an edge. It affects only the number of fits.

    Estimators with one coefficient for each pair gain edges more slowly, so they start up to a fifth lower.
    """
    median = float(np.median(fitter.entry_alphas))
    is_symmetric = fitter.solver.alpha_per_correlation > 1
    return median - is_symmetric * min(0.2 * median, 2 * (fitter.alpha_max - median))


def _select_by_refitted_bic(fitter: PathFitter, fits: list[Fit], best: Fit) -> Fit:
    """Return the fit, of ``best`` and the clearly sparser ``fits``, whose least-squares refit has the lowest BIC.

    Under strong hubs, a small penalty adds many edges that only offset the shrinkage of others. In a refit they
    explain too little to pay BIC's penalty, which every edge above the null boundary otherwise does.
    """
    n = fitter.variables.n_samples
    if not (candidates := [fit for fit in fits if fit.n_edges < _MAX_SIZE_RATIO * best.n_edges]):
        return best

    @cache
    def compute_bic(alpha: float) -> float:
        fit = fitter.fit_screened(alpha)
        return float(n * np.log(compute_refitted_rss(fitter.variables, fit.edges)).sum() + 2 * fit.n_edges * np.log(n))

    alpha = min([best.alpha, *(fit.alpha for fit in candidates)], key=compute_bic)
    if alpha != best.alpha:
        adjacent = (round_alpha(max(alpha * ratio, best.alpha)) for ratio in (GRID_STEP, round(1 / GRID_STEP, 2)))
        alpha = min([alpha, *adjacent], key=compute_bic)
    return fitter.fit_screened(alpha)


def solve_null_boundary(fitter: PathFitter, fit: Fit) -> float:
    """Return the penalty at which the expected number of null edges is the allowed fraction of this fit's edges."""
    scales, pair_counts = scores.compute_null_scales(fitter, fit)
    allowed_count = max(_MAX_NULL_FRACTION * fit.n_edges, _MIN_NULL_COUNT)

    def compute_excess(alpha: float) -> float:
        return scores.count_null_exceedances(scales, pair_counts, fitter.variables.n_samples, alpha) - allowed_count

    return scales.max() if compute_excess(scales.max()) > 0 else brentq(compute_excess, 0, scales.max(), rtol=1e-4)


def _extrapolate_alpha(fitter: PathFitter, fits: list[Fit], n_edges: float) -> float:
    """Return the penalty for ``n_edges`` by the secant method on the cube root of the count, which is nearly linear."""
    last = fits[-1]
    # Under one dominant factor, all variables are linked just below alpha_max, and the count itself is nearly linear.
    is_saturated = last.alpha > _SATURATION_FRACTION * fitter.alpha_max and last.n_edges > fitter.variables.p / 2
    linearize = float if is_saturated else np.cbrt
    points = [(fitter.alpha_max, 0), *((fit.alpha, fit.n_edges) for fit in fits[:-1])]
    for alpha, edge_count in reversed(points):
        if (alpha - last.alpha) * (last.n_edges - edge_count) > 0:
            slope = (last.alpha - alpha) / (linearize(last.n_edges) - linearize(edge_count))
            trial = float(last.alpha + slope * (linearize(n_edges) - linearize(last.n_edges)))
            return min(trial, fitter.alpha_max) if last.alpha < fitter.alpha_max else trial  # The count can be flat.
    return last.alpha * (_DECREASE_RATIO if last.n_edges < n_edges else _INCREASE_RATIO)


def _clip_to_bracket(alpha: float, low: float, high: float, margin: float, digits: int = 3) -> float:
    """Return ``alpha`` if it is within the bracket, and otherwise the bracket's geometric midpoint."""
    if not low < alpha < high:
        alpha = _INCREASE_RATIO * low if np.isinf(high) else max(np.sqrt(low * high), _DECREASE_RATIO * high)
    return round_alpha(min(max(alpha, low * (1 + margin)), high / (1 + margin)), digits)


def select_by_edge_count(fitter: PathFitter, n_edges: int) -> PenalizedFit:
    """Find a penalty that gives exactly ``n_edges`` edges, or the nearest count if the path skips it."""
    p = fitter.variables.p
    if n_edges > fitter.n_pairs:
        pairs = format_count(fitter.n_pairs, "pair") + " with a regulator" * (fitter.penalty.regulators is not None)
        raise InputError(f"n_edges is {n_edges:,}, but {p:,} variables have only {pairs}.")
    if n_edges > fitter.max_edges:
        raise TooLargeError(f"n_edges is {n_edges:,}, past the limit of {fitter.max_edges:,} for this table.")
    start = np.sort(fitter.entry_alphas)[max(p - 1 - n_edges, p // 2)] if n_edges else fitter.alpha_max
    start = start or fitter.estimate_null_alpha(n_edges)  # Most variables may be uncorrelated with every regulator.
    min_alpha = max(_MARGIN * fitter.estimate_null_alpha(fitter.max_edges), 1e-4 * fitter.alpha_max)
    fits: list[Fit] = []
    alpha, low, high = round_alpha(max(start, min_alpha, fitter.solver_alpha_min)), 0.0, np.inf
    while len(fits) < 2 * _MAX_FIT_COUNT and high > low * (1 + 1e-5) and high > _MARGIN * min_alpha:
        fits.append(fit := fitter.fit_exact(alpha))
        if fit.n_edges == n_edges:
            break
        low, high = (alpha, high) if fit.n_edges > n_edges else (low, alpha)
        # The number of null edges grows exponentially, which the extrapolation cannot predict.
        null_alpha = min(fitter.estimate_null_alpha(max(n_edges, 1)), 0.9 * alpha)
        trial = max(_extrapolate_alpha(fitter, fits, n_edges), 0.6 * alpha, null_alpha, min_alpha)
        if alpha > fitter.solver_alpha_min:  # Cross the solver's bound only once it is known to give too few edges.
            trial = max(trial, fitter.solver_alpha_min)
        alpha = _clip_to_bracket(trial, low, high, min((high / low) ** 0.15 - 1, 0.01) if low else 0.001, digits=7)
    # SPACE's edge count is not monotone at this scale, so a count that was skipped is usually found nearby.
    for step in range(2, 18):
        if low == 0 or np.isinf(high) or any(fit.n_edges == n_edges for fit in fits):
            break
        fits.append(fitter.fit_exact(round_alpha(low * (1 + (-1) ** step * (step // 2) * 0.1 / max(n_edges, 100)), 7)))
    best, edges = min(fits, key=lambda fit: (abs(fit.n_edges - n_edges), -fit.alpha)), format_count(n_edges, "edge")
    warning = f"No penalty tried gives exactly {edges}; the nearest count is {best.n_edges:,}."
    return PenalizedFit(best, f"chosen to give {edges}", None if best.n_edges == n_edges else warning)


def select_by_ebic(fitter: PathFitter, gamma: float) -> PenalizedFit:
    """Minimise over the whole grid, since there may be several local minima, and then refine."""

    def compute_score(fit: Fit) -> tuple[float, float]:
        return round(scores.compute_ebic(fit, fitter.variables.n_samples, gamma), 6), -fit.alpha

    fits = list(fitter.fit_grid())
    best = min(fits, key=compute_score)
    if has_likelihood := "compute_deviance" in best.details:
        fits += fitter.fit_alphas(_select_qgraph_alphas(fitter, best.alpha, fits[-1].alpha))
    while not has_likelihood:  # Bisect to 1% of alpha.
        best = min(fits, key=compute_score)
        alphas = sorted(fit.alpha for fit in fits)
        index = alphas.index(best.alpha)
        adjacent = [alpha for alpha in alphas[max(index - 1, 0) : index + 2] if abs(np.log(alpha / best.alpha)) > 0.015]
        if not adjacent or best.n_edges == 0:
            break
        fits += [fitter.fit_exact(round_alpha(np.sqrt(alpha * best.alpha), 4)) for alpha in adjacent]
    best, densest = min(fits, key=compute_score), min(fits, key=lambda fit: fit.alpha)
    name = f"EBIC (gamma {gamma:g})" if gamma else "BIC"
    return PenalizedFit(
        best, f"chosen to minimise {name}", describe_grid_limit(fitter, name) if best is densest else None
    )


def _select_qgraph_alphas(fitter: PathFitter, best_alpha: float, min_alpha: float) -> list[float]:
    """Return the penalties of qgraph's EBICglasso within two grid steps of ``best_alpha``.

    EBIC jumps at each new edge, so only the same penalties give the same network. They stop at ``min_alpha`` unless
    the sample size supports the complete graph.
    """
    alphas = fitter.entry_alphas.max() * np.geomspace(1, 0.01, 100)[1:]
    low = best_alpha * GRID_STEP**2
    if low < min_alpha:
        low = 0 if fitter.n_pairs <= scores.compute_supported_edge_count(fitter.variables) else min_alpha
    return [round_alpha(alpha, 4) for alpha in alphas[(alphas > low) & (alphas < best_alpha / GRID_STEP**2)]]


def describe_grid_limit(fitter: PathFitter, criterion: str) -> str | None:
    """Return the warning for a criterion whose optimum is the densest fit, unless that fit has every pair."""
    if fitter.get_exact_fits()[-1].n_edges == fitter.n_pairs:
        return None
    return (
        f"{criterion} favours the densest network that was tried, and might prefer a denser one. "
        "Expect many false edges."
    )
