"""The labelled sets, embedded under each condition and cached in the working folder."""

import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from calibration.conditions import CONDITIONS, MAIN_CONDITIONS, RATE, Seeds, generator_for
from spkclust import InputError, load_model
from spkclust.arrays import compact_labels
from spkclust.audio.folders import read_data
from spkclust.audio.samples import FULL_SCALE, joined, resample
from spkclust.audio.sources import map_data
from spkclust.backend.files import read_plain_backend
from spkclust.embed.embedding import Embedding
from spkclust.embed.network.session import mended_graph
from spkclust.model import hub
from spkclust.model.first_use import pack_vectors
from spkclust.parallel import parallel_map
from spkclust.resources import STARTERS
from spkclust.scoring.measuring import KnownSpeech

_CLIPS_IN_OTHER_CONDITIONS = 720  # embedding takes most of the time
_BRIEF_SECONDS = (0.25, 0.7)
_COLUMNS = ("keys", "speakers", "seconds", "vectors")


@dataclass(frozen=True)
class SpeechSet:
    """A folder of the labelled speech, or the part of one whose speakers start with `prefix`."""

    corpus: str
    folder: str
    prefix: str = ""
    most_clips: int = 10_000
    most_clips_a_speaker: int = 10_000
    is_brief: bool = False
    """Whether each clip is cut down to a syllable or two, as a word or a reply is when it is trimmed."""


SETS = {
    "wild-english": SpeechSet("Common Voice", "wild-english"),
    "wild-persian": SpeechSet("Common Voice", "wild-persian"),
    "emotions": SpeechSet("Berlin emotions", "emotions"),
    "digits": SpeechSet("Spoken digits", "digits"),
    "eval": SpeechSet("speechocean762", "eval"),
    "arabic-commands": SpeechSet("Arabic Speech Commands", "arabic-commands"),
    "speech-commands": SpeechSet("Speech Commands", "speech-commands"),
    "librispeech": SpeechSet("LibriSpeech", "train", "ls", 1800, 12),
    "wild-train": SpeechSet("Common Voice", "wild-train", "", 1600, 12),
    "brief-arabic": SpeechSet("Arabic Speech Commands", "arabic-commands", is_brief=True),
    "brief-commands": SpeechSet("Speech Commands", "speech-commands", most_clips=900, is_brief=True),
    "brief-emotions": SpeechSet("Berlin emotions", "emotions", is_brief=True),
    "brief-persian": SpeechSet("Common Voice", "wild-persian", is_brief=True),
}
TEST_SETS = tuple(SETS)[:7]


def _chosen(speakers, most_clips, most_clips_a_speaker):
    """Keys, speaker after speaker. One with several clips shows more, and is likelier to be drawn."""
    rng = np.random.default_rng(0)
    members = {}
    for key in rng.permutation(sorted(speakers)).tolist():
        members.setdefault(speakers[key], []).append(key)
    chosen = []
    for keys in members.values():
        if len(chosen) < most_clips:
            chosen += keys[:most_clips_a_speaker]
    return chosen


def _loudest_part(samples, key):
    size = min(len(samples), int(RATE * generator_for(key).uniform(*_BRIEF_SECONDS)))
    energy = np.cumsum(np.append(0, np.abs(samples)), dtype=float)
    return samples[(energy[size:] - energy[:-size]).argmax() :][:size]


@lru_cache(1)
def decoded(speech, name):
    """({key: samples in [-1, 1]} in the order of their drawing, {key: speaker})"""
    part = SETS[name]
    data = read_data(Path(speech, part.folder), speakers_from_folders=True)[0]
    speakers = {key: speaker for key, speaker in data.speakers.items() if speaker.startswith(part.prefix)}
    clips = dict.fromkeys(_chosen(speakers, part.most_clips, part.most_clips_a_speaker))
    data.segments = [segment for segment in data.segments if segment.key in clips]
    for segment, _, samples in map_data(lambda key, blocks, rate: resample(joined(blocks), rate, RATE), data):
        clips[segment.key] = samples / np.float32(FULL_SCALE)
    return {key: _loudest_part(x, key) if part.is_brief else x for key, x in clips.items()}, speakers


