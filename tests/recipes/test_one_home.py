"""What people do next with a result: none of it undoes what was there."""

import csv
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from helpers import (
    ENV,
    ROOT,
    contents,
    files_holding,
    json_of,
    partition,
    refused,
    sh,
    stored,
    without_times,
    write_talk,
    write_wav,
)
from spkclust import score_diarization
from spkclust.formats.rttm import read_rttm
from spkclust.kaldi.tables import load_vectors, read_labels
from spkclust.state import Store

RUN = "spkclust recipe diarize --model starter --report false"
ANN, BOB, EVE = "so0024", "so0981", "so9617"


@pytest.fixture(scope="module")
def made(tmp_path_factory, long_clips):
    job = tmp_path_factory.mktemp("job")
    write_talk(job / "in/talk.wav", long_clips, [ANN, BOB])
    sh(f"{RUN} --textgrid --elan in exp", job)
    return job


@pytest.fixture
def result(made):
    """Its (Ann's number, Bob's), in the working folder."""
    sh(f"cp -r {made}/. .")
    first, second, *_ = read_rttm("exp/rttm")
    return first.speaker, second.speaker


def dialogue(path="exp/transcripts/talk.txt"):
    return without_times(Path(path).read_text()).strip().split("\n\n")


def views():
    names = ("rttm", "turns.csv", "labels", "transcripts/talk.txt", "transcripts/talk.json", "elan/talk.eaf")
    return {name: Path("exp", name).read_bytes() for name in names}


