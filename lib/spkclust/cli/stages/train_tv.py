from spkclust.cli import _options
from spkclust.cli._command import POSITIVE, arguments, command, log, option


@command("train-tv", "train-tv --ivector-dim=20 final.dubm ark:feats.ark final.ie")
@option("--ivector-dim", 100, "Rank of the total variability matrix.", POSITIVE)
@option("--num-iters", 5, "EM iterations.", POSITIVE)
@_options.posteriors
@_options.seed
@option("--temp-dir", None, "Where the statistics wait between iterations; by default TMPDIR.", metavar="DIR")
@arguments("ubm", "feats-rspecifier", "extractor-out")
def main(
    ivector_dim: int,
    num_iters: int,
    num_gselect: int,
    min_post: float,
    seed: int,
    temp_dir: str | None,
    ubm: str,
    feats_rspecifier: str,
    extractor_out: str,
) -> None:
    """Train an i-vector extractor.

    The features are read once. Their statistics, 4 x Gaussians x dimension bytes a segment, wait in a
    temporary file, so memory does not grow with the data.
    """
    from spkclust.cli._inputs import read_features
    from spkclust.ivector import tv_training
    from spkclust.ivector.files import read_ubm, write_extractor
    from spkclust.ivector.spool import spooled
    from spkclust.ivector.statistics import collect_statistics, empty_moments

    model = read_ubm(ubm)
    moments = empty_moments(model)
    features = read_features(feats_rspecifier, model.means.shape[1])
    statistics = collect_statistics(model, features, num_gselect=num_gselect, min_post=min_post, moments=moments)
    with spooled((sums for _, sums in statistics), temp_dir) as spool:
        extractor = tv_training.initialize_extractor(model, moments, ivector_dim=ivector_dim, seed=seed)
        for iteration in range(1, num_iters + 1):
            total = tv_training.accumulate_tv(extractor, spool)
            objective = tv_training.tv_objective(extractor, total, moments)
            log(f"iteration {iteration}: log-likelihood per frame {objective:.4f}")
            extractor = tv_training.update_extractor(extractor, total, moments)
            del total  # 0.9 GB at 2048 x 400
    write_extractor(extractor_out, extractor)
    log(f"trained rank {ivector_dim} on {spool.count} segments")
