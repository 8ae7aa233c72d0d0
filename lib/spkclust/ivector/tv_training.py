"""Training the total variability model by EM with minimum divergence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Array, Matrix
from spkclust.errors import InputError
from spkclust.ivector._linalg import pack, transposed, unpack
from spkclust.ivector.extractor import BLOCK_SEGMENTS, BLOCK_VALUES, Extractor
from spkclust.ivector.spool import Spool
from spkclust.ivector.ubm import Ubm
from spkclust.parallel import map_blocks, num_threads

_PRIOR_OFFSET = 100.0
_MIN_COUNT = 10.0
_COVARIANCE_FLOOR = 0.1  # of the mean covariance within Gaussians
_BATCH_VALUES = 1 << 24


@dataclass
class TvStatistics:
    """Sums over segments, with w the i-vector."""

    linear: Matrix
    """(gaussians * (1 + feature dim), rank): statistics times w'."""
    quadratic: Matrix
    """(gaussians, packed rank): counts times E[w w']."""
    prior: Matrix
    """(1 + rank, 1 + rank): E[[1, w] [1, w]']."""
    log_evidence: float
    """The part of the log-likelihood that depends on w."""


def _pooled_covariance(moments: Array) -> Matrix:
    counts = np.maximum(moments[:, 0, 0], 1e-10)
    first = moments[:, 0, 1:]
    pooled = (moments[:, 1:, 1:].sum(axis=0) - (first.T / counts) @ first) / counts.sum()
    variances = np.abs(np.diag(pooled))
    return pooled + np.diag(1e-4 * variances + 1e-6 * variances.mean() + 1e-10)


def _floored_precisions(covariances: Array, pooled: Matrix) -> Array:
    whitener = np.linalg.inv(np.linalg.cholesky(pooled))
    values, axes = np.linalg.eigh(whitener @ covariances @ whitener.T)
    axes = whitener.T @ axes
    return (axes / np.maximum(values, _COVARIANCE_FLOOR)[:, None]) @ transposed(axes)


def initialize_extractor(ubm: Ubm, moments: Array, *, ivector_dim: int = 100, seed: int = 0) -> Extractor:
    """Random projections around the UBM's means.

    Args:
        moments: as filled by `collect_statistics`.
    """
    gaussians, dim = ubm.means.shape
    if ivector_dim > gaussians * dim:
        raise InputError(f"--ivector-dim={ivector_dim} is more than {gaussians} Gaussians x {dim} dimensions")
    pooled = _pooled_covariance(moments)
    colouring = np.linalg.cholesky(pooled * 0.05 / ivector_dim).astype(np.float32)
    projections = colouring @ np.random.default_rng(seed).standard_normal((gaussians, dim, ivector_dim), np.float32)
    projections[:, :, 0] = ubm.means / _PRIOR_OFFSET
    precisions = np.tile(np.linalg.inv(pooled), (gaussians, 1, 1))
    return Extractor(projections, precisions, _PRIOR_OFFSET, ubm.weights)


