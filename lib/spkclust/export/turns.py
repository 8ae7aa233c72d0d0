"""Who spoke when, in each form that users take it in. Recipes, states and the review page all write through these."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from spkclust.export.clips import Clip, doubt_cell, one_word_labels
from spkclust.formats.annotations import audacity_labels, elan, textgrid
from spkclust.formats.keys import escape_cell, path_for_key, short_file_name
from spkclust.formats.ownership import writing_into
from spkclust.formats.rttm import Turn, join_neighbours, rttm_bytes, turns_from_windows
from spkclust.formats.sheets import sheet_bytes
from spkclust.formats.streams import is_plain_file, write_files
from spkclust.formats.transcripts.cues import Cue, Transcript
from spkclust.formats.transcripts.files import transcript_bytes


def _timed(clips: Iterable[Clip]) -> list[Clip]:
    return sorted(
        (x for x in clips if x.segment.end >= 0), key=lambda x: (x.recording, x.segment.start, x.segment.end, x.label)
    )


def by_recording(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    """Those whose times are known, in order, with the sides of a file together."""
    grouped: dict[str, list[Clip]] = {}
    for clip in _timed(clips):
        grouped.setdefault(clip.recording, []).append(clip)
    return grouped


def turns_rttm(clips: Iterable[Clip]) -> bytes:
    clips = _timed(clips)
    labels = one_word_labels(clips)
    return rttm_bytes(x.turn(labels[x.label]) for x in clips)


def windows_rttm(clips: Sequence[Clip], channel: str | None = None) -> bytes:
    """Windows that overlap are cut at their midpoints, and neighbours of one speaker joined.

    Args:
        channel: for the clips that have none of their own.
    """
    labels = one_word_labels(clips)
    if channel:
        clips = [
            x if x.side or x.segment.channel is not None else x._replace(side=(x.recording, channel)) for x in clips
        ]
    return rttm_bytes(turns_from_windows(x.turn(labels[x.label]) for x in clips if x.segment.end >= 0))


def turns_sheet(clips: Iterable[Clip], name: str = "") -> bytes:
    """One row a turn."""
    rows = (
        (x.recording, round(x.segment.start, 3), round(x.segment.end, 3), x.label, x.name, escape_cell(x.file))
        + (x.channel, x.confidence and round(x.confidence, 4), doubt_cell(x.name, x.is_name_sure))
        for x in _timed(clips)
    )
    return sheet_bytes(
        ("recording", "start", "end", "speaker", "name", "file", "channel", "confidence", "name_in_doubt"), rows, name
    )


def talk_times_sheet(clips: Iterable[Clip], name: str = "", suggestions: Mapping[int, str] | None = None) -> bytes:
    """One row for each speaker in each recording, the most talkative first."""
    likely = {str(number): x for number, x in (suggestions or {}).items()}
    rows = []
    for recording, own in by_recording(clips).items():
        names = {x.label: x.name for x in own}
        lengths: dict[str, list[float]] = {}
        for turn in join_neighbours(replace(x.turn(x.label), channel="1") for x in own):
            lengths.setdefault(turn.speaker, []).append(turn.end - turn.start)
        total = sum(map(sum, lengths.values())) or 1
        for label in sorted(lengths, key=lambda x: -sum(lengths[x])):
            seconds = sum(lengths[label])
            rows.append(
                (
                    recording,
                    label,
                    names[label],
                    round(seconds, 3),
                    round(seconds / total, 4),
                    len(lengths[label]),
                    likely.get(label),
                )
            )
    return sheet_bytes(("recording", "speaker", "name", "seconds", "share", "turns", "suggestion"), rows, name)


def _called_turns(clips: Sequence[Clip]) -> list[Turn]:
    return [x.turn(x.called) for x in clips]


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


def paths_for(recordings: Mapping[str, Sequence[Clip]], *, keep_endings: bool = True) -> dict[str, str]:
    """Below an output folder, each under the recording's own name.

    Args:
        keep_endings: false drops that of its audio file, where the name has it and no two would then be alike.
    """
    stems = {x: x if keep_endings else x.removesuffix(Path(own[0].file).suffix) or x for x, own in recordings.items()}
    uses = Counter(stems.values())
    paths = {recording: path_for_key(stem if uses[stem] == 1 else recording) for recording, stem in stems.items()}
    return paths if len(set(paths.values())) == len(paths) else {x: short_file_name(x) for x in paths}


def annotation_files(form: str, clips: Iterable[Clip]) -> Iterator[tuple[str, bytes]]:
    """(path below its folder, content) of one of the ANNOTATIONS."""
    grouped = by_recording(clips)
    ending, content_of = ANNOTATIONS[form]
    return ((path + ending, content_of(grouped[x])) for x, path in paths_for(grouped).items())


def write_annotations(folders: Mapping[str, str | None], clips: Sequence[Clip], *, overwrite: bool = False) -> None:
    """Each of the ANNOTATIONS for which there is a folder, for a stage that has no state."""
    for form in ANNOTATIONS:
        if folder := folders.get(form):
            contents = dict(annotation_files(form, clips))
            Path(folder).mkdir(parents=True, exist_ok=True)
            with writing_into(folder, contents, overwrite=overwrite):
                write_files({Path(folder, name): content for name, content in contents.items()})
