"""Channels, transcripts and corrections, through the diarize recipe."""

import csv
import json
import shutil
from pathlib import Path

import av
import numpy as np
import pympi
import pytest
from praatio import textgrid

from helpers import DEMO, ROOT, conversation, partition, refused, sh, stored, without_times, write_wav
from spkclust import score_diarization
from spkclust.audio.sides import sides_of
from spkclust.formats.rttm import Turn, read_rttm

RUN = f"{ROOT}/recipes/diarize/run.sh --report false"
ANN, BOB = "so0024", "so0981"


@pytest.fixture
def call(long_clips):
    """((samples, 2) with a party on each channel, their turns)"""
    samples, spans = conversation(long_clips, [ANN, BOB])
    channels = np.zeros((len(samples), 2))
    for start, end, speaker in spans:
        own = slice(int(start * 16000), int(end * 16000))
        channels[own, int(speaker == BOB)] = samples[own]
    return channels, [Turn("call", *span) for span in spans]


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write_tracks(path, channels):
    with av.open(path, "w") as output:
        streams = [output.add_stream("flac", rate=16000, layout="mono") for _ in channels.T]
        for stream, samples in zip(streams, channels.T, strict=True):
            frame = av.AudioFrame.from_ndarray(samples.astype(np.int16)[None], format="s16", layout="mono")
            frame.sample_rate = 16000
            frame.pts = 0
            output.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.mark.parametrize("name, write", [("call.wav", write_wav), ("call.mkv", write_tracks)])
def test_each_party_keeps_its_channel_or_track(call, name, write):
    Path("in").mkdir()
    write(f"in/{name}", call[0])
    sh(f"{RUN} in/{name} exp; label-folder --settle=0 in state.db")
    turns = read_rttm("exp/rttm")
    assert {(x.recording, x.channel) for x in turns} == {("call", "1"), ("call", "2")}
    assert partition([x.speaker for x in turns]) == partition([x.channel for x in turns])
    assert score_diarization(call[1], turns, collar=0.25).der < 0.1
    assert sorted(round(x.start, 2) for x in stored()) == sorted(round(x.start, 2) for x in turns)


def test_ordinary_stereo_is_mixed(call):
    mono = call[0].sum(axis=1)
    noise = np.random.default_rng(0).normal(0, 30, len(mono))
    kinds = {"panned": call[0] @ [[1, 0.3], [0.3, 1]], "one-sided": np.column_stack([mono, noise]), "call": call[0]}
    for name, samples in kinds.items():
        write_wav(f"{name}.wav", samples)
    assert [len(sides_of(f"{name}.wav")) for name in kinds] == [0, 0, 2]
    assert [len(sides_of("call.wav", "mix")), len(sides_of("panned.wav", "split"))] == [0, 2]


def test_a_correction_reaches_every_export_and_outlives_a_rerun_and_a_move(call):
    write_wav("job/in/call.wav", call[0].sum(axis=1))
    words = [{"word": f" w{n}", "start": x.start + 0.5, "end": x.end - 0.5} for n, x in enumerate(call[1])]
    whole = {"start": 0, "end": words[-1]["end"], "text": "".join(x["word"] for x in words), "words": words}
    Path("job/in/call.json").write_text(json.dumps({"segments": [whole]}))
    recipe = f"{RUN} --webvtt --textgrid --elan"
    sh(f"{recipe} job/in job/exp")
    assert without_times(Path("job/exp/transcripts/call.txt").read_text()).split("\n\n")[:2] == [
        "Speaker 2: w0",
        "Speaker 1: w1",
    ]
    assert all(0.8 < float(x["confidence"]) <= 1 for x in rows_of("job/exp/turns.csv"))
    sh("""spkclust make-state job/exp job/exp/state.db; name-speaker job/exp/state.db 2 'Zoë "Z" & Co'""")
    for step in ("spkclust export-result job/exp", f"{recipe} --num-clusters 2 job/in job/exp", "mv job moved"):
        sh(step)
        exp = next(Path().glob("*/exp"))
        turns = [x for x in rows_of(exp / "turns.csv") if x["name"] == 'Zoë "Z" & Co']
        times = pytest.approx([float(x[edge]) for x in turns for edge in ("start", "end")], abs=0.002)
        assert len(turns) == 4
        assert without_times((exp / "transcripts/call.txt").read_text()).startswith('Zoë "Z" & Co: w0')
        assert "<v Zoë" in (exp / "webvtt/call.vtt").read_text()
        tier = textgrid.openTextgrid(exp / "textgrid/call.TextGrid", False).getTier('Zoë "Z" & Co')
        assert [time for x in tier.entries for time in x[:2]] == times
        annotations = pympi.Eaf(str(exp / "elan/call.eaf")).get_annotation_data_for_tier('Zoë "Z" & Co')
        assert [time / 1000 for x in sorted(annotations) for time in x[:2]] == times
        talk = {x["name"]: float(x["seconds"]) for x in rows_of(exp / "speakers.csv")}
        assert talk['Zoë "Z" & Co'] == pytest.approx(sum(float(x["end"]) - float(x["start"]) for x in turns), abs=0.01)
    sh("merge-speakers moved/exp/state.db 1 2; spkclust export-result --report moved/exp")
    assert {x["speaker"] for x in rows_of("moved/exp/turns.csv")} == {"1"}
    assert "data:audio" in Path("moved/exp/report.html").read_text()


def test_whispers_own_output_gets_the_meetings_speakers():
    shutil.copy(DEMO / "meeting/dev00.json", "dev00.json")
    sh(f"{RUN} --num-clusters 2 {DEMO}/meeting/dev00.opus exp; spkclust label-transcript exp dev00.json out.json")
    assert Path("out.json").read_text() == Path("exp/transcripts/dev00.json").read_text()
    assert {x["speaker"] for x in json.loads(Path("out.json").read_text())["segments"]} == {"Speaker 1", "Speaker 2"}
    refused("spkclust label-transcript exp dev00.json dev00.json", "would be lost")
    refused("spkclust label-transcript exp dev00.json out.docx", ".srt")
    refused("spkclust label-transcript --recording=other exp dev00.json -", "dev00")
