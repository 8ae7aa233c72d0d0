import csv
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import DEMO, ENV, ROOT, SPEECH, partition, refused, sh, wait_until
from spkclust.audio.samples import resample
from spkclust.ivector.files import read_extractor, read_ubm
from spkclust.kaldi.tables import read_labels

RUN = f"{ROOT}/recipes/cluster/run.sh"
TINY = f"--train {DEMO} --conf {ROOT}/tests/recipes/tiny.conf"


def k_of(exp):
    return json.loads(Path(exp, "purity.json").read_text())["k"]


def steps_of(done):
    return re.findall(r"stage \d: (\S+)", done.stderr)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    exp = tmp_path_factory.mktemp("trained")
    sh(f"{RUN} {TINY} --nj 1 {DEMO} {exp}")
    return exp


@pytest.mark.skipif(not SPEECH.is_dir(), reason="needs ../shared/speech, which no set-up can fetch")
def test_the_starter_model_on_all_sixty_speakers():
    sh(f"{RUN} --report=false {SPEECH}/eval exp")
    figures = json.loads(Path("exp/purity.json").read_text())
    assert figures["k"] >= 0.94 and 54 <= figures["num_clusters"] <= 66


def test_files_shuffled_and_renamed_give_the_partition_of_segments(clips):
    Path("data").mkdir()
    Path("files").mkdir()
    names = dict(zip(clips, np.random.default_rng(0).permutation(len(clips)), strict=True))
    ends = np.cumsum([len(samples) for samples in clips.values()])
    soundfile.write("data/all.wav", np.concatenate(list(clips.values())), 16000)
    Path("data/wav.scp").write_text("all all.wav\n")
    Path("data/segments").write_text(
        "".join(
            f"{names[key]} all {(end - len(clips[key])) / 16000} {end / 16000}\n"
            for key, end in zip(clips, ends, strict=True)
        )
    )
    for key, samples in clips.items():
        soundfile.write(f"files/{names[key]}.wav", samples, 16000)
    sh(f"{RUN} --report false data a; {RUN} --report false --nj 3 files b")
    assert partition("a/labels") == partition("b/labels") and 9 <= len(partition("a/labels")) <= 11


