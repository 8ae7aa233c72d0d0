"""What goes into a state, and what it hands out."""

from dataclasses import dataclass

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.formats.streams import is_plain_file
from spkclust.kaldi.data import split_channel_command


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
    seconds: Vector
    """NaN where not known."""
    vectors: Matrix
    modes: Matrix | None

    @property
    def speaker_of_voice(self) -> dict[int, int]:
        return dict(zip(self.voices.tolist(), self.speakers.tolist(), strict=True))


def readable_location(segment: StoredSegment) -> str | None:
    """Where its audio is, unless that is a command: a state from someone else must not run anything."""
    return (
        segment.path if segment.path and (is_plain_file(segment.path) or split_channel_command(segment.path)) else None
    )
