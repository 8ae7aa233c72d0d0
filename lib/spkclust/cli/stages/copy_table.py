from spkclust.cli._command import arguments, command, log, option


@command("copy-table", "copy-table ark:ivector.ark ark,t:ivector.txt")
@option("--compress", None, "Store matrices in one of Kaldi's lossy forms.", ("CM", "CM2", "CM3"))
@arguments("rspecifier", "wspecifier")
def main(compress: str | None, rspecifier: str, wspecifier: str) -> None:
    """Copy a table of vectors or matrices: to look at it, index it or compress it."""
    from spkclust.kaldi.tables import open_table, read_table

    count = 0
    with open_table(wspecifier) as table:
        for key, array in read_table(rspecifier):
            table.write(key, array, compress=compress)
            count += 1
    log(f"copied {count} entries")
