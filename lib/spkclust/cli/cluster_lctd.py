from typing import Any

from spkclust.cli import _options
from spkclust.cli._command import POSITIVE, arguments, command, log, option, settings_options
from spkclust.cluster.options import LctdOptions


@command("cluster-lctd", "cluster-lctd --backend=backend scp:ivector.scp lctd-labels")
@_options.backend
@option("--num-clusters", None, "Number of speakers; by default it is estimated.", POSITIVE)
@settings_options(LctdOptions)
@arguments("ivector-rspecifier", "labels-wspecifier")
def main(
    backend: str | None, num_clusters: int | None, ivector_rspecifier: str, labels_wspecifier: str, **values: Any
) -> None:
    """Group vectors by locality constrained transitive distance.

    Any Kaldi vectors will do, x-vectors too. The distance matrix is never stored, except with --svd=false,
    which takes at most 12,000 vectors.
    """
    from spkclust.cli._inputs import read_vectors_for
    from spkclust.cli._outputs import write_labels
    from spkclust.cluster.lctd import cluster_lctd
    from spkclust.errors import located

    options = LctdOptions(**values)
    keys, vectors, model = read_vectors_for(ivector_rspecifier, backend)
    with located(ivector_rspecifier):
        labels = cluster_lctd(vectors, model, num_clusters=num_clusters, options=options)
    write_labels(labels_wspecifier, keys, labels + 1)
    log(f"put {len(keys)} segments in {labels.max() + 1} clusters")
