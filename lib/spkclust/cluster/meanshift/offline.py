"""Mean shift as the paper has it: Algorithm 2, and Algorithm 1 with a fixed bandwidth."""

import numpy as np
import scipy

from spkclust.arrays import Array, Labels, Matrix, as_vectors, content_order, number_by_size, restore_order
from spkclust.backend.model import Backend
from spkclust.cluster._graph import components
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.parallel import map_blocks, parallel_map, slices
from spkclust.scoring.neighbours import NeighbourIndex, is_exact
from spkclust.scoring.similarity import Similarity

_BLOCK_SCORES = 1 << 22
_MERGE_NEIGHBOURS = 16


def similarity_for(backend: Backend | None, options: MeanShiftOptions) -> Similarity:
    score = options.score if options.score != "auto" else "plda" if backend else "cosine"
    return Similarity(score, backend, options.normalize_length, options.simple_length_normalization)


def merge_points(modes: Matrix, similarity: Similarity, options: MeanShiftOptions) -> Matrix:
    """The modes in the space where the threshold applies."""
    raw = options.merge_space == "raw" or (options.merge_space == "auto" and similarity.score == "euclidean")
    return modes if raw else similarity.directions(modes)


class _Shifter:
    """One step of Equation 6 (or 4) for many points, over fixed originals."""

    def __init__(self, originals: Matrix, similarity: Similarity, options: MeanShiftOptions) -> None:
        self._originals = originals
        self._similarity = similarity
        self._k = options.k
        bandwidth = None if options.bandwidth == 0 else options.bandwidth
        self._least = similarity.least_score(bandwidth)
        self._targets = None if bandwidth is None else similarity.targets(originals)
        if bandwidth is None:
            self._index = NeighbourIndex(similarity.targets(originals), exact=options.exact)
        # A neighbour set is known by the sum of its members' random tags.
        self._tags = np.random.default_rng(0).integers(1, 1 << 63, len(originals), dtype=np.uint64)

    def _members(self, points: Matrix) -> "scipy.sparse.csr_array":
        queries = self._similarity.queries(points)
        if self._targets is not None:
            return scipy.sparse.csr_array(queries @ self._targets.T >= self._least)
        scores, indices = self._index.search(queries, self._k)
        kept = (scores >= self._least) & (indices >= 0)
        starts = np.append(0, kept.sum(axis=1).cumsum())
        members = scipy.sparse.csr_array((kept[kept], indices[kept], starts), shape=(len(points), len(self._originals)))
        members.sort_indices()  # the same set must give the same sum
        return members

    def _step_block(self, points: Matrix) -> tuple[Matrix, Array]:
        members = self._members(points)
        counts = np.diff(members.indptr).astype(np.float32)[:, None]
        return np.where(counts > 0, members @ self._originals / np.maximum(counts, 1), points), members @ self._tags

    def step(self, points: Matrix) -> tuple[Matrix, Array]:
        """(new points, tags of the neighbour sets). A point with no neighbour stays, with tag 0."""
        if self._targets is None:
            steps = [self._step_block(points[block]) for block in slices(len(points), 1 << 17)]
        else:
            size = _BLOCK_SCORES // len(self._originals)
            steps = map_blocks(lambda block: self._step_block(points[block]), len(points), size)
        return np.concatenate([moved for moved, _ in steps]), np.concatenate([tags for _, tags in steps])


def shift_to_modes(vectors: Matrix, backend: Backend | None = None, options: MeanShiftOptions | None = None) -> Matrix:
    """Move each row to the mean of its neighbours until its neighbour set repeats.

    Args:
        vectors: (segments, dim) i-vectors before projection.
    Returns:
        (segments, dim) modes, in the same order.
    """
    options = options or MeanShiftOptions()
    vectors = as_vectors(vectors)
    order = content_order(vectors)
    originals = vectors[order].astype(np.float32, copy=False)
    shifter = _Shifter(originals, similarity_for(backend, options), options)
    modes, tags = shifter.step(originals)
    moving = np.flatnonzero(tags)
    history = tags[tags > 0, None]
    for _ in range(options.max_iters - 1):
        if not len(moving):
            break
        # Points with the same neighbours are at the same place, and move as one.
        _, leaders, followers = np.unique(history[:, -1], return_index=True, return_inverse=True)
        moved, tags = shifter.step(modes[moving[leaders]])
        modes[moving] = moved[followers]
        tags = tags[followers, None]
        fresh = (history != tags).all(axis=1) & (tags[:, 0] > 0)
        moving = moving[fresh]
        history = np.hstack([history, tags])[fresh]
    return restore_order(modes, order)


def merge_modes(modes: Matrix, threshold: float, *, exact: bool | None = None) -> Labels:
    """Connected components of the modes that lie closer to each other than `threshold`."""
    rows = np.ascontiguousarray(modes, np.float32)
    _, first, inverse = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    if not threshold:
        return inverse
    points = rows[first] - rows[first].mean(axis=0)
    distance = Similarity("euclidean")
    queries = distance.queries(points)
    targets = distance.targets(points)
    least = -(threshold**2)
    if not is_exact(len(points), exact):
        scores, indices = NeighbourIndex(targets, exact=False).search(queries, _MERGE_NEIGHBOURS)
        close = (scores > least) & (indices >= 0)
        return components(len(points), np.nonzero(close)[0], indices[close])[inverse]
    labels = np.arange(len(points))
    blocks = slices(len(points), _BLOCK_SCORES // len(points))
    pairs = parallel_map(lambda block: np.nonzero(queries[block] @ targets[block.start :].T > least), blocks)
    for block, (left, right) in zip(blocks, pairs, strict=True):
        labels = components(len(points), labels[left + block.start], labels[right + block.start])[labels]
    return labels[inverse]


def cluster_with_modes(vectors: Matrix, backend: Backend | None, options: MeanShiftOptions) -> tuple[Labels, Matrix]:
    modes = shift_to_modes(vectors, backend, options)
    order = content_order(vectors)
    points = merge_points(modes[order], similarity_for(backend, options), options)
    return restore_order(number_by_size(merge_modes(points, options.threshold, exact=options.exact)), order), modes


def cluster_meanshift(
    vectors: Matrix, backend: Backend | None = None, options: MeanShiftOptions | None = None
) -> Labels:
    """The paper's off-line clustering, with nothing added.

    Args:
        vectors: (segments, dim) i-vectors before projection.
    Returns:
        (segments,) labels from 0, the largest cluster first, whatever the order of the rows.
    """
    return cluster_with_modes(as_vectors(vectors), backend, options or MeanShiftOptions())[0]
