from typing import Any

import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, given_options, log, option, settings_options
from spkclust.cluster.options import MeanShiftOptions


@command(
    "cluster-meanshift",
    """
    cluster-meanshift --backend=backend scp:ivector.scp labels
    cluster-meanshift --backend=backend --k=10 --threshold=0.4 scp:ivector.scp paper-labels
    """,
)
@_options.backend
@option(
    "--method",
    None,
    "refined needs no settings. paper is Algorithm 2 exactly, and is chosen by any of its settings, such as --k.",
    ("refined", "paper"),
)
@option("--adapt", True, "refined: re-estimate PLDA from the first clustering, and refine again.")
@option(
    "--scale",
    None,
    "refined: override the backend's calibration; higher gives more speakers.",
    click.FloatRange(0.01, 10),
)
@option("--write-confidence", None, "refined: write each segment's confidence, from 0 to 1.", metavar="FILE")
@settings_options(MeanShiftOptions)
@arguments("ivector-rspecifier", "labels-wspecifier")
def main(
    backend: str | None,
    method: str | None,
    adapt: bool,
    scale: float | None,
    write_confidence: str | None,
    ivector_rspecifier: str,
    labels_wspecifier: str,
    **values: Any,
) -> None:
    """Group vectors by speaker with mean shift, with no speaker count given.

    Labels count from 1, the largest cluster first, and depend on neither the order nor the keys. Without
    a backend, vectors are compared by their cosine.
    """
    from dataclasses import replace

    from spkclust.backend.model import Calibration
    from spkclust.cli._inputs import read_vectors_for
    from spkclust.cli._outputs import write_labels
    from spkclust.cluster.counting import cluster_untrained
    from spkclust.cluster.meanshift import cluster_meanshift
    from spkclust.cluster.refine import cluster_speakers
    from spkclust.errors import located

    options, given = MeanShiftOptions(**values), given_options().keys()
    of_paper, of_refined = given & values.keys() - {"search"}, given & {"adapt", "scale", "write_confidence"}
    method = method or ("paper" if of_paper else "refined")
    if stray := of_refined if method == "paper" else of_paper:
        raise click.UsageError(f"--{min(stray).replace('_', '-')} does not apply to --method={method}.")
    if scale and not backend:
        raise click.UsageError("--scale needs --backend.")
    keys, vectors, model = read_vectors_for(ivector_rspecifier, backend)
    with located(ivector_rspecifier):
        if method == "paper":
            labels, confidences = cluster_meanshift(vectors, model, options), None
        else:
            if model and scale:
                model = replace(model, calibration=Calibration(scale=scale))
            found = (
                cluster_speakers(vectors, model, adapt=adapt, search=options.search)
                if model
                else cluster_untrained(vectors)
            )
            labels, confidences = found.labels, found.confidences
    write_labels(labels_wspecifier, keys, labels + 1, write_confidence, confidences)
    log(f"put {len(keys)} segments in {labels.max() + 1} clusters")
