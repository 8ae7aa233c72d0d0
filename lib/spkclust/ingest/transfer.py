"""Moving a state to another model."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.features.vad import NoSpeechError
from spkclust.model.model import Model
from spkclust.state.reclustering import rescore
from spkclust.state.recordings import embed_again
from spkclust.state.records import StoredSegment
from spkclust.state.settings import identity_of, new_setup, rule_of
from spkclust.state.store import Store
from spkclust.state.words import remove_with_words


@contextmanager
def new_state(path: str | Path) -> Iterator[Path]:
    """A hidden file to fill, which gets its name only once it is whole."""
    if os.path.lexists(path):
        raise InputError(f"{path} is there already: name a new file")
    partial = Path(path).with_name(f".{Path(path).name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        for ending in ("", "-wal", "-shm"):
            Path(f"{partial}{ending}").unlink(missing_ok=True)


@dataclass(frozen=True)
class ModelChange:
    """What a new model could not take over."""

    kept: int
    lost: dict[str, str]
    """The keys of the segments that are not in the new state, each with the reason."""
    lost_speakers: list[str]
    had_forgotten: bool


def adopt_model(store: Store, model: Model) -> bool:
    """Returns whether its vectors differ from the stored ones, which the caller must then replace."""
    old = store.setup() or new_setup(None, model, None, {})
    store.save_setup(replace(old, backend=model.backend, calibration=model.calibration, model=identity_of(model)))
    is_other = (old.model or {}).get("embedder") != model.embedder.fingerprint
    if is_other:
        store.save_adaptation(None)
        store.clear_skipped()
    return is_other


def store_embeddings(store: Store, found: Mapping[StoredSegment, Embedding | InputError]) -> None:
    embeddings = {x: embedding for x, embedding in found.items() if isinstance(embedding, Embedding)}
    store.replace_vectors({x.id: embedding.vector for x, embedding in embeddings.items()})
    store.set_seconds({x.id: embedding.seconds for x, embedding in embeddings.items()})


def change_model(old: Store, target: str | Path, model: Model) -> ModelChange:
    """Copy a state to a new file with all its audio embedded again. Labels, names and history stay as they are."""
    with new_state(target) as partial:
        old.copy_to(partial)
        with Store(partial) as store:
            segments = store.segments()
            before = store.speakers()
            found = embed_for(store, model, segments + store.shelved_segments())
            lost = {x.key: str(found[x]) for x in segments if isinstance(found[x], InputError)}
            if len(lost) == len(segments):
                cause = "".join(f"; {key}: {lost[key]}" for key in list(lost)[:1])
                raise InputError(f"{old.path}: no segment's audio can be read{cause}")
            with store.transaction():
                remove_with_words(store, [x for x in found if isinstance(found[x], InputError)], "change-model")
                adopt_model(store, model)
                store_embeddings(store, found)
                if setup := store.setup():
                    rescore(store, rule_of(setup))
            gone = [x.name or str(x.speaker) for x in before if not store.find_speaker(x.speaker)]
            return ModelChange(len(segments) - len(lost), lost, gone, bool(store.forgotten()))


def embed_for(store: Store, model: Model, segments: list[StoredSegment]) -> dict[StoredSegment, Embedding | InputError]:
    """A turn that is too short for the model is still speech, and takes the vector of another of its recording."""
    found = dict(zip(segments, embed_again(store, model, segments), strict=True))
    for segment in [x for x in segments if x.is_turn and isinstance(found[x], NoSpeechError)]:
        mates = store.segments_of_recording(segment.recording or "")
        mates.sort(key=lambda x: (x.speaker != segment.speaker, -(x.seconds or 0)))
        results = (found.get(x) or embed_again(store, model, [x])[0] for x in mates)
        if mate := next((x for x in results if isinstance(x, Embedding)), None):
            found[segment] = Embedding(mate.vector, segment.seconds or mate.seconds)
    return found
