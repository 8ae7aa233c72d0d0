"""Commands one after another in one process, which loads each library and network once."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from itertools import takewhile
from typing import TextIO

_OUTPUTS = ((1, redirect_stdout), (2, redirect_stderr))


@contextmanager
def _as_descriptor(number: int, file: TextIO) -> Iterator[None]:
    """Libraries and child programs write to the descriptor, and not to Python's stream."""
    kept = os.dup(number)
    os.dup2(file.fileno(), number)
    try:
        yield
    finally:
        os.dup2(kept, number)
        os.close(kept)


@contextmanager
def _own_settings(variables: Mapping[str, str]) -> Iterator[None]:
    """What a command sets for itself does not reach the next."""
    environment = dict(os.environ)
    os.umask(umask := os.umask(0o077))
    os.environ.update(variables)
    try:
        with warnings.catch_warnings():
            yield
    finally:
        os.umask(umask)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def run_command(words: list[str], output: str, log: str, variables: Mapping[str, str]) -> int:
    """The status of `spkclust <words>`.

    Args:
        output: the file that its standard output is added to, and `log` that for its errors. Empty for our own.
    """
    from spkclust.cli.tree import main

    with _own_settings(variables), ExitStack() as stack:
        for path, (number, redirect) in zip((output, log), _OUTPUTS, strict=True):
            if path:
                file = stack.enter_context(open(path, "a", errors="backslashreplace"))
                stack.enter_context(_as_descriptor(number, file))
                stack.enter_context(redirect(file))
        return main.run(words)


def _requests(file: TextIO) -> Iterator[list[str]]:
    """Each is its number of words, and then those. All end with a zero byte."""

    def word() -> str:
        return "".join(takewhile("\0".__ne__, iter(lambda: file.read(1), "")))

    while count := word():
        yield [word() for _ in range(int(count))]


def run_requests() -> int:
    """Run the commands that the standard input asks for, and print a line after each, until one fails.

    A request is an output, a log, the threads and the terminal, each perhaps empty, and then a command's words.
    """
    encoding = sys.getfilesystemencoding()
    with open(os.dup(0), encoding=encoding, errors="surrogateescape", newline="") as file, open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
        for output, log, threads, terminal, *words in _requests(file):
            variables = {"SPKCLUST_NUM_THREADS": threads, "SPKCLUST_TERMINAL": terminal} if threads else {}
            if status := run_command(words, output or os.devnull, log, variables):
                return status
            print(flush=True)
    return 0
