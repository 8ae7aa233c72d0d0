from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log


@command("name-speaker", 'name-speaker state.db 1 "Car 12"')
@_state.wait
@arguments("state", "speaker", "name")
def main(wait: float, state: str, speaker: str, name: str) -> None:
    """Give a speaker a name. Later segments must match those that it has now to get the name.

    The other commands take a name wherever they take a number. An empty name removes the old one.
    """
    from spkclust.review.corrections import name_speaker

    with _state.editing(state, wait) as clusterer:
        log(f"speaker {name_speaker(clusterer, speaker, name)} is {name or 'unnamed'}")
