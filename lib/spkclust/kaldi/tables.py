"""Kaldi's ark and scp tables, read as streams and written whole or not at all."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from spkclust.arrays import Array, Matrix, Vector
from spkclust.errors import InputError
from spkclust.formats.keyed_sheets import read_label_sheet
from spkclust.formats.sheets import is_sheet
from spkclust.formats.streams import is_plain_file, open_input, open_output, split_offset, write_bytes
from spkclust.formats.text import distinct_keys, open_text, read_keyed_lines
from spkclust.formats.vector_files import is_vector_file, read_vector_file, vector_file_bytes
from spkclust.kaldi.objects import BINARY_MARK, ObjectReader, array_parts, encode_integer, read_word
from spkclust.kaldi.specifiers import Specifier, is_specifier, parse_specifier

SPEAKER_NAMES_FILE = "spk2name"
"""Beside an utt2spk whose speakers were numbered to sort as Kaldi wants: their true names."""
_Value = TypeVar("_Value")
_Read = Callable[[io.BufferedReader], _Value]
_MAX_MAGNITUDE = 1e15  # squares must fit in float32
_MOST_BYTES_AT_ONCE = 1 << 24

Part = tuple[int, int]
"""(job, jobs): take every `jobs`-th entry, starting with number `job`, counted from 1."""


def in_part(position: int, part: Part) -> bool:
    return position % part[1] == part[0] - 1


def _read_archive(name: str, read: _Read[_Value], permissive: bool) -> Iterator[tuple[str, _Value]]:
    key = ""
    try:
        with open_input(name) as stream:
            while key := read_word(stream):
                if key.startswith("\0B"):
                    key = ""
                    raise InputError("this is one Kaldi object, such as a model, and not a table of keys")
                yield key, read(stream)
                key = ""
    except InputError as error:
        place = "standard input" if name == "-" else name
        message = f"{place}, key {key[:200]}: {error}" if key else f"{place}: {error}"
        if not permissive:
            raise InputError(message.removeprefix(f"{place}: ") if "cannot open" in message else message) from None
        warnings.warn(f"{message}; stopped reading", stacklevel=1)


def _take_range(array: Array, text: str) -> Array:
    """Kaldi's ranges include their end, and a row range may overshoot by up to three frames."""
    ranges = text.split(",")
    if len(ranges) > array.ndim:
        raise InputError(f"the range [{text}] has too many parts")
    for axis, bounds in enumerate(ranges):
        if bounds == ":":
            continue
        match = re.fullmatch(r"(\d{1,18}):(\d{1,18})", bounds)
        size = array.shape[axis]
        if not match or not int(match[1]) <= int(match[2]) < size + 3 * (axis == 0) or int(match[1]) >= size:
            raise InputError(f"the range [{text}] does not fit an entry of shape {array.shape}")
        array = array[(slice(None),) * axis + (slice(int(match[1]), int(match[2]) + 1),)]
    return array


def _read_script(name: str, read: _Read[_Value], permissive: bool, part: Part) -> Iterator[tuple[str, _Value]]:
    with ExitStack() as stack:

        @lru_cache(1)  # entries mostly follow each other in one archive
        def archive(path: str) -> io.BufferedReader:
            archive.cache_clear()
            stack.close()
            return stack.enter_context(open_input(Path(path)))

        def read_at(location: str) -> _Value:
            path, offset = split_offset(location)
            if offset and path != "-":
                archive(path).seek(offset)
                return read(archive(path))
            with open_input(location, share_input=False) as stream:
                return read(stream)

        for position, (_, key, location) in enumerate(read_keyed_lines(name)):
            if not in_part(position, part):
                continue
            ranged = re.fullmatch(r"(.+)\[([\d:,]+)\]", location) if location.endswith("]") else None
            try:
                value = read_at(ranged[1] if ranged else location)
                if ranged and isinstance(value, np.ndarray):
                    value = _take_range(value, ranged[2])  # type: ignore[assignment]
            except InputError as error:
                message = f"{name}, key {key} ({location}): {error}"
                if not permissive:
                    raise InputError(message) from None
                warnings.warn(f"{message}; skipped", stacklevel=1)
            else:
                yield key, value


