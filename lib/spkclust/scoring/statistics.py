"""Weighted embeddings, and the sums by which clusters of them are compared.

The product of two clusters' weighted means is the average score over all their pairs. It does not grow with the number
of segments, so many segments of one session are no more reason to keep it apart from another than a few are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, sum_by_label


@dataclass(frozen=True)
class WeightedEmbeddings:
    """Segments as the same-speaker model sees them."""

    points: Matrix
    """(segments, dim) float32, of unit length."""
    seconds: Vector
    weights: Vector
    """1, or less for a segment that repeats the speech of others."""
    reliability: Vector
    """From near 0 for an instant to 1 for a long segment."""

    def __getitem__(self, rows: Array | slice) -> "WeightedEmbeddings":
        return WeightedEmbeddings(self.points[rows], self.seconds[rows], self.weights[rows], self.reliability[rows])

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def shares(self) -> Vector:
        """What each counts for in its cluster's mean."""
        return self.weights * self.reliability

    @cached_property
    def totals(self) -> Matrix:
        """What each adds to `ClusterStatistics.totals`."""
        averaged = np.column_stack([self.shares, self.reliability, np.log(self.seconds)])
        return np.column_stack([self.weights, self.shares, self.shares[:, None] * averaged]).astype(np.float64)


@dataclass(frozen=True)
class ClusterStatistics:
    """One row for each cluster. Both fields add up when clusters merge."""

    sums: Matrix
    totals: Matrix

    @classmethod
    def of(cls, embeddings: WeightedEmbeddings, labels: Labels, count: int | None = None) -> "ClusterStatistics":
        count = int(labels.max()) + 1 if count is None else count
        sums = sum_by_label(embeddings.points, labels, count, embeddings.shares)
        return cls(sums, sum_by_label(embeddings.totals, labels, count))

    @classmethod
    def of_each(cls, embeddings: WeightedEmbeddings) -> "ClusterStatistics":
        """Every segment as a cluster of its own."""
        return cls(embeddings.points * embeddings.shares[:, None].astype(np.float32), embeddings.totals)

    def __len__(self) -> int:
        return len(self.sums)

    def __getitem__(self, rows: Array | slice) -> "ClusterStatistics":
        return ClusterStatistics(self.sums[rows], self.totals[rows])

    def __sub__(self, other: "ClusterStatistics") -> "ClusterStatistics":
        return ClusterStatistics(self.sums - other.sums, self.totals - other.totals)

    @property
    def sizes(self) -> Vector:
        """The number of segments, in which repeated speech counts once."""
        return self.totals[:, 0]

    @property
    def weight(self) -> Vector:
        return self.totals[:, 1]

    @property
    def pair_share(self) -> Vector:
        """The part of the mean's squared length that comes from pairs of different segments; 0 for one alone."""
        return np.maximum(1 - self.totals[:, 2] / self.weight**2, 0)

    @property
    def reliability(self) -> Vector:
        return self.totals[:, 3] / self.weight

    @property
    def log_seconds(self) -> Vector:
        return self.totals[:, 4] / self.weight

    @property
    def means(self) -> Matrix:
        return self.sums / self.weight[:, None].astype(np.float32)

    @cached_property
    def squared_lengths(self) -> Vector:
        """Of the means."""
        return np.vecdot(self.sums, self.sums) / self.weight**2

    @property
    def target_scores(self) -> Vector:
        """The mean cosine between a cluster's own segments; about 0 for one alone."""
        return (self.squared_lengths - (1 - self.pair_share)) / np.maximum(self.pair_share, 1e-2)
