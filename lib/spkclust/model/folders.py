"""A whole model folder, as the cluster recipe leaves it."""

from pathlib import Path

from spkclust.backend.files import read_backend
from spkclust.backend.model import Backend
from spkclust.errors import InputError
from spkclust.features.files import read_front_end
from spkclust.ivector.embedder import Embedder
from spkclust.ivector.files import read_ubm_and_extractor
from spkclust.resources import STARTER_MODEL


def read_model(folder: str | Path | None = None) -> tuple[Embedder, Backend | None]:
    """The parts of a model, checked to fit each other; by default the starter model.

    The backend is None if the folder has no plda, as in a Kaldi extractor folder.
    """
    folder = Path(folder or STARTER_MODEL)
    front_end = read_front_end(folder)
    ubm_file = folder / ("final.ubm" if (folder / "final.ubm").exists() else "final.dubm")
    ubm, extractor = read_ubm_and_extractor(ubm_file, folder / "final.ie")
    if ubm.means.shape[1] != front_end.dim:
        raise InputError(
            f"{folder}: the feature options give dimension {front_end.dim}, but the UBM takes {ubm.means.shape[1]}"
        )
    backend = read_backend(folder) if (folder / "plda").exists() else None
    if backend and backend.input_dim not in (None, extractor.ivector_dim):
        raise InputError(
            f"{folder}: final.ie gives dimension {extractor.ivector_dim}, but the backend takes {backend.input_dim}"
        )
    return Embedder(front_end, ubm, extractor), backend
