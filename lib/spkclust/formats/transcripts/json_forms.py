"""The JSON of Whisper and its ports, of OpenAI's service, of the transformers pipeline and of Vosk."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from spkclust.errors import InputError
from spkclust.formats.recorders import is_sidecar
from spkclust.formats.transcripts.captions import clock
from spkclust.formats.transcripts.cues import Cue, Transcript, Word, checked_time, is_unspaced, share_out

_CUE_LISTS = ("segments", "chunks", "transcription", "words", "result")
_WORD_LISTS = ("words", "word_segments")  # beside the cues
_MOST_MEAN_WORD_SECONDS = 1.5


class SidecarError(InputError):
    """A recorder's notes on a call, which have a transcript's ending."""


def _times(fields: dict[str, Any]) -> tuple[float | None, float | None]:
    per_second = 1
    times = fields.get("start"), fields.get("end")
    if isinstance(offsets := fields.get("offsets"), dict):
        per_second = 1000
        times = offsets.get("from"), offsets.get("to")
    elif isinstance(pair := fields.get("timestamp"), list) and len(pair) == 2:
        times = pair[0], pair[1]
    for time in times:
        if time is not None and (isinstance(time, bool) or not isinstance(time, int | float)):
            raise InputError(f"expected a time in seconds, found {str(time)[:40]!r}")
    start, end = (None if time is None else checked_time(min(time, 1e300) / per_second) for time in times)
    return start, end


def _word(fields: Any) -> Word:
    if not isinstance(fields, dict) or not isinstance(text := fields.get("word", fields.get("text")), str):
        raise InputError(f"expected a segment or a word with its text, found {str(fields)[:60]}")
    return Word(text, *_times(fields), fields)


def _own_list(fields: dict[str, Any]) -> str | None:
    """whisper.cpp has timed tokens where others have words."""
    has_timed_tokens = "offsets" in fields and isinstance(fields.get("tokens"), list)
    return "words" if isinstance(fields.get("words"), list) else "tokens" if has_timed_tokens else None


def _spaced(texts: Sequence[str], *, have_own_spacing: bool) -> list[str]:
    spaced = []
    before = ""
    for text in texts:
        is_parted = not before or not text or before[-1].isspace() or text[0].isspace() or is_unspaced(before, text)
        spaced.append(text if have_own_spacing or is_parted else f" {text}")
        before = text or before
    return spaced


def _single_words(texts: Sequence[str], whole: Any) -> list[str]:
    """Some transcribers put each word's space in front of it, and others only into the whole text."""
    if isinstance(whole, str):
        parts = share_out(whole, texts)
        if all([*filter(str.isalnum, x)] == [*filter(str.isalnum, y)] for x, y in zip(parts, texts, strict=True)):
            return parts
    return _spaced(texts, have_own_spacing=any(text[:1].isspace() and text.strip() for text in texts[1:]))


def _words_by_segment(segments: Sequence[Word], words: Sequence[Word]) -> list[list[Word]]:
    """For words that lie beside the segments."""
    starts = list(accumulate((x.start or 0 for x in segments), max))
    shared: list[list[Word]] = [[] for _ in segments]
    place = 0
    for word in words:
        middle = ((word.start or 0) + (word.end or word.start or 0)) / 2
        place = max(place, bisect_right(starts, middle) - 1)
        shared[place].append(word)
    return shared


def _cue(segment: Word, text: str, words: Sequence[Word]) -> Cue:
    fields = dict(segment.fields or {})
    if name := _own_list(fields):
        fields[name] = []
    if not words:
        return Cue.whole(text, segment.start, segment.end, fields=fields)
    texts = [word.text for word in words]
    parts = share_out(text if text.strip() else " " + "".join(_single_words(texts, None)), texts)
    own = tuple(replace(word, text=part) for word, part in zip(words, parts, strict=True))
    return Cue(own, segment.start, segment.end, fields)


def read_json(text: str) -> Transcript:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON ({error})") from None
    document = given if isinstance(given, dict) else {"segments": given}
    name = next((x for x in _CUE_LISTS if isinstance(document.get(x), list) and document[x]), None)
    name = name or next((x for x in _CUE_LISTS if document.get(x) == []), None)
    if not name and is_sidecar(document):
        raise SidecarError("a recorder's notes on a call, and no transcript")
    if not name:
        raise InputError("not a transcript with times: it has neither segments nor chunks nor words")
    segments = list(map(_word, document[name]))
    words = [[_word(x) for x in own.get(_own_list(own), [])] for own in document[name]]
    if segments and all(x.start is None for x in (*segments, *(word for own in words for word in own))):
        raise InputError(f"not a transcript with times: its {name} have no start")
    beside = [x for x in _WORD_LISTS if x != name and isinstance(document.get(x), list)]
    if beside and segments and not any(words):
        words = _words_by_segment(segments, list(map(_word, document[beside[0]])))
    texts = [x.text for x in segments]
    seconds = sum(x.end - x.start for x in segments if x.start is not None and x.end is not None)
    if has_no_spaces := name != "segments" and all(len(x.split()) < 2 for x in texts):
        texts = _single_words(texts, document.get("text"))
    else:
        texts = _spaced(texts, have_own_spacing=False)
    is_by_word = has_no_spaces and seconds < _MOST_MEAN_WORD_SECONDS * len(texts)  # and not Chinese sentences
    rest: dict[str, Any] = document | {x: [] for x in (name, *beside)}
    return Transcript(list(map(_cue, segments, texts, words)), rest if document is given else None, name, is_by_word)


def _with_times(fields: dict[str, Any], start: float | None, end: float | None) -> dict[str, Any]:
    if (start, end) == _times(fields):
        return fields
    if "offsets" in fields and start is not None and end is not None:
        offsets = {"from": round(1000 * start), "to": round(1000 * end)}
        return fields | {"timestamps": {"from": clock(start, ","), "to": clock(end, ",")}, "offsets": offsets}
    return fields | ({"timestamp": [start, end]} if "timestamp" in fields else {"start": start, "end": end})


def _word_fields(cue: Cue) -> list[dict[str, Any]]:
    listed = (x for x in cue.words if x.fields is not None)
    return [(x.fields or {"start": x.start, "end": x.end, "word": x.text}) | {"speaker": cue.speaker} for x in listed]


def _cue_fields(cue: Cue) -> dict[str, Any]:
    fields = _with_times(cue.fields, cue.start, cue.end) if cue.fields else {}
    fields = fields or {"start": cue.start, "end": cue.end, "text": cue.text.strip()}
    if (name := _own_list(fields) if cue.fields else "words") and (words := _word_fields(cue)):
        fields = fields | {name: words}
    return fields | {"speaker": cue.speaker}


def json_text(transcript: Transcript) -> str:
    document: Any = list(map(_cue_fields, transcript.cues))
    if transcript.document is not None:
        words = [fields for cue in transcript.cues for fields in _word_fields(cue)]
        beside = {name: words for name in _WORD_LISTS if transcript.document.get(name) == []}
        document = transcript.document | beside | {transcript.list_name: document}
    return json.dumps(document, ensure_ascii=False) + "\n"
