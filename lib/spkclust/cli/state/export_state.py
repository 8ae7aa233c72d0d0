import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, keep_outputs_private, log, option


@command("export-state", "export-state --labels=state-labels --csv=state.csv state.db")
@option("--labels", None, "Current labels, as a Kaldi table or a text file.", metavar="WSPECIFIER")
@option("--csv", None, "One row a segment, with name, confidence, first label, path and times.", metavar="FILE")
@option("--rttm", None, "Who spoke when, for the segments whose times are known.", metavar="FILE")
@option("--vectors", None, "The stored vectors, in order of arrival.", metavar="WSPECIFIER")
@option("--links", None, "One folder of links to the audio files for each speaker.", metavar="DIR")
@option("--report", None, "One HTML page with clips to play, to send to someone.", metavar="FILE")
@_options.max_clips
@arguments("state")
def main(
    labels: str | None,
    csv: str | None,
    rttm: str | None,
    vectors: str | None,
    links: str | None,
    report: str | None,
    max_clips: int,
    state: str,
) -> None:
    """Write out what a state holds. It can be read while another command writes to it."""
    from spkclust.cli._outputs import write_labels
    from spkclust.export.clips import state_rttm, state_sheet
    from spkclust.formats.streams import write_bytes
    from spkclust.kaldi.tables import open_table
    from spkclust.state.links import update_links
    from spkclust.state.store import Store
    from spkclust.web.report import state_report

    if not (labels or csv or rttm or vectors or links or report):
        raise click.UsageError("Give at least one of --labels, --csv, --rttm, --vectors, --links and --report.")
    keep_outputs_private()
    with Store(state, read_only=True) as store, store.transaction(write=False):
        segments = store.segments()
        stored = store.vectors() if vectors else ()
        if report:
            write_bytes(report, state_report(store, max_clips).encode())
    if labels:
        write_labels(labels, [x.key for x in segments], [x.speaker for x in segments])
    if csv:
        write_bytes(csv, state_sheet(segments, csv))
    if rttm:
        write_bytes(rttm, state_rttm(segments))
    if vectors:
        with open_table(vectors) as table:
            for key, vector in stored:
                table.write(key, vector)
    if links:
        update_links(links, segments)
    log(f"exported {len(segments)} segments")
