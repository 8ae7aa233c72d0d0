"""Describes the public interface of a checkout: `PYTHONPATH=CHECKOUT/lib python interface.py CHECKOUT`.

`85868f5.json` is its output for that release. Add a file for each new release, and never change an old one.
"""

import ast
import dataclasses
import importlib
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path


def parameters(function):
    """[name, kind, default]; a default that is no plain value is only marked as there."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, int | float | str | tuple | None) else "optional"

    return [[x.name, x.kind.name, default(x.default)] for x in inspect.signature(function).parameters.values()]


def describe(value):
    if inspect.isclass(value):
        members = {name: describe(member) for name, member in vars(value).items() if not name.startswith("_")}
        made = (
            {"parameters": parameters(value)}
            if "__init__" in vars(value) and not value.__dict__.get("_is_protocol")
            else {}
        )
        fields = [x.name for x in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        return {**made, "members": {name: x for name, x in members.items() if name not in fields}}
    value = value.__func__ if isinstance(value, classmethod | staticmethod) else value
    return {"parameters": parameters(value)} if inspect.isfunction(value) else {}


def defined_names(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = (x for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
            yield from (x.id for x in names)


def command_line(command):
    """(option to its default, or "required"; the number of values of each positional argument)"""

    def default(option):
        value = option.to_info_dict()["default"]
        return "required" if option.required else str(value)

    options = {name: default(x) for x in command.params if x.param_type_name == "option" for name in x.opts}
    return {"options": options, "arguments": [x.nargs for x in command.params if x.param_type_name == "argument"]}


def recipe_options(script):
    text = subprocess.run(["bash", script, "--help"], capture_output=True, text=True, check=True).stdout
    return re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)


def interface(root):
    modules, commands = {}, {}
    for path in sorted((root / "lib").rglob("*.py")):
        parts = [part for part in path.relative_to(root / "lib").with_suffix("").parts if part != "__init__"]
        if not any(part.startswith("_") for part in parts):
            module = importlib.import_module(".".join(parts))
            names = [name for name in defined_names(path) if not name.startswith("_")]
            modules[module.__name__] = {name: describe(getattr(module, name)) for name in names}
            if "main" in names:
                commands[module.main.name] = command_line(module.main)
    recipes = {script.parent.name: recipe_options(script) for script in sorted(root.glob("recipes/*/run.sh"))}
    return {"modules": modules, "commands": commands, "recipes": recipes}


if __name__ == "__main__":
    sections = (
        f'"{title}": {{\n' + ",\n".join(f'"{name}": {json.dumps(x)}' for name, x in section.items()) + "\n}"
        for title, section in interface(Path(sys.argv[1])).items()
    )
    print("{\n" + ",\n".join(sections) + "\n}")
