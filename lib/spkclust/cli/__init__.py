"""One module for each command: parse, read, call the library, write."""

from importlib import import_module
from typing import Any

COMMANDS = {
    "Features": ("prepare-data", "compute-mfcc", "augment-audio", "write-front-end", "cut-segments"),
    "Models": ("train-ubm", "train-tv", "extract-ivectors", "train-plda"),
    "Training split over jobs": (
        *("acc-ubm-stats", "sum-stats", "update-ubm"),
        *("collect-tv-stats", "init-tv", "acc-tv-stats", "update-tv"),
    ),
    "Clustering": ("cluster-meanshift", "cluster-lctd", "cluster-incremental", "label-folder"),
    "Looking after a state": (
        *("list-speakers", "name-speaker", "enrol-speaker", "move-segments", "merge-speakers"),
        *("recluster-state", "list-changes", "export-state", "forget-voice"),
    ),
    "Results": ("score-purity", "export-labels", "make-report", "score-trials", "score-verification"),
    "The papers' experiments": (
        *("evaluate-incremental", "compare-clustering", "simulate-challenge", "prepare-challenge"),
        *("simulate-sre08", "prepare-sre08"),
    ),
    "Plumbing": ("copy-table", "convert-model", "run-jobs", "run-slurm-jobs"),
}


def load_command(name: str) -> Any:
    return import_module(f"{__name__}.{'overview' if name == 'spkclust' else name.replace('-', '_')}").main
