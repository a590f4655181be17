"""Terminal output: messages, progress, warnings and errors."""

import math
import shutil
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from parcornet import progress
from parcornet.cli import interpreter
from parcornet.errors import InputError, ResultWarning

_INITIAL_DELAY_SECONDS = 1.0
_TERMINAL_INTERVAL_SECONDS, _LOG_INTERVAL_SECONDS = 0.2, 10.0


def print_message(text: str, error: bool = False) -> None:
    """Replace control characters and escape unencodable ones, since ``text`` may contain names from users' files."""
    stream = sys.stderr if error else sys.stdout
    text = "".join(character if character.isprintable() or character == "\n" else "?" for character in text)
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


class _ProgressDisplay:
    """After an initial delay, rewrites one line on a terminal, or appends lines at a longer interval to a log."""

    def __init__(self) -> None:
        self.is_terminal = sys.stderr.isatty()
        self.interval = _TERMINAL_INTERVAL_SECONDS if self.is_terminal else _LOG_INTERVAL_SECONDS
        self.next_update_time = time.monotonic() + _INITIAL_DELAY_SECONDS + self.interval

    def __call__(self, stage: str, seconds_left: float | None) -> None:
        now = time.monotonic()
        if now < self.next_update_time or not stage:
            return
        self.next_update_time, line = now + self.interval, stage
        if seconds_left is not None:
            duration = f"{math.ceil(seconds_left)} s" if seconds_left < 120 else f"{seconds_left / 60:.0f} min"
            line += f": about {duration} left"
        if self.is_terminal:
            print(f"\r\x1b[K{line[1 - shutil.get_terminal_size().columns :]}\r", end="", file=sys.stderr, flush=True)
        else:
            print_message(line, error=True)

    def clear(self) -> None:
        if self.is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


@contextmanager
def show_progress() -> Iterator[None]:
    interpreter.resume_collection()
    display = _ProgressDisplay()
    try:
        with progress.listening(display):
            yield
    finally:
        display.clear()


@contextmanager
def handle_errors() -> Iterator[None]:
    """Convert each error that the user can correct to one line and an exit code.

    Of the warnings, only a ``ResultWarning`` is printed. The commands print other data warnings as the result's notes.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("always", ResultWarning)
            warnings.showwarning = lambda message, *_, **__: print_message(f"Warning: {message}", error=True)
            yield
    except InputError as error:
        _exit_with_error(f"Error: {error}", 2)
    except MemoryError:
        _exit_with_error("Error: memory ran out. Keep fewer variables (--top-variable), or raise the penalty.", 1)
    except OSError as error:
        _exit_with_error(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1)
    except KeyboardInterrupt:
        _exit_with_error("Interrupted.", 130)


def _exit_with_error(message: str, exit_code: int) -> None:
    print_message(message, error=True)
    raise typer.Exit(exit_code)
