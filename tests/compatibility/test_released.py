"""What a release offered still works: its modules, names, signatures, commands, recipes and stored state."""

import importlib
import inspect
import json
import shutil
import sys
from pathlib import Path

import pytest
import soundfile

from compatibility.interface import command_line, parameters, recipe_options
from helpers import ROOT, json_of, sh

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "85868f5.json").read_text())


def assert_takes_the_same_calls(function, released, place):
    now = parameters(function)
    positional = [x[0] for x in released if x[1] == "POSITIONAL_OR_KEYWORD"]
    assert [x[0] for x in now if x[1] == "POSITIONAL_OR_KEYWORD"][: len(positional)] == positional, place
    defaults = {name: default for name, kind, default in now if not kind.startswith("VAR")}
    for name, _, default in (x for x in released if not x[1].startswith("VAR")):
        assert name in defaults and default in ("required", defaults.pop(name)), f"{place}: {name}"
    assert "required" not in defaults.values(), place


def assert_still_there(value, released, place):
    if "parameters" in released:
        assert_takes_the_same_calls(getattr(value, "__func__", value), released["parameters"], place)
    for name, member in released.get("members", {}).items():
        assert_still_there(inspect.getattr_static(value, name), member, f"{place}.{name}")


@pytest.mark.parametrize("module", RELEASED["modules"])
def test_every_released_name_takes_the_same_calls(module):
    imported = importlib.import_module(module)
    for name, released in RELEASED["modules"][module].items():
        assert_still_there(getattr(imported, name), released, f"{module}.{name}")


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_every_released_command_takes_the_same_words(name):
    module = "overview" if name == "spkclust" else name.replace("-", "_")
    now, released = command_line(importlib.import_module(f"spkclust.cli.{module}").main), RELEASED["commands"][name]
    assert released["options"].items() <= now["options"].items()
    assert "required" not in {now["options"][x] for x in now["options"].keys() - released["options"].keys()}
    assert all(ours in (theirs, -1) for ours, theirs in zip(now["arguments"], released["arguments"], strict=True))
    assert (ROOT / "bin" / name).is_file()


@pytest.mark.parametrize("name", RELEASED["recipes"])
def test_every_released_recipe_takes_the_same_options(name):
    assert set(RELEASED["recipes"][name]) <= set(recipe_options(ROOT / "recipes" / name / "run.sh"))


def test_the_released_library_example_runs():
    example = (HERE / "85868f5-library-example.txt").read_text()
    assert sh(f"PYTHONPATH=lib {sys.executable} -", ROOT, input=example).stdout.startswith("[")


def test_a_state_of_the_released_daily_recipe_goes_on_with_default_options(clips):
    """The fixture holds clips 0 to 7 of each demo speaker, two names, a merge, and so0981-002 forgotten."""
    shutil.copy(ROOT / "tests" / "fixtures" / "state-v1-daily.db", "state.db")
    before = json_of("list-speakers --json state.db")
    assert [(x["speaker"], x["name"], x["segments"]) for x in before[:3]] == [
        (2, "Zoë", 8),
        (3, "Car 12", 8),
        (4, None, 7),
    ]
    Path("inbox").mkdir()
    new = [key for key in clips if key[:6] in ("so0024", "so0560") and key[-3:] >= "008" and len(clips[key]) > 32000]
    for key in [*new, "so0024-001", "so0981-002"]:
        soundfile.write(f"inbox/{key}.wav", clips[key], 16000)
    rows = [line.split("\t") for line in sh("spkclust recipe daily --settle 0 inbox state.db").stdout.splitlines()]
    assert sorted(Path(row[0]).stem for row in rows) == sorted(new)
    heard = {(Path(row[0]).stem[:6], row[1], row[3] or row[4].removesuffix("?")) for row in rows}
    assert heard == {("so0024", "2", "Zoë"), ("so0560", "3", "Car 12")}
    sh("recluster-state state.db")
    after = json_of("list-speakers --json state.db")
    assert sum(x["segments"] for x in after) == 78 + len(new) and [x["name"] for x in after[:2]] == ["Zoë", "Car 12"]
    assert "merge" in {change["cause"] for change in json_of("list-changes --json state.db")}
