from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command(
    "cluster-pieces",
    """
    extract-embeddings --segments=subsegments --activity=ark:activity.ark scp:data/wav.scp ark:subsegments.ark
    cluster-pieces subsegments ark:activity.ark ark:subsegments.ark subsegment-labels
    """,
)
@_options.model
@option("--link", True, "Give a speaker one label in all recordings. The counts are then of all, and else of each.")
@_options.counts
@_options.scale
@option(
    "--data", None, "The data folder, whose reco2file_and_channel says which recordings are one file.", metavar="DIR"
)
@option("--write-confidence", None, "Write each subsegment's confidence, from 0 to 1.", metavar="FILE")
@arguments("segments", "activity-rspecifier", "vector-rspecifier", "labels-wspecifier")
def main(
    model: str | None,
    link: bool,
    scale: float | None,
    data: str | None,
    write_confidence: str | None,
    segments: str,
    activity_rspecifier: str,
    vector_rspecifier: str,
    labels_wspecifier: str,
    **counts: int | None,
) -> None:
    """Group the subsegments of segment-speech by the default method: within each recording, and then across them."""
    from spkclust.cli._outputs import write_labels
    from spkclust.cluster.options import CountOptions
    from spkclust.diarize.files import read_subsegments
    from spkclust.diarize.recordings import label_subsegments
    from spkclust.kaldi.data import DataFolder
    from spkclust.kaldi.tables import read_vectors
    from spkclust.model.folders import load_model

    loaded = load_model(model)
    count = CountOptions(**{name: value or 0 for name, value in counts.items()})
    loaded = loaded.calibrated(loaded.calibration.with_scale(scale))
    vectors = dict(read_vectors(vector_rspecifier, dim=loaded.embedder.dim))
    subsegments = read_subsegments(segments, activity_rspecifier)
    sides = DataFolder.read(data).sides if data else None
    labels, confidences = label_subsegments(
        subsegments, vectors, loaded, link=link, count=count, sides=sides, processes=True
    )
    write_labels(labels_wspecifier, list(labels), map(int, labels.values()), write_confidence, confidences.values())
    log(f"put {len(labels)} subsegments in {len(set(labels.values()))} clusters")
