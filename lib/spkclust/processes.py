"""Worker processes, for work made of so many small numpy calls that threads only queue for the interpreter."""

import mmap
import os
import pickle
import queue
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any, NoReturn, TypeVar

from spkclust.parallel import num_threads, parallel_map

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_SHARED_BYTES = 1 << 24
_LENGTH_BYTES = 8


class _Channel:
    """One process's end of a line to another, on which the two take turns.

    Arrays go through shared memory. What does not fit there goes through the pipe, straight from and into the arrays:
    multiprocessing would hold a long file's features three times.
    """

    def __init__(self, reading: int, writing: int, theirs: mmap.mmap, ours: mmap.mmap) -> None:
        self._incoming, self._outgoing = open(reading, "rb"), open(writing, "wb")  # noqa: SIM115
        self._theirs, self._ours = memoryview(theirs), ours

    @classmethod
    def pair(cls) -> tuple["_Channel", "_Channel"]:
        there, back, memories = os.pipe(), os.pipe(), [mmap.mmap(-1, _SHARED_BYTES) for _ in range(2)]
        return cls(back[0], there[1], *memories), cls(there[0], back[1], *memories[::-1])

    def _needs_pipe(self, buffer: pickle.PickleBuffer) -> bool:
        data = buffer.raw()
        padding = -len(data) % _LENGTH_BYTES  # keeps the next array aligned
        if self._ours.tell() + _LENGTH_BYTES + len(data) + padding > _SHARED_BYTES:
            return True
        for part in (len(data).to_bytes(_LENGTH_BYTES, "little"), data, bytes(padding)):
            self._ours.write(part)
        return False

    def _shared_buffers(self) -> Iterator[memoryview]:
        position = 0
        while True:
            start = position + _LENGTH_BYTES
            end = start + int.from_bytes(self._theirs[position:start], "little")
            yield self._theirs[start:end]
            position = end + -end % _LENGTH_BYTES

    def send(self, value: object) -> None:
        self._ours.seek(0)
        pickle.dump(value, self._outgoing, protocol=5, buffer_callback=self._needs_pipe)
        self._outgoing.flush()

    def receive(self, *, to_keep: bool) -> Any:
        """Arrays that are not `to_keep` last only until the next value comes."""
        buffers = self._shared_buffers()
        return pickle.load(self._incoming, buffers=map(bytearray, buffers) if to_keep else buffers)

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._outgoing.close()
        self._incoming.close()


def _serve(function: Callable[[_Item], object], parent: _Channel) -> NoReturn:
    """Until a signal comes or the parent is gone."""
    try:
        while True:
            item = parent.receive(to_keep=False)
            try:
                parent.send((function(item), None))
            except Exception as error:
                parent.send((None, error))
    finally:
        os._exit(0)


def _stop(worker: int, channel: _Channel) -> None:
    os.kill(worker, signal.SIGTERM)
    channel.close()
    os.waitpid(worker, 0)


@contextmanager
def in_processes(function: Callable[[_Item], _Result]) -> Iterator[Callable[[_Item], _Result]]:
    """The same function for `parallel_map`, each call running in one of several copies of this process.

    Enter it while no thread is at work. Items and results must pickle, and an item's arrays last only for its call.
    Only on Linux is such a copy safe to use, so elsewhere the threads do the work themselves.
    """
    if sys.platform != "linux" or num_threads() == 1:
        yield function
        return
    idle: queue.SimpleQueue[_Channel] = queue.SimpleQueue()

    def call(item: _Item) -> _Result:
        channel = idle.get()
        try:
            channel.send(item)
            result, error = channel.receive(to_keep=True)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise ChildProcessError("a worker process was killed, perhaps for lack of memory") from None
        finally:
            idle.put(channel)
        if error:
            raise error
        return result

    with ExitStack() as stack:
        channels = []
        for _ in range(num_threads()):
            ours, theirs = _Channel.pair()
            channels.append(ours)
            if not (worker := os.fork()):
                for channel in channels:
                    channel.close()
                _serve(function, theirs)
            theirs.close()
            stack.callback(_stop, worker, ours)
            idle.put(ours)
        yield call


def map_in_workers(function: Callable[[_Item], _Result], items: Iterable[_Item], processes: bool) -> Iterator[_Result]:
    """`parallel_map`. With `processes`, the function runs as `in_processes` says."""
    with in_processes(function) if processes else nullcontext(function) as call:
        yield from parallel_map(call, items)
