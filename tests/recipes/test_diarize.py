import csv
import os
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT, conversation, json_of, melody, need, refused, sh, write_wav
from networks import segmentation_network
from spkclust import diarize_files, load_vectors, score_diarization
from spkclust.formats.rttm import Turn, read_rttm, rttm_bytes

RUN = f"{ROOT}/recipes/diarize/run.sh"
CASTS = {"monday": ["so0024", "so0981", "so9617"], "tuesday": ["so0981", "so2355"]}


@pytest.fixture
def reference(long_clips):
    turns = []
    for first, (name, cast) in enumerate(CASTS.items()):
        samples, spans = conversation(long_clips, cast, 4 * len(cast), 4 * first)
        write_wav(f"in/{name}.wav", samples)
        turns += [Turn(name, *span) for span in spans]
    Path("ref.rttm").write_bytes(rttm_bytes(turns))
    return turns


def speakers_of(rttm):
    return {(turn.recording, turn.speaker) for turn in read_rttm(rttm)}


def test_speakers_are_linked_named_and_written_in_every_form(reference, long_clips):
    write_wav("voices/Ann <b>/a.wav", np.concatenate(long_clips["so0024"][4:]))
    sh(f"{RUN} --enrol voices --audacity --webvtt in exp")
    errors = json_of("score-der --json --linked --collar=0.25 ref.rttm exp/rttm")
    assert errors["der"] < 0.2
    assert errors["confusion"] < 0.03
    assert len(speakers_of("exp/rttm")) == 5
    assert len(load_vectors("ark:exp/speakers.ark")[0]) == 4
    with open("exp/turns.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(read_rttm("exp/rttm"))
    assert {row["name"] for row in rows} == {"", "Ann <b>"}
    assert Path("exp/audacity/monday.txt").read_text().splitlines()[0].endswith("\tAnn <b>")
    assert "<v Ann &lt;b&gt;>" in Path("exp/webvtt/monday.vtt").read_text()
    assert Path("exp/report.html").exists()
    sh("spkclust make-state exp state.db; export-state --rttm=state.rttm state.db")
    assert speakers_of("state.rttm") == speakers_of("exp/rttm")

    assert "stage 2" not in sh(f"{RUN} --link false --report false in exp").stderr
    assert len({speaker for _, speaker in speakers_of("exp/rttm")}) == 5
    assert not Path("exp/webvtt").exists()
    for option, count in (("--num-clusters 6", 6), ("--max-clusters 2", 2)):
        sh(f"{RUN} {option} --report false in exp")
        assert len({speaker for _, speaker in speakers_of("exp/rttm")}) == count


def test_the_users_marks_and_segmentation_file_are_followed(reference):
    Path("marks.rttm").write_bytes(rttm_bytes(reference[1:]))
    sh(f"{RUN} --speech-marks marks.rttm --segmentation {segmentation_network('s.onnx')} --report false --nj 2 in exp")
    errors = score_diarization(reference[1:], read_rttm("exp/rttm"))
    assert errors.missed < 0.02
    assert errors.false_alarm < 0.02
    refused(f"{RUN} --segmentation pyanote in exp", "pyanote", "pyannote, none")


def test_recordings_with_little_or_nothing_in_them(long_clips):
    one = np.concatenate(long_clips["so0024"])
    for name, samples in {
        "silence": np.zeros(80000),
        "one": one,
        "short": one[8000:16000],
        "music": melody(12),
    }.items():
        write_wav(f"in/{name}.wav", samples)
    Path("in/broken.mp3").write_text("not audio")
    sh(f"{RUN} in exp")
    assert speakers_of("exp/rttm") >= {("one", "1")}
    assert {x for x, _ in speakers_of("exp/rttm")} == {"one", "short"}
    assert len(speakers_of("exp/rttm")) == 2
    reasons = dict(line.split(maxsplit=1) for line in Path("exp/skipped").read_text().splitlines())
    assert set(reasons) == {"silence", "music", "broken"}
    assert "not readable" in reasons["broken"]
    assert "music" in reasons["music"]
    sh(f"rm in/one.wav in/short.wav; {RUN} in exp")
    assert Path("exp/rttm").read_text() == ""
    assert not Path("exp/report.html").exists()


def test_one_call_from_files_to_turns(reference):
    turns = diarize_files(["in/monday.wav"], num_clusters=3)
    assert {turn.speaker for turn in turns} == {"1", "2", "3"}
    assert {turn.recording for turn in turns} == {"in/monday.wav"}


def test_the_hubs_segmentation_network_finds_turns_and_overlap(long_clips):
    need(network := os.environ.get("PYTEST_SEGMENTATION"), "the hub's segmentation network, which `make test` fetches")
    samples, spans = conversation(long_clips, ["so0024", "so0981"], 10)
    interruption = long_clips["so0981"][-1][:32000]
    start = spans[4][0]
    samples[round(16000 * start) :][:32000] += interruption
    write_wav("in/talk.wav", samples)
    sh(f"{RUN} --segmentation {network} --report false in exp")
    found = read_rttm("exp/rttm")
    reference = [Turn("talk", *x) for x in [*spans, (start, start + 2, "so0981")]]
    assert score_diarization(reference, found, collar=0.25).der < 0.15
    assert len({x.speaker for x in found if x.start < start + 1.2 < x.end}) == 2
