"""Agglomerative clustering in rounds: near clusters merge if they are judged one speaker, and segments move."""

from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.evidence import Evidence
from spkclust.parallel import map_blocks
from spkclust.scoring.background import Background, Groups
from spkclust.scoring.profile import singleness
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.space import wccn_of
from spkclust.scoring.statistics import ClusterStatistics, WeightedEmbeddings

# How far below even odds sessions may merge. It and the next two were chosen on the starter and Resemblyzer.
_ALLOWANCE = 1.1
_COUNT_POWER = 0.7
_MOST_FIRST_GROWTH = 1.5
_CANDIDATES = 2
_FOLLOWER_RATIO = 4  # a cluster this much smaller than its best match barely moves it, so many can join at once
_MANY_CLUSTERS = 2000  # among more, all the pairs that pass merge at once; among fewer, the surer half
_MOST_STRAYS = 0.01  # of the segments; more would be speakers of their own
_SESSION_SIZE = 10  # smaller clusters are rarely sessions, and their silhouette can be trusted
_SAMPLE = 5000  # segments
_MOST_FOR_ALL_RIVALS = 50_000
_BLOCK_ROWS = 1 << 13


def distinct_pairs(neighbours: Labels) -> Labels:
    """(pairs, 2): each cluster with each of its neighbours, once."""
    count = len(neighbours)
    rows, columns = np.nonzero(neighbours >= 0)
    others = neighbours[rows, columns]
    return np.column_stack(np.divmod(np.unique(np.minimum(rows, others) * count + np.maximum(rows, others)), count))


def successors_of(ranked: Labels, sizes: Vector, is_fixed: Labels) -> Labels:
    """New labels, once mutual best matches have merged and small clusters have joined their large best match."""
    best = np.full(len(sizes), len(ranked))
    np.minimum.at(best, ranked.ravel(), np.arange(len(ranked)).repeat(2))
    ranked = np.where((sizes[ranked[:, 0]] < sizes[ranked[:, 1]])[:, None], ranked, ranked[:, ::-1])
    small, large = ranked.T
    is_best = best[ranked] == np.arange(len(ranked))[:, None]
    mutual = is_best.all(axis=1)
    follows = is_best[:, 0] & (sizes[large] > _FOLLOWER_RATIO * sizes[small]) & ~is_fixed[small]
    leaving = np.zeros(len(sizes), bool)
    leaving[small[mutual | follows]] = True
    joins = mutual | (follows & ~leaving[large])
    successors = np.arange(len(sizes))
    successors[small[joins]] = large[joins]
    return compact_labels(successors)


def _fullness(tried: list[Labels]) -> Vector:
    """Grows with the clusters' sizes, and falls again as a few swallow the set, as they do on a shared channel.

    It counts for less among many clusters, where one that is near is seldom the same speaker.
    """
    sizes = [np.bincount(x)[x] for x in tried]
    growth = np.array([np.log1p(x / _SESSION_SIZE).mean() for x in sizes])
    growth -= max(0, growth[0] - _MOST_FIRST_GROWTH)  # or large sessions would lose more by joining than they gain
    effective_counts = np.array([len(x) / x.mean() for x in sizes])
    return growth * np.log1p(effective_counts) / (2 + len(np.bincount(tried[0]))) ** _COUNT_POWER


