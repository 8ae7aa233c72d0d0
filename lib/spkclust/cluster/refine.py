"""The default clustering: mean shift over-splits, then segments move and clusters merge by PLDA's evidence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from spkclust.arrays import (
    Labels,
    Matrix,
    Vector,
    check_vectors,
    compact_labels,
    content_order,
    number_by_size,
    restore_order,
    sum_by_label,
)
from spkclust.backend.model import Backend
from spkclust.cluster._adaptation import adapt_plda, adapt_scale, undo_chance_splits
from spkclust.cluster.meanshift import cluster_meanshift
from spkclust.cluster.mixture import VoiceModel, posteriors
from spkclust.cluster.neighbours import NeighbourIndex
from spkclust.cluster.options import MeanShiftOptions
from spkclust.cluster.similarity import pair_terms, with_biases
from spkclust.parallel import map_blocks

_OVER_SPLIT = MeanShiftOptions(k=4, max_iters=2, threshold=0)
_CANDIDATES = 4
_MERGE_CANDIDATES = 8
_MOVE_STEPS = 3
_MERGE_STEPS = 3
_MAX_ROUNDS = 12
_BLOCK_VALUES = 1 << 18
# Adapting to clusters that hold two speakers would teach PLDA that they are one, so the first pass over-splits.
_FIRST_PASS_TRUST, _MAX_FIRST_PASS_SCALE = 2.3, 1.1
# Means closer than this squared distance are the halves of one Gaussian, however many segments they have.
_SAME_GAUSSIAN_DISTANCE = 6.0


@dataclass(frozen=True)
class Clustering:
    labels: Labels
    """From 0, the largest cluster first."""
    confidences: Vector
    """For each segment, the model's chance that it belongs where it is, judged by the other segments."""


