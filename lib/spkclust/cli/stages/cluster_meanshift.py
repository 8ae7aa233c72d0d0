from typing import Any

import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option, settings_options
from spkclust.cli.stages import cluster_speakers
from spkclust.cluster.meanshift.options import MeanShiftOptions

_ELSEWHERE = "{} does not apply to the paper's mean shift, which cluster-meanshift runs; use cluster-speakers."


@command("cluster-meanshift", "cluster-meanshift --backend=backend --k=10 --threshold=0.4 scp:ivector.scp paper-labels")
@_options.vectors_model
@_options.backend
@option("--method", "paper", "There is no other here.", ("paper", "refined"), hidden=True)
@option("--segments", None, "Each vector's recording and times, for --write-rttm.", metavar="FILE")
@_options.window_turns
@settings_options(MeanShiftOptions)
@arguments("ivector-rspecifier", "labels-wspecifier")
def main(
    model: str | None,
    backend: str | None,
    method: str,
    segments: str | None,
    write_rttm: str | None,
    ivector_rspecifier: str,
    labels_wspecifier: str,
    **values: Any,
) -> None:
    """Group vectors by PLDA mean shift, as its paper's Algorithm 2 does.

    It needs --k and --threshold to suit the vectors. cluster-speakers needs no settings, and is more accurate.
    """
    from spkclust.cli._inputs import read_vectors_for, segments_for
    from spkclust.cli._outputs import write_labels, write_window_turns
    from spkclust.cluster.meanshift.offline import cluster_meanshift
    from spkclust.errors import located

    if method != "paper":
        raise click.UsageError(_ELSEWHERE.format(f"--method={method}"))
    if segments and not write_rttm:
        raise click.UsageError(_ELSEWHERE.format("--segments without --write-rttm"))
    if write_rttm and not segments:
        raise click.UsageError("--write-rttm needs --segments.")
    options = MeanShiftOptions(**values)
    keys, vectors, scoring = read_vectors_for(ivector_rspecifier, backend, model)
    with located(ivector_rspecifier):
        labels = cluster_meanshift(vectors, scoring, options) + 1
    if segments and write_rttm:
        write_window_turns(write_rttm, segments_for(keys, segments), labels)
    write_labels(labels_wspecifier, keys, labels)
    log(f"put {len(keys)} segments in {labels.max()} clusters, by the paper's mean shift; see also cluster-speakers")


def _refuse_options_of_the_default(words: list[str]) -> list[str]:
    ours, theirs = ({name for param in x.params for name in param.opts} for x in (main, cluster_speakers.main))
    for word in words:
        if (name := word.partition("=")[0].replace("_", "-")) in theirs - ours and name.startswith("--"):
            raise click.UsageError(_ELSEWHERE.format(name))
    return words


main.rewrite = _refuse_options_of_the_default
