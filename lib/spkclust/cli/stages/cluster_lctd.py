from typing import Any

from spkclust.cli import _options
from spkclust.cli._command import POSITIVE, arguments, command, log, option, settings_options
from spkclust.cluster.lctd.options import LctdOptions


@command("cluster-lctd", "cluster-lctd --backend=backend scp:ivector.scp lctd-labels")
@_options.vectors_model
@_options.backend
@_options.speech_seconds
@option("--num-clusters", None, "Number of speakers; by default it is estimated.", POSITIVE)
@settings_options(LctdOptions)
@arguments("ivector-rspecifier", "labels-wspecifier")
def main(
    model: str | None,
    utt2dur: str | None,
    backend: str | None,
    num_clusters: int | None,
    ivector_rspecifier: str,
    labels_wspecifier: str,
    **values: Any,
) -> None:
    """Group vectors by locality constrained transitive distance, as its paper does.

    Any Kaldi vectors will do, x-vectors too. The distance matrix is never stored, except with --svd=false,
    which takes at most 12,000 vectors.
    """
    from spkclust.cli._inputs import numbers_for, read_scoring, vectors_for
    from spkclust.cli._outputs import write_labels
    from spkclust.cluster.lctd.clustering import cluster_lctd
    from spkclust.cluster.speakers import cluster_speakers
    from spkclust.errors import located

    options = LctdOptions(**values)
    scoring, loaded = read_scoring(backend, model)
    keys, vectors = vectors_for(ivector_rspecifier, scoring, loaded)
    seconds = numbers_for(keys, utt2dur)
    with located(ivector_rspecifier):
        if not num_clusters and (loaded or utt2dur):
            found = cluster_speakers(vectors, scoring, calibration=loaded and loaded.calibration, seconds=seconds)  # type: ignore[arg-type]
            num_clusters = int(found.labels.max()) + 1
        labels = cluster_lctd(vectors, scoring, num_clusters=num_clusters, options=options)
    write_labels(labels_wspecifier, keys, labels + 1)
    log(f"put {len(keys)} segments in {labels.max() + 1} clusters, by LCTD")
