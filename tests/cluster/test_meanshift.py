import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from helpers import k_value, keyed, partition, refused, sh, true_backend, voices, write_table
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.lctd.clustering import cluster_lctd
from spkclust.cluster.meanshift.offline import cluster_meanshift, merge_modes, shift_to_modes
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.cluster.speakers import cluster_speakers
from spkclust.evaluate.purity import error_detection_auc
from spkclust.scoring.neighbours import NeighbourIndex, exact_search
from spkclust.scoring.similarity import Similarity

BACKEND = true_backend()
METHODS = {
    "paper": lambda vectors: cluster_meanshift(vectors, BACKEND),
    "refined": lambda vectors: cluster_speakers(vectors, BACKEND).labels,
    "untrained": lambda vectors: cluster_speakers(vectors).labels,
    "lctd": lambda vectors: cluster_lctd(vectors, BACKEND),
}


def test_algorithm_2_equals_a_plain_loop():
    vectors, _ = voices([12] * 6, psi=1.0)
    backend = true_backend(psi=1.0)
    expected = []
    for point in vectors:
        seen = []
        while True:
            scores = backend.plda.scores(backend.to_plda_space(point[None]), backend.to_plda_space(vectors))[0]
            members = {row for row in np.argsort(-scores)[:15] if scores[row] >= 0}
            point = vectors[sorted(members)].mean(axis=0) if members else point
            if not members or members in seen:
                break
            seen.append(members)
        expected.append(point)
    assert np.allclose(shift_to_modes(vectors, backend, MeanShiftOptions(k=15)), expected, atol=1e-5)


def test_algorithm_1_by_hand():
    vectors = np.array([[0.0], [1], [2], [10], [11], [20]])
    options = MeanShiftOptions(score="euclidean", bandwidth=1.4, threshold=0.6)
    assert shift_to_modes(vectors, None, options).ravel().tolist() == [0.5, 1, 1.5, 10.5, 10.5, 20]
    assert cluster_meanshift(vectors, None, options).tolist() == [0, 0, 0, 1, 1, 2]


def test_merging_gives_connected_components():
    modes = np.random.default_rng(0).random((3000, 2))
    assert partition(merge_modes(modes, 0.018)) == partition(connected_components(cdist(modes, modes) < 0.018)[1])


@pytest.mark.parametrize("count, k", [(5, 9), (1000, 1), (3001, 10), (20000, 3)])
def test_exact_search_equals_sorting(count, k):
    queries, targets = np.split(np.random.default_rng(0).normal(size=(70 + count, 6)).astype(np.float32), [70])
    assert np.array_equal(exact_search(queries, targets, k)[1], np.argsort(-queries @ targets.T, axis=1)[:, :k])


def test_the_approximate_index_finds_most_neighbours_and_the_same_speakers():
    vectors, speakers = voices([30] * 300)
    queries = Similarity("plda", BACKEND).queries(vectors[:500])
    targets = Similarity("plda", BACKEND).targets(vectors)
    exact, rough = (NeighbourIndex(targets, exact=how).search(queries, 5)[1] for how in (True, False))
    assert (rough[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.95
    assert k_value(speakers, cluster_speakers(vectors, BACKEND, search="approximate").labels) > 0.99


@pytest.mark.parametrize("method", METHODS)
def test_order_never_matters_even_with_duplicates(method):
    vectors, _ = voices([15] * 8, psi=0.8)
    vectors = np.concatenate([vectors, vectors[:20]])
    order = np.random.default_rng(1).permutation(len(vectors))
    labels = METHODS[method](vectors)
    assert np.array_equal(METHODS[method](vectors[order]), labels[order])
    assert np.array_equal(labels[:20], labels[-20:])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "vectors", [np.ones((1, 30)), np.ones((40, 30)), np.zeros((3, 30))], ids=["one", "same", "zero"]
)
def test_one_vector_however_often_is_one_cluster(method, vectors):
    assert not METHODS[method](vectors).any()


@pytest.mark.parametrize(
    "sizes", [[40], [3000], [20] * 60, [300, 100, 20, 5, 2, 1, 1], [1000] * 3 + [20] * 20, [3] * 40], ids=len
)
def test_the_default_finds_the_count_at_any_balance(sizes):
    vectors, speakers = voices(sizes)
    labels = cluster_speakers(vectors, BACKEND).labels
    assert k_value(speakers, labels) > 0.98
    assert abs(labels.max() + 1 - len(sizes)) <= len(sizes) // 20


def test_low_confidence_points_at_errors():
    vectors, speakers = voices([25] * 20, psi=0.7)
    found = cluster_speakers(vectors, true_backend(psi=0.7))
    assert error_detection_auc(speakers, found.labels, found.confidences) > 0.8


def test_constraints_join_and_separate():
    vectors, speakers = voices([20] * 3)
    groups = np.where(speakers < 2, 7, -1)
    groups[np.flatnonzero(speakers == 2)[:2]] = 8, 9
    labels = cluster_speakers(vectors, BACKEND, constraints=Constraints(groups)).labels
    assert len(set(labels[groups == 7])) == 1
    assert len(set(labels[groups >= 0])) == 3


@pytest.mark.parametrize("k", [1, 3, 8, 9, 40])
def test_an_index_that_probes_every_list_finds_what_sorting_does(k):
    rng = np.random.default_rng(k)
    targets, queries = (rng.standard_normal((count, 12), np.float32) for count in (300, 50))
    scores, nearest = NeighbourIndex(targets, exact=False).search(queries, k)
    wanted = np.argsort(-(queries @ targets.T), axis=1)[:, :k]
    np.testing.assert_array_equal(nearest, wanted)
    np.testing.assert_allclose(scores, np.take_along_axis(queries @ targets.T, wanted, axis=1), atol=1e-5)


@pytest.mark.parametrize(
    "option", ["--num-clusters=2", "--utt2dur=x", "--scale 0.5", "--method=refined", "--segments=x"]
)
def test_the_command_sends_options_of_the_default_method_to_cluster_speakers(option):
    refused(f"cluster-meanshift {option} ark:x.ark out", "use cluster-speakers")


def test_the_command_runs_the_papers_method_and_says_so():
    vectors, _ = voices([9, 3, 1, 1])
    write_table("x.ark", keyed(vectors))
    assert "the paper's mean shift" in sh("cluster-meanshift ark:x.ark out").stderr
    assert partition("out") == partition(keyed(cluster_meanshift(vectors)))
