"""What a state hands out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StoredSegment:
    key: str
    speaker: int
    name: str | None
    confidence: float
    first_speaker: int
    """The label that the segment was given on arrival."""
    confirmed: bool
    added: float
    path: str | None


@dataclass(frozen=True)
class StoredSpeaker:
    speaker: int
    name: str | None
    segments: int
    confirmed: int
    first_heard: float
    last_heard: float


@dataclass(frozen=True)
class Change:
    """A segment's new label or, with no key, something that happened to a speaker."""

    change: int
    time: float
    cause: str
    key: str | None
    old_speaker: int | None
    new_speaker: int | None
