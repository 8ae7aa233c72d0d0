from spkclust.cli import _jobs
from spkclust.cli._command import command


@command("run-jobs", "run-jobs JOB=1:2 log/hello.JOB.log echo this is job JOB", allow_interspersed_args=False)
@_jobs.options
def main(max_jobs_run: int | None, mem: str | None, words: tuple[str, ...]) -> None:
    """Run numbered jobs on this machine, as Kaldi's run.pl does, no more at a time than there are cores.

    --mem is taken and ignored, so that one --cmd can serve every runner.
    """
    import os
    import signal
    import subprocess

    from spkclust.parallel import num_cores

    jobs = _jobs.JobArray.parse(words)
    jobs.make_log_folders()
    waiting, running, failures = list(reversed(jobs.numbers)), dict[int, tuple[int, subprocess.Popen[bytes]]](), {}
    try:
        while waiting or running:
            while waiting and len(running) < (max_jobs_run or num_cores()):
                number = waiting.pop()
                # Jobs stay in our process group, so that whatever kills the recipe kills them too.
                child = subprocess.Popen(["bash", "-c", f"{jobs.script(number)}; exit $status"])
                running[child.pid] = number, child
            pid, status = os.wait()
            number, child = running.pop(pid)
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode:
                failures[number] = f"ended with status {child.returncode}"
    finally:
        if running:
            listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
            parents = {int(pid): int(parent) for pid, parent in map(str.split, listing.splitlines())}
            family = list(running)
            for member in family:  # grows as it goes
                family += [pid for pid, parent in parents.items() if parent == member]
                try:
                    os.kill(member, signal.SIGTERM)
                except ProcessLookupError:
                    continue
    jobs.check(failures)
