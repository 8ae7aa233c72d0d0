import csv
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from helpers import DEMO, ENV, ROOT, json_of, partition, refused, sh, wait_until, write_wav
from networks import speaker_network
from spkclust.audio.samples import resample
from spkclust.ivector.files import read_extractor, read_ubm
from spkclust.kaldi.tables import load_vectors, read_labels

RUN = f"{ROOT}/recipes/cluster/run.sh"
TINY = f"{RUN} --conf {ROOT}/tests/recipes/tiny.conf"


def k_of(exp):
    return json.loads(Path(exp, "purity.json").read_text())["k"]


def steps_of(done):
    return re.findall(r"stage \d: (\S+)", done.stderr)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, short_demo):
    exp = tmp_path_factory.mktemp("trained")
    sh(f"{TINY} --nj 1 --train {short_demo} {short_demo} {exp}")
    return exp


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
    sh(f"{RUN} --report false --nj 1 data a; {RUN} --report false --nj 2 files b")
    assert partition("a/labels") == partition("b/labels")
    assert 9 <= len(partition("a/labels")) <= 11


def test_bad_data_leave_the_model_of_an_earlier_run():
    Path("empty").mkdir()
    sh("mkdir -p exp/{log,.done}; copy-model --model=starter-1 exp/model")
    before = Path("exp/model/plda").read_bytes()
    for exp in ("exp", "fresh"):
        assert sh(f"{RUN} empty {exp}", check=False).returncode
        sh(f"spkclust lock <{exp}/.lock")
    assert Path("exp/model/plda").read_bytes() == before


def test_a_failure_beside_the_report_fails_the_recipe(short_demo):
    sh("mkdir -p exp/{log,.done,segments.csv}")
    done = sh(f"{RUN} {short_demo} exp", check=False)
    assert done.returncode
    assert "the step export failed" in done.stderr
    assert "segments.csv" in done.stderr


