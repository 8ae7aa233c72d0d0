"""Who spoke when, in each form that users take it in. Recipes, states and the review page all write through these."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from spkclust.export.clips import Clip
from spkclust.formats.annotations import audacity_labels, elan, textgrid
from spkclust.formats.keys import escape_cell, path_for_key, short_file_name
from spkclust.formats.ownership import writing_into
from spkclust.formats.rttm import Turn, join_neighbours, rttm_bytes, turns_from_windows
from spkclust.formats.sheets import sheet_bytes
from spkclust.formats.streams import is_plain_file, write_files
from spkclust.formats.transcripts.cues import Cue, Transcript
from spkclust.formats.transcripts.files import transcript_bytes


def _timed(clips: Iterable[Clip]) -> list[Clip]:
    return sorted((x for x in clips if x.segment.end >= 0), key=lambda x: x.turn(x.label))


def by_recording(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    """Those whose times are known, in order, with the sides of a file together."""
    grouped: dict[str, list[Clip]] = {}
    for clip in _timed(clips):
        grouped.setdefault(clip.recording, []).append(clip)
    return grouped


def _rttm_turns(clips: Iterable[Clip]) -> list[Turn]:
    """A name that is also the number of a speaker who has none gets a # in front."""
    clips = _timed(clips)
    numbers = {x.label for x in clips if not x.name}
    return [x.turn(f"#{x.name}" if x.name in numbers else x.name or x.label) for x in clips]


def turns_rttm(clips: Iterable[Clip]) -> bytes:
    return rttm_bytes(_rttm_turns(clips))


def windows_rttm(clips: Iterable[Clip], channel: str | None = None) -> bytes:
    """Windows that overlap are cut at their midpoints, and neighbours of one speaker joined.

    Args:
        channel: for the clips that have none of their own.
    """
    placed = (
        x if x.side or x.segment.channel is not None else replace(x, side=(x.recording, channel or "1")) for x in clips
    )
    return rttm_bytes(turns_from_windows(_rttm_turns(placed)))


def turns_sheet(clips: Iterable[Clip], name: str = "") -> bytes:
    """One row a turn."""
    rows = (
        (x.recording, round(x.segment.start, 3), round(x.segment.end, 3), x.label, x.name, escape_cell(x.file))
        + (x.channel, x.confidence and round(x.confidence, 4))
        for x in _timed(clips)
    )
    return sheet_bytes(("recording", "start", "end", "speaker", "name", "file", "channel", "confidence"), rows, name)


def talk_times_sheet(clips: Iterable[Clip], name: str = "") -> bytes:
    """One row for each speaker in each recording, the most talkative first."""
    rows = []
    for recording, own in by_recording(clips).items():
        names = {x.label: x.name for x in sorted(own, key=lambda x: x.confidence or 0)}
        lengths: dict[str, list[float]] = {}
        for turn in join_neighbours(replace(x.turn(x.label), channel="1") for x in own):
            lengths.setdefault(turn.speaker, []).append(turn.end - turn.start)
        total = sum(map(sum, lengths.values())) or 1
        for label in sorted(lengths, key=lambda x: -sum(lengths[x])):
            seconds = sum(lengths[label])
            rows.append(
                (recording, label, names[label], round(seconds, 3), round(seconds / total, 4), len(lengths[label]))
            )
    return sheet_bytes(("recording", "speaker", "name", "seconds", "share", "turns"), rows, name)


def _called_turns(clips: Sequence[Clip]) -> list[Turn]:
    return [x.turn(escape_cell(x.called)) for x in clips]


def _captions(clips: Sequence[Clip]) -> bytes:
    """They show who talks."""
    cues = [Cue.whole(x.speaker, x.start, x.end, speaker=x.speaker) for x in _called_turns(clips)]
    return transcript_bytes(Transcript(cues), ".vtt")


ANNOTATIONS: dict[str, tuple[str, Callable[[Sequence[Clip]], bytes]]] = {
    "audacity": (".txt", lambda clips: audacity_labels(_called_turns(clips))),
    "webvtt": (".vtt", _captions),
    "textgrid": (".TextGrid", lambda clips: textgrid(_called_turns(clips))),
    "elan": (".eaf", lambda clips: elan(_called_turns(clips), clips[0].file if is_plain_file(clips[0].file) else "")),
}
"""Forms that have a file for each recording: its ending, and what it holds."""


def paths_for(recordings: Iterable[str]) -> dict[str, str]:
    """Below an output folder and without an ending, each under the recording's own name."""
    paths = {recording: path_for_key(recording) for recording in recordings}
    return paths if len(set(paths.values())) == len(paths) else {x: short_file_name(x) for x in paths}


def write_folder(folder: str | Path, contents: Mapping[str, bytes], *, overwrite: bool = False) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    with writing_into(folder, contents, overwrite=overwrite):
        for name, content in contents.items():
            write_files({Path(folder, name): content})


def write_annotations(
    folders: Mapping[str, str | Path | None], clips: Iterable[Clip], *, overwrite: bool = False
) -> None:
    """Each of the ANNOTATIONS for which there is a folder."""
    grouped = by_recording(clips)
    for form, (ending, content_of) in ANNOTATIONS.items():
        if folder := folders.get(form):
            contents = {path + ending: content_of(grouped[x]) for x, path in paths_for(grouped).items()}
            write_folder(folder, contents, overwrite=overwrite)