def test_every_command_takes_the_folder_and_a_turn_has_one_key(result):
    sh(
        "spkclust export-result --report exp; list-changes exp; spkclust find-voice exp in/talk.wav; recluster-state exp"
    )
    keys = [x.key for x in stored("exp/state.db")]
    assert sorted(keys) == list(read_labels("exp/labels"))
    assert all(f'"{key}"' in Path("exp/report.html").read_text() for key in keys)
    assert len(json_of("list-speakers --json exp")) == 2
    with closing(sqlite3.connect("exp/state.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_the_daily_job_finds_the_same_tracks_and_reclustering_keeps_them(result, long_clips):
    write_talk("in/other.wav", long_clips, [BOB, EVE, ANN], 9, first=4)
    sh(f"{RUN} in exp")
    wanted = read_rttm("exp/rttm")
    for step in ("spkclust recipe daily --model starter --settle 0 in state.db", "recluster-state state.db"):
        sh(f"{step}; export-state --rttm=daily.rttm state.db; sed -i 's/[.]wav//' daily.rttm")
        assert score_diarization(wanted, read_rttm("daily.rttm")).der < 1e-6
    assert len(json_of("list-speakers --json state.db")) == 3
    sh("export-state --transcripts=again state.db")
    for folder in ("state.db.transcripts", "again"):
        assert [x.partition(": ")[2] for x in dialogue(f"{folder}/talk.txt")] == [
            x.partition(": ")[2] for x in dialogue()
        ]


def test_a_transcript_that_comes_later_is_written_and_follows_corrections(result):
    job = "spkclust recipe daily --model starter --settle 0 in state.db"
    sh(f"mv in/talk.json .; {job}; mv talk.json in; {job}; name-speaker state.db 1 Ann")
    assert sum(x.startswith("Ann: ") for x in dialogue("state.db.transcripts/talk.txt")) == 4


def test_unrelated_audio_changes_no_byte_of_a_named_interview(result, clips):
    sh(f"name-speaker exp {result[0]} Ann; name-speaker exp {result[1]} Bob")
    before = views()
    for key in [key for key in clips if key[:6] not in (ANN, BOB)][::2]:
        write_wav(f"more/{key}.wav", clips[key])
    sh("spkclust recipe daily --settle 0 more exp; recluster-state exp")
    assert len(stored("exp/state.db")) > 90
    assert {x: y for x, y in views().items() if x != "turns.csv"} == {
        x: y for x, y in before.items() if x != "turns.csv"
    }


@pytest.mark.parametrize("options, count", [("--num-clusters 3", 3), ("--num-clusters 1", 1), ("--model starter-1", 2)])
def test_a_rerun_keeps_what_was_said_obeys_elsewhere_and_can_still_undo(result, options, count):
    sh(f"name-speaker exp {result[0]} Ann")
    named = [x for x in read_rttm("exp/rttm") if x.speaker == "Ann"]
    sh(f"{RUN} {options} in exp")
    assert set(named) <= set(turns := read_rttm("exp/rttm"))
    assert len({x.speaker for x in turns}) == count
    assert re.findall(r"so\w+", Path("exp/transcripts/talk.txt").read_text()) == re.findall(
        r'"word": " (\w+)"', Path("in/talk.json").read_text()
    )
    sh("spkclust undo exp")
    assert "Ann" not in Path("exp/rttm").read_text()


def test_a_stretch_goes_to_another_speaker_with_its_words_and_comes_back(result):
    sh("spkclust export-result exp")  # the copy's own paths
    before = views()
    sh(f"move-segments exp {result[1]} talk@1.5-2.4")
    for step in ("true", f"{RUN} --elan --stage 1 in exp", "spkclust undo exp; spkclust redo exp"):
        sh(step)
        assert dialogue()[0] == f"Speaker {result[0]}: {ANN}a0"
        assert dialogue()[1].startswith(f"Speaker {result[1]}: {ANN}b0")
        assert [x.speaker for x in read_rttm("exp/rttm") if x.start < 2.39 and x.end > 1.51] == [result[1]]
    (moved,) = (x for x in stored("exp/state.db") if x.key == "talk@1.50-2.40")
    assert (moved.confirmed, moved.confidence) == (True, 1)
    sh("spkclust undo exp")
    assert views() == before
    refused("move-segments exp new talk@500-501", "within the recording")
    refused("move-segments exp new other@1-2", "no recording other")


def test_nothing_that_we_wrote_holds_a_forgotten_person_and_no_rerun_brings_them_back(result):
    sh(f"""name-speaker exp {result[0]} Annabel; spkclust export-result --report exp; mkdir out
        export-state --csv=out/all.csv --transcripts=out/words --vectors=ark:out/x.ark --links=out/links exp
        export-state --speaker=Annabel --report=out/page.html exp; spkclust label-transcript exp in/talk.json out/x.srt""")
    with Store("exp/state.db") as store:
        hers = [x for x in store.segments() if x.name]
        traces = ["Annabel", ANN, *(x.key for x in hers), *(store.vector(x.id)[:4].tobytes() for x in hers)]
    pieces = dict(zip(*load_vectors(f"ark:{next(Path('exp/pieces').glob('vector.*.ark'))}"), strict=True))
    traces += [pieces[key][:4].tobytes() for key, x in read_labels("exp/clustering/labels").items() if x == result[0]]
    assert all(files_holding("exp", trace) for trace in traces)
    mine = contents("in")
    listed = sh("forget-voice --speaker=Annabel exp").stdout.splitlines()
    assert sorted(listed) == [str(x.absolute()) for x in sorted(mine)]
    left = dialogue()
    assert left[:2] == ["[removed]", f"Speaker {result[1]}: {BOB}a1 {BOB}b1"]
    assert contents("in") == mine
    for step in (
        "true",
        f"{RUN} in exp",
        f"{RUN} --num-clusters 2 --stage 1 in exp",
        f"echo >>in/talk.json; {RUN} in exp",
    ):
        sh(step)
        assert not files_holding("exp", *traces), step
        assert not files_holding("out", *traces), step
        assert dialogue() == left
    assert BOB in Path("out/x.srt").read_text()


def test_forgotten_speech_is_silent_in_another_persons_turn(result):
    from spkclust.state.forgotten import Forgotten, Stretch
    from spkclust.state.recordings import read_segment

    with Store("exp/state.db") as store, store.transaction():
        turn = store.segments()[0]
        (overlapping := Forgotten()).add_stretch(turn.audio, Stretch(None, turn.start + 1, turn.start + 2))
        store.mark_forgotten(overlapping)
        samples, rate = read_segment(store, turn, 10)
    assert np.any(samples[:rate])
    assert not np.any(samples[rate : 2 * rate])


def test_a_filtered_export_holds_only_what_passed(result):
    key = stored("exp/state.db")[1].key
    sh(f"mkdir out; export-state --text={key} --transcripts=out/words --report=out/page.html exp")
    assert dialogue("out/words/talk.txt") == [f"Speaker {result[1]}: {BOB}a1 {BOB}b1"]
    assert not files_holding("out", ANN, f"{BOB}a3")


def test_a_file_edited_by_hand_is_left_alone_and_no_export_deletes_another(result):
    edited = Path("exp/textgrid/talk.TextGrid")
    edited.write_text(text := edited.read_text() + "my notes\n")
    assert "edited" not in sh("spkclust export-result --report exp; spkclust export-result --webvtt exp").stderr
    done = sh(f"name-speaker exp {result[0]} 'Speaker {result[1]}'")
    assert "talk.new.TextGrid" in done.stderr
    sh(f"{RUN} --textgrid --elan --report true in exp")
    assert edited.read_text() == text
    assert Path("exp/textgrid/talk.new.TextGrid").read_text().count('name = "Speaker') == 2
    assert len({x.partition(":")[0] for x in dialogue()}) == 2
    assert all(Path("exp", x).exists() for x in ("report.html", "elan/talk.eaf", "webvtt/talk.vtt"))


def test_on_a_full_disk_the_files_stay_and_the_next_command_brings_them_up_to_date(result):
    sh("spkclust export-result --report exp")
    before = views()
    with Store("exp/state.db") as store, store.action("naming"):
        store.set_name(int(result[0]), "Ann")
    limit = Path("exp/report.html").stat().st_size // 1024 - 20
    refused(f"ulimit -f {limit}; spkclust export-result exp", "report.html")
    assert views() == before
    assert not list(Path("exp").rglob("*.partial"))
    sh("list-speakers exp")
    assert dialogue()[0].startswith("Ann: ")


def stage_lists():
    return {x: x.read_bytes() for stage in ("data", "turns") for x in Path("exp", stage).iterdir() if x.is_file()}


def test_a_correction_encodes_no_recording_again_but_forgetting_does(result, monkeypatch):
    def sounds():
        return re.findall(r'"sound":"\w+","audio":"([^"]+)"', Path("exp/report.html").read_text())

    sh("spkclust export-result --report exp")
    (before,) = sounds()
    with monkeypatch.context() as patch:
        patch.delattr("spkclust.export.report.encode_mp3")
        sh(f"name-speaker exp {result[0]} Annabel")
    assert "Annabel" in Path("exp/report.html").read_text()
    assert sounds() == [before]
    sh(f"spkclust forget-voice --speaker={result[0]} exp")
    assert sounds() not in ([], [before])


KILLER = """
import os, sqlite3, sys
steps_left = int(sys.argv.pop(1))
def step(*_):
    global steps_left
    if (steps_left := steps_left - 1) < 0:
        os.kill(os.getpid(), 9)
connect = sqlite3.connect
def traced(*arguments, **options):
    database = connect(*arguments, **options)
    database.set_trace_callback(lambda text: text.startswith(("BEGIN IM", "COMMIT", "VACUUM")) and database.total_changes and step())
    return database
sqlite3.connect = traced
sys.addaudithook(lambda event, _: event in ("os.rename", "os.remove") and step())
from spkclust.cli.tree import main
main()
"""


@pytest.mark.parametrize(
    "words, stride", [("move-segments exp new talk@1.5-2.4", 3), ("forget-voice --speaker=1 exp", 7)]
)
def test_a_kill_at_any_point_leaves_the_state_before_or_after_with_its_files(made, words, stride):
    def start_again():
        sh(f"rm -rf exp; cp -r {made}/. .; spkclust export-result exp")

    start_again()
    before = views()
    sh(f"spkclust {words}")
    after, lists_after = views(), stage_lists()
    outcomes = []
    for steps in range(0, 1000, stride):
        start_again()
        command = [sys.executable, "-c", KILLER, str(steps), *words.split()]
        if not subprocess.run(command, env=ENV | {"PYTHONPATH": str(ROOT / "lib")}, capture_output=True).returncode:
            break
        assert "warning" not in sh("list-speakers exp").stderr
        outcomes.append([before, after].index(views()))
        assert not list(Path("exp").rglob("*.partial"))
        assert not outcomes[-1] or stage_lists() == lists_after
        if outcomes[-1] and "move" in words:
            sh("spkclust undo exp")
            assert views() == before
    assert outcomes == sorted(outcomes)
    assert outcomes[0] == 0
    assert sum(outcomes) > 1


def test_only_a_new_recording_is_embedded_and_speakers_keep_their_numbers(result, long_clips):
    sh(f"{RUN} in exp")
    before = read_rttm("exp/rttm")
    write_talk("in/a.wav", long_clips, [EVE, EVE, BOB], 9, first=4)
    sh(f"{RUN} --nj 1 in exp")
    assert "cut 1 recordings" in Path("exp/log/segment.1.log").read_text()
    assert [x for x in read_rttm("exp/rttm") if x.recording == "talk"] == before
    assert {x.speaker for x in read_rttm("exp/rttm") if x.recording == "a"} == {result[1], "3"}
    sh(f"name-speaker exp 3 Eve; mv in/a.wav in/b.wav; mv in/a.json in/b.json; {RUN} --nj 1 in exp")
    assert "0 to embed" in Path("exp/log/segment-select.1.log").read_text()
    assert dialogue("exp/transcripts/b.txt")[0].startswith("Eve: ")
    assert not Path("exp/transcripts/a.txt").exists()


def test_clips_keep_their_judgements_when_they_come_and_go(long_clips):
    for speaker in (ANN, BOB):
        for number in range(4):
            write_wav(f"in/{speaker}-{number}.wav", long_clips[speaker][number])
    recipe = "spkclust recipe cluster --model starter --report false --nj 1 in exp"
    sh(f"{recipe}; move-segments exp new {ANN}-0; name-speaker exp 3 Odd; mv in/{ANN}-0.wav .; {recipe}")
    assert "Odd" not in Path("exp/segments.csv").read_text()
    write_wav(f"in/{ANN}-0.wav", long_clips[BOB][5])
    sh(f"{recipe}; mv {ANN}-0.wav in/back.wav; {recipe}")
    assert "1 to embed" in Path("exp/log/ivectors-select.1.log").read_text()
    with open("exp/segments.csv", newline="") as file:
        rows = {x["key"]: x for x in csv.DictReader(file)}
    assert {key: (x["name"], x["confidence"]) for key, x in rows.items() if x["name"]} == {"back": ("Odd", "1.0")}
    assert rows[f"{ANN}-0"]["speaker"] == rows[f"{BOB}-0"]["speaker"]
    assert len(partition("exp/labels")) == 3
