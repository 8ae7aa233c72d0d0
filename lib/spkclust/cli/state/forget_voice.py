from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log, option, print_row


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
    """Erase segments or speakers from a state and from every file written from it. No rerun brings them back.

    Only hashes and the times of that speech remain, and it cannot be undone. Your own files are never touched: it
    prints those that still hold the voice or its words.
    """
    from spkclust.export.writing import edited_files
    from spkclust.ingest.upkeep import bring_up_to_date
    from spkclust.review.forgetting import forget

    with _state.editing(state, wait) as clusterer:
        store = clusterer.store
        done = forget(clusterer, keys=segment, speakers=speaker)
        bring_up_to_date(store)
        copies = [x.path for x in store.exports() if x.form == "copy"]
        left = [*done.users_files, *edited_files(store), *copies] if done.count else []
    for path in left:
        print_row(path)
    log(
        f"forgot {done.count} segments"
        + ("; the files that are listed are yours, and may still hold them" if left else "")
    )
