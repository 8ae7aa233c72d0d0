from spkclust.cli._command import arguments, command, log


@command("prepare-challenge", "prepare-challenge challenge challenge-data")
@arguments("nist-dir", "dir-out")
def main(nist_dir: str, dir_out: str) -> None:
    """Turn the 2014 i-vector challenge's files into Kaldi archives, trials and keys."""
    from spkclust.corpora.challenge import prepare_challenge

    log("{} development vectors, {} trials".format(*prepare_challenge(nist_dir, dir_out)))
