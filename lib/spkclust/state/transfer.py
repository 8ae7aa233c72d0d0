"""Moving a state to another model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from spkclust.audio.sources import map_data
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError, some
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.model.model import Model
from spkclust.state._reclustering import rescore
from spkclust.state._sql.setup import Setup
from spkclust.state.recordings import playable_location
from spkclust.state.records import StoredSegment
from spkclust.state.settings import identity_of, rule_of
from spkclust.state.store import Store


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


def _embed_again(model: Model, segments: list[StoredSegment], store: Store) -> dict[str, Embedding | InputError]:
    locations = {x.key: playable_location(store, x) for x in segments}
    results: dict[str, Embedding | InputError] = {
        x.key: InputError(f"{x.path} is gone, or holds other audio now" if x.path else "no audio is known for it")
        for x in segments
        if not locations[x.key]
    }
    cuts = [
        Segment(x.key, location, x.start or 0, -1 if x.key == x.recording or x.end is None else x.end)
        for x in segments
        if (location := locations[x.key])
    ]
    data = DataFolder({cut.recording: cut.recording for cut in cuts}, cuts, {})
    return results | {
        cut.key: result
        for cut, _, result in map_data(
            lambda _, blocks, rate: model.try_embedding(blocks, rate),
            data,
            channel=model.embedder.channel,
            permissive=True,
        )
    }


def _replace_model(store: Store, model: Model, embeddings: dict[int, Embedding]) -> Setup:
    for segment, embedding in embeddings.items():
        store.replace_vector(segment, embedding.vector, embedding.seconds)
    old = store.setup() or Setup("posterior", {})
    store.save_setup(setup := Setup(old.rule, old.options, model.backend, model.calibration, identity_of(model)))
    store.save_adaptation(None)
    store.clear_skipped()
    return setup


def adopt_model(store: Store, model: Model, segments: list[StoredSegment]) -> None:
    """In place, embedding these segments again if need be. The caller replaces the vectors of all the others."""
    setup = store.setup()
    known = (setup and setup.model) or {}
    if known.get("fingerprint") == model.fingerprint:
        return
    results = {} if known.get("embedder") == model.embedder.fingerprint else _embed_again(model, segments, store)
    if lost := [key for key, result in results.items() if isinstance(result, InputError)]:
        raise InputError(
            f"{store.path} cannot follow to another model without losing {some(lost)}; move that file away"
        )
    _replace_model(store, model, {x.id: found for x in segments if isinstance(found := results.get(x.key), Embedding)})


def change_model(state: str | Path, target: str | Path, model: Model) -> ModelChange:
    """Copy a state to a new file with all its audio embedded again. Labels, names and history stay as they are."""
    with new_state(target) as partial:
        with Store(state, read_only=True) as old:
            old.copy_to(partial)
        with Store(partial) as store:
            segments = store.segments()
            before = store.speakers()
            setup = store.setup()
            results = _embed_again(model, segments, store)
            lost = {key: str(result) for key, result in results.items() if isinstance(result, InputError)}
            if not setup or len(lost) == len(segments):
                raise InputError(
                    f"{state}: no segment's audio can be read" + "".join(f"; {x}: {lost[x]}" for x in list(lost)[:1])
                )
            with store.transaction():
                store.remove_segments([x.id for x in segments if x.key in lost])
                store.relabel((), "change-model")
                store.drop_dead_notes()
                found = {x.id: result for x in segments if isinstance(result := results[x.key], Embedding)}
                setup = _replace_model(store, model, found)
                rescore(store, rule_of(setup))
            gone = [x.name or str(x.speaker) for x in before if not store.find_speaker(x.speaker)]
            return ModelChange(len(segments) - len(lost), lost, gone, store.has_forgotten())
