from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log


@command("split-speaker", 'spkclust split-speaker state.db "Car 12"')
@_state.wait
@arguments("state", "speaker")
def main(wait: float, state: str, speaker: str) -> None:
    """Cut a speaker in two by voice. The larger half keeps the number and the name."""
    from spkclust.review.corrections import split_speaker

    with _state.editing(state, wait) as clusterer:
        log(f"split speaker {split_speaker(clusterer, speaker)} off {speaker}")
