from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log


@command("collect-tv-stats", "collect-tv-stats final.dubm ark:feats.ark ark:stats.ark moments")
@_options.posteriors
@_options.part
@arguments("ubm", "feats-rspecifier", "stats-wspecifier", "moments-out")
def main(
    num_gselect: int,
    min_post: float,
    part: tuple[int, int],
    ubm: str,
    feats_rspecifier: str,
    stats_wspecifier: str,
    moments_out: str,
) -> None:
    """Write each segment's Baum-Welch statistics, and the second moments of all.

    This is the first step of train-tv split over jobs; init-tv, acc-tv-stats and update-tv are the rest.
    """
    from spkclust.cli._inputs import read_features
    from spkclust.ivector.files import read_ubm
    from spkclust.ivector.statistics import collect_statistics, empty_moments
    from spkclust.kaldi.accumulators import write_accumulators
    from spkclust.kaldi.tables import open_table

    model = read_ubm(ubm)
    moments = empty_moments(model)
    features = read_features(feats_rspecifier, model.means.shape[1], part)
    with open_table(stats_wspecifier) as table:
        for key, sums in collect_statistics(
            model, features, num_gselect=num_gselect, min_post=min_post, moments=moments
        ):
            table.write(key, sums)
        table.flush()
        write_accumulators(moments_out, {"moments": moments})
    log(f"collected {moments[:, 0, 0].sum():.0f} frames")
