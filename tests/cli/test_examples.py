"""The examples in --help and in the manual run as they are written."""

import os
import re
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

from helpers import ROOT, need_program, sh
from launchers import wanted_files
from spkclust.cli import COMMANDS, EVERYDAY, EXECUTABLES, MODULES

NAMES = ["spkclust", *(name for names in COMMANDS.values() for name in names)]


@pytest.fixture
def checkout(short_demo):
    for name in ("conf", "models", "recipes", "path.sh"):
        Path(name).symlink_to(ROOT / name)
    shutil.copytree(ROOT / "demo", "demo", ignore=shutil.ignore_patterns("spk2utt"))
    for name in ("wav.scp", "segments", "utt2spk", "trials"):
        shutil.copy(short_demo / name, "demo")


def test_every_help_example_runs_in_the_listed_order(checkout):
    for name in NAMES[1:]:
        example = import_module(MODULES[name]).main.example
        assert name in example
        sh(example)
    pictures = ["figure1.png", "det.png", "sweep.png", "experiments/figure2.png", "experiments/figure3-default.png"]
    assert all(Path(name).read_bytes().startswith(b"\x89PNG") for name in pictures)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/tutorial.md",
        "docs/kaldi.md",
        "docs/library.md",
        "docs/state.md",
        "docs/diarization.md",
        "docs/radio.md",
        "docs/data-sets.md",
        "docs/models.md",
    ],
)
def test_the_manuals_examples_run(checkout, page):
    """Blocks marked `sh` and `python` run; those marked `console` install or need the reader's own data."""
    if "kaldi" in page:
        need_program("ivector-extract")
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    for language, code in blocks:
        sh(code if language == "sh" else f"PYTHONPATH={ROOT}/lib {sys.executable} -", input=code)


def test_the_page_of_commands_is_current():
    generated = sh(f"PYTHONPATH=lib {sys.executable} tools/document_commands.py", ROOT).stdout
    assert generated == (ROOT / "docs" / "commands.md").read_text(), "run make docs"


def test_links_in_the_manual_lead_somewhere():
    for page in [
        ROOT / "README.md",
        *(page for folder in ("docs", "recipes", "models", "demo") for page in (ROOT / folder).rglob("*.md")),
    ]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page}: {name}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings], f"{page}: {anchor}"


def test_the_launchers_and_entry_points_follow_the_table_of_commands():
    assert all(path.read_text() == text for path, text in wanted_files().items()), "run make commands"
    assert set(os.listdir(ROOT / "bin")) - {"__pycache__"} == set(EXECUTABLES)


def test_help_fits_one_screen_and_all_commands_are_one_word_away():
    start = sh("spkclust --help").stdout
    assert start == sh("spkclust").stdout
    assert len(start.splitlines()) < 24
    assert "recipe diarize" in start
    assert EVERYDAY.keys() < set(NAMES)
    listed = sh("spkclust commands").stdout
    assert all(f"\n  {name} " in listed for name in NAMES[1:])
    assert "ivector_challenge" in sh("spkclust recipe --help").stdout
    assert sh("spkclust undo --help").stdout.startswith("Usage: spkclust undo ")


def test_no_command_takes_a_name_of_kaldis(kaldi):
    assert not set(NAMES) & set(os.listdir(Path(shutil.which("ivector-extract")).parent))


def test_help_loads_no_numerical_library():
    program = "import sys, importlib; from spkclust.cli import MODULES;"
    program += "list(map(importlib.import_module, MODULES.values())); print('numpy' in sys.modules)"
    assert sh(f'PYTHONPATH=lib {sys.executable} -c "{program}"', ROOT).stdout == "False\n"