class Refiner:
    """Coordinate ascent on one set of points. Each segment and cluster meets only a few candidates."""

    def __init__(self, points: Matrix, model: VoiceModel, pins: Labels, exact: bool | None) -> None:
        self._points, self._model, self._pins, self._exact = points, model, pins, exact

    def run(self, labels: Labels) -> tuple[Labels, Vector]:
        for _ in range(_MAX_ROUNDS):
            moved, confidences = self.move(labels)
            labels = self._merge(moved)
            if moved.max() - labels.max() <= labels.max() // 500:
                break
        return (moved, confidences) if labels.max() == moved.max() else self.move(labels)

    def _clusters(self, labels: Labels) -> tuple[Matrix, Vector]:
        counts = np.bincount(labels).astype(np.float32)
        return sum_by_label(self._points, labels, len(counts)) / counts[:, None], counts

    def _candidates(self, labels: Labels) -> Labels:
        """(segments, candidates) clusters: a segment's own, then the nearest others; -1 for none."""
        voices, _ = self._model.voices(*self._clusters(labels))
        index = NeighbourIndex(with_biases(voices, -0.5 * (voices**2).sum(axis=1), as_query=False), exact=self._exact)
        nearest = index.search(with_biases(self._points, np.zeros(1), as_query=True), _CANDIDATES)[1]
        nearest[nearest == labels[:, None]] = -1
        others = np.take_along_axis(nearest, np.argsort(nearest < 0, axis=1, kind="stable"), axis=1)
        return np.column_stack([labels, others[:, : _CANDIDATES - 1]])

    def _chances(self, candidates: Labels, shares: Matrix) -> Matrix:
        """Each segment's posterior, given the clusters as the other segments make them."""
        points, (count, width) = self._points, candidates.shape
        members = sparse.csc_array((shares.ravel(), np.maximum(candidates, 0).ravel(), width * np.arange(count + 1)))
        sums, counts = members @ points, members.sum(axis=1)

        def leave_one_out(block: slice) -> Matrix:
            rest = np.where(candidates[block] < 0, 0, counts[candidates[block]] - shares[block])
            rest[rest < 1e-3] = 0
            means = sums[candidates[block]] - shares[block, :, None] * points[block, None]
            means /= np.maximum(rest, 1e-3)[:, :, None]
            return posteriors(self._model.same_voice(means, rest, points[block, None], 1.0), rest)

        return np.concatenate(map_blocks(leave_one_out, count, _BLOCK_VALUES // (width * points.shape[1])))

    def confidences(self, labels: Labels) -> Vector:
        """Each segment's chance of belonging where it is; for one alone, of being a voice of its own."""
        candidates = self._candidates(labels)
        chances = self._chances(candidates, (candidates == labels[:, None]).astype(np.float32))
        return np.where(np.bincount(labels)[labels] > 1, chances[:, 0], chances[:, -1])

    def move(self, labels: Labels) -> tuple[Labels, Vector]:
        """Let segments change cluster, or found one. Returns (labels, confidences)."""
        candidates, pinned = self._candidates(labels), self._pins >= 0
        shares = (candidates == labels[:, None]).astype(np.float32)
        for _ in range(_MOVE_STEPS):
            chances = self._chances(candidates, shares)
            chances[pinned] = np.arange(chances.shape[1]) == 0
            # Half steps, or two segments would swap clusters for ever.
            shares += 0.5 * (chances[:, :-1] - shares)
        rows, best = np.arange(len(labels)), chances.argmax(axis=1)
        founded = labels.max() + 1 + rows
        return compact_labels(np.column_stack([candidates, founded])[rows, best]), chances[rows, best]

    def _merge(self, labels: Labels) -> Labels:
        """Join clusters that are each other's best match, while the evidence is for one voice."""
        means, counts = self._clusters(labels)
        pinned = np.bincount(labels, self._pins >= 0) > 0
        psi = self._model.psi / self._model.noise(np.median(counts[labels]))
        scaled = means / np.sqrt(self._model.noise(np.median(counts[labels])))
        index = NeighbourIndex(pair_terms(scaled, psi, as_query=False), exact=self._exact)
        nearest = index.search(pair_terms(scaled, psi, as_query=True), _MERGE_CANDIDATES + 1)[1]
        pairs = np.column_stack([np.nonzero(nearest >= 0)[0], nearest[nearest >= 0]])
        for _ in range(_MERGE_STEPS):
            pairs = np.column_stack(
                np.divmod(np.unique(pairs.min(axis=1) * len(counts) + pairs.max(axis=1)), len(counts))
            )
            pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & ~pinned[pairs].all(axis=1)]
            kept, absorbed = self._best_pairs(pairs, means, counts).T
            if not len(kept):
                break
            counts[kept] += counts[absorbed]
            means[kept] += (means[absorbed] - means[kept]) * (counts[absorbed] / counts[kept])[:, None]
            pinned[kept] |= pinned[absorbed]
            successors = np.arange(len(counts))
            successors[absorbed] = kept
            labels, pairs = successors[labels], successors[pairs]
        return compact_labels(labels)

    def _best_pairs(self, pairs: Labels, means: Matrix, counts: Vector) -> Labels:
        def score(block: slice) -> Vector:
            left, right = pairs[block].T
            evidence = self._model.same_voice(means[left], counts[left], means[right], counts[right])
            evidence += self._model.merging_prior(counts[left], counts[right])
            return np.maximum(evidence, _SAME_GAUSSIAN_DISTANCE - ((means[left] - means[right]) ** 2).sum(axis=1))

        gains = np.concatenate([[], *map_blocks(score, len(pairs), _BLOCK_VALUES // means.shape[1])])
        ranked = pairs[np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]]
        best_rank = np.full(len(counts), len(ranked))
        np.minimum.at(best_rank, ranked.ravel(), np.arange(len(ranked)).repeat(2))
        return ranked[(best_rank[ranked] == np.arange(len(ranked))[:, None]).all(axis=1)]


def plda_points(vectors: Matrix, backend: Backend) -> Matrix:
    return backend.plda.apply(backend.project(vectors), normalize_length=True)


def _over_split(vectors: Matrix, backend: Backend, search: str = "auto") -> Labels:
    return cluster_meanshift(vectors, backend, replace(_OVER_SPLIT, search=search))


def _pinned(labels: Labels, pins: Labels) -> Labels:
    return compact_labels(np.where(pins < 0, labels, -1 - pins))


def cluster_speakers(
    vectors: Matrix, backend: Backend, *, adapt: bool = True, pins: Labels | None = None, search: str = "auto"
) -> Clustering:
    """Group segments by speaker, with no count or threshold given.

    Args:
        vectors: (segments, dim) i-vectors before projection. Their order does not matter.
        adapt: first re-estimate PLDA from a stricter clustering.
        pins: (segments,) numbers, or -1 for a free segment. Segments with the same number end
            up together, and those with different numbers apart.
        search: auto, exact or approximate.
    """
    check_vectors(vectors)
    order = content_order(vectors)
    vectors = vectors[order].astype(np.float32, copy=False)
    pins = np.full(len(order), -1) if pins is None else pins[order]
    exact = MeanShiftOptions(search=search).exact
    start = _pinned(_over_split(vectors, backend, search), pins)
    points, psi, scale = plda_points(vectors, backend), backend.plda.psi, backend.calibration.scale
    if adapt:
        strict = max(scale, min(_FIRST_PASS_TRUST * scale, _MAX_FIRST_PASS_SCALE))
        pieces, wholes = (Refiner(points, VoiceModel(psi, x), pins, exact).run(start)[0] for x in (strict, scale))
        start = _pinned(undo_chance_splits(points, pieces, wholes), pins)
        plda, scale = adapt_plda(points, start, psi), adapt_scale(scale, start)
        points, psi = plda.apply(points, normalize_length=True), plda.psi
    labels, confidences = Refiner(points, VoiceModel(psi, scale), pins, exact).run(start)
    return Clustering(restore_order(number_by_size(labels), order), restore_order(confidences, order))