def _add_batch(total: TvStatistics, extractor: Extractor, statistics: Array) -> None:
    count, gaussians, width = statistics.shape
    ivectors = np.empty((count, extractor.ivector_dim), np.float32)
    products = np.empty((count, total.quadratic.shape[1]), np.float32)

    def expect(block: slice) -> float:
        evidence = 0.0
        for chunk, linear, means, factors in extractor._posteriors(statistics[block]):
            evidence += 0.5 * np.sum(linear * means, dtype=np.float64)
            evidence += np.log(np.einsum("nii->ni", factors)).sum(dtype=np.float64)
            rows = np.concatenate([factors, means[:, None]], axis=1)
            ivectors[block][chunk] = means
            products[block][chunk] = pack(transposed(rows) @ rows)
        return float(evidence)

    def add(block: slice) -> None:
        total.quadratic[block] += np.ascontiguousarray(statistics[:, block, 0].T) @ products
        total.linear[block.start * width : block.stop * width] += statistics[:, block].reshape(count, -1).T @ ivectors

    total.log_evidence += sum(map_blocks(expect, count, BLOCK_SEGMENTS))
    # Threads share out the Gaussians, since a copy of the sums each would not fit at 2048 x 400.
    map_blocks(add, gaussians, min(128, -(-gaussians // num_threads())))
    total.prior[0, 0] += count
    total.prior[0, 1:] += ivectors.sum(axis=0, dtype=np.float64)
    total.prior[1:, 0] = total.prior[0, 1:]
    total.prior[1:, 1:] += unpack(products.sum(axis=0, dtype=np.float64), extractor.ivector_dim)


def _batch_segments(extractor: Extractor) -> int:
    linear, quadratic = extractor._terms
    per_round = BLOCK_SEGMENTS * num_threads()
    return per_round * max(1, min(4, _BATCH_VALUES // (len(linear) + quadratic.shape[1]) // per_round))


def _stacked(statistics: Iterable[Matrix], shape: tuple[int, int, int]) -> Iterator[Array]:
    """Each batch overwrites the one before."""
    buffer = np.empty(shape, np.float32)
    filled = 0
    for sums in statistics:
        buffer[filled] = sums
        filled = (filled + 1) % len(buffer)
        if not filled:
            yield buffer
    if filled:
        yield buffer[:filled]


def accumulate_tv(extractor: Extractor, statistics: Iterable[Matrix] | Spool) -> TvStatistics:
    """The E step over a stream of (gaussians, 1 + feature dim) segment statistics."""
    linear, quadratic = extractor._terms
    gaussians, dim, rank = extractor.projections.shape
    total = TvStatistics(np.zeros_like(linear), np.zeros_like(quadratic), np.zeros((1 + rank, 1 + rank)), 0)
    size = _batch_segments(extractor)
    batches = (
        statistics.batches(size) if isinstance(statistics, Spool) else _stacked(statistics, (size, gaussians, 1 + dim))
    )
    for batch in batches:
        _add_batch(total, extractor, batch)
    return total


def tv_objective(extractor: Extractor, statistics: TvStatistics, moments: Array) -> float:
    """Log-likelihood per frame, given the frame posteriors, of the model that gave `statistics`."""
    counts = moments[:, 0, 0]
    first = moments[:, 0, 1:]
    means = extractor.means
    precisions = extractor.precisions.astype(np.float64, copy=False)
    distances = np.vdot(precisions, moments[:, 1:, 1:]) + np.einsum(
        "gd,gde,ge->", counts[:, None] * means - 2 * first, precisions, means
    )
    norms = counts @ (np.linalg.slogdet(precisions)[1] - means.shape[1] * np.log(2 * np.pi))
    return float((statistics.log_evidence + 0.5 * (norms - distances)) / counts.sum())


def _standardising_map(prior: Matrix, offset: float) -> tuple[Matrix, float]:
    """(A, new offset): w = A w' gives w' unit covariance and a mean on the first axis."""
    mean = prior[0, 1:] / prior[0, 0]
    factor = np.linalg.cholesky(prior[1:, 1:] / prior[0, 0] - np.outer(mean, mean))
    mean[0] += offset
    mean = np.linalg.solve(factor, mean)
    rotation = np.linalg.qr(np.column_stack([mean, np.eye(len(mean))[:, 1:]]))[0]
    rotation[:, 0] *= np.sign(rotation[:, 0] @ mean)
    return factor @ rotation, float(np.linalg.norm(mean))


def update_extractor(extractor: Extractor, statistics: TvStatistics, moments: Array) -> Extractor:
    """The M step, for the projections, the residual covariances and the prior."""
    gaussians, dim, rank = extractor.projections.shape
    offset = extractor.prior_offset
    standardise, new_offset = _standardising_map(statistics.prior, offset)
    pooled = _pooled_covariance(moments)
    projections = np.empty_like(extractor.projections)
    precisions = extractor.precisions.astype(np.float64)

    def update(block: slice) -> None:
        projections[block] = extractor.projections[block] @ standardise.astype(np.float32)
        seen = block.start + np.flatnonzero(moments[block, 0, 0] >= _MIN_COUNT)
        # The sums were taken without the large prior mean, for float32's sake; put it back.
        linear = statistics.linear.reshape(gaussians, 1 + dim, rank)[seen].astype(np.float64)
        quadratic = unpack(statistics.quadratic[seen].astype(np.float64), rank)
        quadratic[:, 0, :] += offset * linear[:, 0]
        linear[:, :, 0] += offset * moments[seen, 0]
        quadratic[:, :, 0] += offset * linear[:, 0]
        solved = transposed(np.linalg.solve(quadratic, transposed(linear[:, 1:])))
        residual = (moments[seen, 1:, 1:] - solved @ transposed(linear[:, 1:])) / moments[seen, :1, :1]
        projections[seen] = solved @ standardise
        precisions[seen] = _floored_precisions(residual, pooled)

    map_blocks(update, gaussians, min(32, BLOCK_VALUES // rank**2))
    return Extractor(projections, precisions, new_offset, extractor.weights)
