"""Backend folders: plda, and where present mean.vec, transform.mat, calibration.conf and same-speaker.npz."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkclust.arrays import Array
from spkclust.backend.model import NEUTRAL_SCALE, Backend, Calibration
from spkclust.backend.plda import Plda
from spkclust.errors import InputError, located
from spkclust.formats.streams import write_files
from spkclust.formats.text import read_option_file
from spkclust.kaldi.model_files import checked, encode_model, read_field, read_model_file
from spkclust.kaldi.objects import BINARY_MARK, ObjectReader, encode_array
from spkclust.resources import STARTERS
from spkclust.settings import Settings, parse_settings, setting

ORIGIN_FILE = "trained-on.json"
CALIBRATION_FILE = "calibration.conf"
SAME_SPEAKER_FILE = "same-speaker.npz"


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


def _read_uncalibrated(folder: Path) -> Backend:
    plda = read_plda(folder / "plda")
    mean = _read_if_present(folder / "mean.vec", None)
    transform = _read_if_present(folder / "transform.mat", None, None)
    with located(str(folder)):
        return Backend(plda, mean, transform)


def read_backend(folder: str | Path) -> Backend:
    """From a folder with plda and, where present, mean.vec, transform.mat and a calibration."""
    backend = _read_uncalibrated(Path(folder))
    return replace(backend, calibration=read_calibration(Path(folder), backend))


def starter_of(backend: Backend) -> str | None:
    """The name of the packaged model that has this backend, if any has."""
    return next(
        (x for x, home in STARTERS.items() if _read_uncalibrated(home).fingerprint == backend.fingerprint), None
    )


@dataclass(frozen=True, kw_only=True)
class _CalibrationFile(Settings):
    scale: float = setting(NEUTRAL_SCALE, "See Calibration.")
    same_speaker: str = setting("", "See Calibration.")
    # Release 0.2 wrote these too, for its thresholds.
    likeness: float = setting(0.0, "")
    half_seconds: float = setting(0.0, "")
    caution: float = setting(0.0, "")
    mixture: bool = setting(True, "")


def calibration_from(values: dict[str, Any], backend: Backend | None, default: str = "generic") -> Calibration:
    """From stored settings of any release. Earlier ones named no same-speaker model, but show which is theirs."""
    was_campplus = (values.get("likeness"), values.get("half_seconds")) == (0.8, 1.0)
    name = values.get("same_speaker") or (backend and starter_of(backend)) or ("campplus" if was_campplus else default)
    is_for_thresholds = "caution" in values
    return Calibration(same_speaker=name).with_scale(None if is_for_thresholds else values.get("scale"))


def read_calibration(folder: Path, backend: Backend | None, default: str = "generic") -> Calibration:
    """From the folder's calibration.conf and same-speaker.npz, where it has them."""
    options = read_option_file(folder / CALIBRATION_FILE) if (folder / CALIBRATION_FILE).exists() else []
    values = parse_settings(options, _CalibrationFile)
    if (folder / SAME_SPEAKER_FILE).exists():
        values["same_speaker"] = (folder / SAME_SPEAKER_FILE).read_bytes()
    with located(str(folder)):
        return calibration_from(values, backend, default)


def write_backend(folder: str | Path, backend: Backend) -> None:
    """The files that `read_backend` takes."""
    folder = Path(folder)
    fitted = backend.calibration.same_speaker
    arrays = {"mean.vec": backend.mean, "transform.mat": backend.transform}
    contents = {name: BINARY_MARK + encode_array(array) for name, array in arrays.items() if array is not None}
    contents[CALIBRATION_FILE] = f"--scale={backend.calibration.scale}\n".encode()
    if isinstance(fitted, bytes):
        contents[SAME_SPEAKER_FILE] = fitted
    else:
        contents[CALIBRATION_FILE] += f"--same-speaker={fitted}\n".encode()
    contents["plda"] = encode_plda(backend.plda)
    write_files({folder / name: content for name, content in contents.items()})
    for stale in {*arrays, SAME_SPEAKER_FILE} - contents.keys():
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
