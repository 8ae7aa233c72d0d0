"""Data folders that Kaldi's own scripts accept, checked before any long work starts."""

import json
import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spkclust.audio.decoding import check_readable, measure_seconds
from spkclust.audio.folders import data_from_manifest, file_stamp, read_data
from spkclust.audio.sides import split_sides
from spkclust.errors import InputError, some
from spkclust.formats import manifests
from spkclust.formats.ownership import writing_into
from spkclust.formats.streams import split_offset, write_files
from spkclust.formats.transcripts.files import TranscriptFinder
from spkclust.kaldi.data import LISTS, DataFolder, file_of, side_command
from spkclust.parallel import parallel_map

MANIFEST = "manifest.copy"
MANIFEST_NOTES = "manifest.notes"
_LEAST_SECONDS = 0.001


def _side_location(location: str, channel: int) -> str:
    side = f"channel={channel}"
    return f"{location} {side_command('-', side)}" if location.endswith("|") else side_command(location, side)


def _seconds_or_nothing(location: str) -> float:
    try:
        return measure_seconds(location)
    except InputError:  # the stage that reads it gives the reason, beside the key
        return 0.0


def for_kaldi(data: DataFolder, *, always_segments: bool = True) -> DataFolder:
    """The same segments with true ends in place of -1, and a recording of its own for each channel that is named."""
    recordings = dict(data.recordings)
    sides = dict(data.sides)
    segments = []
    for segment in data.segments:
        if segment.channel is not None:
            letter = chr(ord("a") + segment.channel) if segment.channel < 26 else str(segment.channel)
            side = f"{segment.recording}-{letter}"
            location = _side_location(data.recordings[segment.recording], segment.channel)
            if recordings.setdefault(side, location) != location:
                raise InputError(f"{side} is both a recording and a channel of {segment.recording}; rename one")
            sides[side] = data.sides.get(segment.recording, (segment.recording,))[0], letter.upper()
            segment = replace(segment, recording=side, channel=None)
        segments.append(segment)
    data = DataFolder(recordings, segments, data.speakers, sides)
    if data.is_whole_recordings and not always_segments:
        return data
    open_ended = sorted({segment.recording for segment in segments if segment.end < 0})
    ends = dict(
        zip(open_ended, parallel_map(_seconds_or_nothing, map(recordings.__getitem__, open_ended)), strict=True)
    )
    for place, segment in enumerate(segments):
        end = math.ceil(ends[segment.recording] * 10_000) / 10_000 if segment.end < 0 else segment.end
        segments[place] = replace(segment, end=end if end > segment.start else segment.start + _LEAST_SECONDS)
    return data


def _files_behind(data: DataFolder) -> set[str]:
    files: set[str] = set()
    for key in sorted({segment.recording for segment in data.segments}):
        location = file_of(data.recordings[key])
        if location.endswith("|"):
            files.update(word for word in location.split() if os.path.isfile(word))
        elif not Path(path := split_offset(location)[0]).is_file():
            raise InputError(f"wav.scp, key {key}: no such file {path}")
        else:
            files.add(path)
    return files


def prepare_data(
    sources: Sequence[str | Path],
    target: str | Path,
    *,
    speakers_from_folders: bool = False,
    skip: Path | None = None,
    always_segments: bool = True,
    overwrite: bool = False,
    audio_column: str | None = None,
    speaker_column: str | None = None,
    channels: str = "mix",
) -> DataFolder:
    """Check data folders, audio or manifests, and write them as one data folder, with what recipes need beside it."""
    data = DataFolder({}, [], {})
    ignored = {}
    target = Path(target)
    kept: dict[str, bytes] = {}
    for folder in map(Path, sources):
        if folder.resolve() == target.resolve():
            raise InputError(f"{folder} would be overwritten: give another folder for the output")
        if folder.is_file() and (audio_column or folder.suffix.lower() in manifests.ENDINGS):
            more, others = data_from_manifest(manifests.Manifest(folder, audio_column), speaker_column)
            notes = json.dumps({"name": folder.name, "audio_column": audio_column})
            kept = {MANIFEST: folder.read_bytes(), MANIFEST_NOTES: notes.encode()} if len(sources) == 1 else {}
        else:
            more, others = read_data(folder, speakers_from_folders=speakers_from_folders, skip=skip)
        ignored.update(others)
        data.add(more, str(folder))
    if unlabelled := data.speakers and {segment.key for segment in data.segments} - data.speakers.keys():
        warnings.warn(f"{len(unlabelled)} segments have no speaker: {some(unlabelled)}", stacklevel=1)
    if ignored:
        warnings.warn(
            f"{len(ignored)} files are left out, as listed in {target / 'ignored'}: {some(ignored)}", stacklevel=1
        )
    files = _files_behind(data)
    check_readable(Path(x) for x in data.recordings.values() if x in files and x.lower().endswith(".sph"))
    data = for_kaldi(data if channels == "mix" else split_sides(data, channels), always_segments=always_segments)
    known = {segment.key: data.speakers[segment.key] for segment in data.segments if segment.key in data.speakers}
    lists = {"audio.stamps": {path: file_stamp(path) for path in files}, "ignored": ignored, "reference": known}
    finder = TranscriptFinder()
    lists["transcripts.stamps"] = {str(x): file_stamp(x) for path in files for x in finder.beside(Path(path))}
    with writing_into(target, [*LISTS, *lists, MANIFEST, MANIFEST_NOTES], overwrite=overwrite):
        for stale in {MANIFEST, MANIFEST_NOTES} - kept.keys():
            (target / stale).unlink(missing_ok=True)
        write_files({target / name: content for name, content in kept.items()})
        data.write(target, always_segments=always_segments)
        write_files(
            {target / name: "".join(f"{x} {rows[x]}\n" for x in sorted(rows)).encode() for name, rows in lists.items()}
        )
    return data
