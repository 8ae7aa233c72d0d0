from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command


@command("list-speakers", "list-speakers state.db")
@_state.search
@_options.json_output
@arguments("state")
def main(json: bool, state: str, **typed: str | None) -> None:
    """List the speakers in a state, with the totals of the segments that pass the filters."""
    from json import dumps

    from spkclust.state.searching import search_of
    from spkclust.wording import local_time, markdown_table

    with _state.reading(state) as store:
        speakers = store.speakers(search_of(store, typed))
    rows = [
        (
            x.speaker,
            x.name or (x.suggestion and f"{x.suggestion}?"),
            x.segments,
            x.confirmed,
            local_time(x.first_heard),
            local_time(x.last_heard),
            f"{x.seconds:.0f}",
        )
        for x in speakers
    ]
    header = ("speaker", "name", "segments", "confirmed", "first heard", "last heard", "seconds")
    print(dumps([vars(speaker) for speaker in speakers]) if json else markdown_table(header, rows).rstrip())
