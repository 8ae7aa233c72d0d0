from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from helpers import json_of, refused, sh, true_backend, voices
from spkclust.evaluate.protocol import draw_session, run_session
from spkclust.evaluate.purity import error_detection_auc, score_purity
from spkclust.evaluate.verification import ErrorRates, TrialScorer


@pytest.mark.parametrize(
    "speakers, clusters, acp, asp, purity, accuracy",
    [
        ("aabb", "2211", 1, 1, 1, 1),
        ("aabb", "1111", 1 / 2, 1, 1 / 2, 1 / 2),
        ("aabb", "1234", 1, 1 / 2, 1, 1 / 2),
        ("aaabbb", "112223", (2 + 5 / 3 + 1) / 6, (5 / 3 + 5 / 3) / 6, 5 / 6, 4 / 6),
    ],
)
def test_purity_by_hand(speakers, clusters, acp, asp, purity, accuracy):
    found = score_purity(list(speakers), list(clusters))
    assert (found.acp, found.asp, found.purity, found.accuracy) == pytest.approx((acp, asp, purity, accuracy))
    assert found.k == pytest.approx((acp * asp) ** 0.5)


@pytest.mark.parametrize("shape", [(7, 20), (20, 7), (3, 3), (40, 40)])
@pytest.mark.parametrize("noise", [0.1, 0.5, 1])
def test_accuracy_is_the_best_assignment(shape, noise):
    for rng in map(np.random.default_rng, range(20)):
        speakers, clusters = rng.integers(shape, size=(60, 2)).T
        clusters = np.where(rng.random(60) < noise, clusters, speakers % shape[1])
        table = np.zeros(shape)
        np.add.at(table, (speakers, clusters), 1)
        found = score_purity(speakers, clusters)
        assert found.accuracy == table[linear_sum_assignment(-table)].sum() / 60
        assert found.purity == table.max(axis=0).sum() / 60


def test_error_detection_by_hand():
    assert (
        error_detection_auc(np.array([0, 0, 1, 1, 1]), np.array([0, 0, 0, 1, 1]), np.array([9, 5, 5, 1, 9])) == 2.5 / 4
    )


def test_missing_keys_are_reported():
    Path("truth").write_text("a x\nb x\nc y\n")
    Path("labels").write_text("a 1\nb 1\nd 2\ne 2\n")
    figures = json_of("score-purity --json truth labels")
    assert (figures["k"], figures["num_missing_labels"], figures["num_missing_speakers"]) == (1, 1, 2)
    assert "missing from truth: d, e" in sh("score-purity truth labels").stderr
    refused("echo z 1 | score-purity truth -", "no key in common")


def test_error_rates_by_hand():
    rates = ErrorRates.from_scores(np.array([1.0, 2, 3, 5, 4, 6, 7, 8]), np.arange(8) >= 4)
    assert rates.eer == 0.25
    assert rates.min_dcf(p_target=0.5, c_fa=100) == 0.25
    assert ErrorRates.from_scores(np.zeros(8), np.arange(8) >= 4).eer == 0.5


def test_min_dcf_equals_a_sweep_of_every_threshold():
    rng = np.random.default_rng(0)
    is_target = rng.random(2000) < 0.2
    scores = np.round(rng.normal(size=2000) + 2 * is_target, 1)
    costs = [0.1 * np.mean(scores[is_target] < x) + 0.99 * np.mean(scores[~is_target] >= x) for x in [*scores, np.inf]]
    assert ErrorRates.from_scores(scores, is_target).min_dcf(c_miss=10) == pytest.approx(min(costs) / 0.1)


def test_few_trials_and_many_score_alike():
    vectors, speakers = voices([3] * 40)
    scorer = TrialScorer(vectors, speakers, vectors, true_backend())
    models, tests = np.divmod(np.arange(40 * 120), 120)
    assert np.allclose(scorer.score(models, tests)[::400], scorer.score(models[::400], tests[::400]))


def test_a_session_follows_section_4_4():
    vectors, speakers = voices([60] * 40)
    session = draw_session(speakers, 30, (80, 20), np.random.default_rng(0))
    assert len(set(speakers[session.offline])) == 24
    assert len(set(speakers[session.online])) == 30
    assert not set(session.offline) & set(session.online)
    assert len(session.offline) / 24 == pytest.approx(0.2 * 34, rel=0.1)
    assert len(session.online) / 30 == pytest.approx(0.8 * 34, rel=0.1)
    views = run_session(vectors, speakers, session, true_backend(), rule="posterior")
    assert views["increment only"].num_segments == len(session.online)
    assert views["incremental"].k > 0.97


def test_voxcelebs_trials_are_read_as_kaldis():
    Path("a-key").write_text("1 id1/a.wav id1/b.wav\n0 id1/a.wav id2/c.wav\n")
    Path("kaldi").write_text("id1/a.wav id1/b.wav target\nid1/a.wav id2/c.wav nontarget\n")
    Path("scores").write_text("id1/a.wav id1/b.wav 2.5\nid1/a.wav id2/c.wav -1\n")
    assert sh("score-verification a-key scores").stdout == sh("score-verification kaldi scores").stdout.replace(
        "kaldi", "a-key"
    )
