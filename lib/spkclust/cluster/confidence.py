"""How far a clustering can be trusted: for each segment, each cluster and each cluster's nearest neighbour."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.cluster.counts import bisect, members_of
from spkclust.parallel import map_blocks, slices
from spkclust.scoring.background import Background, Groups
from spkclust.scoring.classifier import Inputs
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.statistics import ClusterStatistics, WeightedEmbeddings

_LEAST_HALF = 3
_SEARCHED_AT_ONCE = 1 << 18
_BLOCK_ROWS = 1 << 13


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


def belonging(scorer: Scorer, background: Background, members: Groups, placed: Groups) -> Vector:
    """For each part of a cluster, the log-odds that it is the same speaker as the rest."""
    homes = placed.homes

    def judged(rows: slice) -> Vector:
        rest = background.clusters[homes[rows]] - placed.statistics[rows]
        rests = replace(members[homes[rows]], statistics=rest, adapted=background.adapt(rest))
        return scorer.log_odds(background, placed[rows], rests)

    return np.concatenate(map_blocks(judged, len(homes), _BLOCK_ROWS))


def _separation(points: Matrix, is_smaller: Labels) -> float:
    """d' between a cluster's halves, each segment scored against them as the others make them; 0 if one is tiny."""
    sides = np.stack([is_smaller, ~is_smaller])
    sizes = sides.sum(axis=1)
    if sizes.min() < _LEAST_HALF:
        return 0.0
    leaning = np.subtract(*((sides @ points @ points.T - sides) / (sizes[:, None] - sides)))
    means = sides @ leaning / sizes
    return max(0.0, float((means[0] - means[1]) / (np.std(leaning - means @ sides) + 1e-6)))


def confidence_inputs(
    scorer: Scorer, embeddings: WeightedEmbeddings, background: Background, members: Groups, labels: Labels
) -> tuple[Labels, Inputs]:
    """(the segments that are not alone, of which there must be some; what shows whether each is well placed)"""
    sizes = np.bincount(labels)
    rows = np.flatnonzero(sizes[labels] > 1)
    homes = labels[rows]
    parts = ((ClusterStatistics.of_each(embeddings[rows[x]]), homes[x]) for x in slices(len(rows), _SEARCHED_AT_ONCE))
    own = np.concatenate([belonging(scorer, background, members, background.place(*part)) for part in parts])
    mean = np.bincount(homes, own, len(sizes)) / sizes
    deviation = np.sqrt(np.bincount(homes, (own - mean[homes]) ** 2, len(sizes)) / sizes)

    is_smaller = np.zeros(len(labels), bool)
    separation = np.zeros(len(sizes))
    cut = np.flatnonzero(sizes > 1)
    segments = members_of(labels)
    for cluster in cut:
        is_smaller[bisect(embeddings, segments[cluster]).smaller] = True
        points = background.adapt(ClusterStatistics.of_each(embeddings[segments[cluster]]))
        separation[cluster] = _separation(points, is_smaller[segments[cluster]])
    smaller = ClusterStatistics.of(embeddings[is_smaller], labels[is_smaller], len(sizes))
    halves = np.zeros(len(sizes))
    halves[cut] = belonging(scorer, background, members, background.place(smaller[cut], cut))
    # In a set whose speakers each have several sessions, far halves are usual, and say little.
    measured = separation[separation > 0]
    support = len(measured) / (len(measured) + _LEAST_HALF)
    unusual = support * (separation - (np.median(measured) if len(measured) else 0)) * (separation > 0)

    return rows, {
        "own": own,
        "mean": mean[homes],
        "deviation": deviation[homes],
        "size": np.log(sizes)[homes],
        "smaller_share": (smaller.sizes / background.clusters.sizes)[homes],
        "separation": separation[homes],
        "unusual": unusual[homes],
        "halves": halves[homes],
        "is_in_smaller": is_smaller[rows],
        "support": np.full(len(rows), support),
        "count": np.full(len(rows), np.log(len(sizes))),
    }


def turn_inputs(embeddings: WeightedEmbeddings, labels: Labels, rows: Labels, inputs: Inputs) -> Inputs:
    """The `confidence_inputs` of subsegments, with how much they overlap and how much of the talk their cluster has."""
    talk = np.bincount(labels, embeddings.seconds * embeddings.weights)
    return inputs | {
        "weight": np.full(len(rows), embeddings.weights.mean()),
        "seconds": np.log(embeddings.seconds[rows]),
        "talk_share": talk[labels[rows]] / talk.sum(),
    }


def assess(
    scorer: Scorer, embeddings: WeightedEmbeddings, background: Background, labels: Labels, *, are_subsegments: bool
) -> tuple[Vector, ClusterScores]:
    """(for each segment, the chance that more than half of its cluster is its speaker; each cluster's scores)"""
    confidences = np.ones(len(labels))  # a segment that is alone is well placed by definition
    members = background.members()
    if len(background) < len(labels):
        rows, inputs = confidence_inputs(scorer, embeddings, background, members, labels)
        inputs = turn_inputs(embeddings, labels, rows, inputs) if are_subsegments else inputs

        def judged(block: slice) -> Vector:
            own = {name: x[block] for name, x in inputs.items()}
            if are_subsegments:
                return scipy.special.expit(scorer.model.turn_confidence.log_odds(own))
            # It is never surer than the same-speaker model is that the segment, or a usual one of its cluster, belongs.
            log_odds = np.min([scorer.model.confidence.log_odds(own), own["own"], own["mean"]], axis=0)
            # Sessions may have joined below even odds, and then each part may be someone else's.
            return scipy.special.expit(log_odds) * (1 - own["smaller_share"] * scipy.special.expit(-own["halves"]))

        confidences[rows] = np.concatenate(map_blocks(judged, len(rows), _BLOCK_ROWS))
    nearest = members.neighbours[:, 0]
    same = scipy.special.expit(scorer.log_odds(background, members, members[nearest])) * (nearest >= 0)
    return confidences, ClusterScores(np.bincount(labels, confidences) / np.bincount(labels), nearest, same)
