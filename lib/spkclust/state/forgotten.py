"""What stays of forgotten speech: enough to know it again, and nothing to rebuild it from."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkclust.arrays import Vector, unit_rows
from spkclust.formats.recorders import frequency_of
from spkclust.state.migration.marks import is_marked_by_earlier_format
from spkclust.state.records import Arrival, StoredSegment

MOST_SHARE = 0.25
"""A clip, subsegment or cue of which more was forgotten is taken for that speech."""
_MOST_SHARE_ON_AIR = 0.5  # a recorder's times are whole seconds, so neighbours may seem to overlap
_STEPS_A_DEVIATION = 32  # far coarser than rounding, and far finer than the difference between two utterances
_END_OF_ANY = 1e9


class Stretch(NamedTuple):
    side: str | None
    start: float
    end: float


def mark(kind: str, content: str | bytes) -> bytes:
    return hashlib.sha256(f"{kind} ".encode() + (content.encode() if isinstance(content, str) else content)).digest()


def _vector_marks(vector: Vector) -> list[bytes]:
    """An exact one, and three of offset grids: rounding may carry a vector across one, but hardly all."""
    steps = unit_rows(vector.astype(np.float64)) * _STEPS_A_DEVIATION * len(vector) ** 0.5
    offsets = (1 / 6, 1 / 2, 5 / 6) if len(vector) >= 16 else ()
    grids = (mark(f"grid{n}", np.floor(steps + offset).astype("<i4").tobytes()) for n, offset in enumerate(offsets))
    return [mark("vector", vector.astype("<f4").tobytes()), *grids]


def _on_air(segment: Arrival | StoredSegment) -> tuple[bytes, Stretch] | None:
    """A call may come again in another format or in parts, which only its time on the air shows."""
    if segment.talkgroup is None or segment.heard is None or segment.end is None:
        return None
    channel = mark("talkgroup", f"{segment.talkgroup} {frequency_of(Path(segment.path or ''))}")
    return channel, Stretch(None, segment.heard, segment.heard + segment.end - (segment.start or 0))


def share_within(stretches: Iterable[Stretch], start: float, end: float) -> float:
    covered = sum(max(0, min(end, x.end) - max(start, x.start)) for x in stretches)
    return covered / (end - start) if end > start else float(any(x.start <= start <= x.end for x in stretches))


@dataclass(frozen=True)
class Forgotten:
    marks: set[bytes] = field(default_factory=set)
    stretches: dict[bytes, list[Stretch]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.marks or self.stretches)

    def add_stretch(self, audio: bytes, stretch: Stretch) -> None:
        self.stretches.setdefault(mark("recording", audio), []).append(stretch)

    def add(self, segment: StoredSegment, vector: Vector) -> None:
        self.marks.update(
            [mark("key of audio" if segment.audio else "key of vector", segment.key), *_vector_marks(vector)]
        )
        if segment.audio:
            end = _END_OF_ANY if segment.end is None else segment.end
            self.add_stretch(segment.audio, Stretch(segment.side, segment.start or 0, end))
        if on_air := _on_air(segment):
            self.stretches.setdefault(on_air[0], []).append(on_air[1])

    def stretches_of(self, audio: bytes | None, side: str | None = None) -> Sequence[Stretch]:
        """Those that can be heard on this side of a recording; by default on any."""
        own = self.stretches.get(mark("recording", audio), ()) if audio and self.stretches else ()
        return [x for x in own if side is None or x.side in (None, side)]

    def holds_name(self, name: str) -> bool:
        return mark("name", name) in self.marks

    def holds(self, arrival: Arrival, *, is_opus: bool = False) -> bool:
        """Where the forgotten audio can be compared with this one's, a key that they share does not count."""
        if not self:
            return False
        marks = [mark("key of vector", arrival.key), *([] if arrival.audio else [mark("key of audio", arrival.key)])]
        if not self.marks.isdisjoint(marks + (_vector_marks(arrival.vector) if len(arrival.vector) else [])):
            return True
        span = arrival.start or 0, arrival.end or 0
        if share_within(self.stretches_of(arrival.audio, arrival.side), *span) > MOST_SHARE:
            return True
        on_air = _on_air(arrival)
        if on_air and share_within(self.stretches.get(on_air[0], ()), *on_air[1][1:]) > _MOST_SHARE_ON_AIR:
            return True
        return is_marked_by_earlier_format(lambda *what: mark(*what) in self.marks, arrival, is_opus)
