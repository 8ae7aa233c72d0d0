"""Many small positive definite systems, for which LAPACK spends most of its time outside the arithmetic.

A comes as a packed lower triangle, so it is factored as L' L from the last row up, which reads only whole rows.
Eliminating so in [b | A | I] leaves [y | L | K], where K is the inverse of L'. Then L x = y, and A^-1 = K' K.
"""

from dataclasses import dataclass

import numpy as np

from spkclust._kernels import (
    LANES,
    Floats,
    Int,
    Run,
    Value,
    Variable,
    in_lanes,
    kernel,
    scratch_vectors,
    span,
    sweep,
    when,
)
from spkclust.arrays import Matrix

_ROWS = 4  # at once, which keeps the processor's multipliers busy


@dataclass(frozen=True)
class _Table:
    """Rows of [b | A] and, from column `split` on, of I. Spare rows lie above and below, and zeros after each part."""

    cells: Floats
    size: Value
    split: Value
    stride: Value

    def __getitem__(self, row: Value) -> Floats:
        return self.cells.after((_ROWS + row) * self.stride)

    def products(self, start: Value | int, stop: Value, first_factor: Value, run: Run) -> list[Variable]:
        """Sums over rows of the run, times each of _ROWS neighbouring cells of the same row."""
        sums = [Variable(in_lanes(0)) for _ in range(_ROWS)]
        for k in span(start, stop):
            vector, factors = self[k][run], self[k].after(first_factor)
            for n, total in enumerate(sums):
                total.add(factors[n] * vector)
        return sums

    def fill(self, vector: Floats, triangle: Floats) -> None:
        for row in span(0, self.size):
            for start in span(0, self.stride, LANES):
                self[row][Run(start)] = 0
            self[row][0] = vector[row]
            for run in sweep(row + 1):
                self[row].after(1)[run] = triangle.after(row * (row + 1) >> 1)[run]
            with when(self.split < self.stride):
                self[row][self.split + row] = 1

    def _subtract(self, first: Value, stop: Value, run: Run) -> None:
        for n, total in enumerate(self.products(first + _ROWS, stop, 1 + first, run)):
            self[first + n][run] -= total

    def _finish_row(self, row: Value, first: Value, scales: Floats) -> None:
        """Scales it, and takes it off the rows from `first` up to it."""
        self[row][Run(row + 2)] = 0
        scales[row] = scale = self[row][1 + row].inverse_root()
        factors = [(row - n >= first).choose(scale * self[row][1 + row - n], 0) for n in range(1, _ROWS)]
        for start, stop in ((0, row + 2), (self.split + (row & -LANES), self.stride)):
            for run in map(Run, span(start, stop, LANES)):
                self[row][run] = scaled = scale * self[row][run]
                for n, factor in enumerate(factors, 1):
                    self[row - n][run] -= factor * scaled

    def eliminate(self, scales: Floats) -> None:
        for done in span(0, self.size, _ROWS):
            last = self.size - 1 - done
            first = last - (_ROWS - 1)
            for start in span(0, last + 2, LANES):
                self._subtract(first, self.size, Run(start))
            for start in span(last & -LANES, self.stride - self.split, LANES):
                self._subtract(first, (start + LANES).at_most(self.size), Run(self.split + start))
            for n in span(0, (last + 1).at_most(_ROWS)):
                self._finish_row(last - n, first, scales)

    def substitute(self, scales: Floats, solution: Floats) -> None:
        """Leaves x in the first spare row below too, in step with the columns of L."""
        x = self[self.size]
        for start in span(0, self.split, LANES):
            x[Run(start)] = 0
        for row in span(0, self.size):
            known = Variable(in_lanes(0))
            for run in map(Run, span(0, row + 1, LANES)):
                known.add(self[row][run] * x[run])
            solution[row] = x[1 + row] = scales[row] * (self[row][0] - known.over_lanes(Value.__add__))

    def write_moments(self, triangle: Floats) -> None:
        """K' K + x x', packed. The rows of L, which are done with, hold it on the way."""
        x = self[self.size].after(1)
        for first in span(0, self.size, _ROWS):
            for start in span(0, first + _ROWS, LANES):
                stop = (first + _ROWS).at_most(start + LANES).at_most(self.size)
                for n, total in enumerate(self.products(0, stop, self.split + first, Run(self.split + start))):
                    self[first + n - _ROWS][Run(start)] = total + x[first + n] * x[Run(start)]
        for row in span(0, self.size):
            for run in sweep(row + 1):
                triangle.after(row * (row + 1) >> 1)[run] = self[row - _ROWS][run]


@kernel
def _solve_all(
    count: Int,
    size: Int,
    split: Int,
    stride: Int,
    cells: Floats,
    vectors: Floats,
    triangles: Floats,
    solutions: Floats,
    scales: Floats,
) -> None:
    table = _Table(cells, size, split, stride)
    for system in span(0, count):
        triangle, own_scales = triangles.after(system * size * (size + 1) >> 1), scales.after(system * size)
        table.fill(vectors.after(system * size), triangle)
        table.eliminate(own_scales)
        table.substitute(own_scales, solutions.after(system * size))
        with when(split < stride):
            table.write_moments(triangle)


def solve_packed(vectors: Matrix, triangles: Matrix, *, to_moments: bool = False) -> tuple[Matrix, float]:
    """(rows x = A^-1 b, the sum of all log det A), for float32 rows b and packed positive definite A.

    With `to_moments`, each A is overwritten by A^-1 + x x'.
    """
    count, size = vectors.shape
    if triangles.shape != (count, size * (size + 1) // 2):
        raise ValueError(f"{triangles.shape} are not the packed matrices for {vectors.shape} vectors")
    # Rows of an odd number of vectors spread over the cache.
    split = (size // LANES + 2 | 1) * LANES
    stride = split + to_moments * (-(-size // (2 * LANES)) * 2 * LANES)
    cells = scratch_vectors((_ROWS + size + 1) * stride // LANES)
    cells[: _ROWS * stride] = 0
    solutions, scales = np.empty((2, count, size), np.float32)
    _solve_all(count, size, split, stride, cells, vectors, triangles, solutions, scales)
    if not np.isfinite(scales).all():
        raise np.linalg.LinAlgError("a posterior precision is not positive definite")
    return solutions, -2 * float(np.log(scales).sum(dtype=np.float64))
