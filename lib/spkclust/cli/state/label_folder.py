import click

from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, log, option
from spkclust.cli.state import _events


@command("label-folder", "label-folder --settle=0 --links=by-speaker voices folder.db")
@_state.model
@option("--watch", False, "Keep looking for new files until stopped.")
@option(
    "--polling", False, "With --watch, list the folder again and again, as a network disk needs; else use file events."
)
@option(
    "--poll",
    0.25,
    "Seconds between looks at the folder, or at files that are still being written.",
    click.FloatRange(0.01, 86400),
)
@option(
    "--settle",
    2.0,
    "Seconds that a file must stay unchanged to count as complete; 15 times as long for a WAV whose header "
    "does not match its size.",
    click.FloatRange(0),
)
@option("--links", None, "Keep one folder of links to the audio files for each speaker.", metavar="DIR")
@option(
    "--transcripts",
    None,
    "Where the transcripts beside the recordings go, with their speakers; by default <state>.transcripts.",
    metavar="DIR",
)
@option(
    "--diarize-above",
    20.0,
    "Seconds above which a file is searched for several speakers even if it seems to hold one; 0 for never.",
    click.FloatRange(0),
)
@option(
    "--segmentation", "auto", "For that: pyannote, an .onnx file or none; auto is pyannote with a network.", metavar="S"
)
@_options.channels("auto")
@_state.keep_days
@_events.options
@_options.scale
@_state.recluster_every
@_options.device
@_state.wait
@arguments("folder", "state")
def main(
    model: str | None,
    watch: bool,
    polling: bool,
    poll: float,
    settle: float,
    links: str | None,
    transcripts: str | None,
    diarize_above: float,
    segmentation: str,
    channels: str,
    keep_days: float | None,
    json: bool,
    since: int | None,
    scale: float | None,
    recluster_every: int | None,
    device: str,
    wait: float,
    folder: str,
    state: str,
) -> None:
    """Label the audio files of a folder that the state has not heard yet.

    Prints path, speaker, confidence, name, suggestion, start and end, separated by tabs, without the empty columns
    at the end. A name is printed at a confidence of 0.9 or more, and else only suggested. A long file with several
    speakers gets a line for each turn, with its start and end. A file is known by its audio, so renaming or moving
    it changes nothing.

    Calls from trunk-recorder and SDRTrunk get their true time, talkgroup and unit, and are cut at their key-ups.
    Those of RTLSDR-Airband get their time. With --watch, SIGTERM ends it after the file in hand.
    """
    from pathlib import Path

    from spkclust.errors import InputError
    from spkclust.ingest.calls import Cutter
    from spkclust.ingest.inbox import Inbox
    from spkclust.ingest.watching import run_inbox
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.settings import model_for, remember_model

    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    with _state.filling(state, wait) as store:
        loaded = model_for(store, model, device=device)
        labelled = 0
        clusterer = IncrementalClusterer(
            store, recluster_every=recluster_every, model=loaded, scale=scale, on_relabel=_state.announce_relabelling
        )
        remember_model(store, loaded)
        cutter = Cutter(loaded, diarize_above=diarize_above, segmentation=segmentation, channels=channels)
        inbox = Inbox(folder, clusterer, cutter, settle=settle, may_wait=not watch)
        printer = _events.Printer(store, json, since)
        printer.show()
        stopping = _state.stop_on_request() if watch else None
        transcripts = transcripts or (None if store.is_of_result else f"{state}.transcripts")
        for items in run_inbox(
            inbox,
            Path(transcripts) if transcripts else None,
            watch=watch,
            polling=polling,
            every=poll,
            links=Path(links) if links else None,
            keep_days=keep_days,
        ):
            printer.show(items)
            labelled += bool(items)
            if stopping and stopping.is_set():
                break
        clusterer.finish()
        printer.show()
        log(f"labelled {labelled} new files; the state has {len(store.speakers())} speakers")
