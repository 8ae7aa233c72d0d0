"""Groups of segments that may hold one person, and so must stay in one part of a data set."""

from typing import Any

import numpy as np
import scipy

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.cluster.ahc import distinct_pairs
from spkclust.cluster.constraints import Constraints, linked_groups
from spkclust.cluster.prepared import PreparedSet
from spkclust.scoring.same_speaker import Scorer

_NEIGHBOURS = 5
NEAR = 0.2
"""Two clusters that are one speaker with this probability stay together. Much lower, and most chain into one group."""
_NEAREST = 0.02  # is enough for a cluster's likeliest neighbour: one link each makes no long chains


def near_clusters(vectors: Matrix, labels: Labels, scorer: Scorer, **known: Any) -> tuple[Labels, Vector]:
    """(pairs of near clusters, the probability that each is one speaker)"""
    prepared = PreparedSet.of(vectors, scorer, constraints=Constraints(labels), **known)
    background = prepared.ahc.background(prepared.given)
    members = background.members()
    pairs = distinct_pairs(members.neighbours[:, :_NEIGHBOURS])
    return pairs, scipy.special.expit(prepared.ahc.margins(background, members, prepared.given, pairs))


def kin_groups(vectors: Matrix, labels: Labels, scorer: Scorer, **known: Any) -> Labels:
    """For each segment, a group that holds its cluster and that one's near neighbours."""
    pairs, probabilities = near_clusters(vectors, labels, scorer, **known)
    highest = np.full(labels.max() + 1, _NEAREST)
    np.maximum.at(highest, pairs, probabilities[:, None])
    is_linked = probabilities >= np.minimum(NEAR, highest[pairs].min(axis=1))
    return linked_groups(len(highest), pairs[is_linked])[labels]


def assign_parts(groups: Labels, seconds: Vector, shares: Vector, seed: int) -> Labels:
    """For each group, the number of its part. The last part has no share, and takes all that the others do not.

    In a random order, a group goes to the part that lacks most, if it brings that nearer to its share of the seconds.
    """
    sizes = np.bincount(groups, seconds)
    lacking = shares * sizes.sum()
    parts = np.full(len(sizes), len(shares))
    for group in np.random.default_rng(seed).permutation(len(sizes)):
        if sizes[group] < 1.2 * lacking.max():
            parts[group] = lacking.argmax()
            lacking[parts[group]] -= sizes[group]
    for part in np.flatnonzero((shares > 0) & ~np.isin(np.arange(len(shares)), parts)):
        if len(free := np.flatnonzero(parts == len(shares))) > 1:  # better too large than empty
            parts[free[sizes[free].argmin()]] = part
    return parts
