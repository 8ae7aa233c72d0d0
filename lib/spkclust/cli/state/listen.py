import click

from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, keep_outputs_private, log, option
from spkclust.cli.state import _events


@command("listen", "spkclust listen --json live.db - <demo/audio/so0024.opus")
@_state.model
@option(
    "--rate",
    None,
    "The stream is raw 16-bit samples of one channel, at this rate in Hz.",
    click.IntRange(4000, 192_000),
)
@option("--clips", None, "Where each transmission is saved; by default <state>.clips.", metavar="DIR")
@_state.keep_days
@_events.options
@_options.scale
@_state.recluster_every
@_options.device
@_state.wait
@arguments("state", "stream")
def main(
    model: str | None,
    rate: int | None,
    clips: str | None,
    keep_days: float | None,
    json: bool,
    since: int | None,
    scale: float | None,
    recluster_every: int | None,
    device: str,
    wait: float,
    state: str,
    stream: str,
) -> None:
    """Label each transmission of a live stream as it ends, and save it as a clip.

    <stream> is an HTTP or Icecast address, - for standard input, a named pipe or a file, in any form that FFmpeg
    decodes from a pipe. It is cut at its pauses, and where the voice changes. An address is connected again whenever it
    drops. The lines are those of label-folder. SIGTERM ends it after the transmission in hand.
    """
    import os
    from pathlib import Path

    from spkclust.audio.feeds import is_address
    from spkclust.audio.live import live_blocks, transmissions
    from spkclust.errors import InputError
    from spkclust.ingest.stream import label_stream
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.settings import model_for, remember_model

    if stream != "-" and not is_address(stream) and (not os.path.exists(stream) or os.path.isdir(stream)):
        raise InputError(f"{stream.rpartition('@')[2]}: no such pipe or file, and no address that starts with http")
    keep_outputs_private()
    with _state.filling(state, wait) as store:
        loaded = model_for(store, model, device=device)
        clusterer = IncrementalClusterer(
            store, recluster_every=recluster_every, model=loaded, scale=scale, on_relabel=_state.announce_relabelling
        )
        remember_model(store, loaded)
        printer = _events.Printer(store, json, since)
        printer.show()
        heard = transmissions(live_blocks(stream, rate, _state.stop_on_request()))
        log("listening")
        count = 0
        for items in label_stream(heard, clusterer, loaded, Path(clips or f"{store.path}.clips"), keep_days=keep_days):
            printer.show(items)
            count += len(items)
        clusterer.finish()
        printer.show()
        log(f"labelled {count} transmissions; the state has {store.count_speakers()} speakers")
