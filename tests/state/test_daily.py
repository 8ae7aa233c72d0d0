"""The daily job and the questions, on audio."""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import DEMO, ENV, ROOT, conversation, json_of, refused, sh, stored, wait_until, write_wav
from networks import speaker_network
from spkclust.state.records import StoredSegment, readable_location

JOB = "label-folder --settle=0"
ANN, BOB, EVE = "so0024", "so0981", "so9617"


def rows_of(line):
    return [row.split("\t") for row in sh(line).stdout.splitlines()]


@pytest.fixture
def clusterer(long_clips):
    for name, speaker in {"Ann": ANN, "Bob": BOB}.items():
        for number in range(3):
            write_wav(f"voices/{name}/{number}.wav", long_clips[speaker][number])
        write_wav(f"{name}.wav", np.concatenate(long_clips[speaker][3:5]))
    write_wav("Eve.wav", np.concatenate(long_clips[EVE][:2]))
    Path("in").mkdir()
    sh("spkclust enrol-folder state.db voices")


def test_questions_are_answered_from_a_state_that_cannot_be_written(clusterer):
    Path("locked").mkdir()
    shutil.move("state.db", "locked")
    before = Path("locked/state.db").read_bytes()
    sh("chmod -R a-w locked")
    prefix = "setpriv --bounding-set=-dac_override spkclust" if os.geteuid() == 0 else "spkclust"
    lines = sh(f"{prefix} identify-speaker --json locked/state.db Ann.wav Bob.wav Eve.wav gone.wav").stdout.splitlines()
    assert [(x["speaker"], x["name"], x["chance"] >= 0.9) for x in map(json.loads, lines)] == [
        (1, "Ann", True),
        (2, "Bob", True),
        *[(None, None, False)] * 2,
    ]
    assert rows_of(f"{prefix} identify-speaker locked/state.db Eve.wav")[0][1] == "not known"
    alike = rows_of(f"{prefix} find-voice --count=3 locked/state.db Bob.wav")
    assert [(Path(x[0]).parent.name, x[1], x[5]) for x in alike] == [("Bob", "0.00", "Bob")] * 3
    assert os.listdir("locked") == ["state.db"]
    assert Path("locked/state.db").read_bytes() == before
    sh("chmod -R u+w locked")


def test_a_question_leaves_format_1_as_it_is(long_clips):
    shutil.copy(ROOT / "tests/fixtures/state-v1-daily.db", "state.db")
    write_wav("a.wav", np.concatenate(long_clips[ANN][-3:]))
    assert json_of("spkclust identify-speaker --json state.db a.wav")["candidates"][0]["name"] == "Zoë"
    assert Path("state.db").read_bytes() == (ROOT / "tests/fixtures/state-v1-daily.db").read_bytes()


def test_a_file_is_known_by_its_audio(clusterer):
    sh("cp Ann.wav 'in/a\tb.wav'; cp Eve.wav in/e.wav; touch -d 2020-02-02 in/*")
    first = rows_of(f"{JOB} --links=in/links in state.db")
    assert [row[3:] for row in first] == [["Ann"], []]
    assert stored()[-1].heard < 1.6e9
    sh(f"move-segments state.db Bob '{first[0][0]}'; spkclust undo state.db; forget-voice --segment=in/e.wav state.db")
    sh("mv in moved; mv moved/e.wav moved/again.wav")
    assert all(link.exists() for link in Path("moved/links").glob("*/a*"))
    assert rows_of(f"{JOB} moved state.db") == []
    assert stored()[-1].path.endswith("moved/a\tb.wav")
    sh("mv moved/a?b.wav moved/renamed.wav")
    assert rows_of(f"{JOB} moved state.db") == []
    assert len(stored()) == 7
    assert stored()[-1].path.endswith("renamed.wav")
    sh("cp Bob.wav moved/renamed.wav; cp voices/Ann/0.wav moved/e.wav")
    assert sorted(row[3] for row in rows_of(f"{JOB} moved state.db")) == ["Ann", "Bob"]
    assert stored()[6].path is None
    assert [x.copy_of for x in stored() if x.key == "e.wav"] == [1]


