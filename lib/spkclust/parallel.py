"""Blocks of work spread over threads or processes that each use one BLAS thread."""

import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()
_limit_lock = threading.RLock()
_limit_users = 0
_limit: Any = None
_users_values: dict[str, str | None] = {}


def limit_native_threads(**variables: str) -> None:
    """Set variables that libraries read as they load. `child_environment` leaves them out again."""
    for name, value in variables.items():
        _users_values.setdefault(name, os.environ.get(name))
        os.environ[name] = value


def child_environment() -> dict[str, str]:
    """The environment for a program that we start: the user's own."""
    return {name: value for name, value in {**os.environ, **_users_values}.items() if value is not None}


def num_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def num_threads() -> int:
    return int(os.environ.get("SPKCLUST_NUM_THREADS") or 0) or num_cores()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Counted, because streaming maps overlap without nesting."""
    global _limit, _limit_users
    with _limit_lock:
        if not _limit_users:
            _limit = _blas().limit(limits=1)
        _limit_users += 1
    try:
        yield
    finally:
        with _limit_lock:
            _limit_users -= 1
            if not _limit_users:
                _limit.restore_original_limits()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits no threads."""
    return ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "active", True))


def _map_ahead(pool: Executor, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`Executor.map` would read all the items first."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * num_threads():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like map, in order, reading only a few items ahead so that streams stay streams."""
    with single_blas_thread():
        if num_threads() == 1 or getattr(_worker, "active", False):
            yield from map(function, items)
        else:
            yield from _map_ahead(_pool(num_threads(), os.getpid()), function, items)


def _start_process(function: Callable[[Any], Any]) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        signal.raise_signal(signal.SIGKILL)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    _worker.active = True
    _worker.function = function
    threading.Thread(target=end_with_parent, daemon=True).start()


def _call_in_process(item: Any) -> Any:
    return _worker.function(item)


def map_in_workers(function: Callable[[Item], Result], items: Iterable[Item], processes: bool) -> Iterator[Result]:
    """`parallel_map`, or with `processes` the same in forked copies of this process, where Linux makes that safe.

    Those suit many small numpy calls, for which threads only queue for the interpreter. Items and results must pickle.
    """
    # A child of `multiprocessing` closes a pool's queues as it ends, and then waits for the pool's workers for ever.
    can_fork = sys.platform == "linux" and multiprocessing.parent_process() is None
    if not processes or not can_fork or num_threads() == 1:
        yield from parallel_map(function, items)
        return
    pool = ProcessPoolExecutor(num_threads(), multiprocessing.get_context("fork"), _start_process, (function,))
    try:
        with single_blas_thread():
            pool.submit(int)  # forks them now, or they would hold the pipes that reading the items opens
            yield from _map_ahead(pool, _call_in_process, items)
        pool.shutdown()
    except BrokenProcessPool:
        raise ChildProcessError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # an interrupt does not wait for work in hand


def slices(total: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def map_blocks(function: Callable[[slice], Result], total: int, size: int) -> list[Result]:
    """Call `function` on consecutive slices of range(total)."""
    blocks = slices(total, size)
    return [function(blocks[0])] if len(blocks) == 1 else list(parallel_map(function, blocks))


def batched(items: Iterable[Item], limit: int, size: Callable[[Item], int] = lambda _: 1) -> Iterator[list[Item]]:
    """Lists of consecutive items whose sizes add up to about `limit`."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= limit:
            yield batch
            batch = []
            total = 0
    if batch:
        yield batch


def waiting_batches(items: Iterator[Item], most: int = 256) -> Iterator[list[Item]]:
    """Whatever has arrived by now, as soon as there is anything. A thread reads ahead."""
    arrived: queue.Queue[Item | Exception] = queue.Queue(4 * most)

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    batch: list[Item] = []
    while not isinstance(item := arrived.get(), Exception):
        batch.append(item)
        if arrived.empty() or len(batch) == most:
            yield batch
            batch = []
    if batch:
        yield batch
    if not isinstance(item, StopIteration):
        raise item