def read_entries(
    rspecifier: str, read: _Read[_Value], *, part: Part = (1, 1), repeats: bool = False
) -> Iterator[tuple[str, _Value]]:
    """Stream (key, what `read` makes of each entry). With `repeats`, an archive may give a key twice."""
    specifier = parse_specifier(rspecifier)
    if specifier.archive is None:
        return _read_script(str(specifier.script), read, specifier.permissive, part)
    return _distinct(rspecifier, _read_archive(specifier.archive, read, specifier.permissive), part, repeats)


def _distinct(
    rspecifier: str, entries: Iterator[tuple[str, _Value]], part: Part, repeats: bool
) -> Iterator[tuple[str, _Value]]:
    seen: dict[str, int] = {}
    for position, (key, value) in enumerate(entries):
        if not repeats and seen.setdefault(key, position) != position:
            raise InputError(f"{rspecifier}: the key {key} is entry {seen[key] + 1} and again entry {position + 1}")
        if in_part(position, part):
            yield key, value


def _read_array(stream: io.BufferedReader) -> Array:
    return ObjectReader(stream).array()


def _read_arrays(rspecifier: str, part: Part, repeats: bool = False) -> Iterator[tuple[str, Array]]:
    if not is_specifier(rspecifier) and is_vector_file(rspecifier):
        yield from _distinct(rspecifier, read_vector_file(rspecifier), part, repeats)
    else:
        yield from read_entries(rspecifier, _read_array, part=part, repeats=repeats)


def read_table(rspecifier: str, *, part: Part = (1, 1)) -> Iterator[tuple[str, Array]]:
    """Stream (key, vector or matrix) as stored. Arrays may be read-only."""
    return _read_arrays(rspecifier, part)


def _read_checked(
    rspecifier: str, ndim: int, dim: int | None, part: Part, repeats: bool = False
) -> Iterator[tuple[str, Array]]:
    expected = "the model takes" if dim else "earlier entries have"
    for key, array in _read_arrays(rspecifier, part, repeats):
        problem = None
        if not array.size and ndim == 2:
            array = np.zeros((0, dim or 0), np.float32)
        elif array.ndim != ndim:
            problem = "expected a vector, found a matrix" if ndim == 1 else "expected a matrix, found a vector"
        elif not array.size:
            problem = "the vector is empty"
        elif array.shape[-1] != (dim := dim or array.shape[-1]):
            problem = f"dimension {array.shape[-1]}, but {expected} dimension {dim}"
        elif not float(np.abs(array).max()) < _MAX_MAGNITUDE:
            problem = f"holds NaN, infinity or a value past {_MAX_MAGNITUDE:g}"
        if not problem:
            yield key, array.astype(np.float32, copy=False)
        elif is_specifier(rspecifier) and parse_specifier(rspecifier).permissive:
            warnings.warn(f"{rspecifier}, key {key}: {problem}; skipped", stacklevel=1)
        else:
            raise InputError(f"{rspecifier}, key {key}: {problem}")


def read_matrices(rspecifier: str, *, dim: int | None = None, part: Part = (1, 1)) -> Iterator[tuple[str, Matrix]]:
    """Stream finite float32 matrices that all have `dim` columns. An empty entry has no rows."""
    return _read_checked(rspecifier, 2, dim, part)


def read_vectors(rspecifier: str, *, dim: int | None = None, repeats: bool = False) -> Iterator[tuple[str, Vector]]:
    """Stream finite float32 vectors of one length. With `repeats`, an archive may give a key twice."""
    return _read_checked(rspecifier, 1, dim, (1, 1), repeats)


def _load_plain_vectors(rspecifier: str, dim: int | None) -> tuple[list[str], Matrix] | None:
    """A faultless file of binary float vectors, in one pass of a pattern. None for all else: that goes by entry."""
    name = parse_specifier(rspecifier).archive if is_specifier(rspecifier) else None
    if not name or not is_plain_file(name) or not os.path.isfile(name):
        return None
    with open_input(name) as stream:
        first = re.match(rb"[!-~]+( \0BFV \x04(..\0\0))", stream.peek(1), re.DOTALL)
        length = int.from_bytes(first[2], "little") if first else 0
        if not first or not length or dim not in (None, length):
            return None
        entry = re.compile(rb"([!-~]{1,4096})%s(.{%d})" % (re.escape(first[1]), 4 * length), re.DOTALL)
        keys = list[str]()
        data = bytearray()
        left = b""
        while chunk := stream.read(1 << 20):
            *parts, left = entry.split(left + chunk)
            if any(parts[::3]) or len(left) > 1 << 19:
                return None
            keys += map(bytes.decode, parts[1::3])
            data += b"".join(parts[2::3])
    matrix = np.frombuffer(data, "<f4").reshape(len(keys), length)
    is_sound = (
        not left and len(set(keys)) == len(keys) and -_MAX_MAGNITUDE < matrix.min() <= matrix.max() < _MAX_MAGNITUDE
    )
    return (keys, matrix) if is_sound else None


