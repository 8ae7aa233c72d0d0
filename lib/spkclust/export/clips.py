"""Labels joined with where their segments lie, and the tables made of them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from spkclust.audio.decoding import measure_seconds
from spkclust.audio.folders import read_data
from spkclust.errors import InputError, located, some
from spkclust.formats.keys import escape_cell
from spkclust.formats.rttm import Turn
from spkclust.formats.sheets import sheet_bytes
from spkclust.formats.text import read_keyed_lines
from spkclust.kaldi.data import DataFolder, Segment, file_of, read_segments, read_sides
from spkclust.kaldi.tables import read_labels, read_numbers
from spkclust.state.records import StoredSegment
from spkclust.wording import local_time

_LIKE_A_LABEL = re.compile(r"speaker\s+\d+(\s+#\d+)*", re.IGNORECASE)


def called(label: str, name: str | None) -> str:
    """A speaker's label in text for people. A name that reads as another's label gets the speaker's number."""
    unnamed = f"Speaker {label}"
    if not name or name == unnamed:
        return unnamed
    return f"{name} #{label}" if _LIKE_A_LABEL.fullmatch(name) else name


class Clip(NamedTuple):
    """A labelled segment."""

    segment: Segment
    location: str
    label: str
    confidence: float | None = None
    speaker: str | None = None
    """The true one, where it is known."""
    name: str | None = None
    heard: float | None = None
    """When it was recorded, in seconds since 1970."""
    side: tuple[str, str] | None = None
    """The file's key and the channel, where its recording is one side of a file."""
    copy_of: str | None = None
    second_voice: float | None = None
    is_name_sure: bool = True

    @property
    def recording(self) -> str:
        return self.side[0] if self.side else self.segment.recording

    @property
    def channel(self) -> str:
        return self.side[1] if self.side else str(1 + (self.segment.channel or 0))

    @property
    def file(self) -> str:
        return file_of(self.location)

    @property
    def called(self) -> str:
        return called(self.label, self.name)

    def turn(self, speaker: str) -> Turn:
        return Turn(self.recording, self.segment.start, self.segment.end, speaker, self.channel)


def read_names(path: str | None) -> dict[str, str]:
    """Label to name, as name-clusters writes them."""
    return {label: name for _, label, name in read_keyed_lines(path)} if path else {}


def read_segment_lists(source: str) -> DataFolder:
    """A data folder or a folder of audio; or, for vectors whose audio is elsewhere, only a segments file."""
    segments_file = source if os.path.isfile(source) else os.path.join(source, "segments")
    if os.path.exists(os.path.join(source, "wav.scp")) or not os.path.exists(segments_file):
        return read_data(source)[0]
    segments = read_segments(segments_file)
    sides_file = os.path.join(source, "reco2file_and_channel")
    return DataFolder(
        {x.recording: "" for x in segments}, segments, {}, read_sides(sides_file) if os.path.exists(sides_file) else {}
    )


def read_clips(
    data: DataFolder, labels_source: str, confidence_file: str | None, utt2dur: str | None, names_file: str | None
) -> list[Clip]:
    """The labelled segments, by recording and then by time."""
    labels = read_labels(labels_source)
    names = read_names(names_file)
    segments = sorted((x for x in data.segments if x.key in labels), key=lambda x: (x.recording, x.start, x.key))
    if unknown := labels.keys() - {segment.key for segment in segments}:
        raise InputError(f"{labels_source}: {len(unknown)} keys are not in the data folder: {some(unknown)}")
    confidences, lengths = (read_numbers(name) if name else {} for name in (confidence_file, utt2dur))
    if confidence_file and (missing := labels.keys() - confidences.keys()):
        raise InputError(f"{confidence_file} lacks {len(missing)} keys: {some(missing)}")
    clips = []
    for segment in segments:
        key = segment.key
        location = data.recordings[segment.recording]
        if key in lengths and not 0 <= segment.end < segment.start + lengths[key] + 0.001:
            segment = replace(segment, end=round(segment.start + lengths[key], 4))
        elif segment.end < 0:
            with located(location or key):
                segment = replace(segment, end=round(measure_seconds(location), 4))
        label = labels[key]
        known = confidences.get(key), data.speakers.get(key), names.get(label)
        clips.append(Clip(segment, location, label, *known, side=data.sides.get(segment.recording)))
    return clips


