"""Audio that is still coming: decoding it as it arrives, and cutting it into transmissions at its pauses."""

import os
import queue
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Vector
from spkclust.audio.chained import decode_stream
from spkclust.audio.feeds import Gap, feed_blocks, is_address
from spkclust.audio.samples import resample_blocks

RATE = 16000
_FRAME = RATE // 50
_FLOOR_FRAMES = 3000  # the quietest moment of a minute is the floor
_ABOVE_FLOOR_DB = 10
# Behind a squelch, the air between transmissions is far quieter than any pause within one, so a short gap is an end.
_SQUELCHED_DB = 55
_SQUELCHED_PAUSE_FRAMES = 15
_PAUSE_FRAMES = 35
_MARGIN_FRAMES = 10
_LEAST_FRAMES = 10
_MOST_FRAMES = 1500
_STALL_SECONDS = 0.3  # some receivers send nothing between transmissions
_MOST_LEAD_SECONDS = 2.0
_WAITING_BLOCKS = 256
_BURST_STEP_SECONDS = 0.15
_MOST_BURST_SECONDS = 120
_MOST_DRIFT = 0.001  # of a sender's clock from ours


def _raw_blocks(descriptor: int) -> Iterator[Vector]:
    left = b""
    while data := os.read(descriptor, 1 << 14):
        left += data
        yield np.frombuffer(left, "<i2", len(left) // 2).astype(np.float32)
        left = left[len(left) // 2 * 2 :]


def _source(name: str, rate: int | None) -> Iterator[Vector | Gap]:
    def decode(pipe: int) -> Iterator[Vector]:
        return resample_blocks(_raw_blocks(pipe), rate, RATE) if rate else decode_stream(pipe, RATE)

    if is_address(name):
        return feed_blocks(name, decode)
    return decode(0 if name == "-" else os.open(name, os.O_RDONLY))


class _Arrivals:
    """What a thread has read ahead."""

    def __init__(self, name: str, rate: int | None) -> None:
        self._queue: queue.Queue[Vector | Gap | Exception] = queue.Queue(_WAITING_BLOCKS)
        self._held: Gap | Exception | None = None
        threading.Thread(target=self._read, args=(name, rate), daemon=True).start()

    def _read(self, name: str, rate: int | None) -> None:
        try:
            for item in _source(name, rate):
                self._queue.put(item)
            self._queue.put(StopIteration())
        except Exception as error:
            self._queue.put(error)

    def next(self, seconds: float) -> Vector | Gap | Exception | None:
        held, self._held = self._held, None
        with suppress(queue.Empty):
            return held or self._queue.get(timeout=max(0, seconds))
        return None

    def burst(self, first: Vector) -> Vector:
        """With all that follows much faster than it was spoken, as a server's backlog does on connecting."""
        blocks = [first]
        seconds = earlier = -1.0
        while seconds < _MOST_BURST_SECONDS and (earlier < 0 or seconds - earlier > 2 * _BURST_STEP_SECONDS):
            earlier = seconds = max(seconds, 0)
            deadline = time.monotonic() + _BURST_STEP_SECONDS
            while seconds < _MOST_BURST_SECONDS and time.monotonic() < deadline:
                if not isinstance(item := self.next(deadline - time.monotonic()), np.ndarray):
                    self._held = item
                    break
                blocks.append(item)
                seconds += len(item) / RATE
        return np.concatenate(blocks)


def live_blocks(name: str, rate: int | None, stopping: threading.Event | None = None) -> Iterator[Vector | Gap | None]:
    """Samples at RATE from a pipe, a file, `-` or an address, and None whenever nothing has come for a moment.

    Args:
        rate: that of raw 16-bit samples of one channel; without it, FFmpeg decodes the stream.
        stopping: once it is set, the stream ends.
    """
    arrivals = _Arrivals(name, rate)
    played = 0.0  # when what has come would have been heard; a stream may come in bursts
    is_flowing = False
    while not (stopping and stopping.is_set()):
        item = arrivals.next(max(0, played - time.monotonic()) + _STALL_SECONDS)
        if isinstance(item, StopIteration):
            return
        if isinstance(item, np.ndarray):
            item = item if is_flowing else arrivals.burst(item)
            now = time.monotonic()
            played = min(max(played, now) + len(item) / RATE, now + _MOST_LEAD_SECONDS)
        elif item:
            yield None  # ends the transmission in hand
        if isinstance(item, Exception):
            raise item
        is_flowing = isinstance(item, np.ndarray)
        yield item


@dataclass(frozen=True)
class Transmission:
    samples: Vector
    time: float
    """Of its start, in seconds since 1970."""


class _Squelch:
    """Takes frames, and gives the frames of each transmission at its end."""

    def __init__(self) -> None:
        self._quietest: deque[tuple[int, float]] = deque()
        self._recent: deque[float] = deque(maxlen=3)
        self._frames: list[Vector] = []
        self._levels: list[float] = []
        self._last_active = -1
        self.count = 0

    def _floor(self, power: float) -> float:
        self._recent.append(power)
        level = 10 * np.log10(np.mean(self._recent) + 1)
        while self._quietest and self._quietest[-1][1] >= level:
            self._quietest.pop()
        self._quietest.append((self.count, level))
        if self._quietest[0][0] < self.count - _FLOOR_FRAMES:
            self._quietest.popleft()
        return self._quietest[0][1]

    def add(self, frame: Vector) -> tuple[int, Vector] | None:
        self.count += 1
        floor = self._floor(power := float(frame.var()))
        self._frames.append(frame)
        self._levels.append(10 * np.log10(power + 1))
        # The floor may only now have fallen below what came before.
        active = np.flatnonzero(np.array(self._levels) > floor + _ABOVE_FLOOR_DB)
        self._last_active = active[-1] if len(active) else -1
        if not len(active):
            del self._frames[:-_PAUSE_FRAMES], self._levels[:-_PAUSE_FRAMES]
            return None
        is_squelched = max(self._levels) > floor + _SQUELCHED_DB
        pause = len(self._frames) - 1 - self._last_active
        if pause >= (_SQUELCHED_PAUSE_FRAMES if is_squelched else _PAUSE_FRAMES) or len(self._frames) >= _MOST_FRAMES:
            return self.end()
        return None

    def end(self) -> tuple[int, Vector] | None:
        """(the number of its first frame, its samples) of the open transmission, unless that is only a click."""
        if self._last_active < 0:
            return None
        active = np.flatnonzero(np.array(self._levels) > self._quietest[0][1] + _ABOVE_FLOOR_DB)
        first, stop = max(0, active[0] - _MARGIN_FRAMES), active[-1] + 1 + _MARGIN_FRAMES
        found = int(self.count - len(self._frames) + first), np.concatenate(self._frames[first:stop])
        del self._frames[:stop], self._levels[:stop]
        self._last_active = -1
        return found if len(active) >= _LEAST_FRAMES else None


def transmissions(blocks: Iterable[Vector | Gap | None]) -> Iterator[Transmission | Gap | None]:
    """Each as soon as it has ended, and None after each block, so that the caller can do other work."""
    squelch = _Squelch()
    left = np.zeros(0, np.float32)
    origin = -np.inf  # the time of the stream's first sample, had it come with no stall
    has_stalled = True

    def timed(found: tuple[int, Vector] | None) -> Transmission | None:
        return Transmission(found[1], origin + found[0] * _FRAME / RATE) if found else None

    for block in blocks:
        if not isinstance(block, np.ndarray):
            has_stalled = True
            yield block or timed(squelch.end())
            continue
        latest = time.time() - (squelch.count * _FRAME + len(left) + len(block)) / RATE  # or this is yet to be said
        origin = latest if has_stalled else max(min(origin, latest), origin - _MOST_DRIFT * len(block) / RATE)
        has_stalled = False
        left = np.concatenate([left, block])
        frames, left = np.split(left, [len(left) // _FRAME * _FRAME])
        yield from filter(None, (timed(squelch.add(frame)) for frame in frames.reshape(-1, _FRAME)))
        yield None
    yield timed(squelch.end())
