import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.linalg import subspace_angles
from scipy.spatial.distance import pdist, squareform

from helpers import k_value, partition, voices
from spkclust.cluster.lctd import clustering as lctd
from spkclust.cluster.lctd.distances import DistanceMatrix
from spkclust.cluster.lctd.kmeans import cosine_kmeans
from spkclust.cluster.lctd.options import DISTANCES, LctdOptions
from spkclust.errors import InputError

VECTORS, SPEAKERS = voices([60, 50, 40, 40, 5, 5], dim=12)
POINTS = lctd.prepare_points(np.concatenate([VECTORS, VECTORS[:9]]))
# Small whole numbers give many ties and duplicates.
GRIDS = arrays(np.float32, st.tuples(st.integers(2, 45), st.just(2)), elements=st.integers(-3, 3))


def dense(points, distance, alpha=0.5):
    euclidean, transitive = squareform(pdist(points)), squareform(cophenet(linkage(pdist(points), "single")))
    mixed = alpha * transitive + (1 - alpha) * euclidean
    return dict(zip(DISTANCES, (transitive * euclidean, mixed, transitive, euclidean**2 / 2, euclidean), strict=True))[
        distance
    ]


def blockwise(points, distance, alpha=0.5):
    matrix = DistanceMatrix(points, distance, alpha=alpha)
    rows = np.concatenate(
        [matrix.rows(slice(start, min(start + 7, len(points)))) for start in range(0, len(points), 7)]
    )
    back = np.argsort(matrix.order)
    return rows[back][:, back]


@pytest.mark.parametrize("distance", DISTANCES)
def test_blocks_and_eigenvectors_equal_the_dense_computation(distance):
    expected = dense(POINTS, distance, 0.3)
    assert np.allclose(blockwise(POINTS, distance, 0.3), expected, atol=1e-3)
    values, vectors = np.linalg.eigh(expected)
    found = lctd.embed(POINTS, 6, LctdOptions(distance=distance, alpha=0.3))
    assert subspace_angles(found, vectors[:, np.argsort(-np.abs(values))[:6]]).max() < 1e-2


@given(GRIDS)
def test_the_transitive_distance_is_the_cophenetic_ultrametric(points):
    found = blockwise(points, "transitive")
    assert np.allclose(found, dense(points, "transitive"), atol=1e-5)
    assert (found[:, None, :] <= np.maximum(found[:, :, None], found[None])).all()


@given(GRIDS, st.floats(0, 1))
def test_lctd2_is_a_metric(points, alpha):
    found = blockwise(points, "lctd2", alpha)
    assert np.allclose(found, found.T, atol=5e-3)
    assert not found.diagonal().any()
    assert np.array_equal(found > 0.1, squareform(pdist(points)) > 0)
    assert (found[:, None, :] <= found[:, :, None] + found[None] + 5e-3).all()


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("svd", [True, False])
def test_every_variant_finds_clear_speakers(distance, svd):
    vectors, speakers = voices([20] * 8, psi=9.0)
    labels = lctd.cluster_lctd(vectors, num_clusters=8, options=LctdOptions(distance=distance, svd=svd))
    assert partition(labels) == partition(speakers)


@pytest.mark.parametrize("count", [1, 2, 25, 120])
def test_the_count_is_estimated_without_a_model(count):
    vectors, speakers = voices([12] * count, dim=60, psi=2.0)
    assert abs(lctd.estimate_num_speakers(vectors) - count) <= count // 20
    assert k_value(speakers, lctd.cluster_lctd(vectors)) > 0.9


def test_limits_are_refused(monkeypatch):
    with pytest.raises(InputError, match="cannot make 6 clusters from 5"):
        lctd.cluster_lctd(VECTORS[:5], num_clusters=6)
    monkeypatch.setattr(lctd, "MAX_WITHOUT_SVD", 100)
    with pytest.raises(InputError, match="at most 100"):
        lctd.cluster_lctd(VECTORS, num_clusters=6, options=LctdOptions(svd=False))


def test_kmeans_repeats_with_its_seed_and_uses_every_cluster():
    first, again, other = (cosine_kmeans(VECTORS, 40, num_restarts=1, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert partition(first) != partition(other)
    assert len(set(first)) == 40


def test_the_locality_constraint_keeps_a_chain_of_strays_from_joining_two_groups():
    rng = np.random.default_rng(0)
    angles = np.concatenate([rng.normal(0, 0.05, 60), rng.normal(1.2, 0.05, 60), np.linspace(0, 1.2, 200)])
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    groups = np.repeat([0, 1], 60)
    assert partition(lctd.cluster_lctd(points, num_clusters=2)[:120]) == partition(groups)
    near, far = (blockwise(points, "lctd1")[np.abs(angles).argmin(), np.abs(angles - x).argmin()] for x in (0.3, 1.0))
    assert far > 2.5 * near
