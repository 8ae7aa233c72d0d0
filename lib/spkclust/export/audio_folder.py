"""Each speaker's audio as a data set: a folder of clips for each, with lists for Hugging Face, NeMo and Kaldi."""

import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spkclust.audio.decoding import open_audio
from spkclust.audio.samples import encode_wav, joined
from spkclust.errors import InputError
from spkclust.export.selection import Selection
from spkclust.export.speech_clips import ClipLimits, clean_spans, text_within
from spkclust.formats.keys import short_file_name, unescape_key
from spkclust.formats.sheets import sheet_bytes
from spkclust.formats.transcripts.cues import Word
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.model.second_voice import TWO_VOICES
from spkclust.state.recordings import playable_location
from spkclust.state.records import StoredSegment
from spkclust.state.store import Store

_COLUMNS = ("file_name", "speaker", "recording", "start", "end", "confidence")
_PART_OF_A_SPLIT = re.compile("train|test|val|dev|eval")  # Hugging Face would take such a folder for one


def _folder_of(segment: StoredSegment) -> str:
    name = _PART_OF_A_SPLIT.sub(lambda word: word[0].upper(), re.sub(r"\W+", "_", segment.name or "")).strip("_")
    return short_file_name(f"{segment.speaker}-{name}" if name else str(segment.speaker))


def _clips_of(
    store: Store, location: str, turns: list[StoredSegment], limits: ClipLimits
) -> Iterator[tuple[StoredSegment, float, float, str, bytes]]:
    """(its turn, start, end, text, WAV), from turns of one side of a recording."""
    recording, side = turns[0].recording or "", turns[0].side
    everyone = [x for x in store.segments_of_recording(recording) if x.side == side and x.is_turn]
    forgotten = [(x.start, x.end) for x in store.forgotten().stretches_of(turns[0].audio, side)]
    words: dict[int | None, list[Word]] = {}
    for transcript in list(store.transcripts(recording).values())[:1]:
        for word in transcript.words:
            words.setdefault(word.turn, []).append(word)
    with open_audio(location) as reader:
        for turn in sorted(turns, key=lambda x: x.start or 0):
            offset, own = turn.start or 0, words.get(turn.id, [])
            samples = joined(reader.segment_blocks(Segment("", "", offset, -1 if turn.end is None else turn.end)))
            others = [(x.start or 0, x.end or 0) for x in everyone if x.speaker != turn.speaker] + forgotten
            for start, end in clean_spans(samples, reader.rate, offset, others, own, limits) if len(samples) else ():
                first, stop = (round((time - offset) * reader.rate) for time in (start, end))
                yield turn, start, end, text_within(own, start, end), encode_wav(samples[first:stop], reader.rate)


def _lists(folder: Path, rows: list[dict[str, Any]]) -> Iterator[tuple[str, bytes]]:
    columns = [*_COLUMNS, *["text"] * any(x["text"] for x in rows)]
    yield "metadata.csv", sheet_bytes(columns, ([x[name] for name in columns] for x in rows))
    lines = (
        {"audio_filepath": str(folder / x["file_name"]), "duration": round(x["end"] - x["start"], 3)}
        | {"label": x["speaker"], "text": x["text"]}
        for x in rows
    )
    yield "manifest.json", "".join(json.dumps(x) + "\n" for x in lines).encode()
    keyed = {f"{x['number']:06d}-{Path(x['file_name']).stem}": x for x in rows}
    paths = {key: str(folder / x["file_name"]) for key, x in keyed.items()}
    data = DataFolder(paths, [Segment(key, key) for key in keyed], {key: key.partition("-")[0] for key in keyed})
    yield from ((f"kaldi/{name}", content) for name, content in data.lists(always_segments=False).items())
    if "text" in columns:
        yield "kaldi/text", "".join(f"{key} {keyed[key]['text']}\n" for key in sorted(keyed)).encode(errors="replace")


def audio_files(selection: Selection, folder: Path, limits: ClipLimits) -> Iterator[tuple[str, bytes]]:
    """(path below the folder, content). Copies, and clips that hold a second voice, are left out."""
    store = selection.store
    sides: dict[tuple[str | None, str | None], list[StoredSegment]] = {}
    for x in selection.segments:
        if x.confidence >= limits.least_confidence and not x.copy_of and (x.second_voice or 0) < TWO_VOICES:
            sides.setdefault((x.recording or x.key, x.side), []).append(x)
    rows = []
    for (recording, _), turns in sides.items():
        try:
            if not (location := playable_location(store, turns[0])):
                raise InputError("its audio has gone, or was never known")
            for turn, start, end, text, wav in _clips_of(store, location, turns, limits):
                name = f"{_folder_of(turn)}/{turn.id:06d}-{round(1000 * start):08d}.wav"
                cells = name, selection.labels[turn.id], unescape_key(recording or ""), round(start, 3), round(end, 3)
                rows.append(
                    dict(
                        zip(_COLUMNS, (*cells, round(turn.confidence, 4)), strict=True), text=text, number=turn.speaker
                    )
                )
                yield name, wav
        except InputError as error:
            warnings.warn(f"{recording}: {error}; it is left out", stacklevel=1)
    if not rows:
        raise InputError("no clip is left: see --min-seconds, --max-seconds and --min-confidence")
    yield from _lists(folder, rows)
