import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from helpers import k_value, partition, true_backend, voices
from spkclust import LctdClustering, PldaMeanShift, SpeakerClustering

VECTORS, SPEAKERS = voices([20] * 6)


@parametrize_with_checks([SpeakerClustering(), PldaMeanShift(), LctdClustering()])
def test_scikit_learns_own_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one of them is skipped
    check(estimator)


@pytest.mark.parametrize("kind", [SpeakerClustering, PldaMeanShift, LctdClustering])
@pytest.mark.parametrize("backend", [None, true_backend()], ids=["alone", "backend"])
def test_lists_give_the_speakers(kind, backend):
    assert partition(kind(backend=backend).fit_predict(VECTORS.tolist())) == partition(SPEAKERS)


@pytest.mark.parametrize("kind", [SpeakerClustering, PldaMeanShift])
def test_partial_fit_goes_on_with_the_same_numbers(kind):
    estimator = kind().fit(VECTORS[:80])
    labels = [
        *estimator.labels_,
        *estimator.partial_fit(VECTORS[80:100]).labels_,
        *estimator.partial_fit(VECTORS[100:]).labels_,
    ]
    assert k_value(SPEAKERS, labels) > 0.97


def test_partial_fit_starts_from_nothing():
    assert k_value(SPEAKERS, SpeakerClustering().partial_fit(VECTORS).labels_) > 0.95
