from spkclust.cli import _options
from spkclust.cli._command import POSITIVE, arguments, command, log, option


@command("train-ubm", "train-ubm --num-gauss=32 ark:feats.ark final.dubm")
@option("--num-gauss", 256, "Number of Gaussians.", POSITIVE)
@option("--num-iters", None, "Passes over the sample; by default enough for about 100 updates.", POSITIVE)
@option("--num-frames", 500_000, "Frames sampled and kept in memory.", POSITIVE)
@option("--batch-frames", None, "Frames an update, by default 64 a Gaussian; all of them gives plain EM.", POSITIVE)
@_options.seed
@arguments("feats-rspecifier", "ubm-out")
def main(
    num_gauss: int,
    num_iters: int | None,
    num_frames: int,
    batch_frames: int | None,
    seed: int,
    feats_rspecifier: str,
    ubm_out: str,
) -> None:
    """Train a diagonal UBM on a sample of the frames."""
    from spkclust.cli._inputs import read_features
    from spkclust.errors import located
    from spkclust.ivector.files import write_ubm
    from spkclust.ivector.ubm_training import sample_frames, train_ubm

    frames = sample_frames(read_features(feats_rspecifier), num_frames, seed=seed)
    with located(feats_rspecifier):
        ubm = train_ubm(
            frames,
            num_gauss=num_gauss,
            num_iters=num_iters,
            batch_frames=batch_frames,
            seed=seed,
            report=lambda iteration, value: log(f"iteration {iteration}: log-likelihood per frame {value:.4f}"),
        )
    write_ubm(ubm_out, ubm)
    log(f"trained {num_gauss} Gaussians on {len(frames)} frames")
