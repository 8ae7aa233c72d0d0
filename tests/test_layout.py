"""The layers of the library, and its public interface."""

import ast
import importlib
import inspect
import sys

import numpy as np
import pytest

import spkclust
from helpers import ROOT, sh, true_backend
from spkclust.cluster.distances import DistanceMatrix
from spkclust.cluster.similarity import Similarity
from spkclust.state import IncrementalClusterer, Store

LIBRARY = ROOT / "lib" / "spkclust"
ROWS = [
    "kaldi _kernels",
    "audio",
    "features",
    "ivector backend",
    "scoring",
    "cluster network",
    "model",
    "diarize",
    "state",
]
ROWS += ["evaluate", "report jobs corpora", "review", "cli"]
LEVELS = {package: level for level, row in enumerate(ROWS, 1) for package in row.split()}


def imports():
    """(file, its package, the imported module's parts below spkclust, the imported names)"""
    for path in LIBRARY.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("spkclust"):
                yield path, path.relative_to(LIBRARY).parts[0], node.module.split(".")[1:], [x.name for x in node.names]


def test_every_package_has_a_row_and_is_installed():
    packages = {path.parent.name for path in LIBRARY.glob("*/__init__.py")}
    assert packages == set(LEVELS)
    assert all(f"    spkclust.{name}\n" in (ROOT / "setup.cfg").read_text() for name in packages)


def test_imports_only_point_down():
    for path, package, parts, names in imports():
        for target in parts[:1] or names:
            assert target == package or target not in LEVELS or LEVELS[target] < LEVELS.get(package, 0), (path, target)


def test_no_package_uses_what_another_marks_as_internal():
    for path, package, parts, names in imports():
        hidden = [x for x in (*parts, *names) if x.startswith("_") and not x.endswith("__") and x not in LEVELS]
        assert not hidden or parts[:1] == [package] or path == LIBRARY / "__init__.py", (path, hidden)


def test_sql_is_in_one_place():
    holders = {
        path.parent for path in LIBRARY.rglob("*.py") if "SELECT " in path.read_text() or "._db" in path.read_text()
    }
    assert holders == {LIBRARY / "state" / "_sql"}


@pytest.mark.parametrize("name", ["spkclust", *(f"spkclust.{package}" for package in LEVELS if package[0] != "_")])
def test_every_export_is_there_and_has_a_docstring(name):
    package = importlib.import_module(name)
    assert package.__all__
    for value in (getattr(package, export) for export in package.__all__):
        if inspect.isclass(value) or inspect.isfunction(value):
            assert value.__doc__ and not value.__doc__.startswith(f"{value.__name__}("), value


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys, spkclust, spkclust.cluster, spkclust.state; print('numpy' in sys.modules)"
    assert sh(f'PYTHONPATH=lib {sys.executable} -c "{program}"', ROOT).stdout == "False\n"


@pytest.mark.parametrize(
    "call, right",
    [
        (lambda: IncrementalClusterer(Store(None), true_backend(), rule="Posterior"), "posterior, paper"),
        (lambda: DistanceMatrix(np.eye(3), "lcdt1"), "lctd1, lctd2"),
        (lambda: Similarity("cos"), "plda, cosine"),
        (lambda: spkclust.cluster_speakers(np.eye(3), search="Exact"), "exact, approximate"),
    ],
)
def test_a_wrong_choice_is_refused_with_the_right_ones(call, right):
    with pytest.raises(spkclust.InputError, match=right):
        call()
