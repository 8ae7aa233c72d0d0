"""The product of one row and a large matrix, whose time goes into reading the matrix."""

import numpy as np

from spkclust._kernels import Floats, Int, Ints, Value, Variable, kernel, span, sweep
from spkclust.arrays import Matrix, Vector

_ROWS = 4  # at once, so that the sum is read and written less often


@kernel
def _add_rows(total: Floats, width: Int, matrix: Floats, weights: Floats, count: Int, rows: Ints) -> None:
    def add(first: Value, together: int) -> None:
        terms = [(weights[rows[first + n]], matrix.after(rows[first + n] * width)) for n in range(together)]
        for run in sweep(width):
            total[run] = sum((weight * row[run] for weight, row in terms), total[run])

    used = Variable(0)
    for row in span(0, count):
        rows[used] = row
        used.add((abs(weights[row]) <= 0).choose(0, 1))
    for first in span(0, used & -_ROWS, _ROWS):
        add(first, _ROWS)
    for first in span(used & -_ROWS, used):
        add(first, 1)


def sparse_product(weights: Vector, matrix: Matrix) -> Vector:
    """`weights @ matrix` in float32, reading only the rows whose weight is not zero."""
    if len(weights) != len(matrix):
        raise ValueError(f"{len(weights)} weights do not fit {len(matrix)} rows")
    total, weights = np.zeros(matrix.shape[1], np.float32), np.ascontiguousarray(weights, np.float32)
    _add_rows(total, len(total), matrix, weights, len(weights), np.empty(len(weights), np.int64))
    return total
