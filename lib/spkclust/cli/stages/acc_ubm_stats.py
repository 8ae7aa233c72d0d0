from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log


@command(
    "acc-ubm-stats",
    """
    acc-ubm-stats --part=1/2 final.dubm ark:feats.ark ubm.1.acc
    acc-ubm-stats --part=2/2 final.dubm ark:feats.ark ubm.2.acc
    """,
)
@_options.part
@arguments("ubm", "feats-rspecifier", "stats-out")
def main(part: tuple[int, int], ubm: str, feats_rspecifier: str, stats_out: str) -> None:
    """Accumulate one job's statistics for an EM step of a diagonal UBM."""
    import numpy as np

    from spkclust.cli._inputs import read_features
    from spkclust.ivector.files import read_ubm
    from spkclust.ivector.ubm_training import accumulate_ubm
    from spkclust.kaldi.accumulators import write_accumulators

    model = read_ubm(ubm).diagonal
    features = read_features(feats_rspecifier, model.means.shape[1], part)
    total = accumulate_ubm(model, (frames for _, frames in features))
    write_accumulators(stats_out, {"sums": total.sums, "log_likelihood": np.array([total.log_likelihood])})
    log(f"accumulated {total.sums[:, 0].sum():.0f} frames")
