"""Shared by the tests: running commands as a user does, and made-up data with known answers."""

import io
import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from shell import run_lines
from spkclust.audio.decoding import read_audio
from spkclust.audio.samples import resample
from spkclust.backend.model import Backend
from spkclust.backend.plda import Plda
from spkclust.evaluate.purity import score_purity
from spkclust.kaldi.data import DataFolder
from spkclust.kaldi.tables import open_table, read_labels
from spkclust.state import Store

ROOT = Path(__file__).resolve().parents[1]
DEMO = ROOT / "demo"
STARTER = ROOT / "models" / "starter"
ENV = {
    **os.environ,
    "PATH": os.pathsep.join([str(ROOT / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
    # Test processes already run side by side.
    "SPKCLUST_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def need(present, what):
    """Skip aloud, except in CI, where nothing may be missing."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_program(name):
    need(shutil.which(name), f"{name} on PATH")


def sh(line, cwd=None, check=True, **more):
    """Lines for bash. Those of our commands to which a shell adds nothing run in this process."""
    done = run_lines(line, cwd, ENV, **more)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def refused(line, *words, cwd=None):
    """The command fails with one line of its own, which holds all the words."""
    done = sh(line, cwd, check=False)
    errors = [text for text in done.stderr.splitlines() if ": error: " in text]
    assert done.returncode != 0, done.stderr
    assert len(errors) == 1, done.stderr
    assert all(word in errors[0] for word in words), errors[0]


def write_short_demo(folder):
    """Each speaker's first twelve segments, as WAV. Commands get through it much sooner than through the demo."""
    for name in ("segments", "utt2spk", "trials"):
        (folder / name).write_text(re.sub(r"(?m)^.*so\d+-0(1[2-9]|[2-9]\d).*\n", "", (DEMO / name).read_text()))
    recordings = DataFolder.read(DEMO).recordings
    for key, path in recordings.items():
        audio = read_audio(path)
        write_wav(folder / f"{key}.wav", audio.samples[:, 0], audio.rate)
    (folder / "wav.scp").write_text("".join(f"{key} {folder}/{key}.wav\n" for key in recordings))


def json_of(line):
    return json.loads(sh(line).stdout)


def write_table(name, entries):
    with open_table(name if ":" in str(name) else f"ark:{name}") as table:
        for key, value in entries.items():
            table.write(key, value)


def keyed(rows, prefix="u"):
    return {f"{prefix}{number:04d}": row for number, row in enumerate(rows)}


def write_lines(path, entries):
    Path(path).write_text("".join(f"{key} {value}\n" for key, value in entries.items()))


def partition(labels):
    """The groups, whatever their numbers, of an array, a dictionary or a labels file."""
    if isinstance(labels, str | Path):
        labels = read_labels(str(labels))
    groups = {}
    for key, label in labels.items() if isinstance(labels, dict) else enumerate(labels):
        groups.setdefault(label, set()).add(key)
    return set(map(frozenset, groups.values()))


def k_value(speakers, labels):
    return score_purity(speakers, labels).k


def voices(sizes, dim=30, psi=4.0, seed=0):
    """(shuffled float32 vectors, their speakers), drawn from the model that `true_backend` describes."""
    rng = np.random.default_rng(seed)
    speakers = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    vectors = rng.normal(0, psi**0.5, (len(sizes), dim))[speakers] + rng.normal(size=(len(speakers), dim))
    return vectors.astype(np.float32), speakers


def true_backend(dim=30, psi=4.0):
    plda = Plda(np.zeros(dim), np.eye(dim) * (1 + psi) ** 0.5, np.full(dim, psi))
    return Backend(plda)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def encoded(samples, container, codec, rate=16000, bit_rate=None, codec_options=None, **options):
    """16 kHz samples on the 16-bit scale as a file of FFmpeg's making."""
    file = io.BytesIO()
    with av.open(file, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono", options=codec_options or {})
        stream.bit_rate = bit_rate or stream.bit_rate or 48000
        floats = resample(samples.astype(np.float32) / 32768, 16000, rate)
        frame = av.AudioFrame.from_ndarray(floats[None], format="flt", layout="mono")
        frame.sample_rate = rate
        frame.pts = 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def write_wav(path, samples, rate=16000):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.clip(samples, -32768, 32767).astype(np.int16), rate)


def melody(seconds=6, note=0.4, seed=0):
    """Plucked chords."""
    time = np.arange(int(16000 * note)) / 16000
    rng = np.random.default_rng(seed)
    chords = 196 * 2 ** ((rng.choice([0, 2, 5, 7, 9], (int(seconds / note), 1)) + np.array([0, 4, 7])) / 12)
    partials = np.arange(1, 6)[:, None, None]
    return 1500 * np.concatenate(
        [
            (np.sin(2 * np.pi * partials * x[:, None] * time) / partials).sum(axis=(0, 1)) * np.exp(-3 * time)
            for x in chords
        ]
    )


def conversation(long_clips, speakers, turns=8, first=0):
    """(samples, [(start, end, speaker)]): the speakers take turns, with a pause between."""
    parts = []
    spans = []
    now = 0.0
    for turn in range(turns):
        speaker = speakers[turn % len(speakers)]
        samples = long_clips[speaker][(first + turn // len(speakers)) % len(long_clips[speaker])]
        parts += [np.zeros(8000), samples]
        spans.append((now + 0.5, now := now + 0.5 + len(samples) / 16000, speaker))
    return np.concatenate(parts), spans


def assert_kaldi_accepts(folder):
    """The conditions of Kaldi's validate_data_dir.sh --no-feats --no-text, which its packaged builds do not include."""
    names = ("wav.scp", "utt2spk", "spk2utt", "segments", "reco2file_and_channel")
    lists = {
        x: [line.split() for line in Path(folder, x).read_text().splitlines()]
        for x in names
        if Path(folder, x).exists()
    }
    keys = {name: [row[0] for row in rows] for name, rows in lists.items()}
    assert all(own and own == sorted(set(own)) for own in keys.values())
    assert lists["utt2spk"] == sorted(lists["utt2spk"], key=lambda row: row[::-1])
    assert lists["utt2spk"] == [[key, row[0]] for row in lists["spk2utt"] for key in row[1:]]
    segments = lists.get("segments", [[key, key, 0, 1] for key in keys["wav.scp"]])
    assert all(len(row) == 4 and float(row[3]) > float(row[2]) for row in segments)
    assert [row[0] for row in segments] == keys["utt2spk"]
    assert sorted({row[1] for row in segments}) == keys["wav.scp"]
    assert keys.get("reco2file_and_channel", keys["wav.scp"]) == keys["wav.scp"]
    assert all(len(row) == 3 and row[2] in "AB" for row in lists.get("reco2file_and_channel", []))


def stored(state="state.db"):
    with Store(state, read_only=True) as store:
        return store.segments()


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def files_holding(folder, *traces):
    """Those with any of these texts or bytes in them or in their names."""
    traces = [x.encode() if isinstance(x, str) else x for x in traces]
    return [path for path, content in contents(folder).items() if any(x in content or x in bytes(path) for x in traces)]


def write_talk(path, long_clips, speakers, turns=8, first=0):
    """A conversation, and beside it a transcript with two words for each turn. Returns its turns."""
    samples, spans = conversation(long_clips, speakers, turns, first)
    write_wav(path, samples)
    words = [
        {"word": f" {speaker}{'ab'[half]}{number}", "start": start + 0.3 + half * 1.1, "end": start + 0.7 + half * 1.1}
        for number, (start, _, speaker) in enumerate(spans)
        for half in (0, 1)
    ]
    text = "".join(x["word"] for x in words)
    whole = {"start": 0, "end": words[-1]["end"], "text": text, "words": words}
    Path(path).with_suffix(".json").write_text(json.dumps({"text": text, "segments": [whole]}))
    return spans


def without_times(dialogue):
    return re.sub(r"(?m)^\[\d\d:\d\d:\d\d\] ", "", dialogue)
