"""Products of segments' statistics and a large matrix. A short segment meets only some of the Gaussians."""

import numpy as np

from spkclust._kernels import (
    LANES,
    Floats,
    Int,
    Ints,
    Run,
    Value,
    Variable,
    as_long_as,
    kernel,
    scratch_vectors,
    span,
    sweep,
    when,
)
from spkclust.arrays import Array, Matrix, Vector

_ROWS = 4  # at once, so that the sum is read and written less often
_TILE_ROWS = 64  # a word has a bit for each
_TILE_WIDTH = 7 * LANES  # as many sums as AVX2's registers hold
# With more segments than this, that meet more than this share of the Gaussians, BLAS is quicker.
FEW_SEGMENTS, _MOST_MET = 64, 0.5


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


def _product_of_one(weights: Vector, matrix: Matrix) -> Vector:
    """Reads only the rows whose weight is not zero."""
    total = np.zeros(matrix.shape[1], np.float32)
    _add_rows(total, len(total), matrix, weights, len(weights), np.empty(len(weights), np.int64))
    return total


def _add_tile(sums: Floats, tile: Floats, weights: Floats, size: Value, met: Value) -> None:
    """Adds the tile's weighted rows: `size` of them for each bit that is set in `met`."""
    runs, waiting = [Run(start) for start in range(0, _TILE_WIDTH, LANES)], Variable(met)
    totals = [Variable(sums[run]) for run in runs]
    for _ in as_long_as(waiting.has_bits):
        top = waiting.lowest_bit() * size
        waiting.set(waiting & (waiting - 1))
        for row in span(top, top + size):
            weight, cells = weights[row], tile.after(row * _TILE_WIDTH)
            for total, run in zip(totals, runs, strict=True):
                total.add(weight * cells[run])
    for total, run in zip(totals, runs, strict=True):
        sums[run] = total


@kernel
def _fill_products(
    statistics: Floats,
    count: Int,
    gaussians: Int,
    size: Int,
    together: Int,
    met: Ints,
    matrix: Floats,
    width: Int,
    tile: Floats,
    sums: Floats,
    products: Floats,
) -> None:
    """Each tile of the matrix, with the rows of `together` Gaussians, stays in the cache while all segments pass."""
    for column in span(0, width, _TILE_WIDTH):
        columns, word = (width - column).at_most(_TILE_WIDTH), Variable(0)
        for start in span(0, count * _TILE_WIDTH, LANES):
            sums[Run(start)] = 0
        for first in span(0, gaussians, together):
            for row in span(0, (gaussians - first).at_most(together) * size):
                for run in sweep(columns):
                    tile.after(row * _TILE_WIDTH)[run] = matrix.after((first * size + row) * width + column)[run]
            for n in span(0, count):
                with when(met[word].has_bits()):
                    weights = statistics.after((n * gaussians + first) * size)
                    _add_tile(sums.after(n * _TILE_WIDTH), tile, weights, size, met[word])
                word.add(1)
        for n in span(0, count):
            for run in sweep(columns):
                products.after(n * width + column)[run] = sums.after(n * _TILE_WIDTH)[run]


def _products_of_many(statistics: Array, matrix: Matrix, is_met: Array) -> Matrix:
    (count, gaussians, size), width = statistics.shape, matrix.shape[1]
    together = max(1, _TILE_ROWS // size)
    bits = is_met.T << (np.arange(gaussians) % together)[:, None]
    met = np.ascontiguousarray(np.bitwise_or.reduceat(bits, np.arange(0, gaussians, together)))
    tile, sums = (scratch_vectors(rows * _TILE_WIDTH // LANES) for rows in (together * size, count))
    tile[:] = 0  # spare columns are summed too, and denormal numbers there would be slow
    products = np.empty((count, width), np.float32)
    _fill_products(statistics, count, gaussians, size, together, met, matrix, width, tile, sums, products)
    return products


def sparse_products(statistics: Array, matrix: Matrix) -> Matrix:
    """Each segment's flat statistics times the matrix, in float32.

    Args:
        statistics: (segments, gaussians, n). Where the first of the n, the count, is zero, so must the others be.
    """
    count, gaussians, size = statistics.shape
    if gaussians * size != len(matrix):
        raise ValueError(f"{gaussians} x {size} statistics do not fit {len(matrix)} rows")
    statistics = np.ascontiguousarray(statistics, np.float32)
    if count == 1:
        return _product_of_one(statistics.ravel(), matrix)[None]
    is_met = statistics[:, :, 0] != 0
    if count <= FEW_SEGMENTS or np.count_nonzero(is_met) < _MOST_MET * is_met.size:
        return _products_of_many(statistics, matrix, is_met)
    return statistics.reshape(count, -1) @ matrix
