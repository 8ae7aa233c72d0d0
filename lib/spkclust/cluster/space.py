"""The space in which the default clustering compares segments, and how it is fitted to a set."""

from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, unit_rows
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster import _tuned as tuned
from spkclust.cluster.neighbours import exact_search
from spkclust.cluster.voices import Evidence, Voices
from spkclust.parallel import map_blocks

_BLOCK_ROWS = 1 << 14
_SAMPLE = 2000


@dataclass(frozen=True)
class VoiceSpace:
    """What clustering learnt about a set. Segments that arrive later are placed by it too."""

    likeness: float
    """The cosine between two long segments of one voice."""
    origin: Vector | None = None
    """A large mean that all the vectors share."""
    centre: Vector | None = None
    """What the voices of the set have in common, such as a language or a channel."""
    whitener: Matrix | None = None
    """Shrinks the directions in which one voice varies."""

    def place(self, evidence: Evidence) -> Evidence:
        """From the model's own directions into this space."""
        if self.centre is None:
            return evidence

        def placed(rows: slice) -> Matrix:
            points = evidence.points[rows] - evidence.reliability[rows, None] * self.centre
            return unit_rows(points if self.whitener is None else points @ self.whitener)

        return replace(evidence, points=np.concatenate(map_blocks(placed, len(evidence), _BLOCK_ROWS)))


def _axis_weights(backend: Backend) -> Vector:
    """Each axis of PLDA's space counts as it does in PLDA's score of a pair."""
    return np.sqrt(backend.plda.psi / (1 + 2 * backend.plda.psi) + 1e-6).astype(np.float32)


def directions_of(vectors: Matrix, backend: Backend | None, origin: Vector | None = None) -> Matrix:
    """(segments, dim) float32 rows of unit length, whatever the scale of the vectors."""

    def directions(rows: slice) -> Matrix:
        if backend:
            return unit_rows(backend.to_plda_space(vectors[rows].astype(np.float32)) * _axis_weights(backend))
        return unit_rows(vectors[rows].astype(np.float64) - (0 if origin is None else origin)).astype(np.float32)

    return np.concatenate(map_blocks(directions, len(vectors), _BLOCK_ROWS))


def likeness_of(backend: Backend) -> float:
    """The likeness that PLDA itself expects."""
    weights = _axis_weights(backend) ** 2
    return max(0.02, float(weights @ backend.plda.psi / (weights @ (1 + backend.plda.psi))))


def starting_space(backend: Backend | None, calibration: Calibration) -> VoiceSpace:
    """The space that the model alone gives, before any set is seen."""
    return VoiceSpace(calibration.likeness or (likeness_of(backend) if backend else tuned.UNKNOWN_LIKENESS))


def guess_likeness(evidence: Evidence) -> float:
    """For vectors of unknown origin: how alike nearest neighbours are, unless chance makes them so."""
    if len(evidence) < 10:
        return tuned.UNKNOWN_LIKENESS
    rows = np.random.default_rng(0).permutation(len(evidence))[:_SAMPLE]
    cosines, nearest = (column[:, 1] for column in exact_search(evidence.points[rows], evidence.points, 2))
    # Differences between neighbours hold no voice, so the cosines between them show what chance does.
    noise = unit_rows(evidence.points[rows] - evidence.points[nearest])[:500]
    deviation = 1.48 * np.median(np.abs(noise @ noise.T))
    near = np.median(cosines / (evidence.reliability[rows] * evidence.reliability[nearest]))
    return float(
        min(tuned.UNKNOWN_LIKENESS, max(near, tuned.CHANCE_DEVIATIONS * deviation / tuned.FIRST_THRESHOLD, 0.05))
    )


def adapt_space(space: VoiceSpace, evidence: Evidence, labels: Labels, centring: float) -> VoiceSpace:
    """Centre and whiten by a set's clusters. With few of them, or with strangers, little changes.

    Args:
        centring: the share of what the voices have in common that is removed.
    """
    voices = Voices.of(evidence, labels)
    centres, weights = voices.centres, voices.sizes / (voices.sizes + 1)
    count = weights.sum()
    centre = centring * (weights @ centres) * count / (count**2 + tuned.VOICES_FOR_HALF_CENTRING**2)

    def scatter(rows: slice) -> Matrix:
        residuals = evidence.points[rows] - evidence.reliability[rows, None] * centres[labels[rows]]
        return (residuals.T * evidence.weights[rows]) @ residuals

    within = np.sum(map_blocks(scatter, len(labels), _BLOCK_ROWS), axis=0, dtype=np.float64)
    dim, freedom = len(centre), np.maximum(voices.sizes - 1, 0).sum()
    share = tuned.WHITENING * freedom / (freedom + tuned.WHITENING_PRIOR)
    within = share * dim * within / max(np.trace(within), 1e-6) + (1 - share) * np.eye(dim)
    whitener = np.linalg.inv(np.linalg.cholesky(within)).T
    return replace(space, centre=centre.astype(np.float32), whitener=whitener.astype(np.float32, "C"))
