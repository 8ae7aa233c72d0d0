import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command("extract-ivectors", "extract-ivectors final.dubm final.ie ark:feats.ark ark,scp:ivector.ark,ivector.scp")
@_options.posteriors
@option("--posterior-scale", 1.0, "Weight of each frame, as in Kaldi's recipes.", click.FloatRange(0, min_open=True))
@option("--allow-empty", False, "Succeed on an input with no features, as one job of many may have.")
@_options.part
@arguments("ubm", "extractor", "feats-rspecifier", "ivector-wspecifier")
def main(
    num_gselect: int,
    min_post: float,
    posterior_scale: float,
    allow_empty: bool,
    part: tuple[int, int],
    ubm: str,
    extractor: str,
    feats_rspecifier: str,
    ivector_wspecifier: str,
) -> None:
    """Extract an i-vector for each segment, with a diagonal or a full UBM."""
    from spkclust.cli._inputs import read_features
    from spkclust.ivector.extractor import extract_ivectors
    from spkclust.ivector.files import read_ubm_and_extractor
    from spkclust.kaldi.tables import open_table

    mixture, model = read_ubm_and_extractor(ubm, extractor)
    features = read_features(feats_rspecifier, mixture.means.shape[1], part, allow_empty)
    count = 0
    with open_table(ivector_wspecifier) as table:
        for key, ivector in extract_ivectors(
            mixture,
            model,
            features,
            num_gselect=num_gselect,
            min_post=min_post,
            posterior_scale=posterior_scale,
            processes=True,
        ):
            table.write(key, ivector)
            count += 1
    log(f"extracted {count} i-vectors")
