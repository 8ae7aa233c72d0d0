"""The clusters of a set, as the background against which any two groups of its segments are judged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector, unit_rows
from spkclust.parallel import map_blocks
from spkclust.scoring.neighbours import best_products, search_within_cells
from spkclust.scoring.statistics import ClusterStatistics

_NEIGHBOURS = 7
_CENTRING = 0.8
_CLUSTERS_FOR_HALF_CENTRING = 4  # the mean of a few clusters may be one speaker, and must stay
_MOST_FOR_AN_INDEX = 50_000  # clusters
_SPREAD_SAMPLE = 300
_BLOCK_ROWS = 1 << 12


@dataclass(frozen=True)
class Groups:
    """Groups of segments, each with its place among the background's clusters."""

    statistics: ClusterStatistics
    adapted: Matrix
    """The means after centring and WCCN, of unit length."""
    homes: Labels
    """The cluster that each group is, or is a part of; -1 for none."""
    neighbours: Labels
    """(groups, k) the nearest clusters other than that one, the nearest first; -1 where there are no more."""
    neighbour_scores: Matrix
    """The cosines of the adapted means."""

    def __getitem__(self, rows: Array | slice) -> "Groups":
        return Groups(*(column[rows] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.homes)

    def nearest_pairs(self, count: int) -> tuple[Labels, Labels]:
        """(groups, clusters): each group with each of its `count` nearest."""
        rows, ranks = np.nonzero(self.neighbours[:, :count] >= 0)
        return rows, self.neighbours[rows, ranks]


@dataclass(frozen=True)
class Between:
    """The scores between a set's clusters; 0 where there are too few to show it."""

    mean: float = 0.0
    nearest: float = 0.0
    """Of all pairs, and of each cluster with its nearest, corrected for durations."""
    spread: float = 0.0
    skewness: float = 0.0
    """Of the adapted scores."""


class Background:
    """Clusters, with the centring and WCCN that take out what they all share.

    Args:
        exact: whether the search for neighbours is; None leaves it to their number.
        centre: by default a share of the clusters' own mean.
    """

    def __init__(
        self,
        clusters: ClusterStatistics,
        wccn: Matrix | None = None,
        *,
        exact: bool | None = None,
        centre: Vector | None = None,
    ) -> None:
        self.wccn = wccn
        self._exact = exact
        self._count_votes(clusters)
        others = max(0, len(clusters) - 2)
        share = _CENTRING * others / (others + _CLUSTERS_FOR_HALF_CENTRING)
        self._centre = self.voted_sum * np.float32(share / self.votes.sum()) if centre is None else centre
        self.adapted = self.adapt(clusters)

    def _count_votes(self, clusters: ClusterStatistics) -> None:
        self.clusters = clusters
        self.votes = np.sqrt(clusters.sizes)
        """What each counts for in the set's mean, so that one talkative speaker is not taken for the channel."""
        self.voted_sum = (self.votes / clusters.weight).astype(np.float32) @ clusters.sums

    def __len__(self) -> int:
        return len(self.clusters)

    def regrouped(self, clusters: ClusterStatistics) -> "Background":
        """Other clusters of the same segments, under this centring and WCCN."""
        return Background(clusters, self.wccn, exact=self._exact, centre=self._centre)

    def settled(self) -> "Background":
        """Itself, with the set's scores taken now, before `follow` changes its clusters."""
        _ = self.cohesion, self.between, self.repeats
        return self

    def follow(self, clusters: ClusterStatistics, row: int) -> None:
        """One cluster has grown, or is new. The centre and the set's scores stay as they were."""
        if row == len(self.adapted):
            self.adapted = np.pad(self.adapted, ((0, 1), (0, 0)))
        self.adapted[row] = self.adapt(clusters[row : row + 1])[0]
        self._count_votes(clusters)

    def adapt(self, groups: ClusterStatistics) -> Matrix:
        adapted = np.empty(groups.sums.shape, np.float32)

        def fill(rows: slice) -> None:
            centred = groups[rows].means - self._centre
            adapted[rows] = unit_rows(centred if self.wccn is None else centred @ self.wccn)

        map_blocks(fill, len(groups), _BLOCK_ROWS)
        return adapted

    def centred_lengths(self, groups: ClusterStatistics) -> Vector:
        """The squared lengths of their means after centring."""
        return groups.squared_lengths - 2 * (groups.sums @ self._centre) / groups.weight + self._centre @ self._centre

    def nearest(self, adapted: Matrix, homes: Labels, count: int) -> tuple[Matrix, Labels]:
        """(scores, clusters) of the `count` nearest to each row but its home. Missing ones are -1 with score -inf."""
        scores = np.full((len(homes), count + 1), -np.inf, np.float32)
        nearest = np.full((len(homes), count + 1), -1)
        found = min(count + 1, len(self))
        if adapted is self.adapted and len(self) > _MOST_FOR_AN_INDEX and not self._exact:
            scores[:], nearest[:] = search_within_cells(adapted, found, seed=len(self))  # other cells in each round
        else:
            scores[:, :found], nearest[:, :found] = best_products(adapted, self.adapted, found, exact=self._exact)
        order = np.argsort(nearest == homes[:, None], axis=1, kind="stable")[:, :count]
        return np.take_along_axis(scores, order, 1), np.take_along_axis(nearest, order, 1)

    def _placed(self, groups: ClusterStatistics, adapted: Matrix, homes: Labels) -> Groups:
        scores, neighbours = self.nearest(adapted, homes, _NEIGHBOURS)
        return Groups(groups, adapted, homes, neighbours, scores)

    def members(self, rows: Labels | None = None) -> Groups:
        """Some of the background's own clusters; by default all."""
        if rows is None:
            return self._placed(self.clusters, self.adapted, np.arange(len(self)))
        return self._placed(self.clusters[rows], self.adapted[rows], rows)

    def place(self, groups: ClusterStatistics, homes: Labels | None = None) -> Groups:
        """Groups that are parts of the clusters `homes`, or by default new."""
        return self._placed(groups, self.adapt(groups), np.full(len(groups), -1) if homes is None else homes)

    @cached_property
    def cohesion(self) -> tuple[float, float]:
        """(the sum of the scores within clusters, corrected for durations; how many clusters' worth that is)"""
        weights = self.clusters.pair_share * self.votes
        return float(weights @ (self.clusters.target_scores / self.clusters.reliability**2)), float(weights.sum())

    @cached_property
    def repeats(self) -> float:
        """The share of the segments that are not alone."""
        sizes = self.clusters.sizes
        return float(sizes @ (sizes > 1.01) / sizes.sum())

    @cached_property
    def between(self) -> Between:
        rows = slice(None, None, 1 + len(self) // _SPREAD_SAMPLE)
        clusters = self.clusters[rows]
        if len(clusters) < 3:
            return Between()
        is_across = ~np.eye(len(clusters), dtype=bool)
        corrected = clusters.means / clusters.reliability[:, None].astype(np.float32)
        raw = (corrected @ corrected.T)[is_across].reshape(len(clusters), -1)
        mean, nearest = float(raw.mean()), float(raw.max(axis=1).mean())
        if len(clusters) == 3:
            return Between(mean, nearest)
        scores = (self.adapted[rows] @ self.adapted[rows].T)[is_across]
        scores -= scores.mean()
        squares = scores * scores
        deviation = float(np.sqrt(squares.mean())) + 1e-6
        return Between(mean, nearest, deviation, float(squares @ scores / len(scores) / deviation**3))
