"""Numba's on-disk cache, in a directory that is keyed by the source of all kernels.

Numba checks only the file that defines a kernel, so it would miss a change in an inlined helper from another file.
"""

import hashlib
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event


def _hash_kernel_sources() -> str:
    """Return a digest of Numba's version and of every module that uses the compiler."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"numba" in source or b"compute.jit" in source:
            digest.update(source)
    return digest.hexdigest()[:16]


def _find_cache_directory() -> Path | None:
    """Return a keyed subdirectory of the location that Numba would choose, or None if no location is writable."""
    with suppress(RuntimeError):
        if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            probe: Any = numba.njit(cache=True)(_hash_kernel_sources)  # Never compiled.
            return Path(probe.stats.cache_path, _hash_kernel_sources())
    return None


_DIRECTORY = _find_cache_directory()
_CONFIG_LOCK = threading.Lock()


def _is_cached(dispatcher: Any) -> bool:
    path = dispatcher.stats.cache_path
    return bool(path) and Path(path).parent == _DIRECTORY


def create_dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return ``numba.njit(**options)(function)``, cached in the keyed directory or else not at all."""
    config: Any = numba.config
    if _DIRECTORY:
        # Numba reads CACHE_DIR only when it decorates a function, so the caller's own functions are unaffected.
        with _CONFIG_LOCK, suppress(RuntimeError):
            previous, config.CACHE_DIR = config.CACHE_DIR, str(_DIRECTORY)
            try:
                if _is_cached(dispatcher := numba.njit(cache=True, **options)(function)):
                    return dispatcher
            finally:
                config.CACHE_DIR = previous
    return numba.njit(**options)(function)


class _WriteLock(event.Listener, threading.local):
    """Holds a file lock from the end of a kernel's compilation until the compiler exits, while Numba saves it.

    Without it, two processes that save different signatures can choose the same file name, and the cache's index
    then points at the wrong machine code.
    """

    def __init__(self) -> None:
        self.depth, self.stack = 0, ExitStack()

    def on_start(self, started: Any) -> None:
        self.depth += started.kind == "numba:compiler_lock"

    def on_end(self, ended: Any) -> None:
        if ended.kind == "numba:compiler_lock":
            self.depth = max(self.depth - 1, 0)
            if self.depth == 0:
                self.stack.close()
        elif _DIRECTORY and hasattr(dispatcher := ended.data["dispatcher"], "stats") and _is_cached(dispatcher):
            from filelock import FileLock  # Slow to import, and unused once the cache is filled.

            with suppress(OSError, NotImplementedError):  # A timeout, or a file system without locks.
                self.stack.enter_context(FileLock(_DIRECTORY / "write.lock", timeout=60))


_write_lock = _WriteLock()
event.register("numba:compiler_lock", _write_lock)
event.register("numba:compile", _write_lock)
