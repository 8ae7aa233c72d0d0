"""Agglomerative clustering in rounds: near clusters merge if they are judged one speaker, and segments move."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.parallel import map_blocks
from spkclust.scoring.background import Background
from spkclust.scoring.pair_features import ADAPTED, RELATIVE_TO_SET, pair_features
from spkclust.scoring.space import wccn_of
from spkclust.scoring.statistics import ClusterStatistics, WeightedEmbeddings

Judge = Callable[[Matrix], Vector]
"""From the features of pairs to their margins. Those above 0 are to merge."""
_CANDIDATES = 2
_FOLLOWER_RATIO = 4  # a cluster this much smaller than its best match barely moves it, so many can join at once
_MANY_CLUSTERS = 2000  # among more, all the pairs that pass merge at once; among fewer, the surer half
_MOST_STRAYS = 0.01  # of the segments; more are a crowd of their own
_CROWD_SEGMENTS, _CROWD_CLUSTERS = 3000, 100  # a set with more of both is larger than any that the judge was fitted on
_AS_NEAR_AS_WITHIN = 0.75  # of the way from the set's score between clusters to that within them
_BLOCK_ROWS = 1 << 13


def _is_near_by_chance(background: Background, features: Matrix) -> Labels:
    """In a crowd, even a stranger's best match is near: the best of N scores reaches sqrt(2 ln N) deviations."""
    is_crowd = len(background) > _CROWD_CLUSTERS and background.clusters.sizes.sum() > _CROWD_SEGMENTS
    by_chance = background.spread[0] * np.sqrt(2 * np.log(len(background)))
    return is_crowd & (features[:, ADAPTED] < by_chance) & (features[:, RELATIVE_TO_SET] < _AS_NEAR_AS_WITHIN)


def distinct_pairs(neighbours: Labels, pinned: Labels) -> Labels:
    """(pairs, 2): each cluster with each of its neighbours, once, unless both are pinned."""
    count = len(pinned)
    rows, places = np.nonzero(neighbours >= 0)
    others = neighbours[rows, places]
    left, right = np.divmod(np.unique(np.minimum(rows, others) * count + np.maximum(rows, others)), count)
    return np.column_stack([left, right])[~(pinned[left] & pinned[right])]


def successors_of(ranked: Labels, sizes: Vector, pinned: Labels) -> Labels:
    """New labels, once mutual best matches have merged and small clusters have joined their large best match."""
    best = np.full(len(sizes), len(ranked))
    np.minimum.at(best, ranked.ravel(), np.arange(len(ranked)).repeat(2))
    ranked = np.where((sizes[ranked[:, 0]] < sizes[ranked[:, 1]])[:, None], ranked, ranked[:, ::-1])
    (small, large), is_best = ranked.T, best[ranked] == np.arange(len(ranked))[:, None]
    mutual = is_best.all(axis=1)
    follows = is_best[:, 0] & (sizes[large] > _FOLLOWER_RATIO * sizes[small]) & ~pinned[small]
    leaving = np.zeros(len(sizes), bool)
    leaving[small[mutual | follows]] = True
    joins = mutual | (follows & ~leaving[large])
    successors = np.arange(len(sizes))
    successors[small[joins]] = large[joins]
    return compact_labels(successors)


@dataclass(frozen=True)
class Ahc:
    """The steps, on one set of segments."""

    embeddings: WeightedEmbeddings
    judge: Judge
    pinned: Labels
    """True for a segment that stays in its cluster. Two clusters that hold such segments never merge."""
    adapt: bool = True
    exact: bool | None = None

    def background(self, labels: Labels) -> Background:
        clusters = ClusterStatistics.of(self.embeddings, labels)
        wccn = wccn_of(self.embeddings, labels, clusters) if self.adapt else None
        return Background(clusters, wccn, exact=self.exact)

    def judged_pairs(self, background: Background, labels: Labels, count: int = _CANDIDATES) -> tuple[Labels, Vector]:
        """(pairs of near clusters that may merge, their margins), the surest first."""
        members = background.members()
        pairs = distinct_pairs(members.neighbours[:, :count], np.bincount(labels, self.pinned) > 0)

        def judged(rows: slice) -> Vector:
            features = pair_features(background, members[pairs[rows, 0]], members[pairs[rows, 1]])
            margins = self.judge(features)
            return np.where(_is_near_by_chance(background, features), -np.abs(margins), margins)

        margins = np.concatenate([[], *map_blocks(judged, len(pairs), _BLOCK_ROWS)])
        order = np.argsort(-margins, kind="stable")
        return pairs[order], margins[order]

    def merge(self, labels: Labels) -> Labels:
        """Join clusters, the surest first, until no pair is judged one speaker."""
        while (count := labels.max() + 1) > 1:
            background = self.background(labels)
            pairs, margins = self.judged_pairs(background, labels)
            passing = np.count_nonzero(margins > 0)
            if not passing:
                break
            chosen = pairs[: passing if count > _MANY_CLUSTERS else (passing + 1) // 2]
            labels = successors_of(chosen, background.clusters.sizes, np.bincount(labels, self.pinned) > 0)[labels]
            del background
            if passing <= count // _MANY_CLUSTERS:
                break
        return labels

    def move(self, labels: Labels) -> Labels:
        """Move each segment that is nearer to another cluster than to the rest of its own."""
        background = self.background(labels)
        rows = np.flatnonzero((np.bincount(labels)[labels] > 1) & ~self.pinned)
        if len(background) < 2 or not len(rows):
            return labels
        adapted, own = np.empty((len(rows), self.embeddings.points.shape[1]), np.float32), np.empty(len(rows))

        def leave_one_out(block: slice) -> None:
            segments = ClusterStatistics.of_each(self.embeddings[rows[block]])
            adapted[block] = background.adapt(segments)
            own[block] = np.vecdot(
                adapted[block], background.adapt(background.clusters[labels[rows[block]]] - segments)
            )

        map_blocks(leave_one_out, len(rows), _BLOCK_ROWS)
        scores, rivals = background.nearest(adapted, labels[rows], 1)
        moves, labels = scores[:, 0] > own, labels.copy()
        labels[rows[moves]] = rivals[moves, 0]
        return compact_labels(labels)

    def _admit_strays(self, labels: Labels) -> Labels:
        """Judge the last few lone segments as arrivals: as clusters, those of one speaker are each other's rivals."""
        is_stray = (np.bincount(labels)[labels] == 1) & ~self.pinned
        if not 0 < is_stray.mean() < _MOST_STRAYS:
            return labels
        numbers, whole = np.unique(labels[~is_stray]), self.background(labels)
        background = Background(whole.clusters[numbers], whole.wccn, exact=self.exact)
        strays = background.place(whole.clusters[labels[is_stray]])
        nearest = strays.neighbours[:, 0]
        joins = self.judge(pair_features(background, strays, background.members()[nearest])) > 0
        labels = labels.copy()
        labels[is_stray] = np.where(joins, numbers[nearest], labels[is_stray])
        return compact_labels(labels)

    def run(self, labels: Labels) -> Labels:
        for _ in range(2):
            labels = self.move(self._admit_strays(self.merge(labels)))
        return labels
