"""Vectors and labels in files that are not Kaldi's: .npy, .npz, .csv and .tsv. Nothing is unpickled."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from tokenize import TokenError

import numpy as np

from spkclust.arrays import Array, Matrix
from spkclust.errors import InputError, located
from spkclust.kaldi.keys import escape_key
from spkclust.kaldi.sheets import is_sheet, plain_key, read_rows, sheet_bytes
from spkclust.kaldi.streams import open_input

_KEY_NAMES = (
    "key",
    "keys",
    "id",
    "ids",
    "name",
    "names",
    "utt",
    "utts",
    "utterance",
    "segment",
    "file",
    "path",
    "index",
    "",
)
_LABEL_NAMES = ("speaker", "label", "cluster", "spk", "speakerid", "speaker_id")
_HEAD_ROWS = 30


def is_vector_file(name: str) -> bool:
    """Whether a path ends as one of these files does."""
    return is_sheet(name) or name.lower().endswith((".npy", ".npz"))


def _as_key(text: str) -> str:
    return escape_key(text) if len(text.split()) > 1 else text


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
        return ((_as_key(name), x.reshape(-1)) for name, x in arrays.items())  # one array for each key
    if len(matrices) != 1:
        found = ", ".join(f"{name or 'an array'} of {x.dtype} {x.shape}" for name, x in islice(arrays.items(), 5))
        raise InputError(f"expected one matrix of numbers with a vector a row, or a vector for each key; found {found}")
    lists = {name: x for name, x in arrays.items() if x.ndim == 1 and x.dtype.kind in "USiu"}
    named = [x for name, x in lists.items() if name.lower() in _KEY_NAMES] or [
        x for x in lists.values() if x.dtype.kind in "US"
    ]
    if len(named) > 1 or (named and len(named[0]) != len(matrices[0])):
        raise InputError(f"expected one array called keys, with a key for each of the {len(matrices[0])} vectors")
    keys = (
        [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in named[0].tolist()]
        if named
        else map(str, range(len(matrices[0])))
    )
    return zip(map(_as_key, keys), matrices[0], strict=True)


def _numbers(cells: Sequence[str]) -> list[float] | None:
    """A decimal comma is no trouble: it can only be here if it is not the separator."""
    if any("_" in cell for cell in cells):  # Python would read the key 1_2 as twelve
        return None
    try:
        return [float(cell.replace("\u2212", "-").replace(",", ".")) for cell in cells]
    except ValueError:
        return None


def _is_header(cells: list[str]) -> bool:
    """Names, or the numbers from 0 that pandas gives columns."""
    numbers = cells if cells[0] == "0" else cells[1:]
    return not any(_numbers([cell]) for cell in cells[-2:]) or (
        len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
    )


def _starts_with_keys(header: list[str] | None, rows: list[list[str]]) -> bool:
    """Text is a key. So are different whole numbers in front of fractions, unless a header says otherwise."""
    column = [cells[0] for cells in rows]
    if _numbers(column) is None or header:
        return _numbers(column) is None or (header or [""])[0].lower() in _KEY_NAMES
    has_fractions = any(not cell.lstrip("-").isdecimal() for cells in rows for cell in cells[1:])
    return has_fractions and all(map(str.isdecimal, column)) and len(set(column)) == len(column) > 1


def _sheet_entries(name: str) -> Iterator[tuple[str, Array]]:
    rows = read_rows(name)
    head = list(islice(rows, _HEAD_ROWS))
    width = max((len(cells) for _, cells in head), default=0)
    while head and len(head[0][1]) < min(width, 2):  # a title
        head.pop(0)
    if not head:
        return
    header = head.pop(0)[1] if _is_header(head[0][1]) else None
    if header and len(header) == width and header[-1].lower() in _KEY_NAMES and header[0].lower() not in _KEY_NAMES:
        header, rows = header[-1:], ((number, cells[-1:] + cells[:-1]) for number, cells in rows)
        head = [(number, cells[-1:] + cells[:-1]) for number, cells in head]
    has_keys = _starts_with_keys(header, [cells for _, cells in head])
    for row, (number, cells) in enumerate(chain(head, rows)):
        if len(cells) != width:
            raise InputError(f"{name}, line {number}: {len(cells)} cells, where other rows have {width}")
        if (values := _numbers(cells[has_keys:])) is None:
            wrong = next(cell for cell in cells[has_keys:] if _numbers([cell]) is None)
            raise InputError(
                f"{name}, line {number}: '{wrong[:40]}' is not a number; a key goes first, or last under the header key"
            )
        if not cells[0]:
            raise InputError(f"{name}, line {number}: the key is empty")
        yield _as_key(plain_key(cells[0])) if has_keys else str(row), np.array(values)


def read_vector_file(name: str) -> Iterator[tuple[str, Array]]:
    """Stream (key, vector). Rows with no key are numbered from 0."""
    if is_sheet(name):
        return _sheet_entries(name)
    with located(name):
        return _numpy_entries(_load_numpy(name))


def read_label_sheet(name: str) -> Iterator[tuple[int, str, str]]:
    """(line number, key, label) from the first two columns, or from those that a header calls key and speaker."""
    rows = read_rows(name)
    head, key_column, label_column, width = list(islice(rows, _HEAD_ROWS)), 0, 1, 2
    for place, (_, cells) in enumerate(head):
        names = [cell.lower() for cell in cells]
        if len(names) > 1 and (
            labelled := [
                column for column, x in enumerate(names) if x in (*_LABEL_NAMES, "seconds", "duration", "confidence")
            ]
        ):
            label_column = min(labelled, key=lambda column: names[column] not in _LABEL_NAMES)
            keyed = [column for column, x in enumerate(names) if x in _KEY_NAMES]
            key_column = min(keyed, key=lambda column: _KEY_NAMES.index(names[column]), default=int(not label_column))
            head, width = head[place + 1 :], len(names)
            break
    for number, cells in chain(head, rows):
        if not max(key_column, label_column) < len(cells) <= width or not (cells[key_column] and cells[label_column]):
            raise InputError(
                f"{name}, line {number}: expected a key and one label, or a header with the columns key and speaker"
            )
        yield number, _as_key(plain_key(cells[key_column])), _as_key(plain_key(cells[label_column]))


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
