"""Run by `make test-slurm`, which starts a real Slurm."""

import subprocess
from pathlib import Path

from helpers import DEMO, ENV, ROOT, partition, refused, sh, wait_until

RUN = f"{ROOT}/recipes/cluster/run.sh"


def running_jobs():
    return sh("squeue --noheader --states=running --format=%i").stdout.split()


def test_the_recipe_gives_what_it_gives_locally():
    line = f"{RUN} --train {DEMO} --conf {ROOT}/tests/recipes/tiny.conf {DEMO}"
    sh(f"{line} --nj 1 here; {line} --nj 4 --cmd 'run-slurm-jobs --mem 1G' 'on slurm'")
    assert partition("here/labels") == partition("on slurm/labels")


def test_a_failed_job_is_named():
    refused("run-slurm-jobs JOB=1:3 log/x.JOB.log test JOB != 2", "1 of 3", "job 2 ended with status 1", "log/x.2.log")


def test_a_failed_job_fails_the_recipe_with_its_log():
    sh("mkdir data; echo 'a echo the tape is torn >&2; exit 7 |' >data/wav.scp")
    done = sh(f"{RUN} --nj 2 --cmd run-slurm-jobs data exp", check=False)
    assert done.returncode == 1
    assert "the tape is torn" in done.stderr
    assert not Path("exp/labels").exists()


def test_a_cancelled_job_fails_the_recipe_and_a_rerun_finishes():
    sh(f"mkdir data; echo 'a test -e go || sleep 100; cat {DEMO}/audio/so0024.opus |' >data/wav.scp")
    line = f"{RUN} --nj 1 --report false --cmd run-slurm-jobs data exp"
    process = subprocess.Popen(line, shell=True, env=ENV, stderr=subprocess.PIPE, text=True)
    wait_until(Path("exp/log/ivectors.1.log").exists)
    sh(f"scancel {running_jobs()[0]}")
    assert "jobs failed" in process.communicate()[1]
    assert process.returncode == 1
    sh(f"touch go; {line}")
    assert Path("exp/labels").read_text() == "a 1\n"


def test_stopping_the_runner_cancels_its_jobs():
    process = subprocess.Popen(["run-slurm-jobs", "JOB=1:2", "x.JOB.log", "sleep", "100"], env=ENV)
    wait_until(running_jobs)
    process.terminate()
    process.wait()
    wait_until(lambda: not sh("squeue --noheader").stdout)
    assert "status 0" not in Path("x.1.log").read_text()
