"""Finds the pairs outside the working set that violate the KKT conditions, with few scans of all pairs.

A scan stores a *reference* gradient, a pool of the pairs with large gradients, and each node's upper bound on its other
pairs. By Cauchy-Schwarz the gradient of (i, j) has since moved by at most ``drift[i] + drift[j]``. So only pooled pairs
that may have reached the penalty are recomputed, and only nodes whose upper bound may have reached it are *stale*. If
many nodes are stale, a low-precision scan gives them a new reference. The last few get a verification scan, which
stores nothing.

With S in memory a scan costs no more than this bookkeeping, so each check is a verification scan of every node.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array

from parcornet import progress
from parcornet.compute.arrays import Array
from parcornet.compute.parallel_arrays import map_chunks
from parcornet.core.pairs import Pairs, split_keys
from parcornet.solvers.all_pairs.scan import Request
from parcornet.solvers.gradient import Gradient
from parcornet.solvers.problem import Problem
from parcornet.solvers.variables import MAX_ROUNDING_ERROR, POOL_DEPTH, Variables

CANDIDATE_MARGIN = 0.01  # Pairs within this fraction of the penalty count as candidates.
_POOL_THRESHOLD = 0.65  # Pairs below this fraction of the penalty are not pooled.
_VERIFICATION_DEPTH = 6  # Replaces POOL_DEPTH in a verification scan.
_TYPICAL_DRIFT = 1.5  # As edges enter, the drift seldom exceeds this / sqrt(n) times its bound.
_MAX_VIOLATOR_FRACTION = 0.02  # A scan is deferred while the pool's violators exceed this fraction of the working set.
_RESCAN_FRACTION, _FULL_RESCAN_FRACTION = 0.1, 0.7  # Fractions of the nodes that are stale.


@dataclass(frozen=True)
class Bounds:
    """Bounds on the gradient from the scans so far."""

    reference: Gradient
    lengths: Array
    """The norms of the reference's residuals."""
    pool: Pairs
    """Gradient magnitudes at the reference. Infinite for pairs that the scan skipped."""
    upper_bounds: Array
    error: Array
    """The scan's rounding error, which is added to the drift."""

    def compute_drift(self, variables: Variables, gradient: Gradient) -> Array:
        """Bound each node's change in gradient: ``u_j . v_i`` changes with ``v_i``, and with the scale in ``u_j``."""
        moved = np.sqrt(variables.compute_squared_norms(gradient.residuals - self.reference.residuals))
        return gradient.to_node_bounds(moved, gradient.scales) + gradient.to_node_bounds(
            self.lengths, abs(gradient.scales - self.reference.scales)
        )

    def find_candidates(self, drift: Array, threshold: float) -> Array:
        """Return the pooled pairs whose gradient may have reached ``threshold``."""

        def filter_keys(keys: Array, magnitudes: Array) -> Array:
            i, j = split_keys(keys, len(drift))
            return keys[magnitudes + drift[i] + self.reference.shared * drift[j] >= threshold]

        return map_chunks(filter_keys, *self.pool)

    def find_stale_nodes(self, drift: Array, threshold: float) -> Array:
        """Return a mask of the nodes with pairs outside the pool that may exceed ``threshold``.

        Such a pair is below the upper bounds of both its nodes, and so below their mean.
        """
        return self.upper_bounds + (1 + self.reference.shared) * drift > threshold


class OptimalityCheck(NamedTuple):
    candidates: Pairs
    """The gradient's excess over the penalty, in float64, for violators and near-violators."""
    is_complete: bool
    """Whether no other pair can exceed its penalty by more than the tolerance. Always true for a screened fit."""
    bounds: Bounds | None
    """None until a scan other than the correlation scan is needed."""