def embedded(speech, name, condition, model_name):
    """The arrays `keys`, `speakers`, `seconds` and `vectors`. A clip with no speech has 0 seconds."""
    path = Path("vectors", model_name, f"{name}.{condition}.npz")
    if not path.exists():
        clips, speakers = decoded(speech, name)
        model = model_called(speech, model_name)
        keys = list(clips)[: None if condition in MAIN_CONDITIONS else _CLIPS_IN_OTHER_CONDITIONS]

        def embed(key):
            seeds = Seeds.of(*(f"{name} {condition} {part}" for part in (key, speakers[key], "")))
            found = model.try_embedding([FULL_SCALE * CONDITIONS[condition](clips[key], seeds).astype("f4")], RATE)
            return found if isinstance(found, Embedding) else Embedding(np.zeros(model.embedder.dim, "f4"), 0)

        found = list(parallel_map(embed, keys))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(
            path,
            keys=keys,
            speakers=[speakers[key] for key in keys],
            seconds=[x.seconds for x in found],
            vectors=[x.vector for x in found],
        )
    return dict(np.load(path))


def campplus_for_sherpa(speech):
    """sherpa-onnx bundles an onnxruntime that miscomputes the file's own pooling."""
    graph = mended_graph(Path(campplus(speech)))
    if isinstance(graph, bytes):
        Path("campplus-mended.onnx").write_bytes(graph)
        graph = Path("campplus-mended.onnx")
    return str(graph.absolute())


@cache
def campplus(speech):
    """The hub's file or, where the hub refuses it, a copy that is built in the working folder for measuring only."""
    try:
        return str(hub.locate("campplus", hub.SPEAKER_NETWORKS))
    except InputError as refusal:
        print(f"{refusal}\nCAM++ here is the copy that make-test-network.py builds.")
    if not Path("campplus.onnx").exists():
        line = f"""{sys.executable} -m venv torch; torch/bin/pip install --quiet torch==2.13.0 onnx numpy
            torch/bin/python {speech}/../tools/make-test-network.py campplus.onnx; rm -r torch"""
        subprocess.run(["bash", "-ec", line], check=True)
    return str(Path("campplus.onnx").absolute())


def _resemblyzer():
    if not Path("resemblyzer.onnx").exists():
        line = f"""{sys.executable} -m venv torch; torch/bin/pip install --quiet torch==2.13.0 onnx numpy librosa
            torch/bin/pip install --quiet --no-deps resemblyzer==0.1.4
            torch/bin/python {Path(__file__).with_name("resemblyzer_network.py")} resemblyzer.onnx; rm -r torch"""
        subprocess.run(["bash", "-ec", line], check=True)
    return "resemblyzer.onnx"


@cache
def model_called(speech, name):
    """With its backend, and no profile."""
    if name in STARTERS:
        model = load_model(name, with_backend=False)
        return replace(model, backend=read_plain_backend(STARTERS[name]))
    path = _resemblyzer() if name == "resemblyzer" else campplus(speech)
    return load_model(path, with_backend=False, device="cpu-float32" if name.endswith("-float32") else "cpu")


@cache
def pack_of(speech, model_name, left_out=None):
    """The model's vectors of the pack, without one corpus."""
    if left_out:
        whole = pack_of(speech, model_name)
        return whole[whole.corpora != left_out]
    if not (path := Path("vectors", model_name, "the pack.npz")).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **vars(pack_vectors(model_called(speech, model_name).embedder)))
    return KnownSpeech(**np.load(path))


def known_speech(speech, name, conditions, model_name):
    """A set in these conditions, without the clips that have no speech."""
    tables = [embedded(speech, name, condition, model_name) for condition in conditions]
    keys, speakers, seconds, vectors = (np.concatenate([x[column] for x in tables]) for column in _COLUMNS)
    conditions = np.repeat(conditions, [len(x["keys"]) for x in tables])
    corpora = np.full(len(keys), SETS[name].corpus)
    return KnownSpeech(vectors, seconds, compact_labels(speakers), corpora, conditions, compact_labels(keys))[
        seconds > 0
    ]
