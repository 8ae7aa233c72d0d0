"""Subsegments and turns, with a network that knows the truth."""

import numpy as np
import pytest

from spkclust.diarize.subsegments import (
    FRAME_SECONDS,
    Subsegment,
    chosen_samples,
    find_subsegments,
    frame_time,
    runs_of,
)
from spkclust.diarize.turns import rebuild_turns
from spkclust.evaluate.diarization import score_diarization
from spkclust.formats.rttm import Turn

# Each speaker is one bit of the samples.
TRUTH = [
    Turn("r", *x) for x in [(0.5, 7.0, "1"), (6.0, 14.0, "2"), (9.0, 9.6, "4"), (16.0, 21.0, "4"), (21.0, 27.3, "1")]
]


class KnowingNetwork:
    def activity(self, samples):
        """It numbers the speakers differently in each window, as the real one does."""
        bits = np.pad(samples, (0, 160_000 - len(samples)))[495::270][:589].astype(int)
        return np.roll((bits[:, None] & [1, 2, 4]) > 0, int(samples.sum()) % 3, axis=1).astype(np.float32)


def recording(seconds):
    samples = np.zeros(round(16000 * seconds), np.float32)
    for turn in TRUTH:
        samples[round(16000 * turn.start) : round(16000 * turn.end)] += int(turn.speaker)
    return samples


def audio_of(subsegment, samples):
    return chosen_samples(
        samples[round(16000 * subsegment.segment.start) : round(16000 * subsegment.segment.end)], subsegment.activity
    )


@pytest.mark.parametrize("seconds", [27.5, 30, 35.01])
def test_turns_come_back_with_their_overlap(seconds):
    samples = recording(seconds)
    subsegments = list(find_subsegments("r", np.array_split(samples, 7), 16000, KnowingNetwork()))
    heard = {x.segment.key: np.bincount(audio_of(x, samples).astype(int)) for x in subsegments}
    assert all(counts.max() > 0.9 * counts.sum() for counts in heard.values())  # no overlapped frames, unless all are
    labels = {key: str({6: 4}.get(counts.argmax(), counts.argmax())) for key, counts in heard.items()}
    for bridge, collar in ((False, 0.03), (True, 0.16)):
        turns = rebuild_turns(subsegments, labels, bridge=bridge)
        assert score_diarization(TRUTH, turns, collar=collar).der == pytest.approx(0, abs=1e-3)


def test_a_change_of_speaker_that_the_network_misses_is_cut_at_the_pause():
    class OneSpeaker:
        def activity(self, samples):
            return np.outer(np.arange(589) < 270, [1, 0, 0]).astype(np.float32)

    samples = np.random.default_rng(0).normal(0, 999, 160_000).astype(np.float32)
    samples[35_000:36_500] = 0
    first, second = (subsegment.segment for subsegment in find_subsegments("r", [samples], 16000, OneSpeaker()))
    assert first.end == second.start == pytest.approx(2.23, abs=0.05)


def test_windows_cover_the_marked_speech_once():
    subsegments = list(find_subsegments("r", [np.zeros(160_000, np.float32)], 16000, marks=[(1, 5.2), (7, 7.5)]))
    votes = np.bincount(
        np.concatenate([x.first_frame + np.arange(len(x.activity)) for x in subsegments]),
        np.concatenate([x.activity[:, 0] for x in subsegments]),
    )
    assert set(votes.round(4)) == {0, 1}
    assert max(x.seconds for x in subsegments) <= 1.51
    assert np.allclose(
        [list(map(frame_time, run)) for run in runs_of(votes > 0)], [(1, 5.2), (7, 7.5)], atol=FRAME_SECONDS
    )


def test_a_short_subsegment_with_no_label_goes_to_its_neighbour_and_a_long_one_to_nobody():
    subsegments = list(
        find_subsegments("r", [np.zeros(320_000, np.float32)], 16000, marks=[(1, 2.4), (3, 3.5), (10, 11.5)])
    )
    subsegments[2] = Subsegment(subsegments[2].segment, np.ones((200, 2)))
    turns = rebuild_turns(subsegments, {subsegments[0].segment.key: "a"}, bridge=False)
    assert [(round(x.start, 1), round(x.end, 1), x.speaker) for x in turns] == [(1, 2.4, "a"), (3, 3.5, "a")]


def test_a_pause_is_bridged_unless_it_is_the_turn_of_another_or_may_be_on_another_channel():
    marks = [(1, 2), (3.2, 4), (4.1, 5.1), (5.2, 6)]
    subsegments = list(find_subsegments("r", [np.zeros(160_000, np.float32)], 16000, marks=marks))
    labels = dict(zip((x.segment.key for x in subsegments), "aaba", strict=True))
    assert [x.speaker for x in rebuild_turns(subsegments, labels)] == list("aba")
    sides = {"r": ("call", "1"), "s": ("call", "2")}
    assert [x.speaker for x in rebuild_turns(subsegments, labels, sides=sides)] == list("aaba")


def test_a_stretch_that_two_windows_find_is_embedded_once_and_keeps_both_their_votes():
    subsegments = list(find_subsegments("r", [recording(30)], 16000, KnowingNetwork()))
    twins = [x for x in subsegments if min(x.local_speakers) >= 0]
    assert twins
    assert all(np.diff(np.array(x.local_speakers) // 3) == 1 for x in twins)
    heard = np.bincount([frame for x in subsegments for frame in x.embedded_frames])
    assert heard.sum() < 1.5 * np.count_nonzero(heard)
    frames = np.concatenate([x.first_frame + np.arange(len(x.activity)) for x in subsegments])
    votes = np.bincount(frames, np.concatenate([x.activity[:, 0] for x in subsegments]))
    talking = [sum(x.start < frame_time(frame) < x.end for x in TRUTH) for frame in range(len(votes))]
    assert np.mean(np.abs(votes - talking) < 1e-3) > 0.99