def load_vectors(rspecifier: str, *, dim: int | None = None) -> tuple[list[str], Matrix]:
    """All keys, and a (keys, dim) float32 matrix."""
    if loaded := _load_plain_vectors(rspecifier, dim):
        return loaded
    keys = []
    data = bytearray()
    for key, vector in read_vectors(rspecifier, dim=dim):
        keys.append(key)
        data += vector.tobytes()
    if not keys:
        raise InputError(f"{rspecifier}: no vectors")
    return keys, np.frombuffer(data, np.float32).reshape(len(keys), -1)


def _read_token(stream: io.BufferedReader) -> str:
    reader = ObjectReader(stream)
    if reader.binary:
        return str(reader.integer())
    words = reader.line().decode(errors="replace").split()
    if len(words) != 1:
        raise InputError(f"expected one label, found {len(words)} words")
    return words[0]


def _read_plain_labels(name: str) -> dict[str, str] | None:
    """A faultless list with one space a line, split at once. None for all else: that goes by line."""
    if not is_plain_file(name) or not os.path.isfile(name) or os.path.getsize(name) > _MOST_BYTES_AT_ONCE:
        return None
    with open_text(name) as file:
        text = file.read()
    words = text.split()
    labels = dict(zip(words[::2], words[1::2], strict=False))
    return labels if "\0" not in text and "\n".join(map(" ".join, labels.items())) == text.rstrip("\n") else None


def read_labels(source: str) -> dict[str, str]:
    """A table of one word a key, such as utt2spk or cluster labels, from a path or an rspecifier."""
    labels = _read_labels(source)
    path = Path(parse_specifier(source).archive or "" if is_specifier(source) else source)
    if path.name != "utt2spk" or not path.with_name(SPEAKER_NAMES_FILE).exists():
        return labels
    names = {speaker: name for _, speaker, name in read_keyed_lines(path.with_name(SPEAKER_NAMES_FILE))}
    return {key: names.get(speaker, speaker) for key, speaker in labels.items()}


def _read_labels(source: str) -> dict[str, str]:
    if is_specifier(source):
        return dict(read_entries(source, _read_token))
    if not is_sheet(source) and (labels := _read_plain_labels(source)):
        return labels
    labels = {}
    for number, key, label in (
        distinct_keys(source, read_label_sheet(source)) if is_sheet(source) else read_keyed_lines(source)
    ):
        if len(label.split()) > 1:
            raise InputError(f"{source}, line {number}: expected a key and one label, found '{key} {label[:80]}'")
        labels[key] = label
    return labels


def read_numbers(path: str) -> dict[str, float]:
    """A table of one number a key, none negative."""
    numbers = {}
    for key, text in read_labels(path).items():
        try:
            numbers[key] = float(text.replace(",", "."))
        except ValueError:
            numbers[key] = np.nan
        if not 0 <= numbers[key] < np.inf:
            raise InputError(f"{path}, key {key}: '{text}' is not a number of 0 or more")
    return numbers


