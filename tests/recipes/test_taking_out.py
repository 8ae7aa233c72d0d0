"""Each speaker's audio, timed text, and the calls for Python pipelines."""

import csv
import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import spkclust
from helpers import assert_kaldi_accepts, conversation, refused, sh, write_talk, write_wav
from spkclust.audio.samples import resample
from spkclust.export.speech_clips import ClipLimits, clean_spans
from spkclust.formats.transcripts.cues import Word

ANN, BOB = "so0024", "so0981"


def rows_of(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def interview(tmp_path_factory, long_clips):
    """(a result at 22.05 kHz whose speakers are called as they are in the corpus, its true turns)"""
    job = tmp_path_factory.mktemp("interview")
    spans = write_talk(job / "in/talk.wav", long_clips, [ANN, BOB])
    write_wav(job / "in/talk.wav", resample(conversation(long_clips, [ANN, BOB])[0], 16000, 22050), 22050)
    sh("spkclust recipe diarize --report false --model starter in exp", job)
    first = rows_of(job / "exp/turns.csv")[0]["speaker"]
    sh(f"name-speaker exp {first} {ANN}; name-speaker exp {3 - int(first)} {BOB}", job)
    return job / "exp", spans


def test_each_speakers_clips_hold_that_speaker_alone_with_their_words(interview):
    exp, spans = interview
    sh(f"cp -r {exp} exp; export-state --audio=voices --min-confidence=0 exp")
    rows = rows_of("voices/metadata.csv")
    assert list(rows[0]) == ["file_name", "speaker", "recording", "start", "end", "confidence", "text"]
    assert len({(Path(x["file_name"]).parent, x["speaker"]) for x in rows}) == 2
    for x in rows:
        start, end = float(x["start"]), float(x["end"])
        assert {speaker for first, last, speaker in spans if first < end and start < last} == {x["speaker"]}
        assert {word[:6] for word in x["text"].split()} == {x["speaker"]}
        sound = soundfile.info(f"voices/{x['file_name']}")
        assert (sound.samplerate, sound.duration) == (22050, pytest.approx(end - start, abs=0.002))
    assert sum(float(x["end"]) - float(x["start"]) for x in rows) > 0.6 * sum(end - start for start, end, _ in spans)
    manifest = list(map(json.loads, Path("voices/manifest.json").read_text().splitlines()))
    assert [Path(x["audio_filepath"]) for x in manifest] == [Path("voices", x["file_name"]).absolute() for x in rows]
    assert_kaldi_accepts("voices/kaldi")
    sh(f"export-state --audio=voices --speaker={BOB} --min-seconds=0.3 --max-seconds=1.5 --min-confidence=0 exp")
    rows = rows_of("voices/metadata.csv")
    assert {x["speaker"] for x in rows} == {BOB}
    assert all(0.3 <= soundfile.info(x).duration <= 1.5 for x in Path("voices").rglob("*.wav"))
    refused("export-state --audio=none --min-seconds=60 --max-seconds=70 exp", "no clip is left")


def loaded_by_datasets(folder):
    """{part: its rows without their audio}"""
    Path("load.py").write_text(f"""
import json, datasets
datasets.Audio.encode_example = lambda self, path: {{"path": path, "bytes": None}}  # its own needs torch
parts = datasets.load_dataset("audiofolder", data_dir="{folder}", cache_dir="cache")
print(json.dumps({{x: own.remove_columns("audio").to_list() for x, own in parts.items()}}))
""")
    return json.loads(sh(f"HF_HOME={os.getcwd()}/hf {sys.executable} load.py").stdout)


def test_hugging_face_reads_the_audio_folder_and_the_parts_of_its_split(interview):
    sh(
        f"cp -r {interview[0]} exp; name-speaker exp {BOB} 'test pilot'; export-state --audio=voices --min-confidence=0 exp"
    )
    (rows,) = loaded_by_datasets("voices").values()
    assert len(rows) == len(rows_of("voices/metadata.csv"))
    assert {x["speaker"] for x in rows} == {ANN, "test pilot"}
    sh("spkclust recipe cluster --report false voices/metadata.csv again")
    sh("spkclust split-by-speaker --test=0.5 --dev=0 again parts")
    parts = loaded_by_datasets("parts")
    assert sorted({x["speaker"] for x in own} for own in parts.values()) in (
        [{ANN}, {"test pilot"}],
        [{"test pilot"}, {ANN}],
    )
    assert sum(map(len, parts.values())) == len(rows)


@given(st.integers(0, 10**6), st.floats(0.2, 2), st.floats(2.1, 8))
def test_no_clip_cuts_a_word_or_holds_another_speaker(seed, least, most):
    rng = np.random.default_rng(seed)
    edges = 5 + np.cumsum(rng.uniform(0.05, 0.6, 40)).reshape(-1, 2)
    times = 5 + np.arange(int(1000 * (edges[-1, 1] - 4.8))) / 1000
    samples = rng.standard_normal(len(times)) * np.where(np.searchsorted(edges.ravel(), times) % 2, 3000, 3)
    other = (start := rng.uniform(4, 15)), start + rng.uniform(0.1, 2)
    words = [Word("a", *x, fields={}) for x in edges.tolist()]
    for start, end in clean_spans(samples, 1000, 5, [other], words, ClipLimits(least, most)):
        assert least - 1e-6 <= end - start <= most + 1e-6
        assert end <= other[0] or start >= other[1]
        assert not any(first + 0.02 < x < last - 0.02 for first, last in edges for x in (start, end))


def test_the_dialogue_and_its_sheet_give_each_turns_time(interview):
    exp, spans = interview
    lines = (exp / "transcripts/talk.txt").read_text().strip().split("\n\n")
    assert lines[2] == f"[00:00:{int(spans[2][0] + 0.3):02d}] {ANN}: {ANN}a2 {ANN}b2"
    rows = rows_of(exp / "transcripts/talk.csv")
    assert [(x["speaker"], x["text"]) for x in rows] == [tuple(x[11:].split(": ")) for x in lines]
    assert [float(x["start"]) for x in rows] == pytest.approx([x[0] + 0.3 for x in spans], abs=0.01)


def test_one_call_names_the_turns_of_audio_in_memory_and_another_labels_a_transcript(interview, long_clips):
    exp, spans = interview
    samples = conversation(long_clips, [ANN, BOB])[0] / 32768
    turns = spkclust.diarize_audio((samples, 16000), state=exp)
    table = pandas.DataFrame(turns)
    assert table["speaker"].tolist() == [x[2] for x in spans]
    assert table["start"].tolist() == pytest.approx([x[0] for x in spans], abs=0.7)
    assert turns.annotation().labels() == [ANN, BOB]
    transcript = json.loads((exp.parent / "in/talk.json").read_text())
    labelled = spkclust.label_transcript(transcript, turns)
    assert all(word["word"][1:7] == x["speaker"] for x in labelled["segments"] for word in x["words"])
    assert len(labelled["segments"]) == len(spans)


def test_a_single_path_and_a_list_of_any_kinds_are_diarized(interview, long_clips, starter):
    path = str(interview[0].parent / "in/talk.wav")
    assert {x.recording for x in spkclust.diarize_files(path, starter)} == {path}
    other = conversation(long_clips, [BOB, "so9617"], first=4)[0].astype(np.int16)
    turns = spkclust.diarize_audio([path, {"waveform": other[None], "sample_rate": 16000}], starter)
    assert [len({x.speaker for x in turns if x.recording in own}) for own in ([path], ["1"], [path, "1"])] == [2, 2, 3]
    with pytest.raises(spkclust.InputError, match="one of"):
        turns.annotation()
