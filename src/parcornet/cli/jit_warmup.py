"""On a cold cache, a child process compiles the kernels that run after the solver, in parallel with it."""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress

from parcornet.cli import interpreter
from parcornet.compute import jit, threads


def schedule_warmup(stack: ExitStack) -> None:
    """Start the child process at the first cache miss, and kill it when ``stack`` closes."""

    def start_child() -> None:
        # The child uses this process's sys.path, and -P excludes the working directory.
        command, environment = [sys.executable, "-P", "-m", __name__], {"PYTHONPATH": os.pathsep.join(sys.path)}
        null_device = subprocess.DEVNULL
        with suppress(OSError):  # This process then compiles every kernel.
            child = subprocess.Popen(
                command, stdin=null_device, stdout=null_device, stderr=null_device, env=os.environ | environment
            )
            stack.callback(stack.enter_context(child).kill)

    if threads.get_thread_count() > 1:
        stack.enter_context(jit.call_on_first_compilation(start_child))


def _compile_downstream_kernels() -> None:
    """Fit uncorrelated variables, which skip the solver and reach the edge tests and the layout at once."""
    import pandas as pd
    from scipy.linalg import hadamard

    from parcornet.estimators.methods import Space
    from parcornet.report.scene import build_scene

    build_scene(Space(adjust="none", n_jobs=1).fit(pd.DataFrame(hadamard(16)[:, 1:])).network_)


if __name__ == "__main__":
    interpreter.pause_collection()
    _compile_downstream_kernels()
