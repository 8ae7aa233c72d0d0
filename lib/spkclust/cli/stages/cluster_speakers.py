from typing import Any

import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option, settings_options
from spkclust.cluster.options import SearchOptions


@command("cluster-speakers", "cluster-speakers --model=starter --utt2dur=utt2speech ark:vectors.ark labels")
@_options.vectors_model
@_options.backend
@_options.speech_seconds
@option(
    "--segments",
    None,
    "Each vector's recording and times. Overlapping windows are then labelled in order of time.",
    metavar="FILE",
)
@option(
    "--contours",
    None,
    "Audio fingerprints from extract-embeddings: one call from two receivers then counts once.",
    metavar="RSPECIFIER",
)
@option("--second-voice", None, "From extract-embeddings: a clip of two people then counts for little.", metavar="FILE")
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
@_options.window_turns
@settings_options(SearchOptions)
@arguments("vector-rspecifier", "labels-wspecifier")
def main(vector_rspecifier: str, labels_wspecifier: str, **values: Any) -> None:
    """Group vectors by speaker, with no speaker count or threshold needed.

    This is agglomerative clustering in which a fitted model gives the probability that two clusters are one speaker;
    with --model, that is the one fitted for its vectors. For the papers' methods, see cluster-meanshift and
    cluster-lctd.

    Vectors of any model and scale will do, also in a .npy, .npz, .csv or .tsv file. Labels count from 1, the
    largest cluster first, and depend on neither the order nor the keys.
    """
    from spkclust.cli import _clustering
    from spkclust.cli._inputs import read_scoring, segments_for, vectors_for
    from spkclust.cli._outputs import write_labels, write_window_turns

    if values["write_rttm"] and not values["segments"]:
        raise click.UsageError("--write-rttm needs --segments.")
    backend, model = read_scoring(values["backend"], values["model"])
    keys, vectors = vectors_for(vector_rspecifier, backend, model)
    segments = segments_for(keys, values["segments"]) if values["segments"] else None
    found = _clustering.cluster(vector_rspecifier, keys, vectors, backend, model, segments, values)
    _clustering.write_details(keys, found, values["write_copies"], values["write_clusters"])
    if segments and values["write_rttm"]:
        write_window_turns(values["write_rttm"], segments, found.labels + 1)
    confidences = found.confidences if values["write_confidence"] else None
    write_labels(labels_wspecifier, keys, found.labels + 1, values["write_confidence"], confidences)
    log(f"put {len(keys)} segments in {found.labels.max() + 1} clusters, by AHC with the same-speaker model")