def test_the_turns_of_a_long_recording_join_under_the_names_it_knows(clusterer, long_clips):
    samples, spans = conversation(long_clips, [ANN, EVE, BOB], 12, first=3)
    write_wav("in/meeting.wav", samples)
    write_wav("in/lecture.wav", np.concatenate(long_clips[EVE]))
    rows = rows_of(f"{JOB} in state.db")
    assert [len(row) for row in rows if "lecture" in row[0]] == [3]
    heard = {}
    for _, speaker, _, _, _, start, end in (
        row for row in rows if "meeting" in row[0] and float(row[6]) > float(row[5]) + 1
    ):
        middle = (float(start) + float(end)) / 2
        heard.setdefault(next(who for a, b, who in spans if a - 0.3 < middle < b + 0.3), set()).add(speaker)
    assert (heard[ANN], heard[BOB]) == ({"1"}, {"2"})
    assert not heard[EVE] & {"1", "2"}
    assert rows_of(f"{JOB} in state.db") == []


@pytest.mark.parametrize("polling", ["false", "true"])
def test_two_watchers_with_links_inside_print_each_file_once(long_clips, polling):
    write_wav("in/first.wav", long_clips[BOB][0])
    command = [*JOB.split(), "--watch", f"--polling={polling}", "--poll=0.05", "in", "state.db"]
    with open("out", "ab") as output:
        watchers = [
            subprocess.Popen([*command, f"--links=in/{x}"], env=ENV, stdout=output) for x in ("links", "others")
        ]
    wait_until(lambda: len(list(Path("in").glob("*/speaker-*/*"))) == 2)
    for number in range(4):
        write_wav(f"staged/day/{number}.wav", long_clips[ANN][number])
    Path("staged/day").rename("in/day")
    wait_until(lambda: len(list(Path("in").glob("*/speaker-*/*"))) == 10)
    for watcher in watchers:
        watcher.terminate()
    assert [watcher.wait() for watcher in watchers] == [0, 0]
    assert len(Path("out").read_text().splitlines()) == len(stored()) == 5


def test_a_state_moves_to_another_model_and_refuses_the_old_one(clusterer):
    sh(f"cp Eve.wav Bob.wav in; {JOB} in state.db; forget-voice --segment=Eve.wav state.db; rm voices/Ann/0.wav")
    speaker_network("tiny.onnx")
    refused(f"{JOB} --model=tiny.onnx in state.db", "built with starter", "tiny.onnx", "change-model")
    assert "0.wav" in sh("spkclust change-model --model=tiny.onnx state.db new.db").stderr
    assert [(x.key, x.speaker, x.name, x.confirmed) for x in stored("new.db")] == [
        (x.key, x.speaker, x.name, x.confirmed) for x in stored()[1:]
    ]
    assert rows_of(f"mv in/Eve.wav in/back.wav; cp Ann.wav in; {JOB} in new.db")[0][0].endswith("Ann.wav")
    assert len(stored("new.db")) == 7
    refused(f"{JOB} --model=starter in new.db", "tiny.onnx")
    refused("spkclust change-model --model=starter state.db new.db", "there already")
    sh("export-state --csv=x.csv --report=x.html new.db")
    with open("x.csv", newline="") as file:
        assert all(float(row["end"]) >= float(row["seconds"]) > 1 for row in csv.DictReader(file))


@pytest.mark.parametrize(("path", "is_read"), [("/a|b.wav", True), ("cat a.wav |", False), ("cat a.wav | \t", False)])
def test_a_stored_command_is_never_taken_for_a_file(path, is_read):
    segment = StoredSegment("a", 1, None, 1.0, 1, False, 0.0, path)
    assert readable_location(segment) == (path if is_read else None)


def test_a_state_and_its_exports_are_for_their_owner_and_the_report_names_no_folder(clusterer):
    Path("in/broken 1.wav").write_text("not audio")
    write_wav("in/call 1.wav", soundfile.read("Eve.wav", dtype="int16")[0])
    sh(f"umask 022; {JOB} in state.db; spkclust change-model --model=starter-1 state.db new.db")
    sh("umask 022; export-state --csv=x.csv --report=x.html --vectors=ark:x.ark --links=links state.db")
    for name in ("state.db", "new.db", "x.csv", "x.html", "x.ark", "links"):
        assert Path(name).stat().st_mode & 0o077 == 0, name
    assert os.getcwd() not in Path("x.html").read_text()
    assert '"broken 1.wav"' in Path("x.html").read_text()
    assert list(Path("links").glob("*/call 1.wav"))
    refused("export-state --csv=new.db state.db", "new.db is a state")


