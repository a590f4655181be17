"""Garbage collector settings for the command's own process, where collection would dominate a short run."""

import atexit
import gc

_COLLECTION_THRESHOLD = 50_000


def pause_collection() -> None:
    """Disable collection during imports, which create many objects and no garbage, and skip it at exit."""
    gc.disable()
    atexit.register(gc.freeze)


def resume_collection() -> None:
    """Enable collection before long work. Objects that already exist are frozen, and never traversed."""
    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(_COLLECTION_THRESHOLD)
        gc.enable()
