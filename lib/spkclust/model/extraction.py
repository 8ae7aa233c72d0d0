"""From lists of audio to embeddings, and to labels."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spkclust.arrays import Labels, Vector
from spkclust.audio.samples import on_pcm_scale
from spkclust.cluster.speakers import Clustering, cluster_speakers
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.model.folders import load_model
from spkclust.model.model import Model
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


def _embed_array(model: Model, samples: ArrayLike, rate: Any) -> Embedding:
    samples = np.asarray(samples)
    if (
        samples.ndim not in (1, 2)
        or samples.dtype.kind not in "fi"
        or not isinstance(rate, Real)
        or not float(rate) >= 1000
    ):
        raise InputError(f"expected samples and a rate in Hz, got an array of shape {samples.shape} and {rate!r}")
    if not np.isfinite(samples).all():
        raise InputError("the samples hold NaN or infinity")
    samples = samples.T if samples.ndim == 2 and len(samples) < samples.shape[1] else samples
    return model.embed_blocks(
        [on_pcm_scale(samples >> 16 if samples.dtype == np.int32 else samples)], round(float(rate))
    )


def _embed_clip(model: Model, clip: Any) -> Embedding:
    if isinstance(clip, str | os.PathLike):
        return model.embed_file(Path(clip))
    if isinstance(clip, tuple | list) and len(clip) == 2:
        return _embed_array(model, *clip)
    if isinstance(clip, Mapping) and clip.get("array") is None and (clip.get("bytes") or clip.get("path")):
        return model.embed_file(clip.get("bytes") or clip["path"])
    try:  # the decoders of newer releases of datasets are no mappings, but answer as one does
        samples = clip["array"]
        rate = clip["sampling_rate"]
    except (TypeError, LookupError):
        raise TypeError(f"expected a path, (samples, rate) or an audio dict, got {type(clip).__name__}") from None
    return _embed_array(model, samples, rate)


def cluster_audio(clips: Iterable[Any], model: Model | str | Path | None = None, **options: Any) -> AudioClustering:
    """Group clips, each of one speaker. One that is unreadable or has no speech is skipped with a warning.

    Args:
        clips: paths, (samples, rate) pairs, or Hugging Face's audio dicts. They are read one at a time.
        model: a model, or what `load_model` takes.
        options: those of `cluster_speakers`, such as `num_clusters`.
    """
    if isinstance(clips, str | Path):
        raise InputError(f"expected a list of audio files, got the one path {clips}")
    loaded = model if isinstance(model, Model) else load_model(model)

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
    answer = AudioClustering(np.full(len(results), -1), np.full(len(results), np.nan), np.full(len(results), -1))
    if usable:
        rows = np.array(list(usable))
        found = cluster_embeddings(loaded, list(usable.values()), **options)
        answer.labels[rows] = found.labels
        answer.confidences[rows] = found.confidences
        answer.duplicates[rows] = np.where(rows[found.copies] == rows, -1, rows[found.copies])
    return answer


def cluster_files(paths: Sequence[str | Path], model: Model | str | Path | None = None, **options: Any) -> Labels:
    """The labels of `cluster_audio`: from 0, or -1 with a warning for a file that is unreadable or has no speech."""
    return cluster_audio(paths, model, **options).labels
