"""One module for each command: parse, read, call the library, write."""

from importlib import import_module
from typing import Any

# The one place where a command is registered; `make commands` brings setup.cfg and bin/ in step with it.
# Those marked * run only as `spkclust NAME`. The help examples run in this order.
_TABLE = {
    "Audio and features": "prepare-data decode-audio compute-mfcc augment-audio write-front-end cut-segments",
    "Models and vectors": "train-ubm train-tv extract-ivectors train-plda copy-model extract-embeddings",
    "Training split over jobs": "acc-ubm-stats sum-stats update-ubm collect-tv-stats init-tv acc-tv-stats update-tv",
    "Clustering": "cluster-meanshift cluster-lctd cluster-incremental name-clusters label-folder",
    "Long recordings": "locate-segmentation* segment-speech cluster-pieces make-turns score-der",
    "Asking who it is": "verify-speaker* identify-speaker* find-voice* review* list-speakers list-changes export-state",
    "Looking after a state": (
        "name-speaker enrol-speaker enrol-folder* move-segments merge-speakers split-speaker* undo* recluster-state "
        "forget-voice make-state* change-model*"
    ),
    "Results": "score-purity export-labels make-report score-trials score-verification",
    "The papers' experiments": (
        "evaluate-incremental compare-clustering simulate-challenge prepare-challenge simulate-sre08 prepare-sre08"
    ),
    "Plumbing": "copy-table convert-model run-jobs run-slurm-jobs",
}
COMMANDS = {group: tuple(names.replace("*", "").split()) for group, names in _TABLE.items()}
EXECUTABLES = sorted(["spkclust", *(name for names in _TABLE.values() for name in names.split() if name[-1] != "*")])
__all__ = ["COMMANDS", "EXECUTABLES", "load_command", "module_of"]


def module_of(name: str) -> str:
    """The module whose `main` is this command."""
    return f"{__name__}.{'overview' if name == 'spkclust' else name.replace('-', '_')}"


def load_command(name: str) -> Any:
    """The click command of this name."""
    return import_module(module_of(name)).main
