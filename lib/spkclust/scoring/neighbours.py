"""The best-scoring stored vectors for each query: exact in blocks, or from an approximate index."""

import numpy as np

from spkclust.arrays import Array, Matrix, sum_by_label, unit_rows
from spkclust.parallel import map_blocks, parallel_map, slices

EXACT_LIMIT = 20_000
"""Up to this many stored vectors, the default search is exact."""

_GROUP = 16
_MOST_BY_MAXIMA = 8  # up to this many, taking the maximum again and again is quicker than selection
_MOST_READ_FOR_MAXIMA = 1 << 16  # and up to this many scores read for each row
_BLOCK_SCORES = 1 << 22
_BLOCK_CANDIDATES = 1 << 23
_PROBED_VECTORS = 4000  # finds 96% of the four best neighbours among 100,000 simulated vectors
_EXACT_PRODUCTS = 1e9  # take about as long as building and searching an index
_CELL_ROWS = 1500  # the products within a cell then cost about as much as the rest of a merging step


def is_exact(count: int, exact: bool | None) -> bool:
    """Whether to search `count` stored vectors exactly; None leaves it to their number."""
    return count <= EXACT_LIMIT if exact is None else exact


def _best_columns(scores: Matrix, k: int) -> Array:
    rows, columns = scores.shape
    if columns % _GROUP or columns < 4 * _GROUP * k:
        return np.argpartition(scores, -k, axis=1)[:, -k:]
    # The k best lie in the k groups with the best maxima, and maxima are far cheaper than selection.
    groups = _best_columns(scores.reshape(rows, _GROUP, -1).max(axis=1), k)
    candidates = (groups[:, :, None] + np.arange(0, columns, columns // _GROUP)).reshape(rows, -1)
    chosen = np.argpartition(np.take_along_axis(scores, candidates, axis=1), -k, axis=1)[:, -k:]
    return np.take_along_axis(candidates, chosen, axis=1)


def _take_best(scores: Matrix, k: int) -> tuple[Matrix, Array]:
    """(scores, columns) of the k best in each row, the best first. The rows are spoilt."""
    if k > _MOST_BY_MAXIMA or k * scores.shape[1] > _MOST_READ_FOR_MAXIMA:
        columns = _best_columns(scores, k)
        found = np.take_along_axis(scores, columns, axis=1)
        order = np.argsort(-found, axis=1, kind="stable")
        return np.take_along_axis(found, order, 1), np.take_along_axis(columns, order, 1)
    found = np.empty((k, len(scores)), np.float32)
    columns = np.empty((k, len(scores)), np.intp)
    flat = scores.reshape(-1)
    starts = np.arange(0, scores.size, scores.shape[1])
    for rank in range(k):
        places = starts + scores.argmax(axis=1, out=columns[rank])
        found[rank] = flat[places]
        flat[places] = -np.inf
    return found.T, columns.T


def exact_search(queries: Matrix, targets: Matrix, k: int) -> tuple[Matrix, Array]:
    """(scores, indices) of the k largest inner products for each query, the best first."""
    count = len(targets)
    k = min(k, count)
    width = count + -count % _GROUP
    best_scores = np.empty((len(queries), k), np.float32)
    best = np.empty((len(queries), k), np.int32)

    def search(block: slice) -> None:
        scores = np.empty((block.stop - block.start, width), np.float32)
        np.matmul(queries[block], targets.T, out=scores[:, :count])
        scores[:, count:] = -np.inf
        best_scores[block], best[block] = _take_best(scores, k)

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
        self._centroids = _direction_centroids(targets[:, :-2], max(1, int(2 * np.sqrt(len(targets)))))
        lists = len(self._centroids)
        self._probes = min(lists, max(16, _PROBED_VECTORS * lists // len(targets)))
        self._members = _rows_by_value(exact_search(targets[:, :-2], self._centroids, 1)[1][:, 0], lists)
        self._lists = [targets[rows].astype(np.float32, copy=False) for rows in self._members]

    def _search_lists(self, queries: Matrix, k: int) -> tuple[Matrix, Array]:
        """Each list meets all the queries that probe it in one matrix product."""
        probes = exact_search(queries[:, :-2], self._centroids, self._probes)[1].ravel()
        scores = np.full((len(probes), k), -np.inf, np.float32)
        indices = np.full((len(probes), k), -1, np.int32)
        visits = _rows_by_value(probes, len(self._lists))

        def scan(block: slice) -> None:
            for places, members, targets in zip(visits[block], self._members[block], self._lists[block], strict=True):
                for part in slices(len(places), _BLOCK_SCORES // len(members)) if len(members) else ():
                    rows = places[part]
                    most = min(k, len(members))
                    scores[rows, :most], columns = _take_best(queries[rows // self._probes] @ targets.T, most)
                    indices[rows, :most] = members[columns]

        map_blocks(scan, len(visits), 16)
        found, columns = _take_best(scores.reshape(len(queries), -1), k)
        return found, np.where(np.isinf(found), -1, np.take_along_axis(indices.reshape(len(queries), -1), columns, 1))

    def search(self, queries: Matrix, k: int) -> tuple[Matrix, Array]:
        """(scores, indices), the best first. A place that the index could not fill has index -1."""
        if self.exact:
            return exact_search(queries, self._targets, k)
        k = min(k, self._count)
        scores = np.empty((len(queries), k), np.float32)
        indices = np.empty((len(queries), k), np.int32)
        for block in slices(len(queries), _BLOCK_CANDIDATES // (k * self._probes)):
            scores[block], indices[block] = self._search_lists(queries[block].astype(np.float32, copy=False), k)
        return scores, indices


def _rows_by_value(values: Array, count: int = 0) -> list[Array]:
    return np.split(np.argsort(values, kind="stable"), np.bincount(values, minlength=count).cumsum()[:-1])


def _direction_centroids(directions: Matrix, count: int, seed: int = 0, rounds: int = 8) -> Matrix:
    """Cosine k-means on a sample: cells that hold about equally many rows."""
    sample = directions[np.random.default_rng(seed).permutation(len(directions))[: 100 * count]]
    sample = unit_rows(sample.astype(np.float32))
    centroids = sample[:count]
    for _ in range(rounds):
        sums = sum_by_label(sample, exact_search(sample, centroids, 1)[1][:, 0], count)
        centroids = np.where(sums.any(axis=1, keepdims=True), unit_rows(sums), centroids)
    return centroids


def search_within_cells(rows: Matrix, k: int, seed: int = 0) -> tuple[Matrix, Array]:
    """As `NeighbourIndex.search` of the rows among themselves, but only within the cells of one random partition.

    That takes time in proportion to the rows, and finds some near rows where an index would find the nearest.
    """
    centroids = _direction_centroids(rows, -(-len(rows) // _CELL_ROWS), seed, rounds=2)
    scores = np.full((len(rows), k), -np.inf, np.float32)
    indices = np.full((len(rows), k), -1, np.int32)

    def search(cell: Array) -> None:
        found, nearest = exact_search(rows[cell], rows[cell], k)
        scores[cell, : found.shape[1]] = found
        indices[cell, : found.shape[1]] = cell[nearest]

    list(parallel_map(search, (x for x in _rows_by_value(exact_search(rows, centroids, 1)[1][:, 0]) if len(x))))
    return scores, indices


def close_pairs(rows: Matrix, k: int, *, least: float = -np.inf, is_rough: bool = False) -> Array:
    """(pairs, 2): each row with about k others that give it the largest products, if those pass `least`.

    Args:
        is_rough: lets a large search look only within cells.
    """
    in_cells = is_rough and len(rows) > EXACT_LIMIT
    scores, nearest = search_within_cells(rows, k + 1) if in_cells else best_products(rows, rows, k + 1)
    owners, places = np.nonzero((scores > least) & (nearest >= 0) & (nearest != np.arange(len(rows))[:, None]))
    return np.column_stack([owners, nearest[owners, places]])


def best_products(queries: Matrix, targets: Matrix, k: int, *, exact: bool | None = None) -> tuple[Matrix, Array]:
    """As `NeighbourIndex.search`, for rows with no bias terms. An index is built only where it saves time."""
    if exact or (exact is None and len(queries) * len(targets) <= _EXACT_PRODUCTS):
        return exact_search(queries, targets, k)
    padding = ((0, 0), (0, 2))
    return NeighbourIndex(np.pad(targets, padding), exact=False).search(np.pad(queries, padding), k)
