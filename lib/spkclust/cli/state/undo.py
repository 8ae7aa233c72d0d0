from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log


@command("undo", "spkclust undo state.db")
@_state.wait
@arguments("state")
def main(wait: float, state: str) -> None:
    """Take back the last correction, made here or on the review page. Run it again for the one before.

    Forgetting cannot be undone.
    """
    from spkclust.review.corrections import undo

    with _state.editing(state, wait) as clusterer:
        log(f"undid {undo(clusterer)}")
