from spkclust.cli import _options, _state
from spkclust.cli._command import NATURAL, arguments, command, option


@command("list-changes", "list-changes state.db")
@option("--after", 0, "List only changes with a higher number than this.", NATURAL)
@_options.json_output
@arguments("state")
def main(after: int, json: bool, state: str) -> None:
    """List what re-clustering and corrections have changed in a state, oldest first."""
    from json import dumps

    from spkclust.wording import local_time, markdown_table

    with _state.reading(state) as store:
        changes = store.changes(after=after)
    if json:
        print(dumps([vars(change) for change in changes]))
        return
    rows = ((x.change, local_time(x.time), x.cause, x.key, x.old_speaker, x.new_speaker) for x in changes)
    print(markdown_table(("change", "time", "cause", "segment", "from", "to"), rows), end="")
