"""Shared by the tests: running commands as a user does, and made-up data with known answers."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from spkclust.backend.model import Backend, Calibration
from spkclust.backend.plda import Plda
from spkclust.evaluate.purity import score_purity
from spkclust.kaldi.tables import open_table, read_labels

ROOT = Path(__file__).resolve().parents[1]
DEMO = ROOT / "demo"
STARTER = ROOT / "models" / "starter"
SPEECH = ROOT.parent / "shared" / "speech"
ENV = {
    **os.environ,
    "PATH": os.pathsep.join([str(ROOT / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
    # Test processes already run side by side.
    "SPKCLUST_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def need(present, what):
    """Skip aloud, except in CI, where nothing may be missing."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_program(name):
    need(shutil.which(name), f"{name} on PATH")


def sh(line, cwd=None, check=True, **more):
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-ec", line],
        cwd=cwd,
        env=ENV,
        capture_output=True,
        text=True,
        errors="replace",
        **more,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def refused(line, *words, cwd=None):
    """The command fails with one line of its own, which holds all the words."""
    done = sh(line, cwd, check=False)
    errors = [text for text in done.stderr.splitlines() if ": error: " in text]
    assert done.returncode != 0 and len(errors) == 1, done.stderr
    assert all(word in errors[0] for word in words), errors[0]


def json_of(line):
    return json.loads(sh(line).stdout)


def write_table(name, entries):
    with open_table(name if ":" in str(name) else f"ark:{name}") as table:
        for key, value in entries.items():
            table.write(key, value)


def keyed(rows, prefix="u"):
    return {f"{prefix}{number:04d}": row for number, row in enumerate(rows)}


def write_lines(path, entries):
    Path(path).write_text("".join(f"{key} {value}\n" for key, value in entries.items()))


def partition(labels):
    """The groups, whatever their numbers, of an array, a dictionary or a labels file."""
    if isinstance(labels, str | Path):
        labels = read_labels(str(labels))
    groups = {}
    for key, label in labels.items() if isinstance(labels, dict) else enumerate(labels):
        groups.setdefault(label, set()).add(key)
    return set(map(frozenset, groups.values()))


def k_value(speakers, labels):
    return score_purity(speakers, labels).k


def voices(sizes, dim=30, psi=4.0, seed=0):
    """(shuffled float32 vectors, their speakers), drawn from the model that `true_backend` describes."""
    rng = np.random.default_rng(seed)
    speakers = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    vectors = rng.normal(0, psi**0.5, (len(sizes), dim))[speakers] + rng.normal(size=(len(speakers), dim))
    return vectors.astype(np.float32), speakers


def true_backend(dim=30, psi=4.0):
    plda = Plda(np.zeros(dim), np.eye(dim) * (1 + psi) ** 0.5, np.full(dim, psi))
    return Backend(plda, calibration=Calibration(scale=0.7))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
