"""Backend folders: plda, and where present mean.vec, transform.mat and calibration.conf."""

from pathlib import Path

from spkclust._settings import parse_settings
from spkclust.arrays import Array
from spkclust.backend.model import Backend, Calibration
from spkclust.errors import _located
from spkclust.kaldi._objects import BINARY_MARK, encode_array
from spkclust.kaldi.models import _checked, _encode_plda, _read, read_plda
from spkclust.kaldi.streams import write_files
from spkclust.kaldi.text import read_option_file


def _read_if_present(path: Path, *shape: None) -> Array | None:
    return _read(path, lambda reader: _checked(reader.array(), "it", *shape)) if path.exists() else None


def read_backend(folder: str | Path) -> Backend:
    folder = Path(folder)
    plda = read_plda(folder / "plda")
    mean, transform = (
        _read_if_present(folder / "mean.vec", None),
        _read_if_present(folder / "transform.mat", None, None),
    )
    options = read_option_file(folder / "calibration.conf") if (folder / "calibration.conf").exists() else []
    values = parse_settings(options, Calibration)
    with _located(str(folder)):
        return Backend(plda, mean, transform, Calibration(**values))


def write_backend(folder: str | Path, backend: Backend) -> None:
    folder = Path(folder)
    arrays = {folder / "mean.vec": backend.mean, folder / "transform.mat": backend.transform}
    contents = {path: BINARY_MARK + encode_array(array) for path, array in arrays.items() if array is not None}
    contents[folder / "calibration.conf"] = backend.calibration._option_lines().encode()
    write_files({**contents, folder / "plda": _encode_plda(backend.plda)})
    for stale in arrays.keys() - contents.keys():
        stale.unlink(missing_ok=True)
