from pathlib import Path

import pytest

from helpers import refused, sh


@pytest.mark.parametrize(
    "words",
    [
        "--gpu 0 JOB=1:2",
        "-pe smp 2 JOB=1:2",
        "--config conf/queue.conf JOB=1:2",
        "JOB=1:2 --mem 2G --max-jobs-run 1",
        "-V -l arch=x -tc 1 JOB=1:2 --num-threads 2",
    ],
)
def test_run_jobs_takes_the_forms_of_run_pl(words):
    sh(
        f"mkdir conf; echo 'command qsub -v PATH' >conf/queue.conf; run-jobs {words} log/JOB.log echo "
        "-n --job JOB \\>out.JOB"
    )
    assert [Path(f"out.{job}").read_text() for job in (1, 2)] == ["--job 1", "--job 2"]


def test_slurm_jobs_are_followed_on_the_cluster_that_took_them():
    programs = {
        "sbatch": 'echo "$@" >submitted; cat >script; SLURM_ARRAY_TASK_ID=1 bash script; echo "77;far"',
        "squeue": 'echo "$@" >asked; echo "CLUSTER: far"',
    }
    for name, body in programs.items():
        Path(name).write_text(f"#!/bin/bash\n{body}\n")
        Path(name).chmod(0o755)
    sh("PATH=$PWD:$PATH timeout 60 run-slurm-jobs --clusters far,near --gpu 1 -pe smp 3 JOB=1:1 JOB.log true")
    assert "--clusters=far,near" in Path("submitted").read_text()
    assert "--clusters=far --jobs=77" in Path("asked").read_text()
    assert "--gres=gpu:1" in Path("script").read_text()
    assert "--cpus-per-task=3" in Path("script").read_text()


def test_options_for_slurm_reach_it_and_the_users_filters_do_not_hide_our_jobs():
    programs = {
        "sbatch": 'echo "$@" >submitted; cat >script; echo 77',
        "squeue": """[[ -z $SQUEUE_PARTITION$SQUEUE_STATES && ! -e seen ]] || exit 0
            touch seen; echo 77; SLURM_ARRAY_TASK_ID=1 bash script""",
    }
    for name, body in programs.items():
        Path(name).write_text(f"#!/bin/bash\n{body}\n")
        Path(name).chmod(0o755)
    words = "--time 1:00:00 -p cpu --account=lab --exclusive JOB=1:1 -qfast JOB.log true"
    sh(f"SQUEUE_PARTITION=gpu SQUEUE_STATES=PD PATH=$PWD:$PATH timeout 60 run-slurm-jobs {words}")
    assert Path("submitted").read_text().split()[2:] == [
        "--time=1:00:00",
        "-pcpu",
        "--account=lab",
        "--exclusive",
        "-qfast",
    ]


def test_kaldis_slurm_conf_is_refused_and_not_dropped():
    Path("slurm.conf").write_text("command sbatch --export=PATH\noption time=* --time $0\n")
    refused("run-slurm-jobs --print-script --config slurm.conf JOB=1:2 JOB.log true", "slurm.conf", "is not read")
