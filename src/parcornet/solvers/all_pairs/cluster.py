"""The scan of all pairs on a Dask cluster. Each worker runs the CPU scan on its partition of the tiles.

Tasks refer only to the standard library. Our code is sent as scattered data, which the scheduler never unpickles, so
only the workers need parcornet.
"""

import itertools
import operator
import pkgutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from parcornet import __version__, progress
from parcornet.compute import threads
from parcornet.compute.arrays import Array
from parcornet.errors import InputError, import_optional
from parcornet.solvers.all_pairs.scan import Request, TopPartners, find_top_partners
from parcornet.solvers.inner_products import InnerProducts

_MIN_NODES = 128  # For fewer nodes, a local scan is faster than the communication.
_MAX_ATTEMPTS = 5
_WORKER_LOST_ERRORS = (CancelledError, KeyError, OSError)  # Dask raises these on contacting a dead worker.
_CONNECT_TIMEOUT_SECONDS, _POLL_SECONDS = 10, 0.2
_PICKLED_LIBRARIES = ("python", "numpy", "scipy", "pandas")  # Their objects are pickled, which most versions survive.


def connect(address: str) -> Any:
    """Return a client connected to the scheduler at ``address``."""
    distributed = import_optional("distributed", "dask", "--scheduler")
    try:
        host, port = distributed.comm.get_address_host_port(address)
    except ValueError:
        host, port = "", 0
    if not (host and 0 < port < 2**16):
        raise InputError(f"--scheduler takes an address such as tcp://HOST:8786, not {address!r}.")
    try:
        return distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS)
    except OSError:
        raise InputError(f"No Dask scheduler answered at {address} within {_CONNECT_TIMEOUT_SECONDS} s.") from None
    except Exception as error:
        raise InputError(
            f"The scheduler at {address} cannot be used ({_summarize_error(error)}). "
            f"Check that it runs distributed {distributed.__version__}, as this computer does."
        ) from None


@dataclass
class _Broadcast:
    """Data that each worker receives once, and keeps for the lifetime of this object.

    Each copy has its own key, since Dask would drop replicas between scans and send them again.
    """

    data: Any
    copies: dict[str, Any] = field(default_factory=dict)


