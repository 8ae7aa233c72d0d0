"""The state through its commands: live pipes, kills, a full disk, and the daily job."""

import csv
import shutil
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import ENV, ROOT, json_of, keyed, partition, refused, sh, true_backend, voices, write_table
from spkclust.backend.files import write_backend
from spkclust.kaldi.objects import encode_array
from spkclust.state.store import Store

VECTORS = keyed(voices([100] * 30)[0])
INCREMENTAL = ["cluster-incremental", "--backend=backend", "--recluster-every=60", "state.db", "ark:-", "-"]


@pytest.fixture(autouse=True)
def _backend(_in_scratch_folder):
    write_backend("backend", true_backend())


def start(command=INCREMENTAL):
    return subprocess.Popen(command, env=ENV, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def send(process, keys, text=False):
    with suppress(BrokenPipeError):
        for key in keys:
            process.stdin.write(key.encode() + (b" " if text else b" \0B") + encode_array(VECTORS[key], text=text))


def assert_all_stored(printed):
    with closing(sqlite3.connect("state.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with Store("state.db") as store:
        first_labels = {segment.key: str(segment.first_speaker) for segment in store.segments()}
    assert printed
    assert printed.items() <= first_labels.items()
    return first_labels


@pytest.mark.parametrize("text", [False, True])
def test_each_label_comes_at_once_and_is_already_stored(text):
    with start() as process:
        for key in list(VECTORS)[:3]:
            send(process, [key], text)
            assert_all_stored(dict([process.stdout.readline().decode().split()]))
    assert process.returncode == 0


def test_killed_at_random_points_it_loses_no_printed_label():
    rng = np.random.default_rng(0)
    printed = {}
    stored = {}
    for _ in range(7):
        with start() as process:
            fresh = [key for key in VECTORS if key not in stored][:140]
            send(process, fresh[:1])
            output = process.stdout.readline()
            feeder = threading.Thread(target=send, args=(process, fresh[1:]))
            feeder.start()
            time.sleep(rng.exponential(0.04))
            process.kill()
            feeder.join()
            output += process.stdout.read()
        printed.update(line.split() for line in output.decode().splitlines())
        stored = assert_all_stored(printed)
    write_table("x.ark", {key: VECTORS[key] for key in stored})
    unbroken = sh("cluster-incremental --backend=backend --recluster-every=60 other.db ark:x.ark -").stdout
    assert dict(map(str.split, unbroken.splitlines())) == stored


@pytest.mark.parametrize("kilobytes", [330, 700])
def test_a_full_disk_loses_no_printed_label(kilobytes):
    write_table("x.ark", dict(list(VECTORS.items())[:1000]))
    line = "cluster-incremental --backend=backend state.db ark:x.ark -"
    done = sh(f"ulimit -f {kilobytes}; {line}", check=False)
    (error,) = (x for x in done.stderr.splitlines() if "relabelled" not in x)
    assert done.returncode == 1
    assert "state.db" in error
    assert "disk" in error
    assert len(assert_all_stored(dict(map(str.split, done.stdout.splitlines())))) < 1000
    assert len(sh(line).stdout.splitlines()) == 1000


def test_two_writers_both_finish():
    keys = list(VECTORS)
    write_table("a.ark", {key: VECTORS[key] for key in keys[:300]})
    write_table("b.ark", {key: VECTORS[key] for key in keys[300:600]})
    line = "cluster-incremental --backend=backend state.db"
    done = sh(f"{line} ark:a.ark a & {line} ark:b.ark b; wait $!; cat a b")
    assert len(assert_all_stored(dict(map(str.split, done.stdout.splitlines())))) == 600


def test_names_stay_text_and_a_state_can_be_rebuilt():
    write_table("x.ark", dict(list(VECTORS.items())[:200]))
    write_backend("newer", true_backend(psi=3.5))
    sh("""
        cluster-incremental --backend=backend --offline state.db ark:x.ark labels
        name-speaker state.db 2 '=HYPERLINK("x"),é'
        export-state --csv=x.csv --labels=exported --vectors=ark:old.ark state.db
        cluster-incremental --backend=newer --initial-labels=exported new.db ark:old.ark rebuilt
    """)
    refused("cluster-incremental --backend=newer state.db ark:x.ark labels", "another backend", "export-state")
    assert Path("labels").read_text() == Path("exported").read_text() == Path("rebuilt").read_text()
    assert json_of("list-speakers --json state.db")[1]["name"] == '=HYPERLINK("x"),é'
    with open("x.csv", encoding="utf-8-sig", newline="") as file:
        assert {row["name"] for row in csv.DictReader(file)} == {"", '\'=HYPERLINK("x"),é'}


def test_the_daily_job_does_only_what_is_new(clips):
    Path("in/day 2").mkdir(parents=True)
    keys = [key for key in clips if len(clips[key]) > 48000]
    keys = keys[:3] + keys[-3:]
    for key in keys[:-1]:
        soundfile.write(f"in/{key}.flac", clips[key], 16000)
    soundfile.write("in/silence.wav", np.zeros(16000), 16000)
    job = f"{ROOT}/recipes/daily/run.sh --settle 0.1 --links in/by-speaker in state.db"
    first = sh(job)
    assert "silence.wav: no speech" in first.stderr
    soundfile.write(f"in/day 2/{keys[-1]}.WAV", clips[keys[-1]], 16000)
    second = sh(job)
    assert "silence" not in second.stderr
    assert len(second.stdout.splitlines()) == 1
    rows = [line.split("\t") for line in (first.stdout + second.stdout).splitlines()]
    assert partition({Path(path).stem: speaker for path, speaker, _ in rows}) == partition(
        {key: key[:6] for key in keys}
    )
    sh(f"name-speaker state.db {rows[-1][1]} ../Ann; forget-voice --speaker={rows[0][1]} state.db")
    assert sh(job).stdout == ""
    assert [x.name for x in Path("in/by-speaker").glob("[!.]*")] == [f"speaker-{rows[-1][1]}-..%2FAnn"]
    assert {link.resolve().stem for link in Path("in/by-speaker").glob("*/*")} == set(keys[3:])


def test_watching_waits_for_a_file_that_is_being_written(clips):
    Path("in").mkdir()
    soundfile.write("whole.wav", clips["so0024-000"], 16000)
    soundfile.write("in/first.wav", clips["so0024-001"], 16000)
    data = Path("whole.wav").read_bytes()
    with start(["label-folder", "--watch", "--settle=0.5", "--poll=0.05", "in", "state.db"]) as process:
        assert b"first.wav" in process.stdout.readline()
        with open("in/slow.wav", "wb", buffering=0) as file:
            file.write(data[:60000])
            time.sleep(1.5)  # longer than --settle: only the header shows that more is to come
            file.write(data[60000:])
        assert b"slow.wav" in process.stdout.readline()
        shutil.copy("whole.wav", "in/copy.wav")
        assert b"copy.wav" in process.stdout.readline()
        process.terminate()
    with Store("state.db") as store:
        vectors = dict(store.vectors())
    assert np.array_equal(vectors["slow.wav"], vectors["copy.wav"])
