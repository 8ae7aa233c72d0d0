"""The options that both job runners take, in our spelling and in that of Kaldi's runners."""

import re
from typing import TYPE_CHECKING

import click

from spkclust.cli._command import NATURAL, POSITIVE, option, stacked
from spkclust.errors import InputError

if TYPE_CHECKING:
    from spkclust.jobs.array import JobArray

options = stacked(
    option("--max-jobs-run", None, "Most jobs at a time.", POSITIVE),
    option("--mem", None, "Memory for each job, such as 4G.", metavar="SIZE"),
    option("--gpu", 0, "GPUs for each job.", NATURAL),
    click.argument("words", nargs=-1, required=True, metavar="[JOB=1:N] <log-file> <command>..."),
)
_OURS = ("--max-jobs-run", "--mem", "--gpu", "--num-threads", "--sbatch", "--clusters", "--allow-commands")
_WITH_NO_VALUE = ("--print-script", "--allow-commands", "--help", "-h", "--version")


def _is_option_file(path: str) -> bool:
    from spkclust.kaldi.text import read_option_file

    try:
        return bool(read_option_file(path))
    except InputError:
        return False


def in_our_spelling(words: list[str]) -> list[str]:
    """As run.pl does, take options before and after JOB=1:N, and pass over those meant for another scheduler."""
    known, ranges, rest = list[str](), list[str](), list(words)
    while rest and rest[0] != "--":
        if not ranges and re.fullmatch(r"[A-Za-z_]\w*=\d+(:\d+)?", rest[0]):
            ranges.append(rest.pop(0))
            continue
        if not rest[0].startswith("-"):
            break
        word = rest.pop(0)
        if word.startswith("--") and "=" in word or word in _WITH_NO_VALUE:
            known.append(word)
        elif word != "-V" and rest:
            value, name = rest.pop(0), {"-tc": "--max-jobs-run"}.get(word, word.replace("_", "-"))
            if name == "-pe" and rest:
                known.append(f"--num-threads={rest.pop(0)}")
            elif name in _OURS or (name == "--config" and _is_option_file(value)):
                known.append(f"{name}={value}")
    return [*known, "--", *ranges, *rest[rest[:1] == ["--"] :]]


def parse(words: tuple[str, ...]) -> "JobArray":
    from spkclust.jobs.array import JobArray

    try:
        return JobArray.parse(words)
    except InputError as error:
        raise click.UsageError(f"{error}.") from None
