from spkclust.cli._command import arguments, command, log
from spkclust.errors import InputError


@command("update-ubm", "update-ubm final.dubm ubm.1.acc ubm.2.acc final.dubm")
@arguments("ubm", "stats...", "ubm-out")
def main(ubm: str, stats: tuple[str, ...], ubm_out: str) -> None:
    """Re-estimate a diagonal UBM from the statistics of each job of acc-ubm-stats."""
    from spkclust.ivector.files import read_ubm, write_ubm
    from spkclust.ivector.ubm_training import UbmStatistics, update_ubm
    from spkclust.kaldi.accumulators import read_accumulators

    model = read_ubm(ubm).diagonal
    gaussians, dim = model.means.shape
    arrays = read_accumulators(*stats, sums=(gaussians, 1 + 2 * dim), log_likelihood=())
    total = UbmStatistics(arrays["sums"], float(arrays["log_likelihood"]))
    if not total.sums[:, 0].any():
        raise InputError(f"{', '.join(stats)}: no frames")
    write_ubm(ubm_out, update_ubm(model, total))
    log(f"log-likelihood per frame {total.objective:.4f} before the update")
