import threading
import time

import pytest

from parcornet import progress
from parcornet.compute import threads


def test_parallel_imap_preserves_order_and_thread_limit():
    running, concurrency = [], []

    def run_task(item):
        running.append(item)
        concurrency.append(len(running))
        time.sleep(0.002 * (item % 3))
        running.remove(item)
        return item, threads.get_thread_count()

    with threads.limit_threads(2):
        assert list(threads.parallel_imap(run_task, range(30))) == [(item, 1) for item in range(30)]
    assert max(concurrency) == 2


def test_failure_cancels_and_joins_workers():
    started, ended = threading.Event(), []

    def run_task(_, worker):
        if worker == 0:
            assert started.wait(30)
            raise KeyboardInterrupt
        started.set()
        deadline = time.monotonic() + 10
        try:
            while time.monotonic() < deadline:
                threads.raise_if_cancelled()
        finally:
            time.sleep(0.1)
            ended.append(time.monotonic() < deadline)

    with threads.limit_threads(2), pytest.raises(KeyboardInterrupt):
        threads.run_tasks(run_task, 2)
    assert ended == [True]


def test_only_the_callers_thread_reports_progress():
    thread_ids = set()
    with threads.limit_threads(2), progress.listening(lambda *_: thread_ids.add(threading.get_ident())):
        list(threads.parallel_imap(lambda _: progress.report_fraction(None), range(8)))
        progress.report_fraction(None)
    assert thread_ids == {threading.get_ident()}


def test_worker_exception_propagates():
    barrier = threading.Barrier(2, timeout=30)

    def run_task(_, worker):
        barrier.wait()
        if worker:
            raise MemoryError

    with threads.limit_threads(2), pytest.raises(MemoryError):
        threads.run_tasks(run_task, 2)


def test_blas_has_one_thread_until_the_last_fit_ends():
    def get_blas_thread_counts():
        return {library["num_threads"] for library in blas.info()}

    with threads.limit_threads(1):
        blas = threads._serial_blas.controller
    if not blas.info():
        pytest.skip("this BLAS cannot be limited")
    with blas.limit(limits=2):
        with threads.limit_threads(2):
            with threads.limit_threads(2):
                assert get_blas_thread_counts() == {1}
            assert get_blas_thread_counts() == {1}
        assert get_blas_thread_counts() == {2}


def test_parallel_imap_consumes_items_lazily():
    items = iter(range(100))
    with threads.limit_threads(2):
        results = threads.parallel_imap(str, items)
        assert next(results) == "0"
        results.close()
    assert next(items) < 10
