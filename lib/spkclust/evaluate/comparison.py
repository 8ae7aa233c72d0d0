"""The LCTD paper's Tables 1 and 2 and its Figure 1, on any labelled vectors."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster.lctd.clustering import MAX_WITHOUT_SVD, default_num_eigenvectors, embed
from spkclust.cluster.lctd.kmeans import cosine_kmeans
from spkclust.cluster.lctd.options import DISTANCES, LctdOptions
from spkclust.cluster.meanshift.offline import cluster_meanshift
from spkclust.cluster.speakers import cluster_speakers
from spkclust.evaluate.purity import Purity, score_purity
from spkclust.scoring.neighbours import exact_search

_NAMES = dict(zip(DISTANCES, ("LCTD-1", "LCTD-2", "Transitive", "Cosine", "Euclidean"), strict=True))
_GRAPH_NEIGHBOURS = 10
_MAX_SPECTRAL = 12_000


@dataclass(frozen=True)
class MethodResult:
    method: str
    runs: list[Purity]
    """One for each seed; none if the method cannot take this many vectors."""
    sweep: dict[int, float]
    """Mean one-to-one accuracy by number of eigenvectors."""


def _spectral(points: Matrix, count: int, seed: int, assign_labels: str) -> Labels:
    """On a nearest-neighbour graph. Discretisation is multiclass normalised cuts; k-means is spectral clustering."""
    from scipy import sparse
    from sklearn.cluster import spectral_clustering

    scores, neighbours = exact_search(points, points, _GRAPH_NEIGHBOURS + 1)
    starts = np.arange(0, neighbours.size + 1, neighbours.shape[1], dtype=np.int32)
    graph = sparse.csr_matrix((np.exp(scores.ravel() - 1.0), neighbours.ravel(), starts), shape=(len(points),) * 2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a graph in several pieces is what well-separated speakers give
        return spectral_clustering(
            (graph + graph.T).astype(float), n_clusters=count, random_state=seed, n_init=3, assign_labels=assign_labels
        )


def _single_linkage(points: Matrix, count: int) -> Labels:
    """Unlike scipy's, scikit-learn's stores no distance matrix."""
    from sklearn.cluster import AgglomerativeClustering

    return AgglomerativeClustering(count, linkage="single").fit_predict(points) if count > 1 else np.zeros(len(points))


def compare_methods(
    points: Matrix, speakers: Labels, *, seeds: Sequence[int], sweep: Sequence[int] = ()
) -> Iterator[MethodResult]:
    """Run every method with the true number of speakers, as the paper does.

    Args:
        points: (segments, dim) of unit length, as from `prepare_points`.
        sweep: numbers of eigenvectors to try beside the default.
    """
    count = len(np.unique(speakers))
    size = len(points)

    def kmeans_runs(rows: Matrix) -> list[Purity]:
        return [score_purity(speakers, cosine_kmeans(rows, count, seed=seed)) for seed in seeds]

    for name, how in (("Normalised cuts", "discretize"), ("Spectral clustering", "kmeans")):
        usable = seeds if count + 1 < size <= _MAX_SPECTRAL else ()
        yield MethodResult(name, [score_purity(speakers, _spectral(points, count, seed, how)) for seed in usable], {})
    yield MethodResult("Single linkage", [score_purity(speakers, _single_linkage(points, count))], {})
    yield MethodResult("Cosine k-means", kmeans_runs(points), {})
    default = min(size, default_num_eigenvectors(count, points.shape[1]))
    widths = sorted({default, *(width for width in sweep if width <= size)})
    for distance in reversed(DISTANCES):
        plain = LctdOptions(distance=distance, svd=False)
        runs = kmeans_runs(embed(points, 0, plain)) if size <= MAX_WITHOUT_SVD else []
        yield MethodResult(f"{_NAMES[distance]}, no SVD", runs, {})
        rows = embed(points, widths[-1], LctdOptions(distance=distance))
        by_width = {width: kmeans_runs(rows[:, :width]) for width in widths}
        accuracies = {width: float(np.mean([run.accuracy for run in runs])) for width, runs in by_width.items()}
        yield MethodResult(f"{_NAMES[distance]} + SVD", by_width[default], accuracies if sweep else {})


def methods_with_no_count(
    vectors: Matrix, speakers: Labels, backend: Backend | None, calibration: Calibration | None, seconds: Vector | None
) -> list[MethodResult]:
    """From vectors before projection. Neither draws at random, so each runs once."""
    found = {
        "Mean shift, no count": cluster_meanshift(vectors, backend),
        "Default method, no count": cluster_speakers(vectors, backend, calibration=calibration, seconds=seconds).labels,
    }
    return [MethodResult(name, [score_purity(speakers, labels)], {}) for name, labels in found.items()]
