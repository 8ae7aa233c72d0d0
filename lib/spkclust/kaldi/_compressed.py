"""Kaldi's lossy matrices: CM (a byte between column percentiles), CM2 (two bytes) and CM3 (one byte)."""

import struct

import numpy as np

from spkclust.arrays import Matrix

HEADER = struct.Struct("<ffii")
_KNOTS = np.array([0, 64, 192, 255], np.float32)  # the bytes that stand for the four percentiles
_LINEAR: dict[str, np.dtype] = {"CM2": np.dtype("<u2"), "CM3": np.dtype("u1")}


def body_size(form: str, rows: int, columns: int) -> int:
    return columns * (8 + rows) if form == "CM" else rows * columns * _LINEAR[form].itemsize


def _interpolate(values: Matrix, knots: Matrix, targets: Matrix) -> Matrix:
    """Map each column through its own line of three pieces, from (4, columns) knots to targets."""
    slopes = np.ascontiguousarray(np.diff(targets, axis=0) / np.diff(knots, axis=0))
    result = np.tile(targets[0], (len(values), values.shape[1] // targets.shape[1]))
    for piece, slope in enumerate(slopes):
        along = np.minimum(values, knots[piece + 1])
        along -= knots[piece]
        np.maximum(along, 0, out=along)
        result += np.multiply(along, slope, out=along)
    return result


def decode(form: str, low: float, span: float, rows: int, columns: int, body: bytes | bytearray) -> Matrix:
    with np.errstate(all="ignore"):  # a damaged header gives infinities, which the table reader names
        if form != "CM":
            codes = np.frombuffer(body, _LINEAR[form]).reshape(rows, columns)
            return np.float32(low) + codes * np.float32(span / np.iinfo(codes.dtype).max)
        percentiles = decode("CM2", low, span, columns, 4, body[: 8 * columns])
        codes = np.frombuffer(body, np.uint8, offset=8 * columns).reshape(columns, rows)
        return _interpolate(codes.T.astype(np.float32, "C"), _KNOTS[:, None], percentiles.T)


def encode(matrix: Matrix, form: str) -> bytes:
    rows, columns = matrix.shape
    form = "CM2" if form == "CM" and rows <= 8 else form  # too few rows for percentiles
    low = float(matrix.min())
    span = float(matrix.max()) - low or 1.0
    header = form.encode() + b" " + HEADER.pack(low, span, rows, columns)
    scaled = (matrix - low) / span
    if form != "CM":
        return header + np.rint(scaled * np.iinfo(_LINEAR[form]).max).astype(_LINEAR[form]).tobytes()
    levels = scaled.astype(np.float32) * 65535
    steps = np.arange(4, dtype=np.float32)[:, None]
    percentiles = np.rint(np.sort(levels, axis=0)[[0, rows // 4, 3 * (rows // 4), rows - 1]])
    percentiles = np.maximum.accumulate(np.minimum(percentiles - steps, 65532)) + steps  # strictly rising
    codes = np.clip(np.rint(_interpolate(levels, percentiles, _KNOTS[:, None])), 0, 255)
    return header + percentiles.T.astype("<u2").tobytes() + codes.astype(np.uint8).T.tobytes()
