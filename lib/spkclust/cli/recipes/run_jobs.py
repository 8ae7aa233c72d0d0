from spkclust.cli import _jobs
from spkclust.cli._command import command


@command("run-jobs", "run-jobs JOB=1:2 log/hello.JOB.log echo this is job JOB", allow_interspersed_args=False)
@_jobs.options
def main(max_jobs_run: int | None, mem: str | None, gpu: int, words: tuple[str, ...]) -> None:
    """Run numbered jobs on this machine, as Kaldi's run.pl does, no more at a time than there are cores.

    It takes run.pl's forms, such as `--gpu 0`, `-pe smp 2` and `--config conf/queue.conf`, before or after JOB=1:N.
    Like run.pl it ignores what only a scheduler needs, so that one --cmd can serve every runner.
    """
    from spkclust.jobs.local import run_here

    run_here(_jobs.parse(words), at_once=max_jobs_run)


main.rewrite = _jobs.in_our_spelling