def test_links_of_the_users_own_stay(clusterer):
    sh("mkdir -p links/speaker-1; ln -s ../../Eve.wav links/speaker-1/mine.wav; export-state --links=links state.db")
    sh("forget-voice --speaker=Ann state.db; export-state --links=links state.db")
    assert sorted(x.name for x in Path("links").glob("speaker-*")) == ["speaker-1", "speaker-2-Bob"]


def test_a_file_replaced_by_one_of_equal_size_and_date_is_new(clusterer, long_clips):
    def put(speaker):
        write_wav("in/a.wav", np.concatenate(long_clips[speaker][3:6])[:96000])
        os.utime("in/a.wav", (1e9, 1e9))
        sh("prepare-data in data")
        return rows_of(f"{JOB} in state.db")[0][1], Path("data/audio.stamps").read_text()

    first, second = put(ANN), put(BOB)
    assert (first[0], second[0]) == ("1", "2")
    assert first[1] != second[1]


def test_a_file_that_release_0_2_decoded_otherwise_is_not_new(clusterer):
    sh(f"cp {DEMO}/audio/so0560.opus in; {JOB} --diarize-above=0 in state.db")
    with closing(sqlite3.connect("state.db")) as database, database:
        (stamp,) = database.execute("SELECT stamp FROM files").fetchone()
        database.execute("UPDATE files SET audio = x'01', stamp = ?", [stamp.rpartition(" ")[0]])
        database.execute("UPDATE segments SET audio = x'01' WHERE key = 'so0560.opus'")
    assert rows_of(f"{JOB} in state.db") == []
    assert len(stored()) == 7


@pytest.mark.parametrize("polling", ["false", "true"])
def test_a_watcher_outlives_an_odd_name_and_a_new_folder(clusterer, polling):
    command = [*JOB.split(), "--watch", f"--polling={polling}", "--poll=0.05", "in", "state.db"]
    with open("out", "wb") as output, subprocess.Popen(command, env=ENV, stdout=output) as watcher:
        steps = ["true", r"cp Eve.wav in/$'caf\xe9.wav'", "mv in old; mkdir in", "rm -r in; sleep 0.5; mkdir in"]
        try:
            for number, (step, name) in enumerate(zip(steps, ["Ann", "Bob", "Eve", "voices/Ann/0"], strict=True)):
                sh(f"{step}; sleep 0.3; cp {name}.wav staged; mv staged in/{number}.wav")
                wait_until(lambda number=number: f"{number}.wav" in Path("out").read_text())
        finally:
            watcher.terminate()


def test_every_relabelling_is_announced_with_its_count(long_clips):
    shutil.copy(ROOT / "tests/fixtures/state-v1-daily.db", "state.db")
    with closing(sqlite3.connect("state.db")) as database, database:
        database.execute("UPDATE segments SET speaker = 4, voice = 4 WHERE NOT confirmed AND id % 2")
        database.execute("REPLACE INTO settings VALUES ('since_reclustering', '70')")
    before = {x.key: x.speaker for x in stored()}
    write_wav("in/so0024-001.wav", long_clips[ANN][0])
    os.utime("in/so0024-001.wav", (1e9, 1e9))
    done = sh(f"{JOB} in state.db")
    changed = sum(before[x.key] != x.speaker for x in stored())
    assert changed > 10
    assert f"relabelled {changed} stored segments" in done.stderr
    assert "labelled 0 new files" in done.stderr


def test_a_truth_value_may_follow_its_option_as_a_word(clusterer):
    assert json_of("spkclust identify-speaker --json true state.db Ann.wav")["speaker"] == 1
    assert sh("list-speakers --json False state.db").stdout == sh("list-speakers state.db").stdout


def test_a_short_file_with_two_voices_gets_its_turns(clusterer, long_clips):
    parts = [np.concatenate(long_clips[x][3:])[: 7 * 16000] for x in (ANN, BOB)]
    write_wav("in/short.wav", np.concatenate(parts))
    rows = rows_of(f"{JOB} in state.db")
    assert [row[1] for row in rows] == ["1", "2"]
    assert float(rows[1][5]) == pytest.approx(7, abs=1)
    write_wav("other/short.wav", np.concatenate(parts[::-1]))
    assert len(rows_of(f"{JOB} --diarize-above=0 other state.db")) == 1


def test_a_long_file_with_no_speech_gets_no_speaker():
    write_wav("in/hiss.wav", np.random.default_rng(0).normal(0, 30, 16000 * 25))
    events = [json.loads(x) for x in sh(f"{JOB} --json in state.db").stdout.splitlines()]
    assert [x["event"] for x in events] == ["skip"]
    assert not stored()
