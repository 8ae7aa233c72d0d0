from spkclust.cli._command import arguments, command, log, option


@command("export-labels", "export-labels --csv=segments.csv --rttm=segments.rttm demo labels")
@option(
    "--csv", None, "One row a segment: key, speaker, file, start, end, confidence, name and copy_of.", metavar="FILE"
)
@option(
    "--rttm",
    None,
    "NIST's RTTM. Overlapping windows meet at their midpoints, and neighbours of one speaker join.",
    metavar="FILE",
)
@option(
    "--rttm-channel",
    None,
    "Its channel, where neither segments nor reco2file_and_channel give one; by default 1.",
    metavar="C",
)
@option("--confidence", None, "Confidences from clustering.", metavar="FILE")
@option("--copies", None, "Copies from clustering.", metavar="FILE")
@option("--names", None, "From name-clusters.", metavar="FILE")
@option(
    "--utt2dur", None, "The segments' whole lengths; without them, files are read again where need be.", metavar="FILE"
)
@arguments("data-dir", "labels")
def main(
    csv: str | None,
    rttm: str | None,
    rttm_channel: str | None,
    confidence: str | None,
    copies: str | None,
    names: str | None,
    utt2dur: str | None,
    data_dir: str,
    labels: str,
) -> None:
    """Join labels with each segment's file and times, as CSV or RTTM. With neither option, CSV is printed.

    <data-dir> may also be a segments file alone.
    """
    from spkclust.export.clips import clips_sheet, read_clips, read_segment_lists, with_copies
    from spkclust.export.turns import windows_rttm
    from spkclust.formats.keys import escape_key
    from spkclust.formats.streams import write_bytes

    clips = with_copies(read_clips(read_segment_lists(data_dir), labels, confidence, utt2dur, names), copies)
    if csv or not rttm:
        write_bytes(csv or "-", clips_sheet(clips, csv or ""))
    if rttm:
        write_bytes(rttm, windows_rttm(clips, rttm_channel and escape_key(rttm_channel)))
    log(f"exported {len(clips)} segments")
