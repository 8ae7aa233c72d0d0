"""Running jobs on this machine."""

import os
import subprocess
from contextlib import suppress

from spkclust.jobs.array import JobArray
from spkclust.parallel import child_environment, num_cores


def _stop(pids: list[int]) -> None:
    import psutil

    for pid in pids:
        with suppress(psutil.Error):
            for process in [(job := psutil.Process(pid)), *job.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.terminate()


def run_here(jobs: JobArray, *, at_once: int | None = None) -> None:
    """Run all the jobs, by default as many at a time as there are cores. Raises InputError if any fails."""
    jobs.make_log_folders()
    waiting, running, failures = list(reversed(jobs.numbers)), dict[int, tuple[int, subprocess.Popen[bytes]]](), {}
    try:
        while waiting or running:
            while waiting and len(running) < (at_once or num_cores()):
                number = waiting.pop()
                # Jobs stay in our process group, so that whatever kills the recipe kills them too.
                child = subprocess.Popen(
                    ["bash", "-c", f"{jobs.script(number)}; exit $status"], env=child_environment()
                )
                running[child.pid] = number, child
            pid, status = os.wait()
            if pid in running:
                number, child = running.pop(pid)
                child.returncode = os.waitstatus_to_exitcode(status)
                if child.returncode:
                    failures[number] = f"ended with status {child.returncode}"
    finally:
        if running:
            _stop(list(running))
    jobs.check(failures)
