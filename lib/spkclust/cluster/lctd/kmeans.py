"""Cosine k-means with seeded restarts."""

import numpy as np

from spkclust.arrays import Labels, Matrix, check_vectors, sum_by_label, unit_rows
from spkclust.errors import InputError
from spkclust.parallel import map_blocks
from spkclust.scoring.neighbours import exact_search

_MAX_ITERS = 100
_RESTART_BUDGET = 2e10  # multiplications in one assignment, over all restarts


def check_count(num_clusters: int, num_vectors: int) -> None:
    if not 1 <= num_clusters <= num_vectors:
        raise InputError(f"cannot make {num_clusters} clusters from {num_vectors} vectors")


def _cosine_distances(centres: Matrix, points: Matrix) -> Matrix:
    return np.hstack(map_blocks(lambda block: np.maximum(1 - centres @ points[block].T, 0), len(points), 4096))


def _seed_centres(points: Matrix, count: int, rng: np.random.Generator) -> Matrix:
    """Greedy k-means++. Centres are drawn in small batches, so that thousands need few passes."""
    centres = [points[rng.integers(len(points))]]
    distances = np.maximum(1 - points @ centres[0], 0)
    batch = 1 + count // 128
    trials = 2 + int(np.log(count))
    while len(centres) < count:
        weights = distances.astype(np.float64) ** 2 + 1e-30
        drawn = points[rng.choice(len(points), batch * trials, p=weights / weights.sum())]
        options = _cosine_distances(drawn, points).reshape(batch, trials, -1)
        for group, candidates in zip(options[: count - len(centres)], np.split(drawn, batch), strict=False):
            best = np.minimum(group, distances, out=group).sum(axis=1).argmin()
            distances = group[best]
            centres.append(candidates[best].copy())
    return np.stack(centres)


def _lloyd(points: Matrix, centres: Matrix) -> tuple[float, Labels]:
    labels = np.full(len(points), -1)
    for _ in range(_MAX_ITERS):
        scores, nearest = (column[:, 0] for column in exact_search(points, centres, 1))
        empty = np.flatnonzero(np.bincount(nearest, minlength=len(centres)) == 0)
        worst = np.argsort(scores, kind="stable")[: len(empty)]
        movable = scores[worst] < 1 - 1e-5  # duplicates of a centre stay with it
        nearest[worst[movable]] = empty[movable]
        moved = np.count_nonzero(nearest != labels)
        labels = nearest
        if moved <= len(points) // 5000:
            break
        centres = unit_rows(sum_by_label(points, labels, len(centres)))
    return float(scores.sum(dtype=np.float64)), labels


def cosine_kmeans(vectors: Matrix, num_clusters: int, *, num_restarts: int = 0, seed: int = 0) -> Labels:
    """The best of several runs, by the summed cosine to the centres.

    Args:
        vectors: (points, dim).
        num_restarts: 0 for 10, and fewer on large inputs.
    Returns:
        (points,) labels below `num_clusters`. With fewer distinct points than that, some are unused.
    """
    check_vectors(vectors)
    check_count(num_clusters, len(vectors))
    points = unit_rows(vectors.astype(np.float32, copy=False))
    rng = np.random.default_rng(seed)
    restarts = num_restarts or int(np.clip(_RESTART_BUDGET // (points.size * num_clusters), 1, 10))
    runs = (_lloyd(points, _seed_centres(points, num_clusters, rng)) for _ in range(restarts))
    return max(runs, key=lambda run: run[0])[1]
