"""Transcripts as files: reading and writing them by their endings, and finding those of a recording."""

import math
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from spkclust.errors import InputError, located
from spkclust.formats.text import open_text
from spkclust.formats.transcripts import captions, json_forms
from spkclust.formats.transcripts.cues import Cue, Transcript, Word, check_fits, checked_time, continues_cue

ENDINGS = (".json", ".ctm", ".vtt", ".srt")
"""Those that may have word times come first."""
WRITERS: dict[str, Callable[[Transcript], str]] = {
    ".json": json_forms.json_text,
    ".srt": captions.srt_text,
    ".vtt": captions.webvtt_text,
    ".txt": captions.dialogue,
    ".csv": captions.turns_sheet,
}
MOST_MEGABYTES = 50
_UNREAD_ENDINGS = (".txt", ".tsv", ".sbv", ".ass", ".ssa", ".lrc", ".ttml", ".stm", ".json3")
_LANGUAGE = re.compile(r"\.[a-z]{2,3}([-_][A-Za-z0-9]{2,8})*$")  # as in talk.en-GB.vtt


def _ctm_words(text: str) -> Iterator[tuple[str, str, Word]]:
    """(recording, channel, word)"""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith((";;", "#")):
            continue
        try:
            recording, channel, start, length, word, *_ = re.split(r"[ \t]+", line.strip(" \t"))
            times = float(start.replace(",", ".")), float(length.replace(",", "."))
        except ValueError:
            raise InputError(f"line {number}: expected <recording> <channel> <start> <length> <word>") from None
        with located(f"line {number}"):
            end = round(math.fsum(map(checked_time, times)), 6)
        yield recording, channel, Word(f" {word}", times[0], end, {})


def _read_ctm(text: str) -> list[Transcript]:
    recordings: dict[str, list[Cue]] = {}
    for recording, channel, word in _ctm_words(text):
        cues = recordings.setdefault(recording, [])
        last = cues[-1] if cues and cues[-1].channel == channel else None
        if last and continues_cue(last.start or 0, last.end or 0, word.start or 0):
            cues[-1] = Cue((*last.words, word), last.start, word.end, channel=channel)
        else:
            cues.append(Cue((word,), word.start, word.end, channel=channel))
    return [Transcript(cues, recording=recording) for recording, cues in recordings.items()]


def read_transcripts(name: Path) -> list[Transcript]:
    """By the file's ending. Only a CTM can hold several, one for each recording."""
    readers = {".json": json_forms.read_json, ".srt": captions.read_srt, ".vtt": captions.read_webvtt}
    if (ending := name.suffix.lower()) not in ENDINGS:
        raise InputError(f"{name}: transcripts are read only with times, from {', '.join(ENDINGS)}")
    most = MOST_MEGABYTES * 10**6
    with open_text(name) as file:
        if name.stat().st_size > most or len(text := file.read(most + 1)) > most:
            raise InputError(f"{name}: larger than the limit of {MOST_MEGABYTES} MB for a transcript")
    with located(str(name)):
        return _read_ctm(text) if ending == ".ctm" else [readers[ending](text)]


def transcript_bytes(transcript: Transcript, ending: str) -> bytes:
    return WRITERS[ending](transcript).encode(errors="backslashreplace")


def recording_names(transcript: str) -> list[str]:
    """For the name of what looks like a transcript: the stems or names that its recording may have."""
    stem, ending = os.path.splitext(transcript)
    if ending.lower() not in (*ENDINGS, *_UNREAD_ENDINGS):
        return []
    return list(dict.fromkeys([stem, _LANGUAGE.sub("", stem)]))


class TranscriptFinder:
    """Finds the files that look like a recording's transcripts. It lists each folder once."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[str]]] = {}

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._folders:
            found = self._folders.setdefault(folder, {})
            for name in sorted(os.listdir(folder)) if os.access(folder, os.R_OK) else ():
                for stem in recording_names(name):
                    found.setdefault(stem, []).append(name)
        return self._folders[folder]

    def notice(self, path: Path) -> None:
        """Of a file that may have come since its folder was listed."""
        for stem in recording_names(path.name) if path.parent in self._folders else ():
            self._folders[path.parent].setdefault(stem, []).append(path.name)

    def beside(self, audio: Path) -> list[Path]:
        """The best first."""
        listing = self._listing(audio.parent)
        names = dict.fromkeys([*listing.get(audio.stem, ()), *listing.get(audio.name, ())])
        paths = [audio.with_name(x) for x in names if audio.with_name(x).is_file() and not _is_of_another(audio, x)]
        return sorted(paths, key=lambda x: ((*ENDINGS, *_UNREAD_ENDINGS).index(x.suffix.lower()), len(x.name)))


def _is_of_another(audio: Path, transcript: str) -> bool:
    """As talk.wav.json is for talk.mp3, where talk.wav is there too."""
    named = audio.with_name(Path(transcript).stem)
    return named.name not in (audio.name, audio.stem) and named.exists()


def read_beside(paths: list[Path], names: tuple[str, ...], seconds: float | None) -> dict[str, Transcript]:
    """A recording's transcripts, by the ending under which they are written again. One that is no use gets a line.

    Args:
        names: by which a CTM of several recordings may call it.
        seconds: its length.
    """
    found: dict[str, Transcript] = {}
    has_readable = any(path.suffix.lower() in ENDINGS for path in paths)
    for path in paths:
        if has_readable and path.suffix.lower() not in ENDINGS:
            continue
        try:
            every = read_transcripts(path)
            with located(str(path)):
                own = [x for x in every if len(every) == 1 or x.recording in names]
                if every and not own:
                    raise InputError(f"none of its {len(every)} recordings is called {names[0]}")
                for transcript in own[:1]:
                    check_fits(transcript, math.inf if seconds is None else seconds)
                    found.setdefault(path.suffix.lower().replace(".ctm", ".json"), transcript)
        except json_forms.SidecarError:
            continue
        except InputError as error:
            warnings.warn(f"{error}; it gets no speakers", stacklevel=1)
    return found
