from spkclust.cli._command import arguments, command, log


@command("sum-stats", "sum-stats ubm.acc ubm.1.acc ubm.2.acc")
@arguments("stats-out", "stats-in...")
def main(stats_out: str, stats_in: tuple[str, ...]) -> None:
    """Add up the statistics or the moments that several jobs wrote."""
    from spkclust.kaldi.accumulators import sum_accumulators, write_accumulators

    write_accumulators(stats_out, sum_accumulators(stats_in))
    log(f"summed {len(stats_in)} files")
