"""Pruned frame posteriors and the Baum-Welch statistics of segments."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy

from spkclust.arrays import Array, Matrix
from spkclust.ivector.ubm import DiagonalUbm, FullUbm, Ubm
from spkclust.parallel import batched, parallel_map, slices

_BLOCK_SCORES = 1 << 19
_BATCH_FRAMES = 1 << 15
_BATCH_STATISTICS = 1 << 22


def _diagonal_candidates(ubm: DiagonalUbm, frames: Matrix, count: int, min_post: float) -> tuple[Array, Array]:
    """Flat (frame, Gaussian) positions worth an exponential, with their likelihoods relative to the frame's best."""
    scores = ubm.log_densities(frames)
    best = scores[np.arange(len(scores)), scores.argmax(axis=1)]
    wanted = scores >= (best + np.float32(np.log(max(min_post, 1e-30))))[:, None]
    positions = np.flatnonzero(wanted)
    rows = positions // scores.shape[1]
    crowded = np.flatnonzero(np.bincount(rows) > count)
    if crowded.size:
        wanted[crowded[:, None], np.argpartition(scores[crowded], -count, axis=1)[:, :-count]] = False
        kept = wanted.ravel()[positions]
        positions = positions[kept]
        rows = rows[kept]
    return positions, np.exp(scores.ravel()[positions] - best[rows])


