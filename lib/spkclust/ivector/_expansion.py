"""Frames with their squares, which make a UBM's scores and its training sums two matrix products."""

import numpy as np

from spkclust._kernels import Floats, Int, kernel, span, sweep
from spkclust.arrays import Matrix, Vector


@kernel
def _fill_expanded(frames: Floats, count: Int, dim: Int, centre: Floats, expanded: Floats) -> None:
    for t in span(0, count):
        frame, row = frames.after(t * dim), expanded.after(t * (1 + 2 * dim))
        row[0] = 1
        for run in sweep(dim):
            row.after(1)[run] = centred = frame[run] - centre[run]
            row.after(1 + dim)[run] = centred * centred


def expanded(frames: Matrix, centre: Vector) -> Matrix:
    """[1, x, x^2] for x = frame - centre."""
    count, dim = frames.shape
    if dim != len(centre):
        raise ValueError(f"frames of dimension {dim} do not fit a UBM of dimension {len(centre)}")
    result = np.empty((count, 1 + 2 * dim), np.float32)
    _fill_expanded(np.ascontiguousarray(frames, np.float32), count, dim, centre, result)
    return result
