"""Prints docs/commands.md from each command's and recipe's --help. Run by `make docs`."""

import subprocess
from importlib import import_module
from pathlib import Path

import click

from spkclust.cli import COMMANDS, EXECUTABLES, MODULES

COMMON = ("config", "num_threads", "allow_commands", "version")


def help_of(name: str) -> str:
    command = import_module((MODULES | EXECUTABLES)[name]).main
    name = name if name in EXECUTABLES else f"spkclust {name}"
    command.params = [param for param in command.params if param.name not in COMMON]
    context = click.Context(command, info_name=name, terminal_width=110, help_option_names=[])
    return f"### {name}\n\n```text\n{command.get_help(context)}\n```\n"


print("# Commands\n")
print("Generated from `--help` by `make docs`.")
print("Options are written `--name=value`; a bare `--flag` means `--flag=true`.")
print("The examples run in this order from a checkout, each using the files of those before it.\n")
print(help_of("spkclust"))
common = click.HelpFormatter(width=110)
context = click.Context(example := import_module(MODULES["undo"]).main)
common.write_dl([x.get_help_record(context) for x in example.params if x.name in COMMON])
print(f"### Options of every command\n\n```text\n{common.getvalue()}```\n")
for group, names in COMMANDS.items():
    print(f"## {group}\n")
    print("\n".join(map(help_of, names)))
print("## Recipes")
for script in sorted(Path("recipes").glob("*/run.sh")):
    text = subprocess.run(["bash", script, "--help"], capture_output=True, text=True, check=True).stdout
    print(f"\n### {script.as_posix()}\n\n```text\n{text}```")
