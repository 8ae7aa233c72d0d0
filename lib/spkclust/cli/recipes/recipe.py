"""`spkclust recipe`: each packaged recipe as a subcommand."""

import os
import sys
import sysconfig
from pathlib import Path

import click

from spkclust.parallel import child_environment
from spkclust.resources import ROOT


class _Recipe(click.Command):
    """Its script parses the options, and has the help."""

    def __init__(self, script: Path) -> None:
        summary = script.read_text("utf-8").splitlines()[1].removeprefix("# ")
        super().__init__(script.parent.name, short_help=summary)
        self._script = script

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def invoke(self, ctx: click.Context) -> None:
        # The recipe must find this installation's commands, whether or not its environment is active.
        folders = [os.path.dirname(os.path.abspath(sys.argv[0])), sysconfig.get_path("scripts")]
        environment = child_environment()
        environment["PATH"] = os.pathsep.join([*folders, environment.get("PATH", os.defpath)])
        os.execvpe("bash", ["bash", str(self._script), *ctx.args], environment)


_NAMES = ("cluster", "diarize", "daily", "sre08", "ivector_challenge")
main = click.Group(
    "recipe",
    [_Recipe(ROOT / "recipes" / name / "run.sh") for name in _NAMES],
    help="Run a whole job. Each recipe has --help.",
)
