"""Transcripts: Whisper's and whisperX's JSON, SRT, WebVTT and CTM in; JSON, SRT, WebVTT and dialogue out."""

import html
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

from spkclust.errors import InputError, located
from spkclust.formats.keys import escape_cell
from spkclust.formats.text import open_text, read_lines

ENDINGS = (".json", ".ctm", ".vtt", ".srt")
"""Those that may have word times come first."""
# A CTM's words start a new cue after such a pause, or when one has lasted so long.
_CUE_PAUSE_SECONDS = 0.7
_CUE_SECONDS = 7
_STYLE_TAG = re.compile(r"</?(?:[biu]|font)(?: [^>]*)?>|\{\\an\d\}", re.IGNORECASE)


class NotATranscriptError(InputError):
    """JSON of some other kind."""


@dataclass(frozen=True)
class Cue:
    """A stretch of text, or one word of it. A word may have no times."""

    text: str
    start: float | None
    end: float | None
    words: tuple["Cue", ...] = ()
    fields: dict[str, Any] = field(default_factory=dict)
    """All that its JSON had."""
    channel: str | None = None
    speaker: str | None = None


@dataclass(frozen=True)
class Transcript:
    cues: list[Cue]
    document: Any = None
    """Its JSON, if it was that."""
    recording: str | None = None
    """The one that a CTM names."""


def _seconds(value: Any) -> float | None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, int | float)):
        raise InputError(f"expected a time in seconds, found {str(value)[:40]!r}")
    return value if value is not None and math.isfinite(value) else None


def _json_cue(fields: Any) -> Cue:
    if not isinstance(fields, dict) or not isinstance(text := fields.get("word", fields.get("text")), str):
        raise InputError(f"expected a segment or a word with its text, found {str(fields)[:60]}")
    times = fields.get("timestamp")
    start, end = times if isinstance(times, list) and len(times) == 2 else (fields.get("start"), fields.get("end"))
    words = fields["words"] if isinstance(fields.get("words"), list) else []
    return Cue(text, _seconds(start), _seconds(end), tuple(map(_json_cue, words)), fields)


def _list_name(document: dict[str, Any]) -> str | None:
    """Whisper calls them segments, and the pipeline of transformers chunks."""
    return next((name for name in ("segments", "chunks") if isinstance(document.get(name), list)), None)


def _read_json(text: str) -> Transcript:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON ({error})") from None
    if isinstance(document, dict) and (name := _list_name(document)):
        return Transcript(list(map(_json_cue, document[name])), document)
    if isinstance(document, list) and all(isinstance(x, dict) and {"start", "text"} <= x.keys() for x in document):
        return Transcript(list(map(_json_cue, document)), document)
    raise NotATranscriptError("not a transcript with times: it has neither segments nor chunks")


def _read_srt(text: str) -> Transcript:
    import srt

    try:
        subtitles = list(srt.parse(text))
    except (srt.SRTParseError, srt.TimestampParseError) as error:
        raise InputError(f"not SRT ({' '.join(str(error).split())[:200]})") from None
    cues = (
        Cue(_STYLE_TAG.sub("", x.content).strip(), x.start.total_seconds(), x.end.total_seconds()) for x in subtitles
    )
    return Transcript(list(cues))


def _read_webvtt(text: str) -> Transcript:
    import webvtt

    def seconds(time: Any) -> float:
        return time.in_seconds() + time.milliseconds / 1000

    try:
        captions = webvtt.from_string(re.sub(r"(?m)^[ \t]+$", "", text.lstrip())).captions
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise InputError(f"not WebVTT ({error})") from None
    if len(captions) < len(re.findall(r"-->.*\n[^\n]*\S", text)):
        raise InputError(
            "some of its cues are not WebVTT: each needs times such as 00:01.500 and a blank line before it"
        )
    return Transcript([Cue(html.unescape(x.text), seconds(x.start_time), seconds(x.end_time)) for x in captions])


def _ctm_words(name: Path) -> Iterator[tuple[str, Cue]]:
    for number, line in read_lines(name):
        if line.lstrip().startswith((";;", "#")):
            continue
        try:
            recording, channel, start, length, word, *_ = line.split()
            times = float(start.replace(",", ".")), float(length.replace(",", "."))
        except ValueError:
            times = math.nan, math.nan
        if not all(0 <= time < math.inf for time in times):
            raise InputError(f"line {number}: expected <recording> <channel> <start> <length> <word>")
        yield recording, Cue(word, times[0], round(sum(times), 6), channel=channel)


def _ctm_cues(words: list[Cue]) -> Iterator[Cue]:
    runs: list[list[Cue]] = []
    for word in words:
        start = word.start or 0
        run = runs[-1] if runs else None
        is_soon = run and start - (run[-1].end or 0) < _CUE_PAUSE_SECONDS and start - (run[0].start or 0) < _CUE_SECONDS
        if run and is_soon and run[0].channel == word.channel:
            run.append(word)
        else:
            runs.append([word])
    return (
        Cue(" ".join(x.text for x in run), run[0].start, run[-1].end, tuple(run), {}, run[0].channel) for run in runs
    )


