"""The product of one row and a large matrix, whose time goes into reading the matrix."""

import numpy as np

from spkclust._kernels import Floats, Int, Ints, kernel, span, sweep
from spkclust.arrays import Matrix, Vector

_ROWS = 4  # at once, so that the sum is read and written less often


@kernel
def _add_rows(total: Floats, width: Int, matrix: Floats, rows: Ints, weights: Floats, count: Int) -> None:
    for first in span(0, count, _ROWS):
        terms = [(weights[first + n], matrix.after(rows[first + n] * width)) for n in range(_ROWS)]
        for run in sweep(width):
            total[run] = sum((weight * row[run] for weight, row in terms), total[run])


def sparse_product(weights: Vector, matrix: Matrix) -> Vector:
    """`weights @ matrix` in float32, reading only the rows whose weight is not zero."""
    if len(weights) != len(matrix):
        raise ValueError(f"{len(weights)} weights do not fit {len(matrix)} rows")
    rows, total = np.flatnonzero(weights != 0), np.zeros(matrix.shape[1], np.float32)
    padded_rows, padded_weights = np.zeros(len(rows) + _ROWS, np.int64), np.zeros(len(rows) + _ROWS, np.float32)
    padded_rows[: len(rows)], padded_weights[: len(rows)] = rows, weights[rows]
    _add_rows(total, len(total), matrix, padded_rows, padded_weights, len(rows))
    return total