def _full_candidates(ubm: FullUbm, frames: Matrix, count: int) -> tuple[Array, Array]:
    """The diagonal model picks `count` Gaussians a frame, and the full one scores them."""
    gaussians = len(ubm.weights)
    chosen = np.concatenate(
        [
            np.argpartition(ubm.diagonal.log_densities(frames[block]), -count, axis=1)[:, -count:].copy()
            for block in slices(len(frames), _BLOCK_SCORES // gaussians)
        ]
    )
    scores = np.empty(chosen.size, np.float32)
    order = np.argsort(chosen, axis=None)
    for gaussian, places in enumerate(np.split(order, np.bincount(chosen.ravel(), minlength=gaussians).cumsum()[:-1])):
        whitened = (frames[places // count] - ubm.means[gaussian].astype(np.float32)) @ ubm._whiteners[gaussian]
        scores[places] = ubm.log_norms[gaussian] - 0.5 * np.einsum("td,td->t", whitened, whitened)
    table = scores.reshape(chosen.shape)
    positions = chosen + gaussians * np.arange(len(frames))[:, None]
    return positions.ravel(), np.exp(table - table.max(axis=1, keepdims=True)).ravel()


def pruned_posteriors(
    ubm: Ubm, frames: Matrix, *, num_gselect: int = 20, min_post: float = 0.025
) -> "scipy.sparse.csr_array":
    """Posteriors over each frame's best Gaussians, with small ones dropped and the rest rescaled.

    Args:
        frames: (frames, dim), at least one.
    Returns:
        sparse (frames, gaussians) with rows that sum to 1.
    """
    gaussians = len(ubm.weights)
    count = min(num_gselect, gaussians)
    if isinstance(ubm, FullUbm) and not ubm._is_diagonal:
        positions, weights = _full_candidates(ubm, frames, count)
    else:
        blocks = slices(len(frames), max(512, _BLOCK_SCORES // gaussians))
        found = [_diagonal_candidates(ubm.diagonal, frames[block], count, min_post) for block in blocks]
        positions = np.concatenate([x + block.start * gaussians for block, (x, _) in zip(blocks, found, strict=True)])
        weights = np.concatenate([x for _, x in found])
    rows = positions // gaussians
    kept = np.flatnonzero(weights >= np.minimum(min_post * np.bincount(rows, weights), 1)[rows])
    rows = rows[kept]
    weights = weights[kept]
    weights /= np.bincount(rows, weights).astype(np.float32)[rows]
    starts = np.append(0, np.bincount(rows, minlength=len(frames)).cumsum())
    return scipy.sparse.csr_array((weights, positions[kept] - rows * gaussians, starts), shape=(len(frames), gaussians))


def _second_moments(posteriors: "scipy.sparse.csr_array", extended: Matrix) -> Array:
    by_gaussian = posteriors.tocsc()
    weighted = extended.take(by_gaussian.indices, axis=0)
    weighted *= np.sqrt(by_gaussian.data)[:, None]
    moments = np.empty((posteriors.shape[1], extended.shape[1], extended.shape[1]), np.float32)
    for gaussian, rows in enumerate(np.split(weighted, by_gaussian.indptr[1:-1])):
        np.dot(rows.T, rows, out=moments[gaussian])
    return moments


def _batch_statistics(
    ubm: Ubm, segments: Sequence[Matrix], num_gselect: int, min_post: float, with_moments: bool = False
) -> tuple[Array, Array | None]:
    gaussians, dim = ubm.means.shape
    lengths = [len(segment) for segment in segments]
    extended = np.empty((sum(lengths), 1 + dim), np.float32)
    extended[:, 0] = 1
    np.concatenate(segments, out=extended[:, 1:])
    posteriors = pruned_posteriors(ubm, extended[:, 1:], num_gselect=num_gselect, min_post=min_post)
    entries = np.diff(posteriors.indptr[np.cumsum([0, *lengths])])
    targets = posteriors.indices + np.repeat(gaussians * np.arange(len(segments)), entries)
    shape = (len(segments) * gaussians, len(extended))
    sums = scipy.sparse.csc_array((posteriors.data, targets, posteriors.indptr), shape=shape) @ extended
    return sums.reshape(len(segments), gaussians, -1), _second_moments(posteriors, extended) if with_moments else None


def segment_statistics(ubm: Ubm, frames: Matrix) -> Matrix:
    """`collect_statistics` for one segment, with its default pruning."""
    return _batch_statistics(ubm, [frames], 20, 0.025)[0][0]


def _batches(ubm: Ubm, features: Iterable[tuple[str, Matrix]]) -> Iterator[list[tuple[str, Matrix]]]:
    # A short segment's statistics can be far larger than its frames, so it counts as at least this long.
    shortest = _BATCH_FRAMES * ubm.means.size // _BATCH_STATISTICS
    return batched(features, _BATCH_FRAMES, lambda entry: max(len(entry[1]), shortest))


def stacked_statistics(ubm: Ubm, features: list[tuple[str, Matrix]], *, num_gselect: int, min_post: float) -> Array:
    """`collect_statistics` on one thread, as one array."""
    batches = ([frames for _, frames in batch] for batch in _batches(ubm, features))
    parts = [_batch_statistics(ubm, segments, num_gselect, min_post)[0] for segments in batches]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def collect_statistics(
    ubm: Ubm,
    features: Iterable[tuple[str, Matrix]],
    *,
    num_gselect: int = 20,
    min_post: float = 0.025,
    moments: Array | None = None,
) -> Iterator[tuple[str, Matrix]]:
    """Stream each segment's statistics: (gaussians, 1 + dim) posterior-weighted sums of [1, frame].

    Args:
        features: (key, (frames, dim)) pairs, none empty.
        moments: from `empty_moments`; the weighted sums of [1, frame] [1, frame]' are added to it.
    """

    def work(batch: list[tuple[str, Matrix]]) -> tuple[list[str], Array, Array | None]:
        segments = [frames for _, frames in batch]
        return [key for key, _ in batch], *_batch_statistics(ubm, segments, num_gselect, min_post, moments is not None)

    for keys, sums, batch_moments in parallel_map(work, _batches(ubm, features)):
        if moments is not None:
            moments += batch_moments
        yield from zip(keys, sums, strict=True)


def empty_moments(ubm: Ubm) -> Array:
    gaussians, dim = ubm.means.shape
    return np.zeros((gaussians, 1 + dim, 1 + dim))
