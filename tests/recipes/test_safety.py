"""Recipes and commands leave the user's files alone, run nothing unasked, and stop when told."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest

from helpers import DEMO, ENV, contents, conversation, refused, sh, wait_until, write_wav
from networks import speaker_network


@pytest.fixture
def talk(long_clips):
    write_wav("in/day 1/Interview 1.wav", conversation(long_clips, ["so0024", "so0981"], 4)[0])


@pytest.mark.parametrize(
    "words, cause",
    [
        ("cluster w/turns w", "inside the result folder"),
        ("diarize w w", "inside the result folder"),
        ("cluster link w", "inside the result folder"),
        ("cluster in w", "did not write"),
        ("diarize in w", "did not write"),
        ("ivector_challenge --simulate w", "did not write"),
    ],
)
def test_a_folder_of_the_users_is_refused_untouched(talk, words, cause):
    sh("mkdir -p w/{audacity,model}; cp -r in w/turns; ln -s w/turns link; cd w; touch labels a.partial model/plda")
    before = contents("w")
    names = sorted(os.listdir("w"))
    refused(f"spkclust recipe {words}", cause)
    assert contents("w") == before
    assert sorted(os.listdir("w")) == names


def test_in_its_own_folder_a_recipe_removes_only_what_it_wrote(talk):
    line = "spkclust recipe diarize --model starter"
    sh(f"{line} --webvtt --audacity in exp")
    assert Path("exp/webvtt/day 1/Interview 1.vtt").exists()
    page = Path("exp/report.html")
    assert "Interview 1" in page.read_text()
    assert os.getcwd() not in page.read_text()
    assert page.stat().st_mode & 0o077 == 0
    mine = ["audacity/notes.txt", "turns/take.wav", "film.partial", "log/segment.mine.log"]
    sh(f"touch {' '.join(mine)}", cwd="exp")
    sh(f"{line} --stage 1 --report false in exp")
    assert all(Path("exp", name).exists() for name in mine)
    assert os.listdir("exp/audacity") == ["notes.txt"]
    assert not Path("exp/webvtt").exists()
    refused("spkclust recipe cluster in exp", "result of the diarize recipe")
    refused(f"{line} --enrol exp/turns in exp", "inside the result folder")


@pytest.mark.parametrize(
    "line, mine",
    [
        ("prepare-data in out", "segments"),
        ("cut-segments in out", "utt2spk"),
        ("copy-model --model=starter out", "plda"),
        ("copy-model --model=x.onnx out", "final.ie"),
    ],
)
def test_a_command_replaces_its_own_files_and_not_the_users(talk, line, mine):
    speaker_network("x.onnx")
    sh(f"{line}; {line}")
    Path("out", mine).write_text("mine")
    before = contents("out")
    refused(line, mine, "--overwrite")
    assert contents("out") == before
    sh(f"{line} --overwrite")
    assert contents("out").get(Path("out", mine)) != b"mine"


def test_simulated_files_do_not_replace_nists():
    sh("mkdir nist; echo real >nist/dev_ivectors.csv")
    refused("simulate-challenge --size=0.01 --dim=4 nist", "other files")
    refused(f"simulate-sre08 {DEMO} {DEMO} nist", "other files")


@pytest.mark.parametrize(
    "line",
    [
        "spkclust recipe cluster --model starter --report false data out",
        "spkclust recipe diarize --model starter --report false data out",
        "prepare-data data out",
        "cut-segments data out",
    ],
)
def test_commands_in_a_folder_run_only_when_allowed(clips, line):
    write_wav("data/a.wav", clips["so0024-000"])
    Path("data/wav.scp").write_text("a a.wav\nb touch ran; cat data/a.wav |\n")
    refused(line, "line 2", "b touch ran; cat data/a.wav |", "--allow-commands true")
    assert not Path("ran").exists()
    sh(f"{line} --allow-commands true; rm ran; compute-mfcc scp:data/wav.scp ark:feats; rm ran")


def test_a_result_from_someone_else_runs_nothing(talk):
    sh("spkclust recipe cluster --model starter --report false in exp")
    Path("exp/ivector.scp").write_text("a x; touch ran |\n")
    refused("spkclust ingest-result exp", "ivector.scp", "in an archive")
    assert not Path("ran").exists()


@pytest.mark.parametrize("number, jobs", [(signal.SIGTERM, 1), (signal.SIGTERM, 2), (signal.SIGHUP, 2)])
def test_a_signal_to_the_recipe_alone_stops_its_jobs(number, jobs):
    write_wav("data/a.wav", np.zeros(16000))
    Path("data/wav.scp").write_text("a touch started; sleep 600 |\n")
    words = f"spkclust recipe cluster --model starter --allow-commands true --nj {jobs} data exp".split()
    recipe = subprocess.Popen(words, env=ENV, stderr=subprocess.DEVNULL)
    wait_until(Path("started").exists)
    started = psutil.Process(recipe.pid).children(recursive=True)
    recipe.send_signal(number)
    assert recipe.wait(60) == -number
    assert not [x for x in started if x.is_running() and x.status() != psutil.STATUS_ZOMBIE]
    sh("spkclust lock <exp/.lock")
