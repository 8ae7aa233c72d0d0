"""The best-scoring stored vectors for each query: exact in blocks, or from an approximate index."""

from typing import Any

import numpy as np

from spkclust.arrays import Array, Matrix, unit_rows
from spkclust.parallel import map_blocks, num_threads, parallel_map

EXACT_LIMIT = 20_000
"""Up to this many stored vectors, the default search is exact."""

_GROUP = 16
_BLOCK_SCORES = 1 << 22
_PROBED_VECTORS = 4000  # finds 96% of the four best neighbours among 100,000 simulated vectors
_EXACT_PRODUCTS = 3e9  # take about as long as building and searching an index
_CELL_ROWS = 1500  # the products within a cell then cost about as much as the rest of a merging step


def is_exact(count: int, exact: bool | None) -> bool:
    """Whether to search `count` stored vectors exactly; None leaves it to their number."""
    return count <= EXACT_LIMIT if exact is None else exact


def _best_columns(scores: Matrix, k: int) -> Array:
    rows, columns = scores.shape
    if k == 1:
        return scores.argmax(axis=1)[:, None]
    if columns % _GROUP or columns < 4 * _GROUP * k:
        return np.argpartition(scores, -k, axis=1)[:, -k:]
    # The k best lie in the k groups with the best maxima, and maxima are far cheaper than selection.
    groups = _best_columns(scores.reshape(rows, _GROUP, -1).max(axis=1), k)
    candidates = (groups[:, :, None] + np.arange(0, columns, columns // _GROUP)).reshape(rows, -1)
    chosen = np.argpartition(np.take_along_axis(scores, candidates, axis=1), -k, axis=1)[:, -k:]
    return np.take_along_axis(candidates, chosen, axis=1)


def exact_search(queries: Matrix, targets: Matrix, k: int) -> tuple[Matrix, Array]:
    """(scores, indices) of the k largest inner products for each query, the best first."""
    count = len(targets)
    k, width = min(k, count), count + -count % _GROUP
    best_scores, best = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int32)

    def search(block: slice) -> None:
        scores = np.empty((block.stop - block.start, width), np.float32)
        np.matmul(queries[block], targets.T, out=scores[:, :count])
        scores[:, count:] = -np.inf
        columns = _best_columns(scores, k)
        found = np.take_along_axis(scores, columns, axis=1)
        order = np.argsort(-found, axis=1, kind="stable")
        best_scores[block], best[block] = np.take_along_axis(found, order, 1), np.take_along_axis(columns, order, 1)

    map_blocks(search, len(queries), int(np.clip(_BLOCK_SCORES // width, 64, 512)))
    return best_scores, best


class NeighbourIndex:
    """Inner-product search over rows of [direction, two bias terms], as `Similarity` makes them."""

    def __init__(self, targets: Matrix, *, exact: bool | None = None) -> None:
        self.exact = is_exact(len(targets), exact)
        self._count = len(targets)
        if self.exact:
            self._targets = np.ascontiguousarray(targets, np.float32)
            return
        import faiss

        faiss.omp_set_num_threads(num_threads())
        self._centroids = _direction_centroids(targets[:, :-2], max(1, int(2 * np.sqrt(len(targets)))))
        lists = len(self._centroids)
        self._quantizer = faiss.IndexFlatIP(targets.shape[1])
        self._quantizer.add(np.pad(self._centroids, ((0, 0), (0, 2))))
        self._index: Any = faiss.IndexIVFFlat(self._quantizer, targets.shape[1], lists, faiss.METRIC_INNER_PRODUCT)
        self._index.nprobe = min(lists, max(16, _PROBED_VECTORS * lists // len(targets)))
        from faiss.contrib.ivf_tools import add_preassigned

        homes = exact_search(targets[:, :-2], self._centroids, 1)[1][:, 0]
        add_preassigned(self._index, np.ascontiguousarray(targets, np.float32), homes.astype(np.int64))

    def search(self, queries: Matrix, k: int) -> tuple[Matrix, Array]:
        """(scores, indices), the best first. A place that the index could not fill has index -1."""
        if self.exact:
            return exact_search(queries, self._targets, k)
        k = min(k, self._count)
        scores, indices = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int32)
        # Queries that probe the same lists run one after another, while those lists are in the cache.
        probe_scores, probes = exact_search(queries[:, :-2], self._centroids, self._index.nprobe)
        order = np.argsort(probes[:, 0], kind="stable")
        for rows in np.array_split(order, -(-len(order) // 16384)):
            scores[rows], indices[rows] = self._index.search_preassigned(
                np.ascontiguousarray(queries[rows], np.float32), k, probes[rows].astype(np.int64), probe_scores[rows]
            )
        return scores, indices


def _direction_centroids(directions: Matrix, count: int, seed: int = 0, rounds: int = 8) -> Matrix:
    """Cosine k-means on a sample: cells that hold about equally many rows."""
    import faiss

    faiss.omp_set_num_threads(num_threads())
    sample = directions[np.random.default_rng(seed).permutation(len(directions))[: 100 * count]]
    kmeans = faiss.Kmeans(
        directions.shape[1], count, niter=rounds, spherical=True, seed=seed, min_points_per_centroid=1
    )
    kmeans.train(unit_rows(sample.astype(np.float32)))
    return np.asarray(kmeans.centroids)


def _pairs_within_cells(rows: Matrix, k: int, least: float, seed: int) -> Array:
    centroids = _direction_centroids(rows, -(-len(rows) // _CELL_ROWS), seed, rounds=2)
    homes = exact_search(rows, centroids, 1)[1][:, 0]
    cells = np.split(np.argsort(homes, kind="stable"), np.bincount(homes).cumsum()[:-1])

    def pairs_in(cell: Array) -> Array:
        return cell[_as_pairs(*exact_search(rows[cell], rows[cell], k + 1), least)]

    return np.concatenate(list(parallel_map(pairs_in, (cell for cell in cells if len(cell)))))


def _as_pairs(scores: Matrix, nearest: Array, least: float) -> Array:
    rows, places = np.nonzero((scores > least) & (nearest >= 0) & (nearest != np.arange(len(nearest))[:, None]))
    return np.column_stack([rows, nearest[rows, places]])


def close_pairs(
    rows: Matrix, k: int, *, least: float = -np.inf, exact: bool | None = None, rng: np.random.Generator | None = None
) -> Array:
    """(pairs, 2): each row with about k others that give it the largest products, if those pass `least`.

    Args:
        rng: lets a large search look only within the cells of one random partition. That takes time in proportion to
            the rows, and finds some near rows where an index would find the nearest.
    """
    if rng and not is_exact(len(rows), exact):
        return _pairs_within_cells(rows, (k + 1) // 2, least, int(rng.integers(1 << 30)))
    return _as_pairs(*best_products(rows, rows, k + 1, exact=exact), least)


def best_products(queries: Matrix, targets: Matrix, k: int, *, exact: bool | None = None) -> tuple[Matrix, Array]:
    """As `NeighbourIndex.search`, for rows with no bias terms. An index is built only where it saves time."""
    if exact or (exact is None and len(queries) * len(targets) <= _EXACT_PRODUCTS):
        return exact_search(queries, targets, k)
    padding = ((0, 0), (0, 2))
    return NeighbourIndex(np.pad(targets, padding), exact=False).search(np.pad(queries, padding), k)
