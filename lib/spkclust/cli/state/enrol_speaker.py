import click

from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, log


@command("enrol-speaker", "enrol-speaker state.db Dispatcher demo/audio/so0560.opus")
@_state.model
@_options.backend
@_options.insist
@_state.wait
@arguments("state", "speaker", "audio-or-vectors...")
def main(
    model: str | None,
    backend: str | None,
    insist: bool,
    wait: float,
    state: str,
    speaker: str,
    audio_or_vectors: tuple[str, ...],
) -> None:
    """Store a known voice, under a new name or an existing speaker.

    Give audio files or folders of them, or one table of vectors. The state is created if there is none; for
    vectors, that takes --model or --backend.
    """
    from pathlib import Path

    from spkclust.audio.folders import files_of
    from spkclust.cli._inputs import read_scoring, vectors_for
    from spkclust.embed.embedding import Embedding
    from spkclust.formats.vector_files import is_vector_file
    from spkclust.kaldi.specifiers import is_specifier
    from spkclust.model.naming import check_one_voice
    from spkclust.review.corrections import enrol_speaker
    from spkclust.review.enrolment import enrol_files
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.records import Arrival
    from spkclust.state.settings import model_for

    source = audio_or_vectors[0]
    if is_specifier(source) or is_vector_file(source):
        if len(audio_or_vectors) > 1:
            raise click.UsageError("Give one table of vectors, or audio files.")
        scoring, loaded = read_scoring(backend, model)
        keys, vectors = vectors_for(source, scoring, loaded)
        with _state.filling(state, wait, create=bool(backend or model)) as store:
            arrivals = list(map(Arrival, keys, vectors))
            clusterer = IncrementalClusterer(store, scoring, model=loaded)
            if not insist and (setup := store.setup()):
                clips = {x.key: Embedding(x.vector, float("nan")) for x in arrivals}
                check_one_voice(speaker, clips, setup.backend, setup.calibration)
            number = enrol_speaker(clusterer, speaker, arrivals)
            count = len(keys)
    else:
        paths = [file for path in audio_or_vectors for file in files_of(Path(path))]
        with _state.filling(state, wait) as store:
            loaded = model_for(store, model or backend)
            clusterer = IncrementalClusterer(store, model=loaded)
            number, count = enrol_files(clusterer, loaded, {speaker: paths}, insist=insist)[speaker]
    log(f"enrolled {count} segments as speaker {number}")
