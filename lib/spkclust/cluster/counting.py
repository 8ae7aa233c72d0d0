"""Clustering with no trained model at all: for a speaker count, or for first labels to train on."""

import numpy as np

from spkclust.arrays import (
    Labels,
    Matrix,
    check_vectors,
    compact_labels,
    content_order,
    restore_order,
    sum_by_label,
    unit_rows,
)
from spkclust.backend.model import Backend, Calibration
from spkclust.backend.plda import Plda
from spkclust.cluster._graph import components
from spkclust.cluster.neighbours import NeighbourIndex
from spkclust.cluster.refine import Clustering, cluster_speakers
from spkclust.cluster.similarity import Similarity

_SCALE = 0.6
_ROUNDS = 6


def _spread(points: Matrix, labels: Labels) -> float:
    """Variance within a cluster, for points whose mean square is 1."""
    counts = np.bincount(labels)
    means = sum_by_label(points, labels, len(counts)) / counts[:, None].astype(np.float32)
    return float(((points - means[labels]) ** 2).mean(axis=1).sum() / max(1, len(points) - len(counts))) + 1e-6


def _spherical_backend(within: float, dim: int) -> Backend:
    """PLDA with the same variances in every direction, which even poor labels can estimate."""
    plda = Plda(np.zeros(dim), np.eye(dim) / within**0.5, np.full(dim, max(1 / within - 1, 0.05)))
    return Backend(plda, calibration=Calibration(scale=_SCALE))


def cluster_untrained(vectors: Matrix) -> Clustering:
    """Group (segments, dim) vectors by direction, learning from them how widely one speaker spreads."""
    check_vectors(vectors)
    count, dim = vectors.shape
    order = content_order(vectors)
    points = unit_rows(vectors[order].astype(np.float32)) * np.float32(dim**0.5)
    # A point and its nearest neighbour are mostly one speaker, which gives a first spread.
    cosine = Similarity("cosine")
    nearest = NeighbourIndex(cosine.targets(points)).search(cosine.queries(points), 2)[1]
    labels = compact_labels(components(len(points), np.nonzero(nearest >= 0)[0], nearest[nearest >= 0]))
    for _ in range(_ROUNDS):
        found = cluster_speakers(points, _spherical_backend(_spread(points, labels), dim), adapt=False)
        settled, labels = abs(found.labels.max() - labels.max()) <= labels.max() // 50, found.labels
        if settled:
            break
    # Cutting one round cloud into pieces also lowers the spread, by about this much.
    by_chance = 2 * np.log(labels.max() + 1) / dim * (1 + (dim / count) ** 0.5) ** 2
    if _spread(points, np.zeros(count, int)) < (1 + min(by_chance, 0.2)) * _spread(points, labels):
        return Clustering(np.zeros(count, int), np.ones(count))
    return Clustering(restore_order(labels, order), restore_order(found.confidences, order))
