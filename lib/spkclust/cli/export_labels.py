from spkclust.cli._command import arguments, command, log, option


@command("export-labels", "export-labels --csv=segments.csv --rttm=segments.rttm demo labels")
@option("--csv", None, "One row a segment: key, speaker, file, start, end and confidence.", metavar="FILE")
@option("--rttm", None, "NIST's RTTM, for diarisation scorers and viewers.", metavar="FILE")
@option("--confidence", None, "Confidences from clustering.", metavar="FILE")
@option("--utt2dur", None, "Lengths from compute-mfcc; without them, whole files are read again.", metavar="FILE")
@arguments("data-dir", "labels")
def main(
    csv: str | None, rttm: str | None, confidence: str | None, utt2dur: str | None, data_dir: str, labels: str
) -> None:
    """Join labels with each segment's file and times, as CSV or RTTM. With neither option, CSV is printed."""
    from spkclust.cli._clips import read_clips
    from spkclust.cli._outputs import csv_bytes
    from spkclust.kaldi.streams import write_bytes

    clips = read_clips(data_dir, labels, confidence, utt2dur)
    if csv or not rttm:
        rows = ((x.segment.key, x.label, x.location, x.segment.start, x.segment.end, x.confidence) for x in clips)
        write_bytes(csv or "-", csv_bytes(("key", "speaker", "file", "start", "end", "confidence"), rows))
    if rttm:
        lines = (
            f"SPEAKER {cut.recording} {1 + (cut.channel or 0)} {cut.start:.3f} {cut.end - cut.start:.3f}"
            f" <NA> <NA> {label} <NA> <NA>\n"
            for cut, label in ((clip.segment, clip.label) for clip in clips)
        )
        write_bytes(rttm, "".join(lines).encode())
    log(f"exported {len(clips)} segments")
