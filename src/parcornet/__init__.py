"""Sparse partial-correlation networks and their hubs, from tables with far more variables than samples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0.dev0"

if TYPE_CHECKING:
    from parcornet import progress
    from parcornet.differential.compare import compare
    from parcornet.errors import DataWarning, InputError, TooLargeError
    from parcornet.estimators.lasso import lasso
    from parcornet.estimators.methods import Concord, GraphicalLasso, Neighborhood, Space
    from parcornet.estimators.path import Path
    from parcornet.estimators.prior import Prior
    from parcornet.estimators.replication import assess_replication
    from parcornet.io.read import read_dataset, read_table
    from parcornet.io.readers.metadata import read_annotations, read_edges
    from parcornet.preprocessing.collapse import collapse
    from parcornet.preprocessing.frames import cox_regressions, cox_screen, most_variable, transform
    from parcornet.report import plots
    from parcornet.results.comparison import Comparison
    from parcornet.results.loading import load
    from parcornet.results.network import Network
    from parcornet.results.replication import Replication
    from parcornet.simulation.evaluation import evaluate, evaluate_path, power_at_fdr
    from parcornet.simulation.simulate import Simulation, simulate

__all__ = [
    "Comparison", "Concord", "DataWarning", "GraphicalLasso", "InputError", "Neighborhood", "Network", "Path", "Prior",
    "Replication", "Simulation", "Space", "TooLargeError", "assess_replication",
    "collapse", "compare", "cox_regressions", "cox_screen", "evaluate",
    "evaluate_path", "lasso", "load", "most_variable", "plots", "power_at_fdr", "progress", "read_annotations",
    "read_dataset", "read_edges", "read_table", "simulate", "transform",
]  # fmt: skip

# Names are imported on first use, so that `parcornet --help` need not load NumPy.
_PUBLIC_MODULES = {"plots": "report.plots", "progress": "progress"}
_MODULES = {
    "io.read": "read_dataset read_table",
    "io.readers.metadata": "read_annotations read_edges",
    "preprocessing.frames": "cox_regressions cox_screen most_variable transform",
    "preprocessing.collapse": "collapse",
    "errors": "DataWarning InputError TooLargeError",
    "results.comparison": "Comparison",
    "results.loading": "load",
    "differential.compare": "compare",
    "estimators.lasso": "lasso",
    "estimators.methods": "Concord GraphicalLasso Neighborhood Space",
    "estimators.path": "Path",
    "estimators.prior": "Prior",
    "estimators.replication": "assess_replication",
    "results.network": "Network",
    "results.replication": "Replication",
    "simulation.evaluation": "evaluate evaluate_path power_at_fdr",
    "simulation.simulate": "Simulation simulate",
}


def __getattr__(name: str) -> Any:
    if name in _PUBLIC_MODULES:
        return import_module(f"parcornet.{_PUBLIC_MODULES[name]}")
    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(import_module(f"parcornet.{module}"), name)
    raise AttributeError(f"module 'parcornet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
