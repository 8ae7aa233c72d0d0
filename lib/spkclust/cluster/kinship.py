"""Clusters that may hold one person, and so should stay in one part of a data set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.cluster.ahc import distinct_pairs
from spkclust.cluster.audit import clip_log_odds
from spkclust.cluster.constraints import Constraints, linked_groups
from spkclust.cluster.prepared import PreparedSet
from spkclust.scoring.same_speaker import Scorer

_NEIGHBOURS = 5
NEAR = 0.2
"""Two clusters that are one speaker with this probability stay together. Much lower, and most chain into one group."""
_NEAREST = 0.02  # is enough for a cluster's likeliest neighbour: one link each makes no long chains


@dataclass(frozen=True)
class Kinship:
    labels: Labels
    pairs: Labels
    same: Vector
    """For those pairs of near clusters, the probability that each is one speaker."""
    strays: Labels
    """Pairs of a segment's cluster and the one that it is next likeliest to belong to."""
    misplaced: Vector

    @classmethod
    def of(cls, vectors: Matrix, labels: Labels, scorer: Scorer, **known: Any) -> "Kinship":
        prepared = PreparedSet.of(vectors, scorer, constraints=Constraints(labels), **known)
        background = prepared.ahc.background(prepared.given)
        members = background.members()
        pairs = distinct_pairs(members.neighbours[:, :_NEIGHBOURS])
        same = scipy.special.expit(prepared.ahc.margins(background, members, prepared.given, pairs))
        wrong, rivals = clip_log_odds(prepared.ahc, scorer, prepared.given)
        strays = np.column_stack([prepared.given, rivals])[rivals >= 0]
        return cls(labels, pairs, same, strays, scipy.special.expit(wrong[rivals >= 0]))

    @property
    def groups(self) -> Labels:
        """For each segment, a group that holds its cluster and that one's near neighbours."""
        highest = np.full(self.labels.max() + 1, _NEAREST)
        np.maximum.at(highest, self.pairs, self.same[:, None])
        is_linked = self.same >= np.minimum(NEAR, highest[self.pairs].min(axis=1))
        return linked_groups(len(highest), self.pairs[is_linked])[self.labels]

    def leaks(self, parts: Labels, count: int) -> Vector:
        """From each cluster's part: the expected share of each part's segments whose speaker is in another too."""
        pairs = np.concatenate([self.pairs, self.pairs[:, ::-1], self.strays])
        chances = np.concatenate([self.same, self.same, self.misplaced]) * np.not_equal(*parts[pairs.T])
        leaking = -np.expm1(np.bincount(pairs[:, 1], np.log1p(-chances.clip(0, 0.999)), len(parts)))
        sizes = np.bincount(self.labels)
        return np.bincount(parts, leaking * sizes, count) / np.maximum(np.bincount(parts, sizes, count), 1)
