"""The packaged model with a profile of CAM++, which it has never seen, on vectors of real speech.

`make bench-accuracy` has the held-out figures.

The fixture holds 50 speakers of Common Voice (Mozilla and its contributors; CC0): as recorded, at 8 kHz and
through codec2. The other fixture has its vectors of the pack.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, k_value, partition, true_backend
from spkclust import InputError, cluster_speakers
from spkclust.arrays import unit_rows
from spkclust.backend import Calibration
from spkclust.backend.training import train_smoothed_backend
from spkclust.cluster.given import exclusive_posteriors, query_log_odds
from spkclust.cluster.online import PosteriorRule
from spkclust.cluster.repeats import SegmentTimes
from spkclust.cluster.rules import Clues, Context
from spkclust.evaluate.purity import well_placed
from spkclust.model.profiling import measure_profile
from spkclust.resources import SAME_SPEAKER_MODEL
from spkclust.scoring.background import Background
from spkclust.scoring.measuring import KnownSpeech
from spkclust.scoring.profile import profile_from
from spkclust.scoring.same_speaker import SameSpeakerModel, Scorer, packaged_model
from spkclust.scoring.statistics import ClusterStatistics

FIXTURE = np.load(ROOT / "tests" / "fixtures" / "campplus-vectors.npz")
SPEAKERS, SECONDS = FIXTURE["speakers"], FIXTURE["seconds"]
CONDITIONS = {name: FIXTURE[name].astype(np.float32) for name in ("clean", "narrowband", "codec2")}
PACK = dict(np.load(ROOT / "tests" / "fixtures" / "campplus-pack.npz"))
PACK = KnownSpeech(**PACK | {"vectors": PACK["vectors"].astype(np.float32)})
TALKERS = np.flatnonzero(np.bincount(SPEAKERS) >= 5)


@cache
def campplus():
    return Calibration(profile=measure_profile(PACK, None, packaged_model()).to_bytes())


def with_channel(vectors, strength, rng):
    return vectors + strength * np.linalg.norm(vectors, axis=1, keepdims=True) * unit_rows(rng.normal(size=192))


def clustered(vectors, rows=slice(None)):
    return cluster_speakers(vectors[rows], calibration=campplus(), seconds=SECONDS[rows])


@pytest.mark.parametrize("condition, least", [("clean", 0.97), ("narrowband", 0.94), ("codec2", 0.85)])
def test_a_shared_channel_does_not_merge_people_and_what_is_sure_is_right(condition, least):
    found = clustered(CONDITIONS[condition])
    assert k_value(SPEAKERS, found.labels) > least
    sure = found.confidences >= 0.9
    assert sure.mean() > 0.5
    assert well_placed(SPEAKERS, found.labels)[sure].mean() > (0.9 if condition == "codec2" else 0.95)


def test_a_channel_that_the_profile_does_not_know_cancels_too():
    vectors = with_channel(CONDITIONS["clean"], 0.6, np.random.default_rng(0))
    assert k_value(SPEAKERS, clustered(vectors).labels) > 0.95


def test_turning_scaling_and_shifting_a_networks_output_changes_no_label():
    rng = np.random.default_rng(0)
    turn, shift = np.linalg.qr(rng.normal(size=(192, 192)))[0], 30 * rng.normal(size=192)
    profile = measure_profile(replace(PACK, vectors=PACK.vectors @ turn / 7 + shift), None, packaged_model())
    vectors = CONDITIONS["narrowband"]
    found = cluster_speakers(
        vectors @ turn / 7 + shift, calibration=Calibration(profile=profile.to_bytes()), seconds=SECONDS
    )
    assert partition(found.labels) == partition(clustered(vectors).labels)


@pytest.mark.parametrize("condition, least", [("clean", 0.95), ("narrowband", 0.92)])
def test_with_no_model_named_the_set_shows_its_own_levels(condition, least):
    assert k_value(SPEAKERS, cluster_speakers(CONDITIONS[condition], seconds=SECONDS).labels) > least


def test_ten_people_who_share_a_strong_channel_are_each_known_again():
    vectors = with_channel(CONDITIONS["narrowband"], 0.9, np.random.default_rng(0))
    people = [np.flatnonzero(x == SPEAKERS) for x in TALKERS[:10]]
    stored = np.concatenate([rows[1:] for rows in people])
    rule = PosteriorRule(None, campplus())
    rule.load(vectors[stored], SPEAKERS[stored], None, Context(SECONDS[stored]))
    answers = [
        rule.decide(vectors[x], Clues(SECONDS[x]), is_query=True).posteriors.get(SPEAKERS[x], 0) for x, *_ in people
    ]
    assert np.mean(np.array(answers) >= 0.9) >= 0.8


def test_two_people_who_talk_on_a_line_that_the_profile_does_not_know_stay_two():
    rng = np.random.default_rng(0)
    counts = []
    for _ in range(30):
        rows = rng.permutation(np.flatnonzero(np.isin(SPEAKERS, rng.choice(TALKERS, 2, replace=False))))
        vectors = with_channel(CONDITIONS["narrowband"][rows], 0.6, rng)
        starts = 11.0 * np.arange(len(rows))  # each in a segmentation window of its own
        times = SegmentTimes(np.zeros(len(rows), int), starts, starts + 2.5, 3 * np.arange(len(rows)))
        counts.append(cluster_speakers(vectors, calibration=campplus(), times=times).labels.max() + 1)
    assert counts.count(2) >= 24


@pytest.mark.parametrize("condition", ["clean", "narrowband"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_small_groups(condition, count):
    rng = np.random.default_rng(0)
    groups = [np.isin(SPEAKERS, rng.choice(TALKERS, count, replace=False)) for _ in range(20)]
    assert np.mean([k_value(SPEAKERS[x], clustered(CONDITIONS[condition], x).labels) for x in groups]) > 0.95


def test_fifty_different_people_stay_apart():
    assert clustered(CONDITIONS["clean"], np.unique(SPEAKERS, return_index=True)[1]).labels.max() + 1 >= 45


@pytest.mark.parametrize("condition, most", [("clean", 0.01), ("narrowband", 0.01), ("codec2", 0.02)])
def test_one_enrolled_speaker_is_named_and_impostors_on_the_same_channel_are_not(condition, most):
    vectors = CONDITIONS[condition]
    true = []
    false = []
    for speaker in TALKERS:
        own = np.flatnonzero(speaker == SPEAKERS)
        rule = PosteriorRule(None, campplus())
        rule.load(vectors[own[:3]], np.ones(3, int), None, Context(SECONDS[own[:3]]))
        for named, rows in ((true, own[3:]), (false, np.flatnonzero(speaker != SPEAKERS)[::4])):
            named += [rule.decide(vectors[x], Clues(SECONDS[x]), is_query=True).posteriors[1] >= 0.9 for x in rows]
    assert np.mean(true) > 0.8
    assert np.mean(false) < most


def test_among_the_clusters_of_a_set_only_the_enrolled_speaker_is_found():
    enrolled = np.flatnonzero(TALKERS[0] == SPEAKERS)[:2]
    labels = SPEAKERS.copy()
    labels[enrolled] = 50
    log_odds = query_log_odds(CONDITIONS["narrowband"], labels, 50, Scorer.of(None, campplus()), seconds=SECONDS)
    assert np.flatnonzero(exclusive_posteriors(log_odds) >= 0.9).tolist() == [TALKERS[0]]


def test_a_trained_backend_leaves_the_profile_at_work():
    half = SPEAKERS % 2 == 0
    backend = train_smoothed_backend(CONDITIONS["clean"][half], SPEAKERS[half])
    calibration = Calibration(profile=measure_profile(PACK, backend, packaged_model()).to_bytes())
    found = cluster_speakers(CONDITIONS["narrowband"][~half], backend, calibration=calibration, seconds=SECONDS[~half])
    assert k_value(SPEAKERS[~half], found.labels) > 0.93


@given(st.integers(0, 49), st.integers(0, 49), st.booleans())
def test_the_probability_is_symmetric_and_the_scale_shifts_its_log_odds(first, second, is_query):
    scorer, strict = Scorer.of(None, campplus()), Scorer.of(None, campplus().with_scale(0.9))
    background = Background(ClusterStatistics.of(scorer.embeddings(CONDITIONS["clean"], SECONDS), SPEAKERS))
    left, right = (background.members(np.array([x])) for x in (first, second))
    log_odds = scorer.log_odds(background, left, right, is_query=is_query)
    assert scorer.log_odds(background, right, left, is_query=is_query) == pytest.approx(log_odds, abs=1e-3)
    assert strict.log_odds(background, left, right, is_query=is_query) == pytest.approx(log_odds - 2.5, abs=1e-3)


def test_a_clusters_statistics_are_those_of_its_pairs():
    embeddings = Scorer.of().embeddings(CONDITIONS["clean"][:9], SECONDS[:9])
    weights = np.outer(embeddings.shares, embeddings.shares) * (1 - np.eye(9))
    expected = np.average(embeddings.points @ embeddings.points.T, weights=weights)
    assert ClusterStatistics.of(embeddings, np.zeros(9, int)).target_scores[0] == pytest.approx(expected, abs=1e-5)


def test_the_files_are_written_as_they_were_read_and_a_damaged_one_is_refused():
    for content, read in (
        (SAME_SPEAKER_MODEL.read_bytes(), SameSpeakerModel.from_bytes),
        (campplus().profile, profile_from),
    ):
        assert read(content).to_bytes() == content
        with pytest.raises(InputError, match="damaged"):
            read(content[:-100])


def test_vectors_of_another_dimension_are_refused():
    for backend in (None, true_backend()):
        with pytest.raises(InputError, match="dimension"):
            cluster_speakers(np.eye(30), backend, calibration=campplus())
