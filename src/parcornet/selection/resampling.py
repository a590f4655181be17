"""Refits on subsets of the samples: cross-validation, StARS and selection frequencies.

Subsets are drawn from the seed before any work is distributed, so the result is the same for any number of workers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parcornet import progress
from parcornet.analysis.centrality import MAX_COMPARED_NODES, compute_centralities
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.core.dataset import MIN_SAMPLES
from parcornet.core.nodes import NodeMapping
from parcornet.core.pairs import Pairs, expand_keys
from parcornet.core.penalty import Penalty
from parcornet.errors import InputError
from parcornet.inference.edge_selection import select_edges
from parcornet.inference.edge_tests import compute_edge_tests
from parcornet.inference.robust_errors import attach_variance_ratios
from parcornet.preprocessing.latent_variables import OrdinalTable
from parcornet.selection.criteria import PenalizedFit, describe_grid_limit, get_required_pairs, solve_null_boundary
from parcornet.selection.path import PathFitter
from parcornet.selection.scores import compute_mean_r2
from parcornet.solvers.all_pairs.cluster import Cluster
from parcornet.solvers.all_pairs.scan import Device
from parcornet.solvers.base import Fit, Solver
from parcornet.solvers.moments import Standardized, build_variables

_FOLD_COUNT = 5
_STARS_SUBSAMPLE_COUNT, _STARS_GRID_SIZE, _STARS_MAX_INSTABILITY = 20, 12, 0.05
_MIN_UNIT_COUNT = 10
_DROPPED_FRACTIONS = np.linspace(0.05, 0.75, 10).round(3).tolist()  # Those of bootnet.


class NullModel(NamedTuple):
    """What the edge tests on a subsample take from the full sample. The first three are fields of ``Variables``."""

    skewness_kurtosis: Array | None
    noise_fractions: Array | None
    is_ranked: bool
    uses_robust_errors: bool


@dataclass(frozen=True)
class Resampler:
    values: Any
    """Samples in rows, dense or sparse."""
    subjects: Array | None
    """Rows with the same code form one resampling unit."""
    build_solver: Callable[[Array], Solver]
    """Returns the solver for the columns at these indices, with a tolerance that suits a refit."""
    penalty: Penalty
    null_model: NullModel
    loss_fraction: float
    """One minus the effective sample size over the number of rows."""
    seed: int | None
    device: Device | None = None
    """A cluster runs whole refits, and a GPU their scans of all pairs."""
    ordinal_table: OrdinalTable | None = None
    """If given, each subset gets its own polychoric correlations."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "device": None}

    def standardize_rows(self, rows: Array) -> Standardized:
        loss = max(min(round(self.loss_fraction * len(rows)), len(rows) - MIN_SAMPLES), 0)
        if self.ordinal_table:
            return self.ordinal_table.build_variables(rows, loss)
        return build_variables(self.values[rows], loss)

    def fit_rows(self, rows: Array, alphas: list[float]) -> tuple[Standardized, Iterator[Fit]]:
        """Columns that are constant in ``rows`` are excluded, and so get no edges."""
        data = self.standardize_rows(rows)
        if not isinstance(self.device, Cluster):  # A worker must not wait for tasks of its own.
            data.variables.device = self.device
        fitter = PathFitter(self.build_solver(data.kept), data.variables, self.penalty.select_nodes(data.kept))
        return data, fitter.fit_alphas(alphas)

    def _expand_pairs(self, pairs: Pairs, data: Standardized) -> Pairs:
        return Pairs(expand_keys(pairs.keys, data.kept, self.values.shape[1]), pairs.values.clip(-1, 1))

    def select_fitted_edges(self, rows: Array, alphas: list[float]) -> list[Pairs]:
        data, fits = self.fit_rows(rows, alphas)
        return [self._expand_pairs(fit.edges, data) for fit in fits]

    def select_significant_edges(self, rows: Array, alphas: list[float], fdr: float) -> list[Pairs]:
        """``alphas`` holds one penalty, whose fit supplies the conditioning sets."""
        data, fits = self.fit_rows(rows, alphas)
        moments, noise_fractions = (None if array is None else array[..., data.kept] for array in self.null_model[:2])
        variables = replace(
            data.variables,
            skewness_kurtosis=moments,
            noise_fractions=noise_fractions,
            is_ranked=self.null_model.is_ranked,
        )
        if self.null_model.uses_robust_errors:
            deviations = data.lengths / np.sqrt(len(rows))
            attach_variance_ratios(variables, self.values[rows][:, data.kept], data.means, deviations)
        penalty = self.penalty.select_nodes(data.kept)
        required = get_required_pairs(penalty)
        tests = compute_edge_tests(variables, penalty, lambda: next(fits).edges, required.keys)
        return [self._expand_pairs(select_edges(variables, tests, fdr, required), data)]

    def compute_test_errors(self, test_rows: Array, alphas: list[float]) -> list[float]:
        """Return the squared prediction error in ``test_rows`` of the fits to all other rows."""
        n, p = self.values.shape
        data, fits = self.fit_rows(np.setdiff1d(np.arange(n), test_rows), alphas)
        if self.ordinal_table:
            latent = self.standardize_rows(test_rows)
            indices = pd.Index(data.kept).get_indexer(latent.kept)
            return [-len(test_rows) * compute_mean_r2(latent.variables, fit.residuals, indices) for fit in fits]
        test = self.values[test_rows][:, data.kept]
        test = np.ascontiguousarray(((test - data.means[None, :]) / data.lengths * np.sqrt(n - len(test_rows))).T)
        return [float(np.square(fit.residuals @ test).sum()) + len(test_rows) * (p - len(test)) for fit in fits]

    @property
    def unit_count(self) -> int:
        return self.values.shape[0] if self.subjects is None else len(np.unique(self.subjects))

    def get_rows(self, units: Array) -> Array:
        if self.subjects is None:
            return np.sort(units)
        return np.flatnonzero(np.isin(self.subjects, np.unique(self.subjects)[units]))

    def draw_subsamples(self, subsample_count: int, unit_count: int) -> list[Array]:
        rng, total = np.random.default_rng(self.seed), self.unit_count
        return [self.get_rows(rng.choice(total, unit_count, replace=False)) for _ in range(subsample_count)]

    def map_subsets(self, method: Callable[..., Any], subsets: list[Array], alphas: list[float]) -> Iterator[Any]:
        if self.unit_count < _MIN_UNIT_COUNT:
            raise InputError(
                f"Resampling needs at least {_MIN_UNIT_COUNT} independent samples, and there are {self.unit_count}."
            )
        workers: Any = self.device if isinstance(self.device, Cluster) and self.device.is_open else threads
        with progress.track_stage("resampling"):
            for completed, result in enumerate(workers.parallel_imap(partial(method, alphas=alphas), subsets), 1):
                progress.report_fraction(completed / len(subsets))
                yield result


