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
_OURS = ("--max-jobs-run", "--mem", "--gpu", "--num-threads", "--sbatch", "--clusters")
_RANGE = re.compile(r"[A-Za-z_]\w*=\d+(:\d+)?")
_WITH_NO_VALUE = ("--print-script", "--allow-commands", "--help", "-h", "--version")


def _is_option_file(path: str) -> bool:
    from spkclust.formats.text import read_option_file

    try:
        return bool(read_option_file(path))
    except InputError:
        return False


def in_our_spelling(words: list[str], *, for_slurm: bool = False) -> list[str]:
    """As run.pl and slurm.pl do, take options before and after JOB=1:N.

    Those that only a scheduler knows go to sbatch `for_slurm`, and are else passed over.
    """
    known = list[str]()
    ranges = list[str]()
    rest = list(words)
    while rest and rest[0] != "--":
        if not ranges and _RANGE.fullmatch(rest[0]):
            ranges.append(rest.pop(0))
            continue
        if not rest[0].startswith("-"):
            break
        word = rest.pop(0)
        name, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        name = {"-tc": "--max-jobs-run"}.get(name, name.replace("_", "-"))
        if name in _WITH_NO_VALUE:
            has_truth = not equals and rest[:1] in (["true"], ["false"])
            known.append(f"{word}={rest.pop(0)}" if has_truth else word)
            continue
        if name == "-V":  # the environment is always passed on
            continue
        is_joined = not name.startswith("--") and len(name) > 2 and name != "-pe"  # as in -pcpu
        if not equals and not is_joined and rest and not rest[0].startswith("-") and not _RANGE.fullmatch(rest[0]):
            equals = "="
            value = rest.pop(0)
        if name == "-pe" and rest:
            known.append(f"--num-threads={rest.pop(0)}")
        elif name in _OURS or (name == "--config" and _is_option_file(value)):
            known.append(f"{name}={value}")
        elif for_slurm and name == "--config":
            raise InputError(
                f"--config {value} is not a file of --name=value lines. Kaldi's slurm.conf is not read: give its "
                "options for sbatch directly, such as --time 4:00:00 -p cpu, or use slurm.pl"
            )
        elif for_slurm:
            known.append(f"--sbatch={name}{equals if name.startswith('--') else ''}{value}")
    return [*known, "--", *ranges, *rest[rest[:1] == ["--"] :]]


def parse(words: tuple[str, ...]) -> "JobArray":
    from spkclust.jobs.array import JobArray

    try:
        return JobArray.parse(words)
    except InputError as error:
        raise click.UsageError(f"{error}.") from None
