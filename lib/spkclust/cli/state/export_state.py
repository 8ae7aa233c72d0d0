import click

from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, keep_outputs_private, log, option
from spkclust.errors import InputError


@command("export-state", "export-state --labels=state-labels --csv=state.csv state.db")
@option("--labels", None, "Current labels, as a Kaldi table or a text file.", metavar="WSPECIFIER")
@option("--csv", None, "One row a segment, with name, confidence, first label, path and times.", metavar="FILE")
@option("--rttm", None, "Who spoke when, for the segments whose times are known.", metavar="FILE")
@option("--vectors", None, "The stored vectors, in order of arrival.", metavar="WSPECIFIER")
@option("--links", None, "One folder of links to the audio files for each speaker.", metavar="DIR")
@option("--report", None, "One HTML page with clips to play, to send to someone.", metavar="FILE")
@option("--talk-times", None, "A sheet of each speaker's talk time in each recording.", metavar="FILE")
@option("--transcripts", None, "The recordings' transcripts with their speakers, and as dialogue.", metavar="DIR")
@_options.annotations
@_options.overwrite
@_options.max_clips
@_state.search
@arguments("state")
def main(overwrite: bool, max_clips: int, state: str, **values: str | None) -> None:
    """Write out what a state or a result holds, or what passes the filters. A watcher can run beside it.

    All is written or nothing is. A file that you have edited since is left alone, and the new one goes beside it.
    """
    from spkclust.cli._exports import export_to
    from spkclust.export.forms import FOLDERS
    from spkclust.state.searching import search_of

    forms = ("labels", "csv", "rttm", "vectors", "links", "report", "talk-times", *FOLDERS)
    targets = {form: target for form in forms if (target := values.get(form.replace("-", "_")))}
    if not targets:
        raise click.UsageError("Give at least one output, such as --labels, --csv, --rttm or --report.")
    keep_outputs_private()
    with _state.exporting(state) as store:
        search = search_of(store, values)
        if not (count := store.count_segments(search)) and "report" in targets:
            raise InputError(f"{store.path} holds no such segment")
        export_to(store, targets, {"search": vars(search), "max_clips": max_clips}, overwrite=overwrite)
    log(f"exported {count} segments")