def to_row_major(values: Any) -> Any:
    """Gathering rows is then several times faster. That matters only in a small table, which is cheap to copy."""
    return np.ascontiguousarray(values) if isinstance(values, np.ndarray) and values.size < 2**22 else values


def _increment_counts(counts: Pairs, edges: Pairs) -> Pairs:
    return counts | Pairs(edges.keys, counts.get_values(edges.keys) + 1)


def select_by_cross_validation(fitter: PathFitter, resampler: Resampler) -> PenalizedFit:
    """Select the penalty at which the variables are best predicted from their neighbours in held-out samples."""
    alphas = [fit.alpha for fit in fitter.fit_grid()]
    permutation = np.random.default_rng(resampler.seed).permutation(resampler.unit_count)
    folds = [resampler.get_rows(units) for units in np.array_split(permutation, _FOLD_COUNT)]
    best = int(np.argmin(np.sum(list(resampler.map_subsets(resampler.compute_test_errors, folds, alphas)), axis=0)))
    warning = describe_grid_limit(fitter, "Cross-validation") if best == len(alphas) - 1 else None
    return PenalizedFit(fitter.fit_exact(alphas[best]), f"chosen by {_FOLD_COUNT}-fold cross-validation", warning)


def build_stars_grid(alphas: list[float]) -> list[float]:
    """Return an evenly spaced subset of the decreasing ``alphas`` that ends with the last."""
    return alphas[::-1][:: -(-len(alphas) // _STARS_GRID_SIZE)][::-1]


def select_by_stars(fitter: PathFitter, resampler: Resampler) -> PenalizedFit:
    """StARS (Liu, Roeder and Wasserman, 2010): the smallest penalty at which the instability stays under its bound."""
    n, alphas = resampler.unit_count, build_stars_grid([fit.alpha for fit in fitter.fit_grid()])
    subsets = resampler.draw_subsamples(_STARS_SUBSAMPLE_COUNT, int(min(10 * np.sqrt(n), 0.8 * n)))

    def compute_frequencies(penalties: list[float]) -> list[Array]:
        """Return each selected pair's selection frequency, for each penalty."""
        counts = [Pairs.create_empty()] * len(penalties)
        for path in resampler.map_subsets(resampler.select_fitted_edges, subsets, penalties):
            counts = [_increment_counts(*arguments) for arguments in zip(counts, path, strict=True)]
        return [pairs.values / len(subsets) for pairs in counts]

    # Instability is at most twice the density. If the densest fits pass on that bound, the sparser need no fitting.
    densest = compute_frequencies(alphas[-1:])
    is_stable = 2 * densest[0].sum() / fitter.n_pairs <= _STARS_MAX_INSTABILITY
    frequencies = densest * len(alphas) if is_stable else compute_frequencies(alphas[:-1]) + densest
    instability = np.array([2 * frequency @ (1 - frequency) / fitter.n_pairs for frequency in frequencies])
    best = max(int(np.count_nonzero(np.maximum.accumulate(instability) <= _STARS_MAX_INSTABILITY)) - 1, 0)
    warning = describe_grid_limit(fitter, "StARS") if best == len(alphas) - 1 else None
    reason = f"chosen by StARS, at an instability of {_STARS_MAX_INSTABILITY}"
    return PenalizedFit(fitter.fit_exact(alphas[best]), reason, warning)


class Stability(NamedTuple):
    frequencies: Pairs
    centralities: Array
    """By half, measure and node."""
    case_dropping: dict[float, Array]
    """The same for each fraction of the samples that was dropped. It is empty above ``MAX_COMPARED_NODES``."""


def compute_stability(
    fitter: PathFitter, fit: Fit, resampler: Resampler, n_subsamples: int, nodes: NodeMapping, fdr: float | None
) -> Stability:
    """Refit on random halves of the samples, and then on as many subsamples of other sizes.

    With ``fdr`` the edge tests select the edges of each subsample, and otherwise the penalty does.
    """
    select = resampler.select_fitted_edges if fdr is None else partial(resampler.select_significant_edges, fdr=fdr)
    null_alpha = min(fit.alpha, solve_null_boundary(fitter, fit))

    def iter_networks(subsample_count: int, fraction: float) -> Iterator[Pairs]:
        # Standard errors are larger in a subsample, so a penalty near the null boundary must rise with them.
        alpha = max(fit.alpha, null_alpha / np.sqrt(fraction))
        subsets = resampler.draw_subsamples(subsample_count, int(fraction * resampler.unit_count))
        return (edges for (edges,) in resampler.map_subsets(select, subsets, [alpha]))

    def compute_node_centralities(edges: Pairs) -> Array:
        return compute_centralities(nodes.expand_pairs(edges), len(nodes.names))

    counts, centralities = Pairs.create_empty(), []
    for edges in iter_networks(n_subsamples, 0.5):
        counts = _increment_counts(counts, edges)
        centralities.append(compute_node_centralities(edges).astype(np.float32))

    draw_count = -(-n_subsamples // len(_DROPPED_FRACTIONS))
    case_dropping = {
        dropped: np.array(list(map(compute_node_centralities, iter_networks(draw_count, 1 - dropped))))
        for dropped in _DROPPED_FRACTIONS
        if len(nodes.names) <= MAX_COMPARED_NODES and (1 - dropped) * resampler.unit_count >= _MIN_UNIT_COUNT
    }
    return Stability(Pairs(counts.keys, counts.values / n_subsamples), np.array(centralities), case_dropping)
