"""How far a clustering can be trusted: for each segment, each cluster and each cluster's nearest neighbour."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Array, Labels, Vector
from spkclust.cluster import _tuned as tuned
from spkclust.cluster.linkage import Linkage
from spkclust.cluster.neighbours import best_products
from spkclust.cluster.splitting import halves_of
from spkclust.cluster.voices import Voices, pair_bias


@dataclass(frozen=True)
class ClusterScores:
    """One entry for each cluster."""

    one_voice: Vector
    """The chance that a segment drawn from the cluster is well placed in it. Two people halve it."""
    nearest: Labels
    """The most similar other cluster, or -1 if there is none."""
    same_as_nearest: Vector
    """The chance that the two are one voice."""

    def reordered(self, order: Labels) -> "ClusterScores":
        """With cluster order[i] as cluster i."""
        nearest = np.append(np.argsort(order), -1)[self.nearest]
        return ClusterScores(self.one_voice[order], nearest[order], self.same_as_nearest[order])


def logistic(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def same_voice_chance(margins: Array, mass: Array | float) -> Array:
    """The chance of one voice, from how far a score is above the threshold and how much speech is behind it."""
    return logistic(tuned.SAME_VOICE_SLOPE * margins * np.minimum(mass, 2) ** 0.25)


def nearest_clusters(voices: Voices, likeness: float) -> tuple[Labels, Vector]:
    """(each cluster's most similar other one or -1, their score)"""
    if len(voices) < 2:
        return np.full(len(voices), -1), np.full(len(voices), -1.0)
    directions, clusters = voices.directions(likeness), np.arange(len(voices))
    scores, nearest = best_products(directions, directions, 2)
    other = clusters, (nearest[:, 0] == clusters).astype(int)
    return nearest[other], scores[other]


def _spread(own: Vector, labels: Labels) -> Vector:
    """For each cluster, the deviation of its segments' scores, held near a usual one while they are few."""
    sizes = np.bincount(labels)
    residuals = own - (np.bincount(labels, own) / sizes)[labels]
    return np.sqrt((np.bincount(labels, residuals**2) + 2 * tuned.USUAL_SPREAD**2) / (sizes + 2))


def signs_of(linkage: Linkage, labels: Labels, voices: Voices, nearest_scores: Vector) -> dict[str, Vector]:
    """What tells well placed segments from the others: one value for each segment under each name.

    Each sign is cut off where more of it says no more.
    """
    fits, sizes, (separation, evenness) = linkage.fits(labels), np.bincount(labels), np.zeros((2, len(voices)))
    own, in_smaller = np.clip(fits.own, 0, 2), np.zeros(len(labels), bool)
    rival = np.where(np.isinf(fits.rival), nearest_scores[labels], fits.rival)  # a large set does not search for all
    for cluster, halves in halves_of(linkage.evidence, labels).items():
        separation[cluster], evenness[cluster] = halves.separation, halves.smaller / sizes[cluster]
        in_smaller[halves.second] = True
    in_smaller ^= (2 * np.bincount(labels, in_smaller) > sizes)[labels]
    unusual = max(4.5, 1.5 * float(np.median([*separation[separation > 0], 0])))
    usual = voices.cohesion(linkage.likeness)[labels] ** (1 - tuned.COHESION_POWER)
    return {
        "constant": np.ones(len(labels)),
        "fit": np.minimum(own, 0.8),
        "lead": np.clip(own - rival, -1, 0.3),
        "spread": _spread(np.minimum(own / usual, 2), labels)[labels] * linkage.evidence.reliability,
        "smallness": 1 / sizes[labels],
        "nearest": np.maximum(nearest_scores, 0.55)[labels],
        "likeness": np.full(len(labels), min(linkage.likeness, 1)),
        "even_halves": (np.clip((separation - 2.5) * evenness, 0, 0.5) / np.sqrt(sizes))[labels],
        "smaller_half": np.clip(separation - unusual, 0, 3)[labels] * in_smaller,
    }


def chance_from(signs: dict[str, Array], weights: dict[str, float], caution: float = 0.0) -> Vector:
    """The logistic function of the weighted signs. `caution` is taken from the log-odds."""
    return logistic(np.sum([weight * signs[name] for name, weight in weights.items()], axis=0) - caution)


def assess(linkage: Linkage, labels: Labels, caution: float = 0.0) -> tuple[Vector, ClusterScores]:
    """(for each segment, the chance that more than half of its cluster is its speaker; each cluster's scores)"""
    voices, sizes = Voices.of(linkage.evidence, labels), np.bincount(labels)
    nearest, scores = nearest_clusters(voices, linkage.likeness)
    confidences = chance_from(signs_of(linkage, labels, voices, scores), tuned.CONFIDENCE_WEIGHTS, caution)
    confidences[sizes[labels] == 1] = tuned.ALONE_CONFIDENCE
    mass, other = voices.mass, voices.mass[nearest]
    same = same_voice_chance(scores + pair_bias(mass, other) - linkage.threshold, mass * other / (mass + other))
    return confidences, ClusterScores(np.bincount(labels, confidences) / sizes, nearest, same)
