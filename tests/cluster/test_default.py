"""The default clustering: on vectors like a network's, and on the demo's speech with the starter."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from helpers import encoded, k_value, partition, true_backend, voices
from spkclust import InputError, cluster_speakers
from spkclust.arrays import content_order, unit_rows
from spkclust.audio.decoding import decode_audio
from spkclust.audio.samples import resample
from spkclust.backend.model import Calibration
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.given import assess_labels
from spkclust.cluster.prepared import PreparedSet
from spkclust.cluster.repeats import SegmentTimes
from spkclust.cluster.resegmentation import best_path
from spkclust.corpora.simulation import VoiceSimulator, uneven_speakers
from spkclust.model.extraction import cluster_embeddings
from spkclust.scoring.profile import Levels, Profile, Space
from spkclust.scoring.same_speaker import Scorer

DIM = 192
NETWORK = Calibration(profile=Profile(Space(np.zeros(DIM)), Levels(0.8, 1, DIM**-0.5, DIM**-0.5, True)).to_bytes())


def like_a_network(speakers, seconds, sittings=None, seed=0):
    """Unit vectors of a voice, a session, and noise that grows as a clip gets shorter."""
    rng = np.random.default_rng(seed)
    sittings = np.arange(len(speakers)) if sittings is None else sittings
    drawn = [
        unit_rows(rng.normal(size=(labels.max() + 1, DIM)))[labels]
        for labels in (speakers, sittings, np.arange(len(speakers)))
    ]
    share = np.broadcast_to(seconds / (seconds + 1), len(speakers))[:, None]
    return np.sqrt(share) * (0.8**0.5 * drawn[0] + 0.2**0.5 * drawn[1]) + np.sqrt(1 - share) * drawn[2]


def test_lengths_let_one_setting_serve_short_and_long_clips():
    speakers = np.repeat(np.arange(12), 20)
    seconds = np.where(speakers < 6, 0.4, 8.0)
    vectors = like_a_network(speakers, seconds)
    found = cluster_speakers(vectors, seconds=seconds, calibration=NETWORK)
    assert (
        k_value(speakers, found.labels)
        > 0.95
        > 0.8
        > k_value(speakers, cluster_speakers(vectors, calibration=NETWORK).labels)
    )
    assert found.confidences[speakers < 6].mean() < found.confidences[speakers >= 6].mean()


@pytest.mark.parametrize("size", [3, 150])
def test_more_clips_of_each_sitting_do_not_split_a_speaker(size):
    sittings = np.repeat(np.arange(12), size)
    vectors = like_a_network(sittings // 4, np.float64(5), sittings)
    assert partition(
        cluster_speakers(vectors, seconds=np.full(len(sittings), 5), calibration=NETWORK).labels
    ) == partition(sittings // 4)


@pytest.mark.parametrize("calibration", [NETWORK, None])
def test_impostors_who_share_a_channel_stay_impostors(calibration):
    vectors = like_a_network(np.arange(50), np.float64(5)) + 0.45 * unit_rows(np.ones(DIM))
    assert cluster_speakers(vectors, seconds=np.full(50, 5), calibration=calibration).labels.max() >= 45


@pytest.mark.parametrize("scale, mean", [(1e-20, 0), (1e12, 0), (1, 0.15), (3, 50)])
def test_neither_scale_nor_a_shared_mean_matters(scale, mean):
    speakers = np.repeat(np.arange(8), 12)
    assert partition(cluster_speakers(scale * like_a_network(speakers, np.float64(4)) + mean).labels) == partition(
        speakers
    )


@pytest.mark.parametrize("backend", [None, true_backend(DIM, 1.0)], ids=["alone", "backend"])
def test_adapting_learns_directions_in_which_the_sets_voices_vary(backend):
    vectors, speakers = voices([30] * 30, DIM, psi=1.0)
    rng = np.random.default_rng(1)
    vectors = vectors + 0.8 * rng.normal(size=(len(vectors), 3)) @ rng.normal(size=(3, DIM))
    adapted, plain = (k_value(speakers, cluster_speakers(vectors, backend, adapt=x).labels) for x in (True, False))
    assert adapted > plain + 0.05


@pytest.mark.parametrize("calibration", [NETWORK, None])
def test_thousands_of_vectors_of_each_speaker_do_not_shatter(calibration):
    vectors, speakers = voices([1500] * 8, DIM, psi=1.0)
    assert partition(cluster_speakers(vectors, calibration=calibration).labels) == partition(speakers)


def test_ten_speakers_at_11025_hz_stay_ten_with_the_starter(starter, clips):
    results = (starter.try_embedding([resample(x.astype(np.float32), 16000, 11025)], 11025) for x in clips.values())
    found = {key: x for key, x in zip(clips, results, strict=True) if not isinstance(x, Exception)}
    sizes = np.bincount(cluster_embeddings(starter, list(found.values())).labels)
    assert (sizes > 1).sum() == 10
    assert (sizes == 1).sum() <= 1
    assert k_of(starter, found) > 0.95


@pytest.mark.parametrize(
    "options, count",
    [
        ({"num_clusters": 3}, 3),
        ({"num_clusters": 9}, 9),
        ({"min_clusters": 8}, 8),
        ({"max_clusters": 4}, 4),
        ({"min_clusters": 2, "max_clusters": 20}, 6),
    ],
)
def test_the_count_obeys_what_the_user_knows(options, count):
    vectors, speakers = voices([15] * 6)
    labels = cluster_speakers(vectors, **options).labels
    assert labels.max() + 1 == count
    assert len(set(zip(labels, speakers, strict=True))) == max(count, 6)


def test_counts_that_cannot_be_met_are_refused():
    for options, message in (
        ({"min_clusters": 3, "max_clusters": 2}, "contradict"),
        ({"num_clusters": 5}, "5 clusters from 4"),
    ):
        with pytest.raises(InputError, match=message):
            cluster_speakers(np.eye(4), **options)


def test_the_best_path_changes_state_only_where_that_pays():
    scores = np.array([[1, 0], [0, 0.3], [1, 0], [0, 1], [0, 1.0]])
    assert best_path(scores, np.full(5, 0.5)).tolist() == [0, 0, 0, 1, 1]
    assert best_path(scores, np.zeros(5)).tolist() == [0, 1, 0, 1, 1]


def test_overlapping_windows_follow_their_neighbours():
    speakers = np.repeat([0, 1, 0, 2, 1], 40)
    starts = 0.25 * np.arange(200)
    vectors = like_a_network(speakers, np.float64(1.5))
    vectors[20] = 0.55 * vectors[60] + 0.45 * vectors[20]
    assert partition(
        cluster_speakers(vectors, times=SegmentTimes(np.zeros(200), starts, starts + 1.5), calibration=NETWORK).labels
    ) == partition(speakers)


def test_weights_that_are_given_for_overlapping_windows_are_not_lowered_again():
    starts = 0.25 * np.arange(40)
    known = {"times": SegmentTimes(np.zeros(40), starts, starts + 1.5), "weights": np.full(40, 0.5)}
    prepared = PreparedSet.of(like_a_network(np.arange(40) // 20, np.float64(1.5)), Scorer.of(None, NETWORK), **known)
    assert prepared.ahc.embeddings.weights.tolist() == [0.5] * 40


def k_of(starter, embeddings, **options):
    return k_value(
        [key[:6] for key in embeddings], cluster_embeddings(starter, list(embeddings.values()), **options).labels
    )


def first_of_each(clips, count=15):
    return {key: samples.astype(np.float32) for key, samples in clips.items() if int(key[-3:]) < count}


def embedded(model, clips):
    results = {key: model.try_embedding([samples], 16000) for key, samples in clips.items()}
    return {key: result for key, result in results.items() if not isinstance(result, Exception)}


def test_the_starter_on_the_demo_on_one_speaker_and_on_impostors(starter, embeddings):
    assert k_of(starter, embeddings) > 0.97
    alone = [
        k_of(starter, {key: x for key, x in embeddings.items() if key[:6] == name})
        for name in {key[:6] for key in embeddings}
    ]
    assert np.mean(np.isclose(alone, 1)) >= 0.8
    longest = {key[:6]: x for key, x in sorted(embeddings.items(), key=lambda item: item[1].seconds)}
    assert cluster_embeddings(starter, list(longest.values())).labels.max() >= 7


@pytest.mark.parametrize("kind", ["mp3", "tone"])
def test_a_low_rate_mp3_and_a_squelch_tone_give_the_speakers_of_clean_audio(starter, clips, kind):
    def spoilt(samples):
        if kind == "mp3":
            return decode_audio(encoded(samples, "mp3", "libmp3lame", bit_rate=24000)).samples[:, 0]
        return samples + samples.std() * 10 ** (-15 / 20) * 2**0.5 * np.sin(
            2 * np.pi * 100 * np.arange(len(samples)) / 16000
        )

    assert k_of(starter, embedded(starter, {key: spoilt(x) for key, x in first_of_each(clips).items()})) > 0.93


def test_copies_and_other_receivers_get_one_label_and_add_no_evidence(starter, clips):
    rng = np.random.default_rng(0)
    originals = {key: x for key, x in first_of_each(clips, 8).items() if len(x) > 20000}

    def received(samples):
        heard = signal.sosfilt(
            signal.butter(2, [250, 3600], "band", fs=16000, output="sos"), samples[rng.integers(1500) :]
        )
        return heard + rng.normal(0, heard.std() / 12, len(heard))

    sets = [
        embedded(starter, {key: change(x) for key, x in originals.items()})
        for change in (np.copy, lambda x: np.rint(0.6 * x), received)
    ]
    keys = np.array([key for found in sets for key in found])
    tripled = cluster_embeddings(starter, [x for found in sets for x in found.values()])
    assert (keys[tripled.copies] == keys).all()
    assert len(set(tripled.copies)) <= 1.05 * len(originals)
    assert k_value([key[:6] for key in keys], tripled.labels) > k_of(starter, sets[0]) - 0.05


def test_overlapping_windows_as_files_give_their_speakers(starter, long_clips):
    wholes = {name: np.concatenate(long_clips[name]) for name in ("so0024", "so0981", "so2355", "so9617")}
    windows = {f"{name}{n}": whole[4000 * n :][:24000] for name, whole in wholes.items() for n in range(60)}
    assert k_of(starter, embedded(starter, windows)) > 0.95


def test_each_step_of_the_scale_moves_the_count(starter, embeddings):
    scaled = (replace(starter, calibration=replace(starter.calibration, scale=x)) for x in (0.1, 0.45, 0.8, 1.0, 2.0))
    counts = [cluster_embeddings(model, list(embeddings.values())).labels.max() for model in scaled]
    assert counts == sorted(set(counts))


def test_confidence_sees_two_people_in_one_cluster_and_one_in_two(starter, embeddings):
    speakers = np.unique([key[:6] for key in embeddings], return_inverse=True)[1]
    labels = np.where(speakers == 1, 0, np.where((speakers == 2) & (np.arange(len(speakers)) % 2 == 0), 1, speakers))
    vectors = np.stack([x.vector for x in embeddings.values()])
    seconds = np.array([x.seconds for x in embeddings.values()])
    found = assess_labels(vectors, labels, starter.backend, seconds=seconds)
    assert found.clusters.one_voice[0] < min(0.75, found.clusters.one_voice[3:].min())
    assert np.median(found.clusters.one_voice[3:]) > 0.8
    assert found.clusters.nearest[1:3].tolist() == [2, 1]
    assert found.clusters.same_as_nearest[1] > 0.9 > found.clusters.same_as_nearest[3:].max()


def test_a_search_within_cells_finds_the_same_speakers(monkeypatch):
    monkeypatch.setattr("spkclust.scoring.background._MOST_FOR_AN_INDEX", 1000)
    vectors, speakers = voices([30] * 200, dim=60)
    assert k_value(speakers, cluster_speakers(vectors).labels) > 0.99


def test_lone_segments_that_are_left_among_large_clusters_join_them():
    vectors, speakers = voices([1000] * 8, DIM, psi=1.0)
    ahc = PreparedSet.of(vectors, Scorer.of(None, NETWORK), constraints=Constraints(speakers)).ahc
    ahc = replace(ahc, constraints=Constraints.none(8000))
    labels = speakers[content_order(vectors)]
    assert partition(ahc.run(np.append(8 + np.arange(60), labels[60:]))) == partition(labels)


def test_hundreds_of_speakers_with_many_segments_each_stay_apart():
    rng = np.random.default_rng(0)
    simulator = VoiceSimulator(100, rng)
    speakers = uneven_speakers(15_000, 450, rng)
    vectors, _ = simulator.segments(simulator.voices(450)[speakers])
    assert k_value(speakers, cluster_speakers(vectors).labels) > 0.95
