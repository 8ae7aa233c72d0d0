"""`spkclust`, the root of all commands."""

from importlib import import_module

import click

from spkclust.cli import COMMANDS, HIDDEN_JOB, MODULES
from spkclust.cli._command import Command, command
from spkclust.cli.recipes import helpers, recipe


class _Tree(Command, click.Group):
    """It imports a command's module only when that is wanted, and lists the commands by job."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *MODULES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(MODULES[cmd_name]).main if cmd_name in MODULES else self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Whole jobs"):
            formatter.write_dl(
                [(f"recipe {name}", x.get_short_help_str(200)) for name, x in recipe.main.commands.items()]
            )
        for job, names in COMMANDS.items():
            if job != HIDDEN_JOB:
                with formatter.section(job):
                    formatter.write_dl([(x, import_module(MODULES[x]).main.get_short_help_str(200)) for x in names])


@command("spkclust", "spkclust recipe cluster demo exp/demo", cls=_Tree, invoke_without_command=True)
@click.pass_context
def main(context: click.Context) -> None:
    """Find who spoke each of many clips, and who spoke when in long recordings.

    Start with a recipe. Every command runs as spkclust COMMAND, and has --help.
    """
    if not context.invoked_subcommand:
        print(context.get_help())


for subcommand in (recipe.main, *helpers.COMMANDS):
    main.add_command(subcommand)
