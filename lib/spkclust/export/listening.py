"""A whole recording to listen to, without the speech that was forgotten or is not to be shown."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from spkclust.arrays import Vector
from spkclust.audio.decoding import open_audio
from spkclust.audio.samples import resample_blocks
from spkclust.kaldi.data import Segment
from spkclust.state.recordings import playable_location
from spkclust.state.records import StoredSegment
from spkclust.state.store import Store

RATE = 16000
_BLOCK = 2 * RATE
Spans = tuple[tuple[float, float], ...]


def _within(spans: Spans, first: int, count: int) -> Vector:
    inside = np.zeros(count, bool)
    edges = np.rint(np.array(spans).reshape(-1, 2) * RATE).astype(int) - first
    for start, stop in edges[(edges[:, 0] < count) & (edges[:, 1] > 0)].clip(0).tolist():
        inside[start:stop] = True
    return inside


@dataclass(frozen=True)
class _Side:
    location: str
    shown: Spans | None
    """None for all of it."""
    hidden: Spans

    def blocks(self, first: int) -> Iterator[Vector]:
        """Of `_BLOCK` samples, but for the last."""
        with open_audio(self.location) as reader:
            reader.skip_near(first / RATE)
            held = np.zeros(0, np.float32)
            for block in resample_blocks(reader.segment_blocks(Segment("", "", first / RATE, -1)), reader.rate, RATE):
                held = np.concatenate([held, block])
                while len(held) >= _BLOCK:
                    yield self._masked(held[:_BLOCK], first)
                    held, first = held[_BLOCK:], first + _BLOCK
            yield self._masked(held, first)

    def _masked(self, samples: Vector, first: int) -> Vector:
        is_heard = ~_within(self.hidden, first, len(samples))
        return samples * (is_heard if self.shown is None else is_heard & _within(self.shown, first, len(samples)))


@dataclass(frozen=True)
class Listening:
    sides: tuple[_Side, ...]
    seconds: float
    name: str
    """Differs if the samples do."""

    @classmethod
    def of(cls, store: Store, shown: Sequence[StoredSegment]) -> "Listening | None":
        """For some or all of one recording's segments. None if its audio has gone.

        Where any speech is left out, so is all that lies between the turns, since some of it may be that speaker's.
        """
        ids = {x.id for x in shown}
        others = [x for x in store.segments_of_recording(shown[0].recording or "") if x.id not in ids]
        forgotten = store.forgotten()
        is_whole = not others and not forgotten.stretches_of(shown[0].audio) and all(x.is_turn for x in shown)
        sides = []
        for side, first in {x.side: x for x in shown}.items():
            if not (location := playable_location(store, first)):
                return None
            own, hidden = (
                tuple((x.start or 0, x.end or 0) for x in group if x.side == side) for group in (shown, others)
            )
            hidden += tuple((x.start, x.end) for x in forgotten.stretches_of(first.audio, side))
            sides.append(_Side(location, None if is_whole else own, hidden))
        seconds = store.length_of(shown[0].audio) or max(x.end or 0 for x in shown)
        content = repr(
            [shown[0].audio or shown[0].path, {x.side: 0 for x in shown}, *((x.shown, x.hidden) for x in sides)]
        )
        return cls(tuple(sides), seconds, hashlib.sha256(content.encode(errors="surrogateescape")).hexdigest()[:16])

    def blocks(self, first: int = 0) -> Iterator[Vector]:
        """Samples at RATE on the 16-bit scale, from this one on."""
        for parts in zip_longest(*(x.blocks(first) for x in self.sides), fillvalue=np.zeros(0, np.float32)):
            mixed = np.zeros(max(map(len, parts)), np.float32)
            for part in parts:
                mixed[: len(part)] += part
            yield mixed.clip(-32768, 32767)
