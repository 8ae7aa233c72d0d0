"""Clips of two people, and key-ups with no pause. The demo's corpus is not among those that the model was fitted on."""

import csv
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from helpers import json_of, partition, refused, sh, stored, write_wav
from spkclust import cluster_audio
from spkclust.diarize.changes import find_key_ups
from spkclust.features.changes import change_inputs

ANN, BOB, EVE = "so0024", "so0981", "so9617"


def chance(starter, samples):
    return starter.checking_voices().embed_blocks([samples.astype(np.float32)], 16000).second_voice


def test_most_clips_of_two_people_are_marked_and_few_of_one(starter, long_clips):
    pairs = [np.concatenate([one[x], other[x]]) for one, other in pairwise(long_clips.values()) for x in range(4)]
    assert np.mean([chance(starter, x) >= 0.5 for x in pairs]) > 0.7
    assert np.mean([chance(starter, x) >= 0.5 for own in long_clips.values() for x in own]) < 0.04


@pytest.mark.parametrize("seconds", [0, 0.02, 1.59, 1.61, 1.7, 1.75, 5])
@pytest.mark.parametrize("level", [0, 3000])
def test_silence_noise_and_any_length_give_finite_inputs(seconds, level):
    samples = level * np.random.default_rng(0).standard_normal(int(16000 * seconds), np.float32)
    times, inputs = change_inputs(samples, 16000)
    assert bool(len(times)) == (seconds > 1.6)
    assert all(x.shape == times.shape and np.isfinite(x).all() for x in inputs.values())


def test_clips_of_two_people_do_not_join_them(starter, long_clips):
    pure = [*long_clips[ANN][:5], *long_clips[BOB][:5]]
    mixed = [np.concatenate(x) for x in zip(long_clips[ANN][5:], long_clips[BOB][5:], strict=False)]
    found = cluster_audio([(x, 16000) for x in (*pure, *mixed)], starter)
    assert partition(found.labels[:10]) == partition([0] * 5 + [1] * 5)
    assert (found.second_voices[10:] >= 0.5).mean() > 0.7


@pytest.fixture
def folder(long_clips):
    for speaker in (ANN, BOB):
        for number in range(4):
            write_wav(f"in/{speaker}/{number}.wav", long_clips[speaker][number])
    write_wav(f"in/{ANN}/both.wav", np.concatenate([*long_clips[ANN][4:6], long_clips[BOB][4]]))
    return f"in/{ANN}/both.wav"


def test_a_result_lists_such_a_clip_and_it_anchors_no_name(folder):
    recipe = "spkclust recipe cluster --report false in exp"
    assert "second voice" in sh(recipe).stderr
    with open("exp/segments.csv", newline="") as file:
        (marked,) = (x for x in csv.DictReader(file) if float(x["second_voice"]) >= 0.5)
    assert marked["key"] == f"{ANN}/both"
    found = map(json.loads, sh("spkclust audit-labels --json exp").stdout.splitlines())
    assert [x["key"] for x in found if x["kind"] == "second-voice"] == [marked["key"]]
    sh(f"name-speaker exp {marked['speaker']} Ann")
    assert [x.key for x in stored("exp/state.db") if x.name and not x.anchor] == [marked["key"]]
    sh(f"{recipe} --second-voice false")
    assert {x.second_voice for x in stored("exp/state.db")} == {None}


def test_questions_and_enrolment_say_when_a_file_has_two_voices(folder):
    assert f"{folder} seems to hold two voices" in sh("spkclust enrol-folder state.db in").stderr
    assert str(Path(folder).absolute()) not in {x.path for x in stored()}
    assert json_of(f"spkclust identify-speaker --json state.db {folder}")["second_voice"] > 0.5
    assert "two voices" not in sh(f"spkclust identify-speaker state.db in/{BOB}/0.wav").stderr
    assert "two voices" in sh(f"spkclust verify-speaker in/{BOB} {folder}").stderr
    refused(f"enrol-speaker state.db Both {folder}", "two voices", "--insist")
    sh(f"enrol-speaker --insist state.db Both {folder}")


def exchange(long_clips):
    turns = [np.concatenate(long_clips[x][n : n + 2])[1600:-1600] for n in (0, 2) for x in (ANN, BOB, EVE)]
    return np.concatenate(turns), np.cumsum(list(map(len, turns)))[:-1] / 16000


def test_key_ups_with_no_pause_are_found_where_the_voice_changes(starter, long_clips):
    samples, changes = exchange(long_clips)
    assert find_key_ups(starter, samples.astype(np.float32), 16000) == pytest.approx(changes, abs=0.4)


def test_a_call_that_lists_one_unit_is_cut_too_and_only_its_opener_gets_the_unit(long_clips):
    write_wav(
        "in/20240131_140509County_Site__TO_4501_FROM_77.wav", np.concatenate([long_clips[x][0] for x in (ANN, BOB)])
    )
    sh("label-folder --settle=0 in state.db")
    assert [(x.speaker, x.unit, x.talkgroup) for x in stored()] == [(1, 77, 4501), (2, None, 4501)]