class TableWriter:
    """Adds entries to a table that `open_table` has opened."""

    def __init__(self, specifier: Specifier, stack: ExitStack, atomic: bool) -> None:
        self._specifier = specifier
        self._archive = self._script = None
        self._targets: dict[str, str] = {}
        if specifier.archive is None:  # as in Kaldi, a lone scp says where each entry goes
            self._targets = {key: place for _, key, place in read_keyed_lines(str(specifier.script))}
            return
        if specifier.script:
            self._script = stack.enter_context(open_output(specifier.script, atomic=atomic))
        self._archive = stack.enter_context(open_output(specifier.archive, atomic=atomic))

    def write(self, key: str, value: Array, *, compress: str | None = None) -> None:
        """Write a vector or a matrix. `compress` is CM, CM2 or CM3."""
        text = self._specifier.text
        self._write_parts(key, b"" if text else BINARY_MARK, *array_parts(value, text=text, compress=compress))

    def write_integer(self, key: str, value: int) -> None:
        self.write_bytes(key, b"%d\n" % value if self._specifier.text else BINARY_MARK + encode_integer(value))

    def write_number(self, key: str, value: float) -> None:
        """Write one number as text, as in utt2dur."""
        self.write_bytes(key, b"%r\n" % round(float(value), 6))

    def write_bytes(self, key: str, content: bytes) -> None:
        """Write an entry that is already encoded, such as a WAV file."""
        self._write_parts(key, content)

    def _write_parts(self, key: str, *parts: bytes | memoryview) -> None:
        if key.split() != [key]:
            raise InputError(f"the key {key!r} is empty or holds white space")
        if self._archive is None:
            if key in self._targets:
                with open_output(self._targets[key]) as stream:
                    stream.writelines(parts)
            elif not self._specifier.permissive:
                raise InputError(f"{self._specifier.script}: no place is given for the key {key}")
            return
        self._archive.write(key.encode() + b" ")
        if self._script:
            self._script.write(f"{key} {self._specifier.archive}:{self._archive.tell()}\n".encode())
        self._archive.writelines(parts)
        if self._specifier.flush:
            self.flush()

    def flush(self) -> None:
        for stream in filter(None, (self._archive, self._script)):
            stream.flush()


class _FileWriter(TableWriter):
    """Gathers the entries of a .npy, .npz, .csv or .tsv file, which is written whole at each flush."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._keys = list[str]()
        self._values = list[Any]()
        self._written = -1

    def write(self, key: str, value: Array, *, compress: str | None = None) -> None:
        if value.ndim != 1 or (self._values and value.shape != self._values[0].shape):
            raise InputError(f"{self._name} can only hold vectors of one length, not {key} of shape {value.shape}")
        self._add(key, value)

    def write_integer(self, key: str, value: int) -> None:
        self._add(key, value)

    def write_number(self, key: str, value: float) -> None:
        self._add(key, round(float(value), 6))

    def _write_parts(self, key: str, *parts: bytes | memoryview) -> None:
        raise InputError(f"{self._name} can only hold vectors and labels; give the file another ending")

    def _add(self, key: str, value: Any) -> None:
        self._keys.append(key)
        self._values.append(value)

    def flush(self) -> None:
        if self._written < len(self._keys):
            write_bytes(self._name, vector_file_bytes(self._name, self._keys, np.array(self._values)))
            self._written = len(self._keys)


@contextmanager
def open_table(wspecifier: str, *, atomic: bool = True) -> Iterator[TableWriter]:
    """Open a table for writing. Files appear under their names when the block ends without error."""
    with ExitStack() as stack:
        is_file = not is_specifier(wspecifier) and is_vector_file(wspecifier)
        writer = (
            _FileWriter(wspecifier)
            if is_file
            else TableWriter(parse_specifier(wspecifier, writing=True), stack, atomic)
        )
        yield writer
        writer.flush()


def labels_wspecifier(target: str) -> str:
    """For labels, a bare path means a text file, unless it ends as a sheet or a NumPy file does."""
    return target if is_specifier(target) or is_vector_file(target) else f"ark,t:{target}"


def table_bytes(archive: str, keys: Sequence[str], values: Array, *, text: bool) -> tuple[bytes, bytes]:
    """(an archive of a vector or a whole number for each key, the scp that points into it under this name)"""
    parts = []
    lines = []
    offset = 0
    for key, value in zip(keys, values if values.ndim == 2 else values.tolist(), strict=True):
        if values.ndim == 2:
            entry = (b"" if text else BINARY_MARK) + b"".join(array_parts(value, text=text))
        else:
            entry = b"%d\n" % value if text else BINARY_MARK + encode_integer(value)
        parts += [f"{key} ".encode(), entry]
        lines.append(f"{key} {archive}:{offset + len(parts[-2])}\n")
        offset += len(parts[-2]) + len(entry)
    return b"".join(parts), "".join(lines).encode()
