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


@click.command()
def run_stages() -> None:
    """Run a recipe's commands in this one process, and end as the first that fails does."""
    from spkclust.cli.in_process import run_requests

    raise click.exceptions.Exit(run_requests())


COMMANDS = (options, lock, stop_jobs, run_stages)
