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


@dataclass(frozen=True)
class ClusterSigns:
    """What a segment's cluster shows of whether it is mostly one voice; one entry for each segment."""

    sizes: Vector
    cohesion: Vector
    nearest: Vector
    """Its score against its nearest other cluster."""
    likeness: Vector
    """That of the set."""
    two_voices: Vector | float = 0.0
    """How clearly it falls into two halves, counted only for the segments of the smaller."""
    even_halves: Vector | float = 0.0
    """The same for all its segments, in proportion to the smaller half's share."""


def signs_of(own: Vector, rival: Vector, reliability: Vector | float, cluster: ClusterSigns) -> dict[str, Array]:
    """What tells well placed segments from the others, from their scores against their own cluster and the next."""
    own, rival = np.clip(own, 0, 1.3), np.clip(rival, 0, 1.3)
    return {
        "constant": np.ones(len(own)),
        "fit": own,
        "margin": np.minimum((own - rival) * reliability, 0.5),
        "reliability": np.broadcast_to(reliability, len(own)),
        "cohesion": np.minimum(cluster.cohesion, 1.2),
        "smallness": 1 / cluster.sizes,
        "size": np.log(np.minimum(cluster.sizes, 50)),
        "nearest": np.maximum(cluster.nearest, 0),
        "likeness": np.minimum(cluster.likeness, 1),
        "two_voices": np.broadcast_to(cluster.two_voices, len(own)),
        "even_halves": np.broadcast_to(cluster.even_halves, len(own)),
    }


def well_placed_chance(
    own: Vector, rival: Vector, reliability: Vector | float, cluster: ClusterSigns, caution: float = 0.0
) -> Vector:
    """The chance that more than half of a segment's cluster is its speaker. `caution` is taken from the log-odds."""
    signs = signs_of(own, rival, reliability, cluster)
    log_odds = np.array(list(tuned.CONFIDENCE_WEIGHTS.values())) @ np.stack(
        [signs[x] for x in tuned.CONFIDENCE_WEIGHTS]
    )
    return logistic(log_odds - caution)


def cluster_signs(linkage: Linkage, labels: Labels, voices: Voices, nearest_scores: Vector) -> ClusterSigns:
    """The signs of each segment's cluster."""
    sizes, (clarity, evenness) = np.bincount(labels), np.zeros((2, len(voices)))
    in_smaller = np.zeros(len(labels), bool)
    for cluster, halves in halves_of(linkage.evidence, labels).items():
        clarity[cluster], evenness[cluster] = np.clip(halves.separation - 2.5, 0, 5), halves.smaller / sizes[cluster]
        in_smaller[halves.second] = True
    in_smaller ^= (2 * np.bincount(labels, in_smaller) > sizes)[labels]
    columns = (sizes, voices.cohesion(linkage.likeness), nearest_scores, np.full(len(voices), linkage.likeness))
    return ClusterSigns(*(x[labels] for x in columns), clarity[labels] * in_smaller, (clarity * evenness)[labels])  # type: ignore[call-arg]


def assess(linkage: Linkage, labels: Labels, caution: float = 0.0) -> tuple[Vector, ClusterScores]:
    """(each segment's confidence, each cluster's scores)"""
    voices, fits, sizes = Voices.of(linkage.evidence, labels), linkage.fits(labels), np.bincount(labels)
    nearest, scores = nearest_clusters(voices, linkage.likeness)
    signs = cluster_signs(linkage, labels, voices, scores)
    rival = np.where(np.isinf(fits.rival), scores[labels], fits.rival)  # a large set does not search for them all
    confidences = well_placed_chance(fits.own, rival, linkage.evidence.reliability, signs, caution)
    confidences[sizes[labels] == 1] = tuned.ALONE_CONFIDENCE
    mass, other = voices.mass, voices.mass[nearest]
    same = same_voice_chance(scores + pair_bias(mass, other) - linkage.threshold, mass * other / (mass + other))
    return confidences, ClusterScores(np.bincount(labels, confidences) / sizes, nearest, same)
