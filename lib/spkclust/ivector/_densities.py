"""Log densities of diagonal Gaussians, straight from the frames.

As a matrix product they take as many multiplications, and besides a pass to square the frames and one to lay them out.
"""

import numpy as np

from spkclust._kernels import LANES, Floats, Int, Run, Variable, Vectors, kernel, scratch_vectors, span
from spkclust.arrays import Array, Matrix, Vector

_FRAMES = 5  # at once: as many sums as AVX2's registers hold beside the terms


def density_terms(log_norms: Vector, means: Matrix, variances: Matrix) -> Array:
    """For each LANES Gaussians, their log norms and then a scale and a shift for each dimension."""
    (gaussians, dim), scales = means.shape, np.sqrt(0.5 / variances)
    terms = np.zeros((gaussians + -gaussians % LANES, 1 + 2 * dim))
    terms[:gaussians, 0], terms[:gaussians, 1::2], terms[:gaussians, 2::2] = log_norms, scales, -means * scales
    laid_out = scratch_vectors(terms.size // LANES).reshape(-1, 1 + 2 * dim, LANES)
    laid_out[:] = terms.reshape(-1, LANES, 1 + 2 * dim).swapaxes(1, 2)
    return laid_out


@kernel
def _fill_densities(frames: Floats, count: Int, dim: Int, terms: Vectors, groups: Int, densities: Floats) -> None:
    for group in span(0, groups):
        own = terms.after(group * (1 + 2 * dim))
        for first in span(0, count, _FRAMES):
            times = [(first + n).at_most(count - 1) for n in range(_FRAMES)]
            rows, totals = [frames.after(t * dim) for t in times], [Variable(own[0]) for _ in times]
            for d in span(0, dim):
                scale, shift = own[1 + 2 * d], own[2 + 2 * d]
                for row, total in zip(rows, totals, strict=True):
                    distance = row[d] * scale + shift
                    total.set(total - distance * distance)
            for t, total in zip(times, totals, strict=True):
                densities[Run((t * groups + group) * LANES)] = total


def log_densities(frames: Matrix, terms: Array, gaussians: int) -> Matrix:
    count, dim = frames.shape
    if 1 + 2 * dim != terms.shape[1]:
        raise ValueError(f"frames of dimension {dim} do not fit a UBM of dimension {terms.shape[1] // 2}")
    densities = scratch_vectors(count * len(terms)).reshape(count, len(terms) * LANES)
    _fill_densities(np.ascontiguousarray(frames, np.float32), count, dim, terms, len(terms), densities)
    return np.ascontiguousarray(densities[:, :gaussians])
