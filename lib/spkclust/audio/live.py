"""Audio that is still coming: decoding it as it arrives, and cutting it into transmissions at its pauses."""

import os
import queue
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Vector
from spkclust.audio.chained import decode_stream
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


def _raw_blocks(descriptor: int) -> Iterator[Vector]:
    left = b""
    while data := os.read(descriptor, 1 << 14):
        left += data
        yield np.frombuffer(left, "<i2", len(left) // 2).astype(np.float32)
        left = left[len(left) // 2 * 2 :]


def live_blocks(name: str, rate: int | None) -> Iterator[Vector | None]:
    """Samples at RATE from a pipe, a file or `-`, and None whenever nothing has come for a moment.

    Args:
        rate: that of raw 16-bit samples of one channel; without it, FFmpeg decodes the stream.
    """
    arrived: queue.Queue[Vector | Exception] = queue.Queue(_WAITING_BLOCKS)

    def read() -> None:
        try:
            pipe = 0 if name == "-" else os.open(name, os.O_RDONLY)
            for block in resample_blocks(_raw_blocks(pipe), rate, RATE) if rate else decode_stream(pipe, RATE):
                arrived.put(block)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    played = 0.0  # when what has come would have been heard; a stream may come in bursts
    while True:
        try:
            item = arrived.get(timeout=max(0, played - time.monotonic()) + _STALL_SECONDS)
        except queue.Empty:
            yield None
            continue
        if isinstance(item, StopIteration):
            return
        if isinstance(item, Exception):
            yield None  # ends the transmission in hand
            raise item
        now = time.monotonic()
        played = min(max(played, now) + len(item) / RATE, now + _MOST_LEAD_SECONDS)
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


def transmissions(blocks: Iterable[Vector | None]) -> Iterator[Transmission | None]:
    """Each as soon as it has ended, and None after each block, so that the caller can do other work."""
    squelch = _Squelch()
    left = np.zeros(0, np.float32)
    origin = -np.inf  # the time of the stream's first sample, had it come with no stall
    has_stalled = True

    def timed(found: tuple[int, Vector] | None) -> Transmission | None:
        return Transmission(found[1], origin + found[0] * _FRAME / RATE) if found else None

    for block in blocks:
        if block is None:
            has_stalled = True
            yield timed(squelch.end())
            continue
        if has_stalled:
            origin = max(origin, time.time() - squelch.count * _FRAME / RATE)
            has_stalled = False
        left = np.concatenate([left, block])
        frames, left = np.split(left, [len(left) // _FRAME * _FRAME])
        yield from filter(None, (timed(squelch.add(frame)) for frame in frames.reshape(-1, _FRAME)))
        yield None
    yield timed(squelch.end())
