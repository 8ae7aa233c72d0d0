"""Turns as people take them: a sheet, Audacity's labels, and WebVTT captions."""

import html
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from spkclust.formats.keys import escape_cell, path_for_key, short_file_name
from spkclust.formats.ownership import writing_into
from spkclust.formats.rttm import Turn
from spkclust.formats.sheets import sheet_bytes
from spkclust.formats.streams import write_files

_Names = Mapping[str, str]


def turns_sheet(turns: Sequence[Turn], names: _Names, locations: Mapping[str, str], name: str = "") -> bytes:
    """One row a turn."""
    rows = (
        (
            x.recording,
            round(x.start, 3),
            round(x.end, 3),
            x.speaker,
            names.get(x.speaker),
            escape_cell(locations.get(x.recording, "")),
        )
        for x in turns
    )
    return sheet_bytes(("recording", "start", "end", "speaker", "name", "file"), rows, name)


def _called(turn: Turn, names: _Names) -> str:
    return escape_cell(names.get(turn.speaker) or f"Speaker {turn.speaker}")


def audacity_labels(turns: Sequence[Turn], names: _Names) -> str:
    """For File, Import, Labels."""
    return "".join(f"{x.start:.3f}\t{x.end:.3f}\t{_called(x, names)}\n" for x in turns)


def _stamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"


def webvtt(turns: Sequence[Turn], names: _Names) -> str:
    """Captions that show who talks."""
    cues = ((x, html.escape(_called(x, names), quote=False)) for x in turns)
    return "WEBVTT\n" + "".join(f"\n{_stamp(x.start)} --> {_stamp(x.end)}\n<v {name}>{name}\n" for x, name in cues)


def write_for_each_recording(
    folder: str | Path,
    ending: str,
    form: Callable[[Sequence[Turn], _Names], str],
    turns: Sequence[Turn],
    names: _Names,
    *,
    overwrite: bool = False,
) -> None:
    """One file for each recording that has turns, under the recording's own name."""
    grouped: dict[str, list[Turn]] = {}
    for turn in turns:
        grouped.setdefault(turn.recording, []).append(turn)
    paths = {recording: path_for_key(recording) + ending for recording in grouped}
    if len(set(paths.values())) < len(paths):
        paths = {recording: short_file_name(recording) + ending for recording in grouped}
    Path(folder).mkdir(parents=True, exist_ok=True)
    with writing_into(folder, paths.values(), overwrite=overwrite):
        for recording, own in grouped.items():
            write_files({Path(folder, paths[recording]): form(own, names).encode()})
