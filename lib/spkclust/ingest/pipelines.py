"""Calls for a Python program that holds its audio, or its transcript, in memory."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Vector
from spkclust.audio.samples import encode_wav
from spkclust.audio.sides import split_sides
from spkclust.cluster.options import CountOptions
from spkclust.diarize import words
from spkclust.diarize.recordings import find_turns, load_segmentation
from spkclust.embed.embedding import Embedding, mean_embedding
from spkclust.embed.network.embedder import NetworkEmbedder
from spkclust.errors import InputError, some
from spkclust.formats.rttm import Turn
from spkclust.formats.streams import is_plain_file
from spkclust.formats.transcripts.json_forms import json_text, read_json
from spkclust.ingest.upkeep import open_state
from spkclust.kaldi.data import DataFolder
from spkclust.model.clips import audio_of, is_one_clip
from spkclust.model.folders import load_model
from spkclust.model.model import Model
from spkclust.model.naming import SURE
from spkclust.state.questions import Questions
from spkclust.state.settings import model_for

_load_model = lru_cache(2)(load_model)
_load_segmentation = lru_cache(2)(load_segmentation)


class Turns(list[Turn]):
    """A list of turns in order, of which `pandas.DataFrame` makes the columns start, end and speaker, among others."""

    def annotation(self, recording: str | None = None) -> Any:
        """Those of one recording as pyannote's `Annotation`, for which pyannote.core must be installed."""
        from pyannote.core import Annotation, Segment

        own = _of_one_recording(self, recording)
        found = Annotation(uri=own[0].recording if own else recording)
        for track, turn in enumerate(own):
            found[Segment(turn.start, turn.end), track] = turn.speaker
        return found


def _of_one_recording(turns: Iterable[Turn], recording: str | None) -> list[Turn]:
    turns = list(turns)
    names = {x.recording for x in turns}
    if (recording is None and len(names) > 1) or (recording is not None and names and str(recording) not in names):
        raise InputError(f"give as the recording one of {some(names)}")
    return [x for x in turns if recording is None or x.recording == str(recording)]


def _locations(clips: Iterable[Any], folder: str) -> Iterator[tuple[str, str]]:
    for number, clip in enumerate(clips):
        if isinstance(audio := audio_of(clip), Path):
            if not is_plain_file(str(audio.absolute())):
                raise InputError(f"{audio}: this name would be taken for a command or an offset; rename the file")
            yield (os.fspath(clip) if isinstance(clip, str | os.PathLike) else str(audio)), str(audio.absolute())
        else:
            path = Path(folder, str(number))
            path.write_bytes(audio if isinstance(audio, bytes) else encode_wav(*audio))
            yield str(number), str(path)


def _names(questions: Questions, found: list[tuple[Turn, Vector]]) -> dict[str, str]:
    """For the speakers who are surely known. Of those who talk in one recording, only the surest gets a name."""
    parts: dict[str, list[Embedding]] = {}
    for turn, vector in found:
        parts.setdefault(turn.speaker, []).append(Embedding(vector, turn.end - turn.start))
    best = {x: known[0] for x, own in parts.items() if (known := questions.identify(mean_embedding(own)))}
    names: dict[str, str] = {}
    taken = set[tuple[str, str]]()
    for speaker in sorted(best, key=lambda x: -best[x].chance):
        name = best[speaker].name or ""
        places = {(name, turn.recording) for turn, _ in found if turn.speaker == speaker}
        if name and best[speaker].chance >= SURE and taken.isdisjoint(places):
            names[speaker] = name
            taken |= places
    return {x: f"#{x}" for x in parts if x in names.values()} | names


def diarize_audio(
    audio: Any,
    model: Model | str | Path | None = None,
    *,
    state: str | Path | None = None,
    segmentation: str | Path = "auto",
    link: bool = True,
    channels: str = "auto",
    **count: int,
) -> Turns:
    """Who spoke when in long recordings. A turn's recording is its path as given, or else its place in the list.

    Args:
        audio: a path, (samples, rate), an audio dict of Hugging Face or of pyannote, or a list of those.
        model: a model, or what `load_model` takes, which is then loaded once. By default the state's own.
        state: a state or a result folder, whose names go to the speakers that it knows. It is not changed.
        segmentation: pyannote, an ONNX file, or none; by default pyannote with a network and else none.
        link: give a speaker one label in all the recordings.
        channels: mix, split, or auto to diarize apart a file's channels or tracks if they hold different speech.
        count: `num_clusters`, `min_clusters` or `max_clusters`.
    """
    questions = None
    if state is not None:
        with open_state(state, read_only=True) as store:
            model = model if isinstance(model, Model) else model_for(store, model, load=_load_model)
            questions = Questions(store, model)
    model = model if isinstance(model, Model) else _load_model(model)
    is_plain = segmentation == "auto" and not isinstance(model.embedder, NetworkEmbedder)
    network = None if is_plain else _load_segmentation(segmentation)
    with tempfile.TemporaryDirectory() as folder:
        recordings = dict(_locations([audio] if is_one_clip(audio) else audio, folder))
        data = split_sides(DataFolder(recordings, [], {}), channels)
        found = find_turns(data, model, network, link=link, count=CountOptions(**count))
    names = _names(questions, found) if questions else {}
    sides = (data.sides.get(turn.recording, (turn.recording, "1")) for turn, _ in found)
    turns = (
        replace(turn, recording=file, channel=channel, speaker=names.get(turn.speaker, turn.speaker))
        for (turn, _), (file, channel) in zip(found, sides, strict=True)
    )
    return Turns(sorted(turns))


diarize_files = diarize_audio


def _plain(value: Any) -> Any:
    """What JSON takes in place of a transcriber's own kinds of value."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return dict(value) if isinstance(value, Mapping) else list(value)


def label_transcript(transcript: Any, turns: Iterable[Turn], recording: str | None = None) -> Any:
    """The transcript again, with a `speaker` on each segment and word, and its segments cut where that changes.

    Args:
        transcript: what Whisper, whisperX or the `transformers` pipeline returned, or a list of segments.
        recording: whose turns to use, if they are of several.
    """
    read = read_json(json.dumps(transcript, default=_plain))
    return json.loads(json_text(words.label_transcript(read, _of_one_recording(turns, recording))))