def test_a_folder_as_people_have_it(clips):
    top = Path("my clips $(touch pwned)")
    keys = [key for key in clips if key.startswith(("so0024", "so0981", "so9617"))]
    assert len({key[:6] for key in keys}) == 3
    for number, key in enumerate(keys):
        rate, ending = [(16000, "WAV"), (44100, "flac"), (48000, "wav"), (22050, "wav")][number % 4]
        (top / f"é {key[:6]}").mkdir(parents=True, exist_ok=True)
        soundfile.write(top / f"é {key[:6]}" / f"=take {key[-3:]}.{ending}", resample(clips[key], 16000, rate), rate)
    soundfile.write(top / "x; touch pwned |.wav", np.zeros(16000), 16000)
    (top / "touch pwned |").write_bytes((top / "x; touch pwned |.wav").read_bytes())
    (top / "broken.mp3").write_text("not audio")
    sh(f"{RUN} --speakers-from-folders '{top}' '{top}/it'\\''s `id` exp'")
    exp = top / "it's `id` exp"
    assert k_of(exp) > 0.95
    assert not list(Path().rglob("pwned"))
    assert {"broken", "x;%20touch%20pwned%20|"} <= {
        line.split()[0] for line in (exp / "skipped").read_text().splitlines()
    }
    with open(exp / "segments.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["key"]: row["speaker"] for row in rows} == read_labels(str(exp / "labels"))
    assert all(float(row["end"]) == pytest.approx(soundfile.info(row["file"]).duration, abs=1e-3) for row in rows)
    assert [len(line.split()) for line in (exp / "segments.rttm").read_text().splitlines()] == [10] * len(rows)


def test_two_jobs_train_what_one_does(trained, short_demo):
    sh(f"{TINY} --nj 2 --train {short_demo} {short_demo} exp")
    assert json_of(f"score-purity --json {trained}/labels exp/labels")["k"] > 0.85  # rounding can turn a close call
    assert k_of("exp") > 0.8
    assert np.allclose(read_ubm("exp/model/final.ubm").means, read_ubm(trained / "model/final.dubm").means, atol=1e-3)
    ours, theirs = (read_extractor(Path(exp, "model/final.ie")).projections for exp in ("exp", trained))
    assert np.linalg.norm(ours - theirs) < 2e-3 * np.linalg.norm(theirs)
    as_recipe = "--utt2dur=exp/utt2speech --contours=scp:exp/contours.scp --second-voice=exp/second_voice"
    sh(f"cluster-speakers --model=exp/model {as_recipe} scp:exp/ivector.scp again")
    assert partition("again") == partition("exp/labels")
    ours, theirs = (load_vectors(f"scp:{exp}/ivector.scp")[1] for exp in ("exp", trained))
    assert np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


def test_killed_in_tv_training_it_resumes_and_then_redoes_only_what_changed(trained, short_demo):
    line = f"{TINY} --nj 1 --train {short_demo} {short_demo} exp"
    process = subprocess.Popen(line, shell=True, env=ENV, start_new_session=True, stderr=subprocess.DEVNULL)
    wait_until(Path("exp/log/tv_2.1.log").exists)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert steps_of(sh(line))[0] in ("tv_2", "tv_final")
    for name in ("model/final.ie", "model/plda", "labels"):
        assert Path("exp", name).read_bytes() == (trained / name).read_bytes()
    assert steps_of(sh(f"{line} --nj 2")) == []
    assert steps_of(sh(f"{line} --plda-dim 12")) == ["backend", "cluster", "export"]
    assert steps_of(sh(f"{line} --plda-dim 12 --stage 6")) == ["cluster", "export"]


def test_training_without_labels(short_demo):
    sh(f"mkdir data; cp {short_demo}/wav.scp {DEMO}/segments data; {TINY} --nj 1 --train data {DEMO} exp")
    assert Path("exp/train/round2/plda").exists()
    assert k_of("exp") > 0.8


def test_changed_audio_is_noticed_and_a_failed_job_shows_its_log(clips):
    Path("data").mkdir()
    soundfile.write("data/a.wav", clips["so0024-000"], 16000)
    Path("data/wav.scp").write_text("a cat data/a.wav |\n")
    line = f"{RUN} --report false --allow-commands true data exp"
    sh(line)
    Path("data/a.wav").write_text("no longer audio")
    done = sh(line, check=False)
    assert done.returncode == 1
    assert "key a" in done.stderr
    assert "the step ivectors failed" in done.stderr
    assert Path("exp/labels").read_text() == "a 1\n"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("nowhere exp", "nowhere: no such file or folder"),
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


def test_a_network_with_a_backend_trained_with_and_without_labels(short_demo):
    speaker_network("tiny/net.onnx")
    Path("tiny/fbank.conf").write_text("--subtract-mean=false\n")
    sh(f"""mkdir data known; cp {short_demo}/wav.scp data; grep -e '-00[0-9] ' {DEMO}/segments >data/segments
        cp data/* known; grep -e '-00[0-9] ' {DEMO}/utt2spk >known/utt2spk""")
    line = f"{RUN} --model tiny --report false --num-clusters 10 --nj 1"
    assert "starter" not in sh(f"{line} known plain").stderr
    sh(f"{line} --train known known labelled; {line} --train data known unlabelled")
    assert len(partition("plain/labels")) == 10
    assert 0.5 < k_of("plain") < k_of("labelled")
    assert Path("unlabelled/model/plda").exists()
    assert k_of("unlabelled") > 0.5
    speaker_network("other.onnx", seed=1)
    refused(
        "cluster-speakers --model=other.onnx --backend=labelled/model scp:plain/ivector.scp out",
        "labelled/model",
        "other.onnx",
    )


def test_copies_names_a_long_clip_and_the_starters_advice(long_clips):
    for speaker in ("so0024", "so0981", "so9617"):
        for number, samples in enumerate(long_clips[speaker][:6]):
            write_wav(f"in/{speaker}-{number}.wav" if number > 1 else f"voices/Dr {speaker}/{number}.wav", samples)
    sh("rm -r voices/*9617")
    write_wav("in/tab\there.wav", long_clips["so0024"][2] / 2)
    write_wav("in/long.wav", np.concatenate(long_clips["so0560"]))
    done = sh(f"{RUN} --enrol voices in exp")
    assert "recipe diarize" in done.stderr
    assert sum("starter" in line for line in done.stderr.splitlines()) == 1
    with open("exp/segments.csv", encoding="utf-8-sig", newline="") as file:
        rows = {row["key"]: row for row in csv.DictReader(file)}
    assert {key: row["copy_of"] for key, row in rows.items() if row["copy_of"]} == {"tab%09here": "so0024-2"}
    assert {key[:6]: row["name"] for key, row in rows.items() if key[0] == "s"} == {
        "so0024": "Dr so0024",
        "so0981": "Dr so0981",
        "so9617": "",
    }
    assert Path("exp/clusters.csv").read_text().startswith("speaker,segments,one_voice,nearest")
    sh("spkclust make-state exp state.db")
    assert {x["name"] for x in json_of("list-speakers --json state.db")} == {"Dr so0024", "Dr so0981", None}


def test_a_result_of_the_earlier_starter_keeps_it(clips):
    write_wav("in/a.wav", clips["so0024-000"])
    sh(f"{RUN} --report false --model starter-1 in exp")
    assert "starter" not in sh(f"{RUN} --report false in exp").stderr
    assert Path("exp/model/final.ie").read_bytes() == (ROOT / "models/starter-1/final.ie").read_bytes()


def test_a_starter_that_nobody_chose_is_named_on_each_later_run_with_the_way_out(clips):
    write_wav("in/a.wav", clips["so0024-000"])
    for line, way_out in {
        f"{RUN} --report false in exp": "spkclust recipe cluster --model campplus in exp",
        "label-folder --settle=0 in state.db": "spkclust change-model --model=campplus state.db",
        "spkclust identify-speaker exp in/a.wav": "spkclust change-model",
    }.items():
        sh(line)
        for _ in range(2):
            (said,) = (x for x in sh(line).stderr.splitlines() if "starter model" in x)
            assert way_out in said
    sh("label-folder --model=starter --settle=0 in chosen.db")
    assert "starter" not in sh("label-folder --settle=0 in chosen.db").stderr


def test_one_run_at_a_time_and_no_stale_files(clips):
    write_wav("data/a.wav", clips["so0024-000"])
    Path("data/wav.scp").write_text("a touch started; while [ ! -e go ]; do sleep 0.05; done; cat data/a.wav |\n")
    line = f"{RUN} --allow-commands true data exp"
    first = subprocess.Popen(line, shell=True, env=ENV, start_new_session=True, stderr=subprocess.DEVNULL)
    wait_until(Path("started").exists)
    refused(f"{RUN} data exp", "another run")
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    Path("go").touch()
    Path("exp/.labels.0.123.partial").touch()
    wait_until(lambda: not sh("spkclust lock <exp/.lock", check=False).returncode)
    sh(f"{line} --report false")
    assert not list(Path("exp").rglob("*.partial"))


def test_a_queue_that_puts_a_variable_for_job_in_a_path_outside_ascii(clips):
    """queue.pl and slurm.pl join the words, and replace JOB with a shell variable."""
    write_wav("in/a.wav", clips["so0024-000"])
    Path("queue.pl").write_text("""#!/bin/bash
        range=1:1; [[ $1 != JOB=* ]] || { range=${1#JOB=}; shift; }
        log=$1; shift; line="$*"
        for ((TASK = 1; TASK <= ${range#*:}; TASK++)); do (eval "${line//JOB/\\$\\{TASK\\}}") >"${log//JOB/$TASK}" 2>&1 || exit 1; done
    """)
    Path("queue.pl").chmod(0o755)
    sh(f"LC_ALL=C {RUN} --cmd ./queue.pl --nj 2 --report false in résultats/語")
    assert Path("résultats/語/labels").read_text() == "a 1\n"


def test_an_old_bash_is_told_what_to_install():
    script = (ROOT / "recipes/utils/bash_version.sh").read_text().replace("/bin/bash", "/bin/no-bash")
    Path("check.sh").write_text(f"recipe=cluster\n{script}\nneed_bash $1 $2\n")
    refused("bash check.sh 3 2", "bash 3.2", "brew install bash")
    sh("bash check.sh 4 4")


def test_a_result_keeps_its_network_but_the_papers_methods_take_i_vectors(clips):
    write_wav("in/a.wav", clips["so0024-000"])
    sh(f"{RUN} --report false --model {speaker_network('x.onnx')} in exp; rm x.onnx")
    assert steps_of(sh(f"{RUN} --report false in exp")) == []
    assert "cannot fetch" not in sh(f"{RUN} --report false --method paper in paper").stderr
    assert Path("paper/model/final.ie").exists()
    refused(f"{RUN} --model campplus in named", "cannot fetch campplus")
