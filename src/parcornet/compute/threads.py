"""One thread pool for all parallel work, with BLAS limited to one thread in each worker.

No result depends on the number of threads.
"""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from parcornet import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)
_stopped: ContextVar[threading.Event | None] = ContextVar("stopped", default=None)
_count_cores = cache(joblib.cpu_count)
_get_pool = cache(lambda: ThreadPoolExecutor(256, thread_name_prefix="parcornet"))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)


class _SerialBlas:
    """Limits BLAS to one thread until the last of several concurrent fits has ended."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reference_count = 0
        self.controller: Any = None

    def __enter__(self) -> None:
        with self.lock:
            if self.reference_count == 0:
                self.controller = self.controller or ThreadpoolController().select(user_api="blas")
                self.limit = self.controller.limit(limits=1)
            self.reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.reference_count -= 1
            if self.reference_count == 0:
                self.limit.restore_original_limits()


_serial_blas = _SerialBlas()


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Use at most ``n_jobs`` threads inside the block. None or -1 means every core."""
    token = _n_jobs.set(n_jobs)
    try:
        with _serial_blas:
            yield
    finally:
        _n_jobs.reset(token)


def get_thread_count() -> int:
    """Return the number of threads that the current context may use."""
    n_jobs = _n_jobs.get()
    return _count_cores() if n_jobs is None or n_jobs == -1 else n_jobs


def raise_if_cancelled() -> None:
    """Raise CancelledError in a worker whose caller has failed or been interrupted. Long tasks poll this."""
    if (stopped := _stopped.get()) and stopped.is_set():
        raise CancelledError


class _TaskGroup:
    """Tasks on the pool's threads. None outlives the ``with`` block."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self.pending: deque[Future[Any]] = deque()

    def start(self, task: Callable[[Any], object], item: object) -> None:
        def run_single_threaded() -> object:
            _n_jobs.set(1)  # No nested parallelism.
            _stopped.set(self.stopped)
            return task(item)

        self.pending.append(_get_pool().submit(Context().run, run_single_threaded))

    def pop_result(self) -> Any:
        result = self.pending[0].result()
        self.pending.popleft()
        return result

    def __enter__(self) -> "_TaskGroup":
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        if running := [task for task in self.pending if not task.cancel()]:
            wait(running)


def run_tasks(task: Callable[[int, int], object], n_tasks: int, *, report: bool = False) -> None:
    """Call ``task(index, worker)`` for each index. An error or Ctrl-C stops every worker after its current task."""
    counter = itertools.count()

    def run_worker(worker: int) -> None:
        while (index := next(counter)) < n_tasks:
            raise_if_cancelled()
            task(index, worker)
            if report and worker == 0:
                progress.report_fraction((index + 1) / n_tasks)

    with _TaskGroup() as group:
        for worker in range(1, min(get_thread_count(), n_tasks)):
            group.start(run_worker, worker)
        run_worker(0)
        while group.pending:
            if group.pending[0].cancel():
                group.pending.popleft()
            else:
                group.pop_result()


def parallel_map(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return ``list(map(task, items))``, in parallel. Each call is limited to one thread."""
    results: list[Any] = [None] * len(items)

    def run_single_threaded(index: int) -> None:
        _n_jobs.set(1)
        results[index] = task(items[index])

    run_tasks(lambda index, _: copy_context().run(run_single_threaded, index), len(items))
    return results


def parallel_imap(task: Callable[[Item], Result], items: Iterable[Item], max_workers: int = 256) -> Iterator[Result]:
    """Yield ``task(item)`` in order, on at most ``max_workers`` threads. It reads ``items`` lazily."""
    if get_thread_count() == 1:  # Waking a thread for each item would take longer than a small task.
        context = Context()
        context.run(_n_jobs.set, 1)
        context.run(_stopped.set, _stopped.get())
        for item in items:
            raise_if_cancelled()
            yield context.run(task, item)
        return
    workers = min(get_thread_count(), max_workers)
    slots = threading.Semaphore(workers)

    def run_when_slot_is_free(item: Item) -> Result:
        with slots:
            raise_if_cancelled()
            return task(item)

    with _TaskGroup() as group:
        for item in items:
            group.start(run_when_slot_is_free, item)
            if len(group.pending) > 2 * workers:
                yield group.pop_result()
        while group.pending:
            yield group.pop_result()


@contextmanager
def submit_background(task: Callable[[Item], Result], item: Item) -> Iterator[Callable[[], Result]]:
    """Run ``task(item)`` concurrently with the block, which receives a function that waits for the result."""
    if get_thread_count() == 1:
        yield lambda: task(item)
        return
    with _TaskGroup() as group:
        group.start(task, item)
        yield group.pop_result


def split_range(task: Callable[[int, int], object], size: int, cost: float) -> None:
    """Call ``task(start, stop)`` on chunks of ``range(size)``. ``cost`` is the estimated total, in nanoseconds."""
    if cost < 150e3:  # Waking a thread would take longer.
        task(0, size)
        return
    n_chunks = min(size, max(2 * get_thread_count(), int(cost / 20e6)))
    run_tasks(lambda index, _: task(size * index // n_chunks, size * (index + 1) // n_chunks), n_chunks)