def read_transcripts(name: Path) -> list[Transcript]:
    """By the file's ending. Only a CTM can hold several, one for each recording."""
    readers = {".json": _read_json, ".srt": _read_srt, ".vtt": _read_webvtt}
    if (ending := name.suffix.lower()) not in ENDINGS:
        raise InputError(f"{name}: a transcript's name ends in one of {', '.join(ENDINGS)}")
    if ending != ".ctm":
        with open_text(name) as file:
            text = file.read()
        with located(str(name)):
            return [readers[ending](text)]
    words: dict[str, list[Cue]] = {}
    with located(str(name)):
        for recording, word in _ctm_words(name):
            words.setdefault(recording, []).append(word)
    return [Transcript(list(_ctm_cues(own)), None, recording) for recording, own in words.items()]


def _as_fields(cue: Cue, text_name: str) -> dict[str, Any]:
    fields = dict(cue.fields or {"start": cue.start, "end": cue.end, text_name: cue.text})
    if cue.words:
        fields["words"] = [_as_fields(word, "word") for word in cue.words]
    return fields | {"speaker": cue.speaker}


def _json_text(transcript: Transcript) -> str:
    document: Any = [_as_fields(cue, "text") for cue in transcript.cues]
    if not isinstance(transcript.document, list):
        segments = document
        document = dict(transcript.document or {})
        document[_list_name(document) or "segments"] = segments
        if isinstance(document.get("word_segments"), list):  # whisperX lists the words again
            words = [word.speaker for cue in transcript.cues for word in cue.words]
            if len(words) == len(document["word_segments"]):
                pairs = zip(document["word_segments"], words, strict=True)
                document["word_segments"] = [{**word, "speaker": speaker} for word, speaker in pairs]
    return json.dumps(document, ensure_ascii=False) + "\n"


def _captions(transcript: Transcript) -> Iterator[tuple[float, float, str, str]]:
    """(start, end, speaker, text) of the cues that have text. Single words in a row are joined."""
    joined: list[tuple[float, float, str, str]] = []
    for cue in transcript.cues:
        start = (joined[-1][1] if joined else 0) if cue.start is None else max(0, cue.start)
        end = max(start + 0.001, cue.end or 0)
        speaker = escape_cell(cue.speaker or "")
        is_word = "timestamp" in cue.fields and len(cue.text.split()) == 1
        last = joined[-1] if joined and is_word and joined[-1][2] == speaker else None
        if last and start - last[1] < _CUE_PAUSE_SECONDS and start - last[0] < _CUE_SECONDS:
            joined[-1] = last[0], end, speaker, last[3] + cue.text
        elif cue.text.strip():
            joined.append((start, end, speaker, cue.text))
    return ((start, end, speaker, re.sub(r"\s*\n\s*", "\n", text.strip())) for start, end, speaker, text in joined)


def _srt_text(transcript: Transcript) -> str:
    import srt

    subtitles = (
        srt.Subtitle(
            number, timedelta(seconds=start), timedelta(seconds=end), f"{speaker}: {text}" if speaker else text
        )
        for number, (start, end, speaker, text) in enumerate(_captions(transcript), 1)
    )
    return srt.compose(subtitles, reindex=False)


def _webvtt_text(transcript: Transcript) -> str:
    import webvtt

    def stamp(seconds: float) -> str:
        minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
        return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"

    captions = []
    for start, end, speaker, text in _captions(transcript):
        voice = f"<v {html.escape(speaker, quote=False)}>" if speaker else ""
        captions.append(webvtt.Caption(stamp(start), stamp(end), voice + html.escape(text, quote=False)))
    return webvtt.WebVTT(captions=captions).content


def _dialogue(transcript: Transcript) -> str:
    paragraphs = (
        f"{speaker or 'Unknown'}: {' '.join(word for caption in run for word in caption[3].split())}\n"
        for speaker, run in groupby(_captions(transcript), lambda caption: caption[2])
    )
    return "\n".join(paragraphs)


WRITERS: dict[str, Callable[[Transcript], str]] = {
    ".json": _json_text,
    ".srt": _srt_text,
    ".vtt": _webvtt_text,
    ".txt": _dialogue,
}


def transcript_bytes(transcript: Transcript, ending: str) -> bytes:
    return WRITERS[ending](transcript).encode(errors="backslashreplace")


def transcripts_beside(audio: str | Path) -> list[Path]:
    """The files with a recording's stem, or its whole name, and a transcript's ending."""
    audio = Path(audio)
    stems = dict.fromkeys([audio.stem, audio.name])
    paths = (audio.with_name(stem + case(x)) for x in ENDINGS for stem in stems for case in (str.lower, str.upper))
    return list({path.stat().st_ino: path for path in paths if os.path.isfile(path)}.values())
