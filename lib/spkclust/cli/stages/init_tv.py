from spkclust.cli import _options
from spkclust.cli._command import POSITIVE, arguments, command, log, option


@command("init-tv", "init-tv --ivector-dim=20 final.dubm moments 0.ie")
@option("--ivector-dim", 100, "Rank of the total variability matrix.", POSITIVE)
@_options.seed
@arguments("ubm", "moments", "extractor-out")
def main(ivector_dim: int, seed: int, ubm: str, moments: str, extractor_out: str) -> None:
    """Write a random extractor for acc-tv-stats and update-tv to start from."""
    from spkclust.ivector.files import read_ubm, write_extractor
    from spkclust.ivector.tv_training import initialize_extractor
    from spkclust.kaldi.accumulators import read_moments

    model = read_ubm(ubm)
    sums = read_moments(moments, *model.means.shape)
    write_extractor(extractor_out, initialize_extractor(model, sums, ivector_dim=ivector_dim, seed=seed))
    log(f"wrote an extractor of rank {ivector_dim}")
