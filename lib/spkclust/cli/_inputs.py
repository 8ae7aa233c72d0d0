"""Reading what several commands read, with the same checks and warnings."""

from collections.abc import Iterator

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.backend.files import read_backend
from spkclust.backend.model import Backend
from spkclust.cli._command import progress, some, warn
from spkclust.errors import InputError
from spkclust.kaldi.tables import Part, load_vectors, read_labels, read_matrices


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


def read_vectors_for(rspecifier: str, backend_folder: str | None) -> tuple[list[str], Matrix, Backend | None]:
    backend = read_backend(backend_folder) if backend_folder else None
    return *load_vectors(rspecifier, dim=backend.input_dim if backend else None), backend


def labelled_rows(keys: list[str], utt2spk: str) -> tuple[Labels, Labels]:
    """(positions of the keys that have a speaker, those speakers), with a warning for the rest."""
    speakers = read_labels(utt2spk)
    rows = [row for row, key in enumerate(keys) if key in speakers]
    if not rows:
        raise InputError(f"{utt2spk}: none of its keys has a vector")
    if missing := [key for key in keys if key not in speakers]:
        warn(f"{len(missing)} vectors have no speaker in {utt2spk} and are left out: {some(missing)}")
    if missing := list(speakers.keys() - set(keys)):
        warn(f"{len(missing)} keys of {utt2spk} have no vector: {some(missing)}")
    return np.array(rows), np.array([speakers[keys[row]] for row in rows])


def read_numbers(path: str) -> dict[str, float]:
    """A table of one number a key, none negative."""
    numbers = {}
    for key, text in read_labels(path).items():
        try:
            numbers[key] = float(text)
        except ValueError:
            numbers[key] = np.nan
        if not 0 <= numbers[key] < np.inf:
            raise InputError(f"{path}, key {key}: '{text}' is not a number of 0 or more")
    return numbers


def numbers_for(keys: list[str], path: str | None) -> Vector | None:
    if path is None:
        return None
    numbers = read_numbers(path)
    if missing := [key for key in keys if key not in numbers]:
        raise InputError(f"{path} lacks {len(missing)} keys: {some(missing)}")
    return np.array([numbers[key] for key in keys])
