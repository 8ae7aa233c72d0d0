from spkclust.cli import _options
from spkclust.cli._command import arguments, command, keep_outputs_private, log, option
from spkclust.errors import InputError, some


@command("make-report", "make-report --model=starter --max-clips=20 demo ark:vectors.ark labels report.html")
@_options.vectors_model
@_options.backend
@option("--confidence", None, "Confidences from clustering.", metavar="FILE")
@option("--names", None, "From name-clusters.", metavar="FILE")
@option(
    "--utt2dur", None, "The segments' whole lengths; without them, files are read again where need be.", metavar="FILE"
)
@option("--skipped", None, "Skipped keys and their reasons, to list apart.", metavar="FILE")
@_options.max_clips
@arguments("data-dir", "ivector-rspecifier", "labels", "html-out")
def main(
    model: str | None,
    backend: str | None,
    confidence: str | None,
    names: str | None,
    utt2dur: str | None,
    skipped: str | None,
    max_clips: int,
    data_dir: str,
    ivector_rspecifier: str,
    labels: str,
    html_out: str,
) -> None:
    """Write one offline HTML page: speakers, a map, and clips to play.

    If the data folder has utt2spk, the page shows purity too. For a state, see export-state --report.
    """
    from spkclust.cli._inputs import read_vectors_for
    from spkclust.export.clips import read_clips, read_segment_lists
    from spkclust.export.report import Report
    from spkclust.formats.streams import write_bytes
    from spkclust.formats.text import read_keyed_lines
    from spkclust.scoring.space import directions_of

    keep_outputs_private()
    clips = read_clips(read_segment_lists(data_dir), labels, confidence, utt2dur, names)
    keys, vectors, scoring = read_vectors_for(ivector_rspecifier, backend, model)
    rows = {key: row for row, key in enumerate(keys)}
    if missing := [clip.segment.key for clip in clips if clip.segment.key not in rows]:
        raise InputError(f"{ivector_rspecifier} lacks {len(missing)} labelled keys: {some(missing)}")
    if not clips:
        raise InputError(f"{labels}: no labels")
    report = Report(clips, directions_of(vectors[[rows[clip.segment.key] for clip in clips]], scoring))
    audio = report.encode_audio(max_clips, processes=True)
    reasons = {key: reason for _, key, reason in read_keyed_lines(skipped)} if skipped else {}
    write_bytes(html_out, report.render(audio, reasons).encode())
    log(f"wrote {html_out} with {len(audio)} clips to play")
