"""Reading what several commands read, with the same checks and warnings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.backend.files import read_backend
from spkclust.backend.model import Backend
from spkclust.cli._command import progress, warn
from spkclust.errors import InputError, some
from spkclust.kaldi.data import Segment, read_segments
from spkclust.kaldi.tables import Part, load_vectors, read_labels, read_matrices, read_numbers

if TYPE_CHECKING:
    from spkclust.model.model import Model


def read_features(
    rspecifier: str, dim: int | None = None, part: Part = (1, 1), allow_empty: bool = False
) -> Iterator[tuple[str, Matrix]]:
    """Segments that have frames. Only one job of several may come away empty."""
    found = False
    for key, frames in progress(read_matrices(rspecifier, dim=dim, part=part)):
        if len(frames):
            found = True
            yield key, frames
        else:
            warn(f"{rspecifier}, key {key}: no frames; skipped")
    if not found and part[1] == 1 and not allow_empty:
        raise InputError(f"{rspecifier}: no features")


def read_scoring(backend_folder: str | None, model_name: str | None) -> tuple[Backend | None, "Model | None"]:
    """What --backend and --model name. With both, the model gets that backend, which must be for its vectors."""
    if not model_name:
        return read_backend(backend_folder) if backend_folder else None, None
    from spkclust.model.folders import load_model, read_backend_for, with_profile

    model = load_model(model_name, with_backend=not backend_folder)
    if backend_folder:
        backend = read_backend_for(backend_folder, model.embedder, model.name)
        model = with_profile(replace(model, backend=backend, calibration=backend.calibration))
    return model.backend, model


def vectors_for(rspecifier: str, backend: Backend | None, model: "Model | None") -> tuple[list[str], Matrix]:
    return load_vectors(rspecifier, dim=model.embedder.dim if model else backend.input_dim if backend else None)


def read_vectors_for(
    rspecifier: str, backend_folder: str | None, model_name: str | None = None
) -> tuple[list[str], Matrix, Backend | None]:
    backend, model = read_scoring(backend_folder, model_name)
    return *vectors_for(rspecifier, backend, model), backend


def segments_for(keys: list[str], path: str) -> list[Segment]:
    segments = {segment.key: segment for segment in read_segments(path)}
    if missing := [key for key in keys if key not in segments]:
        raise InputError(f"{path} lacks {len(missing)} keys: {some(missing)}")
    return [segments[key] for key in keys]


def labelled_rows(keys: list[str], utt2spk: str) -> tuple[Labels, Labels]:
    """(positions of the keys that have a speaker, those speakers), with a warning for the rest."""
    speakers = read_labels(utt2spk)
    if keys == list(speakers):
        return np.arange(len(keys)), np.array(list(speakers.values()))
    rows = [row for row, key in enumerate(keys) if key in speakers]
    if not rows:
        raise InputError(f"{utt2spk}: none of its keys has a vector")
    if missing := [key for key in keys if key not in speakers]:
        warn(f"{len(missing)} vectors have no speaker in {utt2spk} and are left out: {some(missing)}")
    if missing := list(speakers.keys() - set(keys)):
        warn(f"{len(missing)} keys of {utt2spk} have no vector: {some(missing)}")
    return np.array(rows), np.array([speakers[keys[row]] for row in rows])


def numbers_for(keys: list[str], path: str | None) -> Vector | None:
    if path is None:
        return None
    numbers = read_numbers(path)
    if missing := [key for key in keys if key not in numbers]:
        raise InputError(f"{path} lacks {len(missing)} keys: {some(missing)}")
    return np.array([numbers[key] for key in keys])
