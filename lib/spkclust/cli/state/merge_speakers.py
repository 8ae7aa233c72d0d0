from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log


@command("merge-speakers", 'merge-speakers state.db "Car 12" Dispatcher')
@_state.wait
@arguments("state", "kept-speaker", "absorbed-speaker...")
def main(wait: float, state: str, kept_speaker: str, absorbed_speaker: tuple[str, ...]) -> None:
    """Make several speakers one. The first keeps its number, and the others' are retired."""
    from spkclust.review.corrections import merge_speakers

    with _state.editing(state, wait) as clusterer:
        kept = merge_speakers(clusterer, kept_speaker, *absorbed_speaker)
    log(f"merged {', '.join(absorbed_speaker)} into speaker {kept}")
