"""Running jobs as one Slurm array."""

import os
import shlex
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from spkclust.errors import InputError
from spkclust.jobs.array import JobArray
from spkclust.parallel import child_environment


def _status_file(jobs: JobArray, number: int) -> Path:
    return jobs.log(number).with_name(f".{jobs.log(number).name}.status")


def batch_script(
    jobs: JobArray, *, at_once: int | None = None, cores: int = 1, memory: str | None = None, gpus: int = 0
) -> str:
    """The script for sbatch. Each job leaves its status in a hidden file beside its log."""
    settings = [
        f"--array={jobs.numbers[0]}-{jobs.numbers[-1]}{f'%{at_once}' if at_once else ''}",
        *("--output=/dev/null", "--export=ALL", f"--cpus-per-task={cores}"),
        *([f"--mem={memory}"] if memory else []),
        *([f"--gres=gpu:{gpus}"] if gpus else []),
    ]
    cases = (f"{x})\n{jobs.script(x)}\necho $status >{shlex.quote(str(_status_file(jobs, x)))};;" for x in jobs.numbers)
    return "\n".join(
        [
            "#!/usr/bin/env bash",
            *(f"#SBATCH {x}" for x in settings),
            "case $SLURM_ARRAY_TASK_ID in",
            *cases,
            "esac",
            "exit $status\n",
        ]
    )


def _unfiltered(*command: str) -> subprocess.CompletedProcess[str]:
    """Without the user's own filters, such as SQUEUE_PARTITION, which would hide our jobs."""
    environment = {name: x for name, x in child_environment().items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def _has_ended(array: str, where: list[str]) -> bool:
    queue = _unfiltered("squeue", "--noheader", *where, f"--jobs={array}")
    listed = [line for line in queue.stdout.splitlines() if line.strip() and not line.startswith("CLUSTER:")]
    # A busy controller is no sign that the jobs have ended.
    return "Invalid job id" in queue.stderr or not (queue.returncode or listed)


def run_on_slurm(jobs: JobArray, script: str, sbatch_options: Sequence[str] = ()) -> None:
    """Submit and wait. Raises InputError if a job fails or is cancelled; any other way out cancels the array."""
    jobs.make_log_folders()
    for number in jobs.numbers:
        _status_file(jobs, number).unlink(missing_ok=True)
    submit = ["sbatch", "--parsable", f"--job-name={jobs.log(1).name.partition('.')[0]}", *sbatch_options]
    answer = subprocess.run(submit, input=script, capture_output=True, text=True, env=child_environment())
    if answer.returncode:
        raise InputError(f"sbatch refused the jobs: {' '.join(answer.stderr.split())}")
    array, _, cluster = answer.stdout.strip().partition(";")
    where = [f"--clusters={cluster}"] if cluster else []
    pause = 0.2
    try:
        time.sleep(pause)
        while not _has_ended(array, where):
            time.sleep(pause := min(pause * 1.2, 10))
    except BaseException:
        _unfiltered("scancel", *where, array)
        raise
    failures = {}
    for number in jobs.numbers:
        mark = _status_file(jobs, number)
        os.listdir(mark.parent)  # makes NFS show what other machines have written
        if (status := mark.read_text().strip() if mark.exists() else None) != "0":
            failures[number] = f"ended with status {status}" if status else "was cancelled or killed"
    jobs.check(failures)
