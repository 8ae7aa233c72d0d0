import os
import sys
import sysconfig

import click

from spkclust.cli import COMMANDS, load_command
from spkclust.cli._command import command
from spkclust.parallel import child_environment
from spkclust.resources import ROOT

_START = """Start with one of these:
  spkclust recipe cluster <audio folder> <result folder>   group short clips by speaker
  spkclust recipe diarize <audio folder> <result folder>   who spoke when in long recordings
  spkclust recipe daily <audio folder> <state>             label files as they come, and keep the speakers
  spkclust review <state or result folder>                 hear and correct them in a browser
  spkclust identify-speaker <state> <audio>                ask who this is
  spkclust verify-speaker <audio> <audio>                  ask whether two recordings are one person
Everything has --help.
"""


def _run_recipe(name: str, words: tuple[str, ...]) -> None:
    # The recipe must find this installation's commands, whether or not its environment is active.
    folders, environment = (
        [os.path.dirname(os.path.abspath(sys.argv[0])), sysconfig.get_path("scripts")],
        child_environment(),
    )
    environment["PATH"] = os.pathsep.join([*folders, environment.get("PATH", os.defpath)])
    os.execvpe("bash", ["bash", str(ROOT / "recipes" / name / "run.sh"), *words], environment)


@command("spkclust", "spkclust recipe cluster demo exp/demo", allow_interspersed_args=False)
@click.argument("words", nargs=-1, metavar="[recipe <name> ... | <command> ...]")
def main(words: tuple[str, ...]) -> None:
    """List the commands, run one, or run a recipe: cluster, diarize, daily, sre08 or ivector_challenge.

    Four helpers serve recipes. `spkclust options FILE` prints an option file as the commands read it, one option a
    line. `spkclust lock` locks the file that is its standard input, and fails if someone else has. `spkclust clear
    DIR` removes the files that spkclust put in a folder. `spkclust stop-jobs` stops all that its caller has started.
    """
    recipes = sorted(script.parent.name for script in (ROOT / "recipes").glob("*/run.sh"))
    if not words:
        print(_START)
        for group, names in COMMANDS.items():
            print(f"{group}:")
            print("".join(f"  {name:<22}{load_command(name).get_short_help_str(110)}\n" for name in names))
        print(f"Recipes: {', '.join(recipes)}. Every command runs as spkclust <command>.")
    elif words[0] == "recipe":
        if len(words) < 2 or words[1] not in recipes:
            raise click.UsageError(f"Name a recipe: {', '.join(recipes)}.")
        _run_recipe(words[1], words[2:])
    elif words[0] == "options" and len(words) == 2:
        from spkclust.kaldi.text import read_option_file

        print("".join(f"{option}\n" for _, option in read_option_file(words[1])), end="")
    elif words == ("lock",):
        from spkclust.jobs.locks import hold_lock

        hold_lock(0)
    elif words[0] == "clear" and len(words) == 2:
        from spkclust.kaldi.ownership import remove_written

        remove_written(words[1])
    elif words == ("stop-jobs",):
        from spkclust.jobs.local import stop_descendants

        stop_descendants(os.getppid())
    elif any(words[0] in names for names in COMMANDS.values()):
        load_command(words[0])(words[1:])
    else:
        raise click.UsageError(f"There is no command '{words[0]}'; spkclust alone lists them.")
