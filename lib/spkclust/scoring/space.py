"""From a model's vectors to the space in which they are compared, and what is learnt about that from a set."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, unit_rows
from spkclust.backend.model import Backend
from spkclust.parallel import map_blocks
from spkclust.scoring.statistics import ClusterStatistics, WeightedEmbeddings

# A set's own covariance is smoothed, or it would only confirm the clusters that it came from.
_WCCN_WEIGHT = 0.7
_WCCN_PRIOR_SEGMENTS = 300.0
_WCCN_SAMPLE = 20_000
_BLOCK_ROWS = 1 << 14


@dataclass(frozen=True)
class Adaptation:
    """What clustering learnt about a set. Segments that arrive later are placed by it too."""

    origin: Vector | None = None
    """Taken from vectors that have no profile and share a large mean."""
    wccn: Matrix | None = None
    """Shrinks the directions in which one speaker varies."""


def directions_of(vectors: Matrix, backend: Backend | None, origin: Vector | None = None) -> Matrix:
    """(segments, dim) float32 rows of unit length, whatever the scale of the vectors."""

    def directions(rows: slice) -> Matrix:
        if not backend:
            return unit_rows(vectors[rows].astype(np.float64) - (0 if origin is None else origin)).astype(np.float32)
        # Each axis counts as it does in PLDA's score of a pair.
        weights = np.sqrt(backend.plda.psi / (1 + 2 * backend.plda.psi) + 1e-6).astype(np.float32)
        return unit_rows(backend.to_plda_space(vectors[rows].astype(np.float32)) * weights)

    return np.concatenate(map_blocks(directions, len(vectors), _BLOCK_ROWS))


def wccn_of(embeddings: WeightedEmbeddings, labels: Labels, clusters: ClusterStatistics) -> Matrix | None:
    """Within-class covariance normalisation by these clusters. It changes little while they are small."""
    rows = np.flatnonzero(np.bincount(labels)[labels] > 1)
    if not len(rows):
        return None
    rows = rows[:: 1 + len(rows) // _WCCN_SAMPLE]
    residuals = embeddings.points[rows] - clusters[labels[rows]].means
    residuals *= embeddings.shares[rows, None].astype(np.float32)
    within = residuals.T @ residuals
    dim = residuals.shape[1]
    freedom = np.maximum(clusters.sizes - 1, 0).sum()
    share = _WCCN_WEIGHT * freedom / (freedom + _WCCN_PRIOR_SEGMENTS)
    within = share * dim * within / max(np.trace(within), 1e-6) + (1 - share) * np.eye(dim)
    return np.linalg.inv(np.linalg.cholesky(within.astype(np.float32))).T
