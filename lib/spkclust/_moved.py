"""Modules of earlier releases whose names now live elsewhere. Importing one of them still works."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "backend.calibration": ["model.calibration"],
    "cluster.corrections": ["state.corrections"],
    "cluster.incremental": ["state.incremental", "state.records"],
    "cluster.links": ["state.links"],
    "cluster.store": ["state.store", "state.records"],
    "evaluate.report": ["report.page", "report.clips", "report.voice_map"],
    "features.audio": ["audio.decoding", "audio.samples"],
    "features.folders": ["audio.folders"],
    "features.sources": ["audio.sources"],
    "kaldi.backends": ["backend.files"],
    "kaldi.front_ends": ["features.files"],
    "kaldi.model_folders": ["model.folders"],
    "kaldi.models": ["ivector.files", "backend.files"],
}
"""Each old module, and the modules that hold its names now."""


class _MovedModules:
    """An import finder and loader, asked only for modules that have no file."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        return ModuleSpec(name, self) if package == __package__ and module in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__.partition(".")[2]]:
            names = vars(import_module(f"{__package__}.{home}"))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})


def install() -> None:
    sys.meta_path.append(_MovedModules())
