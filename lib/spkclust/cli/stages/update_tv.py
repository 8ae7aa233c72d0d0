from spkclust.cli._command import arguments, command, log
from spkclust.errors import InputError


@command("update-tv", "update-tv 0.ie moments tv.acc 1.ie")
@arguments("extractor", "moments", "stats...", "extractor-out")
def main(extractor: str, moments: str, stats: tuple[str, ...], extractor_out: str) -> None:
    """Re-estimate an extractor from the statistics of each job of acc-tv-stats."""
    from spkclust.ivector.files import read_extractor, write_extractor
    from spkclust.ivector.tv_training import TvStatistics, tv_objective, update_extractor
    from spkclust.kaldi.accumulators import read_accumulators, read_moments

    model = read_extractor(extractor)
    gaussians, dim, rank = model.projections.shape
    sums = read_moments(moments, gaussians, dim)
    arrays = read_accumulators(
        *stats,
        linear=(gaussians * (1 + dim), rank),
        quadratic=(gaussians, rank * (rank + 1) // 2),
        prior=(1 + rank, 1 + rank),
        log_evidence=(),
    )
    total = TvStatistics(arrays["linear"], arrays["quadratic"], arrays["prior"], float(arrays["log_evidence"]))
    if not total.prior[0, 0]:
        raise InputError(f"{', '.join(stats)}: no segments")
    write_extractor(extractor_out, update_extractor(model, total, sums))
    log(f"log-likelihood per frame {tv_objective(model, total, sums):.4f} before the update")
