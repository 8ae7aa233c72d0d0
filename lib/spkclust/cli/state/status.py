from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, print_row


@command("status", "spkclust status --json state.db")
@_options.json_output
@arguments("state")
def main(json: bool, state: str) -> None:
    """Print a state's model, counts and size on disk, and when audio was last heard, for a monitor to read.

    With --json, times are in seconds since 1970 and sizes in bytes.
    """
    import os
    from json import dumps

    from spkclust.state.settings import model_name
    from spkclust.wording import local_time

    def size_of(paths: list[str]) -> int:
        return sum(os.path.getsize(x) for x in paths if os.path.isfile(x))

    with _state.reading(state) as store, store.transaction(write=False):
        speakers = store.speakers()
        last = max((x.last_heard for x in speakers), default=None)
        sizes = size_of([f"{store.path}", f"{store.path}-wal"]), size_of(store.saved_paths())
        status = {
            "model": (setup := store.setup()) and model_name(setup),
            "speakers": len(speakers),
            "named": sum(bool(x.name) for x in speakers),
            "segments": sum(x.segments for x in speakers),
            "skipped": len(store.skipped()),
            "last_event": store.last_event(),
            "bytes": sum(sizes),
            "state_bytes": sizes[0],
            "clips_bytes": sizes[1],
            "last_heard": last if json else last and local_time(last),
        }
    if json:
        print(dumps(status))
    for name, value in () if json else status.items():
        print_row(name.replace("_", " "), value)
