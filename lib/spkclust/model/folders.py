"""Models from folders, ONNX files and names, and back into folders."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from spkclust.backend.files import (
    CALIBRATION_FILE,
    ORIGIN_FILE,
    PROFILE_FILE,
    read_backend,
    read_calibration,
    read_origin,
)
from spkclust.backend.model import Backend, Calibration
from spkclust.embed.ivector import IvectorEmbedder
from spkclust.embed.network.embedder import FAMILIES, NetworkEmbedder
from spkclust.embed.network.options import FbankOptions
from spkclust.errors import InputError
from spkclust.features.files import front_end_files, read_front_end
from spkclust.formats.ownership import writing_into
from spkclust.formats.streams import write_files
from spkclust.formats.text import read_option_file
from spkclust.ivector.files import encode_ubm, read_ubm_and_extractor
from spkclust.model import first_use, hub
from spkclust.model.migration import stored_network
from spkclust.model.model import Model
from spkclust.resources import STARTERS
from spkclust.scoring.profile import profile_from
from spkclust.settings import parse_settings

DEFAULT_MODEL = "campplus"
_NETWORK_FILE = "network.onnx"
_FBANK_FILE = "fbank.conf"
_BACKEND_FILES = ("mean.vec", "transform.mat", "plda", CALIBRATION_FILE, PROFILE_FILE, ORIGIN_FILE)
_IVECTOR_FILES = ("final.dubm", "final.ubm", "final.ie", "mfcc.conf", "features.conf")


def _ivector_embedder(folder: Path) -> IvectorEmbedder:
    if not (folder / "final.ie").exists() or not any((folder / name).exists() for name in _IVECTOR_FILES[:2]):
        raise InputError(f"{folder} lacks final.ie, or both final.dubm and final.ubm, and holds no ONNX file either")
    front_end = read_front_end(folder)
    ubm_file = folder / ("final.ubm" if (folder / "final.ubm").exists() else "final.dubm")
    ubm, extractor = read_ubm_and_extractor(ubm_file, folder / "final.ie")
    if ubm.means.shape[1] != front_end.dim:
        raise InputError(
            f"{folder}: the feature options give dimension {front_end.dim}, but the UBM takes {ubm.means.shape[1]}"
        )
    return IvectorEmbedder(front_end, ubm, extractor)


def _network_embedder(folder: Path, networks: list[Path], device: str) -> NetworkEmbedder:
    if len(networks) > 1:
        raise InputError(f"{folder} holds several ONNX files; name the one to use")
    files = [folder / name for name in (_FBANK_FILE, "mfcc.conf", "features.conf") if (folder / name).exists()]
    overrides = parse_settings([option for file in files for option in read_option_file(file)], FbankOptions)
    if networks[0].name == _NETWORK_FILE and (folder / _FBANK_FILE).exists():
        return stored_network(networks[0], overrides, device)
    return NetworkEmbedder(networks[0], device=device, **overrides)


def read_backend_for(folder: str | Path, embedder: Any, name: str) -> Backend:
    """The backend in a folder, checked to fit the embedder of the model called `name`."""
    backend = read_backend(folder)
    origin = read_origin(folder)
    if origin and origin.fingerprint != embedder.fingerprint:
        raise InputError(f"the backend in {folder} was trained on vectors of {origin.model}, not of {name}")
    if backend.input_dim not in (None, embedder.dim):
        raise InputError(f"{folder}: {name} gives dimension {embedder.dim}, but the backend takes {backend.input_dim}")
    return backend


def _default_model(device: str, with_backend: bool) -> Model:
    try:
        hub.fetch(DEFAULT_MODEL, hub.SPEAKER_NETWORKS[DEFAULT_MODEL])
    except hub.HubUnavailableError as error:
        warnings.warn(f"going on with the starter model, which is less accurate: {error} as --model", stacklevel=3)
        return replace(load_model("starter", with_backend=with_backend), is_stand_in=True)
    return load_model(DEFAULT_MODEL, device=device, with_backend=with_backend)


def load_model(model: str | Path | None = None, *, device: str = "cpu", with_backend: bool = True) -> Model:
    """A model from a folder, an ONNX file or a short name such as campplus.

    By default it is campplus or, with a warning, the starter if the hub refuses it or cannot be reached. On its first
    use a model is measured, for about half a minute, and a network that does not tell speakers apart is refused.

    Args:
        device: where a network runs.
        with_backend: false gives the embedder alone, with no backend and no profile.
    """
    if not model:
        return _default_model(device, with_backend)
    is_name = isinstance(model, str) and (model in STARTERS or model in hub.SPEAKER_NETWORKS)
    path = STARTERS[str(model)] if is_name and model in STARTERS else hub.locate(model, hub.SPEAKER_NETWORKS, "starter")
    name = str(model) if is_name else next((x for x in STARTERS if STARTERS[x] == path.resolve()), str(path.absolute()))
    embedder: IvectorEmbedder | NetworkEmbedder
    if not path.is_dir():
        embedder = NetworkEmbedder(path, device=device)
    elif networks := sorted(path.glob("*.onnx")):
        embedder = _network_embedder(path, networks, device)
    else:
        embedder = _ivector_embedder(path)
    # A network in a folder that we wrote was let in then, and what is stored with it must stay usable.
    if isinstance(embedder, NetworkEmbedder) and embedder.network.path.name != _NETWORK_FILE:
        first_use.pack_vectors(embedder)
    if not with_backend:
        return Model(name, embedder, None, Calibration())
    backend = read_backend_for(path, embedder, name) if (path / "plda").exists() else None
    return with_profile(
        Model(name, embedder, backend, backend.calibration if backend else read_calibration(path, None))
    )


def with_profile(model: Model) -> Model:
    """Measured now, unless the one that it has is of its embedder or of no embedder in particular."""
    calibration = model.calibration
    if not calibration.profile or profile_from(calibration.profile).embedder not in ("", model.embedder.fingerprint):
        calibration = replace(calibration, profile=first_use.profile_of(model.embedder, model.backend))
    return model.calibrated(calibration)


def model_in(folder: str | Path) -> str | Path | None:
    """What `load_model` takes for the model that a folder holds, if it holds a whole one."""
    folder = Path(folder)
    holds_one = any((folder / name).exists() for name in (_NETWORK_FILE, "final.ie"))
    return starter_in(folder) or (folder if holds_one else None)


def starter_in(folder: str | Path) -> str | None:
    """The name of the packaged model that the folder is a copy of, if it is one."""

    def same(ours: Path, theirs: Path) -> bool:
        return (
            theirs.is_file()
            and theirs.stat().st_size == ours.stat().st_size
            and theirs.read_bytes() == ours.read_bytes()
        )

    return next(
        (x for x, home in STARTERS.items() if all(same(home / y, Path(folder, y)) for y in ("plda", "final.ie"))), None
    )


def copy_model(model: Model, folder: str | Path, *, with_backend: bool = True, overwrite: bool = False) -> None:
    """Make `folder` a model folder of this model. Another model there is replaced only if it is such a copy too."""
    folder = Path(folder)
    source = Path(STARTERS.get(model.name, model.name))
    embedder = model.embedder
    if source.is_dir() and folder.exists() and source.samefile(folder):
        return
    names = [
        *(_BACKEND_FILES if with_backend else ()),
        *(_IVECTOR_FILES[:3] if isinstance(embedder, IvectorEmbedder) else ()),
    ]
    files = {name: (source / name).read_bytes() for name in names if (source / name).is_file()}
    if with_backend and model.calibration.profile:
        files[PROFILE_FILE] = model.calibration.profile
    if isinstance(embedder, NetworkEmbedder):
        files[_NETWORK_FILE] = embedder.network.path.read_bytes()
        files[_FBANK_FILE] = embedder.front_end.option_lines(
            but=vars(embedder.front_end).keys() - embedder.overrides.keys() - FAMILIES["3d-speaker"].keys()
        ).encode()
        stale = [*_IVECTOR_FILES, *(_BACKEND_FILES if with_backend else ())]
    elif isinstance(embedder, IvectorEmbedder):
        if "final.ubm" not in files:
            files["final.ubm"] = encode_ubm(embedder.ubm.full)
        if "final.dubm" not in files:
            files["final.dubm"] = encode_ubm(embedder.ubm.diagonal)
        files |= front_end_files(embedder.front_end)
        stale = [_NETWORK_FILE, _FBANK_FILE, *(_BACKEND_FILES if with_backend else ())]
    else:
        raise InputError(f"{model.name} has an embedder of its own kind, which no folder can hold")
    changed = {
        name: content
        for name, content in files.items()
        if not (folder / name).is_file() or (folder / name).read_bytes() != content
    }
    stale = [name for name in stale if name not in files]
    with writing_into(folder, [*changed, *stale], overwrite=overwrite):
        write_files({folder / name: content for name, content in changed.items()})
        for name in stale:
            (folder / name).unlink(missing_ok=True)
