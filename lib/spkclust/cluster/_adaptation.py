"""Fitting the trained model to the user's data, from clusters that are pure but may be split."""

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels, sum_by_label
from spkclust.backend.plda import Plda

# The trained model counts for as much as this many of the user's segments, or speakers. With a weaker
# prior each cluster gets a direction of its own, and the model only confirms the clusters it was given.
_PRIOR_SEGMENTS = 2000
_PRIOR_SPEAKERS = 1000
_SPEAKERS_FOR_HALF_THE_MEAN = 7
_USUAL_CLUSTER_SIZE = 25


def _scatter(points: Matrix, labels: Labels) -> Vector:
    """Each point's squared distance from the mean of its cluster."""
    counts = np.bincount(labels)
    means = sum_by_label(points, labels, len(counts)) / counts[:, None].astype(np.float32)
    residuals = points - means[labels]
    return np.einsum("ij,ij->i", residuals, residuals)


def undo_chance_splits(points: Matrix, pieces: Labels, wholes: Labels) -> Labels:
    """Rejoin the pieces of a whole, if they are no tighter than a round cloud can be cut.

    Cutting a Gaussian gains at most about the log-likelihood it takes to say which piece each point is in.
    """
    pairs, overlaps = np.unique(pieces * len(wholes) + wholes, return_counts=True)
    pairs = pairs[np.lexsort((-overlaps, pairs // len(wholes)))]
    owners = compact_labels(pairs[np.unique(pairs // len(wholes), return_index=True)[1]] % len(wholes))
    wholes, piece_sizes = owners[pieces], np.bincount(pieces)
    sizes = np.bincount(wholes)
    freedom = sizes - np.bincount(owners)
    before = np.bincount(wholes, _scatter(points, wholes)) / np.maximum(sizes - 1, 1)
    after = np.bincount(wholes, _scatter(points, pieces)) / np.maximum(freedom, 1)
    gains = 0.5 * points.shape[1] * freedom * np.log((before + 1e-6) / (after + 1e-6))
    costs = np.bincount(owners, piece_sizes * np.log(sizes[owners] / piece_sizes))
    return compact_labels(np.where((gains > 2 * costs)[wholes], pieces, -1 - wholes))


def adapt_plda(points: Matrix, labels: Labels, psi: Vector) -> Plda:
    """PLDA re-estimated from the clusters, held near the trained model in proportion to how few they are."""
    counts = np.bincount(labels)
    means = sum_by_label(points, labels, len(counts)) / counts[:, None].astype(np.float32)
    residuals = points - means[labels]
    within = (residuals.T @ residuals + _PRIOR_SEGMENTS * np.eye(len(psi))) / (
        len(labels) - len(counts) + _PRIOR_SEGMENTS
    )
    weights = counts / (counts + 3)  # the mean of a small cluster is mostly noise
    speakers = weights.sum()
    # What many clusters share is the channel; what a few share may be one voice, and must stay.
    centre = weights @ means * speakers / (speakers**2 + _SPEAKERS_FOR_HALF_THE_MEAN**2)
    between = ((means - centre).T * weights) @ (means - centre) + _PRIOR_SPEAKERS * np.diag(psi)
    return Plda.from_covariances(centre, within, between / (speakers + _PRIOR_SPEAKERS))


def adapt_scale(scale: float, labels: Labels) -> float:
    """Many small clusters need more trust in each segment to stay apart; large ones less, to stay whole."""
    counts = np.bincount(labels)
    ratio = _USUAL_CLUSTER_SIZE * counts.sum() / (counts @ counts)
    return scale * max(0.6, float(ratio ** (0.25 * len(counts) / (len(counts) + 5))))
