"""Making a new state: from a recipe's result folder, or from a state of another model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkclust.audio.sources import map_data
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.formats.rttm import Turn
from spkclust.formats.streams import is_plain_file
from spkclust.formats.text import read_keyed_lines
from spkclust.kaldi.data import DataFolder, Segment, check_found_commands
from spkclust.kaldi.tables import load_vectors, read_labels, read_numbers
from spkclust.model.folders import load_model, starter_in
from spkclust.model.model import Model
from spkclust.parallel import parallel_map
from spkclust.state._reclustering import rescore
from spkclust.state._sql.setup import Setup
from spkclust.state.corrections import merge_speakers, name_speaker
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import HeardFile, turn_arrivals
from spkclust.state.records import Arrival, StoredSegment, readable_location
from spkclust.state.settings import identity_of, rule_of
from spkclust.state.store import Store


@contextmanager
def _new_state(path: str | Path) -> Iterator[Path]:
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


def _heard_file(location: str | None) -> HeardFile | None:
    try:
        return HeardFile.read(Path(location)) if location and is_plain_file(location) else None
    except (InputError, OSError):
        return None


def _labelled_clips(exp: Path, data: DataFolder, files: dict[str, HeardFile | None]) -> Iterator[tuple[Arrival, str]]:
    check_found_commands(exp / "ivector.scp")
    labels = read_labels(str(exp / "labels"))
    vectors = dict(zip(*load_vectors(f"scp:{exp / 'ivector.scp'}"), strict=True))
    lengths = read_numbers(str(exp / "utt2dur"))
    seconds = read_numbers(str(exp / "utt2speech")) if (exp / "utt2speech").exists() else lengths
    for cut in data.segments:
        if cut.key in labels:
            file = files[cut.recording]
            end = cut.start + lengths[cut.key]
            arrival = Arrival(
                cut.key,
                vectors[cut.key],
                data.recordings[cut.recording],
                seconds[cut.key],
                cut.recording,
                cut.start,
                end,
            )
            yield (
                replace(arrival, heard=file.modified + cut.start, audio=file.audio) if file else arrival,
                labels[cut.key],
            )


def _labelled_turns(
    exp: Path, data: DataFolder, files: dict[str, HeardFile | None], model: Model
) -> Iterator[tuple[Arrival, str]]:
    turns: dict[str, list[Turn]] = {}
    labels = read_labels(str(exp / "turns" / "labels"))
    for cut in DataFolder.read(exp / "turns").segments:
        turns.setdefault(cut.recording, []).append(Turn(cut.recording, cut.start, cut.end, labels[cut.key]))
    for recording, own in turns.items():
        yield from (
            (arrival, turn.speaker)
            for turn, arrival in turn_arrivals(model, data.recordings[recording], own, files[recording])
        )


def state_from_result(exp: str | Path, state: str | Path) -> int:
    """Make a new state with the segments, numbers and names of a cluster or diarize result. Returns its segments."""
    exp = Path(exp).absolute()
    if not (exp / "labels").exists() or not (exp / "model").is_dir():
        raise InputError(f"{exp} is not a result of the cluster or diarize recipe: it lacks labels or model")
    with _new_state(state) as partial:
        data = DataFolder.read(exp / "data")
        model = load_model(starter_in(exp / "model") or exp / "model")
        files = dict(zip(data.recordings, parallel_map(_heard_file, data.recordings.values()), strict=True))
        rows = list(
            _labelled_turns(exp, data, files, model)
            if (exp / "turns" / "labels").exists()
            else _labelled_clips(exp, data, files)
        )
        if not rows:
            raise InputError(f"{exp} holds no speech")
        with Store(partial, create=True) as store, store.transaction():
            clusterer = IncrementalClusterer(store, model=model)
            clusterer.add_offline([arrival for arrival, _ in rows], np.array([label for _, label in rows]))
            for _, label, name in read_keyed_lines(exp / "names") if (exp / "names").exists() else ():
                if store.find_speaker(label) and store.find_speaker(name):
                    merge_speakers(clusterer, name, label)
                elif store.find_speaker(label):
                    name_speaker(clusterer, label, name)
    return len(rows)


@dataclass(frozen=True)
class ModelChange:
    """What a new model could not take over."""

    kept: int
    lost: dict[str, str]
    """The keys of the segments that are not in the new state, each with the reason."""
    lost_speakers: list[str]
    had_forgotten: bool


def _embed_again(model: Model, segments: list[StoredSegment], store: Store) -> dict[str, Embedding | InputError]:
    paths = sorted(set(filter(None, map(readable_location, segments))))
    files = dict(zip(paths, parallel_map(_heard_file, paths), strict=True))
    results: dict[str, Embedding | InputError] = {
        x.key: InputError("no audio is known for it") for x in segments if x.path not in files
    }
    for segment in segments:
        if (file := files.get(segment.path or "")) and store.audio_of(segment.id) not in (None, file.audio):
            results[segment.key] = InputError(f"{segment.path} holds other audio now")
    cuts = [
        Segment(x.key, x.path or "", x.start or 0, -1 if x.key == x.recording or x.end is None else x.end)
        for x in segments
        if x.key not in results
    ]
    data = DataFolder({path: path for path in paths}, cuts, {})
    return results | {
        cut.key: result
        for cut, _, result in map_data(
            lambda _, blocks, rate: model.try_embedding(blocks, rate),
            data,
            channel=model.embedder.channel,
            permissive=True,
        )
    }


def change_model(state: str | Path, new_state: str | Path, model: Model) -> ModelChange:
    """Copy a state to a new file with all its audio embedded again. Labels, names and history stay as they are."""
    with _new_state(new_state) as partial:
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
                for segment in segments:
                    if isinstance(result := results[segment.key], Embedding):
                        store.replace_vector(segment.id, result.vector, result.seconds)
                store.remove_segments([x.id for x in segments if x.key in lost])
                store.relabel((), "change-model")
                store.drop_dead_notes()
                store.clear_skipped()
                setup = Setup(setup.rule, setup.options, model.backend, model.calibration, identity_of(model))
                store.save_setup(setup)
                rescore(store, rule_of(setup))
            gone = [x.name or str(x.speaker) for x in before if not store.find_speaker(x.speaker)]
            return ModelChange(len(segments) - len(lost), lost, gone, store.has_forgotten())
