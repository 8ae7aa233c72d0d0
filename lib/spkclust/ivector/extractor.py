"""The total variability model in Kaldi's form, and i-vector extraction."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from spkclust.arrays import Array, Matrix, Vector
from spkclust.errors import InputError
from spkclust.ivector._linalg import inverse_factors, pack, solve_packed, transposed, unpack
from spkclust.ivector.statistics import stacked_statistics
from spkclust.ivector.ubm import Ubm
from spkclust.parallel import batched, map_blocks, map_in_workers, slices

BLOCK_SEGMENTS = 128
BLOCK_VALUES = 1 << 21
_SHORT_FRAMES = 256  # a batch has fewer segments where they are longer than this, which bounds its memory


@dataclass(frozen=True)
class Extractor:
    """Gaussian g has mean `projections[g] @ w`, where w has mean (prior_offset, 0, ...) and unit covariance.

    An i-vector is the posterior mean of w less its prior mean.
    """

    projections: Array
    """(gaussians, feature dim, i-vector dim), float32."""
    precisions: Array
    """(gaussians, feature dim, feature dim) inverse residual covariances."""
    prior_offset: float
    weights: Vector
    """(gaussians,) Kaldi stores these; extraction does not use them."""

    @property
    def ivector_dim(self) -> int:
        return self.projections.shape[2]

    @property
    def means(self) -> Matrix:
        return self.projections[:, :, 0].astype(np.float64) * self.prior_offset

    @cached_property
    def _terms(self) -> tuple[Matrix, Matrix]:
        """Maps from flat statistics to the linear term, and from counts to the packed quadratic term."""
        gaussians, dim, rank = self.projections.shape
        linear = np.empty((gaussians, 1 + dim, rank), np.float32)
        quadratic = np.empty((gaussians, rank * (rank + 1) // 2), np.float32)
        means = self.means.astype(np.float32)

        def fill(block: slice) -> None:
            weighted = self.precisions[block].astype(np.float32) @ self.projections[block]
            linear[block, 1:] = weighted
            linear[block, :1] = -means[block, None] @ weighted  # centres the statistics for free
            quadratic[block] = pack(transposed(self.projections[block]) @ weighted)

        map_blocks(fill, gaussians, BLOCK_VALUES // 4 // rank**2)
        return linear.reshape(-1, rank), quadratic

    def prepare(self) -> None:
        """Work out what every extraction needs: once, on all threads, before workers would each do so."""
        _ = self._terms

    def _equations(self, statistics: Array) -> tuple[Matrix, Matrix]:
        """Each segment's linear term, and its packed posterior precision."""
        to_linear, to_quadratic = self._terms
        count, gaussians, width = statistics.shape
        counts = np.ascontiguousarray(statistics[:, :, 0])
        # One short segment meets few of the Gaussians, and its time goes into reading their terms.
        if count == 1 and 0 < 2 * len(met := np.flatnonzero(counts)) < gaussians:
            by_gaussian = to_linear.reshape(gaussians, width, -1)
            groups = [met[block] for block in slices(len(met), BLOCK_VALUES // to_quadratic.shape[1])]
            linear = reduce(np.add, (np.tensordot(statistics[:, group], by_gaussian[group]) for group in groups))
            quadratic = reduce(np.add, (np.dot(counts[:, group], to_quadratic[group]) for group in groups))
        else:
            linear = statistics.reshape(count, -1) @ to_linear
            quadratic = counts @ to_quadratic
        quadratic[:, np.arange(1, self.ivector_dim + 1).cumsum() - 1] += 1
        return linear, quadratic

    def _posteriors(self, statistics: Array) -> Iterator[tuple[slice, Matrix, Matrix, Array]]:
        """(segments, linear terms, i-vectors, K) in chunks; the posterior covariance is K' K."""
        linear, quadratic = self._equations(statistics)
        rank = self.ivector_dim
        for chunk in slices(len(statistics), BLOCK_VALUES // rank**2):
            factors = inverse_factors(unpack(quadratic[chunk], rank))
            ivectors = (transposed(factors) @ (factors @ linear[chunk, :, None]))[:, :, 0]
            yield chunk, linear[chunk], ivectors, factors

    def extract(self, statistics: Array) -> Matrix:
        """(segments, gaussians, 1 + feature dim) statistics to (segments, i-vector dim)."""
        return solve_packed(*self._equations(statistics))

    def check_fits(self, ubm: Ubm) -> None:
        if ubm.means.shape != self.projections.shape[:2]:
            raise InputError(
                "the UBM has {} Gaussians of dimension {}, but the extractor has {} of dimension {}".format(
                    *ubm.means.shape, *self.projections.shape[:2]
                )
            )
        # An extractor's means stay near those of the UBM that it was trained with, Gaussian by Gaussian.
        weights = ubm.weights[:, None]
        spread = (weights * (ubm.means - ubm.weights @ ubm.means) ** 2).sum(axis=0) + 1e-10
        drift = (weights * (ubm.means - self.means) ** 2).sum(axis=0)
        if len(weights) >= 8 and np.median(drift / spread) > 1.4:
            raise InputError("the extractor was not trained with this UBM: their Gaussians lie in different places")


def extract_ivectors(
    ubm: Ubm,
    extractor: Extractor,
    features: Iterable[tuple[str, Matrix]],
    *,
    num_gselect: int = 20,
    min_post: float = 0.025,
    posterior_scale: float = 1.0,
    processes: bool = False,
) -> Iterator[tuple[str, Vector]]:
    """Stream (key, i-vector) for (key, (frames, dim)) pairs, none empty. For `processes`, see `map_in_workers`."""
    extractor.prepare()

    def solve(batch: list[tuple[str, Matrix]]) -> list[tuple[str, Vector]]:
        statistics = stacked_statistics(ubm, batch, num_gselect=num_gselect, min_post=min_post)
        if posterior_scale != 1:
            statistics *= posterior_scale
        return list(zip([key for key, _ in batch], extractor.extract(statistics), strict=True))

    # Each batch reads all the extractor's terms, so a large one gets more frames: up to a quarter of its projections.
    short = max(_SHORT_FRAMES, len(ubm.weights) * extractor.ivector_dim // (4 * BLOCK_SEGMENTS))
    batches = batched(features, BLOCK_SEGMENTS * short, lambda entry: max(len(entry[1]), short))
    for solved in map_in_workers(solve, batches, processes):
        yield from solved
