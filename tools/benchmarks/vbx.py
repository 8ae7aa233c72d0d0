"""VBx (Landini and others, 2022) as a peer, without the HMM, as pyannote's community-1 pipeline runs it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

from spkclust.arrays import compact_labels, unit_rows

_DIM, _ITERATIONS = 128, 15
_SHRINKAGE = 0.3


@dataclass(frozen=True)
class Vbx:
    """In its space, the variance within a speaker is 1 and that between speakers is `phi`."""

    mean: np.ndarray
    projection: np.ndarray
    phi: np.ndarray

    @classmethod
    def fitted_on(cls, talks):
        """From `LabelledTalk`s."""
        groups = [x.subsegments.vectors[own > 0.9] for x in talks for own in x.shares.T if (own > 0.9).sum() > 1]
        means = np.array([x.mean(axis=0) for x in groups])
        scatters = np.cov(means.T), np.cov(np.concatenate([x - x.mean(axis=0) for x in groups]).T)
        phi, directions = eigh(
            *((1 - _SHRINKAGE) * x + _SHRINKAGE * x.diagonal().mean() * np.eye(len(x)) for x in scatters)
        )
        return cls(means.mean(axis=0), directions[:, -_DIM:], phi[-_DIM:])

    def refine(self, vectors, labels, acoustic_scale, speaker_penalty):
        """The paper calls the last two Fa and Fb."""
        scaled = (unit_rows(vectors) - self.mean) @ self.projection * np.sqrt(self.phi)
        posteriors = softmax(7 * np.eye(labels.max() + 1)[labels], axis=1)
        ratio = acoustic_scale / speaker_penalty
        for _ in range(_ITERATIONS):
            counts = posteriors.sum(axis=0)
            variances = 1 / (1 + ratio * counts[:, None] * self.phi)
            speakers = ratio * variances * (posteriors.T @ scaled)
            likelihoods = scaled @ speakers.T - (variances + speakers**2) @ self.phi / 2
            posteriors = softmax(acoustic_scale * likelihoods + np.log(counts + 1e-8), axis=1)
        return compact_labels(posteriors.argmax(axis=1))
