"""The layers of the library, and its public interface."""

import ast
import importlib
import sys

import numpy as np
import pytest

import spkclust
from helpers import ROOT, sh, true_backend
from spkclust.cluster.lctd.distances import DistanceMatrix
from spkclust.scoring.similarity import Similarity
from spkclust.state import IncrementalClusterer, Store

LIBRARY = ROOT / "lib" / "spkclust"
ROWS = [
    *("formats", "kaldi", "audio", "features", "ivector backend", "embed scoring", "cluster", "model", "diarize"),
    *("state", "evaluate jobs corpora", "export", "ingest review", "web", "cli"),
]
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
    for path in LIBRARY.rglob("__init__.py"):
        assert f"    {'.'.join(path.relative_to(LIBRARY.parent).parent.parts)}\n" in (ROOT / "setup.cfg").read_text()


def test_imports_only_point_down():
    for path, package, parts, names in imports():
        for target in parts[:1] or names:
            assert target == package or target not in LEVELS or LEVELS[target] < LEVELS.get(package, 0), (path, target)


def test_no_package_uses_what_another_marks_as_internal():
    for path, package, parts, names in imports():
        hidden = [x for x in (*parts, *names) if x.startswith("_") and not x.endswith("__") and x not in LEVELS]
        assert not hidden or parts[:1] == [package] or path == LIBRARY / "__init__.py", (path, hidden)


@pytest.mark.parametrize("name", ["", ".kaldi", ".features", ".ivector", ".backend", ".state"])
def test_every_export_has_a_docstring_and_is_in_the_manual(name):
    package = importlib.import_module(f"spkclust{name}")
    manual = (ROOT / "docs" / "library.md").read_text()
    for export in package.__all__:
        value = getattr(package, export)
        assert f"`{export}`" in manual
        assert value.__doc__
        assert not value.__doc__.startswith(f"{value.__name__}("), value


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