@dataclass(frozen=True)
class Ahc:
    """The steps, on one set of segments."""

    embeddings: WeightedEmbeddings
    scorer: Scorer
    constraints: Constraints
    adapt: bool = True
    exact: bool | None = None
    evidence: tuple[Evidence, ...] = ()
    allowance: float = 0.0
    """How far below even odds two large clusters merge."""

    def background(self, labels: Labels) -> Background:
        clusters = ClusterStatistics.of(self.embeddings, labels)
        wccn = wccn_of(self.embeddings, labels, clusters) if self.adapt else None
        return Background(clusters, wccn, exact=self.exact)

    def margins(self, background: Background, members: Groups, labels: Labels, pairs: Labels) -> Vector:
        """Above 0 for the pairs of clusters that are to merge."""

        def judged(rows: slice) -> Vector:
            inputs = self.scorer.inputs(background, members[pairs[rows, 0]], members[pairs[rows, 1]])
            margins = self.scorer.log_odds_of(inputs)
            for evidence in self.evidence:
                margins = evidence.weigh(labels, pairs[rows], inputs, margins)
            return margins + self.allowance * (1 - singleness(inputs))

        return np.concatenate([[], *map_blocks(judged, len(pairs), _BLOCK_ROWS)])

    def judged_pairs(self, background: Background, labels: Labels, count: int = _CANDIDATES) -> tuple[Labels, Vector]:
        """(pairs of near clusters that may merge, their margins), the surest first."""
        members = background.members()
        pairs = distinct_pairs(
            np.column_stack([members.neighbours[:, :count], *(x.partners(labels) for x in self.evidence)])
        )
        if len(self.constraints.cannot_link):  # a track's nearest are often of its own recording, and so ruled out
            further = distinct_pairs(members.neighbours)
            is_fixed = np.bincount(labels, self.constraints.is_fixed) > 0
            pairs = np.unique(np.concatenate([pairs, further[is_fixed[further].all(axis=1)]]), axis=0)
        margins = self.margins(background, members, labels, pairs)
        order = np.argsort(-margins, kind="stable")
        order = order[self.constraints.allowed(labels, pairs[order])]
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
            is_fixed = np.bincount(labels, self.constraints.is_fixed) > 0
            labels = successors_of(chosen, background.clusters.sizes, is_fixed)[labels]
            del background
            if passing <= (count // _MANY_CLUSTERS) ** 2:  # not worth a round of their own; later steps merge on
                break
        return labels

    def _own_scores(self, background: Background, labels: Labels, rows: Labels) -> Vector:
        """Of segments that are not alone, with the rest of their cluster."""

        def leave_one_out(block: slice) -> Vector:
            segments = ClusterStatistics.of_each(self.embeddings[rows[block]])
            rests = background.clusters[labels[rows[block]]] - segments
            return np.vecdot(background.adapt(segments), background.adapt(rests))

        return np.concatenate([[], *map_blocks(leave_one_out, len(rows), _BLOCK_ROWS)])

    def _rivals(self, background: Background, labels: Labels, rows: Labels) -> tuple[Vector, Labels]:
        """(the segments' scores with the nearest cluster that is not their own, those clusters)"""
        adapted = background.adapt(ClusterStatistics.of_each(self.embeddings[rows]))
        scores, rivals = background.nearest(adapted, labels[rows], 1)
        return scores[:, 0], rivals[:, 0]

    def _silhouette(self, space: Background, labels: Labels) -> float:
        """The mean, by the cosine with the clusters' means in that space. A lone segment has 0."""
        background = space.regrouped(ClusterStatistics.of(self.embeddings, labels))
        sample = np.arange(0, len(labels), 1 + len(labels) // _SAMPLE)
        rows = sample[np.bincount(labels)[labels[sample]] > 1]
        own, rival = self._own_scores(background, labels, rows), self._rivals(background, labels, rows)[0]
        return float(np.sum((own - rival) / (1 + 1e-6 - np.minimum(own, rival)))) / len(sample)

    def coarser(self, labels: Labels) -> list[Labels]:
        """These labels, and the others that a growing allowance leads to.

        One cluster has no silhouette to be compared by. It is the only answer if half the allowance reaches it, and
        else none.
        """
        most = max(0.0, _ALLOWANCE - max(0.0, self.scorer.strictness))  # or it undoes --scale
        tried = [labels]
        for allowance in (0, most / 2, most, 2 * most):
            tried.append(replace(self, allowance=allowance).merge(tried[-1]))
            if allowance <= most / 2 and not tried[-1].any():
                return tried[-1:]
        # The last step is for a talkative speaker in many parts. If it leaves under half, it has joined men with men.
        before, after = (np.count_nonzero(np.bincount(x) > 1) for x in tried[-2:])
        if 2 * after < before:
            tried.pop()
        return list({x.max(): x for x in tried if x.any()}.values())

    def clarity(self, tried: list[Labels]) -> Matrix:
        """(len(tried), 2): the silhouette of each, and its `_fullness`. Zeros if there is no choice to make."""
        if len(tried) == 1:
            return np.zeros((1, 2))
        # In one space for all, since WCCN by their own clusters would flatter those that join two people.
        space = self.background(tried[0])
        return np.column_stack([[self._silhouette(space, x) for x in tried], _fullness(tried)])

    def join_sessions(self, labels: Labels) -> Labels:
        """Merge on at a growing allowance, and keep the clearest clusters.

        A speaker's sessions, moods or words are each other's rivals, so no two look like one speaker until most have
        joined. The set as a whole shows whether they were. One session is always tighter than its speaker, so size
        counts beside the silhouette.
        """
        tried = self.coarser(labels)
        return tried[(self.clarity(tried) @ (1, self.scorer.model.size_reward)).argmax()]

    def moves(self, labels: Labels) -> tuple[Labels, Labels]:
        """(the segments that are nearer to another cluster than to the rest of their own, those clusters)"""
        rows = np.flatnonzero((np.bincount(labels)[labels] > 1) & ~self.constraints.is_fixed)
        if not labels.any() or not len(rows):
            return rows[:0], rows[:0]
        background = self.background(labels)
        own = self._own_scores(background, labels, rows)
        if len(rows) > _MOST_FOR_ALL_RIVALS and not self.exact:
            # The search takes most of the time, and is spared those that fit better than nearly any rival does.
            reach = np.quantile(self._rivals(background, labels, rows[:: len(rows) // _SAMPLE])[0], 0.99)
            rows, own = rows[own < reach], own[own < reach]
        scores, rivals = self._rivals(background, labels, rows)
        rows, rivals = rows[scores > own], rivals[scores > own]
        for evidence in self.evidence if len(rows) else ():
            is_free = evidence.lets_move(labels, rows, rivals)
            rows, rivals = rows[is_free], rivals[is_free]
        return rows, rivals

    def move(self, labels: Labels) -> Labels:
        rows, rivals = self.moves(labels)
        labels = labels.copy()
        labels[rows] = rivals
        return compact_labels(labels)

    def _admit_strays(self, labels: Labels) -> Labels:
        """Judge the last few lone segments as arrivals: as clusters, those of one speaker are each other's rivals."""
        is_stray = (np.bincount(labels)[labels] == 1) & ~self.constraints.is_fixed
        if not 0 < is_stray.mean() < _MOST_STRAYS:
            return labels
        numbers = np.unique(labels[~is_stray])
        whole = self.background(labels)
        background = Background(whole.clusters[numbers], whole.wccn, exact=self.exact)
        strays = background.place(whole.clusters[labels[is_stray]])
        nearest = strays.neighbours[:, 0]
        joins = self.scorer.log_odds(background, strays, background.members()[nearest]) > 0
        labels = labels.copy()
        labels[is_stray] = np.where(joins, numbers[nearest], labels[is_stray])
        return compact_labels(labels)

    def _tidied(self, labels: Labels) -> Labels:
        return self.move(self._admit_strays(labels))

    def settle(self, labels: Labels, share: float = -1) -> Labels:
        """Merge, let segments move, and merge again, at this share of the allowance."""
        ahc = replace(self, allowance=share * _ALLOWANCE)
        return ahc.merge(self._tidied(ahc.merge(labels)))

    def run(self, labels: Labels, *, unchecked_share: float | None = None) -> Labels:
        """Large clusters at first need more than even odds, so that their closer calls go by the silhouette too.

        Args:
            unchecked_share: of the allowance, to give throughout in place of that.
        """
        if unchecked_share is not None:
            return self._tidied(self.settle(labels, unchecked_share))
        return self._tidied(self.join_sessions(self.settle(labels)))
