"""What is known beforehand of who is who: must-link and cannot-link constraints."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import scipy

from spkclust.arrays import Array, Labels, compact_labels
from spkclust.cluster._graph import components


def _no_pairs() -> Labels:
    return np.zeros((0, 2), int)


def linked_groups(count: int, pairs: Labels) -> Labels:
    """For each of `count` things, a number that those share which a chain of these pairs links."""
    return components(count, *pairs.T)


@dataclass(frozen=True)
class Constraints:
    """Groups of segments that stay in one cluster, and what is known of pairs of those groups."""

    groups: Labels
    """(segments,) numbers from 0, or -1 for a free segment."""
    must_link: Labels = field(default_factory=_no_pairs)
    """(pairs, 2) groups that are one speaker. They may stay in two clusters, as for one person on two radios."""
    cannot_link: Labels = field(default_factory=_no_pairs)
    distinct: Labels | None = None
    """Groups of which any two are different speakers; by default all."""

    @classmethod
    def none(cls, count: int) -> "Constraints":
        return cls(np.full(count, -1))

    @property
    def is_fixed(self) -> Array:
        """True for the segments that may not move by themselves."""
        return self.groups >= 0

    def _clusters_of_groups(self, labels: Labels) -> Labels:
        clusters = np.zeros(self.groups.max() + 1, int)
        clusters[self.groups[self.is_fixed]] = labels[self.is_fixed]
        return clusters

    def speakers_of(self, labels: Labels) -> Labels:
        """For each cluster, a number that those share which are linked."""
        return linked_groups(labels.max() + 1, self._clusters_of_groups(labels)[self.must_link])

    def allowed(self, labels: Labels, pairs: Labels) -> Array:
        """Which of these pairs of clusters may merge at once, the earlier ones first."""
        is_constrained = np.logical_and(*(np.bincount(labels, self.is_fixed) > 0)[pairs.T])
        if self.distinct is None or not is_constrained.any():
            return ~is_constrained
        speakers = self.speakers_of(labels)
        of_groups = speakers[self._clusters_of_groups(labels)]
        apart: defaultdict[int, set[int]] = defaultdict(set)
        for first, second in of_groups[self.cannot_link].tolist():
            apart[first].add(second)
            apart[second].add(first)
        distinct = set(of_groups[self.distinct].tolist())
        allowed = ~is_constrained
        joined = scipy.cluster.hierarchy.DisjointSet(speakers[pairs[is_constrained]].ravel().tolist())
        # Each is judged as if those before it had merged: two merges can break a constraint that neither breaks alone.
        for row in np.flatnonzero(is_constrained):
            first, second = speakers[pairs[row]].tolist()
            ours, theirs = joined.subset(first), joined.subset(second)
            are_apart = any(apart[x] & theirs for x in ours) or (ours & distinct and theirs & distinct)
            if first in theirs or not are_apart:
                allowed[row] = True
                joined.merge(first, second)
        return allowed

    def start(self) -> Labels:
        """Every free segment in a cluster of its own, and one for each group."""
        return compact_labels(np.where(self.is_fixed, -1 - self.groups, np.arange(len(self.groups))))
