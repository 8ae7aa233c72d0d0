"""Kaldi's tokens, numbers, vectors and matrices, in binary and in text."""

import io
import re
import struct

import numpy as np

from spkclust.arrays import Array
from spkclust.errors import InputError
from spkclust.kaldi import _compressed

BINARY_MARK = b"\0B"
MAX_VALUES = 1 << 30
MAX_TOKEN_BYTES = 4096
MAX_LINE_BYTES = 1 << 26
_CHUNK_BYTES = 1 << 25
_SPACE = re.compile(rb"\s")
_DTYPES: dict[str, np.dtype] = {"F": np.dtype("<f4"), "D": np.dtype("<f8")}


def read_exactly(stream: io.BufferedReader, size: int) -> bytes | bytearray:
    """Memory follows the bytes that really arrive, whatever a header claims."""
    data: bytes | bytearray = stream.read(min(size, _CHUNK_BYTES))
    if len(data) < size:
        data = bytearray(data)
        while len(data) < size and (chunk := stream.read(min(size - len(data), _CHUNK_BYTES))):
            data += chunk
    if len(data) < size:
        raise InputError(f"truncated: expected {size} more bytes and found {len(data)}")
    return data


def read_word(stream: io.BufferedReader) -> str:
    """The next word, and the one space after it; empty at the end of the stream."""
    word = b""
    while waiting := stream.peek(1)[:256]:
        if not word and waiting[:1].isspace():
            stream.read(1)
        elif space := _SPACE.search(waiting):
            word += stream.read(space.end())[:-1]
            break
        else:
            word += stream.read(len(waiting))
            if len(word) > MAX_TOKEN_BYTES:
                raise InputError(f"a key or token is longer than {MAX_TOKEN_BYTES} bytes; is this a Kaldi file?")
    try:
        return word.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{word[:20]!r} is not UTF-8 text; is this a Kaldi file?") from None


class ObjectReader:
    """Reads one object, or the parts of one model, from where the stream stands."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self.stream = stream
        self.binary = stream.peek(1)[:1] == b"\0"
        if self.binary and read_exactly(stream, 2) != BINARY_MARK:
            raise InputError("damaged binary header")

    def expect(self, *tokens: str) -> str:
        found = read_word(self.stream)
        if found not in tokens:
            raise InputError(f"expected {' or '.join(tokens)}, found {repr(found[:40]) if found else 'the end'}")
        return found

    def integer(self) -> int:
        if not self.binary:
            word = read_word(self.stream)
            if not re.fullmatch(r"-?[0-9]+", word):
                raise InputError(f"expected an integer, found {word[:40]!r}")
            return int(word)
        size, value = struct.unpack("<bi", read_exactly(self.stream, 5))
        if size != 4:
            raise InputError("damaged integer")
        return value

    def real(self) -> float:
        if not self.binary:
            return float(self._numbers([read_word(self.stream).encode()])[0])
        size = read_exactly(self.stream, 1)[0]
        if size not in (4, 8):
            raise InputError("damaged number")
        return float(np.frombuffer(read_exactly(self.stream, size), f"<f{size}")[0])

    def line(self) -> bytes:
        line = self.stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES} bytes")
        return line

    def array(self, *, packed: bool = False) -> Array:
        """A vector or a matrix; with `packed`, the lower triangle of a symmetric matrix as a vector."""
        if not self.binary:
            return self._text_array(packed)
        form = self.expect("FP", "DP") if packed else self.expect("FM", "DM", "FV", "DV", "CM", "CM2", "CM3")
        if form[0] == "C":
            return self._compressed_matrix(form)
        shape = [self.integer() for _ in range(2 if form[1] == "M" else 1)]
        if packed and shape[0] > 0:
            shape = [shape[0] * (shape[0] + 1) // 2]
        dtype = _DTYPES[form[0]]
        return np.frombuffer(read_exactly(self.stream, _count(shape) * dtype.itemsize), dtype).reshape(shape)

    def _compressed_matrix(self, form: str) -> Array:
        low, span, rows, columns = _compressed.HEADER.unpack(read_exactly(self.stream, 16))
        if not _count([rows, columns]):
            if self.stream.peek(1)[:1] == b"\0":  # Kaldi writes four bytes too many for an empty one
                self.stream.read(4)
            return np.zeros((0, 0), np.float32)
        body = read_exactly(self.stream, _compressed.body_size(form, rows, columns))
        return _compressed.decode(form, low, span, rows, columns, body)

    def _text_array(self, packed: bool) -> Array:
        while (line := self.line()) and line.isspace():
            pass
        before, bracket, line = line.partition(b"[")
        if before.strip() or not bracket:
            raise InputError(f"expected a vector or a matrix, found {repr(before[:20]) if before else 'the end'}")
        is_vector = b"]" in line
        rows = []
        while True:
            numbers, bracket, after = line.partition(b"]")
            if words := numbers.split():
                rows.append(self._numbers(words))
            if after.strip():
                raise InputError(f"unexpected {after[:20]!r} after ']'")
            if bracket:
                break
            if not (line := self.line()):
                raise InputError("truncated: no closing ']'")
        if is_vector or packed or not rows:
            return np.concatenate(rows) if rows else np.zeros(0)
        if len({len(row) for row in rows}) > 1:
            raise InputError("the rows of a matrix differ in length")
        return np.stack(rows)

    @staticmethod
    def _numbers(words: list[bytes]) -> Array:
        try:
            return np.array([float(word) for word in words])
        except ValueError as error:
            raise InputError(f"not a number: {str(error).rpartition(': ')[2][:40]}") from None


def _count(shape: list[int]) -> int:
    count = shape[0] * (shape[1] if len(shape) > 1 else 1)
    if min(shape) < 0 or max(count, *shape) > MAX_VALUES:
        raise InputError(f"the size {' x '.join(map(str, shape))} is negative or past the limit of {MAX_VALUES} values")
    return count


def encode_integer(value: int) -> bytes:
    return struct.pack("<bi", 4, value)


def encode_array(array: Array, *, text: bool = False, compress: str | None = None) -> bytes:
    """Doubles stay doubles, and all else becomes float."""
    return b"".join(array_parts(array, text=text, compress=compress))


def array_parts(array: Array, *, text: bool = False, compress: str | None = None) -> list[bytes | memoryview]:
    """`encode_array` in pieces, with no copy of a large array."""
    kind = "D" if array.dtype == np.float64 else "F"
    if array.ndim not in (1, 2):
        raise InputError(f"a table holds vectors and matrices, not arrays of shape {array.shape}")
    if array.ndim == 2 and not array.size:
        array = array.reshape(0, 0)  # the only empty matrix that Kaldi reads
    if text:
        number = "{!r} " if kind == "D" else "{:.9g} "
        rows = ["".join(map(number.format, row)) for row in np.atleast_2d(array).tolist()]
        body = " " + "".join(rows) if array.ndim == 1 or not rows else "".join("\n  " + row for row in rows)
        return [f" [{body}]\n".encode()]
    if compress and array.ndim == 2 and array.size:
        return [_compressed.encode(array, compress)]
    header = f"{kind}{'VM'[array.ndim - 1]} ".encode() + b"".join(map(encode_integer, array.shape))
    return [header, np.ascontiguousarray(array, _DTYPES[kind]).reshape(-1).view(np.uint8).data]


def encode_symmetric(matrix: Array) -> bytes:
    kind = "D" if matrix.dtype == np.float64 else "F"
    lower = matrix[np.tri(len(matrix), dtype=bool)].astype(_DTYPES[kind])
    return f"{kind}P ".encode() + encode_integer(len(matrix)) + lower.tobytes()
