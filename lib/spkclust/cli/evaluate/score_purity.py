from spkclust.cli import _options
from spkclust.cli._command import arguments, command, option, warn
from spkclust.errors import InputError, some

_NAMES = {
    "acp": "average cluster purity (ACP)",
    "asp": "average speaker purity (ASP)",
    "k": "K",
    "purity": "majority purity",
    "accuracy": "one-to-one accuracy",
    "confidence_auc": "confidence as an error detector (AUC)",
    "num_clusters": "clusters",
    "num_speakers": "speakers",
    "num_segments": "segments scored",
    "num_missing_labels": "segments with no label",
    "num_missing_speakers": "labels with no reference",
}


@command("score-purity", "score-purity demo/utt2spk labels")
@_options.json_output
@option("--confidence", None, "Confidences from clustering; adds how well they point at errors.", metavar="FILE")
@option("--write-json", None, "Also write the JSON to a file.", metavar="FILE")
@arguments("reference-utt2spk", "labels")
def main(json: bool, confidence: str | None, write_json: str | None, reference_utt2spk: str, labels: str) -> None:
    """Score cluster labels against the true speakers.

    Only keys on both sides are scored; the others are counted and named in a warning.
    """
    from json import dumps

    import numpy as np

    from spkclust.cli._inputs import numbers_for
    from spkclust.evaluate.purity import error_detection_auc, score_purity
    from spkclust.formats.streams import write_bytes
    from spkclust.kaldi.tables import read_labels

    reference, found = read_labels(reference_utt2spk), read_labels(labels)
    keys = sorted(reference.keys() & found.keys())
    if not keys:
        raise InputError(f"{reference_utt2spk} and {labels} have no key in common")
    unlabelled = reference.keys() - found.keys()
    unknown = found.keys() - reference.keys()
    if unlabelled:
        warn(f"{len(unlabelled)} keys of {reference_utt2spk} are missing from {labels}: {some(unlabelled)}")
    if unknown:
        warn(f"{len(unknown)} keys of {labels} are missing from {reference_utt2spk}: {some(unknown)}")
    speakers = np.array([reference[key] for key in keys])
    clusters = np.array([found[key] for key in keys])
    figures = dict(vars(score_purity(speakers, clusters)))
    figures.update(num_missing_labels=len(unlabelled), num_missing_speakers=len(unknown))
    if (confidences := numbers_for(keys, confidence)) is not None:
        figures["confidence_auc"] = error_detection_auc(speakers, clusters, confidences)
    if write_json:
        write_bytes(write_json, f"{dumps(figures)}\n".encode())
    if json:
        print(dumps(figures))
        return
    for field, name in _NAMES.items():
        if (value := figures.get(field)) is not None:
            print(f"{name:<40}{value:>8{'.4f' if isinstance(value, float) else ''}}")
