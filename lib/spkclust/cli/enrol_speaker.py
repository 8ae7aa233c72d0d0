from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, log


@command("enrol-speaker", 'enrol-speaker state.db Dispatcher "scp:tail -n 3 ivector.scp |"')
@_options.backend
@_state.wait
@arguments("state", "speaker", "ivector-rspecifier")
def main(backend: str | None, wait: float, state: str, speaker: str, ivector_rspecifier: str) -> None:
    """Store vectors of a known voice, under a new name or an existing speaker.

    With --backend, the state is created if there is none.
    """
    from spkclust.cli._inputs import read_vectors_for
    from spkclust.state.corrections import enrol_speaker
    from spkclust.state.incremental import Arrival, IncrementalClusterer
    from spkclust.state.store import Store

    keys, vectors, model = read_vectors_for(ivector_rspecifier, backend)
    with Store(state, create=bool(backend), wait=wait) as store:
        number = enrol_speaker(IncrementalClusterer(store, model), speaker, list(map(Arrival, keys, vectors)))
    log(f"enrolled {len(keys)} segments as speaker {number}")
