from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from helpers import k_value, true_backend, voices
from spkclust.backend.files import read_backend, write_backend
from spkclust.backend.model import Calibration
from spkclust.backend.plda import Plda, train_plda
from spkclust.backend.training import fit_whitening, train_backend
from spkclust.cluster.given import query_log_odds
from spkclust.cluster.speakers import cluster_speakers
from spkclust.errors import InputError
from spkclust.model.calibration import adapted_profile, held_out_folds
from spkclust.scoring.same_speaker import Scorer

MEAN = np.array([1.0, -2, 0])
WITHIN = np.array([[1, 0.4, 0], [0.4, 2, -0.3], [0, -0.3, 0.5]])
BETWEEN = np.array([[3, -1, 0], [-1, 1, 0], [0, 0, 0.2]])


def test_planted_parameters_are_recovered_by_a_rising_objective():
    rng = np.random.default_rng(0)
    values = []
    speakers = np.repeat(np.arange(20000), rng.integers(1, 5, 20000))
    vectors = rng.multivariate_normal(MEAN, BETWEEN, 20000)[speakers] + rng.multivariate_normal(
        0 * MEAN, WITHIN, len(speakers)
    )
    plda = train_plda(vectors, speakers, num_iters=30, report=lambda _, value: values.append(value))
    assert np.allclose(plda.covariances(), [WITHIN, BETWEEN], atol=0.07)
    assert np.allclose(plda.mean, MEAN, atol=0.04)
    assert np.diff(values).min() > -1e-8
    assert values[-1] > values[0]


def test_a_score_is_a_ratio_of_gaussian_densities():
    plda = Plda.from_covariances(MEAN, WITHIN, BETWEEN)
    a, b, test = np.random.default_rng(0).normal(size=(3, 3))

    def one_speaker(*vectors):
        count = len(vectors)
        covariance = np.kron(np.ones((count, count)), BETWEEN) + np.kron(np.eye(count), WITHIN)
        return multivariate_normal(np.tile(MEAN, count), covariance).logpdf(np.concatenate(vectors))

    score = plda.scores(plda.apply((a + b)[None] / 2), plda.apply(test[None]), 2)
    assert score[0, 0] == pytest.approx(one_speaker(a, b, test) - one_speaker(a, b) - one_speaker(test))


def test_whitening_keeps_the_widest_directions_and_drops_flat_ones():
    vectors = np.random.default_rng(0).normal(size=(500, 4)) * [1, 5, 0, 3] + 7
    mean, transform = fit_whitening(vectors)
    assert np.allclose(np.cov(((vectors - mean) @ transform.T).T, bias=True), np.eye(3), atol=1e-4)
    assert np.abs(fit_whitening(vectors, dim=2)[1]).argmax(axis=1).tolist() == [1, 3]


@pytest.mark.parametrize(
    "vectors, speakers, cause",
    [
        (np.eye(4), [1, 2, 3, 4], "one segment"),
        (np.eye(4), [1] * 4, "two speakers"),
        (np.ones((4, 3)), [1, 1, 2, 2], "all the same"),
    ],
)
def test_too_little_data_names_the_cause(vectors, speakers, cause):
    with pytest.raises(InputError, match=cause):
        train_backend(vectors, np.array(speakers))


def test_fewer_vectors_than_dimensions_still_train_and_round_trip():
    vectors, speakers = voices([5] * 4, dim=100)
    backend = train_backend(vectors, speakers)
    write_backend("b", backend)
    assert read_backend("b").fingerprint == backend.fingerprint
    assert k_value(speakers, cluster_speakers(vectors, read_backend("b")).labels) > 0.8


def test_calibration_needs_speakers_to_spare():
    assert not held_out_folds(*voices([10] * 8), train_backend)


def test_calibration_learns_what_the_users_speakers_are_like_whatever_the_order():
    def in_two_far_sessions(seed):
        vectors, sessions = voices([8] * 120, dim=40, psi=1.5, seed=seed)
        return vectors + np.random.default_rng(seed + 1).normal(0, 1.1, (60, 40))[sessions // 2], sessions // 2

    def train(*_):
        return true_backend(40)

    vectors, speakers = in_two_far_sessions(0)
    found, backwards = (
        Calibration(
            profile=adapted_profile(held_out_folds(vectors[::x], speakers[::x], train), train(), None).to_bytes()
        )
        for x in (1, -1)
    )
    assert backwards == found
    write_backend("b", replace(train(), calibration=found))
    vectors, speakers = in_two_far_sessions(5)
    groups = [speakers // 3 == number for number in range(20)]
    before, after = (
        np.mean([k_value(speakers[x], cluster_speakers(vectors[x], backend).labels) for x in groups])
        for backend in (train(), read_backend("b"))
    )
    assert after >= before

    def cross_entropy(backend, person):
        """With three clips enrolled, of three more and of three of someone else's."""
        rows = np.append(np.flatnonzero(speakers == person)[:6], np.flatnonzero(speakers == (person + 1) % 60)[:3])
        log_odds = query_log_odds(vectors[rows], np.r_[0, 0, 0, 1:7], 1, Scorer.of(backend))[0]
        return np.logaddexp(0, log_odds * np.repeat([-1, 1], 3)).mean()

    before, after = (np.mean([cross_entropy(x, n) for n in range(60)]) for x in (train(), read_backend("b")))
    assert after < 0.7 * before
