"""Lines of shell, whose plain spkclust commands are called in this process: starting takes most of their time."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from spkclust.cli import MODULES
from spkclust.cli.in_process import run_command

_QUOTED = r"""(?:'[^']*'|"[^"$`\\]*")"""
# Unquoted, these tie statements to each other, or to the shell that runs them.
_SCRIPT = re.compile(
    r"""[$`(){}\\"'!#]|<<|\|\||\|\s*\n|(?<!>)&"""
    r"|(^|[;&\n])\s*(\w+=|(cd|export|unset|umask|ulimit|set|exec|for|while|until|if|\.) )"
)
_NEEDS_A_PROCESS = re.compile(r"[|<>*?\[~]|--num-threads|--watch|\b(run-jobs|run-slurm-jobs|listen|review)\b")


def _statements(line):
    if _SCRIPT.search(re.sub(_QUOTED, "", line)):
        return None
    return [x.strip() for x in re.findall(rf"(?:{_QUOTED}|>&|[^;&\n])+", line) if x.strip()]


def _our_words(statement):
    words = shlex.split(statement)
    words = words[words[0] == "spkclust" :]
    is_plain = words and words[0] in MODULES and not _NEEDS_A_PROCESS.search(statement)
    return words if is_plain else None


def _in_bash(line, cwd, environment, **more):
    command = ["bash", "-o", "pipefail", "-ec", line]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace", **more)


def _here(words, cwd, environment):
    before = os.getcwd()
    os.chdir(cwd or before)
    try:
        with tempfile.NamedTemporaryFile() as output, tempfile.NamedTemporaryFile() as log:
            status = run_command(words, output.name, log.name, environment)
            return subprocess.CompletedProcess(
                words, status, *(Path(x.name).read_text(errors="replace") for x in (output, log))
            )
    finally:
        os.chdir(before)


def run_lines(line, cwd, environment, **more):
    """As `bash -e` would, with the outputs as text. `more` is for `subprocess.run`."""
    if more or not (statements := _statements(line)):
        return _in_bash(line, cwd, environment, **more)
    whole = subprocess.CompletedProcess(line, 0, "", "")
    for statement in statements:
        words = _our_words(statement)
        done = _here(words, cwd, environment) if words else _in_bash(statement, cwd, environment)
        whole = subprocess.CompletedProcess(
            line, done.returncode, whole.stdout + done.stdout, whole.stderr + done.stderr
        )
        if done.returncode:
            break
    return whole
