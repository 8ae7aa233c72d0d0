"""Stacks of symmetric matrices, whole and packed."""

from functools import cache

import numpy as np

from spkclust.arrays import Array


@cache
def _triangle_indices(size: int) -> tuple[Array, Array]:
    rows, columns = np.tril_indices(size)
    positions = np.empty((size, size), np.intp)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return rows * size + columns, positions


@cache
def packed_diagonal(size: int) -> Array:
    """Where the diagonal lies in a packed triangle."""
    return np.arange(1, size + 1).cumsum() - 1


def pack(matrices: Array) -> Array:
    """(..., n, n) to lower triangles (..., n (n + 1) / 2), row by row as in Kaldi."""
    size = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], -1).take(_triangle_indices(size)[0], axis=-1, mode="clip")


def unpack(triangles: Array, size: int) -> Array:
    return triangles.take(_triangle_indices(size)[1], axis=-1, mode="clip")


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def positive_diagonals(matrices: Array) -> Array | None:
    """The diagonals, if they are positive and all else is zero. Then no factoring is needed."""
    diagonals = np.einsum("gdd->gd", matrices)
    return diagonals if (diagonals > 0).all() and np.count_nonzero(matrices != 0) == diagonals.size else None
