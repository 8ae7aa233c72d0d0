"""From lists of audio to embeddings, and to labels."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Vector
from spkclust.cluster.repeats import less_overlaps
from spkclust.cluster.speakers import Clustering, cluster_speakers
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.model.clips import audio_of
from spkclust.model.folders import load_model
from spkclust.model.model import Model
from spkclust.model.second_voice import weights_for
from spkclust.parallel import parallel_map


def embed_files(model: Model, paths: Sequence[str | Path]) -> Iterator[Embedding | InputError]:
    """Each file's embedding, or the reason that it has none."""

    def embed(path: str | Path) -> Embedding | InputError:
        try:
            return model.embed_file(path)
        except InputError as reason:
            return reason

    return parallel_map(embed, paths)


def cluster_embeddings(model: Model, embeddings: Sequence[Embedding], **options: Any) -> Clustering:
    """The default clustering with all that embeddings tell it. The options are those of `cluster_speakers`."""
    weights = weights_for(np.array([x.second_voice for x in embeddings], float))
    options.setdefault("weights", less_overlaps(weights, options.get("times")))
    return cluster_speakers(
        np.stack([x.vector for x in embeddings]),
        model.backend,
        calibration=model.calibration,
        seconds=np.array([x.seconds for x in embeddings]),
        fingerprints=[x.fingerprint for x in embeddings],
        **options,
    )


@dataclass(frozen=True)
class AudioClustering:
    """One entry for each clip."""

    labels: Labels
    """From 0, the largest cluster first; -1 for a clip that is unreadable or has no speech."""
    confidences: Vector
    """The chance that more than half of its cluster is its speaker; NaN where it has no label."""
    duplicates: Labels
    """The first clip that holds the same speech; -1 for a clip that repeats none."""
    second_voices: Vector
    """The chance that it holds two people; NaN where it has no label."""


def _embed_clip(model: Model, clip: Any) -> Embedding:
    audio = audio_of(clip)
    return model.embed_blocks([audio[0]], audio[1]) if isinstance(audio, tuple) else model.embed_file(audio)


def cluster_audio(clips: Iterable[Any], model: Model | str | Path | None = None, **options: Any) -> AudioClustering:
    """Group clips, each of one speaker. One that is unreadable or has no speech is skipped with a warning.

    Args:
        clips: paths, (samples, rate) pairs, or Hugging Face's audio dicts. They are read one at a time.
        model: a model, or what `load_model` takes.
        options: those of `cluster_speakers`, such as `num_clusters`.
    """
    if isinstance(clips, str | Path):
        raise InputError(f"expected a list of audio files, got the one path {clips}")
    loaded = (model if isinstance(model, Model) else load_model(model)).checking_voices()

    def embed(numbered: tuple[int, Any]) -> Embedding | str:
        row, clip = numbered
        try:
            return _embed_clip(loaded, clip)
        except InputError as reason:
            return f"{clip if isinstance(clip, str | os.PathLike) else f'clip {row}'}: {reason}; skipped"

    results = list(parallel_map(embed, enumerate(clips)))
    for problem in (result for result in results if isinstance(result, str)):
        warnings.warn(problem, stacklevel=2)
    usable = {row: result for row, result in enumerate(results) if isinstance(result, Embedding)}
    answer = AudioClustering(*(np.full(len(results), x) for x in (-1, np.nan, -1, np.nan)))
    if usable:
        rows = np.array(list(usable))
        found = cluster_embeddings(loaded, list(usable.values()), **options)
        answer.labels[rows] = found.labels
        answer.confidences[rows] = found.confidences
        answer.second_voices[rows] = [x.second_voice for x in usable.values()]
        answer.duplicates[rows] = np.where(rows[found.copies] == rows, -1, rows[found.copies])
    return answer


def cluster_files(paths: Sequence[str | Path], model: Model | str | Path | None = None, **options: Any) -> Labels:
    """The labels of `cluster_audio`: from 0, or -1 with a warning for a file that is unreadable or has no speech."""
    return cluster_audio(paths, model, **options).labels
