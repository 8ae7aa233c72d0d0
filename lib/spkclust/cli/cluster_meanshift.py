from typing import Any

import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, given_options, log, option, settings_options
from spkclust.cluster.options import MeanShiftOptions

_COUNTS = ("num_clusters", "min_clusters", "max_clusters")
_OF_DEFAULT = {"adapt", "scale", "contours", "write_confidence", "write_copies", "write_clusters", *_COUNTS}


@command(
    "cluster-meanshift",
    """
    cluster-meanshift --model=starter --utt2dur=utt2dur ark:vectors.ark labels
    cluster-meanshift --backend=backend --method=paper --k=10 --threshold=0.4 scp:ivector.scp paper-labels
    """,
)
@_options.vectors_model
@_options.backend
@option(
    "--method",
    None,
    "refined, the default, needs no settings. paper is Algorithm 2 exactly, and is chosen by any of "
    "its settings, such as --k.",
    ("refined", "paper"),
)
@_options.speech_seconds
@option(
    "--segments",
    None,
    "Each vector's recording and times. Overlapping windows are then labelled in order of time.",
    metavar="FILE",
)
@option(
    "--contours", None, "From extract-embeddings: one call from two receivers then counts once.", metavar="RSPECIFIER"
)
@_options.counts
@_options.scale
@option("--adapt", True, "Learn from this set's own clusters how one speaker varies (WCCN).")
@option(
    "--write-confidence", None, "Write the chance that each segment's cluster is mostly its speaker.", metavar="FILE"
)
@option("--write-copies", None, "Write the key of each copy, and of the segment that it repeats.", metavar="FILE")
@option(
    "--write-clusters",
    None,
    "Write a CSV of the clusters: the chance of being one voice, and the nearest other.",
    metavar="FILE",
)
@option(
    "--write-rttm",
    None,
    "With --segments: write the turns, with overlapping windows cut at their midpoints.",
    metavar="FILE",
)
@settings_options(MeanShiftOptions)
@arguments("ivector-rspecifier", "labels-wspecifier")
def main(ivector_rspecifier: str, labels_wspecifier: str, **values: Any) -> None:
    """Group vectors by speaker, with no speaker count needed.

    The default is not the paper's mean shift. It is agglomerative clustering in which a fitted model gives the
    probability that two clusters are one speaker; with --model, that is the one fitted for its vectors. For mean
    shift as published, give --method=paper; the options from --k on are its own. For the other paper, see
    cluster-lctd.

    Vectors of any model and scale will do, also in a .npy, .npz, .csv or .tsv file. Labels count from 1, the
    largest cluster first, and depend on neither the order nor the keys.
    """
    from spkclust.cli import _clustering
    from spkclust.cli._inputs import read_scoring, segments_for, vectors_for
    from spkclust.cli._outputs import write_labels
    from spkclust.errors import located

    options, given = MeanShiftOptions.from_values(values), given_options().keys()
    of_paper = given & vars(options).keys() - {"search"}
    method = values["method"] or ("paper" if of_paper else "refined")
    if stray := given & _OF_DEFAULT if method == "paper" else of_paper:
        raise click.UsageError(f"--{min(stray).replace('_', '-')} does not apply to --method={method}.")
    if values["write_rttm"] and not values["segments"]:
        raise click.UsageError("--write-rttm needs --segments.")
    backend, model = read_scoring(values["backend"], values["model"])
    keys, vectors = vectors_for(ivector_rspecifier, backend, model)
    segments = segments_for(keys, values["segments"]) if values["segments"] else None
    if method == "paper":
        from spkclust.cluster.meanshift import cluster_meanshift

        with located(ivector_rspecifier):
            labels, confidences = cluster_meanshift(vectors, backend, options), None
    else:
        found = _clustering.cluster(ivector_rspecifier, keys, vectors, backend, model, segments, values)
        labels, confidences = found.labels, found.confidences
        _clustering.write_details(keys, found, values["write_copies"], values["write_clusters"])
    if segments and values["write_rttm"]:
        _clustering.write_window_turns(values["write_rttm"], segments, labels + 1)
    write_labels(labels_wspecifier, keys, labels + 1, values["write_confidence"], confidences)
    log(f"put {len(keys)} segments in {labels.max() + 1} clusters")