class Cluster:
    def __init__(self, client: Any) -> None:
        self.distributed, self.client = import_optional("distributed", "dask", "A cluster"), client
        if not isinstance(client, self.distributed.Client):
            raise InputError(f"client must be a distributed.Client, such as Client('tcp://HOST:8786'), not {client!r}.")
        self.columns = _Broadcast(None)
        self.checked: set[str] = set()
        if self.is_open:
            with self._translate_errors():
                self._check(list(client.nthreads()))

    @property
    def is_open(self) -> bool:
        """Whether the client is running. A lazy result may be read after it closes, and is then computed locally."""
        return bool(self.client.status == "running")

    def find_top_partners(self, variables: InnerProducts, request: Request) -> tuple[TopPartners, Array]:
        if not self.is_open or request.selected.sum() < _MIN_NODES:
            return find_top_partners(variables, request)
        if self.columns.data is not variables.columns:
            self.columns = _Broadcast(variables.columns)
        top_partners, error = TopPartners(request, request.nodes), np.zeros(variables.p)
        with self._translate_errors():
            n_partitions = len(self._wait_for_workers())
            partitions = self._iter_results(
                self.columns, partial(_scan_partition, variables.n_samples, request, n_partitions), n_partitions
            )
            for done, (_, (indices, entries, rounding)) in enumerate(partitions, 1):
                error = np.maximum(error, rounding)  # The workers' processors may differ.
                top_partners.insert(indices, entries)
                progress.report_fraction(done / n_partitions)
        return top_partners, error

    def parallel_imap(self, task: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
        """Yield ``task(item)`` in order, each on one thread of the cluster. ``task`` may hold the whole table."""
        finished, next_index = {}, 0
        with self._translate_errors():
            for index, result in self._iter_results(_Broadcast(task), partial(_run_single_threaded, items), len(items)):
                finished[index] = result
                while next_index in finished:
                    yield finished.pop(next_index)
                    next_index += 1

    def _iter_results(
        self, broadcast: _Broadcast, task: Callable[[Any, int], Any], n_tasks: int
    ) -> Iterator[tuple[int, Any]]:
        """Yield each index with ``task(broadcast.data, index)``, in order of completion, retrying lost tasks."""
        remaining = set(range(n_tasks))
        for _ in range(_MAX_ATTEMPTS):
            for index, result in self._try_tasks(broadcast, task, sorted(remaining)):
                remaining.remove(index)
                yield index, result
            if not remaining:
                return
        raise InputError(
            f"The cluster lost a worker {_MAX_ATTEMPTS} times in one step. The likeliest cause is too little memory: "
            "each needs 0.5 GiB, three times the table's size, and 1 kB for each variable."
        )

    def _try_tasks(self, broadcast: _Broadcast, task: Callable[[Any, int], Any], indices: list[int]) -> Iterator[Any]:
        """Yield the tasks that complete. When a worker dies, its copy is lost and Dask cancels its tasks."""
        futures, workers = {}, self._wait_for_workers()
        try:
            with suppress(*_WORKER_LOST_ERRORS):
                copies, (sent,) = self._replicate(broadcast, workers), self.client.scatter([task], hash=False)
                for index, (worker, copy) in zip(indices, itertools.cycle(copies.items())):
                    placement = {"workers": [worker], "allow_other_workers": True}
                    futures[self.client.submit(operator.call, sent, copy, index, pure=False, **placement)] = index
            for future in self.distributed.as_completed(list(futures), loop=self.client.loop):
                with suppress(CancelledError, self.distributed.KilledWorker):
                    yield futures[future], future.result()
        finally:
            self.client.cancel(list(futures))

    def _replicate(self, broadcast: _Broadcast, workers: list[str]) -> dict[str, Any]:
        broadcast.copies = copies = {
            worker: copy for worker, copy in broadcast.copies.items() if copy.status == "finished"
        }
        if missing := [worker for worker in workers if worker not in copies]:
            with progress.track_stage("sending the data"):
                for done, worker in enumerate(missing, 1):
                    with suppress(*_WORKER_LOST_ERRORS):
                        (copies[worker],) = self.client.scatter([broadcast.data], [worker], hash=False, timeout=2)
                    progress.report_fraction(done / len(missing))
        return {worker: copies[worker] for worker in workers if worker in copies}

    def _wait_for_workers(self) -> list[str]:
        if not (workers := list(self.client.nthreads())):
            # An adaptive cluster starts no worker until it has a task. This one is unrunnable, since no worker is
            # checked yet.
            placeholder = self.client.submit(int, pure=False, resources={"unavailable-resource": 1})
            with progress.track_stage("waiting for a worker"):
                while not (workers := list(self.client.nthreads())):
                    time.sleep(_POLL_SECONDS)
                    progress.report_fraction(None)
            placeholder.cancel()
        self._check(workers)
        return workers

    def _check(self, workers: list[str]) -> None:
        """Raise InputError for a worker with another version of parcornet or none, or with an incompatible Dask."""
        if not (new := sorted(set(workers) - self.checked)):
            return
        found = self.client.run(pkgutil.resolve_name, "parcornet:__version__", workers=new, on_error="return")
        for worker, version in found.items():
            # Any other exception means that the worker has just died.
            if isinstance(version, ImportError | str) and version != __version__:
                problem = f"has parcornet {version}" if isinstance(version, str) else "cannot import parcornet"
                raise InputError(f"The worker at {worker} {problem}. Install parcornet {__version__} on every worker.")
        versions = self.client.get_versions()
        expected_version = versions["scheduler"]["packages"]["distributed"]
        for worker, info in versions["workers"].items():
            if (version := info["packages"]["distributed"]) != expected_version:
                raise InputError(
                    f"The worker at {worker} has distributed {version}, and its scheduler {expected_version}. "
                    "Install the same version on both."
                )
        self.checked.update(new)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert failures to InputError. Library versions often differ harmlessly, so they are reported only then."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if not self.is_open or isinstance(error, self.distributed.comm.CommClosedError):
                raise InputError("The connection to the cluster's scheduler was lost.") from None
            self._check(list(self.client.nthreads()))  # A worker may have joined since the last check.
            if not (differences := self._list_version_differences()):
                raise
            raise InputError(
                f"The cluster failed ({_summarize_error(error)}). Its versions differ from this computer's: "
                f"{'; '.join(differences)}. Install the same ones everywhere."
            ) from None

    def _list_version_differences(self) -> list[str]:
        found = self.client.get_versions(packages=["scipy"])
        processes = [("the scheduler", found["scheduler"], ["distributed"])]
        processes += [("a worker", info, ["distributed", *_PICKLED_LIBRARIES]) for info in found["workers"].values()]
        local = found["client"]["packages"]
        return sorted(
            {
                f"{role} has {name} {remote['packages'].get(name)}, not {local[name]}".replace(".final.0", "")
                for role, remote, names in processes
                for name in names
                if remote["packages"].get(name) != local[name]
            }
        )


def _summarize_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:120]


def _run_single_threaded(items: list[Any], task: Callable[[Any], Any], index: int) -> Any:
    with threads.limit_threads(1):
        return task(items[index])


def _scan_partition(
    n_samples: int, request: Request, n_partitions: int, columns: Array, partition_index: int
) -> tuple[Array, Array, Array]:
    worker = import_optional("distributed", "dask", "A cluster").get_worker()
    with threads.limit_threads(worker.state.nthreads):
        variables = InnerProducts(n_samples, columns, None)
        top_partners, error = find_top_partners(variables, request, slice(partition_index, None, n_partitions))
    return *top_partners.get_entries(), error
