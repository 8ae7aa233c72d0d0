"""The two steps of the default clustering: clusters merge, and segments move."""

from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.cluster import _tuned as tuned
from spkclust.cluster.neighbours import best_products, close_pairs
from spkclust.cluster.voices import Evidence, Voices, pair_bias, queries_of
from spkclust.parallel import map_blocks

_MERGE_CANDIDATES = 6
_BLOCK_VALUES = 1 << 19
_FOLLOWER_RATIO = 8  # a cluster this much smaller than its best match barely moves it, so many can join at once
_SEARCH_AFRESH_BELOW = 4000  # clusters; above it, one search serves several steps
_ALL_RIVALS_BELOW = 5e7  # segments x clusters; above it, only segments that fit badly look for another cluster
_DOUBTFUL_SHARE = 0.03


@dataclass(frozen=True)
class Fits:
    """How each segment scores against its cluster as the other segments make it, and against the best other one."""

    own: Vector
    """-inf for a segment that is alone."""
    rival: Vector
    rivals: Labels


def pair_gains(voices: Voices, directions: Matrix, pairs: Labels) -> Vector:
    """The scores of (pairs, 2) clusters, with their bias."""

    def score(block: slice) -> Vector:
        left, right = pairs[block].T
        return np.einsum("nd,nd->n", directions[left], directions[right]) + pair_bias(
            voices.mass[left], voices.mass[right]
        )

    return np.concatenate([[], *map_blocks(score, len(pairs), _BLOCK_VALUES // directions.shape[1])])


def distinct_pairs(pairs: Labels, pinned: Labels) -> Labels:
    """Each pair of two clusters once, unless both are pinned."""
    codes = np.unique(np.minimum(*pairs.T).astype(np.int64) * len(pinned) + np.maximum(*pairs.T))
    left, right = np.divmod(codes, len(pinned))
    return np.column_stack([left, right])[(left != right) & ~(pinned[left] & pinned[right])]


def successors_of(ranked: Labels, mass: Vector, pinned: Labels) -> Labels:
    """New labels, once mutual best matches have merged and small clusters have joined their large best match."""
    best = np.full(len(mass), len(ranked))
    np.minimum.at(best, ranked.ravel(), np.arange(len(ranked)).repeat(2))
    ranked = np.where((mass[ranked[:, 0]] < mass[ranked[:, 1]])[:, None], ranked, ranked[:, ::-1])
    (small, large), is_best = ranked.T, best[ranked] == np.arange(len(ranked))[:, None]
    mutual = is_best.all(axis=1)
    follows = is_best[:, 0] & (mass[large] > _FOLLOWER_RATIO * mass[small]) & ~pinned[small]
    leaving = np.zeros(len(mass), bool)
    leaving[small[mutual | follows]] = True
    joins = mutual | (follows & ~leaving[large])
    successors = np.arange(len(mass))
    successors[small[joins]] = large[joins]
    return compact_labels(successors)


@dataclass(frozen=True)
class Linkage:
    """The steps, on one set of segments."""

    evidence: Evidence
    likeness: float
    threshold: float
    pinned: Labels
    """True for a segment that stays in its cluster. Two clusters that hold such segments never merge."""
    exact: bool | None = None

    def run(self, labels: Labels) -> Labels:
        for _ in range(2):
            labels = self.move(self.move(self.merge(labels)))
        return labels

    def merge(self, labels: Labels) -> Labels:
        """Join clusters, the best matches first, while they score above the threshold."""
        voices, pinned = Voices.of(self.evidence, labels), np.bincount(labels, self.pinned) > 0
        directions, thorough, rng = voices.directions(self.likeness), False, np.random.default_rng(0)
        unsearched = np.ones(len(voices), bool)
        while (before := len(voices)) > 1:
            if thorough and before >= _SEARCH_AFRESH_BELOW:
                pairs = close_pairs(directions, _MERGE_CANDIDATES, exact=self.exact, among=np.flatnonzero(unsearched))
                unsearched[:] = False
            else:
                pairs = close_pairs(directions, _MERGE_CANDIDATES, exact=self.exact, rng=None if thorough else rng)
            for _ in range(1 if before < _SEARCH_AFRESH_BELOW else 4):
                pairs = distinct_pairs(pairs, pinned)
                gains = pair_gains(voices, directions, pairs) - self.threshold
                pairs = pairs[np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]]
                if not len(pairs):
                    break
                new = successors_of(pairs, voices.mass, pinned)
                unsearched[pairs] = True  # nothing is left to find between two clusters that had no match
                unsearched = np.bincount(new, unsearched) > 0
                voices, pinned, labels, pairs = (
                    voices.merged(new),
                    np.bincount(new, pinned) > 0,
                    new[labels],
                    new[pairs],
                )
                directions = voices.directions(self.likeness)
            if before - len(voices) <= before // 5000 and (thorough or before < _SEARCH_AFRESH_BELOW):
                break
            thorough |= len(voices) > 0.93 * before
        return labels

    def _own_scores(self, labels: Labels, voices: Voices) -> Vector:
        def leave_one_out(rows: slice) -> Vector:
            rest = voices[labels[rows]].without(self.evidence[rows]).directions(self.likeness)
            return np.einsum("nd,nd->n", queries_of(self.evidence[rows], self.likeness), rest)

        own = np.concatenate(map_blocks(leave_one_out, len(labels), _BLOCK_VALUES // self.evidence.points.shape[1]))
        return np.where(np.bincount(labels)[labels] > 1, own, -np.inf)

    def rivals(self, labels: Labels, count: int, own: Vector | None = None) -> tuple[Labels, Matrix, Labels]:
        """(rows, scores, clusters): the best other clusters of each segment; in a large set, of those that fit
        worst.
        """
        voices, rows = Voices.of(self.evidence, labels), np.arange(len(labels))
        if len(labels) * len(voices) > _ALL_RIVALS_BELOW:
            own = self._own_scores(labels, voices) if own is None else own
            most = max(_ALL_RIVALS_BELOW / len(voices), np.count_nonzero(np.isinf(own)) + _DOUBTFUL_SHARE * len(labels))
            rows = np.sort(np.argsort(own, kind="stable")[: int(most)])
        directions, queries = voices.directions(self.likeness), queries_of(self.evidence[rows], self.likeness)
        scores, nearest = best_products(queries, directions, count + 1, exact=self.exact)
        scores[(nearest == labels[rows, None]) | (nearest < 0)] = -np.inf
        order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
        return rows, np.take_along_axis(scores, order, 1), np.take_along_axis(nearest, order, 1)

    def fits(self, labels: Labels) -> Fits:
        own = self._own_scores(labels, Voices.of(self.evidence, labels))
        rival, rivals = np.full(len(labels), -np.inf), labels.copy()
        rows, scores, nearest = self.rivals(labels, 1, own)
        rival[rows], rivals[rows] = scores[:, 0], nearest[:, 0]
        return Fits(own, rival, rivals)

    def move(self, labels: Labels) -> Labels:
        """Move each segment that fits another cluster better, and well enough."""
        fits, sizes = self.fits(labels), np.bincount(labels)
        slack = tuned.MOVE_SLACK / self.evidence.reliability * np.sqrt(1 - 1 / sizes[fits.rivals])
        moves = (fits.rival > np.maximum(fits.own, self.threshold - slack)) & ~self.pinned
        moves &= (sizes[labels] > 1) | (sizes[fits.rivals] > 1)  # two lone segments would only swap
        return compact_labels(np.where(moves, fits.rivals, labels))