def check_optimality(problem: Problem, working: Pairs, bounds: Bounds | None, tol: float) -> OptimalityCheck:
    """Look for pairs outside the working set that violate optimality."""
    variables, penalty, gradient = problem.variables, problem.penalty, problem.compute_gradient(working)
    alpha, limit = penalty.alpha, penalty.alpha + tol / penalty.node_factors.max() ** 2
    margin_threshold = alpha * (1 - CANDIDATE_MARGIN)
    # Pairs with a multiplier are checked individually, and scans skip them.
    known = (penalty.multipliers | working).keys

    def evaluate_candidates(candidate_keys: Array, min_gradient: float = margin_threshold) -> Pairs:
        def filter_near_violators(keys: Array, values: Array) -> Pairs:
            factors = penalty.get_pair_factors(keys)
            excess = abs(values) * factors - penalty.get_values(keys)
            return Pairs(keys, excess).where(excess >= (min_gradient - alpha) * factors)

        keys = (Pairs.from_keys(candidate_keys) | penalty.multipliers).difference(working).keys
        return Pairs(*map_chunks(filter_near_violators, keys, gradient.evaluate(variables, keys)))

    def verify_nodes(stale: Array, error: float) -> tuple[Pairs, bool]:
        min_magnitudes = np.full(variables.p, max(limit - 2 * error, 0))
        request = Request(
            gradient,
            gradient.shared,
            stale,
            min_magnitudes,
            _VERIFICATION_DEPTH + len(known) // variables.p,
            known,
            error / 4,
        )
        # Rounding may have hidden a pair below the thresholds.
        if (found := variables.scan(request)).error.max() > error:
            found = variables.scan(request._replace(min_magnitudes=(min_magnitudes - 2 * found.error.max()).clip(0)))
        # Pairs that rounding leaves undecided join the working set, so that the next scan skips them.
        candidates = evaluate_candidates(found.top_pairs.keys, min(margin_threshold, alpha - 4 * found.error.max()))
        return candidates, bool((found.upper_bounds + 2 * found.error <= limit).all())

    if variables.dense:
        return OptimalityCheck(*verify_nodes(np.ones(variables.p, bool), CANDIDATE_MARGIN * alpha / 2), None)

    # 1. Check the pool. Likely violators suffice if a rescan follows, or for a screened fit with no earlier scan.
    current_bounds = bounds or _build_initial_bounds(variables, gradient.shared, penalty.screened)
    drift = current_bounds.compute_drift(variables, gradient)
    stale = current_bounds.find_stale_nodes(drift + current_bounds.error, limit)
    needs_rescan = np.mean(stale & (drift > CANDIDATE_MARGIN * alpha)) > _RESCAN_FRACTION
    is_heuristic = bounds is None if penalty.screened else needs_rescan
    drift_scale = _TYPICAL_DRIFT / np.sqrt(variables.n_samples) if is_heuristic else 1
    candidates = evaluate_candidates(
        current_bounds.find_candidates(drift_scale * (drift + current_bounds.error), margin_threshold)
    )
    if penalty.screened or np.count_nonzero(candidates.values > tol) > _MAX_VIOLATOR_FRACTION * len(working.keys):
        return OptimalityCheck(candidates, penalty.screened or not stale.any(), bounds)

    # 2. Compute a new reference.
    if needs_rescan:
        bounds = _scan_stale_nodes(problem, gradient, known, current_bounds, stale)
        drift = bounds.compute_drift(variables, gradient) + bounds.error
        candidates, stale = (
            evaluate_candidates(bounds.find_candidates(drift, margin_threshold)),
            bounds.find_stale_nodes(drift, limit),
        )

    # 3. Verify the remaining stale nodes, once there is no other violator.
    if not stale.any() or (candidates.values > tol).any():
        return OptimalityCheck(candidates, not stale.any(), bounds)
    with progress.track_stage("checking all pairs"):
        additional, is_complete = verify_nodes(stale, CANDIDATE_MARGIN * alpha)
        # Under a very strong factor, integer products are too coarse to decide any pair.
        if not (is_complete or (additional.values > tol).any()):
            additional, is_complete = verify_nodes(stale, 0.0)
    return OptimalityCheck(candidates | additional, is_complete, bounds)


def _build_initial_bounds(variables: Variables, shared: bool, screened: bool) -> Bounds:
    """With no edges the gradient is S or 2 S, so every fit on these variables starts from the correlation scan."""
    p, (listed, upper_bounds, error) = variables.p, variables.correlation_scan
    if screened:  # The result depends on the pool, which must therefore be the same on every device.
        keys, values = variables.strongest_correlations
        listed, error = Pairs(keys, abs(values)), np.zeros(p)
    if shared:
        pool, upper_bounds, error = Pairs(listed.keys, 2 * listed.values), 2 * upper_bounds, 2 * error
    else:
        pool, error = listed | listed.transpose(p), error + error.max()
    return Bounds(Gradient.from_empty_network(p, shared), np.ones(p), pool, upper_bounds, error)


def _scan_stale_nodes(problem: Problem, gradient: Gradient, known: Array, bounds: Bounds, stale: Array) -> Bounds:
    """Scan the pairs of the ``stale`` nodes, and return the updated bounds."""
    variables, p, alpha = problem.variables, problem.variables.p, problem.penalty.alpha
    min_magnitudes, pool, error = np.full(p, alpha * _POOL_THRESHOLD), Pairs.create_empty(), np.zeros(p)
    stale = stale | (
        stale.mean() > _FULL_RESCAN_FRACTION or problem.penalty.regulators is not None
    )  # All may cost little more.
    if not stale.all():
        # Other nodes keep their reference, so that the bounds on the pairs among them still hold.
        reference = bounds.reference
        mixed = diags_array(1.0 * stale) @ gradient.residuals + diags_array(1.0 * ~stale) @ reference.residuals
        gradient = Gradient(mixed, np.where(stale, gradient.scales, reference.scales), gradient.shared)
        min_magnitudes, error = np.where(stale, min_magnitudes, bounds.upper_bounds.clip(0)), bounds.error * ~stale
        i, j = split_keys(bounds.pool.keys, p)
        pool = bounds.pool.where(~(stale[i] | (gradient.shared & stale[j])))
    request = Request(
        gradient,
        gradient.shared,
        stale,
        min_magnitudes,
        POOL_DEPTH + len(known) // p,
        known,
        MAX_ROUNDING_ERROR * alpha,
    )
    with progress.track_stage("checking all pairs"):
        found = variables.scan(request)
    pool, lengths = (
        pool | found.top_pairs | Pairs.from_keys(known, np.inf),
        np.sqrt(variables.compute_squared_norms(gradient.residuals)),
    )
    return Bounds(gradient, lengths, pool, found.upper_bounds, np.maximum(error, found.error))