def test_a_folder_as_people_have_it(clips):
    top = Path("my clips $(touch pwned)")
    keys = [key for key in clips if key.startswith(("so0024", "so9623", "so0981")) or key[:6] == list(clips)[-1][:6]]
    for number, key in enumerate(keys):
        rate, ending = [(16000, "WAV"), (44100, "flac"), (48000, "wav"), (22050, "wav")][number % 4]
        (top / f"é {key[:6]}").mkdir(parents=True, exist_ok=True)
        soundfile.write(top / f"é {key[:6]}" / f"=take {key[-3:]}.{ending}", resample(clips[key], 16000, rate), rate)
    soundfile.write(top / "x; touch pwned |.wav", np.zeros(16000), 16000)
    (top / "touch pwned |").write_bytes((top / "x; touch pwned |.wav").read_bytes())
    (top / "broken.mp3").write_text("not audio")
    sh(f"{RUN} --speakers-from-folders '{top}' '{top}/it'\\''s `id` exp'")
    exp = top / "it's `id` exp"
    assert k_of(exp) > 0.95 and not list(Path().rglob("pwned"))
    assert {"broken", "x;%20touch%20pwned%20|"} <= {
        line.split()[0] for line in (exp / "skipped").read_text().splitlines()
    }
    with open(exp / "segments.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["key"]: row["speaker"] for row in rows} == read_labels(str(exp / "labels"))
    assert all(float(row["end"]) == pytest.approx(soundfile.info(row["file"]).duration, abs=1e-3) for row in rows)
    assert [len(line.split()) for line in (exp / "segments.rttm").read_text().splitlines()] == [10] * len(rows)


def test_four_jobs_train_what_one_does(trained):
    sh(f"{RUN} {TINY} --nj 4 {DEMO} exp")
    assert partition("exp/labels") == partition(trained / "labels") and k_of("exp") > 0.9
    assert np.allclose(read_ubm("exp/model/final.ubm").means, read_ubm(trained / "model/final.dubm").means, atol=1e-3)
    ours, theirs = (read_extractor(Path(exp, "model/final.ie")).projections for exp in ("exp", trained))
    assert np.linalg.norm(ours - theirs) < 2e-3 * np.linalg.norm(theirs)
    sh(f"{RUN} --model {trained}/model --report false {DEMO} again")
    assert partition("again/labels") == partition(trained / "labels")


def test_killed_in_tv_training_it_resumes_and_then_redoes_only_what_changed(trained):
    line = f"{RUN} {TINY} --nj 1 {DEMO} exp"
    process = subprocess.Popen(line, shell=True, env=ENV, start_new_session=True, stderr=subprocess.DEVNULL)
    wait_until(Path("exp/log/tv_2.1.log").exists)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert steps_of(sh(line))[0] in ("tv_2", "tv_3")
    for name in ("model/final.ie", "model/plda", "labels"):
        assert Path("exp", name).read_bytes() == (trained / name).read_bytes()
    assert steps_of(sh(f"{line} --nj 2")) == []
    assert steps_of(sh(f"{line} --plda-dim 12")) == ["backend", "cluster", "export"]
    assert steps_of(sh(f"{line} --plda-dim 12 --stage 6")) == ["cluster", "export"]
    assert steps_of(sh(f"{line} --tv-iters 4"))[:2] == ["tv_4", "tv_final"]


def test_training_without_labels():
    sh(f"mkdir data; cp -r {DEMO}/{{wav.scp,segments,audio}} data; {RUN} {TINY} --train data {DEMO} exp")
    assert Path("exp/train/round2/plda").exists() and k_of("exp") > 0.85


def test_changed_audio_is_noticed_and_a_failed_job_shows_its_log(clips):
    Path("data").mkdir()
    soundfile.write("data/a.wav", clips["so0024-000"], 16000)
    Path("data/wav.scp").write_text("a cat data/a.wav |\n")
    line = f"{RUN} --report false data exp"
    sh(line)
    refused(f"{line} --allow-commands false", "refusing to run")
    Path("data/a.wav").write_text("no longer audio")
    done = sh(line, check=False)
    assert done.returncode == 1 and "key a" in done.stderr and "the step ivectors failed" in done.stderr
    assert Path("exp/labels").read_text() == "a 1\n"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("nowhere exp", "nowhere: no such folder"),
        (". exp", "no audio files"),
        (f"--nj many {DEMO} exp", "whole number"),
        (f"--bogus 1 {DEMO} exp", "unknown option --bogus"),
        (f"--model . {DEMO} exp", "lacks final.ie"),
        (f"--cmd nothing.pl {DEMO} exp", "job runner"),
    ],
)
def test_bad_input_is_refused_before_any_work(arguments, cause):
    refused(f"{RUN} {arguments}", cause)
    assert not list(Path().glob("exp/.done/*"))


def test_a_wheel_runs_the_recipe_outside_the_checkout():
    sh(f"""
        mkdir source; cp -r {ROOT}/{{lib,recipes,conf,models,setup.cfg,pyproject.toml,README.md,LICENSE}} source
        rm -rf source/lib/*.egg-info
        {sys.executable} -m pip install --quiet --no-deps --ignore-installed --prefix=prefix ./source
        rm -r source
        export PYTHONPATH=$(echo $PWD/prefix/lib/*/site-packages) PATH=/usr/bin:/bin
        prefix/bin/spkclust recipe cluster {DEMO} exp
        {sys.executable} -c 'from spkclust.resources import ROOT; print(ROOT)' >root
    """)
    assert Path("root").read_text().startswith(os.getcwd())
    assert k_of("exp") > 0.95 and Path("exp/report.html").stat().st_size > 100_000
