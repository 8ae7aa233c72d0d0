"""Who spoke when, as text: NIST's RTTM and UEM, and marks of speech from other tools."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from spkclust.errors import InputError
from spkclust.formats.text import read_lines

Spans = dict[str, list[tuple[float, float]]]
"""For each recording, (start, end) in seconds."""
_OTHER_TYPES = {
    "SEGMENT",
    "NOSCORE",
    "NO_RT_METADATA",
    "LEXEME",
    "NON-LEX",
    "NON-SPEECH",
    "FILLER",
    "EDIT",
    "IP",
    "SU",
    "CB",
    "A/P",
    "SPKR-INFO",
}
_TOUCHING_SECONDS = 0.0005  # times are written to a millisecond


@dataclass(frozen=True, order=True)
class Turn:
    """One speaker talks, from `start` to `end` in seconds."""

    recording: str
    start: float
    end: float
    speaker: str
    channel: str = "1"
    confidence: float | None = field(default=None, compare=False)
    """The chance that most of its speaker's turns are this person's, where that is known."""


def _fields(name: str | Path) -> Iterator[tuple[str, list[str]]]:
    for number, line in read_lines(name):
        if (words := line.split()) and not words[0].startswith((";", "#")):
            yield f"{name}, line {number}", words


def _seconds(place: str, *words: str) -> list[float]:
    try:
        times = [float(word.replace(",", ".")) for word in words]
    except ValueError:
        times = [math.nan]
    if not all(0 <= time < 1e9 for time in times):
        raise InputError(
            f"{place}: expected times in seconds, 0 or more, such as 1.25; found {' and '.join(words)[:80]}"
        )
    return times


def _span(place: str, *words: str) -> tuple[float, float]:
    start, end = _seconds(place, *words)
    if end < start:
        raise InputError(f"{place}: the end, {end:g}, is before the start, {start:g}")
    return start, end


def read_rttm(name: str | Path) -> list[Turn]:
    """The SPEAKER lines, in order of recording and time. Those of no length stay, since they name a recording."""
    turns = []
    for place, words in _fields(name):
        if words[0].upper() in _OTHER_TYPES or (
            words[0].isupper() and words[0] != "SPEAKER" and len(words) in (9, 10) and "<NA>" in words
        ):
            continue
        if words[0].upper() != "SPEAKER" or len(words) < 8:
            expected = "SPEAKER <recording> <channel> <start> <length> <NA> <NA> <speaker>"
            raise InputError(f"{place}: expected {expected}, found '{' '.join(words)[:80]}'")
        start, length = _seconds(place, *words[3:5])
        turns.append(Turn(words[1], start, start + length, " ".join(words[7 : max(8, len(words) - 2)]), words[2]))
    return sorted(turns)


def rttm_bytes(turns: Iterable[Turn], sides: Mapping[str, tuple[str, str]] | None = None) -> bytes:
    """With `sides`, from reco2file_and_channel, a recording is written as its file and channel."""

    def line(turn: Turn) -> str:
        file, channel = (sides or {}).get(turn.recording, (turn.recording, turn.channel))
        start = round(turn.start, 3)
        speaker = "_".join(turn.speaker.split())
        return f"SPEAKER {file} {channel} {start:.3f} {round(turn.end, 3) - start:.3f} <NA> <NA> {speaker} <NA> <NA>\n"

    return "".join(map(line, turns)).encode()


def read_uem_stretches(name: str | Path) -> list[Turn]:
    """The stretches to score, from lines of <recording> <channel> <start> <end>. They have no speaker."""
    stretches = []
    for place, words in _fields(name):
        if len(words) != 4:
            raise InputError(f"{place}: expected <recording> <channel> <start> <end>, found '{' '.join(words)[:80]}'")
        stretches.append(Turn(words[0], *_span(place, *words[2:]), "", words[1]))
    return stretches


def spans_of(turns: Iterable[Turn]) -> Spans:
    """Their times by recording, whatever their channels."""
    spans: Spans = {}
    for turn in turns:
        spans.setdefault(turn.recording, []).append((turn.start, turn.end))
    return spans


def read_uem(name: str | Path) -> Spans:
    """The stretches to score in each recording. A UEM with several channels of one has no such reading."""
    stretches = read_uem_stretches(name)
    channels = dict[str, str]()
    for x in stretches:
        if channels.setdefault(x.recording, x.channel) != x.channel:
            raise InputError(f"{name} has several channels of {x.recording}; score-der scores each by itself")
    return spans_of(stretches)


def channel_number(channel: str) -> str:
    """Kaldi's A and B are NIST's 1 and 2."""
    return {"A": "1", "B": "2"}.get(channel.upper(), channel)


def _is_time(word: str) -> bool:
    return bool(re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", word))


def read_speech_marks(name: str | Path, sides: Mapping[str, tuple[str, str]] | None = None) -> Spans:
    """Where there is speech, from an RTTM, a Kaldi segments file, a UEM, or Audacity's labels.

    Labels name no recording, so theirs is the empty name. With `sides`, from reco2file_and_channel, the marks of a
    file's channel go to the recording that is that channel.
    """
    lines = [(place, words) for place, words in _fields(name) if words[0] != "\\"]  # Audacity's frequency ranges
    recordings = {(file, channel_number(channel)): key for key, (file, channel) in (sides or {}).items()}
    spans: Spans = {}
    is_rttm = any(words[0].upper() == "SPEAKER" and len(words) >= 8 for _, words in lines)
    if is_rttm or Path(name).suffix.lower() == ".uem":
        for x in read_rttm(name) if is_rttm else read_uem_stretches(name):
            recording = recordings.get((x.recording, channel_number(x.channel)), x.recording)
            spans.setdefault(recording, []).append((x.start, x.end))
    elif all(len(words) == 4 and _is_time(words[2]) and _is_time(words[3]) for _, words in lines):
        for place, words in lines:
            spans.setdefault(words[1], []).append(_span(place, *words[2:]))
    else:
        for place, words in lines:
            if len(words) < 2 or not _is_time(words[0]):
                raise InputError(
                    f"{place}: expected an RTTM line, <key> <recording> <start> <end>, or <start> <end> [<label>]"
                )
            spans.setdefault("", []).append(_span(place, *words[:2]))
    return spans


def join_neighbours(turns: Iterable[Turn], gap: float = _TOUCHING_SECONDS) -> list[Turn]:
    """Turns of one speaker that touch, overlap or are at most `gap` apart become one."""
    joined: list[Turn] = []
    side = attrgetter("recording", "channel", "speaker")
    for turn in sorted(turns, key=lambda x: (side(x), x.start)):
        if joined and side(turn) == side(joined[-1]) and turn.start <= joined[-1].end + gap:
            joined[-1] = replace(joined[-1], end=max(turn.end, joined[-1].end))
        else:
            joined.append(turn)
    return sorted(joined)


def turns_from_windows(windows: Iterable[Turn]) -> list[Turn]:
    """As Kaldi's make_rttm.py: overlapping windows meet at the middle of their overlap, and neighbours of one
    speaker join.

    A segment that lies wholly inside another is no window but an interruption, and stays as it is.
    """
    turns: list[Turn] = []
    for _, group in groupby(
        sorted(windows, key=lambda x: (x.recording, x.channel, x.start, x.end)), lambda x: (x.recording, x.channel)
    ):
        last, *later = group
        for window in later:
            if window.end < last.end - _TOUCHING_SECONDS:
                turns.append(window)
                continue
            if window.start < last.end:
                middle = max(last.start, (window.start + last.end) / 2)
                last = replace(last, end=middle)
                window = replace(window, start=middle)
            turns.append(last)
            last = window
        turns.append(last)
    return join_neighbours(turn for turn in turns if turn.end > turn.start)
