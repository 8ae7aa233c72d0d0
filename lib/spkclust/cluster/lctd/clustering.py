"""Locality constrained transitive distance clustering, and its variants in the paper's tables."""

import numpy as np

from spkclust.arrays import (
    Labels,
    Matrix,
    as_vectors,
    content_order,
    number_by_size,
    restore_order,
    unit_rows,
)
from spkclust.backend.model import Backend
from spkclust.backend.training import fit_whitening
from spkclust.cluster.lctd.distances import DistanceMatrix
from spkclust.cluster.lctd.kmeans import check_count, cosine_kmeans
from spkclust.cluster.lctd.options import LctdOptions
from spkclust.cluster.speakers import cluster_speakers
from spkclust.errors import InputError
from spkclust.parallel import map_blocks

MAX_WITHOUT_SVD = 12_000
"""k-means on the rows of the distance matrix has to hold them all."""


def prepare_points(vectors: Matrix, backend: Backend | None = None, *, whiten: bool = False) -> Matrix:
    """Unit-length points, on which cosine and Euclidean distance order pairs alike.

    A backend's PLDA space is used with each axis weighted by how much it says of the speaker.
    """
    if backend:
        psi = backend.plda.psi
        vectors = backend.plda.apply(backend.project(vectors)) * np.sqrt(psi / (1 + 2 * psi) + 1e-6)
    if whiten and np.ptp(vectors, axis=0).any():
        mean, transform = fit_whitening(vectors)
        vectors = (vectors - mean) @ transform.T
    return unit_rows(vectors.astype(np.float32, copy=False))


def estimate_num_speakers(vectors: Matrix, backend: Backend | None = None) -> int:
    """The number of clusters that the default clustering finds, with the backend or with none."""
    return int(cluster_speakers(vectors, backend).labels.max()) + 1


def default_num_eigenvectors(num_clusters: int, dim: int) -> int:
    """c clusters span c dimensions. Each costs time and memory, so many clusters get twice the vectors' own."""
    return min(max(num_clusters, 2), 2 * dim)


def embed(points: Matrix, num_eigenvectors: int, options: LctdOptions) -> Matrix:
    """The rows that k-means clusters: U of Equation 10 or, without the SVD, the distances themselves."""
    if not options.svd and len(points) > MAX_WITHOUT_SVD:
        raise InputError(f"--svd=false needs the whole distance matrix, and takes at most {MAX_WITHOUT_SVD} vectors")
    matrix = DistanceMatrix(points, options.distance, alpha=options.alpha)
    if options.svd:
        rows = matrix.top_eigenvectors(min(num_eigenvectors, len(points)), np.random.default_rng(options.seed))[1]
    else:
        rows = np.concatenate(map_blocks(matrix.rows, len(points), 256))
    return restore_order(rows, matrix.order)


def cluster_lctd(
    vectors: Matrix,
    backend: Backend | None = None,
    *,
    num_clusters: int | None = None,
    options: LctdOptions | None = None,
) -> Labels:
    """Cosine k-means on the top singular vectors of a distance matrix that is never stored.

    Args:
        vectors: (segments, dim) i-vectors, x-vectors or the like. Their order does not matter.
        num_clusters: by default, estimated.
    Returns:
        (segments,) labels from 0, the largest cluster first.
    """
    options = options or LctdOptions()
    vectors = as_vectors(vectors)
    order = content_order(vectors)
    points = prepare_points(vectors[order], backend, whiten=options.whiten)
    if num_clusters is None:
        num_clusters = estimate_num_speakers(vectors if backend else points, backend)
    check_count(num_clusters, len(points))
    distinct = np.append(0, np.diff(points, axis=0).any(axis=1).cumsum())  # equal vectors are adjacent
    if num_clusters == 1 or num_clusters > distinct[-1]:
        return restore_order(number_by_size(distinct * (num_clusters > 1)), order)
    width = options.num_eigenvectors or default_num_eigenvectors(num_clusters, points.shape[1])
    rows = points if options.kmeans_only else embed(points, width, options)
    labels = cosine_kmeans(rows, num_clusters, num_restarts=options.num_restarts, seed=options.seed)
    return restore_order(number_by_size(labels), order)
