"""Survival outcomes among the samples' annotations."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from parcornet.compute.arrays import Array
from parcornet.preprocessing import cox
from parcornet.preprocessing.thresholds import Thresholds

_TIME_HEADING = re.compile(r"(?:(.+)[ ._-])?(?:time|days|months|years)", re.IGNORECASE)


class SurvivalOutcome(NamedTuple):
    name: str
    columns: tuple[str, str]
    """The annotations that hold the time and the event."""
    time: Array
    event: Array
    """1 for an event, 0 if censored, and NaN if either annotation is missing."""


def iter_survival_outcomes(annotations: pd.DataFrame) -> Iterator[SurvivalOutcome]:
    """Yield each pair such as ``time`` and ``event``, ``os_months`` and ``os_status``, or ``OS.time`` and ``OS``."""
    for time_column, times in annotations.items():
        match = _TIME_HEADING.fullmatch(str(time_column))
        # A few distinct times are the design of a time course.
        if not match or times.dtype.kind not in "iuf" or times.nunique() < Thresholds.max_discrete_levels:
            continue
        event_heading = f"{re.escape(match[1])}([ ._-](event|status))?" if match[1] else "event|status"
        time = times.to_numpy(float, na_value=np.nan)
        for event_column, events in annotations.items():
            if re.fullmatch(event_heading, str(event_column), re.IGNORECASE):
                event = cox.parse_events(events).to_numpy()
                if np.isin(event[events.notna()], (0, 1)).all() and not (time < 0).any():
                    name, columns = f"{match[1] or ''} survival".strip(), (str(time_column), str(event_column))
                    yield SurvivalOutcome(name, columns, time, np.where(np.isfinite(time), event, np.nan))
                    break
