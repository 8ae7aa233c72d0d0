"""Backend folders: plda, and where present mean.vec, transform.mat and calibration.conf."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkclust.arrays import Array
from spkclust.backend.model import Backend, Calibration
from spkclust.backend.plda import Plda
from spkclust.errors import InputError, located
from spkclust.kaldi.model_files import checked, encode_model, read_field, read_model_file
from spkclust.kaldi.objects import BINARY_MARK, ObjectReader, encode_array
from spkclust.kaldi.streams import write_bytes, write_files
from spkclust.kaldi.text import read_option_file
from spkclust.settings import parse_settings

ORIGIN_FILE = "trained-on.json"


def _parse_plda(reader: ObjectReader) -> Plda:
    mean = read_field(reader, "<Plda>", None)
    transform = checked(reader.array(), "the transform", len(mean), len(mean)).astype(np.float64)
    psi = checked(reader.array(), "psi", len(mean)).astype(np.float64)
    if psi.min() < 0:
        raise InputError("psi is negative")
    reader.expect("</Plda>")
    return Plda(mean, transform, psi)


def read_plda(name: str | Path) -> Plda:
    return read_model_file(name, _parse_plda)


def encode_plda(plda: Plda) -> bytes:
    return encode_model(
        "<Plda>", *(part.astype(np.float64) for part in (plda.mean, plda.transform, plda.psi)), "</Plda>"
    )


def write_plda(name: str | Path, plda: Plda) -> None:
    write_bytes(name, encode_plda(plda))


def _read_if_present(path: Path, *shape: None) -> Array | None:
    return read_model_file(path, lambda reader: checked(reader.array(), "it", *shape)) if path.exists() else None


def read_backend(folder: str | Path) -> Backend:
    """From a folder with plda and, where present, mean.vec, transform.mat and calibration.conf."""
    folder = Path(folder)
    plda = read_plda(folder / "plda")
    mean, transform = (
        _read_if_present(folder / "mean.vec", None),
        _read_if_present(folder / "transform.mat", None, None),
    )
    calibration = read_calibration(folder, Calibration())
    with located(str(folder)):
        return Backend(plda, mean, transform, calibration)


def read_calibration(folder: Path, default: Calibration) -> Calibration:
    """The values of the folder's calibration.conf, if it has one, over the default's."""
    if not (folder / "calibration.conf").exists():
        return default
    values = parse_settings(read_option_file(folder / "calibration.conf"), Calibration)
    with located(str(folder)):
        return replace(default, **values)


def write_backend(folder: str | Path, backend: Backend) -> None:
    """The files that `read_backend` takes."""
    folder = Path(folder)
    arrays = {folder / "mean.vec": backend.mean, folder / "transform.mat": backend.transform}
    contents = {path: BINARY_MARK + encode_array(array) for path, array in arrays.items() if array is not None}
    contents[folder / "calibration.conf"] = backend.calibration.option_lines().encode()
    write_files({**contents, folder / "plda": encode_plda(backend.plda)})
    for stale in arrays.keys() - contents.keys():
        stale.unlink(missing_ok=True)


class Origin(NamedTuple):
    """The model on whose vectors a backend was trained, and its embedder's fingerprint."""

    model: str
    fingerprint: str


def read_origin(folder: str | Path) -> Origin | None:
    """None for a backend that does not say, and so serves any model."""
    if not (path := Path(folder, ORIGIN_FILE)).exists():
        return None
    try:
        origin = json.loads(path.read_bytes())
        return Origin(origin["model"], origin["embedder"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; train the backend again") from None


def write_origin(folder: str | Path, origin: Origin | None) -> None:
    """Note the origin in a backend's folder, so that no other model is used with it."""
    if origin:
        line = json.dumps({"model": origin.model, "embedder": origin.fingerprint})
        write_files({Path(folder, ORIGIN_FILE): f"{line}\n".encode()})
    else:
        Path(folder, ORIGIN_FILE).unlink(missing_ok=True)
