import click

from spkclust.cli._command import arguments, command, log, option


@command("export-state", "export-state --labels=state-labels --csv=state.csv state.db")
@option("--labels", None, "Current labels, as a Kaldi table or a text file.", metavar="WSPECIFIER")
@option("--csv", None, "One row a segment, with name, confidence, first label, time and path.", metavar="FILE")
@option("--vectors", None, "The stored i-vectors, in order of arrival.", metavar="WSPECIFIER")
@option("--links", None, "One folder of links to the audio files for each speaker.", metavar="DIR")
@arguments("state")
def main(labels: str | None, csv: str | None, vectors: str | None, links: str | None, state: str) -> None:
    """Write out what a state holds. It can be read while another command writes to it."""
    from spkclust.cli._outputs import csv_bytes, local_time, write_labels
    from spkclust.kaldi.streams import write_bytes
    from spkclust.kaldi.tables import open_table
    from spkclust.state.links import update_links
    from spkclust.state.store import Store

    if not (labels or csv or vectors or links):
        raise click.UsageError("Give at least one of --labels, --csv, --vectors and --links.")
    with Store(state) as store, store._transaction(write=False):
        segments, stored = store.segments(), store.vectors() if vectors else ()
    if labels:
        write_labels(labels, [x.key for x in segments], [x.speaker for x in segments])
    if csv:
        header = ("key", "speaker", "name", "confidence", "first_speaker", "confirmed", "added", "path")
        rows = (
            (
                x.key,
                x.speaker,
                x.name,
                round(x.confidence, 4),
                x.first_speaker,
                x.confirmed,
                local_time(x.added),
                x.path,
            )
            for x in segments
        )
        write_bytes(csv, csv_bytes(header, rows))
    if vectors:
        with open_table(vectors) as table:
            for key, vector in stored:
                table.write(key, vector)
    if links:
        update_links(links, segments)
    log(f"exported {len(segments)} segments")
