"""Running jobs on this machine."""

import os
import subprocess
import time
from contextlib import suppress

from spkclust.jobs.array import JobArray
from spkclust.parallel import child_environment, num_cores

_PATIENCE_SECONDS = 10


def stop_descendants(pid: int) -> None:
    """Ask all that a process has started to end, wait for them, and kill those that do not."""
    import psutil

    def is_running(process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return bool(process.status() != psutil.STATUS_ZOMBIE)
        return False

    descendants = [x for x in psutil.Process(pid).children(recursive=True) if x.pid != os.getpid()]
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in descendants:
            with suppress(psutil.Error):
                stop(process)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while any(map(is_running, descendants)) and time.monotonic() < deadline:
            time.sleep(0.02)


def run_here(jobs: JobArray, *, at_once: int | None = None) -> None:
    """Run all the jobs, by default as many at a time as there are cores. Raises InputError if any fails."""
    jobs.make_log_folders()
    waiting = list(reversed(jobs.numbers))
    running = dict[int, tuple[int, subprocess.Popen[bytes]]]()
    failures = {}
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
            stop_descendants(os.getpid())
    jobs.check(failures)
