"""`spkclust`, the root of all commands."""

from importlib import import_module

import click

from spkclust.cli import COMMANDS, EVERYDAY, MODULES
from spkclust.cli._command import Command, command
from spkclust.cli.recipes import helpers, recipe

_JOBS = {
    "recipe cluster": "Group short clips by speaker.",
    "recipe diarize": "Find who spoke when in long recordings.",
    "recipe daily": "Label a folder's new audio, and keep the speakers.",
}


class _Tree(Command, click.Group):
    """It imports a command's module only when that is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *MODULES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(MODULES[cmd_name]).main if cmd_name in MODULES else self.commands.get(cmd_name)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """It is to fit one screen, so the options that every command has are left to theirs."""
        for title, rows in {
            "Jobs": _JOBS,
            "Then": EVERYDAY | {"commands": "List the stages and all the rest."},
        }.items():
            with formatter.section(title):
                formatter.write_dl(list(rows.items()))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        pass


@click.command()
def commands() -> None:
    """List all the commands, by job."""
    formatter = click.HelpFormatter()
    with formatter.section("Whole jobs"):
        formatter.write_dl([(f"recipe {name}", x.get_short_help_str(200)) for name, x in recipe.main.commands.items()])
    for job, names in COMMANDS.items():
        with formatter.section(job):
            formatter.write_dl([(x, import_module(MODULES[x]).main.get_short_help_str(200)) for x in names])
    print(formatter.getvalue(), end="")


@command("spkclust", "spkclust recipe cluster demo exp/demo", cls=_Tree, invoke_without_command=True)
@click.pass_context
def main(context: click.Context) -> None:
    """Find who spoke, with no speaker count given. Every command has --help."""
    if not context.invoked_subcommand:
        print(context.get_help())


for subcommand in (recipe.main, commands, *helpers.COMMANDS):
    main.add_command(subcommand)
