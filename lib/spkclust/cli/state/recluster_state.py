from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log


@command("recluster-state", "recluster-state state.db")
@_state.wait
@arguments("state")
def main(wait: float, state: str) -> None:
    """Cluster everything in a state afresh, keeping corrections and, where it can, speakers' numbers."""
    with _state.editing(state, wait) as clusterer:
        log(f"changed {clusterer.recluster()} labels; the state has {len(clusterer.store.speakers())} speakers")
