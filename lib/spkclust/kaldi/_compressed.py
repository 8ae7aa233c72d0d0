"""Kaldi's lossy matrices: CM (a byte between column percentiles), CM2 (two bytes) and CM3 (one byte)."""

import struct

import numpy as np

from spkclust.arrays import Matrix

HEADER = struct.Struct("<ffii")
_KNOTS = np.array([0, 64, 192, 255])
_LINEAR: dict[str, np.dtype] = {"CM2": np.dtype("<u2"), "CM3": np.dtype("u1")}
# Row b holds the weights that byte b gives to the four percentiles.
_BYTE_WEIGHTS = np.stack([np.interp(np.arange(256), _KNOTS, unit) for unit in np.eye(4)], axis=1).astype(np.float32)


def body_size(form: str, rows: int, columns: int) -> int:
    return columns * (8 + rows) if form == "CM" else rows * columns * _LINEAR[form].itemsize


def decode(form: str, low: float, span: float, rows: int, columns: int, body: bytes | bytearray) -> Matrix:
    with np.errstate(all="ignore"):  # a damaged header gives infinities, which the table reader names
        if form != "CM":
            codes = np.frombuffer(body, _LINEAR[form]).reshape(rows, columns)
            return np.float32(low) + codes * np.float32(span / np.iinfo(codes.dtype).max)
        percentiles = decode("CM2", low, span, columns, 4, body[: 8 * columns])
        codes = np.frombuffer(body, np.uint8, offset=8 * columns).reshape(columns, rows)
        if rows < 64:  # a look-up table per column would be larger than the matrix
            return np.einsum("crk,ck->rc", _BYTE_WEIGHTS[codes], percentiles)
        return (percentiles @ _BYTE_WEIGHTS.T).take(codes.T + 256 * np.arange(columns))


def encode(matrix: Matrix, form: str) -> bytes:
    rows, columns = matrix.shape
    form = "CM2" if form == "CM" and rows <= 8 else form  # too few rows for percentiles
    low = float(matrix.min())
    span = float(matrix.max()) - low or 1.0
    header = form.encode() + b" " + HEADER.pack(low, span, rows, columns)
    scaled = (matrix - low) / span
    if form != "CM":
        return header + np.rint(scaled * np.iinfo(_LINEAR[form]).max).astype(_LINEAR[form]).tobytes()
    ranks = [0, rows // 4, 3 * (rows // 4), rows - 1]
    steps = np.arange(4)
    percentiles = np.rint(np.sort(scaled, axis=0)[ranks].T * 65535)
    percentiles = np.maximum.accumulate(np.minimum(percentiles - steps, 65532), axis=1) + steps  # strictly rising
    codes = [np.interp(column * 65535, knots, _KNOTS) for column, knots in zip(scaled.T, percentiles, strict=True)]
    return header + percentiles.astype("<u2").tobytes() + np.rint(codes).astype(np.uint8).tobytes()
