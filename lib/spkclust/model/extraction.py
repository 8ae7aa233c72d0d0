"""From lists of audio to embeddings, and to labels."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Labels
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


def cluster_files(paths: Sequence[str | Path], model: Model | str | Path | None = None, **options: Any) -> Labels:
    """Group audio files, each of one speaker.

    Args:
        model: a model, or what `load_model` takes.
        options: those of `cluster_speakers`, such as `num_clusters`.
    Returns:
        a label from 0 for each file, or -1 with a warning for one that is unreadable or has no speech.
    """
    if isinstance(paths, str | Path):
        raise InputError(f"expected a list of audio files, got the one path {paths}")
    model = model if isinstance(model, Model) else load_model(model)
    paths = list(paths)
    labels = np.full(len(paths), -1)
    usable = {}
    for row, result in enumerate(embed_files(model, paths)):
        if isinstance(result, InputError):
            warnings.warn(f"{paths[row]}: {result}; skipped", stacklevel=2)
        else:
            usable[row] = result
    if usable:
        labels[list(usable)] = cluster_embeddings(model, list(usable.values()), **options).labels
    return labels
