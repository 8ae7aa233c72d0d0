"""Many small symmetric matrices at once, through batched matrix products."""

from functools import cache

import numpy as np

from spkclust.arrays import Array

_DIRECT_SIZE = 13


@cache
def _triangle_indices(size: int) -> tuple[Array, Array]:
    rows, columns = np.tril_indices(size)
    positions = np.empty((size, size), np.intp)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return rows * size + columns, positions


def pack(matrices: Array) -> Array:
    """(..., n, n) to lower triangles (..., n (n + 1) / 2), row by row as in Kaldi."""
    size = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], -1).take(_triangle_indices(size)[0], axis=-1, mode="clip")


def unpack(triangles: Array, size: int) -> Array:
    return triangles.take(_triangle_indices(size)[1], axis=-1, mode="clip")


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def solve_packed(vectors: Array, triangles: Array) -> Array:
    """Rows A^-1 b, for rows b and packed positive definite A."""
    from scipy.linalg import get_lapack_funcs

    solved = np.empty_like(vectors)
    unpacked, solve = get_lapack_funcs(("tpttr", "posv"), (triangles,))
    for row, (vector, triangle) in enumerate(zip(vectors, triangles, strict=True)):
        _, solved[row], failed = solve(unpacked(len(vector), triangle)[0], vector, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("a posterior precision is not positive definite")
    return solved


def inverse_factors(matrices: Array) -> Array:
    """Lower triangular K with K' K = A^-1, for a stack of positive definite A.

    LAPACK is slow at these sizes and numpy calls it in double precision, so the work is halved
    recursively until nearly all of it is matrix products.
    """
    factors = np.zeros_like(matrices)
    _fill_inverse_factors(matrices, factors)
    return factors


def _fill_inverse_factors(matrices: Array, factors: Array) -> None:
    size = matrices.shape[-1]
    if size <= _DIRECT_SIZE:
        factors[...] = _eliminate(matrices)
        return
    head, tail = slice(size // 2), slice(size // 2, None)
    first, second = factors[:, head, head], factors[:, tail, tail]
    _fill_inverse_factors(matrices[:, head, head], first)
    coupling = first @ matrices[:, head, tail]
    opposite = transposed(-coupling)
    rest = opposite @ coupling
    rest += matrices[:, tail, tail]
    _fill_inverse_factors(rest, second)
    np.matmul(second, opposite @ first, out=factors[:, tail, head])


def _eliminate(matrices: Array) -> Array:
    """Gaussian elimination on [A | I] with the stack on the last axis, where numpy is fast."""
    count, size, _ = matrices.shape
    work = np.empty((size, 2 * size, count), matrices.dtype)
    work[:, :size] = matrices.transpose(1, 2, 0)
    work[:, size:] = np.eye(size, dtype=matrices.dtype)[:, :, None]
    for row in range(size):
        work[row] /= np.sqrt(work[row, row])
        work[row + 1 :] -= work[row, row + 1 : size, None] * work[row]
    return work[:, size:].transpose(2, 0, 1)
