"""From frames to a UBM's log densities, pruned posteriors and statistics: step by step, or all in one pass."""

import math
from collections.abc import Sequence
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
    Vectors,
    as_long_as,
    kernel,
    largest,
    scratch_vectors,
    span,
    sweep,
    when,
)
from spkclust.arrays import Array, Matrix, Vector

_WORD_BITS = 64
_FRAMES = 5  # at once: as many sums as AVX2's registers hold beside the terms
_TILE_FRAMES = 8 * _FRAMES  # whose densities are still in the cache when they are pruned


@dataclass(frozen=True)
class Posteriors:
    """A sparse (frames, gaussians) matrix: frame t has the entries from starts[t] to starts[t + 1]."""

    weights: Vector
    gaussians: Array
    starts: Array


def density_terms(log_norms: Vector, means: Matrix, variances: Matrix) -> Array:
    """For each LANES Gaussians, their log norms and then a scale and a shift for each dimension. Spare ones are NaN."""
    (gaussians, dim), scales = means.shape, np.sqrt(0.5 / variances)
    terms = np.full((gaussians + -gaussians % LANES, 1 + 2 * dim), np.nan)
    terms[:gaussians, 0], terms[:gaussians, 1::2], terms[:gaussians, 2::2] = log_norms, scales, -means * scales
    laid_out = scratch_vectors(terms.size // LANES).reshape(-1, 1 + 2 * dim, LANES)
    laid_out[:] = terms.reshape(-1, LANES, 1 + 2 * dim).swapaxes(1, 2)
    return laid_out


def _checked(frames: Matrix, terms: Array) -> Matrix:
    if 1 + 2 * frames.shape[1] != terms.shape[1]:
        raise ValueError(f"frames of dimension {frames.shape[1]} do not fit a UBM of dimension {terms.shape[1] // 2}")
    return np.ascontiguousarray(frames, np.float32)


def _score(frames: Floats, count: Value, dim: Value, terms: Vectors, groups: Value, densities: Floats) -> None:
    """A matrix product would take as many multiplications, and besides square the frames and lay them out."""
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


@kernel
def _fill_densities(frames: Floats, count: Int, dim: Int, terms: Vectors, groups: Int, densities: Floats) -> None:
    _score(frames, count, dim, terms, groups, densities)


def log_densities(frames: Matrix, terms: Array, gaussians: int) -> Matrix:
    densities = scratch_vectors(len(frames) * len(terms)).reshape(len(frames), len(terms) * LANES)
    _fill_densities(_checked(frames, terms), *frames.shape, terms, len(terms), densities)
    return np.ascontiguousarray(densities[:, :gaussians])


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


def _prune(
    row: Floats, width: Value, most: Value, min_post: Value, reach: Value, weights: Floats, gaussians: Ints
) -> Value:
    """Lists one frame's posteriors, and says how many there are."""
    best = largest(width, row.__getitem__)
    found = _gather_best(row, width, best + reach, most, gaussians, weights)
    total, kept_total, kept = Variable(0.0), Variable(0.0), Variable(0)
    for n in span(0, found):
        weights[n] = likelihood = (weights[n] - best).exp()
        total.add(likelihood)
    for n in span(0, found):
        likelihood = weights[n]
        weights[kept], gaussians[kept] = likelihood, gaussians[n]
        stays = likelihood >= (min_post * total).at_most(1)
        kept_total.add(stays.choose(likelihood, 0))
        kept.add(stays.choose(1, 0))
    for n in span(0, kept):
        weights[n] /= kept_total
    return kept


def _reach(most: int, min_post: float, shortlist: bool) -> float:
    """How far below a frame's best log density another may be and still count."""
    if most < 1:
        raise ValueError("a frame needs at least one Gaussian")
    return math.log(max(min_post * shortlist, 1e-30))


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
        own_weights, own_gaussians = weights.after(starts[t]), gaussians.after(starts[t])
        kept = _prune(scores.after(t * width), width, most, min_post, reach, own_weights, own_gaussians)
        starts[t + 1] = starts[t] + kept


def pruned_posteriors(scores: Matrix, most: int, min_post: float, *, shortlist: bool) -> Posteriors:
    """Over the `most` best of each row of float32 log densities, with small ones dropped and the rest rescaled.

    With `shortlist`, as in gmm-global-get-post, those under `min_post` times the best never enter the total.
    """
    reach = _reach(most, min_post, shortlist)
    if lacking := -scores.shape[1] % LANES:  # no comparison picks NaN
        scores = np.pad(scores, ((0, 0), (0, lacking)), constant_values=np.nan)
    count, width = scores.shape
    weights, gaussians = np.empty(count * most, np.float32), np.empty(count * most, np.int64)
    starts = np.empty(count + 1, np.int64)
    _fill_posteriors(scores, count, width, most, min_post, reach, weights, gaussians, starts)
    return Posteriors(weights[: starts[-1]], gaussians[: starts[-1]], starts)


def _add_frame(row: Floats, weight: Value, frame: Floats, dim: Value) -> None:
    row[0] += weight
    for run in sweep(dim):
        row.after(1)[run] += weight * frame[run]


@kernel
def _add_frames(
    frames: Floats, count: Int, dim: Int, weights: Floats, gaussians: Ints, starts: Ints, first_rows: Ints, sums: Floats
) -> None:
    for t in span(0, count):
        frame = frames.after(t * dim)
        for entry in span(starts[t], starts[t + 1]):
            _add_frame(sums.after((first_rows[t] + gaussians[entry]) * (1 + dim)), weights[entry], frame, dim)


def add_frames(sums: Array, frames: Matrix, owners: Array, posteriors: Posteriors) -> None:
    """Adds the weighted [1, frame] to (segments, gaussians, 1 + dim) sums. `owners` are the frames' segments."""
    entries = posteriors.weights, posteriors.gaussians, posteriors.starts
    _add_frames(np.ascontiguousarray(frames), *frames.shape, *entries, owners * sums.shape[1], sums)


@kernel
def _add_segment(
    frames: Floats,
    count: Int,
    dim: Int,
    terms: Vectors,
    groups: Int,
    most: Int,
    min_post: Float,
    reach: Float,
    densities: Floats,
    weights: Floats,
    gaussians: Ints,
    sums: Floats,
) -> None:
    width = groups * LANES
    for first in span(0, count, _TILE_FRAMES):
        tile, size = frames.after(first * dim), (count - first).at_most(_TILE_FRAMES)
        _score(tile, size, dim, terms, groups, densities)
        for t in span(0, size):
            for n in span(0, _prune(densities.after(t * width), width, most, min_post, reach, weights, gaussians)):
                _add_frame(sums.after(gaussians[n] * (1 + dim)), weights[n], tile.after(t * dim), dim)


def diagonal_statistics(segments: Sequence[Matrix], terms: Array, gaussians: int, most: int, min_post: float) -> Array:
    """(segments, gaussians, 1 + dim) sums, as by `log_densities`, `pruned_posteriors` and `add_frames`."""
    pruning = most, min_post, _reach(most, min_post, shortlist=True)
    room = scratch_vectors(_TILE_FRAMES * len(terms)), np.empty(most, np.float32), np.empty(most, np.int64)
    sums = np.empty((len(segments), gaussians, 1 + terms.shape[1] // 2), np.float32)
    for frames, own in zip(segments, sums, strict=True):
        own.fill(0)  # only now, so that it is in the cache
        _add_segment(_checked(frames, terms), *frames.shape, terms, len(terms), *pruning, *room, own)
    return sums
