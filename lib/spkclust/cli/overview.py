import os
import sys
import sysconfig

import click

from spkclust.cli import COMMANDS, load_command
from spkclust.cli._command import command
from spkclust.resources import ROOT


@command("spkclust", "spkclust recipe cluster demo exp/demo", allow_interspersed_args=False)
@click.argument("words", nargs=-1, metavar="[recipe <name> ... | options <file> | <command> ...]")
def main(words: tuple[str, ...]) -> None:
    """List the commands, or run a recipe: cluster, daily, sre08 or ivector_challenge.

    `spkclust options FILE` prints an option file as the commands read it, one option a line.
    """
    recipes = sorted(script.parent.name for script in (ROOT / "recipes").glob("*/run.sh"))
    if not words:
        for group, names in COMMANDS.items():
            print(f"{group}:")
            print("".join(f"  {name:<22}{load_command(name).get_short_help_str(110)}\n" for name in names))
        print(f"Recipes: {', '.join(recipes)}. Start with: spkclust recipe cluster <audio folder> <result folder>")
    elif words[0] == "recipe":
        if len(words) < 2 or words[1] not in recipes:
            raise click.UsageError(f"Name a recipe: {', '.join(recipes)}.")
        # The recipe must find this installation's commands, whether or not its environment is active.
        folders = [os.path.dirname(os.path.abspath(sys.argv[0])), sysconfig.get_path("scripts")]
        os.environ["PATH"] = os.pathsep.join([*folders, os.environ.get("PATH", os.defpath)])
        os.execvp("bash", ["bash", str(ROOT / "recipes" / words[1] / "run.sh"), *words[2:]])
    elif words[0] == "options" and len(words) == 2:
        from spkclust.kaldi.text import read_option_file

        print("".join(f"{option}\n" for _, option in read_option_file(words[1])), end="")
    elif any(words[0] in names for names in COMMANDS.values()):
        load_command(words[0])(words[1:])
    else:
        raise click.UsageError(f"There is no command '{words[0]}'; spkclust alone lists them.")
