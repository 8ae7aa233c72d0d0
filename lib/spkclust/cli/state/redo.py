from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log


@command("redo", "spkclust redo state.db")
@_state.wait
@arguments("state")
def main(wait: float, state: str) -> None:
    """Make again the correction that was last undone."""
    from spkclust.review.corrections import redo

    with _state.editing(state, wait) as clusterer:
        log(f"redid {redo(clusterer)}")
