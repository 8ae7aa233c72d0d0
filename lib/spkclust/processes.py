"""Worker processes, for work made of so many small numpy calls that threads only queue for the interpreter."""

import fcntl
import os
import pickle
import queue
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NoReturn, TypeVar

from spkclust.parallel import num_threads

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_PIPE_BYTES = 1 << 20
_Ends = tuple[IO[bytes], IO[bytes]]


def _pipe() -> _Ends:
    reading, writing = os.pipe()
    with suppress(OSError):  # a user's pipes have a quota
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return open(reading, "rb"), open(writing, "wb")


def _send(value: object, pipe: IO[bytes]) -> None:
    """Straight from and into the arrays' memory. multiprocessing would hold a long file's features three times."""
    pickle.dump(value, pipe, protocol=5)
    pipe.flush()


def _serve(function: Callable[[_Item], object], items: IO[bytes], answers: IO[bytes]) -> NoReturn:
    """Until a signal comes or the parent is gone."""
    try:
        while True:
            item = pickle.load(items)
            try:
                _send((function(item), None), answers)
            except Exception as error:
                _send((None, error), answers)
    finally:
        os._exit(0)


def _stop(worker: int, ends: _Ends) -> None:
    os.kill(worker, signal.SIGTERM)
    for pipe in ends:
        with suppress(BrokenPipeError):
            pipe.close()
    os.waitpid(worker, 0)


@contextmanager
def in_processes(function: Callable[[_Item], _Result]) -> Iterator[Callable[[_Item], _Result]]:
    """The same function for `parallel_map`, each call running in one of several copies of this process.

    Enter it before any thread starts. Items and results must pickle. Only on Linux is such a copy safe to use,
    so elsewhere the threads do the work themselves.
    """
    if sys.platform != "linux" or num_threads() == 1:
        yield function
        return
    idle: queue.SimpleQueue[_Ends] = queue.SimpleQueue()

    def call(item: _Item) -> _Result:
        items, answers = ends = idle.get()
        try:
            _send(item, items)
            result, error = pickle.load(answers)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise ChildProcessError("a worker process was killed, perhaps for lack of memory") from None
        finally:
            idle.put(ends)
        if error:
            raise error
        return result

    with ExitStack() as stack:
        ours: list[IO[bytes]] = []
        for _ in range(num_threads()):
            (their_items, items), (answers, their_answers) = _pipe(), _pipe()
            ours += [items, answers]
            if not (worker := os.fork()):
                for pipe in ours:
                    pipe.close()
                _serve(function, their_items, their_answers)
            their_items.close()
            their_answers.close()
            stack.callback(_stop, worker, (items, answers))
            idle.put((items, answers))
        yield call
