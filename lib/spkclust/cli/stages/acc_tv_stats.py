from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log
from spkclust.errors import InputError


@command("acc-tv-stats", "acc-tv-stats 0.ie ark:stats.ark tv.acc")
@_options.part
@arguments("extractor", "stats-rspecifier", "stats-out")
def main(part: tuple[int, int], extractor: str, stats_rspecifier: str, stats_out: str) -> None:
    """Accumulate one job's share of an EM step of the extractor."""
    from collections.abc import Iterator

    import numpy as np

    from spkclust.arrays import Matrix
    from spkclust.cli._inputs import read_features
    from spkclust.ivector.files import read_extractor
    from spkclust.ivector.tv_training import accumulate_tv
    from spkclust.kaldi.accumulators import write_accumulators

    model = read_extractor(extractor)
    gaussians, dim, _ = model.projections.shape

    def statistics() -> Iterator[Matrix]:
        for key, sums in read_features(stats_rspecifier, 1 + dim, part):
            if len(sums) != gaussians:
                raise InputError(
                    f"{stats_rspecifier}, key {key}: {len(sums)} Gaussians, but {extractor} has {gaussians}"
                )
            yield sums

    total = accumulate_tv(model, statistics())
    write_accumulators(stats_out, {**vars(total), "log_evidence": np.array([float(total.log_evidence)])})
    log(f"accumulated {total.prior[0, 0]:.0f} segments")
