"""What segments say about voices, and the sums by which clusters of them are compared.

A segment is a unit vector x = r v + noise. v is its voice, and the reliability r grows with its length. So
x.y / (r_x r_y) estimates v.v' whatever the lengths, and a cluster's voice is estimated by sum(r x) / sum(r^2). The
product of two such estimates is the average over all pairs: it does not grow with their number, so many
segments of one sitting are no more reason to keep it apart from another sitting than a few are.
"""

from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, sum_by_label
from spkclust.cluster import _tuned as tuned


@dataclass(frozen=True)
class Evidence:
    """Segments as clustering sees them."""

    points: Matrix
    """(segments, dim) float32, of unit length."""
    reliability: Vector
    weights: Vector
    """1, or less for a segment that repeats what others say."""

    def __getitem__(self, rows: Array | slice) -> "Evidence":
        return Evidence(self.points[rows], self.reliability[rows], self.weights[rows])

    def __len__(self) -> int:
        return len(self.points)

    @property
    def mass(self) -> Vector:
        return self.weights * self.reliability**2


def reliability_of(seconds: Vector, half_seconds: float) -> Vector:
    """From near 0 for an instant to 1 for a long segment. NaN, for a length not known, gives 1."""
    seconds = np.maximum(np.nan_to_num(seconds, nan=1e9), 0.05)
    return np.sqrt(seconds / (seconds + half_seconds)).astype(np.float32)


def joining_threshold(base: float, scale: float, clusters: float | None = None) -> float:
    """The score above which two clusters are one voice. It rises with the scale, and with the number of voices."""
    log_odds = np.log(base / (1 - base)) + tuned.SCALE_SLOPE * np.log(scale / tuned.USUAL_SCALE)
    if clusters is not None:
        log_odds += tuned.CROWD_SLOPE * np.log(
            (min(clusters, tuned.MOST_CROWD) + tuned.CROWD_FLOOR) / tuned.USUAL_CLUSTERS
        )
    return float(1 / (1 + np.exp(-log_odds)))


@dataclass(frozen=True)
class Voices:
    """One row for each cluster. Every field adds up when clusters merge."""

    sums: Matrix
    mass: Vector
    own_products: Vector
    """What the segments' products with themselves add to sums . sums."""
    own_mass: Vector
    """The same for mass^2."""
    sizes: Vector

    @classmethod
    def of(cls, evidence: Evidence, labels: Labels, count: int | None = None) -> "Voices":
        count, shares = int(labels.max()) + 1 if count is None else count, evidence.weights * evidence.reliability
        totals = (np.bincount(labels, x, count) for x in (evidence.mass, shares**2, evidence.mass**2, evidence.weights))
        return cls(sum_by_label(evidence.points, labels, count, shares), *totals)

    def __len__(self) -> int:
        return len(self.mass)

    def __getitem__(self, rows: Array | slice) -> "Voices":
        return Voices(*(column[rows] for column in vars(self).values()))

    def merged(self, labels: Labels) -> "Voices":
        """The clusters that result when these get the given labels."""
        sums, *totals = vars(self).values()
        return Voices(sum_by_label(sums, labels, labels.max() + 1), *(np.bincount(labels, x) for x in totals))

    def without(self, evidence: Evidence) -> "Voices":
        """Row i less segment i."""
        own = Voices.of(evidence, np.arange(len(evidence)))
        rest = Voices(*(whole - part for whole, part in zip(vars(self).values(), vars(own).values(), strict=True)))
        return replace(rest, mass=np.maximum(rest.mass, 1e-6))

    @property
    def centres(self) -> Matrix:
        return self.sums / self.mass[:, None].astype(np.float32)

    def _pairs(self) -> tuple[Vector, Vector]:
        """(products, mass) summed over the pairs of different segments in each cluster."""
        products = np.einsum("nd,nd->n", self.sums, self.sums) - self.own_products
        return products, np.maximum(self.mass**2 - self.own_mass, 0)

    def cohesion(self, likeness: float) -> Vector:
        """The mean score between a cluster's own segments; 1 is usual, and is assumed while there are few."""
        (products, mass), prior = self._pairs(), tuned.COHESION_PRIOR * self.mass
        return np.maximum((products / likeness + prior) / (mass + prior), 0.3)

    def likeness(self, prior: float) -> float:
        """What two long segments of one voice score as a cosine, by these clusters and the model's value."""
        (products, mass), weights = self._pairs(), np.maximum(self.sizes - 1, 0)
        total = weights @ (products / np.maximum(mass, 1e-6)) + tuned.LIKENESS_PRIOR * prior
        return max(0.02, float(total / (weights.sum() + tuned.LIKENESS_PRIOR)))

    def directions(self, likeness: float) -> Matrix:
        """Rows whose products are the scores between clusters."""
        lengths = self.mass * self.cohesion(likeness) ** tuned.COHESION_POWER * likeness**0.5
        return self.sums / lengths[:, None].astype(np.float32)


def queries_of(evidence: Evidence, likeness: float) -> Matrix:
    """Rows whose products with `Voices.directions` are the scores of single segments."""
    return evidence.points / (evidence.reliability * np.float32(likeness**0.5))[:, None]


def pair_bias(mass: Vector, other_mass: Vector) -> Vector:
    """What is added to the score of two clusters for the amount of speech in them."""
    return -tuned.SMALL_PAIR_PENALTY / np.sqrt(np.maximum(mass, other_mass))
