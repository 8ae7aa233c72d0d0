"""Backend folders: plda, and where present mean.vec, transform.mat, calibration.conf and profile.npz."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkclust.arrays import Array
from spkclust.backend.migration import stored_scale
from spkclust.backend.model import Backend, Calibration
from spkclust.backend.plda import Plda
from spkclust.errors import InputError, located
from spkclust.formats.archives import read_archive
from spkclust.formats.streams import write_files
from spkclust.formats.text import read_option_file
from spkclust.kaldi.model_files import checked, encode_model, read_field, read_model_file
from spkclust.kaldi.objects import BINARY_MARK, ObjectReader, encode_array
from spkclust.resources import STARTERS

ORIGIN_FILE = "trained-on.json"
CALIBRATION_FILE = "calibration.conf"
PROFILE_FILE = "profile.npz"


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


def _read_if_present(path: Path, *shape: None) -> Array | None:
    return read_model_file(path, lambda reader: checked(reader.array(), "it", *shape)) if path.exists() else None


def read_plain_backend(folder: Path) -> Backend:
    """Without its calibration."""
    plda = read_plda(folder / "plda")
    mean = _read_if_present(folder / "mean.vec", None)
    transform = _read_if_present(folder / "transform.mat", None, None)
    with located(str(folder)):
        return Backend(plda, mean, transform)


def read_backend(folder: str | Path) -> Backend:
    """From a folder with plda and, where present, mean.vec, transform.mat and a calibration."""
    backend = read_plain_backend(Path(folder))
    return replace(backend, calibration=read_calibration(Path(folder), backend))


@cache
def _starters() -> dict[str, str]:
    return {read_plain_backend(home).fingerprint: name for name, home in STARTERS.items()}


def starter_of(backend: Backend) -> str | None:
    """The name of the packaged model that has this backend, if any has."""
    return _starters().get(backend.fingerprint)


def packaged_profile(backend: Backend | None) -> bytes | None:
    """That of a starter, wherever its backend was copied to."""
    name = backend and starter_of(backend)
    return (STARTERS[name] / PROFILE_FILE).read_bytes() if name else None


def read_calibration(folder: Path, backend: Backend | None) -> Calibration:
    """From the folder's calibration.conf, and its profile.npz if that was measured with this backend."""
    options = read_option_file(folder / CALIBRATION_FILE) if (folder / CALIBRATION_FILE).exists() else []
    profile = packaged_profile(backend)
    if not profile and (path := folder / PROFILE_FILE).exists():
        measured_with = str(read_archive(content := path.read_bytes(), str(path)).get("backend"))
        profile = content if measured_with == (backend.fingerprint if backend else "") else None
    with located(str(folder)):
        return Calibration(profile=profile).with_scale(stored_scale(options))


def write_backend(folder: str | Path, backend: Backend) -> None:
    """The files that `read_backend` takes."""
    folder = Path(folder)
    arrays = {"mean.vec": backend.mean, "transform.mat": backend.transform}
    contents = {name: BINARY_MARK + encode_array(array) for name, array in arrays.items() if array is not None}
    contents[CALIBRATION_FILE] = f"--scale={backend.calibration.scale}\n".encode()
    if backend.calibration.profile:
        contents[PROFILE_FILE] = backend.calibration.profile
    contents["plda"] = encode_plda(backend.plda)
    write_files({folder / name: content for name, content in contents.items()})
    for stale in {*arrays, PROFILE_FILE} - contents.keys():
        (folder / stale).unlink(missing_ok=True)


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
