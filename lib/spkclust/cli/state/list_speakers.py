from spkclust.cli import _options
from spkclust.cli._command import arguments, command


@command("list-speakers", "list-speakers state.db")
@_options.json_output
@arguments("state")
def main(json: bool, state: str) -> None:
    """List the speakers in a state."""
    from json import dumps

    from spkclust.state.store import Store
    from spkclust.wording import local_time, markdown_table

    with Store(state, read_only=True) as store:
        speakers = store.speakers()
    rows = [
        (
            x.speaker,
            x.name,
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
