"""Vectors and labels in files that are not Kaldi's: .npy, .npz, .csv and .tsv. Nothing is unpickled."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from tokenize import TokenError

import numpy as np

from spkclust.arrays import Array, Matrix
from spkclust.errors import InputError, located
from spkclust.formats.keyed_sheets import KEY_NAMES, as_key, read_vector_sheet
from spkclust.formats.sheets import is_sheet, sheet_bytes
from spkclust.formats.streams import open_input


def is_vector_file(name: str) -> bool:
    """Whether a path ends as one of these files does."""
    return is_sheet(name) or name.lower().endswith((".npy", ".npz"))


def _load_numpy(name: str) -> dict[str, Array]:
    with open_input(name) as stream:
        try:
            loaded = np.load(stream, allow_pickle=False)
            return (
                {"": loaded}
                if isinstance(loaded, np.ndarray)
                else {key: np.asarray(loaded[key]) for key in loaded.files}
            )
        except (
            ValueError,
            EOFError,
            OSError,
            SyntaxError,
            TypeError,
            RuntimeError,
            MemoryError,
            TokenError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            if "allow_pickle" in str(error):
                raise InputError(
                    "it is not made of plain arrays, and pickles are never loaded; save numbers and str"
                ) from None
            raise InputError(f"not a whole NumPy file ({' '.join(str(error).split())[:100]})") from None


def _numpy_entries(arrays: dict[str, Array]) -> Iterator[tuple[str, Array]]:
    numeric = {name: x for name, x in arrays.items() if x.dtype.kind in "fiu"}
    matrices = [x for x in numeric.values() if x.ndim == 2]
    if (
        len(numeric) == len(arrays)
        and "" not in arrays
        and all(x.ndim == 1 or x.shape[:-1] == (1,) for x in arrays.values())
        and (len(arrays) > 1 or not matrices)
    ):
        return ((as_key(name), x.reshape(-1)) for name, x in arrays.items())  # one array for each key
    if len(matrices) != 1:
        found = ", ".join(f"{name or 'an array'} of {x.dtype} {x.shape}" for name, x in islice(arrays.items(), 5))
        raise InputError(f"expected one matrix of numbers with a vector a row, or a vector for each key; found {found}")
    lists = {name: x for name, x in arrays.items() if x.ndim == 1 and x.dtype.kind in "USiu"}
    named = [x for name, x in lists.items() if name.lower() in KEY_NAMES] or [
        x for x in lists.values() if x.dtype.kind in "US"
    ]
    if len(named) > 1 or (named and len(named[0]) != len(matrices[0])):
        raise InputError(f"expected one array called keys, with a key for each of the {len(matrices[0])} vectors")
    keys = (
        [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in named[0].tolist()]
        if named
        else map(str, range(len(matrices[0])))
    )
    return zip(map(as_key, keys), matrices[0], strict=True)


def read_vector_file(name: str) -> Iterator[tuple[str, Array]]:
    """Stream (key, vector). Rows with no key are numbered from 0."""
    if is_sheet(name):
        return read_vector_sheet(name)
    with located(name):
        return _numpy_entries(_load_numpy(name))


def vector_file_bytes(name: str, keys: Sequence[str], values: Matrix) -> bytes:
    """The file for one vector, or one number, a key. A .npy file has no place for the keys."""
    if is_sheet(name):
        if values.ndim == 1:
            return sheet_bytes(
                ("key", "speaker" if values.dtype.kind == "i" else "confidence"),
                zip(keys, values.tolist(), strict=True),
                name,
            )
        rows = ([key, *row] for key, row in zip(keys, values, strict=True))
        return sheet_bytes(["key", *(f"v{column}" for column in range(values.shape[1]))], rows, name)
    file = io.BytesIO()
    if name.lower().endswith(".npy"):
        np.save(file, values)
    else:
        np.savez(file, keys=np.array(keys, str), **{"vectors" if values.ndim == 2 else "labels": values})  # type: ignore[arg-type]
    return file.getvalue()
