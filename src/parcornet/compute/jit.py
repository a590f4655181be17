"""Decorators that compile kernels with Numba."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from parcornet.compute.cache import create_dispatcher
from parcornet.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reassociated, so that they vectorise. Infinities and NaN keep their IEEE semantics.
# Kernels allocate nothing, so they need no reference counting, which would double the cost of a coordinate update.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk if a directory is writable."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return cast(Function, _raise_jit_disabled)
    return cast(Function, create_dispatcher(function, _OPTIONS | {"nogil": True}))


def _raise_jit_disabled(*_: object) -> None:
    raise InputError("The solver uses vector instructions, and so needs Numba's compiler. Unset NUMBA_DISABLE_JIT.")


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


class _FirstCompilationListener(event.Listener):
    def __init__(self, callback: Callable[[], object]) -> None:
        self.pending = [callback]

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__  # None for other libraries' generated functions.
        if self.pending and isinstance(module, str) and module.startswith("parcornet."):
            self.pending.pop()()

    def on_end(self, ended: Any) -> None:
        pass


def call_on_first_compilation(callback: Callable[[], object]) -> AbstractContextManager[Any]:
    """Call ``callback`` once, at the first cache miss of a kernel inside the ``with`` block."""
    return event.install_listener("numba:compile", _FirstCompilationListener(callback))


_NOTICE = "parcornet is compiling its solver for this computer. It takes a few seconds, and is cached."
event.register("numba:compile", _FirstCompilationListener(lambda: logging.getLogger("parcornet").warning(_NOTICE)))
