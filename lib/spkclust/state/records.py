"""What goes into a state, and what it hands out."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.cluster.rules import Context
from spkclust.formats.streams import is_plain_file
from spkclust.kaldi.data import side_command, split_side_command
from spkclust.model.naming import SURE


@dataclass(frozen=True)
class Arrival:
    """A segment to label. Only the key and the vector are needed."""

    key: str
    vector: Vector
    path: str | None = None
    seconds: float | None = None
    """Of speech."""
    recording: str | None = None
    start: float | None = None
    end: float | None = None
    heard: float | None = None
    """When it was recorded, in seconds since 1970; by default when it is labelled."""
    audio: bytes | None = None
    """A digest of its recording's samples, by which it is known under any name."""
    system: str | None = None
    """The radio system, within which talkgroups and unit ids hold."""
    talkgroup: int | None = None
    unit: int | None = None
    side: str | None = None
    """The part of the file that it is from, such as channel=1 or track=0; by default the mix."""

    @property
    def radio(self) -> Hashable | None:
        return None if self.unit is None else (self.system, self.unit)


@dataclass(frozen=True)
class Assignment:
    """The answer for an arrival."""

    key: str
    speaker: int | None
    """None for a segment that was forgotten, and is not taken back."""
    confidence: float
    name: str | None = None
    """The speaker's name, only if the confidence is high."""
    suggestion: str | None = None
    """A name that may be right, where none is given."""


@dataclass(frozen=True)
class StoredSegment:
    """A segment as it stands. What was not known of it on arrival is None."""

    key: str
    speaker: int
    name: str | None
    confidence: float
    first_speaker: int
    """The label that the segment was given on arrival."""
    confirmed: bool
    added: float
    path: str | None
    recording: str | None = None
    start: float | None = None
    end: float | None = None
    seconds: float | None = None
    heard: float = 0.0
    id: int = 0
    copy_of: int | None = None
    """The `id` of an earlier segment that holds the same speech."""
    system: str | None = None
    talkgroup: int | None = None
    unit: int | None = None
    side: str | None = None
    anchor: bool = False
    """Whether a person gave it its speaker's name, as by naming that speaker while it was there."""

    @property
    def is_name_sure(self) -> bool:
        return bool(self.confirmed or self.anchor or self.confidence >= SURE)

    @property
    def marked_name(self) -> str | None:
        """With a question mark where it is only suggested."""
        return self.name if self.is_name_sure or not self.name else f"{self.name}?"


@dataclass(frozen=True)
class StoredSpeaker:
    """A speaker, and the totals of its segments."""

    speaker: int
    name: str | None
    segments: int
    confirmed: int
    first_heard: float
    last_heard: float
    seconds: float = 0.0


@dataclass(frozen=True)
class Change:
    """A segment's new label or, with no key, something that happened to a speaker."""

    change: int
    time: float
    cause: str
    key: str | None
    old_speaker: int | None
    new_speaker: int | None


@dataclass(frozen=True)
class Snapshot:
    """All segments as arrays, in order of arrival.

    A segment's voice is its speaker's number from before any merge. The rules model each voice apart, so one
    person on two radios stays recognisable on both.
    """

    ids: Labels
    speakers: Labels
    voices: Labels
    confirmed: Labels
    is_copy: Labels
    relabelled: Labels
    """True where the speaker is not the one given on arrival."""
    anchors: Labels
    seconds: Vector
    """NaN where not known."""
    radios: list[Hashable | None]
    vectors: Matrix
    modes: Matrix | None

    def rows_of(self, ids: ArrayLike) -> Labels:
        return np.searchsorted(self.ids, np.asarray(ids, int))

    def context(self, **more: Any) -> Context:
        """What a rule may know of these segments."""
        return Context(self.seconds, anchors=self.anchors, is_copy=self.is_copy, radios=self.radios, **more)

    @property
    def speaker_of_voice(self) -> dict[int, int]:
        return dict(zip(self.voices.tolist(), self.speakers.tolist(), strict=True))


@dataclass(frozen=True)
class Search:
    """What segments must have to be found."""

    speaker: int | None = None
    text: str = ""
    """In the key or the path."""
    talkgroup: int | None = None
    unit: int | None = None
    earliest: float | None = None
    latest: float | None = None
    """Times of recording, in seconds since 1970."""


EVERYTHING = Search()


@dataclass(frozen=True)
class Action:
    """A correction that can be undone or redone."""

    id: int
    description: str


Event = dict[str, Any]


def readable_location(segment: StoredSegment) -> str | None:
    """Where its audio is, unless that is a command: a state from someone else must not run anything."""
    if not segment.path or not (is_plain_file(segment.path) or split_side_command(segment.path)):
        return None
    location = side_command(segment.path, segment.side) if segment.side else segment.path
    return location if not segment.side or split_side_command(location) else None
