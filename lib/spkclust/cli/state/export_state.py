import click

from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, keep_outputs_private, log, option


@command("export-state", "export-state --labels=state-labels --csv=state.csv state.db")
@option("--labels", None, "Current labels, as a Kaldi table or a text file.", metavar="WSPECIFIER")
@option("--csv", None, "One row a segment, with name, confidence, first label, path and times.", metavar="FILE")
@option("--rttm", None, "Who spoke when, for the segments whose times are known.", metavar="FILE")
@option("--vectors", None, "The stored vectors, in order of arrival.", metavar="WSPECIFIER")
@option("--links", None, "One folder of links to the audio files for each speaker.", metavar="DIR")
@option("--report", None, "One HTML page with clips to play, to send to someone.", metavar="FILE")
@option("--talk-times", None, "A sheet of each speaker's talk time in each recording.", metavar="FILE")
@_options.annotations
@_options.overwrite
@_options.max_clips
@_state.search
@arguments("state")
def main(
    labels: str | None,
    csv: str | None,
    rttm: str | None,
    vectors: str | None,
    links: str | None,
    report: str | None,
    talk_times: str | None,
    overwrite: bool,
    max_clips: int,
    state: str,
    **values: str | None,
) -> None:
    """Write out what a state holds, or what passes the filters. It can be read while another command writes to it.

    A name that is only suggested has a question mark.
    """
    from spkclust.cli._outputs import write_labels
    from spkclust.export.clips import state_sheet, stored_clip
    from spkclust.export.turns import ANNOTATIONS, talk_times_sheet, turns_rttm, write_annotations
    from spkclust.formats.streams import write_bytes
    from spkclust.kaldi.tables import open_table
    from spkclust.state.links import update_links
    from spkclust.state.searching import search_of
    from spkclust.state.store import Store
    from spkclust.web.report import state_report

    if not any([labels, csv, rttm, vectors, links, report, talk_times, *map(values.get, ANNOTATIONS)]):
        raise click.UsageError("Give at least one output, such as --labels, --csv, --rttm or --report.")
    keep_outputs_private()
    with Store(state, read_only=True) as store, store.transaction(write=False):
        search = search_of(store, values)
        segments = store.segments(search)
        stored = dict(store.vectors()) if vectors else {}
        if report:
            write_bytes(report, state_report(store, max_clips, search).encode())
    clips = list(map(stored_clip, segments))
    if labels:
        write_labels(labels, [x.key for x in segments], [x.speaker for x in segments])
    if csv:
        write_bytes(csv, state_sheet(segments, csv))
    if rttm:
        write_bytes(rttm, turns_rttm(clips))
    if talk_times:
        write_bytes(talk_times, talk_times_sheet(clips, talk_times))
    write_annotations(values, clips, overwrite=overwrite)
    if vectors:
        with open_table(vectors) as table:
            for segment in segments:
                table.write(segment.key, stored[segment.key])
    if links:
        update_links(links, segments)
    log(f"exported {len(segments)} segments")
