from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log


@command("move-segments", "move-segments state.db new so0024-003")
@_state.wait
@arguments("state", "speaker", "key...")
def main(wait: float, state: str, speaker: str, key: tuple[str, ...]) -> None:
    """Move segments to another speaker, or with `new` to a new one. Give their keys, or their files' paths.

    RECORDING@START-END, in seconds, cuts that stretch out of the turns that it lies in, and moves it with its words.
    This confirms those segments, and no other: re-clustering leaves them with that speaker.
    """
    from spkclust.review.corrections import move_segments

    with _state.editing(state, wait) as clusterer:
        log(f"moved {len(key)} segments to speaker {move_segments(clusterer, key, speaker)}")
