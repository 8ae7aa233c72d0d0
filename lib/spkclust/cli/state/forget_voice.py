from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log, option


@command("forget-voice", 'forget-voice --segment=so0024-003 --speaker="Car 12" state.db')
@option(
    "--segment",
    None,
    "A segment to forget, with its copies, by key or path; may be repeated.",
    metavar="KEY",
    multiple=True,
)
@option("--speaker", None, "A speaker whose segments to forget; may be repeated.", metavar="SPEAKER", multiple=True)
@_state.wait
@arguments("state")
def main(segment: tuple[str, ...], speaker: tuple[str, ...], wait: float, state: str) -> None:
    """Erase segments or speakers from the state file itself, and keep a replay from bringing them back.

    Only hashes of their keys, audio and vectors remain, and it cannot be undone. Audio files, exports and backups are
    yours to delete.
    With nothing named, this only rewrites the file, which finishes a run that was interrupted.
    """
    from spkclust.state.corrections import forget

    with _state.editing(state, wait) as clusterer:
        log(f"forgot {forget(clusterer, keys=segment, speakers=speaker)} segments")
