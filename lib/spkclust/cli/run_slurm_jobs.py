from spkclust.cli import _jobs
from spkclust.cli._command import command, option
from spkclust.errors import InputError


@command(
    "run-slurm-jobs",
    "run-slurm-jobs --print-script --mem=4G JOB=1:2 log/hello.JOB.log echo this is job JOB",
    allow_interspersed_args=False,
)
@option(
    "--sbatch",
    None,
    "An option for sbatch, as in --sbatch=--partition=cpu; may be repeated.",
    metavar="OPTION",
    multiple=True,
)
@option("--print-script", False, "Print the batch script instead of submitting it.")
@_jobs.options
def main(
    sbatch: tuple[str, ...], print_script: bool, max_jobs_run: int | None, mem: str | None, words: tuple[str, ...]
) -> None:
    """Run numbered jobs as one Slurm array and wait for it, as Kaldi's slurm.pl does.

    --num-threads is the number of cores for each job. A job that is cancelled or killed counts as failed,
    and stopping this command cancels the array.
    """
    import os
    import shlex
    import subprocess
    import time

    jobs = _jobs.JobArray.parse(words)
    marks = {number: jobs.log(number).with_name(f".{jobs.log(number).name}.status") for number in jobs.numbers}
    limit = f"%{max_jobs_run}" if max_jobs_run else ""
    settings = [f"--array={jobs.numbers[0]}-{jobs.numbers[-1]}{limit}", "--output=/dev/null", "--export=ALL"]
    settings += [f"--cpus-per-task={os.environ.get('SPKCLUST_NUM_THREADS') or 1}", *([f"--mem={mem}"] if mem else [])]
    cases = (
        f"{number})\n{jobs.script(number)}\necho $status >{shlex.quote(str(mark))};;" for number, mark in marks.items()
    )
    lines = [
        "#!/usr/bin/env bash",
        *(f"#SBATCH {x}" for x in settings),
        "case $SLURM_ARRAY_TASK_ID in",
        *cases,
        "esac",
        "exit $status\n",
    ]
    if print_script:
        print("\n".join(lines), end="")
        return
    jobs.make_log_folders()
    for mark in marks.values():
        mark.unlink(missing_ok=True)
    submit = ["sbatch", "--parsable", f"--job-name={jobs.log(1).name.partition('.')[0]}", *sbatch]
    answer = subprocess.run(submit, input="\n".join(lines), capture_output=True, text=True)
    if answer.returncode:
        raise InputError(f"sbatch refused the jobs: {' '.join(answer.stderr.split())}")
    array, pause = answer.stdout.strip().partition(";")[0], 0.2
    try:
        while True:
            time.sleep(pause := min(pause * 1.2, 10))
            queue = subprocess.run(["squeue", "--noheader", f"--jobs={array}"], capture_output=True, text=True)
            # A busy controller is no sign that the jobs have ended.
            if "Invalid job id" in queue.stderr or not (queue.returncode or queue.stdout.strip()):
                break
    except BaseException:
        subprocess.run(["scancel", array])
        raise
    failures = {}
    for number, mark in marks.items():
        os.listdir(mark.parent)  # makes NFS show what other machines have written
        if (status := mark.read_text().strip() if mark.exists() else None) != "0":
            failures[number] = f"ended with status {status}" if status else "was cancelled or killed"
    jobs.check(failures)
