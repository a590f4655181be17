"""Univariate Cox regressions by Newton's method, with Efron's handling of ties."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.compute.jit import inlined, kernel
from parcornet.core.dataset import Dataset
from parcornet.core.names import get_indices, join_annotations
from parcornet.errors import InputError, format_names
from parcornet.inference.fdr import compute_q_values

_TOLERANCE = 1e-9  # On the coefficient, in standard errors.
_MAX_ITERATIONS = 200  # An extreme outlier costs Newton's method about five iterations for each power of ten.
_Sums = tuple[float, float, float]  # The sums of the hazard times 1, x and x squared.
_EVENT_CODES = {
    **dict.fromkeys(("dead", "deceased", "died", "yes", "true"), 1),
    **dict.fromkeys(("alive", "living", "censored", "no", "false"), 0),
}


def fit_regressions(data: Dataset, survival: pd.DataFrame) -> pd.DataFrame:
    time, event = align_outcome(data, survival)
    coefficients, z = fit_columns(data.dense_copy(), time, event)
    p_values = 2 * ndtr(-abs(z))
    columns = {"coefficient": coefficients, "z": z, "p_value": p_values, "q_value": compute_q_values(p_values)}
    return pd.DataFrame(columns, data.names)


def parse_events(events: pd.Series) -> pd.Series:
    """Return ``events`` as floats. Words become 1 for an event and 0 for censoring, and unknown ones NaN."""
    return (events if events.dtype.kind in "biuf" else events.astype(str).str.lower().map(_EVENT_CODES)).astype(float)


def align_outcome(data: Dataset, survival: pd.DataFrame) -> tuple[Array, Array]:
    """Return each sample's time, and whether it ended in an event."""
    survival = join_annotations(survival, data.samples.index if data.named else None, "survival table")
    survival = survival.rename(columns=lambda name: str(name).lower())
    survival = survival if "event" in survival else survival.rename(columns={"status": "event"})
    time, event = (survival.iloc[:, k] for k in get_indices(survival.columns, ["time", "event"], "The Cox screen"))
    time, event = pd.to_numeric(time, errors="coerce").astype(float), parse_events(event)
    if (is_invalid := ~(np.isfinite(time) & (time >= 0))).any():
        raise InputError(
            f"The survival time is missing, negative or not a number for {format_names(survival.index[is_invalid])}."
        )
    if (is_invalid := ~event.isin([0, 1])).any():
        raise InputError(
            f"event must be 1, or 0 if censored, but it is neither for {format_names(survival.index[is_invalid])}."
        )
    if event.sum() < 2:
        raise InputError("The survival table has fewer than 2 events.")
    return time.to_numpy(), event.to_numpy() == 1


def fit_columns(values: Array, time: Array, event: Array) -> tuple[Array, Array]:
    """Return each column's coefficient and Wald z. NaN excludes a sample from its column's regression."""
    order = np.argsort(-time, kind="stable")
    columns, time, event = np.ascontiguousarray(values[order].T), time[order], event[order]
    coefficients, z = np.zeros(len(columns)), np.zeros(len(columns))
    threads.split_range(
        lambda start, stop: _fit_columns(columns[start:stop], time, event, coefficients[start:stop], z[start:stop]),
        len(columns),
        50.0 * columns.size,
    )
    return coefficients, z


@inlined
def _shift_origin(sums: _Sums, beta: float, step: float) -> _Sums:
    """Return the sums after the origin of x has moved by ``step``."""
    factor, (zeroth, first, second) = np.exp(-beta * step), sums
    return factor * zeroth, factor * (first - step * zeroth), factor * (second - step * (2 * first - step * zeroth))


@inlined
def _add_sample(sums: _Sums, hazard: float, x: float) -> _Sums:
    return sums[0] + hazard, sums[1] + hazard * x, sums[2] + hazard * x * x


@inlined
def _compute_derivatives(x: Array, time: Array, event: Array, beta: float) -> tuple[float, float]:
    """Return the score and the information. In order of decreasing time, the risk set only grows.

    The origin of x is the sample with the highest hazard so far, so an outlier causes no overflow or cancellation.
    """
    score = information = origin = 0.0
    at_risk = tied = (0.0, 0.0, 0.0)
    n_tied = 0
    for k in range(len(x)):
        if np.isfinite(x[k]):
            step = x[k] - origin
            if at_risk[0] == 0:
                origin = x[k]
            elif beta * step > 0:
                at_risk, tied, origin = _shift_origin(at_risk, beta, step), _shift_origin(tied, beta, step), x[k]
                score -= n_tied * step
            hazard = np.exp(beta * (x[k] - origin))
            at_risk = _add_sample(at_risk, hazard, x[k] - origin)
            if event[k]:
                tied = _add_sample(tied, hazard, x[k] - origin)
                score += x[k] - origin
                n_tied += 1
        if k + 1 == len(x) or time[k + 1] != time[k]:
            for tie_index in range(n_tied):
                fraction = tie_index / n_tied
                total = at_risk[0] - fraction * tied[0]
                mean = (at_risk[1] - fraction * tied[1]) / total
                score -= mean
                information += (at_risk[2] - fraction * tied[2]) / total - mean * mean
            tied, n_tied = (0.0, 0.0, 0.0), 0
    return score, max(information, 0.0)


@kernel
def _fit_columns(columns: Array, time: Array, event: Array, coefficients: Array, z: Array) -> None:
    for i in range(len(columns)):
        x, minimum, maximum = columns[i], np.inf, -np.inf
        for value in x:
            if np.isfinite(value):
                minimum, maximum = min(minimum, value), max(maximum, value)
        if not maximum > minimum:
            continue
        for k in range(len(x)):
            x[k] /= maximum - minimum
        # The score decreases in beta, so its sign brackets the root. Bisect if Newton's step leaves the bracket.
        beta, lower, upper, information = 0.0, -np.inf, np.inf, 0.0
        for _ in range(_MAX_ITERATIONS):
            score, information = _compute_derivatives(x, time, event, beta)
            lower, upper = (beta, upper) if score > 0 else (lower, beta)
            newton = beta + score / information
            next_beta = newton if lower < newton < upper else (lower + upper) / 2
            if abs(score) <= _TOLERANCE * np.sqrt(information) or not np.isfinite(next_beta):
                break
            beta = next_beta
        coefficients[i], z[i] = beta / (maximum - minimum), beta * np.sqrt(information)
