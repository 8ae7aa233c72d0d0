"""Small services for the recipes' shell code."""

import os

import click


@click.command()
@click.argument("file")
def options(file: str) -> None:
    """Print an option file as the commands read it, one option a line."""
    from spkclust.formats.text import read_option_file

    for _, option in read_option_file(file):
        print(option)


@click.command()
def lock() -> None:
    """Lock the file that is standard input, or fail if someone else has."""
    from spkclust.jobs.locks import hold_lock

    hold_lock(0)


@click.command()
def stop_jobs() -> None:
    """Stop all that the caller has started."""
    from spkclust.jobs.local import stop_descendants

    stop_descendants(os.getppid())


COMMANDS = (options, lock, stop_jobs)