def turn_clip(turn: Turn, data: DataFolder, names: Mapping[str, str]) -> Clip:
    segment = Segment("", turn.recording, turn.start, turn.end)
    location = data.recordings.get(turn.recording, "")
    name = names.get(turn.speaker)
    return Clip(segment, location, turn.speaker, turn.confidence, name=name, side=data.sides.get(turn.recording))


def stored_clip(x: StoredSegment, keys: Mapping[int, str] | None = None) -> Clip:
    """A state's segment. One whose length is not known has an end of -1.

    Args:
        keys: by id, of the segments that it may be a copy of.
    """
    segment = Segment(x.key, x.recording or x.key, x.start or 0.0, -1.0 if x.end is None else x.end)
    side = (segment.recording, x.channel) if x.channel else None
    original = keys.get(x.copy_of) if keys and x.copy_of else None
    known = round(x.confidence, 6), x.audited or x.given, x.name, x.heard, side, original
    return Clip(segment, x.location, str(x.speaker), *known, x.second_voice, x.is_name_sure)


def one_word_labels(clips: Iterable[Clip]) -> dict[str, str]:
    """By number: each speaker's name or else that number, for forms in which no two may read alike as one word."""
    names = {x.label: x.name for x in clips}
    labels = {number: number for number, name in names.items() if not name}
    owners: dict[str, str | None] = dict.fromkeys(labels)
    for number in sorted(names.keys() - labels.keys(), key=lambda x: (len(x), x)):
        label = name = names[number] or ""
        while owners.setdefault("_".join(label.split()), name) != name:
            label = f"#{label}"
        labels[number] = label
    return labels


def doubt_cell(name: str | None, is_sure: bool) -> int | None:
    """For the column `name_in_doubt`."""
    return int(not is_sure) if name else None


def clips_sheet(clips: Iterable[Clip], name: str = "") -> bytes:
    """One row a segment."""
    rows = (
        (
            x.segment.key,
            x.label,
            escape_cell(x.location),
            x.segment.start,
            x.segment.end,
            x.confidence,
            x.name,
            x.copy_of,
            doubt_cell(x.name, x.is_name_sure),
            x.second_voice,
        )
        for x in clips
    )
    return sheet_bytes(
        ("key", "speaker", "file", "start", "end", "confidence", "name", "copy_of", "name_in_doubt", "second_voice"),
        rows,
        name,
    )


def with_copies(clips: Iterable[Clip], copies_file: str | None) -> list[Clip]:
    copies = read_labels(copies_file) if copies_file else {}
    return [clip._replace(copy_of=copies.get(clip.segment.key)) for clip in clips]


def state_sheet(segments: Sequence[StoredSegment], name: str = "") -> bytes:
    """One row for each segment of a state."""
    keys = {x.id: x.key for x in segments}
    header = "key speaker name confidence first_speaker confirmed added path recording start end seconds heard copy_of"
    rows = (
        (
            *(x.key, x.speaker, x.name, round(x.confidence, 4), x.first_speaker, x.confirmed),
            *(local_time(x.added), x.path and escape_cell(x.path), x.recording),
            *(seconds and round(seconds, 3) for seconds in (x.start, x.end, x.seconds)),
            *(local_time(x.heard), keys.get(x.copy_of or 0), x.system, x.talkgroup, x.unit),
            doubt_cell(x.name, x.is_name_sure),
            x.second_voice and round(x.second_voice, 4),
        )
        for x in segments
    )
    return sheet_bytes([*header.split(), "system", "talkgroup", "unit", "name_in_doubt", "second_voice"], rows, name)
