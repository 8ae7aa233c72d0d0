"""What goes into a state, and what it hands out."""

import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.cluster.rules import Context
from spkclust.formats.streams import commands_allowed, is_command
from spkclust.kaldi.data import side_command, split_side_command
from spkclust.model.naming import SURE

NAMED = 1
"""An anchor of a name that a person gave."""
MATCHED = 2
"""An anchor of a name that a recipe's --enrol gave, which the next run gives anew."""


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
    channel: str | None = None
    """What an RTTM calls that side."""
    is_turn: bool = False
    """Whether diarization found it. One speaker's turns in a recording are a track, which re-clustering keeps whole."""
    is_saved: bool = False
    """Whether spkclust wrote its file."""
    given: str | None = None
    """The label that it came with."""
    second_voice: float | None = None
    """The chance that it holds two people."""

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


class StoredSegment(NamedTuple):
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
    anchor: int = 0
    """NAMED or MATCHED if its speaker had it when it got its name, and else 0."""
    audio: bytes | None = None
    channel: str | None = None
    is_turn: bool = False
    is_saved: bool = False
    in_result: bool = False
    """Whether the recipe of the folder that the state lies in was last given it."""
    given: str | None = None
    audited: str | None = None
    """What a person has made of the given label."""
    second_voice: float | None = None
    """The chance that it holds two people, if that was checked."""

    @property
    def is_name_sure(self) -> bool:
        return bool(self.confirmed or self.anchor or self.confidence >= SURE)

    @property
    def location(self) -> str:
        """As a wav.scp would have it."""
        return side_command(self.path, self.side) if self.path and self.side else self.path or ""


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
    suggestion: str | None = None
    """For one with no name, an enrolled voice that it may be."""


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
    recordings: Labels
    """For turns, a number for each recording; -1 for clips."""
    seconds: Vector
    """NaN where not known."""
    weights: Vector
    radios: list[Hashable | None]
    vectors: Matrix
    modes: Matrix | None
    embedding: int
    """Rises whenever stored vectors are replaced."""

    def __getitem__(self, is_kept: Labels) -> "Snapshot":
        columns: dict[str, Any] = {name: x[is_kept] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **columns, radios=list(compress(self.radios, is_kept)))

    def rows_of(self, ids: ArrayLike) -> Labels:
        return np.searchsorted(self.ids, np.asarray(ids, int))

    def context(self, **more: Any) -> Context:
        """What a rule may know of these segments."""
        return Context(
            self.seconds, anchors=self.anchors, is_copy=self.is_copy, radios=self.radios, weights=self.weights, **more
        )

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
    in_result: bool = False
    query: str = ""
    """In the key, the path, the speaker's name or the words; or the speaker's number."""
    last_id: int | None = None


EVERYTHING = Search()


@dataclass(frozen=True)
class Action:
    """A correction that can be undone or redone."""

    id: int
    description: str


Event = dict[str, Any]


@dataclass(frozen=True)
class Export:
    """Files that are written from the state: one, or a folder of them."""

    form: str
    path: Path
    options: dict[str, Any] = field(default_factory=dict)
    source: Path | None = None
    """A second file that it needs or writes."""
    keeper: str | None = None
    """Who asked that it follow every correction. With none, it is written again only to forget."""
    id: int = 0
    revision: int | None = None
    """The one that its files show."""


def is_name(text: str) -> bool:
    """Whether a speaker can be called so. Every export can hold such a name: XML has no room for the last two."""
    has_control = any(unicodedata.category(x) in ("Cc", "Cs", "Zl", "Zp") or x in "\ufffe\uffff" for x in text)
    return text != "new" and not has_control


def readable_location(segment: StoredSegment) -> str | None:
    """Where its audio is. A state from someone else must not run anything, so a command counts only if allowed."""
    location = segment.location
    if not location or location == "-" or (segment.side and not split_side_command(location)):
        return None
    is_safe = not is_command(location) or split_side_command(location)
    return location if is_safe or commands_allowed(by_default=False) else None
