"""Putting the names of known voices on the clusters of a result."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.audio.folders import files_by_name
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster.given import exclusive_posteriors, query_log_odds
from spkclust.cluster.speakers import cluster_speakers
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError, some
from spkclust.model.extraction import embed_files
from spkclust.model.model import Model
from spkclust.model.second_voice import TWO_VOICES
from spkclust.scoring.same_speaker import Scorer

SURE = 0.9
"""A name is given only at this chance or more."""
WORTH_SUGGESTING = 0.3
_CLIPS_NAMED = 12
_CLEARLY_TWO = 0.05  # the most that the two parts of an enrolment may be likely to be one speaker


def warn_of_second_voice(path: str | Path, embedding: Embedding) -> None:
    if (chance := embedding.second_voice or 0) >= TWO_VOICES:
        warnings.warn(f"{path} seems to hold two voices (chance {chance:.2f})", stacklevel=1)


def embed_named(model: Model, files: Mapping[str, Sequence[Path]]) -> dict[str, dict[Path, Embedding]]:
    """The embeddings of each name's files. A file with no speech is a warning, and a name with none an error."""
    named: dict[str, dict[Path, Embedding]] = {name: {} for name in files}
    for name, paths in files.items():
        for path, result in zip(paths, embed_files(model.checking_voices(), paths), strict=True):
            if isinstance(result, InputError):
                warnings.warn(f"{path}: {result}; skipped", stacklevel=1)
            else:
                named[name][path] = result
                warn_of_second_voice(path, result)
        if not named[name]:
            raise InputError(f"no file of {name} has usable speech")
    return named


def check_one_voice(
    name: str, clips: Mapping[Any, Embedding], backend: Backend | None, calibration: Calibration
) -> None:
    """Refuses clips that clearly hold two people: both would then get the name."""
    if len(clips) < 2:
        return
    vectors = np.stack([x.vector for x in clips.values()])
    seconds = np.array([x.seconds for x in clips.values()])
    labels = cluster_speakers(vectors, backend, calibration=calibration, seconds=seconds, num_clusters=2).labels
    if not labels.any():
        return
    scorer = Scorer.of(backend, calibration)
    if scipy.special.expit(query_log_odds(vectors, labels, 1, scorer, seconds=seconds)[0, 0]) < _CLEARLY_TWO:
        first, second = (
            some((str(x) for x, own in zip(clips, labels, strict=True) if own == part), _CLIPS_NAMED) for part in (0, 1)
        )
        raise InputError(
            f"the clips of {name} hold two people. These go together: {first}; and these: {second}. Take one group "
            "away or, if they are one person, give --insist"
        )


def embed_voices(
    model: Model, files: Mapping[str, Sequence[Path]], *, insist: bool = False
) -> dict[str, dict[Path, Embedding]]:
    """As `embed_named`, for files that are to stand for each name. One with two voices is left out."""
    named = embed_named(model, files)
    for name in () if insist else named:
        chances = {path: x.second_voice or 0 for path, x in named[name].items()}
        if min(chances.values()) >= SURE:
            raise InputError(
                f"every file of {name} holds two voices: {some(map(str, chances))}. Cut out the other person or, if "
                "there is only one, give --insist"
            )
        named[name] = {path: x for path, x in named[name].items() if chances[path] < TWO_VOICES} or named[name]
        check_one_voice(name, named[name], model.backend, model.calibration)
    return named


def name_clusters(
    model: Model,
    folder: str | Path,
    vectors: Matrix,
    labels: Labels,
    seconds: Vector | None = None,
    *,
    insist: bool = False,
) -> dict[str, tuple[str, float]]:
    """Label to (name, chance), for each cluster that may be a voice of the folder, with a sub-folder for each name."""
    named = embed_voices(model, files_by_name(folder), insist=insist)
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
    return {
        str(label): (list(named)[number], chance) for label, number, chance in matches if chance >= WORTH_SUGGESTING
    }
