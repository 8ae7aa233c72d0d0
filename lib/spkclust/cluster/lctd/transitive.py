"""The transitive distance, kept as a spanning tree from which any block of it can be rebuilt."""

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.cluster._graph import components
from spkclust.parallel import map_blocks
from spkclust.scoring.neighbours import exact_search
from spkclust.scoring.similarity import Similarity

_REMEMBERED_NEIGHBOURS = 32
_BLOCK_SCORES = 1 << 22


def _nearest_outside(queries: Matrix, targets: Matrix, rows: Labels, groups: Labels) -> tuple[Vector, Labels]:
    def search(block: slice) -> tuple[Vector, Labels]:
        scores = queries[rows[block]] @ targets.T
        np.putmask(scores, groups[rows[block], None] == groups, -np.inf)
        best = scores.argmax(axis=1)
        return scores[np.arange(len(best)), best], best

    found = map_blocks(search, len(rows), max(64, _BLOCK_SCORES // len(targets)))
    return np.concatenate([scores for scores, _ in found]), np.concatenate([best for _, best in found])


def spanning_tree(points: Matrix) -> tuple[Labels, Labels, Vector]:
    """Edges (left, right, Euclidean length) that hold a minimum spanning tree, the shortest first.

    Boruvka's rounds: every group of connected points takes its shortest edge outwards. Remembered
    neighbours settle most points, and only the rest are compared with all others. Ties can add
    an edge that closes a cycle.
    """
    count = len(points)
    distance = Similarity("euclidean")
    centred = (points - points.mean(axis=0)).astype(np.float32)
    queries = distance.queries(centred)
    targets = distance.targets(centred)
    known_scores, known = exact_search(queries, targets, _REMEMBERED_NEIGHBOURS)
    nodes = groups = np.arange(count, dtype=np.int32)
    ceilings = known_scores[:, -1].copy()  # no point that is not remembered scores higher
    left = right = nodes[:0]
    while groups.any():
        outside = groups[known] != groups[:, None]
        first = outside.argmax(axis=1)
        partners = known[nodes, first]
        scores = np.where(outside[nodes, first], known_scores[nodes, first], -np.inf)
        group_best = np.full(count, -np.inf)
        np.maximum.at(group_best, groups, scores)
        unsure = np.flatnonzero(ceilings > group_best[groups])
        if len(unsure):
            scores[unsure], partners[unsure] = _nearest_outside(queries, targets, unsure, groups)
            known_scores[unsure, -1] = ceilings[unsure] = scores[unsure]
            known[unsure, -1] = partners[unsure]
        order = np.argsort(-scores, kind="stable")
        chosen = order[np.unique(groups[order], return_index=True)[1]]
        left, right = np.append(left, chosen), np.append(right, partners[chosen])
        groups = components(count, left, right).astype(np.int32)
    lengths = np.linalg.norm(points[left] - points[right], axis=1)
    order = np.argsort(lengths, kind="stable")
    return left[order], right[order], lengths[order]


class TransitiveDistance:
    """In the leaf order of single linkage, the distance of two points is the largest gap between them."""

    def __init__(self, points: Matrix) -> None:
        count = len(points)
        # Kruskal's merges, with each group kept as a linked list of its leaves.
        parents = list(range(count))
        tails = list(range(count))
        following = [0] * count
        gaps = [0.0] * count

        def head(node: int) -> int:
            while parents[node] != node:
                parents[node] = parents[parents[node]]
                node = parents[node]
            return node

        for left, right, length in zip(*(part.tolist() for part in spanning_tree(points)), strict=True):
            first, second = head(left), head(right)
            if first != second:
                following[tails[first]] = second
                gaps[second] = length
                parents[second] = first
                tails[first] = tails[second]
        order = [head(0)]
        for _ in range(count - 1):
            order.append(following[order[-1]])
        self.order = np.array(order)
        """Place i of the leaf order holds point order[i]."""
        self.gaps = np.array(gaps, np.float32)[self.order]
        """gaps[i] lies between places i - 1 and i."""

    def rows(self, block: slice) -> Matrix:
        """Distances from a range of places to all places."""
        start = block.start
        stop = block.stop
        gaps = self.gaps
        inner = np.maximum.accumulate(np.triu(np.tile(gaps[block], (stop - start, 1)), 1), axis=1)
        distances = np.empty((stop - start, len(gaps)), np.float32)
        np.maximum(inner[0, :, None], np.maximum.accumulate(gaps[start:0:-1])[::-1], out=distances[:, :start])
        np.maximum(inner, inner.T, out=distances[:, block])
        np.maximum(inner[:, -1:], np.maximum.accumulate(gaps[stop:]), out=distances[:, stop:])
        return distances
