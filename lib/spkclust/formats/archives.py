"""NumPy archives of plain arrays, the same bytes for the same content."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from spkclust.arrays import Array
from spkclust.errors import InputError


def archive_bytes(arrays: Mapping[str, Any]) -> bytes:
    """Floats take 32 bits, and None is left out."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in sorted(name for name, value in arrays.items() if value is not None):
            array = np.asarray(arrays[name])
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array.astype(np.float32) if array.dtype.kind == "f" else array)
    return file.getvalue()


def read_archive(content: bytes, what: str) -> dict[str, Array]:
    try:
        return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{what} is damaged") from None
