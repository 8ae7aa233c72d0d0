"""Describes commands and recipes. `85868f5.json` holds what these gave for that release."""

import re
import subprocess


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
