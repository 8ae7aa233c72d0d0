"""The model behind the default clustering: a mixture of voices in PLDA's diagonal space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkclust.arrays import Array, Matrix, Vector

NEW_SPEAKER_WEIGHT = 0.1
"""A voice not yet heard is as likely as a known one with this many segments."""

_PERSISTENT_NOISE = 0.005
_PRIOR_WEIGHT = 0.3


@dataclass(frozen=True)
class VoiceModel:
    """A voice is drawn from N(0, psi), and the mean of n of its segments adds noise of variance about 1 / (scale n).

    A little of that noise never averages out. Without it, any habit of a speaker with thousands of
    segments would be evidence enough for a second speaker.
    """

    psi: Vector
    scale: float

    def noise(self, counts: Array | float) -> Array:
        return np.asarray(1 / (self.scale * np.maximum(counts, 1e-4)) + _PERSISTENT_NOISE, np.float32)

    @cached_property
    def _psi(self) -> Vector:
        return self.psi.astype(np.float32)

    def voices(self, means: Array, counts: Array) -> tuple[Array, Array]:
        """Posterior (means, variances) of the voices behind clusters with these means and sizes."""
        noise = self.noise(counts)[..., None]
        gains = self._psi / (self._psi + noise)
        return gains * means, np.multiply(gains, noise, out=gains)

    def same_voice(self, means: Array, counts: Array, other_means: Array, other_counts: Array | float) -> Array:
        """Log-likelihood ratio that two clusters are one voice. Symmetric; the second may broadcast."""
        residuals, variances = self.voices(means, counts)
        other_noise = self.noise(other_counts)[..., None]
        variances += other_noise
        residuals -= other_means
        np.square(residuals, out=residuals)
        residuals /= variances
        residuals += np.log(variances, out=variances)
        unrelated = self._psi + other_noise
        return 0.5 * ((other_means**2 / unrelated + np.log(unrelated)).sum(axis=-1) - residuals.sum(axis=-1))

    def merging_prior(self, counts: Array, other_counts: Array) -> Array:
        """What two clusters cost over one: saying which of them each segment is in, tempered like the evidence."""
        left, right = (1 / (self.scale * self.noise(sizes)) for sizes in (counts, other_counts))
        return _PRIOR_WEIGHT * (left * np.log1p(right / left) + right * np.log1p(left / right))


def posteriors(log_ratios: Matrix, counts: Matrix) -> Matrix:
    """(segments, candidates + 1) chances of each candidate cluster and, last, of a new speaker."""
    with np.errstate(divide="ignore"):
        scores = log_ratios.astype(np.float64) + np.log(np.maximum(counts, 0))
    scores = np.column_stack([scores, np.full(len(scores), np.log(NEW_SPEAKER_WEIGHT))])
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)
