"""The paper's distance matrices as operators: rows are rebuilt when needed, and never all stored."""

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.cluster.lctd.options import DISTANCES
from spkclust.cluster.lctd.transitive import TransitiveDistance
from spkclust.parallel import map_blocks
from spkclust.scoring.similarity import Similarity
from spkclust.settings import check_choice

_BLOCK_VALUES = 1 << 24
_POWER_STEPS = 3


class DistanceMatrix:
    """Distances between unit-length points. Row and column i belong to point `order[i]`."""

    def __init__(self, points: Matrix, distance: str, *, alpha: float = 0.5) -> None:
        check_choice("distance", distance, DISTANCES)
        self._distance = distance
        self._alpha = np.float32(alpha)
        self._tree = None if distance in ("cosine", "euclidean") else TransitiveDistance(points)
        self.order = self._tree.order if self._tree else np.arange(len(points))
        centred = (points[self.order] - points.mean(axis=0)).astype(np.float32)
        self._queries = -Similarity("euclidean").queries(centred)
        self._targets = Similarity("euclidean").targets(centred)

    def rows(self, block: slice) -> Matrix:
        if self._tree and self._distance == "transitive":
            return self._tree.rows(block)
        rows = self._queries[block] @ self._targets.T
        np.abs(rows, out=rows)  # rounding can make a tiny square negative
        np.fill_diagonal(rows[:, block], 0)
        if self._distance == "cosine":
            return np.multiply(rows, 0.5, out=rows)
        np.sqrt(rows, out=rows)
        if self._tree is None:
            return rows
        transitive = self._tree.rows(block)
        if self._distance == "lctd1":
            return np.multiply(rows, transitive, out=rows)
        rows *= 1 - self._alpha
        return np.add(rows, np.multiply(transitive, self._alpha, out=transitive), out=rows)

    def multiply(self, columns: Matrix) -> Matrix:
        """The matrix times (points, n) columns."""
        count = len(self.order)
        product = np.empty(columns.shape, np.float32)

        def fill(block: slice) -> None:
            np.matmul(self.rows(block), columns, out=product[block])

        map_blocks(fill, count, min(_BLOCK_VALUES // count, max(64, min(columns.shape[1], count // 8))))
        return product

    def top_eigenvectors(self, count: int, rng: np.random.Generator) -> tuple[Vector, Matrix]:
        """The `count` eigenpairs of largest magnitude, which are the top singular vectors up to sign.

        Subspace iteration from a random start, until the residuals are small or the budget is spent.
        """
        from scipy import linalg

        size = len(self.order)
        width = min(size, count + max(24, count // 5))
        # Small problems can afford to converge fully; at the paper's size a step takes a minute.
        steps = int(np.clip(4e11 // (size**2 * (width + self._targets.shape[1])), _POWER_STEPS, 60))
        image = self.multiply(rng.standard_normal((size, width), np.float32))
        for _ in range(steps):
            basis = linalg.qr(image, mode="economic", overwrite_a=True, check_finite=False)[0]
            image = self.multiply(basis)
            values, rotation = np.linalg.eigh((basis.T @ image).astype(np.float64))
            top = np.argsort(-np.abs(values))[:count]
            values = values[top].astype(np.float32)
            rotation = rotation[:, top].astype(np.float32)
            vectors = basis @ rotation
            residuals = np.linalg.norm(image @ rotation - vectors * values, axis=0)
            if (residuals <= 1e-4 * np.abs(values) + 1e-6 * np.abs(values[0])).all():
                break
        return values, vectors
