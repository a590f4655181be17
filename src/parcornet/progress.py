"""Progress callbacks for long computations. The library itself prints nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import NamedTuple

__all__ = ["listening"]

Listener = Callable[[str, float | None], None]


class _Stage(NamedTuple):
    name: str
    started: float
    remaining_ratio: float


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_stages: ContextVar[tuple[_Stage, ...]] = ContextVar("stages", default=())


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Follow the progress of the work done inside a ``with`` block.

    Parameters
    ----------
    listener : callable or None
        Called as ``listener(what, seconds_left)``, in the thread that entered the block. ``what`` names the stages,
        outermost first. ``seconds_left`` is None where there is no estimate. A listener of None silences an outer one.

    Returns
    -------
    context manager
        On leaving it, the previous listener is restored.

    Examples
    --------
    >>> from parcornet import Space, progress, simulate
    >>> stages = []
    >>> with progress.listening(lambda what, seconds_left: stages.append(what)):
    ...     model = Space(alpha=0.5).fit(simulate("hub", p=100, n=250).data)
    >>> any("round 1 of 3" in what for what in stages)
    True
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def track_stage(name: str, remaining_ratio: float = 0) -> Iterator[None]:
    """Label the block as stage ``name``. About ``remaining_ratio`` times as much similar work follows it."""
    token = _stages.set((*_stages.get(), _Stage(name, monotonic(), remaining_ratio)))
    try:
        report_fraction(None)
        yield
    finally:
        _stages.reset(token)


def report_fraction(fraction: float | None) -> None:
    """Report the completed ``fraction`` of the innermost stage to the listener. None means unknown."""
    if listener := _listener.get():
        stages = _stages.get()
        seconds_left = _estimate_seconds_left(stages, fraction) if fraction and stages else None
        listener(", ".join(stage.name for stage in stages), seconds_left)


def _estimate_seconds_left(stages: tuple[_Stage, ...], fraction: float) -> float | None:
    now = monotonic()
    elapsed = now - stages[-1].started
    if fraction < 0.05 and elapsed < 10:  # Setup time would dominate the estimate.
        return None
    seconds_left = elapsed * (1 - fraction) / fraction
    for stage in reversed(stages):
        seconds_left += stage.remaining_ratio * (now - stage.started + seconds_left)
    return seconds_left
