"""A recipe's commands in one process."""

import os
from pathlib import Path

import numpy as np

from helpers import sh, write_table
from spkclust.cli.in_process import run_command


def request(*words):
    return "".join(f"{x}\0" for x in (len(words), *words))


def test_commands_run_in_turn_until_one_fails_and_the_process_ends_as_that_does():
    write_table("a \u00e9\n.ark", {"key": np.array([1.0, 2.0])})
    requests = [
        request("first", "first.log", "", "", "copy-table", "ark:a \u00e9\n.ark", "ark,t:-"),
        request("", "second.log", "2", "", "copy-table", "--wrong"),
        request("third", "", "", "", "copy-table", "--help"),
    ]
    done = sh("spkclust run-stages", input="".join(requests), check=False)
    assert (done.returncode, done.stdout, done.stderr) == (2, "\n", "")
    assert Path("first").read_text().split() == ["key", "[", "1.0", "2.0", "]"]
    assert Path("second.log").read_text().startswith("copy-table: error: ")
    assert not Path("third").exists()


def test_what_a_command_sets_for_itself_does_not_reach_the_next():
    write_table("a.ark", {"key": np.array([1.0, 2.0])})
    before = dict(os.environ), os.umask(0o022)
    words = ["cluster-incremental", "--allow-commands=false", "--num-threads=3", "state.db", "ark:a.ark", "labels"]
    assert run_command(words, "output", "log", {"SPKCLUST_TERMINAL": ""}) == 0
    assert (dict(os.environ), os.umask(before[1])) == (before[0], 0o022)
