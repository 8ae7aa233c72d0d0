from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log


@command("prepare-challenge", "prepare-challenge challenge challenge-data")
@_options.overwrite
@arguments("nist-dir", "dir-out")
def main(overwrite: bool, nist_dir: str, dir_out: str) -> None:
    """Turn the 2014 i-vector challenge's files into Kaldi archives, trials and keys."""
    from spkclust.corpora.challenge import PREPARED_FILES, prepare_challenge
    from spkclust.formats.ownership import writing_into

    with writing_into(dir_out, PREPARED_FILES, overwrite=overwrite):
        log("{} development vectors, {} trials".format(*prepare_challenge(nist_dir, dir_out)))
