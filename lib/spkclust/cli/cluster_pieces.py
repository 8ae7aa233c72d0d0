from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command(
    "cluster-pieces",
    """
    extract-embeddings --segments=pieces --activity=ark:activity.ark scp:data/wav.scp ark:pieces.ark
    cluster-pieces pieces ark:activity.ark ark:pieces.ark piece-labels
    """,
)
@_options.model
@option("--link", True, "Give a speaker one label in all recordings. The counts are then of all, and else of each.")
@_options.counts
@_options.scale
@arguments("segments", "activity-rspecifier", "vector-rspecifier", "labels-wspecifier")
def main(
    model: str | None,
    link: bool,
    scale: float | None,
    segments: str,
    activity_rspecifier: str,
    vector_rspecifier: str,
    labels_wspecifier: str,
    **counts: int | None,
) -> None:
    """Group the pieces of segment-speech by the default method: within each recording, and then across them."""
    from dataclasses import replace

    from spkclust.cli._outputs import write_labels
    from spkclust.cluster.options import CountOptions
    from spkclust.diarize.files import read_pieces
    from spkclust.diarize.recordings import label_pieces
    from spkclust.kaldi.tables import read_vectors
    from spkclust.model.folders import load_model

    loaded, count = load_model(model), CountOptions(**{name: value or 0 for name, value in counts.items()})
    loaded = replace(loaded, calibration=loaded.calibration.with_scale(scale))
    vectors = dict(read_vectors(vector_rspecifier, dim=loaded.embedder.dim))
    labels = label_pieces(read_pieces(segments, activity_rspecifier), vectors, loaded, link=link, count=count)
    write_labels(labels_wspecifier, list(labels), labels.values())
    log(f"put {len(labels)} pieces in {len(set(labels.values()))} clusters")
