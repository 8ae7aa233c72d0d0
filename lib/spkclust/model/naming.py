"""Putting the names of known voices on the clusters of a result."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.audio.folders import files_by_name
from spkclust.cluster.given import exclusive_posteriors, query_log_odds
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.model.extraction import embed_files
from spkclust.model.model import Model

SURE = 0.9
"""A name is given only at this chance or more."""


def embed_named(model: Model, files: Mapping[str, Sequence[Path]]) -> dict[str, dict[Path, Embedding]]:
    """The embeddings of each name's files. A file with no speech is a warning, and a name with none an error."""
    named: dict[str, dict[Path, Embedding]] = {name: {} for name in files}
    for name, paths in files.items():
        for path, result in zip(paths, embed_files(model, paths), strict=True):
            if isinstance(result, InputError):
                warnings.warn(f"{path}: {result}; skipped", stacklevel=1)
            else:
                named[name][path] = result
        if not named[name]:
            raise InputError(f"no file of {name} has usable speech")
    return named


def name_clusters(
    model: Model, folder: str | Path, vectors: Matrix, labels: Labels, seconds: Vector | None = None
) -> dict[str, tuple[str, float]]:
    """Label to (name, chance), for each cluster that surely is a voice of the folder, which has a sub-folder for
    each name.
    """
    named = embed_named(model, files_by_name(folder))
    known = [(number, x) for number, files in enumerate(named.values()) for x in files.values()]
    count = len(set(labels.tolist()))
    log_odds = query_log_odds(
        np.concatenate([vectors, [x.vector for _, x in known]]),
        np.append(compact_labels(labels), [count + number for number, _ in known]),
        count,
        model.scorer,
        seconds=np.append(np.full(len(labels), np.nan) if seconds is None else seconds, [x.seconds for _, x in known]),
    )
    posteriors = exclusive_posteriors(log_odds)
    matches = zip(
        np.unique(labels).tolist(), posteriors.argmax(axis=1).tolist(), posteriors.max(axis=1).tolist(), strict=True
    )
    return {str(label): (list(named)[number], chance) for label, number, chance in matches if chance >= SURE}
