"""The steps between a UBM's matrix products, a frame at a time."""

from dataclasses import dataclass

import numpy as np

from spkclust._kernels import (
    LANES,
    Float,
    Floats,
    Int,
    Ints,
    Run,
    Value,
    Variable,
    as_long_as,
    kernel,
    largest,
    span,
    sweep,
    when,
)
from spkclust.arrays import Array, Matrix, Vector

_WORD_BITS = 64


@dataclass(frozen=True)
class Posteriors:
    """A sparse (frames, gaussians) matrix: frame t has the entries from starts[t] to starts[t + 1]."""

    weights: Vector
    gaussians: Array
    starts: Array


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


def _gather_best(row: Floats, width: Value, least: Value, most: Value, columns: Ints, scores: Floats) -> Value:
    """Lists the `most` highest scores of those that reach `least`, and says how many there are."""
    found, weakest, bar = Variable(0), Variable(0), Variable(least)
    for start in span(0, width, _WORD_BITS):
        waiting = Variable(0)
        for offset in span(0, (width - start).at_most(_WORD_BITS), LANES):
            waiting.set(waiting | (row[Run(start + offset)] >= bar).bits() << offset)
        for _ in as_long_as(waiting.has_bits):
            column = start + waiting.lowest_bit()
            waiting.set(waiting & (waiting - 1))
            with when(row[column] >= bar):
                place = (found < most).choose(found, weakest)
                columns[place], scores[place] = column, row[column]
                found.set((found + 1).at_most(most))
                with when(found >= most):
                    for n in span(0, most):
                        weakest.set((scores[n] < scores[weakest]).choose(n, weakest))
                    bar.set(scores[weakest])
    return found


@kernel
def _fill_posteriors(
    scores: Floats,
    count: Int,
    width: Int,
    most: Int,
    min_post: Float,
    reach: Float,
    weights: Floats,
    gaussians: Ints,
    starts: Ints,
) -> None:
    starts[0] = 0
    for t in span(0, count):
        row, own_weights, own_gaussians = scores.after(t * width), weights.after(starts[t]), gaussians.after(starts[t])
        best = largest(width, row.__getitem__)
        found = _gather_best(row, width, best + reach, most, own_gaussians, own_weights)
        total, kept_total, kept = Variable(0.0), Variable(0.0), Variable(0)
        for n in span(0, found):
            own_weights[n] = likelihood = (own_weights[n] - best).exp()
            total.add(likelihood)
        for n in span(0, found):
            likelihood = own_weights[n]
            own_weights[kept], own_gaussians[kept] = likelihood, own_gaussians[n]
            stays = likelihood >= (min_post * total).at_most(1)
            kept_total.add(stays.choose(likelihood, 0))
            kept.add(stays.choose(1, 0))
        for n in span(0, kept):
            own_weights[n] /= kept_total
        starts[t + 1] = starts[t] + kept


def pruned_posteriors(scores: Matrix, most: int, min_post: float, *, shortlist: bool) -> Posteriors:
    """Over the `most` best of each row of float32 log densities, with small ones dropped and the rest rescaled.

    With `shortlist`, as in gmm-global-get-post, those under `min_post` times the best never enter the total.
    """
    if most < 1:
        raise ValueError("a frame needs at least one Gaussian")
    if lacking := -scores.shape[1] % LANES:  # no comparison picks NaN
        scores = np.pad(scores, ((0, 0), (0, lacking)), constant_values=np.nan)
    count, width = scores.shape
    weights, gaussians = np.empty(count * most, np.float32), np.empty(count * most, np.int64)
    starts = np.empty(count + 1, np.int64)
    reach = np.log(max(min_post * shortlist, 1e-30))
    _fill_posteriors(scores, count, width, most, min_post, reach, weights, gaussians, starts)
    return Posteriors(weights[: starts[-1]], gaussians[: starts[-1]], starts)


@kernel
def _add_frames(
    frames: Floats, count: Int, dim: Int, weights: Floats, gaussians: Ints, starts: Ints, first_rows: Ints, sums: Floats
) -> None:
    for t in span(0, count):
        frame = frames.after(t * dim)
        for entry in span(starts[t], starts[t + 1]):
            weight, row = weights[entry], sums.after((first_rows[t] + gaussians[entry]) * (1 + dim))
            row[0] += weight
            for run in sweep(dim):
                row.after(1)[run] += weight * frame[run]


def add_frames(sums: Array, frames: Matrix, owners: Array, posteriors: Posteriors) -> None:
    """Adds the weighted [1, frame] to (segments, gaussians, 1 + dim) sums. `owners` are the frames' segments."""
    entries = posteriors.weights, posteriors.gaussians, posteriors.starts
    _add_frames(np.ascontiguousarray(frames), *frames.shape, *entries, owners * sums.shape[1], sums)
