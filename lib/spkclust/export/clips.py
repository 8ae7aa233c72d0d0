"""Labels joined with where their segments lie, and the tables made of them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from spkclust.audio.decoding import measure_seconds
from spkclust.audio.folders import read_data
from spkclust.errors import InputError, located, some
from spkclust.formats.keys import escape_cell
from spkclust.formats.rttm import Turn, rttm_bytes, turns_from_windows
from spkclust.formats.sheets import sheet_bytes
from spkclust.formats.text import read_keyed_lines
from spkclust.kaldi.data import DataFolder, Segment, read_segments, read_sides
from spkclust.kaldi.tables import read_labels, read_numbers
from spkclust.state.records import StoredSegment, readable_location
from spkclust.wording import local_time


@dataclass(frozen=True)
class Clip:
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
        clips.append(
            Clip(segment, location, labels[key], confidences.get(key), data.speakers.get(key), names.get(labels[key]))
        )
    return clips


def stored_clip(stored: StoredSegment) -> Clip:
    """A state's segment. One whose length is not known has an end of -1."""
    segment = Segment(
        stored.key, stored.recording or stored.key, stored.start or 0.0, -1.0 if stored.end is None else stored.end
    )
    return Clip(
        segment,
        readable_location(stored) or "",
        str(stored.speaker),
        stored.confidence,
        None,
        stored.name,
        stored.heard,
    )


def clips_sheet(clips: Iterable[Clip], copies: Mapping[str, str], name: str = "") -> bytes:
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
            copies.get(x.segment.key),
        )
        for x in clips
    )
    return sheet_bytes(("key", "speaker", "file", "start", "end", "confidence", "name", "copy_of"), rows, name)


def state_sheet(segments: Sequence[StoredSegment], name: str = "") -> bytes:
    """One row for each segment of a state."""
    keys = {x.id: x.key for x in segments}
    header = "key speaker name confidence first_speaker confirmed added path recording start end seconds heard copy_of"
    rows = (
        (
            *(x.key, x.speaker, x.name, round(x.confidence, 4), x.first_speaker, x.confirmed, local_time(x.added)),
            *(x.path and escape_cell(x.path), x.recording, *(y and round(y, 3) for y in (x.start, x.end, x.seconds))),
            *(local_time(x.heard), keys.get(x.copy_of or 0)),
        )
        for x in segments
    )
    return sheet_bytes(header.split(), rows, name)


def _turns(clips: Iterable[Clip], channel: str) -> Iterator[Turn]:
    cuts = ((clip.segment, clip.name or clip.label) for clip in clips if clip.segment.end >= 0)
    return (
        Turn(x.recording, x.start, x.end, who, channel if x.channel is None else str(1 + x.channel)) for x, who in cuts
    )


def clip_turns(clips: Iterable[Clip], channel: str | None = None) -> list[Turn]:
    """Windows that overlap are cut at their midpoints, and neighbours of one speaker joined."""
    return turns_from_windows(_turns(clips, channel or "1"))


def state_rttm(segments: Iterable[StoredSegment]) -> bytes:
    """The segments whose times are known."""
    return rttm_bytes(sorted(_turns(map(stored_clip, segments), "1")))
