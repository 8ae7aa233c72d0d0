"""Fitting a backend: PCA, whitening, length normalisation, then PLDA."""

from collections.abc import Callable

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, check_vectors, compact_labels, sum_by_label
from spkclust.backend.model import Backend, project_vectors
from spkclust.backend.plda import Plda, train_plda
from spkclust.errors import InputError
from spkclust.parallel import map_blocks, parallel_map, slices

_BLOCK_ROWS = 1 << 12
_RANK_TOLERANCE = 1e-9
# What a network's own cosines count for, on top of as much as the data. With less, ten speakers harm all others.
_NETWORK_PRIOR_SEGMENTS = 1000
_NETWORK_PRIOR_SPEAKERS = 500


def fit_whitening(vectors: Matrix, *, dim: int | None = None) -> tuple[Vector, Matrix]:
    """(mean, transform): the paper's C T, onto the `dim` directions of largest variance.

    Directions in which the vectors do not vary are left out, so the transform may have fewer rows.
    """
    check_vectors(vectors)
    if dim is not None and dim > vectors.shape[1]:
        raise InputError(f"--dim={dim} is more than the vectors' dimension, {vectors.shape[1]}")
    mean = vectors.mean(axis=0, dtype=np.float64)

    def scatter(rows: slice) -> Matrix:
        centred = vectors[rows] - mean
        return centred.T @ centred

    variances, axes = np.linalg.eigh(sum(parallel_map(scatter, slices(len(vectors), _BLOCK_ROWS))) / len(vectors))
    kept = np.flatnonzero(variances > _RANK_TOLERANCE * variances[-1] + 1e-13 * (mean @ mean))[::-1][:dim]
    if not len(kept):
        raise InputError("the vectors are all the same")
    axes = axes[:, kept]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(kept))])  # the same signs on every machine
    return mean.astype(np.float32), (axes / np.sqrt(variances[kept])).T.astype(np.float32)


def train_backend(
    vectors: Matrix,
    speakers: Labels,
    *,
    dim: int | None = None,
    num_iters: int = 10,
    report: Callable[[int, float], None] = lambda iteration, objective: None,
) -> Backend:
    """Fit everything that scoring needs, with the default calibration.

    Args:
        vectors: (segments, dim) i-vectors.
        speakers: (segments,) labels of any kind.
        dim: dimensions kept by PCA. By default all, but at most half the number of segments:
            whitening more makes all the vectors equally far apart.
    """
    mean, transform = fit_whitening(vectors, dim=dim or min(vectors.shape[1], max(2, len(vectors) // 2)))
    blocks = map_blocks(lambda rows: project_vectors(vectors[rows], mean, transform), len(vectors), _BLOCK_ROWS)
    plda = train_plda(np.concatenate(blocks), speakers, num_iters=num_iters, report=report)
    return Backend(plda, mean, transform)


def train_smoothed_backend(vectors: Matrix, speakers: Labels) -> Backend:
    """PLDA for a network's vectors, whose cosines are good already: it starts from them, and moves as far as the
    data bears.

    Plain PLDA from a few speakers would know only the directions in which those few differ.
    """
    labels = compact_labels(speakers)
    points = project_vectors(vectors, None, None).astype(np.float64)
    counts = np.bincount(labels)
    total, dim = points.shape
    if len(counts) == total:
        raise InputError("every speaker has one segment, which shows nothing of how a voice varies")
    means = sum_by_label(points, labels, len(counts)) / counts[:, None]
    residuals = points - means[labels]
    weights = counts / (counts + 1)
    centre = weights @ means / (weights.sum() + _NETWORK_PRIOR_SPEAKERS / 10)
    within = residuals.T @ residuals
    between = ((means - centre).T * weights) @ (means - centre)

    def smoothed(scatter: Matrix, count: float, prior: float) -> Matrix:
        return (scatter + (np.trace(scatter) / count / dim + 1e-6) * prior * np.eye(dim)) / (count + prior)

    within = smoothed(within, total - len(counts), _NETWORK_PRIOR_SEGMENTS + total)
    plda = Plda.from_covariances(
        centre, within, smoothed(between, weights.sum(), _NETWORK_PRIOR_SPEAKERS + len(counts))
    )
    return Backend(plda)
