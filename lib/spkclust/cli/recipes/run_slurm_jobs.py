from functools import partial

from spkclust.cli import _jobs
from spkclust.cli._command import command, option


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
@option("--clusters", None, "The clusters to submit to, as for sbatch.", metavar="NAMES")
@option("--print-script", False, "Print the batch script instead of submitting it.")
@_jobs.options
def main(
    sbatch: tuple[str, ...],
    clusters: str | None,
    print_script: bool,
    max_jobs_run: int | None,
    mem: str | None,
    gpu: int,
    words: tuple[str, ...],
) -> None:
    """Run numbered jobs as one Slurm array and wait for it, as Kaldi's slurm.pl does.

    --num-threads is the number of cores for each job. Any option that is not listed here, such as --time, -p or
    --account, goes to sbatch. A job that is cancelled or killed counts as failed, and stopping this command cancels
    the array.
    """
    import os
    import shlex

    from spkclust.jobs.slurm import batch_script, run_on_slurm

    jobs = _jobs.parse(words)
    cores = int(os.environ.get("SPKCLUST_NUM_THREADS") or 1)
    script = batch_script(jobs, at_once=max_jobs_run, cores=cores, memory=mem, gpus=gpu)
    if print_script:
        first, rest = script.split("\n", 1)
        print(first, *(f"#SBATCH {shlex.quote(x)}" for x in sbatch), rest, sep="\n", end="")
    else:
        run_on_slurm(jobs, script, [*sbatch, *([f"--clusters={clusters}"] if clusters else [])])


main.rewrite = partial(_jobs.in_our_spelling, for_slurm=True)
