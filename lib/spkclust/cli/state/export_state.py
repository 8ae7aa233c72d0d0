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
@option(
    "--audio", None, "A folder of clips for each speaker, with lists for Hugging Face, NeMo and Kaldi.", metavar="DIR"
)
@option("--min-seconds", 1.0, "With --audio, the shortest clip.", click.FloatRange(0))
@option("--max-seconds", 15.0, "With --audio, the longest clip.", click.FloatRange(0.1))
@option("--min-confidence", 0.5, "With --audio, the least confidence of a clip's speaker.", _options.FRACTION)
@_options.annotations
@_options.overwrite
@_options.max_clips
@_state.search
@arguments("state")
def main(
    overwrite: bool,
    max_clips: int,
    min_seconds: float,
    max_seconds: float,
    min_confidence: float,
    state: str,
    **values: str | None,
) -> None:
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
    if min_seconds >= max_seconds:
        raise click.UsageError("--min-seconds must be less than --max-seconds.")
    keep_outputs_private()
    with _state.exporting(state) as store:
        search = search_of(store, values)
        if not (count := store.count_segments(search)) and "report" in targets:
            raise InputError(f"{store.path} holds no such segment")
        options = {"search": vars(search), "max_clips": max_clips, "limits": [min_seconds, max_seconds, min_confidence]}
        export_to(store, targets, options, overwrite=overwrite)
    log(f"exported {count} segments")
