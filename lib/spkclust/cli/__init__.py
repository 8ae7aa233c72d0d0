"""One module for each command: parse, read, call the library, write."""

# The one place where a command is registered; `make commands` brings setup.cfg and bin/ in step with it.
# The help examples run in this order.
JOBS = {
    "From audio to labels, stage by stage": {
        "stages": "prepare-data compute-mfcc train-ubm train-tv extract-ivectors train-plda extract-embeddings "
        "cluster-speakers cluster-meanshift cluster-lctd export-labels make-report",
    },
    "Audio, models and tables": {"stages": "decode-audio augment-audio cut-segments copy-model copy-table"},
    "Steps that recipes call": {
        "stages": "write-front-end acc-ubm-stats sum-stats update-ubm collect-tv-stats init-tv acc-tv-stats update-tv "
        "convert-model name-clusters locate-segmentation segment-speech cluster-pieces make-turns",
        "results": "ingest-result select-audio collect-vectors",
        "recipes": "run-jobs run-slurm-jobs",
    },
    "Labelling as audio arrives": {"state": "cluster-incremental label-folder listen"},
    "Asking who it is": {
        "stages": "verify-speaker",
        "state": "identify-speaker find-voice list-speakers list-changes export-state status",
    },
    "Correcting and looking after a state": {
        "state": "review name-speaker enrol-speaker enrol-folder move-segments merge-speakers split-speaker undo redo "
        "recluster-state forget-voice make-state change-model",
    },
    "Transcripts and data sets": {"results": "export-result label-transcript audit-labels split-by-speaker"},
    "Scoring": {"evaluate": "score-purity score-der score-trials score-verification measure-model"},
    "The papers' experiments": {
        "evaluate": "evaluate-incremental compare-clustering",
        "corpora": "simulate-challenge prepare-challenge simulate-sre08 prepare-sre08",
    },
}
EVERYDAY = {
    "review": "Listen, read and correct in a browser.",
    "list-speakers": "List the speakers of a result or a state.",
    "name-speaker": "Give a speaker a name.",
    "undo": "Take back the last correction.",
    "forget-voice": "Erase a voice, and all that was written of it.",
    "export-state": "Write sheets, RTTM, transcripts or each speaker's audio.",
    "identify-speaker": "Say which known speaker a file is.",
    "verify-speaker": "Say whether two files are one person.",
    "listen": "Label a live stream.",
    "audit-labels": "Find the wrong labels of a data set.",
    "split-by-speaker": "Split a data set into train, dev and test.",
}
"""Those that `spkclust --help` shows after the recipes."""
_ONLY_AS_SUBCOMMANDS = (
    "locate-segmentation verify-speaker identify-speaker find-voice review enrol-folder split-speaker undo make-state "
    "change-model listen redo label-transcript audit-labels split-by-speaker export-result "
    "ingest-result select-audio collect-vectors measure-model status"
)

COMMANDS = {job: [name for names in packages.values() for name in names.split()] for job, packages in JOBS.items()}
MODULES = {
    name: f"{__name__}.{package}.{name.replace('-', '_')}"
    for packages in JOBS.values()
    for package, names in packages.items()
    for name in names.split()
}
EXECUTABLES = {
    "spkclust": f"{__name__}.tree",
    **{name: module for name, module in MODULES.items() if name not in _ONLY_AS_SUBCOMMANDS.split()},
}
"""What is on PATH, with the module whose `main` it is."""
