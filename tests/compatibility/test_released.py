"""What a release offered still works: its commands, recipes and stored state."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from compatibility.interface import command_line, recipe_options
from helpers import ROOT, STARTER, json_of, sh, true_backend, write_wav
from spkclust import load_model
from spkclust.backend import Calibration, read_backend, write_backend
from spkclust.cli import EXECUTABLES
from spkclust.state import Store

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "85868f5.json").read_text())
CHANGED = {"spkclust", "cluster-meanshift", "simulate-challenge"}  # the changelog has their upgrade steps


@pytest.mark.parametrize("name", sorted(RELEASED["commands"].keys() - CHANGED))
def test_every_released_command_takes_the_same_words(name):
    now = command_line(importlib.import_module(EXECUTABLES[name]).main)
    released = RELEASED["commands"][name]
    assert now["options"].pop("--allow-commands") == "None"  # no longer true for lists that are found in folders
    assert released["options"].items() - {("--allow-commands", "True")} <= now["options"].items()
    assert "required" not in {now["options"][x] for x in now["options"].keys() - released["options"].keys()}
    assert all(ours in (theirs, -1) for ours, theirs in zip(now["arguments"], released["arguments"], strict=True))
    assert (ROOT / "bin" / name).is_file()


@pytest.mark.parametrize("name", RELEASED["recipes"])
def test_every_released_recipe_takes_the_same_options(name):
    assert set(RELEASED["recipes"][name]) - {"--scale"} <= set(recipe_options(ROOT / "recipes" / name / "run.sh"))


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
    named = {(Path(row[0]).stem[:6], row[1], row[3]) for row in rows if row[3:] and row[3]}
    assert {("so0560", "3", "Car 12")} <= named <= {("so0024", "2", "Zoë"), ("so0560", "3", "Car 12")}
    # Zoë's later clips are less like her stored ones. They get her number, and her name once they are seen together.
    assert {Path(row[0]).stem[:6] for row in rows if row[1] == "2"} == {"so0024"}
    sh("recluster-state state.db")
    after = json_of("list-speakers --json state.db")
    assert sum(x["segments"] for x in after) == 78 + len(new)
    assert [(x["name"], x["segments"]) for x in after[:2]] == [("Zoë", 17), ("Car 12", 17)]
    with Store("state.db") as store:
        assert min(x.confidence for x in store.segments() if x.name == "Zoë") >= 0.9
    assert "merge" in {change["cause"] for change in json_of("list-changes --json state.db")}


def test_a_state_of_format_2_goes_on_with_its_names_and_confirmations(long_clips):
    """The fixture, of commit 40ff11a, has the first four long clips of three speakers, and two of them named."""
    shutil.copy(ROOT / "tests" / "fixtures" / "state-v2-daily.db", "state.db")
    for name in ("so0024", "so0981"):
        write_wav(f"inbox/{name}.wav", np.concatenate(long_clips[name][4:7]))
    rows = [line.split("\t") for line in sh("spkclust recipe daily --settle 0 inbox state.db").stdout.splitlines()]
    assert {Path(row[0]).stem: row[3] for row in rows} == {"so0024": "Ann", "so0981": "Bob"}
    sh("recluster-state state.db")
    speakers = {x["name"]: (x["segments"], x["confirmed"]) for x in json_of("list-speakers --json state.db")}
    assert speakers == {"Ann": (5, 4), "Bob": (5, 4), None: (4, 0)}
    with Store("state.db") as store:
        assert store.setup().calibration == load_model("starter").calibration


@pytest.mark.parametrize(
    "lines, calibration",
    [
        ("--scale=0.45 --likeness=0.8 --half-seconds=1.0 --caution=1.0 --mixture=false", {}),
        ("--scale=0.3 --likeness=0.0 --half-seconds=1.0 --caution=1.0 --mixture=true", {}),
        ("--scale=0.6", {"scale": 0.6}),
        ("--scale=0.6 --same-speaker=campplus", {"scale": 0.6}),
    ],
)
def test_a_backend_of_an_earlier_release_keeps_a_scale_that_still_means_the_same(lines, calibration):
    write_backend("backend", true_backend())
    Path("backend/calibration.conf").write_text(lines.replace(" ", "\n"))
    assert read_backend("backend").calibration == Calibration(**calibration)


def test_a_copy_of_the_starter_by_release_0_2_is_known():
    shutil.copytree(STARTER, "model", ignore=shutil.ignore_patterns("profile.npz"))
    Path("model/calibration.conf").write_text("--scale=0.38\n--likeness=0.8\n--half-seconds=0.7\n--caution=0\n")
    assert load_model("model").calibration == load_model("starter").calibration
