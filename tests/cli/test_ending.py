"""A command's own process ends without freeing its modules. Nothing else may be cut short by that."""

import sys
from pathlib import Path

from helpers import sh

PROGRAM = """
import atexit, sys, threading, time
from spkclust.cli._command import command

@command("copy-table", "")
def main():
    atexit.register(print, "handler", flush=True)
    threading.Thread(target=lambda: (time.sleep(0.1), print("thread", flush=True))).start()

try:
    main()
except SystemExit:
    sys.exit(3)
"""


def ending_of(name):
    Path(name).write_text(PROGRAM)
    done = sh(f"{sys.executable} {name}", check=False)
    return done.returncode, done.stdout.split()


def test_threads_and_exit_handlers_still_finish():
    assert ending_of("copy-table") == (0, ["thread", "handler"])


def test_a_program_that_calls_a_command_keeps_its_own_ending():
    assert ending_of("mine.py") == (3, ["thread", "handler"])
