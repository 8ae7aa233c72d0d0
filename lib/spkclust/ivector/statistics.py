"""Pruned frame posteriors and the Baum-Welch statistics of segments."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from spkclust.arrays import Array, Matrix
from spkclust.ivector.ubm import FullUbm, Ubm
from spkclust.parallel import batched, parallel_map, slices

if TYPE_CHECKING:  # SciPy and LLVM take time to load, and many commands only read a model
    from scipy import sparse

    from spkclust.ivector._posteriors import Posteriors

_BLOCK_SCORES = 1 << 17
_BATCH_FRAMES = 1 << 15
_BATCH_STATISTICS = 1 << 22


def _score_blocks(ubm: Ubm, count: int) -> list[slice]:
    return slices(count, max(512, _BLOCK_SCORES // len(ubm.weights)))


def _full_scores(ubm: FullUbm, frames: Matrix, count: int) -> tuple[Array, Matrix]:
    """The `count` Gaussians that the diagonal model picks for each frame, and their scores by the full one."""
    chosen = np.concatenate(
        [
            np.argpartition(ubm.diagonal.log_densities(frames[block]), -count, axis=1)[:, -count:].copy()
            for block in _score_blocks(ubm, len(frames))
        ]
    )
    scores, order = np.empty(chosen.size, np.float32), np.argsort(chosen, axis=None)
    for gaussian, places in enumerate(np.split(order, np.bincount(chosen.ravel()).cumsum()[:-1])):
        whitened = (frames[places // count] - ubm.means[gaussian].astype(np.float32)) @ ubm._whiteners[gaussian]
        scores[places] = ubm.log_norms[gaussian] - 0.5 * np.einsum("td,td->t", whitened, whitened)
    return chosen, scores.reshape(chosen.shape)


def _has_correlations(ubm: Ubm) -> TypeGuard[FullUbm]:
    return isinstance(ubm, FullUbm) and not ubm._is_diagonal


def _posterior_blocks(
    ubm: Ubm, frames: Matrix, num_gselect: int, min_post: float
) -> Iterator[tuple[slice, "Posteriors"]]:
    from spkclust.ivector._posteriors import pruned_posteriors

    count = min(num_gselect, len(ubm.weights))
    if _has_correlations(ubm):
        chosen, scores = _full_scores(ubm, frames, count)
        found = pruned_posteriors(scores, count, min_post, shortlist=False)
        rows = np.repeat(np.arange(len(frames)), np.diff(found.starts))
        yield slice(0, len(frames)), replace(found, gaussians=chosen[rows, found.gaussians])
    else:
        for block in _score_blocks(ubm, len(frames)):
            yield block, pruned_posteriors(ubm.diagonal.log_densities(frames[block]), count, min_post, shortlist=True)


def _sparse(blocks: Sequence["Posteriors"], gaussians: int) -> "sparse.csr_array":
    from scipy import sparse

    starts = np.concatenate([[0], *(np.diff(x.starts) for x in blocks)]).cumsum()
    entries = np.concatenate([x.weights for x in blocks]), np.concatenate([x.gaussians for x in blocks])
    return sparse.csr_array((*entries, starts), shape=(len(starts) - 1, gaussians))


def frame_posteriors(ubm: Ubm, frames: Matrix, *, num_gselect: int = 20, min_post: float = 0.025) -> "sparse.csr_array":
    """Posteriors over each frame's best Gaussians, with small ones dropped and the rest rescaled.

    Args:
        frames: (frames, dim), at least one.
    Returns:
        sparse (frames, gaussians) with rows that sum to 1.
    """
    return _sparse([found for _, found in _posterior_blocks(ubm, frames, num_gselect, min_post)], len(ubm.weights))


def _second_moments(posteriors: "sparse.csr_array", frames: Matrix) -> Array:
    by_gaussian, width = posteriors.tocsc(), 1 + frames.shape[1]
    weighted = np.column_stack([np.ones(len(frames), np.float32), frames]).take(by_gaussian.indices, axis=0)
    weighted *= np.sqrt(by_gaussian.data)[:, None]
    moments = np.empty((posteriors.shape[1], width, width), np.float32)
    for gaussian, rows in enumerate(np.split(weighted, by_gaussian.indptr[1:-1])):
        np.dot(rows.T, rows, out=moments[gaussian])
    return moments


def _batch_statistics(
    ubm: Ubm, segments: Sequence[Matrix], num_gselect: int, min_post: float, with_moments: bool = False
) -> tuple[Array, Array | None]:
    from spkclust.ivector._posteriors import add_frames, diagonal_statistics

    gaussians, dim = ubm.means.shape
    if not with_moments and not _has_correlations(ubm):
        return diagonal_statistics(
            segments, ubm.diagonal._density_terms, gaussians, min(num_gselect, gaussians), min_post
        ), None
    frames = np.concatenate(segments, dtype=np.float32)
    owners = np.repeat(np.arange(len(segments)), [len(segment) for segment in segments])
    sums, blocks = np.zeros((len(segments), gaussians, 1 + dim), np.float32), []
    for block, found in _posterior_blocks(ubm, frames, num_gselect, min_post):
        add_frames(sums, frames[block], owners[block], found)
        if with_moments:
            blocks.append(found)
    return sums, _second_moments(_sparse(blocks, gaussians), frames) if with_moments else None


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
